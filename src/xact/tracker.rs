//! The one transaction tracker. It gathers some value per transaction until that ends.
//!
//! A record carries the xid of its subtransaction, and only the commit or abort lists which of those
//! belong together. One that was rolled back has had its own abort record by then. A transaction
//! lost in a crash has no last record at all, and is found out by what comes later.
//!
//! A worker tracks its own batch and hands over what is still open; the ordered stage absorbs that,
//! and adds it to the part that a later batch finishes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::landmarks::Landmark;
use super::xid_map::XidMap;
use crate::pg::{Lsn, Timestamp, Xid};
use crate::rmgr::xact::Prepare;

/// Work that can be combined. The parts may come in any order.
pub(crate) trait Merge: Default {
    fn merge(&mut self, other: Self);
}

impl<T> Merge for Vec<T> {
    fn merge(&mut self, mut other: Self) {
        if other.len() > self.len() {
            std::mem::swap(self, &mut other);
        }
        self.append(&mut other);
    }
}

/// What a transaction has done so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Open<T> {
    /// The first of its records that was tracked.
    pub(crate) first: Lsn,
    pub(crate) work: T,
}

impl<T: Merge> Open<T> {
    pub(crate) fn merge(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.work.merge(other.work);
    }
}

/// A PREPARE record.
#[derive(Clone, Debug)]
pub(crate) struct Prepared {
    pub(crate) xid: Xid,
    pub(crate) lsn: Lsn,
    pub(crate) time: Timestamp,
    pub(crate) gid: Vec<u8>,
    subxids: Vec<Xid>,
}

