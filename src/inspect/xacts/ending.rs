//! How a transaction ended, if it has.

use crate::pg::{Lsn, Oid, Timestamp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XactState {
    Committed,
    Aborted,
    /// Lost in a crash, with no last record.
    Crashed,
    /// Waiting for COMMIT PREPARED or ROLLBACK PREPARED where the WAL ends.
    Prepared,
    /// Still running where the WAL ends.
    Open,
    /// It may have ended in WAL that is missing or damaged.
    Unknown,
}

impl XactState {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Committed => "committed",
            Self::Aborted => "aborted",
            Self::Crashed => "crashed",
            Self::Prepared => "prepared",
            Self::Open => "open",
            Self::Unknown => "unknown",
        }
    }
}

/// A commit, abort or PREPARE record.
#[derive(Clone, Debug)]
pub(crate) struct EndRecord {
    pub(super) outcome: XactState,
    pub(crate) lsn: Lsn,
    /// For a commit, the record before it: a recovery that stops there leaves the transaction out.
    pub(crate) recovery_target: Option<Lsn>,
    pub(crate) time: Timestamp,
    pub(crate) database: Option<Oid>,
    pub(crate) origin: Option<u16>,
    pub(crate) origin_lsn: Option<Lsn>,
    pub(crate) gid: Option<Vec<u8>>,
}
