//! Keeps a scan's [`TracedRecord`]s as the server's reorder buffer would, to tell where each
//! transaction starts and when its plugin hears of invalidations.

use std::sync::Arc;

use super::distributed::{Distributed, InvalidationsAt};
use crate::changes::decode::trace::TracedRecord;
use crate::changes::model::transaction::Invalidated;
use crate::pg::{Layout, Lsn, Xid};
use crate::xact::{Merge, Open, Tracker};

#[derive(Default)]
pub(super) struct TracedWork {
    /// Where it was given a base snapshot.
    snapshot: Option<Lsn>,
    invalidations: Vec<InvalidationsAt>,
    /// Those of subtransactions that were rolled back, which are executed only at the end.
    rolled_back: Vec<InvalidationsAt>,
    commands: Vec<Lsn>,
}

impl Merge for TracedWork {
    fn merge(&mut self, other: Self) {
        self.snapshot = self.snapshot.into_iter().chain(other.snapshot).min();
        self.invalidations.merge(other.invalidations);
        self.rolled_back.merge(other.rolled_back);
        self.commands.merge(other.commands);
    }
}

/// What the server would do around one committed transaction's changes.
#[derive(Default)]
pub(super) struct TracedCommit<'a> {
    /// Its first record. `None` if the plugin would not be told of the transaction at all.
    pub(super) start: Option<Lsn>,
    /// The invalidations that are due among its changes, each list in LSN order.
    pub(super) own: Vec<InvalidationsAt>,
    pub(super) of_others: &'a [InvalidationsAt],
    /// All of those, which are executed once more after the commit.
    pub(super) at_end: Vec<Invalidated>,
}

impl TracedCommit<'_> {
    /// For a transaction that the plugin is not given: `ReorderBufferForget` executes only its own.
    pub(super) fn forgotten(self) -> Self {
        let lists = self.own.chunk_by(|a, b| Arc::ptr_eq(&a.1, &b.1));
        let at_end = lists.flat_map(|repeats| repeats[0].1.iter().copied()).collect();
        Self { at_end, ..Self::default() }
    }
}

pub(super) struct TraceBuffer {
    layout: &'static Layout,
    pub(super) open: Tracker<TracedWork>,
    distributed: Distributed,
}

impl TraceBuffer {
    pub(super) fn new(layout: &'static Layout) -> Self {
        Self { layout, open: Tracker::default(), distributed: Distributed::default() }
    }

    /// Returns the invalidations that take effect at once.
    #[inline]
    pub(super) fn note(&mut self, trace: TracedRecord) -> Option<Arc<[Invalidated]>> {
        match trace {
            TracedRecord::Record(xid, lsn) => _ = self.open.work(xid, lsn),
            TracedRecord::Change(xid, lsn) => {
                _ = self.open.work(xid, lsn).snapshot.get_or_insert(lsn)
            }
            TracedRecord::Subtransaction { subxid, top, lsn } => {
                self.open.work(top, lsn);
                self.open.assign(subxid, top);
            }
            TracedRecord::Invalidations(Xid::INVALID, _, invalidated) => return Some(invalidated),
            TracedRecord::Invalidations(xid, lsn, invalidated) => {
                self.open.work(xid, lsn).invalidations.push((lsn, invalidated));
            }
            TracedRecord::Command(xid, lsn) => self.open.work(xid, lsn).commands.push(lsn),
        }
        None
    }

    /// A subtransaction leaves its snapshot and invalidations to a parent that is known.
    pub(super) fn abort(&mut self, xid: Xid, subxids: &[Xid]) {
        let mut tops = subxids.iter().chain([&xid]).filter_map(|&xid| self.open.top_of(xid));
        let top = tops.find(|&top| top != xid);
        let aborted = self.open.finish(xid, subxids.iter().copied());
        if let Some((top, Open { first, work })) = top.zip(aborted) {
            let (snapshot, rolled_back) = (work.snapshot, work.invalidations);
            self.open.work(top, first).merge(TracedWork {
                snapshot,
                rolled_back,
                ..TracedWork::default()
            });
        }
    }

    #[inline]
    pub(super) fn commit(&mut self, xid: Xid, subxids: &[Xid], lsn: Lsn) -> TracedCommit<'_> {
        // 13 learns of most subtransactions only here, so only now does the parent get their snapshots.
        for &subxid in subxids {
            if !self.open.is_empty() && self.open.top_of(subxid).is_none() {
                let snapshot = &mut self.open.work(subxid, lsn).snapshot;
                *snapshot = snapshot.and(Some(lsn));
            }
        }
        let Some(Open { first, work }) = self.open.finish(xid, subxids.iter().copied()) else {
            return TracedCommit::default();
        };
        let TracedWork { snapshot, mut invalidations, rolled_back, commands } = work;
        invalidations.extend(rolled_back.into_iter().map(|(_, invalidated)| (lsn, invalidated)));
        let start = (snapshot.is_some() || !invalidations.is_empty()).then_some(first);
        let own: Vec<_> = invalidations.iter().flat_map(|(_, all)| all.iter().copied()).collect();

        if !own.is_empty() {
            let own = Arc::from(own);
            invalidations.extend(commands.into_iter().map(|lsn| (lsn, Arc::clone(&own))));
            self.distributed.add(lsn, own);
        }
        invalidations.sort_by_key(|(lsn, _)| *lsn);
        let snapshot = snapshot.unwrap_or(lsn);
        // 13 has no way to queue an invalidation among a transaction's changes.
        let is_queued = self.layout.logs_command_invalidations;
        TracedCommit {
            start,
            own: invalidations,
            of_others: if is_queued { self.distributed.since(snapshot) } else { &[] },
            at_end: self.distributed.distinct_since(snapshot).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Oid;

    fn traced(traces: impl IntoIterator<Item = TracedRecord>) -> TraceBuffer {
        let mut traced = TraceBuffer::new(Layout::for_major(18).unwrap());
        traces.into_iter().for_each(|trace| assert!(traced.note(trace).is_none()));
        traced
    }

    #[test]
    fn a_transaction_that_only_locks_is_not_sent() {
        let mut traced = traced([TracedRecord::Record(Xid(7), Lsn(10))]);
        assert_eq!(traced.commit(Xid(7), &[], Lsn(20)).start, None);
    }

    #[test]
    fn a_rolled_back_savepoint_still_starts_its_transaction() {
        let assigned = TracedRecord::Subtransaction { subxid: Xid(8), top: Xid(7), lsn: Lsn(10) };
        let mut traced = traced([assigned, TracedRecord::Change(Xid(8), Lsn(11))]);
        traced.abort(Xid(8), &[]);
        assert_eq!(traced.commit(Xid(7), &[], Lsn(20)).start, Some(Lsn(10)));
    }

    #[test]
    fn ddl_reaches_only_the_transactions_that_were_open() {
        let ddl =
            TracedRecord::Invalidations(Xid(8), Lsn(11), [Invalidated::Relation(Oid(1))].into());
        let mut traced = traced([TracedRecord::Change(Xid(7), Lsn(10)), ddl]);
        traced.commit(Xid(8), &[], Lsn(12));
        traced.note(TracedRecord::Change(Xid(9), Lsn(13)));
        assert_eq!(traced.commit(Xid(7), &[], Lsn(20)).of_others[0].0, Lsn(12));
        assert!(traced.commit(Xid(9), &[], Lsn(21)).at_end.is_empty());
    }
}
