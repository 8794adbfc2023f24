//! Scanning for the records to print, and waiting for more.

use std::ops::{ControlFlow, Range};
use std::time::Duration;

use super::lines::{LineFormatter, LineStyle};
use crate::inspect::filter::{RecordFilter, TypeSet};
use crate::inspect::names::Names;
use crate::pg::{FileNode, Lsn, Malformed};
use crate::rmgr::RecordType;
use crate::source::Wal;
use crate::wal::{self, Break, End, RmgrId, ScanOptions, Step};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

/// What the caller of a [`RecordPrinter`] is told. It may break to stop the printer.
pub(crate) enum DumpEvent<'a> {
    Lines(&'a [u8]),
    Break(&'a Break),
    Malformed(Lsn, Malformed),
    /// The first file that was left out, though it may belong to a chosen table.
    Doubtful(FileNode),
    /// This WAL was removed while the printer waited for more.
    Removed(Range<Lsn>),
    /// All the WAL there is has been printed, and the printer is about to wait.
    CaughtUp,
}

pub(crate) struct RecordPrinter {
    filter: RecordFilter,
    style: LineStyle,
    options: ScanOptions,
    /// How many more records may be printed.
    remaining: u64,
    has_doubted: bool,
}

impl RecordPrinter {
    pub(crate) fn new(
        filter: RecordFilter,
        style: LineStyle,
        limit: Option<u64>,
        options: &ScanOptions,
    ) -> Self {
        let options = ScanOptions { batch_len: style.batch_len(), ..options.clone() };
        Self { filter, style, options, remaining: limit.unwrap_or(u64::MAX), has_doubted: false }
    }

    /// Where in `range` the limit is reached, if no tables are chosen.
    pub(crate) fn end_of_limit(&self, wal: &Wal, range: Range<Lsn>) -> Result<Lsn, wal::Error> {
        let (mut to_skip, mut last) = (self.remaining as usize - 1, None);
        wal::scan(wal, range.clone(), &self.options, &self.filter, |step| {
            if let Step::Batch(taken) = step {
                last = taken.get(to_skip).copied();
                to_skip = to_skip.saturating_sub(taken.len());
            }
            if last.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(last.map_or(range.end, |last| last + 1))
    }

    pub(crate) fn print(
        &mut self,
        wal: &Wal,
        range: Range<Lsn>,
        names: Option<&Names>,
        tell: &mut impl FnMut(DumpEvent<'_>) -> ControlFlow<()>,
    ) -> Result<End, wal::Error> {
        let Self { filter, style, options, remaining, has_doubted } = self;
        let formatter = LineFormatter::new(filter, names, *style, wal.identity().layout);
        wal::scan(wal, range, options, &formatter, |step| {
            let mut lines = match step {
                Step::Batch(lines) => lines,
                Step::Break(broken) => return tell(DumpEvent::Break(&broken)),
            };
            lines.truncate(*remaining);
            let flow = tell(DumpEvent::Lines(&lines.text));
            *remaining = if flow.is_break() { 0 } else { *remaining - lines.count };
            if let Some((lsn, cause)) = lines.malformed {
                tell(DumpEvent::Malformed(lsn, cause))?;
            }
            if let Some(file) = lines.cache.doubtful.filter(|_| !*has_doubted) {
                *has_doubted = true;
                tell(DumpEvent::Doubtful(file))?;
            }
            formatter.recycle(lines);
            if *remaining == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }

    /// Prints `range` as it is written. `reopen` lists the files again, and `find_names` is called
    /// whenever a relation has been given a new file.
    ///
    /// Each round starts at the last record of the one before, which checks the link to it.
    pub(crate) fn follow<E: From<wal::Error>>(
        &mut self,
        first_listing: &Wal,
        range: Range<Lsn>,
        reopen: impl Fn() -> Result<Wal, E>,
        find_names: impl Fn(&Wal) -> Result<Option<Names>, E>,
        tell: &mut impl FnMut(DumpEvent<'_>) -> ControlFlow<()>,
    ) -> Result<(), E> {
        let Range { mut start, end: stop } = range;
        let is_storage = |kind: RecordType| kind.rmgr() == RmgrId::SMGR;
        let mut new_files =
            RecordFilter { types: Some(TypeSet::of(is_storage)), ..RecordFilter::default() };
        let (mut reopened, mut names) = (None, None);
        loop {
            let wal = reopened.as_ref().unwrap_or(first_listing);
            let is_last_round = stop != Lsn::MAX && wal::has_record_from(wal, stop, &self.options)?;
            let mut needs_names = names.is_none();
            let seen = wal::scan(wal, start..stop, &self.options, &new_files, |step| match step {
                Step::Batch(taken) => {
                    needs_names |= !taken.is_empty();
                    ControlFlow::Continue(())
                }
                Step::Break(broken) => tell(DumpEvent::Break(&broken)),
            })?;
            if needs_names {
                names = find_names(wal)?;
            }
            // What was written since that scan may need names too, so it waits for the next round.
            let end = self.print(wal, start..seen.lsn.min(stop), names.as_ref(), tell)?;
            let is_done = is_last_round || end.lsn >= stop || self.remaining == 0;
            if is_done || tell(DumpEvent::CaughtUp).is_break() {
                return Ok(());
            }
            if let Some(last) = end.last_record {
                (start, self.filter.after, new_files.after) = (last, last, last);
            }
            std::thread::sleep(FOLLOW_INTERVAL);
            // A scan does not report WAL that has been removed from the front.
            let first = wal::extent(reopened.insert(reopen()?)).start;
            let is_removed = end.last_record.is_some() && first > end.next;
            if is_removed && tell(DumpEvent::Removed(end.next..first)).is_break() {
                return Ok(());
            }
        }
    }
}
