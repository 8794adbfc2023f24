//! Offline PostgreSQL WAL forensics and slot-rewind planning.

mod pg;
mod rmgr;
mod wal;

pub use pg::{Lsn, ParseLsnError, Xid};
