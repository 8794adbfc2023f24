//! Finds the old versions and their TOASTed values once, and gives them to the workers.

use std::ops::{ControlFlow, Range};
use std::sync::{Mutex, OnceLock, PoisonError};

use super::complete::{NewBuffers, shape};
use super::detail::Detail;
use super::log::{LogCursor, OldLog};
use crate::catalog::Moment;
use crate::changes::decode::chooser::Chooser;
use crate::changes::decode::tables::WorkerCache;
use crate::changes::error::Error;
use crate::changes::model::change::{Change, LoggedRow};
use crate::changes::model::table::Table;
use crate::changes::schema::lookup::RelationUse;
use crate::changes::schema::toast_files::{ToastReferrer, toast_files};
use crate::cluster::DataDirectory;
use crate::heap::redo::{OldVersion, PageId, RedoScan, RedoStep, Shard, WantedPages, shard_count};
use crate::heap::toast::{ToastedValues, ValueSearch, WantedValues};
use crate::heap::{self, BaseFiles};
use crate::pg::tuple::Tuple;
use crate::pg::varlena::ToastPointer;
use crate::pg::{Lsn, Malformed, Oid};
use crate::rmgr::heap::{Heap, OldRow};
use crate::source::Wal;
use crate::spill::Limits;
use crate::wal::{self, CheckOnly, Record, Reducer, RmgrId, ScanOptions, Step};
use crate::xact::redo_before;

/// What old rows are wanted, and where they may come from besides the WAL.
#[derive(Clone, Copy)]
pub(crate) struct OldRowsWanted<'a> {
    pub(crate) detail: Detail,
    pub(crate) directory: Option<&'a DataDirectory>,
}

pub(crate) struct Finder<'a> {
    pub(crate) wanted: OldRowsWanted<'a>,
    pub(crate) wal: &'a Wal,
    pub(crate) options: &'a ScanOptions,
    /// The WAL that is being decoded.
    pub(crate) range: Range<Lsn>,
    pub(crate) chooser: &'a Chooser<'a>,
    pub(crate) limits: &'a Limits,
    pub(crate) state: FinderState,
}

#[derive(Default)]
pub(crate) struct FinderState {
    found: OnceLock<Option<OldRows>>,
    /// A worker cannot end the scan, so the ordered stage looks here before it takes a batch.
    failure: Mutex<Option<Error>>,
}

struct OldRows {
    /// By shard.
    logs: Vec<OldLog>,
    values: Option<ToastedValues>,
}

/// A worker's place in each shard's log.
#[derive(Default)]
pub(crate) struct Cursors(Vec<LogCursor>);

