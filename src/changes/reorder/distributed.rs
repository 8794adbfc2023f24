//! Each commit's invalidations, which the transactions that were open then are given too
//! (`SnapBuildDistributeSnapshotAndInval`).
//!
//! The server copies them to each. Here they are kept once, since both counts can be large.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::changes::model::transaction::Invalidated;
use crate::pg::Lsn;

/// Invalidations, and the LSN from which a transaction's changes come after them.
pub(super) type InvalidationsAt = (Lsn, Arc<[Invalidated]>);

#[derive(Default)]
pub(super) struct Distributed {
    commits: Vec<InvalidationsAt>,
    /// The last commit that had each, and the same in the order of those commits.
    last_commit: FxHashMap<Invalidated, Lsn>,
    by_last_commit: BTreeSet<(Lsn, Invalidated)>,
}

impl Distributed {
    pub(super) fn add(&mut self, commit: Lsn, all: Arc<[Invalidated]>) {
        for &one in all.iter() {
            if let Some(earlier) = self.last_commit.insert(one, commit) {
                self.by_last_commit.remove(&(earlier, one));
            }
            self.by_last_commit.insert((commit, one));
        }
        self.commits.push((commit, all));
    }

    /// Those of each commit from `lsn` on, in order.
    #[inline]
    pub(super) fn since(&self, lsn: Lsn) -> &[InvalidationsAt] {
        &self.commits[self.commits.partition_point(|(commit, _)| *commit < lsn)..]
    }

    /// The same with no repeats, and in no order.
    #[inline]
    pub(super) fn distinct_since(&self, lsn: Lsn) -> impl Iterator<Item = Invalidated> {
        let newest_first = self.by_last_commit.iter().rev();
        newest_first.take_while(move |(commit, _)| *commit >= lsn).map(|&(_, one)| one)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Oid;

    #[test]
    fn a_relation_counts_once_from_its_last_commit() {
        let [orders, jobs] = [1, 2].map(|oid| Invalidated::Relation(Oid(oid)));
        let mut distributed = Distributed::default();
        for (commit, one) in [(10, orders), (20, jobs), (30, orders)] {
            distributed.add(Lsn(commit), [one, one].into());
        }
        let since = |lsn| Vec::from_iter(distributed.distinct_since(Lsn(lsn)));
        assert_eq!([since(10), since(21), since(31)], [vec![orders, jobs], vec![orders], vec![]]);
    }
}
