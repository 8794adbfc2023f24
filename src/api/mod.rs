//! The library's public face: open WAL, iterate over its records, judge a rewind.
//!
//! These types wrap the internal ones, so that those stay free to change.

mod error;
mod records;
mod rewind;
mod wal;

pub use error::{Error, ErrorKind};
pub use records::{Record, Records};
pub use rewind::Rewind;
pub use wal::Wal;
