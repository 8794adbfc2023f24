//! Redo of heap records, for system catalogs and user tables alike.
//!
//! A delete logs only a row's place, and an update may log only the bytes that changed. To learn
//! which row such a record is about, its page must be replayed from an image:
//!
//! 1. A worker turns a record into [`PageChange`]s, which borrow nothing from the WAL.
//! 2. In LSN order, the caller applies them to [`Pages`], which keeps the tuples' bytes and, for
//!    each line pointer, whatever the caller wants to remember of its tuple.

mod change;
mod file_key;
mod pages;
mod tuples;

pub(crate) use change::{NewTuple, PageChange, for_each_change};
pub(crate) use file_key::FileKey;
pub(crate) use pages::Pages;
