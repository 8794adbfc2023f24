//! A worker's sum of a run of row changes.
//!
//! Most transactions begin and end within a few pages. Their changes wait in a short log until the
//! endings are known, and go straight into the totals; only the rest are tracked one by one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::delivery::{Counts, Delivered, Subject, Totals};
use crate::pg::{Lsn, Oid, Timestamp, WalLevel, Xid};
use crate::xact::{Landmark, Merge, Tracker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Insert,
    Update,
    Delete,
    Truncate,
}

/// One transaction's changes to one subject, within one span.
#[derive(Clone, Copy, Debug)]
pub(super) struct XactChanges {
    pub(super) subject: Subject,
    pub(super) first: Lsn,
    /// A span is no longer than a batch, so these fit. A million subtransactions each have one.
    last_offset: u32,
    rows: [u32; 4],
}

impl XactChanges {
    fn count(&mut self, verb: Option<Verb>, rows: u32) {
        if let Some(verb) = verb {
            self.rows[verb as usize] += rows;
        }
    }

    pub(super) fn totals(&self, delivered: Delivered) -> Totals {
        let [inserts, updates, deletes, truncates] = self.rows.map(u64::from);
        let (first, last) = (self.first, self.first + self.last_offset.into());
        Totals { first, last, delivered, counts: Counts { inserts, updates, deletes, truncates } }
    }
}

#[derive(Debug, Default)]
pub(super) struct OpenChanges(pub(super) SmallVec<[XactChanges; 1]>);

impl Merge for OpenChanges {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl OpenChanges {
    fn add(&mut self, &RecordChange { subject, first, last, verb, rows, .. }: &RecordChange) {
        // Further back, a second entry is cheaper than the search.
        const RECENT: usize = 8;
        let mut recent = self.0.iter_mut().rev().take(RECENT);
        if let Some(part) = recent.find(|part| part.subject == subject) {
            part.last_offset = last.bytes_since(part.first) as u32;
            part.count(verb, rows);
        } else {
            let last_offset = last.bytes_since(first) as u32;
            let mut part = XactChanges { subject, first, last_offset, rows: [0; 4] };
            part.count(verb, rows);
            self.0.push(part);
        }
    }
}

/// A commit or an abort.
pub(super) struct Ended {
    pub(super) xid: Xid,
    pub(super) subxids: Box<[Xid]>,
    /// The end of its commit record, if that is at or after the target.
    pub(super) delivered_until: Option<Lsn>,
    /// Whether the worker has counted it as a transaction with changes.
    pub(super) is_counted: bool,
}

pub(super) enum Boundary {
    Landmark(Landmark),
    /// A commit that may have changed the catalog.
    Commit(Ended),
    OriginDropped {
        origin: u16,
        lsn: Lsn,
    },
}

/// Records that all see the same catalog, unless their own transaction changes it.
#[derive(Default)]
pub(super) struct Span {
    pub(super) ended: Vec<Ended>,
    /// The changes of the delivered transactions, as far as they lie in this span.
    pub(super) folded: FxHashMap<Subject, Totals>,
    /// How many of those there are, by database.
    pub(super) transactions: SmallVec<[(Oid, u64); 2]>,
    /// By origin and database, the end of the last delivered commit that was replicated from there.
    pub(super) replicated: BTreeMap<(u16, Oid), Lsn>,
    pub(super) open: Tracker<OpenChanges>,
    /// What its records show `wal_level` to be at most.
    pub(super) level: Option<WalLevel>,
    pub(super) has_changes: bool,
    pub(super) last_time: Option<Timestamp>,
    pub(super) boundary: Option<Boundary>,
}

/// The rows of one record, or of several like ones in a row.
#[derive(Clone, Copy)]
pub(super) struct RecordChange {
    pub(super) first: Lsn,
    pub(super) last: Lsn,
    pub(super) xid: Xid,
    pub(super) subject: Subject,
    /// `None` for a message.
    pub(super) verb: Option<Verb>,
    pub(super) rows: u32,
}

/// The sum of some delivered changes to one subject, which are added in order.
#[derive(Clone, Copy)]
struct HotTotals {
    subject: Subject,
    first: Lsn,
    last: Lsn,
    delivered_until: Lsn,
    /// By [`Verb`], and last for messages.
    rows: [u64; 5],
}

impl HotTotals {
    fn starting_with(&RecordChange { subject, first, .. }: &RecordChange) -> Self {
        Self { subject, first, last: first, delivered_until: first, rows: [0; _] }
    }

