//! The transactions that wrote catalog rows: what each did, and how it ended.

use std::ops::Range;

use super::stamp::CommitPoint;
use super::version::VersionId;
use crate::pg::{Lsn, Oid, Timestamp, Xid};
use crate::wal::Record;

/// A commit record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Commit {
    pub(crate) lsn: Lsn,
    pub(crate) end: Lsn,
    /// The record before it: recovery that stops there leaves the transaction out.
    pub(crate) prev: Lsn,
    pub(crate) time: Timestamp,
}

impl Commit {
    #[inline]
    pub(in crate::catalog) fn of(record: &Record<'_>, time: Timestamp) -> Self {
        Self { lsn: record.lsn(), end: record.end(), prev: record.prev(), time }
    }
}

/// One thing that a transaction did.
#[derive(Clone, Copy, Debug)]
pub(in crate::catalog) struct Edit {
    pub(in crate::catalog) lsn: Lsn,
    pub(in crate::catalog) xid: Xid,
    pub(in crate::catalog) database: Oid,
    pub(in crate::catalog) kind: EditKind,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::catalog) enum EditKind {
    Row { old: Option<VersionId>, new: Option<VersionId> },
    Truncate(Oid),
    Lock(Oid),
}

impl Edit {
    pub(in crate::catalog) fn versions(&self) -> impl Iterator<Item = VersionId> + use<> {
        match self.kind {
            EditKind::Row { old, new } => [old, new],
            EditKind::Truncate(_) | EditKind::Lock(_) => [None, None],
        }
        .into_iter()
        .flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Committed(Commit),
    Prepared,
    /// Still running where the WAL ends.
    Open,
}

impl Outcome {
    pub(crate) fn commit(self) -> Option<Commit> {
        match self {
            Self::Committed(commit) => Some(commit),
            Self::Prepared | Self::Open => None,
        }
    }

    pub(crate) fn commit_point(self) -> CommitPoint {
        self.commit().map_or(CommitPoint::Pending, |commit| CommitPoint::At(commit.lsn))
    }
}

/// A transaction that changed a catalog for good, or still may.
#[derive(Debug)]
pub(crate) struct CatalogXact {
    pub(crate) xid: Xid,
    pub(crate) outcome: Outcome,
    /// Whether it logged an exclusive lock, which nothing does at `wal_level = minimal`.
    pub(crate) has_logged_locks: bool,
    /// Where it first wrote or ended a catalog row.
    pub(crate) first_write: Option<Lsn>,
    /// Its part of the history's edits, which is in LSN order.
    pub(in crate::catalog) edits: Range<usize>,
    /// The relations that its commit invalidates, with their databases; an invalid OID stands for
    /// all. Kept only if the edits do not tell it all.
    pub(crate) invalidated: Box<[(Oid, Oid)]>,
}

impl CatalogXact {
    /// Whether it had changed the catalog before the record at `lsn`, and had not committed.
    pub(crate) fn is_open_ddl_at(&self, lsn: Lsn) -> bool {
        self.first_write.is_some_and(|first| first < lsn) && self.outcome.commit_point() >= lsn
    }
}

/// How a transaction or subtransaction ended.
#[derive(Clone, Copy, Debug)]
pub(in crate::catalog) enum Fate {
    Aborted,
    /// Committed, or still open, as a part of the top-level transaction `top`.
    Kept {
        top: Xid,
        commit: CommitPoint,
    },
}

/// The superseded rows of a database's temporary objects. There can be millions, so this is all
/// that is kept of them.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TemporaryRows {
    /// When the first of them appeared.
    pub(crate) since: CommitPoint,
    /// The last transaction to supersede one.
    pub(crate) last_xid: Xid,
    pub(crate) last_commit: Commit,
}
