//! The system catalogs through time: row versions by LSN, names, and the operations on tables.

mod choice;

pub(crate) use choice::{Choice, DatabaseName, ObjectName};
