//! Redo of heap records, for system catalogs and user tables alike.
//!
//! A delete logs only a row's place, and an update may log only the bytes that changed. To learn
//! which row such a record is about, its page must be replayed from an image. A worker turns each
//! record into [`PageChange`]s, which borrow nothing from the WAL, and they are applied in LSN order:
//!
//! - For the catalogs, to [`Pages`], which keeps the tuples' bytes and, for each line pointer,
//!   whatever the caller wants to remember of its tuple.
//! - For user tables, by [`redo`], in parallel and in bounded memory. [`toast`] then finds the values
//!   that their rows point to. Both take what the WAL lacks from [`BaseFiles`].

mod base;
mod change;
mod error;
mod file_key;
mod pages;
pub(crate) mod redo;
pub(crate) mod toast;
mod tuples;

pub(crate) use base::{BaseFiles, BaseReader, Consistency};
pub(crate) use change::{NewTuple, PageChange, for_each_change};
pub(crate) use error::Error;
pub(crate) use file_key::FileKey;
pub(crate) use pages::Pages;
