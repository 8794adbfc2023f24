//! Tests that need no PostgreSQL: they run the binary on the committed fixtures.

#[path = "../support/mod.rs"]
pub mod support;

use support::waldump;

mod catalog_file;
mod changes;
mod check;
mod command_line;
mod damage;
mod ddl;
mod decoders;
mod dump;
mod exclude;
mod find_restart;
mod fixtures;
mod layers;
mod names;
mod report;
mod row_filters;
mod scripts;
mod slot_create;
mod slot_list;
mod sources;
mod stats;
mod types;
mod verify_range;
mod xacts;
