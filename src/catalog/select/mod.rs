//! From the names that the user gave to relations.

mod choice;
mod identifier;
mod pattern;
mod resolver;
mod selection;
mod tables_file;

pub(crate) use choice::{Choice, ChosenTable, DatabaseName};
pub(crate) use pattern::TablePattern;
pub(crate) use selection::{Coverage, MAX_PARTITION_DEPTH, Selection};
