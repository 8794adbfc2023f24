//! Tests that need no PostgreSQL: they run the binary on the committed fixtures.

#[path = "../support/mod.rs"]
pub mod support;

mod fixtures;
mod slot_list;
