//! The one catalog history: every version of the catalog rows that matter, by LSN.
//!
//! Logical decoding reads the catalog as it was at each change, and PostgreSQL keeps those old row
//! versions only while a slot holds them. The WAL keeps them for good, in catalog records and in
//! page images.
//!
//! # An example
//!
//! ```text
//! 0/100  INSERT into file 16400
//! 0/200  UPDATE of pg_class (7,2) -> (7,9), by xid 740       TRUNCATE orders
//! 0/280  COMMIT 740
//! 0/300  INSERT into file 16422
//! 0/400  PRUNE of pg_class page 7, which removes (7,2)
//! ```
//!
//! The update logs only the bytes that changed, so [`build`] takes the old tuple from an image of
//! page 7 and redoes the update on it. That gives two [`Version`]s of one row:
//!
//! | Version | Row | Inserted | Deleted | Pruned |
//! |---|---|---|---|---|
//! | (7,2) | `orders`, in file 16400 | before the range | by 740, at 0/280 | at 0/400 |
//! | (7,9) | `orders`, in file 16422 | by 740, at 0/280 | | |
//!
//! A [`View`] at 0/100 finds `orders` in file 16400, and one at 0/300 finds it in file 16422. A new
//! file with no transient relation is a TRUNCATE, so the history has that [`Operation`]. And since
//! the first version is pruned, the server can no longer decode the first insert, though walscan can.
//!
//! # The parts
//!
//! Each uses only those before it: [`rows`], [`mvcc`], [`history`], [`select`], [`snapshot`],
//! [`build`].

mod build;
mod error;
mod history;
mod mvcc;
pub(crate) mod rows;
mod saved_text;
mod select;
mod snapshot;

#[cfg(any(test, fuzzing))]
pub(crate) use build::fuzz;
pub(crate) use build::{Base, Builder, CoReducer, Period, Reach, Sources};
pub(crate) use error::Error;
pub(crate) use history::{
    CATALOG_SCHEMA, History, IndexEntries, Moment, ObjectChange, Operation, OperationKind,
    PUBLIC_SCHEMA, Reachable, Revision, RevisionCache, View,
};
pub(crate) use mvcc::{Commit, CommitPoint, Outcome, Stamp, TemporaryRows, Version};
pub(crate) use rows::Catalog;
pub(crate) use select::{
    Choice, ChosenTable, Coverage, DatabaseName, MAX_PARTITION_DEPTH, Selection, TablePattern,
};
pub(crate) use snapshot::{Snapshot, file};
