//! Offline PostgreSQL WAL forensics and slot-rewind planning.

mod cluster;
mod pg;
mod rmgr;
mod wal;

pub use pg::{Lsn, ParseLsnError, Xid};
