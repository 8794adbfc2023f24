//! The scan that builds a history.

use std::collections::BTreeSet;
use std::num::NonZeroU64;
use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use super::base::{Base, Pending};
use super::builder::Builder;
use super::extract::{CatalogEvents, Extractor};
use super::store::{PageOrigin, Store};
use super::{classify, settle};
use crate::catalog::error::Error;
use crate::catalog::history::{History, Lookup};
use crate::catalog::mvcc::Fate;
use crate::catalog::rows::{CatalogFiles, Database};
use crate::catalog::select::DatabaseName;
use crate::catalog::snapshot::Snapshot;
use crate::pg::{Lsn, Malformed, Oid, Xid};
use crate::source::Wal;
use crate::wal::{self, CheckOnly, Record, Reducer, ScanOptions, Step};
use crate::xact::{Backward, Landmark, Running};

/// What to build a history from.
#[derive(Clone)]
pub(crate) struct Sources<'a> {
    pub(crate) wal: &'a Wal,
    /// The WAL of interest. To reach a base that is newer, it should run to the end.
    pub(crate) range: Range<Lsn>,
    pub(crate) base: Base<'a>,
    /// If only one database matters, the others' catalogs are not followed.
    pub(crate) database: Option<&'a DatabaseName>,
    pub(crate) reach: Reach,
    pub(crate) options: &'a ScanOptions,
}

/// How much WAL before the range may be read.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Reach {
    /// None. Names from an older base then serve as labels, but prove nothing.
    RangeOnly,
    /// From the base on, and from the checkpoint before the range if rows in it are unknown.
    AsNeeded { max_segments: Option<NonZeroU64> },
}

/// A reducer that shares the scan which builds the history, so that the WAL is read only once.
pub(crate) trait CoReducer: Reducer {
    type State: Default;

    /// `catalog` has already taken in the same batch.
    fn consume(&self, state: &mut Self::State, batch: Self::Batch, catalog: &Builder<'_>);

    /// Scans by itself, up to the first break, beside a catalog in which nothing happens.
    fn run_alone(
        &self,
        wal: &Wal,
        range: Range<Lsn>,
        options: &ScanOptions,
    ) -> Result<Self::State, wal::Error>
    where
        Self: Sized,
    {
        let catalog = Builder::new(Store::new(wal.identity().layout, CatalogFiles::default()));
        let mut state = Self::State::default();
        wal::scan(wal, range, options, self, |step| {
            let Step::Batch(batch) = step else { return ControlFlow::Break(()) };
            self.consume(&mut state, batch, &catalog);
            ControlFlow::Continue(())
        })?;
        Ok(state)
    }
}

impl CoReducer for CheckOnly {
    type State = ();

    fn consume(&self, (): &mut (), (): (), _: &Builder<'_>) {}
}

impl History {
    pub(crate) fn build(sources: &Sources<'_>) -> Result<Self, Error> {
        Self::build_with(sources, &CheckOnly).map(|(history, ())| history)
    }

    /// The same with every row of the databases that have no tables, as a catalog file needs.
    pub(crate) fn build_whole(sources: &Sources<'_>) -> Result<Self, Error> {
        Self::run(sources, &CheckOnly, true).map(|(history, ())| history)
    }

    pub(crate) fn build_with<C: CoReducer>(
        sources: &Sources<'_>,
        co_reducer: &C,
    ) -> Result<(Self, C::State), Error> {
        Self::run(sources, co_reducer, sources.database.is_some())
    }

