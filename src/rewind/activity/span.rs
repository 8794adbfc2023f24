//! A worker's sum of a stretch of row changes.
//!
//! Most transactions begin and end within a few pages. Their changes wait in a short log until the
//! endings are known, and go straight into the totals; only the rest are tracked one by one.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Counts, Subject, Usage};
use crate::pg::{Lsn, Oid, Timestamp, WalLevel, Xid};
use crate::xact::{Landmark, Merge, Tracker};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verb {
    Insert,
    Update,
    Delete,
}

/// One transaction's changes to one subject, within one span.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tally {
    pub(super) subject: Subject,
    pub(super) first: Lsn,
    /// A span is no longer than a batch, so these fit. A million subtransactions each have one.
    last_offset: u32,
    rows: [u32; 3],
}

impl Tally {
    pub(super) fn usage(&self, delivered_until: Lsn) -> Usage {
        let [inserts, updates, deletes] = self.rows.map(u64::from);
        let (first, last) = (self.first, self.first + self.last_offset.into());
        Usage { first, last, delivered_until, counts: Counts { inserts, updates, deletes } }
    }
}

#[derive(Debug, Default)]
pub(super) struct Tallies(pub(super) SmallVec<[Tally; 1]>);

impl Merge for Tallies {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

impl Tallies {
    fn add(&mut self, &Change { subject, lsn, verb, rows, .. }: &Change) {
        // Further back, a second tally is cheaper than the search.
        const RECENT: usize = 8;
        let mut recent = self.0.iter_mut().rev().take(RECENT);
        if let Some(tally) = recent.find(|tally| tally.subject == subject) {
            tally.last_offset = lsn.bytes_since(tally.first) as u32;
            tally.rows[verb as usize] += u32::from(rows);
        } else {
            let mut tally = Tally { subject, first: lsn, last_offset: 0, rows: [0; 3] };
            tally.rows[verb as usize] = rows.into();
            self.0.push(tally);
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
    pub(super) folded: FxHashMap<Subject, Usage>,
    /// How many of those there are, by database.
    pub(super) transactions: SmallVec<[(Oid, u64); 2]>,
    /// By origin and database, the end of the last delivered commit that was replicated from there.
    pub(super) replicated: BTreeMap<(u16, Oid), Lsn>,
    pub(super) open: Tracker<Tallies>,
    /// What its records show `wal_level` to be at most.
    pub(super) level: Option<WalLevel>,
    pub(super) has_changes: bool,
    pub(super) last_time: Option<Timestamp>,
    pub(super) boundary: Option<Boundary>,
}

/// One record's rows.
#[derive(Clone, Copy)]
pub(super) struct Change {
    pub(super) lsn: Lsn,
    pub(super) xid: Xid,
    pub(super) subject: Subject,
    pub(super) verb: Verb,
    pub(super) rows: u16,
}

impl Change {
    #[inline]
    fn usage(&self, delivered_until: Lsn) -> Usage {
        let rows = |verb| if self.verb == verb { self.rows.into() } else { 0 };
        let counts = Counts {
            inserts: rows(Verb::Insert),
            updates: rows(Verb::Update),
            deletes: rows(Verb::Delete),
        };
        Usage { first: self.lsn, last: self.lsn, delivered_until, counts }
    }
}

/// The changes and endings that have not been added to a span yet.
#[derive(Default)]
pub(super) struct Log {
    pub(super) changes: Vec<Change>,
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
        let mut hot: [Option<(Subject, Usage)>; 32] = [None; _];
        for run in self.changes.chunk_by(|a, b| a.xid == b.xid) {
            let Some(&index) = self.ending_of.get(&run[0].xid) else {
                let tallies = span.open.work(run[0].xid, run[0].lsn);
                run.iter().for_each(|change| tallies.add(change));
                continue;
            };
            let ended = &mut self.endings[index];
            let Some(until) = ended.delivered_until else { continue };
            span.count_once(ended, run[0].subject.database());
            for change in run {
                let usage = change.usage(until);
                match &mut hot[change.subject.number().0 as usize % 32] {
                    Some((subject, total)) if *subject == change.subject => total.add(usage),
                    other => other
                        .replace((change.subject, usage))
                        .into_iter()
                        .for_each(|cold| span.fold(cold)),
                }
            }
        }
        hot.into_iter().flatten().for_each(|total| span.fold(total));
        self.changes.clear();
        span.ended.append(&mut self.endings);
    }
}

impl Span {
    fn finish_tracked(&mut self, ended: &mut Ended) {
        let earlier = self.open.finish(ended.xid, ended.subxids.iter().copied());
        if let Some((earlier, until)) = earlier.zip(ended.delivered_until) {
            for tally in &earlier.work.0 {
                self.fold((tally.subject, tally.usage(until)));
                self.count_once(ended, tally.subject.database());
            }
        }
    }

    fn fold(&mut self, (subject, usage): (Subject, Usage)) {
        self.folded.entry(subject).and_modify(|total| total.add(usage)).or_insert(usage);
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