impl Finder<'_> {
    /// The version that the record at `lsn` deletes or updates, as its page had it.
    #[inline]
    pub(crate) fn version<'c>(
        &self,
        row: &LoggedRow<'_>,
        lsn: Lsn,
        cursors: &'c mut Cursors,
    ) -> Option<Tuple<'c>> {
        self.look_up(&self.found()?.logs, row, lsn, cursors)
    }

    /// The chunks of a value that such a version points to.
    pub(crate) fn chunks(&self, database: Oid, pointer: ToastPointer) -> Option<Vec<u8>> {
        self.note_failure(self.found()?.values.as_ref()?.get(database, pointer))?
    }

    /// Fails if a worker could not be given what it asked for.
    pub(crate) fn check(&self) -> Result<(), Error> {
        self.state.failure.lock().unwrap_or_else(PoisonError::into_inner).take().map_or(Ok(()), Err)
    }

    #[inline]
    fn found(&self) -> Option<&OldRows> {
        // A worker that waited for a scan of its own would take up other batches in the meantime,
        // and come back here. So it waits for a plain thread.
        let find = || std::thread::scope(|scope| scope.spawn(|| self.find()).join());
        let outcome = || find().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        self.state.found.get_or_init(|| self.note_failure(outcome())).as_ref()
    }

    fn note_failure<T>(&self, outcome: Result<T, impl Into<Error>>) -> Option<T> {
        let failure = || self.state.failure.lock().unwrap_or_else(PoisonError::into_inner);
        outcome.map_err(|error| _ = failure().get_or_insert(error.into())).ok()
    }

    #[inline]
    fn look_up<'c>(
        &self,
        logs: &[OldLog],
        row: &LoggedRow<'_>,
        lsn: Lsn,
        Cursors(cursors): &'c mut Cursors,
    ) -> Option<Tuple<'c>> {
        let shard = PageId { file: row.file, block: row.old_tid?.block }.shard(logs.len());
        cursors.resize_with(logs.len(), LogCursor::default);
        self.note_failure(logs[shard].get(lsn, &mut cursors[shard]))?
    }

    fn find(&self) -> Result<OldRows, heap::Error> {
        let &Self { wal, options, .. } = self;
        let mut pages = WantedPages::default();
        let touched =
            |(): &mut (), record: &Record<'_>, row: &LoggedRow<'_>, _: &Table, all: &mut Vec<_>| {
                let page = row.old_tid.map(|tid| PageId { file: row.file, block: tid.block });
                all.pop_if(|(last, _)| Some(*last) == page);
                all.extend(page.map(|page| (page, record.lsn())));
                Ok(())
            };
        let range =
            self.scan_rows(self.range.clone(), touched, |(page, lsn)| pages.add(page, lsn))?;
        let base = self.wanted.directory.map(|it| BaseFiles::join(it, wal, options));
        let base = base.transpose()?.flatten();

        let keepers = self.redo(range.clone(), &pages, base.as_ref())?;
        let has_pointers = keepers.iter().any(|keeper| keeper.has_pointers);
        let logs: Vec<_> = keepers.into_iter().map(|keeper| keeper.log).collect();
        let values = has_pointers.then(|| self.find_values(range, &logs, base.as_ref()));
        Ok(OldRows { values: values.transpose()?, logs })
    }

    /// Every page has an image after a checkpoint, unless `full_page_writes` was off. Then redo
    /// starts again where the base does, and last where the WAL does.
    fn redo<'b>(
        &self,
        range: Range<Lsn>,
        wanted: &'b WantedPages,
        base: Option<&'b BaseFiles<'b>>,
    ) -> Result<Vec<Keeper<'b>>, heap::Error> {
        let &Self { wal, options, .. } = self;
        let (mut start, mut earliest) =
            (redo_before(wal, range.start, options)?, wal::extent(wal).start);
        let count = shard_count(options);
        loop {
            let new_keeper = |_| Keeper {
                shard: Shard::new(wanted, base, start, &self.limits.share(2 * count)),
                log: OldLog::new(&self.limits.share(4 * count)),
                has_pointers: false,
                has_misses: false,
            };
            let mut keepers: Vec<_> = (0..count).map(new_keeper).collect();
            let scan = RedoScan { wal, range: start..range.end, options, wanted };
            let keep = |keeper: &mut Keeper<'b>, step: RedoStep| {
                let is_kept = range.start <= step.lsn && self.chooser.has_xid(step.xid);
                keeper.apply(step, is_kept)
            };
            if let Err(broken) = scan.run(&mut keepers, keep, (&CheckOnly, drop))?
                && let Some(resume) = broken.resume.filter(|&it| start < it && it <= range.start)
            {
                (start, earliest) = (resume, resume);
                continue;
            }
            if earliest < start && keepers.iter().any(|keeper| keeper.has_misses) {
                let from_base = base.map(|base| base.directory.replay_start());
                start = from_base.filter(|lsn| (earliest..start).contains(lsn)).unwrap_or(earliest);
                continue;
            }
            keepers.iter_mut().try_for_each(|keeper| keeper.log.flush())?;
            return Ok(keepers);
        }
    }

    /// Completes each change as a worker will, to learn which values it will ask for.
    fn find_values(
        &self,
        range: Range<Lsn>,
        logs: &[OldLog],
        base: Option<&BaseFiles<'_>>,
    ) -> Result<ToastedValues, heap::Error> {
        type Buffers = (Cursors, NewBuffers, Vec<u8>);
        let ask = |(cursors, new, shaped): &mut Buffers,
                   record: &Record<'_>,
                   row: &LoggedRow<'_>,
                   table: &Table,
                   asked: &mut Vec<_>| {
            let at = Moment { lsn: record.lsn(), xid: record.xid() };
            let old = self.look_up(logs, row, at.lsn, cursors).filter(|it| it.has_toast_pointers());
            if old.is_some() {
                let (old, new) = (old.map(OldRow::Full), new.version(record, row, old)?);
                let change = Change { operation: row.operation, old, new };
                let note = |_: &_, pointer| {
                    asked.push((table.database, pointer, at.lsn));
                    None
                };
                if self.chooser.may_match(table, change, at) {
                    shape(self.wanted.detail, table, change, note, shaped);
                }
            }
            Ok(())
        };
        let mut wanted = WantedValues::default();
        self.scan_rows(range.clone(), ask, |(database, it, lsn)| wanted.add(database, it, lsn))?;
        let files =
            toast_files(self.chooser.schemas.history, wanted.tables(), ToastReferrer::Writer);
        let (wal, options, limits) = (self.wal, self.options, &self.limits.share(4));
        ValueSearch { wal, options, base, files, range, limits }.run(wanted)
    }

    /// Has `pick` look at each chosen row that lacks its old version, up to the first break.
    /// Returns the WAL from the first such row to the last.
    fn scan_rows<B: Default + Send, T: Send>(
        &self,
        range: Range<Lsn>,
        pick: impl Picker<B, T>,
        mut take: impl FnMut(T),
    ) -> Result<Range<Lsn>, wal::Error> {
        let reducer = LackingRows { finder: self, pick: &pick };
        let mut span: Option<Range<Lsn>> = None;
        wal::scan(self.wal, range.clone(), self.options, &reducer, |step| {
            let Step::Batch(batch) = step else { return ControlFlow::Break(()) };
            if let Some(rows) = batch.span {
                span.get_or_insert(rows.clone()).end = rows.end;
            }
            batch.picked.into_iter().for_each(&mut take);
            ControlFlow::Continue(())
        })?;
        Ok(span.unwrap_or(range))
    }
}