    fn run<C: CoReducer>(
        sources: &Sources<'_>,
        co_reducer: &C,
        is_whole: bool,
    ) -> Result<(Self, C::State), Error> {
        sources.base.check(sources.wal)?;
        let wal_start = wal::extent(sources.wal).start;
        let mut start = sources.range.start.max(wal_start);
        let mut may_reach_back = None;
        let mut sees_open_work = false;
        if let Reach::AsNeeded { max_segments } = sources.reach {
            start = start.min(sources.base.lsn().filter(|&lsn| lsn >= wal_start).unwrap_or(start));
            may_reach_back = Some(max_segments);
            if let Base::File(snapshot) = sources.base {
                let began;
                (began, sees_open_work) = start_of_open_work(sources, snapshot, max_segments)?;
                start = began.map_or(start, |began| start.min(began)).max(wal_start);
            }
        }
        let mut files = CatalogFiles::default();
        let chosen = sources.database.map(|name| sources.base.database(name)).transpose()?;
        files.databases = chosen.flatten().map(|oid| vec![oid]);
        loop {
            let Some((mut history, state)) =
                Self::pass(sources, start, &mut files, co_reducer, is_whole)?
            else {
                continue;
            };
            if let (Some(name), Some(followed)) = (sources.database, &mut files.databases) {
                let count = followed.len();
                let others = history.databases_named(name).filter(|oid| !followed.contains(oid));
                followed.extend(others.collect::<BTreeSet<_>>());
                // Another database has borne the name too.
                if followed.len() > count {
                    continue;
                }
            }
            // Each page's first change after a checkpoint begins logs an image of it.
            if history.has_unknown_edits(sources.range.start)
                && let Some(max_segments) = may_reach_back.take()
                && let Some(redo) = last_redo_before(sources, start, max_segments)?
                && redo.max(wal_start) < start
            {
                start = redo.max(wal_start);
                continue;
            }
            if let (Base::File(snapshot), false) = (sources.base, sees_open_work) {
                let is_missed = |(&xid, fate): (&Xid, &Fate)| {
                    matches!(fate, Fate::Kept { commit, .. } if *commit >= snapshot.lsn)
                        && snapshot.may_have_missed(xid)
                };
                history.is_complete &= !history.fates.iter().any(is_missed);
            }
            return Ok((history, state));
        }
    }

