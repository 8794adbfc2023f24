//! Tests against real servers of every supported major, found in `$WALSCAN_PG_ROOT/<major>/bin`.
//!
//! Run them with `cargo test --test live`.

#[path = "../support/mod.rs"]
pub mod support;

mod archives;
mod archiving;
mod backups;
mod catalog_file;
mod changes;
mod check;
mod choosing;
mod ddl_all;
mod forensics;
mod harness;
mod healthy;
mod minors;
mod production;
#[cfg(feature = "replay")]
mod replay;
mod report;
mod slot;
mod system_catalogs;
mod witness;