impl Prepared {
    pub(crate) fn new(lsn: Lsn, prepare: &Prepare<'_>) -> Self {
        let subxids = prepare.subxids.iter().collect();
        Self { xid: prepare.xid, lsn, time: prepare.time, gid: prepare.gid.to_vec(), subxids }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Tracker<T> {
    open: XidMap<Open<T>>,
    top_of: FxHashMap<Xid, Xid>,
    prepared: FxHashMap<Xid, Prepared>,
}

impl<T: Merge> Tracker<T> {
    /// The work of the transaction or subtransaction that wrote the record at `lsn`.
    #[inline(always)]
    pub(crate) fn work(&mut self, xid: Xid, lsn: Lsn) -> &mut T {
        &mut self.open.get_or_insert_with(xid, || Open { first: lsn, work: T::default() }).work
    }

    /// How many transactions and subtransactions have work.
    pub(crate) fn len(&self) -> usize {
        self.open.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.prepared.is_empty() && self.top_of.is_empty()
    }

    pub(crate) fn has_work(&self, xid: Xid) -> bool {
        self.open.contains(xid)
    }

    /// Whether anything has been noted of this transaction or subtransaction.
    #[inline]
    pub(crate) fn knows(&self, xid: Xid) -> bool {
        self.has_work(xid) || self.top_of.contains_key(&xid) || self.prepared.contains_key(&xid)
    }

    /// Notes whose subtransaction `subxid` is. Only transactions that never end need this.
    pub(crate) fn assign(&mut self, subxid: Xid, top: Xid) {
        if subxid != top {
            self.top_of.insert(subxid, top);
        }
    }

    /// The top-level transaction, if `xid` is known to be an open subtransaction.
    pub(crate) fn top_of(&self, xid: Xid) -> Option<Xid> {
        self.top_of.get(&xid).copied()
    }

    pub(crate) fn prepare(&mut self, prepared: Prepared) {
        for &subxid in &prepared.subxids {
            self.assign(subxid, prepared.xid);
        }
        self.prepared.insert(prepared.xid, prepared);
    }

    /// Looks up a transaction that has not ended yet.
    pub(crate) fn prepared(&self, xid: Xid) -> Option<&Prepared> {
        self.prepared.get(&xid)
    }

    /// Ends a transaction, by commit or abort, and returns all that was tracked for it.
    #[inline]
    pub(crate) fn finish(
        &mut self,
        xid: Xid,
        subxids: impl IntoIterator<Item = Xid>,
    ) -> Option<Open<T>> {
        if !self.prepared.is_empty() {
            self.prepared.remove(&xid);
        }
        let mut whole = self.take(xid);
        for subxid in subxids {
            match (&mut whole, self.take(subxid)) {
                (Some(whole), Some(part)) => whole.merge(part),
                (None, part) => whole = part,
                (_, None) => {}
            }
        }
        whole
    }

    #[inline]
    fn take(&mut self, xid: Xid) -> Option<Open<T>> {
        if !self.top_of.is_empty() {
            self.top_of.remove(&xid);
        }
        self.open.remove(xid)
    }

    /// Counts `part` as work of `xid`.
    pub(crate) fn add(&mut self, xid: Xid, part: Open<T>) {
        add(&mut self.open, xid, part);
    }

    /// Takes out the work of the subtransactions whose parent is known, as (top-level xid, subxid,
    /// work), each transaction's in the order of their xids.
    pub(crate) fn take_subtransactions(&mut self) -> Vec<(Xid, Xid, Open<T>)> {
        let known = self.open.extract(|xid| self.top_of.contains_key(&xid));
        let mut parts: Vec<_> = known.map(|(xid, part)| (self.top_of[&xid], xid, part)).collect();
        parts.sort_unstable_by_key(|(top, subxid, _)| (top.0, subxid.0.wrapping_sub(top.0)));
        parts
    }

    /// Takes over what a later batch left open.
    pub(crate) fn absorb(&mut self, mut later: Self) {
        self.top_of.extend(later.top_of);
        self.prepared.extend(later.prepared);
        for (xid, part) in later.open.extract(|_| true) {
            add(&mut self.open, xid, part);
        }
    }

    /// Takes out the transactions that a landmark shows to have died with no abort record.
    ///
    /// Those are the ones older than a running-xacts record's oldest transaction, and at a shutdown
    /// checkpoint or a promotion all but the prepared ones.
    pub(crate) fn abandon_at(&mut self, landmark: Landmark) -> Vec<(Xid, Open<T>)> {
        if let Some(running) = landmark.running() {
            self.abandon(|top| top.precedes(running.oldest))
        } else if landmark.ends_all_sessions() {
            let prepared: FxHashSet<Xid> = self.prepared.keys().copied().collect();
            self.abandon(|top| !prepared.contains(&top))
        } else {
            Vec::new()
        }
    }

    /// The top-level transactions still open, in the order in which they began. Afterwards
    /// [`Self::prepared`] still answers.
    pub(crate) fn drain_open(&mut self) -> Vec<(Xid, Open<T>)> {
        self.extract(|_| true)
    }

    /// The subtransactions known to be open, each with its top-level transaction.
    pub(crate) fn subtransactions(&self) -> impl Iterator<Item = (Xid, Xid)> {
        self.top_of.iter().map(|(&subxid, &top)| (subxid, top))
    }

    fn abandon(&mut self, is_dead: impl Fn(Xid) -> bool) -> Vec<(Xid, Open<T>)> {
        let dead = self.extract(&is_dead);
        self.top_of.retain(|_, top| !is_dead(*top));
        self.prepared.retain(|xid, _| !is_dead(*xid));
        dead
    }

    fn extract(&mut self, is_wanted: impl Fn(Xid) -> bool) -> Vec<(Xid, Open<T>)> {
        let top = |xid| *self.top_of.get(&xid).unwrap_or(&xid);
        let mut whole = XidMap::default();
        for (xid, part) in self.open.extract(|xid| is_wanted(top(xid))) {
            add(&mut whole, top(xid), part);
        }
        let mut whole: Vec<_> = whole.extract(|_| true).collect();
        whole.sort_by_key(|(xid, open)| (open.first, xid.0));
        whole
    }
}

fn add<T: Merge>(open: &mut XidMap<Open<T>>, xid: Xid, part: Open<T>) {
    let mut unplaced = Some(part);
    let known = open.get_or_insert_with(xid, || unplaced.take().unwrap_or_default());
    if let Some(part) = unplaced {
        known.merge(part);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::xact::landmarks::Running;

    fn tracking(records: &[(u32, u64)]) -> Tracker<Vec<u64>> {
        let mut tracker = Tracker::<Vec<u64>>::default();
        for &(xid, lsn) in records {
            tracker.work(Xid(xid), Lsn(lsn)).push(lsn);
        }
        tracker
    }

    #[test]
    fn a_commit_takes_its_subtransactions_from_every_batch() {
        let mut tracker = tracking(&[(11, 1), (12, 2)]);
        tracker.absorb(tracking(&[(10, 3), (11, 4)]));
        let mut whole = tracker.finish(Xid(10), [Xid(11)]).unwrap();
        whole.work.sort_unstable();
        assert_eq!((whole.first, whole.work), (Lsn(1), vec![1, 3, 4]));
        assert_eq!(tracker.drain_open()[0].0, Xid(12));
    }

    #[test]
    fn only_prepared_transactions_outlive_a_crash() {
        let mut tracker = tracking(&[(10, 1), (11, 2), (12, 3)]);
        let (time, subxids) = (Timestamp(0), vec![Xid(11)]);
        tracker.prepare(Prepared { xid: Xid(10), lsn: Lsn(4), time, gid: Vec::new(), subxids });
        let xids = |list: Vec<(Xid, _)>| list.into_iter().map(|(xid, _)| xid.0).collect::<Vec<_>>();
        assert_eq!(xids(tracker.abandon_at(Landmark::Promotion { lsn: Lsn(5) })), [12]);
        assert_eq!(xids(tracker.drain_open()), [10]);
    }

    #[test]
    fn running_xacts_abandons_across_wraparound() {
        let mut tracker = tracking(&[(u32::MAX, 1), (5, 2)]);
        let running = Landmark::Running(Running { lsn: Lsn(3), oldest: Xid(4), next: Xid(6) });
        assert_eq!(tracker.abandon_at(running)[0].0, Xid(u32::MAX));
        assert_eq!(tracker.drain_open()[0].0, Xid(5));
    }
}