    /// Returns `None` if the scan found catalog files that its workers did not know.
    fn pass<C: CoReducer>(
        sources: &Sources<'_>,
        start: Lsn,
        files: &mut CatalogFiles,
        co_reducer: &C,
        is_whole: bool,
    ) -> Result<Option<(Self, C::State)>, Error> {
        let &Sources { wal, base, database, .. } = sources;
        let mut builder = Builder::new(Store::new(wal.identity().layout, files.clone()));
        builder.pending = Pending::load(base, wal, database, start, &mut builder.store)?;
        let mut is_current = base.lsn().is_some_and(|lsn| lsn >= start);
        if base.lsn().is_some() && !is_current {
            builder.lose_sight(Lsn::MIN, start);
        }
        let known_files = builder.store.files.clone();
        let both = Both(Extractor::new(&known_files), co_reducer);
        let (mut state, mut breaks, mut failure) = (C::State::default(), Vec::new(), Ok(()));
        let end = wal::scan(wal, start..sources.range.end, sources.options, &both, |step| {
            match step {
                Step::Batch((mut events, batch)) => {
                    builder.consume(&mut events);
                    both.0.recycle(events);
                    co_reducer.consume(&mut state, batch, &builder);
                }
                Step::Break(broken) => {
                    if let Some(resume) = broken.resume {
                        builder.lose_sight(broken.start, resume);
                        is_current = base.lsn().is_some_and(|lsn| lsn >= resume);
                        if is_current {
                            failure =
                                Pending::load(base, wal, database, resume, &mut builder.store)
                                    .map(|pending| builder.pending = pending);
                        }
                    }
                    breaks.push(broken);
                }
            }
            if failure.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        failure?;

        let reached = end.next + wal::LONGEST_PAGE_HEADER;
        builder.pending.apply_up_to(reached, PageOrigin::InRange, &mut builder.store);
        let base_is_ahead = builder.pending.newest();
        builder.pending.apply_up_to(Lsn::MAX, PageOrigin::Later, &mut builder.store);
        builder.pending.wake_used(&mut builder.store);
        if is_whole {
            builder.pending.wake_all(&mut builder.store);
        }
        if builder.store.files.needs_rescan_after(&known_files) {
            *files = builder.store.files;
            return Ok(None);
        }
        builder.close();
        settle::settle(&mut builder, base, is_current)?;

        let Builder {
            store,
            pending,
            transactions,
            edits,
            fates,
            epochs,
            xids_seen,
            temporary,
            ..
        } = builder;
        let files = store.files.clone();
        let versions = store.into_versions();
        let mut history = Self {
            identity: wal.identity(),
            lookup: Lookup::new(&versions),
            versions,
            fates,
            epochs,
            revision_ends: OnceLock::new(),
            files,
            transactions,
            edits,
            operations: Vec::new(),
            start,
            end,
            breaks,
            temporary_rows: temporary.superseded,
            whole: pending.whole_catalogs(),
            is_complete: is_current && pending.incomplete.is_empty(),
            base_is_ahead,
            next_xid: xids_seen.latest.map(|(running, _)| running.next),
        };
        history.operations = classify::classify(&history, sources.options.jobs);
        Ok(Some((history, state)))
    }

    fn databases_named(&self, name: &DatabaseName) -> impl Iterator<Item = Oid> {
        let rows = self.every_in::<Database>(Oid::INVALID).map(|(_, row)| row);
        rows.filter(move |row| name.is_of(row)).map(|row| row.oid)
    }

    /// Whether a transaction that commits from `since` on changed a row that is not known.
    pub(crate) fn has_unknown_edits(&self, since: Lsn) -> bool {
        let recent = self.transactions.iter().filter(|xact| xact.outcome.commit_point() >= since);
        let mut edits = recent.flat_map(|xact| self.edits_of(xact));
        edits.any(|edit| edit.versions().any(|id| self.version(id).is_unknown()))
    }
}

/// A catalog file lacks the rows of the transactions that were open when it was made. Returns where
/// to look for them from, if anywhere, and whether that is surely before they began.
fn start_of_open_work(
    sources: &Sources<'_>,
    snapshot: &Snapshot,
    max_segments: Option<NonZeroU64>,
) -> Result<(Option<Lsn>, bool), wal::Error> {
    let is_idle = snapshot.oldest_xid == snapshot.next_xid;
    if is_idle || !wal::extent(sources.wal).contains(&snapshot.lsn) {
        return Ok((None, is_idle));
    }
    let mut backward = Backward::new(sources.wal, snapshot.lsn, max_segments, sources.options);
    let found = backward.find(|landmark| match landmark {
        // The next id is read a little before the record is written, so go one id further back.
        Landmark::Running(Running { lsn, next, .. }) => {
            next.precedes(snapshot.oldest_xid).then_some(lsn)
        }
        Landmark::Checkpoint { lsn, next, is_shutdown: true, .. } => {
            (!snapshot.oldest_xid.precedes(next)).then_some(lsn)
        }
        _ => None,
    })?;
    Ok((found.or(Some(backward.reached())), found.is_some()))
}

fn last_redo_before(
    sources: &Sources<'_>,
    lsn: Lsn,
    max_segments: Option<NonZeroU64>,
) -> Result<Option<Lsn>, wal::Error> {
    let mut backward = Backward::new(sources.wal, lsn, max_segments, sources.options);
    let redo = backward.find(|landmark| match landmark {
        Landmark::Checkpoint { redo, .. } => Some(redo),
        _ => None,
    })?;
    Ok(redo.or(Some(backward.reached())))
}

struct Both<'a, C>(Extractor<'a>, &'a C);

impl<C: Reducer> Reducer for Both<'_, C> {
    type Batch = (CatalogEvents, C::Batch);
    const IS_SEARCH: bool = false;

    fn begin(&self) -> Self::Batch {
        (self.0.begin(), self.1.begin())
    }

    #[inline(always)]
    fn visit(&self, batch: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        self.0.visit(&mut batch.0, record)?;
        self.1.visit(&mut batch.1, record)
    }

    fn is_full(&self, batch: &Self::Batch) -> bool {
        self.0.is_full(&batch.0) || self.1.is_full(&batch.1)
    }

    fn finish(&self, batch: &mut Self::Batch) {
        self.1.finish(&mut batch.1);
    }
}
