//! A transaction's mark on a row version, and when others come to see it.

use std::cmp::Ordering;
use std::num::NonZeroU64;

use crate::pg::{Lsn, Xid};

/// Where a transaction commits. It compares with an [`Lsn`] in the order of events.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum CommitPoint {
    /// Before the WAL that was read.
    BeforeRange,
    At(Lsn),
    /// It is still open or prepared where the WAL ends.
    Pending,
}

impl CommitPoint {
    pub(crate) fn lsn(self) -> Option<Lsn> {
        match self {
            Self::At(lsn) => Some(lsn),
            Self::BeforeRange | Self::Pending => None,
        }
    }

    /// The first LSN that comes after it, as the bound of a range.
    #[inline]
    pub(in crate::catalog) fn next_lsn(self) -> Lsn {
        match self {
            Self::BeforeRange => Lsn::MIN,
            Self::At(lsn) => lsn + 1,
            Self::Pending => Lsn::MAX,
        }
    }
}

// There is no such pair on `Lsn`, where it would defeat type inference in users' programs.
impl PartialEq<Lsn> for CommitPoint {
    fn eq(&self, lsn: &Lsn) -> bool {
        *self == Self::At(*lsn)
    }
}

impl PartialOrd<Lsn> for CommitPoint {
    fn partial_cmp(&self, lsn: &Lsn) -> Option<Ordering> {
        Some(self.cmp(&Self::At(*lsn)))
    }
}

/// The insertion of a version, or its deletion. An update is one of each.
///
/// There is one in every version, so it is packed into three words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    /// The subtransaction while the scan runs; the top-level transaction afterwards.
    pub(crate) xid: Xid,
    is_pending: bool,
    record: Option<NonZeroU64>,
    commit: Option<NonZeroU64>,
}

impl Stamp {
    pub(in crate::catalog) const BEFORE_RANGE: Self =
        Self { xid: Xid::INVALID, is_pending: false, record: None, commit: None };

    /// A mark that only a page shows, by a transaction whose outcome is yet to be learnt.
    pub(in crate::catalog) fn unlogged(xid: Xid) -> Self {
        Self { xid, is_pending: true, ..Self::BEFORE_RANGE }
    }

    /// The same, for a mark that the record at `lsn` makes.
    pub(in crate::catalog) fn logged(xid: Xid, lsn: Lsn) -> Self {
        Self { record: NonZeroU64::new(lsn.0), ..Self::unlogged(xid) }
    }

    /// The mark once its top-level transaction and that one's commit are known.
    pub(in crate::catalog) fn settled(self, top: Xid, commit: CommitPoint) -> Self {
        let is_pending = commit == CommitPoint::Pending;
        let commit = commit.lsn().and_then(|lsn| NonZeroU64::new(lsn.0));
        Self { xid: top, is_pending, commit, ..self }
    }

    /// The record that made the mark, if it is in the range.
    #[inline]
    pub(crate) fn record(self) -> Option<Lsn> {
        self.record.map(|lsn| Lsn(lsn.get()))
    }

    #[inline]
    pub(crate) fn commit(self) -> CommitPoint {
        match self.commit {
            Some(lsn) => CommitPoint::At(Lsn(lsn.get())),
            None if self.is_pending => CommitPoint::Pending,
            None => CommitPoint::BeforeRange,
        }
    }

    /// When the mark takes effect for a reader in the transaction `reader`, or outside any. A
    /// transaction sees its own marks at once.
    #[inline]
    pub(crate) fn effective(self, reader: Option<Xid>) -> CommitPoint {
        if reader == Some(self.xid) {
            self.record().map_or(CommitPoint::BeforeRange, CommitPoint::At)
        } else {
            self.commit()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commit_points_compare_with_any_lsn_in_the_order_of_events() {
        assert!(CommitPoint::BeforeRange < Lsn::MIN && CommitPoint::Pending > Lsn::MAX);
        assert!(CommitPoint::At(Lsn(5)) == Lsn(5) && CommitPoint::At(Lsn(5)) < Lsn(6));
    }

    #[test]
    fn a_stamp_gives_back_the_commit_that_it_was_settled_with() {
        for commit in [CommitPoint::BeforeRange, CommitPoint::At(Lsn(9)), CommitPoint::Pending] {
            assert_eq!(Stamp::logged(Xid(8), Lsn(7)).settled(Xid(6), commit).commit(), commit);
        }
    }
}