    #[inline(always)]
    fn add(&mut self, change: &RecordChange, delivered_until: Lsn) {
        (self.last, self.delivered_until) =
            (change.last, self.delivered_until.max(delivered_until));
        self.rows[change.verb.map_or(4, |verb| verb as usize)] += u64::from(change.rows);
    }

    fn finish(self) -> (Subject, Totals) {
        let Self { first, last, rows: [inserts, updates, deletes, truncates, _], .. } = self;
        let counts = Counts { inserts, updates, deletes, truncates };
        let delivered = Delivered::Until(self.delivered_until);
        (self.subject, Totals { first, last, delivered, counts })
    }
}

/// The changes and endings that have not been added to a span yet.
#[derive(Default)]
pub(super) struct Log {
    pub(super) changes: Vec<RecordChange>,
    pub(super) endings: Vec<Ended>,
    ending_of: FxHashMap<Xid, usize>,
}

impl Log {
    /// Short enough to stay in the CPU's cache.
    pub(super) const CAPACITY: usize = 2048;

    pub(super) fn empty_into(&mut self, span: &mut Span) {
        self.ending_of.clear();
        for (index, ended) in self.endings.iter_mut().enumerate() {
            if !self.changes.is_empty() {
                self.ending_of.insert(ended.xid, index);
                self.ending_of.extend(ended.subxids.iter().map(|&subxid| (subxid, index)));
            }
            if !span.open.is_empty() {
                span.finish_tracked(ended);
            }
        }
        // Few tables are hot at a time, so their totals are kept apart from the map, by file number.
        let mut hot: [Option<HotTotals>; 32] = [None; _];
        for run in self.changes.chunk_by(|a, b| a.xid == b.xid) {
            let Some(&index) = self.ending_of.get(&run[0].xid) else {
                let open = span.open.work(run[0].xid, run[0].first);
                run.iter().for_each(|change| open.add(change));
                continue;
            };
            let ended = &mut self.endings[index];
            let Some(until) = ended.delivered_until else { continue };
            span.count_once(ended, run[0].subject.database());
            for change in run {
                match &mut hot[change.subject.number().0 as usize % 32] {
                    Some(totals) if totals.subject == change.subject => totals.add(change, until),
                    other => {
                        other.take().inspect(|cold| span.fold(cold.finish()));
                        other.insert(HotTotals::starting_with(change)).add(change, until);
                    }
                }
            }
        }
        hot.into_iter().flatten().for_each(|totals| span.fold(totals.finish()));
        self.changes.clear();
        span.ended.append(&mut self.endings);
    }
}

impl Span {
    fn finish_tracked(&mut self, ended: &mut Ended) {
        let earlier = self.open.finish(ended.xid, ended.subxids.iter().copied());
        if let Some((earlier, until)) = earlier.zip(ended.delivered_until) {
            for part in &earlier.work.0 {
                self.fold((part.subject, part.totals(Delivered::Until(until))));
                self.count_once(ended, part.subject.database());
            }
        }
    }

    fn fold(&mut self, (subject, totals): (Subject, Totals)) {
        self.folded.entry(subject).and_modify(|total| total.add(totals)).or_insert(totals);
    }

    #[inline]
    fn count_once(&mut self, ended: &mut Ended, database: Oid) {
        if !std::mem::replace(&mut ended.is_counted, true) {
            match self.transactions.iter_mut().find(|(known, _)| *known == database) {
                Some((_, count)) => *count += 1,
                None => self.transactions.push((database, 1)),
            }
        }
    }
}
