//! The catalog rows of a cluster at one LSN, and the catalog file that holds them.

mod error;
mod export;
pub(crate) mod file;
mod format_rows;
mod format_values;
mod rows;
mod text;

pub(crate) use rows::Snapshot;
pub(super) use rows::SnapshotRow;
