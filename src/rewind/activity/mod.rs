//! What a rewound slot would deliver, summed up while the catalog history is being built.
//!
//! Changes are totalled by relation and by epoch, a stretch in which the catalog stands still. That
//! is all that the rules need to know of them, and it does not grow with the length of the WAL.

mod span;
mod tally;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::Serialize;

use span::{Boundary, Ended, Span, Tallies};
use tally::Spans;
pub(super) use tally::Tallier;

use crate::catalog::{Companion, History, Replay};
use crate::pg::{FileNode, Lsn, Oid, Timestamp, WalLevel, Xid};
use crate::xact::{Landmark, Running, Tracker};

/// What a change is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Subject {
    File(FileNode),
    /// A TRUNCATE record names its tables by database and OID.
    Truncated(Oid, Oid),
    /// A transactional logical message in this database.
    Message(Oid),
}

impl Subject {
    #[inline]
    fn number(self) -> Oid {
        match self {
            Self::File(file) => file.number,
            Self::Truncated(_, oid) | Self::Message(oid) => oid,
        }
    }

    pub(super) fn database(self) -> Oid {
        match self {
            Self::File(file) => file.database,
            Self::Truncated(database, _) | Self::Message(database) => database,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Counts {
    pub(crate) inserts: u64,
    pub(crate) updates: u64,
    pub(crate) deletes: u64,
}

impl Counts {
    pub(super) fn add(&mut self, other: Self) {
        self.inserts += other.inserts;
        self.updates += other.updates;
        self.deletes += other.deletes;
    }
}

/// Some changes to one subject.
#[derive(Clone, Copy, Debug)]
pub(super) struct Usage {
    pub(super) first: Lsn,
    pub(super) last: Lsn,
    /// The earliest target that delivers none of them. [`Lsn::MAX`] while their transaction is open.
    pub(super) delivered_until: Lsn,
    pub(super) counts: Counts,
}

impl Usage {
    #[inline]
    fn add(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.delivered_until = self.delivered_until.max(other.delivered_until);
        self.counts.add(other.counts);
    }

    pub(super) fn is_pending(&self) -> bool {
        self.delivered_until == Lsn::MAX
    }
}

/// Changes that are delivered, or will be if their transaction commits, and that see one catalog.
#[derive(Clone, Copy, Debug)]
pub(super) struct Delivery {
    pub(super) subject: Subject,
    /// Their transaction, if it changes the catalog itself.
    pub(super) writer: Option<Xid>,
    pub(super) usage: Usage,
}

/// WAL that one run of settings wrote.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stretch {
    pub(super) start: Lsn,
    /// `Replica` also stands for "below logical".
    pub(super) level: Option<WalLevel>,
    /// Whether it has any record that decoding would turn into a change.
    pub(super) has_changes: bool,
}

/// A replication origin that was dropped after some of its transactions to be delivered.
#[derive(Clone, Copy, Debug)]
pub(super) struct DroppedOrigin {
    pub(super) origin: u16,
    pub(super) lsn: Lsn,
    /// Where those transactions were applied.
    pub(super) database: Oid,
    pub(super) delivered_until: Lsn,
}

pub(super) struct Activity {
    tracker: Tracker<Tallies>,
    usages: FxHashMap<(Subject, usize, Option<Xid>), Usage>,
    /// Delivered transactions by database, and by how many running-xacts records precede the commit.
    transactions: FxHashMap<(Oid, usize), u64>,
    replicated: BTreeMap<(u16, Oid), Lsn>,
    pub(super) dropped_origins: Vec<DroppedOrigin>,
    pub(super) running: Vec<Running>,
    pub(super) stretches: Vec<Stretch>,
    pub(super) last_checkpoint: Option<Lsn>,
    pub(super) last_time: Option<Timestamp>,
}

impl Default for Activity {
    fn default() -> Self {
        Self {
            tracker: Tracker::default(),
            usages: FxHashMap::default(),
            transactions: FxHashMap::default(),
            replicated: BTreeMap::new(),
            dropped_origins: Vec::new(),
            running: Vec::new(),
            stretches: vec![Stretch { start: Lsn::MIN, level: None, has_changes: false }],
            last_checkpoint: None,
            last_time: None,
        }
    }
}

impl Companion for Tallier {
    type State = Activity;

    fn consume(&self, activity: &mut Activity, spans: Spans, catalog: &Replay<'_>) {
        for (index, mut span) in spans.closed.into_iter().enumerate() {
            let ended = std::mem::take(&mut span.ended);
            activity.consume(&ended, span, catalog);
            if index == 0 {
                self.spares.give_back(ended);
            }
        }
    }
}

impl Activity {
    fn consume(&mut self, endings: &[Ended], span: Span, catalog: &Replay<'_>) {
        for ended in endings {
            if self.tracker.is_empty() {
                break;
            }
            self.finish(ended, catalog);
        }
        for (subject, usage) in span.folded {
            self.add(subject, None, usage, catalog);
        }
        for (database, count) in span.transactions {
            *self.transactions.entry((database, self.running.len())).or_default() += count;
        }
        self.replicated.extend(span.replicated);
        self.tracker.absorb(span.open);
        self.note_level(span.level);
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.has_changes |= span.has_changes;
        }
        self.last_time = span.last_time.or(self.last_time);
        match span.boundary {
            Some(Boundary::Commit(ended)) => self.finish(&ended, catalog),
            Some(Boundary::Landmark(landmark)) => self.pass(landmark),
            Some(Boundary::OriginDropped { origin, lsn }) => {
                let used = self.replicated.extract_if(.., |&(used, _), _| used == origin);
                self.dropped_origins.extend(used.map(|((_, database), delivered_until)| {
                    DroppedOrigin { origin, lsn, database, delivered_until }
                }));
            }
            None => {}
        }
    }

    #[inline]
    fn finish(&mut self, ended: &Ended, catalog: &Replay<'_>) {
        let mut database = None;
        // Part by part, since a million subtransactions are too many to be joined first.
        for &xid in ended.subxids.iter().chain([&ended.xid]) {
            let Some((part, until)) = self.tracker.finish(xid, []).zip(ended.delivered_until)
            else {
                continue;
            };
            let writer = catalog.changed_catalog(ended.xid).then_some(ended.xid);
            for tally in &part.work.0 {
                if self.add(tally.subject, writer, tally.usage(until), catalog) {
                    database = Some(tally.subject.database());
                }
            }
        }
        if let Some(database) = database.filter(|_| !ended.is_counted) {
            *self.transactions.entry((database, self.running.len())).or_default() += 1;
        }
    }

    /// Returns false for the deletes from a rewritten catalog, which look like a user's.
    fn add(
        &mut self,
        subject: Subject,
        writer: Option<Xid>,
        usage: Usage,
        catalog: &Replay<'_>,
    ) -> bool {
        if matches!(subject, Subject::File(file) if catalog.is_catalog_file(file)) {
            return false;
        }
        let key = (subject, catalog.epoch(usage.first), writer);
        self.usages.entry(key).and_modify(|total| total.add(usage)).or_insert(usage);
        true
    }

    fn pass(&mut self, landmark: Landmark) {
        if landmark.ends_all_sessions() {
            self.tracker.abandon_unprepared();
        }
        match landmark {
            Landmark::Running(running) => {
                self.tracker.abandon_before(running.oldest);
                self.running.push(running);
            }
            Landmark::Checkpoint { lsn, wal_level, .. } => {
                self.last_checkpoint = Some(lsn);
                self.note_level(wal_level);
            }
            Landmark::Parameters { lsn, wal_level } => {
                self.stretches.push(Stretch {
                    start: lsn,
                    level: Some(wal_level),
                    has_changes: false,
                });
            }
            Landmark::Promotion { .. } => {}
        }
    }

    fn note_level(&mut self, seen: Option<WalLevel>) {
        if let Some(stretch) = self.stretches.last_mut() {
            stretch.level = stretch.level.into_iter().chain(seen).min();
        }
    }

    /// All that would be delivered in the databases wanted, in the order of their first changes.
    pub(super) fn deliveries(&mut self, history: &History) -> Vec<Delivery> {
        let committed = std::mem::take(&mut self.usages).into_iter();
        let mut deliveries: Vec<_> = committed
            .map(|((subject, _, writer), usage)| Delivery { subject, writer, usage })
            .collect();
        for (xid, open) in self.tracker.drain_open() {
            let writer = history.catalog_writer(xid);
            let pending =
                open.work.0.into_iter().map(|tally| (tally.subject, tally.usage(Lsn::MAX)));
            deliveries.extend(pending.map(|(subject, usage)| Delivery { subject, writer, usage }));
        }
        deliveries.sort_by_key(|delivery| (delivery.usage.first, delivery.subject));
        deliveries
    }

    /// The delivered transactions of some databases that commit before `lsn`, which must be that of
    /// a running-xacts record or [`Lsn::MAX`].
    pub(super) fn transactions_before(&self, lsn: Lsn, is_wanted: impl Fn(Oid) -> bool) -> u64 {
        let passed = self.running.partition_point(|running| running.lsn < lsn);
        let counts = self.transactions.iter();
        counts
            .filter(|&(&(database, after), _)| after <= passed && is_wanted(database))
            .map(|(_, n)| n)
            .sum()
    }
}
