//! The report's own scan: what was written when, and by which transactions.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::clock::Clock;
use super::rate::{TableRate, tick};
use super::tables::{ReportTables, WalOwner};
use super::transactions::Transactions;
use crate::inspect::stats::time_written;
use crate::inspect::xacts::{self, EndedXact, Ledger, ListedXact, XactBatch, XactCollector};
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Malformed, Timestamp};
use crate::rmgr::xlog::{Checkpoint, Xlog};
use crate::source::Wal;
use crate::wal::{self, Record, Reducer, RmgrId, ScanOptions, Step};

pub(super) struct Activity {
    pub(super) tables: ReportTables,
    pub(super) rate: TableRate,
    pub(super) clock: Clock,
    /// The earliest and the latest in the range.
    pub(super) times: Option<(Timestamp, Timestamp)>,
    pub(super) transactions: Transactions,
    pub(super) checkpoints: Vec<(Lsn, Checkpoint)>,
    pub(super) cache: NameCache,
}

impl Activity {
    /// Reads from `read_from`, so that the transactions that end in `range` are whole.
    pub(super) fn read(
        wal: &Wal,
        (read_from, range): (Lsn, Range<Lsn>),
        names: &Names,
        min_rows: u64,
        options: &ScanOptions,
    ) -> Result<Self, wal::Error> {
        let mut activity = Self {
            tables: ReportTables::default(),
            rate: TableRate::new(),
            clock: Clock::default(),
            times: None,
            transactions: Transactions::new(min_rows),
            checkpoints: Vec::new(),
            cache: NameCache::default(),
        };
        let meter = Meter { xacts: XactCollector::new(None), start: range.start };
        let options = ScanOptions { batch_len: xacts::BATCH_LEN, ..options.clone() };
        let mut ledger = Ledger::default();
        wal::scan(wal, read_from..range.end, &options, &meter, |step| {
            match step {
                Step::Batch((mut xacts, written)) => {
                    activity.add_written(written, names, range.start);
                    ledger.add(&mut xacts, |settled| {
                        let (EndedXact::AsDrafted(_, listed) | EndedXact::Revised(listed)) =
                            settled;
                        activity.add_transaction(listed, names, range.start);
                        ControlFlow::Continue(())
                    })?;
                    meter.xacts.recycle(xacts);
                }
                Step::Break(broken) => {
                    activity.date_the_tail();
                    ledger.note_break(broken.start);
                }
            }
            ControlFlow::Continue(())
        })?;
        activity.date_the_tail();
        for open in ledger.finish(None) {
            activity.add_transaction(&open, names, range.start);
        }
        Ok(activity)
    }

    fn add_written(&mut self, written: WrittenBytes, names: &Names, start: Lsn) {
        for Slice { first, last, files } in written.slices {
            // In order, so that the page does not depend on a hash.
            let mut files: Vec<_> = files.into_iter().collect();
            files.sort_unstable();
            files
                .into_iter()
                .for_each(|(file, (lsn, bytes))| self.add_bytes(file, lsn, bytes, names));
            self.clock.note(first.0, first.1);
            self.clock.note(last.0, last.1);
            if last.0 >= start {
                let from = if first.0 >= start { first.1 } else { last.1 };
                let (earliest, latest) = self.times.unwrap_or((from, last.1));
                self.times = Some((earliest.min(from), latest.max(last.1)));
                self.rate.date(last.1, &self.tables);
            }
        }
        for (file, lsn, bytes) in written.undated {
            self.add_bytes(file, lsn, bytes, names);
        }
        self.checkpoints.extend(written.checkpoints);
    }

    fn add_bytes(&mut self, file: Option<FileNode>, lsn: Lsn, bytes: u64, names: &Names) {
        let owner = match file {
            None if names.is_anything_chosen() => return,
            None => WalOwner::Nobody,
            Some(file) if !names.takes_file(&mut self.cache, file, lsn) => return,
            Some(file) => WalOwner::of_file(names, &mut self.cache, file, lsn),
        };
        let table = self.tables.id(owner);
        self.tables.get_mut(table).bytes += bytes;
        self.rate.add(table, bytes);
    }

    /// The records after the last time count with it.
    fn date_the_tail(&mut self) {
        if let Some((_, latest)) = self.times {
            self.rate.date(latest, &self.tables);
        }
    }

    fn add_transaction(&mut self, listed: &ListedXact, names: &Names, start: Lsn) {
        let is_in_range = listed.over_at.is_none_or(|end| end >= start);
        if is_in_range && listed.is_chosen(names, &mut self.cache) {
            let names = (names, &mut self.cache);
            self.transactions.add(listed, names, &mut self.tables, &self.clock);
        }
    }
}

struct Meter {
    xacts: XactCollector,
    /// Earlier records count only for their transactions.
    start: Lsn,
}

/// A record counts for the file of its first block, and for the next time that the WAL shows.
#[derive(Default)]
struct WrittenBytes {
    slices: Vec<Slice>,
    /// Runs of records of one file, each with the position of its first.
    undated: Vec<(Option<FileNode>, Lsn, u64)>,
    checkpoints: Vec<(Lsn, Checkpoint)>,
}

/// What was written within one tick.
struct Slice {
    first: (Lsn, Timestamp),
    last: (Lsn, Timestamp),
    files: FxHashMap<Option<FileNode>, (Lsn, u64)>,
}

impl Reducer for Meter {
    type Batch = (XactBatch, WrittenBytes);

    fn begin(&self) -> Self::Batch {
        (self.xacts.begin(), WrittenBytes::default())
    }

    #[inline]
    fn visit(
        &self,
        (xacts, written): &mut Self::Batch,
        record: &Record<'_>,
    ) -> Result<(), Malformed> {
        self.xacts.visit(xacts, record)?;
        if record.lsn() >= self.start {
            written.count(record)?;
        }
        if let Some(time) = time_written(record) {
            written.date((record.lsn(), time));
        }
        Ok(())
    }
}

impl WrittenBytes {
    #[inline]
    fn count(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let (file, bytes) =
            (record.blocks().next().map(|block| block.file()), record.total_len().into());
        match self.undated.last_mut() {
            Some((last, _, sum)) if *last == file => *sum += bytes,
            _ => self.undated.push((file, record.lsn(), bytes)),
        }
        if record.rmgr() == RmgrId::XLOG
            && let Xlog::Checkpoint(checkpoint) = Xlog::parse(record)?
        {
            self.checkpoints.push((record.lsn(), checkpoint));
        }
        Ok(())
    }

    #[inline]
    fn date(&mut self, reading: (Lsn, Timestamp)) {
        let same_tick = self.slices.pop_if(|slice| tick(slice.last.1) == tick(reading.1));
        let new = || Slice { first: reading, last: reading, files: FxHashMap::default() };
        let mut slice = same_tick.unwrap_or_else(new);
        slice.last = reading;
        for (file, lsn, bytes) in self.undated.drain(..) {
            slice.files.entry(file).or_insert((lsn, 0)).1 += bytes;
        }
        self.slices.push(slice);
    }
}
