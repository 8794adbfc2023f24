//! Offline PostgreSQL WAL forensics and slot-rewind planning.

mod catalog;
mod changes;
mod cli;
mod cluster;
mod inspect;
mod pg;
mod rewind;
mod rmgr;
mod source;
#[cfg(test)]
mod testing;
mod wal;
mod xact;

pub use cli::run;
pub use pg::{Lsn, ParseLsnError, Xid};
pub use rewind::{Finding, Report, Rules, Severity, Verdict};
