//! Which transactions and which kinds of change were asked for.

use std::ops::Range;

use super::model::operation::ChangeKinds;
use crate::pg::{Lsn, Xid};

/// The filters that need no catalog.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    /// Where a transaction's commit record, or a message outside any transaction, starts.
    pub(crate) commits: Range<Lsn>,
    /// Transactions, by their own xid or a subtransaction's. None means all.
    pub(crate) xids: Vec<Xid>,
    pub(crate) operations: ChangeKinds,
    /// Leaves out what was replayed from another server.
    pub(crate) only_local: bool,
}

impl Filter {
    /// Whether the transaction that commits at `lsn` was asked for.
    #[inline]
    pub(super) fn admits(&self, lsn: Lsn, xid: Xid, subxids: &[Xid]) -> bool {
        let is_named = |named: &Xid| *named == xid || subxids.contains(named);
        self.commits.contains(&lsn) && (self.xids.is_empty() || self.xids.iter().any(is_named))
    }
}
