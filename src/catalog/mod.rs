//! Catalog row versions by LSN, names, and the operations that row differences show.
//!
//! [`history`] explains how the parts fit together.

mod base;
mod choice;
mod classify;
mod decode;
mod error;
mod event;
pub(crate) mod file;
mod files;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod history;
mod index_entries;
mod lookup;
mod name;
mod operation;
mod replay;
pub(crate) mod row;
mod schema;
mod selection;
mod settle;
mod snapshot;
mod store;
mod tuples;
mod unfollowed;
mod version;
mod view;

pub(crate) use base::Base;
pub(crate) use choice::{Choice, DatabaseName, ObjectName};
pub(crate) use error::Error;
use error::Suggestions;
pub(crate) use event::Commit;
pub(crate) use history::{Companion, History, Reach, Sources};
pub(crate) use index_entries::{IndexEntries, Reachable};
pub(crate) use operation::{Operation, OperationKind};
pub(crate) use replay::{Outcome, Replay};
pub(crate) use schema::Catalog;
pub(crate) use selection::{Coverage, MAX_PARTITION_DEPTH, Selection};
pub(crate) use snapshot::Snapshot;
pub(crate) use unfollowed::Unfollowed;
pub(crate) use version::{Stamp, Version};
pub(crate) use view::{CATALOG_SCHEMA, Moment, PUBLIC_SCHEMA, View, ViewKey};
