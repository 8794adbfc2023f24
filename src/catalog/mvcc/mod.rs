//! Row versions, and the fate of the transactions that wrote them.

mod stamp;
mod transaction;
mod version;

pub(crate) use stamp::{CommitPoint, Stamp};
pub(crate) use transaction::{CatalogXact, Commit, Outcome, TemporaryRows};
pub(super) use transaction::{Edit, EditKind, Fate};
pub(crate) use version::Version;
pub(super) use version::{Content, VersionId, WHOLE_RANGE};
