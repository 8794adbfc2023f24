//! Joins the workers' batches into whole transactions. Only the open ones take up memory.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::activity::{XactBatch, XactEvent, XactKey, XactWrites};
use super::ending::{EndRecord, XactState};
use super::savepoints::Savepoints;
use crate::pg::{Lsn, Xid};
use crate::xact::{Landmark, Open, Tracker};

/// A running-xacts record may list a transaction whose commit has already been logged, as one that
/// waits for a standby. This many endings are remembered to see through that.
const RECENT_ENDINGS: usize = 16_384;

#[derive(Clone, Debug)]
pub(crate) struct ListedXact {
    pub(crate) xid: Xid,
    pub(crate) outcome: XactState,
    /// `None` if it is known only from a running-xacts record.
    pub(crate) first: Option<Lsn>,
    /// Whether all of its records are known to have been read.
    pub(crate) is_whole: bool,
    pub(crate) ending: Option<EndRecord>,
    /// Where the WAL shows that it is over. `None` if it is not.
    pub(crate) over_at: Option<Lsn>,
    pub(crate) subtransactions: usize,
    pub(crate) activity: XactWrites,
}

impl ListedXact {
    pub(crate) fn is_sought(&self) -> bool {
        self.activity.is_sought
    }
}

/// The ordered half of `xacts`.
#[derive(Default)]
pub(crate) struct Ledger {
    tracker: Tracker<XactWrites>,
    savepoints: Savepoints,
    /// A transaction with this xid or a later one began in the unbroken WAL read last.
    whole_from: Option<Xid>,
    last_break: Lsn,
    /// Those that the last running-xacts record lists, and that have not ended.
    running: FxHashSet<Xid>,
    recently_ended: VecDeque<Xid>,
}

impl Ledger {
    /// Returns the transactions that end in the batch.
    pub(crate) fn add(&mut self, batch: XactBatch) -> Vec<ListedXact> {
        let mut ended = Vec::with_capacity(batch.events.len());
        for event in batch.events {
            match event {
                XactEvent::Ended { xid, top, subxids, ending, part } => {
                    ended.extend(self.end(xid, top, &subxids, ending, part));
                }
                XactEvent::Landmark { lsn, landmark, running, open } => {
                    self.absorb(open);
                    let dead = self.pass(landmark, running);
                    dead.iter().for_each(|(xid, _)| self.savepoints.forget(*xid));
                    let crashed = |(xid, open)| self.unended(xid, Some(open), XactState::Crashed);
                    let over = |crashed| ListedXact { over_at: Some(lsn), ..crashed };
                    ended.extend(dead.into_iter().map(crashed).map(over));
                }
            }
        }
        self.absorb(batch.open);
        ended
    }

    pub(crate) fn note_break(&mut self, lsn: Lsn) {
        (self.whole_from, self.last_break) = (None, lsn);
        self.running.clear();
    }

    /// The transactions that have not ended, oldest first.
    pub(crate) fn finish(mut self, sought: Option<XactKey>) -> Vec<ListedXact> {
        let open = self.tracker.drain_open();
        open.iter().for_each(|(xid, _)| _ = self.running.remove(xid));
        let mut silent: Vec<Xid> = self.running.iter().copied().collect();
        let any = silent.first().map_or(0, |xid| xid.0);
        silent.sort_by_key(|xid| xid.0.wrapping_sub(any).cast_signed());

        let silent = silent.into_iter().map(|xid| (xid, None));
        let all = silent.chain(open.into_iter().map(|(xid, open)| (xid, Some(open))));
        all.map(|(xid, open)| {
            let ending = self.tracker.prepared(xid).map(|prepared| EndRecord {
                outcome: XactState::Prepared,
                lsn: prepared.lsn,
                recovery_target: None,
                time: prepared.time,
                database: None,
                origin: None,
                origin_lsn: None,
                gid: Some(prepared.gid.clone()),
            });
            let outcome = ending.as_ref().map_or(XactState::Open, |ending| ending.outcome);
            let mut transaction = ListedXact { ending, ..self.unended(xid, open, outcome) };
            transaction.activity.is_sought |= sought == Some(XactKey::Xid(xid));
            transaction
        })
        .collect()
    }

    fn absorb(&mut self, open: Tracker<XactWrites>) {
        self.tracker.absorb(open);
        for (top, subxid, part) in self.tracker.take_subtransactions() {
            self.savepoints.note(top, subxid, &part.work.rows);
            self.tracker.add(top, part);
        }
    }

    fn end(
        &mut self,
        xid: Xid,
        top: Option<Xid>,
        subxids: &[Xid],
        mut ending: EndRecord,
        mut whole: Open<XactWrites>,
    ) -> Option<ListedXact> {
        let top = top.or_else(|| self.tracker.top_of(xid));
        ending.gid = ending.gid.or_else(|| Some(self.tracker.prepared(xid)?.gid.clone()));
        if let Some(earlier) = self.tracker.finish(xid, subxids.iter().copied()) {
            whole.merge(earlier);
        }
        if let Some(top) = top {
            // A savepoint was rolled back. Its WAL was written all the same, but its rows are gone.
            whole.work.rows.clear();
            let parent = self.tracker.work(top, whole.first);
            self.savepoints
                .roll_back(top, xid)
                .for_each(|(file, rows)| parent.take_back(file, rows));
            self.tracker.add(top, whole);
            return None;
        }
        self.savepoints.forget(xid);
        self.running.remove(&xid);
        if self.recently_ended.len() == RECENT_ENDINGS {
            self.recently_ended.pop_front();
        }
        self.recently_ended.push_back(xid);
        Some(ListedXact {
            xid,
            outcome: ending.outcome,
            first: Some(whole.first),
            is_whole: self.is_whole(xid),
            over_at: Some(ending.lsn),
            ending: Some(ending),
            subtransactions: subxids.len(),
            activity: whole.work,
        })
    }

    /// Returns the transactions that the landmark shows to be dead.
    fn pass(&mut self, landmark: Landmark, running: Vec<Xid>) -> Vec<(Xid, Open<XactWrites>)> {
        if let Landmark::Checkpoint { next, is_shutdown: true, .. } = landmark {
            self.whole_from.get_or_insert(next);
        }
        if landmark.ends_all_sessions() {
            self.running.clear();
        }
        let dead = self.tracker.abandon_at(landmark);
        let Some(xacts) = landmark.running() else { return dead };
        let from = self.whole_from.get_or_insert(xacts.next);
        // Xids can be compared only across half their range, so it must not fall far behind.
        let long_ago = Xid(xacts.oldest.0.wrapping_sub(1 << 30));
        if long_ago.is_normal() && from.precedes(long_ago) {
            *from = long_ago;
        }
        self.running = running.into_iter().collect();
        self.recently_ended.iter().for_each(|xid| _ = self.running.remove(xid));
        dead
    }

    fn unended(&self, xid: Xid, open: Option<Open<XactWrites>>, outcome: XactState) -> ListedXact {
        let first = open.as_ref().map(|open| open.first);
        let spans_a_break = first.is_some_and(|first| first < self.last_break);
        ListedXact {
            xid,
            outcome: if spans_a_break { XactState::Unknown } else { outcome },
            first,
            is_whole: self.is_whole(xid),
            ending: None,
            over_at: None,
            subtransactions: 0,
            activity: open.map(|open| open.work).unwrap_or_default(),
        }
    }

    fn is_whole(&self, xid: Xid) -> bool {
        self.whole_from.is_some_and(|from| !xid.precedes(from))
    }
}
