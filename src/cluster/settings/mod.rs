//! The server's settings that decide whether a slot can exist and keep its WAL.

mod load;
mod syntax;
mod values;

pub(crate) use values::{DEFAULT_PORT, Settings};
