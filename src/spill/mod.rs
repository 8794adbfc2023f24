//! Temporary files, for what does not fit in memory.
//!
//! Such a file has no name, so it is private and disappears however the process ends. The checksum
//! of each piece stays in memory, so that a bad disk cannot become a wrong row.

mod blocks;
mod file;

pub(crate) use blocks::{Block, SpillFile};
pub(crate) use file::{Checksum, Error, Limits, TempFile};
