//! The one catalog history: every version of the catalog rows that matter, by LSN.
//!
//! Logical decoding reads the catalog as it was at each change, and PostgreSQL keeps those old row
//! versions only while a slot holds them. The WAL keeps them for good, in catalog records and in
//! page images. One scan replays those over the rows of a data directory or a catalog file:
//!
//! ```text
//! event     workers pick out the records that concern catalogs
//! replay    in LSN order: pages go to the store, and edits to their transactions
//! settle    outcomes decide when each version is visible (HeapTupleSatisfiesHistoricMVCC)
//! classify  each transaction's row differences become operations
//! ```
//!
//! The result never changes, so that the workers of a later scan can share it.

use std::num::NonZeroU64;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::base::{Base, Pending};
use super::event::{Events, Extractor};
use super::files::CatalogFiles;
use super::lookup::Lookup;
use super::operation::Operation;
use super::replay::{CatalogXact, Fate, Replay};
use super::snapshot::{Snapshot, SnapshotRow};
use super::store::{Age, Store};
use super::version::{Version, VersionId};
use super::{DatabaseName, Error, classify, settle};
use crate::pg::{FileNode, Lsn, Malformed, Xid};
use crate::source::{Identity, Wal};
use crate::wal::{self, Break, CheckOnly, End, Record, Reducer, ScanOptions, Step};
use crate::xact::{Backward, Landmark, Running};

/// What to build a history from.
#[derive(Clone)]
pub(crate) struct Sources<'a> {
    pub(crate) wal: &'a Wal,
    /// The WAL of interest. To reach a base that is newer, it should run to the end.
    pub(crate) range: Range<Lsn>,
    pub(crate) base: Base<'a>,
    /// If only one database matters, the others' files are not read.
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

/// A second consumer of the history's scan, so that the WAL is read only once.
pub(crate) trait Companion: Reducer {
    type State: Default;

    /// `catalog` has already taken in the same batch.
    fn consume(&self, state: &mut Self::State, batch: Self::Batch, catalog: &Replay<'_>);
}

impl Companion for CheckOnly {
    type State = ();

    fn consume(&self, (): &mut (), (): (), _: &Replay<'_>) {}
}

pub(crate) struct History {
    pub(super) identity: Identity,
    pub(super) versions: Vec<Version>,
    pub(super) lookup: Lookup,
    pub(super) fates: FxHashMap<Xid, Fate>,
    pub(super) epochs: Vec<Lsn>,
    files: CatalogFiles,
    transactions: Vec<CatalogXact>,
    operations: Vec<Operation>,
    start: Lsn,
    end: End,
    breaks: Vec<Break>,
    is_complete: bool,
    base_is_ahead: Option<Lsn>,
    next_xid: Option<Xid>,
}

impl History {
    pub(crate) fn build(sources: &Sources<'_>) -> Result<Self, Error> {
        Self::build_with(sources, &CheckOnly).map(|(history, ())| history)
    }