/// A shard, and what is kept of the versions that it sees go.
struct Keeper<'a> {
    shard: Shard<'a>,
    log: OldLog,
    has_pointers: bool,
    has_misses: bool,
}

impl Keeper<'_> {
    #[inline]
    fn apply(&mut self, step: RedoStep, is_kept: bool) -> Result<(), heap::Error> {
        let lsn = step.lsn;
        match self.shard.apply(step)? {
            OldVersion::Known(old) if is_kept => {
                let Ok(old) = old.row() else { return Ok(()) };
                self.has_pointers |= old.has_toast_pointers();
                self.log.push(lsn, old)?;
            }
            OldVersion::Unknown => self.has_misses |= is_kept,
            _ => {}
        }
        Ok(())
    }
}

/// Looks at one row with a worker's buffers, and adds what it picks to a list.
trait Picker<B, T>:
    Fn(&mut B, &Record<'_>, &LoggedRow<'_>, &Table, &mut Vec<T>) -> Result<(), Malformed> + Sync
{
}

impl<B, T, F> Picker<B, T> for F where
    F: Fn(&mut B, &Record<'_>, &LoggedRow<'_>, &Table, &mut Vec<T>) -> Result<(), Malformed> + Sync
{
}

struct LackingRows<'a, B, T> {
    finder: &'a Finder<'a>,
    pick: &'a dyn Picker<B, T>,
}

struct Picked<B, T> {
    picked: Vec<T>,
    span: Option<Range<Lsn>>,
    buffers: B,
    cache: WorkerCache,
}

impl<B: Default + Send, T: Send> Reducer for LackingRows<'_, B, T> {
    type Batch = Picked<B, T>;

    fn begin(&self) -> Self::Batch {
        Picked { picked: Vec::new(), span: None, buffers: B::default(), cache: <_>::default() }
    }

    #[inline]
    fn visit(&self, batch: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        let Finder { chooser, wanted, .. } = self.finder;
        let at = Moment { lsn: record.lsn(), xid: record.xid() };
        if record.rmgr() == RmgrId::HEAP
            && chooser.admits(record)
            && let Some(row) = LoggedRow::of(Heap::parse(record)?).filter(|it| it.old_tid.is_some())
            && let RelationUse::Table(target) =
                chooser.tables.of_file(row.file, at, &mut batch.cache)
            && chooser.reads(target, row.operation)
            && wanted.detail.needs_old(&row, &target.table)
        {
            batch.span.get_or_insert(at.lsn..at.lsn).end = record.end();
            (self.pick)(&mut batch.buffers, record, &row, &target.table, &mut batch.picked)?;
        }
        Ok(())
    }
}
