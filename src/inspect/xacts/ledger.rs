//! Joins the workers' batches into whole transactions. Only the open ones take up memory.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use super::collector::{PassedLandmark, XactBatch, XactEvent, XactKey};
use super::ending::{EndRecord, XactState};
use super::listed::{ListedXact, XactWrites};
use super::savepoints::Savepoints;
use crate::pg::{Lsn, Xid};
use crate::xact::{Landmark, Open, Tracker};

/// A running-xacts record may list a transaction whose commit has already been logged, as one that
/// waits for a standby. This many endings are remembered to see through that.
const RECENT_ENDINGS: usize = 16_384;

/// A transaction that is over.
#[derive(Clone, Copy)]
pub(crate) enum EndedXact<'a> {
    /// The batch's draft with this index, which is right as it stands.
    AsDrafted(usize, &'a ListedXact),
    Revised(&'a ListedXact),
}

/// The ordered half of `xacts`.
#[derive(Default)]
pub(crate) struct Ledger {
    tracker: Tracker<XactWrites>,
    savepoints: Savepoints,
    /// A transaction with this xid or a later one began in the unbroken WAL read last.
    whole_from: Option<Xid>,
    last_break: Lsn,
    /// Those that are known only from the last running-xacts record, and that have not ended.
    running: FxHashSet<Xid>,
    recently_ended: VecDeque<Xid>,
}

impl Ledger {
    /// Gives `take` the transactions that end in the batch, until it breaks.
    #[inline]
    pub(crate) fn add(
        &mut self,
        batch: &mut XactBatch,
        mut take: impl FnMut(EndedXact<'_>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let mut drafts = batch.drafts.iter_mut().enumerate();
        for event in batch.events.drain(..) {
            match event {
                XactEvent::Ended { xid, top, subxids } => {
                    let (index, draft) = drafts.next().expect("each ending has a draft");
                    let is_all_in_batch = top.is_none()
                        && !subxids.iter().chain([&xid]).any(|&xid| self.tracker.knows(xid));
                    if is_all_in_batch && self.is_whole(xid) {
                        self.note_end(xid);
                        take(EndedXact::AsDrafted(index, draft))?;
                    } else if self.revise(draft, top, &subxids) {
                        self.note_end(xid);
                        take(EndedXact::Revised(draft))?;
                    }
                }
                XactEvent::Landmark(passed) => {
                    let PassedLandmark { lsn, landmark, running, open } = *passed;
                    self.absorb(open);
                    for (xid, open) in self.pass(landmark, running) {
                        self.savepoints.forget(xid);
                        let crashed = self.unended(xid, Some(open), XactState::Crashed);
                        take(EndedXact::Revised(&ListedXact { over_at: Some(lsn), ..crashed }))?;
                    }
                }
            }
        }
        self.absorb(std::mem::take(&mut batch.open));
        ControlFlow::Continue(())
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

    /// Adds what earlier batches had of the transaction. Returns false if it is a subtransaction.
    fn revise(&mut self, draft: &mut ListedXact, top: Option<Xid>, subxids: &[Xid]) -> bool {
        let xid = draft.xid;
        let top = top.or_else(|| self.tracker.top_of(xid));
        if let Some((ending, prepared)) = draft.ending.as_mut().zip(self.tracker.prepared(xid)) {
            ending.gid.get_or_insert_with(|| prepared.gid.clone());
        }
        let (first, work) = (draft.first.unwrap_or_default(), std::mem::take(&mut draft.activity));
        let mut whole = Open { first, work };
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
            return false;
        }
        self.savepoints.forget(xid);
        (draft.first, draft.activity) = (Some(whole.first), whole.work);
        draft.is_whole = self.is_whole(xid);
        true
    }

    #[inline]
    fn note_end(&mut self, xid: Xid) {
        if !self.running.is_empty() {
            self.running.remove(&xid);
        }
        if self.recently_ended.len() == RECENT_ENDINGS {
            self.recently_ended.pop_front();
        }
        self.recently_ended.push_back(xid);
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
        self.running = running.into_iter().filter(|&xid| !self.tracker.has_work(xid)).collect();
        if !self.running.is_empty() {
            self.recently_ended.iter().for_each(|xid| _ = self.running.remove(xid));
        }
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
