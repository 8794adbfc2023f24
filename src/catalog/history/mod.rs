//! The finished history: every version by its key, the view at a moment, and the operations.

mod index;
mod index_entries;
mod labels;
mod lookup;
mod operation;
mod revision;
mod revisions;
mod view;

pub(crate) use index::History;
pub(crate) use index_entries::{IndexEntries, Reachable};
pub(crate) use labels::{CATALOG_SCHEMA, PUBLIC_SCHEMA};
pub(super) use lookup::Lookup;
pub(crate) use operation::{ObjectChange, Operation, OperationKind};
pub(crate) use revision::Revision;
pub(crate) use revisions::RevisionCache;
pub(crate) use view::{Moment, View};
