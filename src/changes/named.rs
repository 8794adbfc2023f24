//! Finds the transactions that the user named, so that only their stretch of the WAL is decoded.

use std::ops::Range;

use super::filter::Filter;
use crate::catalog::{Builder, CoReducer};
use crate::pg::bit_set::BitSet;
use crate::pg::{Lsn, Malformed, Xid};
use crate::rmgr::xact::Xact;
use crate::wal::{Record, Reducer, RmgrId};

#[derive(Default)]
pub(super) struct NamedXacts {
    /// Their ids, and those of their subtransactions.
    pub(super) xids: BitSet,
    /// Where their commit records start. `None` if there is none.
    pub(super) commits: Option<Range<Lsn>>,
}

pub(super) struct NamedCommits<'a>(pub(super) &'a Filter);

impl Reducer for NamedCommits<'_> {
    type Batch = Vec<(Lsn, Vec<Xid>)>;

    fn begin(&self) -> Self::Batch {
        Vec::new()
    }

    #[inline]
    fn visit(&self, commits: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        if record.rmgr() == RmgrId::XACT
            && let Xact::Commit(commit) = Xact::parse(record)?
        {
            let mut xids: Vec<_> = commit.subxids.iter().collect();
            if self.0.admits(record.lsn(), commit.xid, &xids) {
                xids.push(commit.xid);
                commits.push((record.lsn(), xids));
            }
        }
        Ok(())
    }
}

impl CoReducer for NamedCommits<'_> {
    type State = NamedXacts;

    fn consume(&self, named: &mut NamedXacts, commits: Self::Batch, _: &Builder<'_>) {
        for (lsn, xids) in commits {
            named.commits.get_or_insert(lsn..lsn).end = lsn + 1;
            xids.into_iter().for_each(|xid| named.xids.insert(xid.0));
        }
    }
}
