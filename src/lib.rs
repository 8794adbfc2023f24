//! Offline PostgreSQL WAL forensics and slot-rewind planning.

mod pg;

pub use pg::{Lsn, ParseLsnError, Xid};
