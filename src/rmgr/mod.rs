//! Typed, version-neutral views of record payloads, a file per resource manager.
//!
//! Each `parse` expects a record of its own resource manager, borrows from it and allocates nothing.

pub(crate) mod dbase;
pub(crate) mod heap;
pub(crate) mod heap2;
mod info;
mod invalidation;
mod list;
pub(crate) mod message;
pub(crate) mod multixact;
mod names;
pub(crate) mod origin;
pub(crate) mod prune;
pub(crate) mod relmap;
pub(crate) mod smgr;
pub(crate) mod standby;
pub(crate) mod tablespace;
pub(crate) mod xact;
pub(crate) mod xlog;

pub(crate) use invalidation::Invalidation;
pub(crate) use list::List;
pub(crate) use names::RecordType;
