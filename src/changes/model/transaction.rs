//! A committed transaction.

use crate::pg::{Lsn, Oid, Timestamp, Xid};
use crate::rmgr::xact::RemoteCommit;

/// A commit record.
#[derive(Clone, Debug)]
pub(crate) struct CommittedXact {
    pub(crate) xid: Xid,
    pub(crate) lsn: Lsn,
    pub(crate) end: Lsn,
    /// When it committed on this server.
    pub(crate) time: Timestamp,
    /// Below `wal_level = logical` only its rows tell, so with none it may be invalid.
    pub(crate) database: Oid,
    /// Boxed, because commits are many and few have one.
    pub(crate) origin: Option<Box<Replicated>>,
}

/// Where a transaction was replicated from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Replicated {
    /// `pg_replication_origin.roident`.
    pub(crate) id: u16,
    pub(crate) commit: RemoteCommit,
}

impl CommittedXact {
    /// The commit time that output plugins are told: the origin's, if there is one.
    pub(crate) fn original_time(&self) -> Timestamp {
        self.origin.as_ref().map_or(self.time, |origin| origin.commit.time)
    }
}

/// What a cache invalidation makes an output plugin forget.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Invalidated {
    Relation(Oid),
    AllRelations,
}