    pub(crate) fn build_with<C: Companion>(
        sources: &Sources<'_>,
        companion: &C,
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
                start = start.min(began).max(wal_start);
            }
        }
        let mut files = CatalogFiles::default();
        loop {
            let Some((mut history, state)) = Self::pass(sources, start, &mut files, companion)?
            else {
                continue;
            };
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
    fn pass<C: Companion>(
        sources: &Sources<'_>,
        start: Lsn,
        files: &mut CatalogFiles,
        companion: &C,
    ) -> Result<Option<(Self, C::State)>, Error> {
        let &Sources { wal, base, database, .. } = sources;
        let mut replay = Replay::new(Store::new(wal.identity().layout, files.clone()));
        replay.pending = Pending::load(base, wal, database, start, &mut replay.store)?;
        let mut is_current = base.lsn().is_some_and(|lsn| lsn >= start);
        if base.lsn().is_some() && !is_current {
            replay.lose_sight(Lsn::MIN, start);
        }
        let known_files = replay.store.files.clone();
        let both = Both(Extractor { files: &known_files, spares: <_>::default() }, companion);
        let (mut state, mut breaks, mut failure) = (C::State::default(), Vec::new(), Ok(()));
        let end = wal::scan(wal, start..sources.range.end, sources.options, &both, |step| {
            match step {
                Step::Batch((Events { events, plain_commits }, batch)) => {
                    replay.consume(events, &plain_commits);
                    both.0.spares.give_back(plain_commits);
                    companion.consume(&mut state, batch, &replay);
                }
                Step::Break(broken) => {
                    if let Some(resume) = broken.resume {
                        replay.lose_sight(broken.start, resume);
                        is_current = base.lsn().is_some_and(|lsn| lsn >= resume);
                        if is_current {
                            failure = Pending::load(base, wal, database, resume, &mut replay.store)
                                .map(|pending| replay.pending = pending);
                        }
                    }
                    breaks.push(broken);
                }
            }
            if failure.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        failure?;

        let reached = end.next + wal::LONGEST_PAGE_HEADER;
        replay.pending.apply_up_to(reached, Age::InRange, &mut replay.store);
        let base_is_ahead = replay.pending.newest();
        replay.pending.apply_up_to(Lsn::MAX, Age::Later, &mut replay.store);
        if replay.store.files.needs_rescan_after(&known_files) {
            *files = replay.store.files;
            return Ok(None);
        }
        replay.close();
        settle::settle(&mut replay, base, is_current)?;

        let Replay { store, pending, transactions, fates, epochs, horizon, .. } = replay;
        let files = store.files.clone();
        let versions = store.into_versions();
        let mut history = Self {
            identity: wal.identity(),
            lookup: Lookup::new(&versions),
            versions,
            fates,
            epochs,
            files,
            transactions,
            operations: Vec::new(),
            start,
            end,
            breaks,
            is_complete: is_current && !pending.has_holes,
            base_is_ahead,
            next_xid: horizon.latest.map(|(running, _)| running.next),
        };
        history.operations = classify::classify(&history);
        Ok(Some((history, state)))
    }

    /// Where the scan began, which may be before the range asked for.
    pub(crate) fn start(&self) -> Lsn {
        self.start
    }

    pub(crate) fn end(&self) -> &End {
        &self.end
    }

    /// The gaps and the damage that the scan met.
    pub(crate) fn breaks(&self) -> &[Break] {
        &self.breaks
    }

    /// Whether a base joins up with the WAL, so that what is not here does not exist.
    pub(crate) fn is_complete(&self) -> bool {
        self.is_complete
    }

    /// An LSN that the base has reached, if that is past the end of the WAL scanned.
    pub(crate) fn base_is_ahead(&self) -> Option<Lsn> {
        self.base_is_ahead
    }

    pub(crate) fn is_catalog_file(&self, file: FileNode) -> bool {
        self.files.is_catalog(file)
    }

    /// In commit order, then those still open.
    pub(crate) fn operations(&self) -> &[Operation] {
        &self.operations
    }

    /// In commit order, then those still open.
    pub(super) fn transactions(&self) -> &[CatalogXact] {
        &self.transactions
    }

    pub(crate) fn transaction_of(&self, xid: Xid) -> Option<&CatalogXact> {
        let Fate::Kept { top, commit } = *self.fates.get(&xid)? else { return None };
        let first = self.transactions.partition_point(|xact| xact.outcome.lsn() < commit);
        self.transactions[first..]
            .iter()
            .take_while(|xact| xact.outcome.lsn() == commit)
            .find(|xact| xact.xid == top)
    }

    /// The first commit of a transaction that wrote its first catalog row after `lsn`.
    pub(crate) fn first_commit_begun_after(&self, lsn: Lsn) -> Option<Lsn> {
        let mut xacts = self.transactions.iter();
        let xact = xacts.find(|xact| xact.first_write() > Some(lsn))?;
        xact.outcome.commit().map(|commit| commit.lsn)
    }

    /// The operations of one top-level transaction.
    pub(crate) fn operations_of(&self, xid: Xid) -> &[Operation] {
        let Some(commit) = self.transaction_of(xid).map(|xact| xact.outcome.lsn()) else {
            return &[];
        };
        let later =
            &self.operations[self.operations.partition_point(|op| op.outcome.lsn() < commit)..];
        let runs = later.chunk_by(|a, b| a.xid == b.xid);
        runs.take_while(|run| run[0].outcome.lsn() == commit)
            .find(|run| run[0].xid == xid)
            .unwrap_or_default()
    }

    /// The rows that are visible at the end of the WAL scanned, unless some of them are unknown.
    pub(crate) fn snapshot(&self, wal: &Wal) -> Option<Snapshot> {
        let lsn = self.end.lsn;
        let is_lost = |version: &Version| {
            version.is_unknown()
                && version.catalog().is_some()
                && version.visibility(None).contains(&lsn)
        };
        if !self.is_complete || self.versions.iter().any(is_lost) {
            return None;
        }
        let rows = self.lookup.latest_copies(&self.versions, lsn).filter_map(|version| {
            let ended = version.life().ended;
            Some(SnapshotRow {
                file: version.file,
                tid: version.tid,
                xmin: version.xmin,
                xmax: ended.xid.is_valid().then_some(ended.xid),
                row: version.row()?.clone(),
            })
        });
        let rows: Vec<_> = rows.collect();
        let newest = self.fates.keys().copied().chain(self.next_xid);
        let newest = newest.reduce(|a, b| if a.precedes(b) { b } else { a });
        let unfrozen = || self.versions.iter().map(|version| version.xmin.0).max().map(Xid);
        let next_xid = Xid(newest.or_else(unfrozen).unwrap_or_default().0.wrapping_add(1));
        let Identity { system_id, layout, .. } = self.identity;
        let open = self
            .versions
            .iter()
            .flat_map(|version| [version.born, version.life().ended])
            .filter(|stamp| stamp.commit == Lsn::MAX && stamp.xid.is_valid());
        let oldest_xid =
            open.map(|stamp| stamp.xid).fold(next_xid, |a, b| if a.precedes(b) { a } else { b });
        let timeline = Some(wal.timeline_at(self.end.last_record?));
        Some(Snapshot { system_id, major: layout.major, timeline, lsn, oldest_xid, next_xid, rows })
    }

    pub(super) fn version(&self, id: VersionId) -> &Version {
        &self.versions[id.index()]
    }

    fn has_unknown_edits(&self, since: Lsn) -> bool {
        let recent = self.transactions.iter().filter(|xact| xact.outcome.lsn() >= since);
        let mut edits = recent.flat_map(|xact| &xact.edits);
        edits.any(|edit| edit.versions().any(|id| self.version(id).is_unknown()))
    }
}

/// A catalog file lacks the rows of the transactions that were open when it was made. Returns where
/// to look for them from, and whether that is surely before they began.
fn start_of_open_work(
    sources: &Sources<'_>,
    snapshot: &Snapshot,
    max_segments: Option<NonZeroU64>,
) -> Result<(Lsn, bool), wal::Error> {
    let is_idle = snapshot.oldest_xid == snapshot.next_xid;
    if is_idle || !wal::extent(sources.wal).contains(&snapshot.lsn) {
        return Ok((Lsn::MAX, is_idle));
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
    Ok((found.unwrap_or(backward.reached()), found.is_some()))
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
    type Batch = (Events, C::Batch);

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
