//! The ordered stage: joins the workers' spans into one summary.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::counter::{ChangeCounter, Spans};
use super::delivery::{Delivered, Delivery, Subject, Totals};
use super::span::{Boundary, Ended, OpenChanges, Span};
use super::sums::Sums;
use crate::catalog::{Builder, CoReducer, History};
use crate::pg::{Lsn, Oid, Timestamp, WalLevel, Xid};
use crate::xact::{Landmark, Running, Tracker};

/// WAL that was written under one set of server settings.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LevelPeriod {
    /// `None` for the first, which began before the scan.
    pub(crate) start: Option<Lsn>,
    /// `Replica` also stands for "below logical".
    pub(crate) level: Option<WalLevel>,
    /// Whether it has any record that decoding would turn into a change.
    pub(crate) has_changes: bool,
}

/// A replication origin that was dropped after some of its transactions to be delivered.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DroppedOrigin {
    pub(crate) origin: u16,
    pub(crate) lsn: Lsn,
    /// Where those transactions were applied.
    pub(crate) database: Oid,
    pub(crate) delivered_until: Lsn,
}

pub(crate) struct WalSummary {
    tracker: Tracker<OpenChanges>,
    totals: Sums,
    /// The same changes by database and epoch: the first, and which targets deliver any.
    by_epoch: FxHashMap<(Oid, usize), (Lsn, Delivered)>,
    /// Delivered transactions by database, and by how many running-xacts records precede the commit.
    transactions: FxHashMap<(Oid, usize), u64>,
    replicated: BTreeMap<(u16, Oid), Lsn>,
    pub(crate) dropped_origins: Vec<DroppedOrigin>,
    pub(crate) running: Vec<Running>,
    pub(crate) level_periods: Vec<LevelPeriod>,
    pub(crate) last_checkpoint: Option<Lsn>,
    pub(crate) last_shutdown: Option<Lsn>,
    /// The shutdown checkpoints and ends of recovery, in order.
    pub(crate) stops: Vec<Lsn>,
    pub(crate) last_time: Option<Timestamp>,
}

impl Default for WalSummary {
    fn default() -> Self {
        Self {
            tracker: Tracker::default(),
            totals: Sums::default(),
            by_epoch: FxHashMap::default(),
            transactions: FxHashMap::default(),
            replicated: BTreeMap::new(),
            dropped_origins: Vec::new(),
            running: Vec::new(),
            level_periods: vec![LevelPeriod { start: None, level: None, has_changes: false }],
            last_checkpoint: None,
            last_shutdown: None,
            stops: Vec::new(),
            last_time: None,
        }
    }
}

impl CoReducer for ChangeCounter {
    type State = WalSummary;

    fn consume(&self, summary: &mut WalSummary, spans: Spans, catalog: &Builder<'_>) {
        for (index, mut span) in spans.closed.into_iter().enumerate() {
            let ended = std::mem::take(&mut span.ended);
            summary.consume(&ended, span, catalog);
            if index == 0 {
                self.spares.give_back(ended);
            }
        }
    }
}

impl WalSummary {
    /// The last point at which the server was stopped, or may have been in WAL that is missing.
    pub(crate) fn last_stop(&self, history: &History) -> Option<Lsn> {
        let unseen = history.breaks().last().map(|broken| broken.resume.unwrap_or(broken.start));
        self.last_shutdown.max(unseen)
    }

