//! Offline PostgreSQL WAL forensics and slot-rewind planning.

mod cluster;
mod pg;
mod rewind;
mod rmgr;
mod source;
mod wal;

pub use pg::{Lsn, ParseLsnError, Xid};