    fn consume(&mut self, endings: &[Ended], span: Span, catalog: &Builder<'_>) {
        for ended in endings {
            if self.tracker.is_empty() {
                break;
            }
            self.finish(ended, catalog);
        }
        for (subject, totals) in span.folded {
            self.add(subject, None, totals, catalog);
        }
        for (database, count) in span.transactions {
            *self.transactions.entry((database, self.running.len())).or_default() += count;
        }
        self.replicated.extend(span.replicated);
        self.tracker.absorb(span.open);
        self.note_level(span.level);
        if let Some(period) = self.level_periods.last_mut() {
            period.has_changes |= span.has_changes;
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
    fn finish(&mut self, ended: &Ended, catalog: &Builder<'_>) {
        let mut database = None;
        // Part by part, since a million subtransactions are too many to be joined first.
        for &xid in ended.subxids.iter().chain([&ended.xid]) {
            let Some((open, until)) = self.tracker.finish(xid, []).zip(ended.delivered_until)
            else {
                continue;
            };
            let writer = catalog.changed_catalog(ended.xid).then_some(ended.xid);
            for part in &open.work.0 {
                if self.add(part.subject, writer, part.totals(Delivered::Until(until)), catalog) {
                    database = Some(part.subject.database());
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
        totals: Totals,
        catalog: &Builder<'_>,
    ) -> bool {
        if matches!(subject, Subject::File(file) if catalog.is_catalog_file(file)) {
            return false;
        }
        let (database, Totals { first, delivered, .. }) = (subject.database(), totals);
        let epoch =
            self.by_epoch.entry((database, catalog.epoch(first))).or_insert((first, delivered));
        *epoch = (epoch.0.min(first), epoch.1.max(delivered));
        let period = catalog.period(database, subject.number(), first);
        self.totals.add(period, Delivery { subject, writer, totals });
        true
    }

    fn pass(&mut self, landmark: Landmark) {
        self.tracker.abandon_at(landmark);
        match landmark {
            Landmark::Running(running) => self.running.push(running),
            Landmark::Checkpoint { lsn, wal_level, is_shutdown, .. } => {
                self.last_checkpoint = Some(lsn);
                self.last_shutdown = is_shutdown.then_some(lsn).or(self.last_shutdown);
                self.stops.extend(is_shutdown.then_some(lsn));
                self.note_level(wal_level);
            }
            Landmark::Parameters { lsn, wal_level } => {
                self.level_periods.push(LevelPeriod {
                    start: Some(lsn),
                    level: Some(wal_level),
                    has_changes: false,
                });
            }
            Landmark::Promotion { lsn } => self.stops.push(lsn),
        }
    }

    fn note_level(&mut self, seen: Option<WalLevel>) {
        if let Some(period) = self.level_periods.last_mut() {
            period.level = period.level.into_iter().chain(seen).min();
        }
    }

    /// All that would be delivered in the databases wanted, in the order of their first changes.
    pub(crate) fn deliveries(&mut self, history: &History) -> Vec<Delivery> {
        let mut deliveries = std::mem::take(&mut self.totals).into_deliveries();
        for (xid, open) in self.tracker.drain_open() {
            let writer = history.catalog_writer(xid);
            let pending = open
                .work
                .0
                .into_iter()
                .map(|part| (part.subject, part.totals(Delivered::IfCommitted)));
            deliveries.extend(pending.map(|(subject, totals)| Delivery {
                subject,
                writer,
                totals,
            }));
        }
        deliveries.sort_by_key(|delivery| (delivery.totals.first, delivery.subject));
        deliveries
    }

    /// For each epoch of some databases, its first committed change and which targets deliver any.
    pub(crate) fn epochs(
        &self,
        is_wanted: impl Fn(Oid) -> bool,
    ) -> impl Iterator<Item = (Lsn, Delivered)> {
        self.by_epoch.iter().filter(move |(key, _)| is_wanted(key.0)).map(|(_, &changes)| changes)
    }

    /// The delivered transactions of some databases that commit before the running-xacts record
    /// at `end`, or anywhere if there is none.
    pub(crate) fn transactions_before(
        &self,
        end: Option<Lsn>,
        is_wanted: impl Fn(Oid) -> bool,
    ) -> u64 {
        let passed =
            self.running.partition_point(|running| end.is_none_or(|end| running.lsn < end));
        let counts = self.transactions.iter();
        counts
            .filter(|&(&(database, after), _)| after <= passed && is_wanted(database))
            .map(|(_, n)| n)
            .sum()
    }
}
