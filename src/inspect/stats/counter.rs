//! Counting records and bytes by type, by file and over time.

use std::num::NonZeroU32;
use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashMap;

use super::rate::{Rate, Second};
use super::totals::RecordTotals;
use crate::inspect::filter::RecordFilter;
use crate::inspect::names::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Malformed, Timestamp};
use crate::rmgr::RecordType;
use crate::rmgr::xact;
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Break, End, Record, Reducer, RmgrId, ScanOptions, Step};

/// A batch has an entry for each file, beside a catalog that may itself be large.
const BATCH_LEN_BY_FILE: u64 = 1 << 20;

/// What to count. Counting by type costs nothing more, and is always done.
pub(crate) struct StatsQuery<'a> {
    pub(crate) filter: &'a RecordFilter,
    pub(crate) names: Option<&'a Names>,
    pub(crate) by_file: bool,
    pub(crate) by_time: bool,
    /// In seconds. Without it, intervals grow as the time covered does.
    pub(crate) interval: Option<NonZeroU32>,
}

impl StatsQuery<'_> {
    pub(crate) fn run(
        &self,
        wal: &Wal,
        range: Range<Lsn>,
        options: &ScanOptions,
        mut on_break: impl FnMut(&Break),
    ) -> Result<(WalStats, End), wal::Error> {
        let batch_len = if self.by_file { BATCH_LEN_BY_FILE } else { options.batch_len };
        let mut stats = WalStats::new(self.interval);
        let end =
            wal::scan(wal, range, &ScanOptions { batch_len, ..options.clone() }, self, |step| {
                match step {
                    Step::Batch(counts) => stats.add(counts),
                    Step::Break(broken) => on_break(&broken),
                }
                ControlFlow::Continue(())
            })?;
        stats.rate.finish();
        Ok((stats, end))
    }
}

pub(crate) struct BatchTotals {
    by_type: Box<[RecordTotals; RecordType::COUNT]>,
    /// With the position of each file's first record, which decides what the file is called.
    by_file: FxHashMap<FileNode, (Lsn, RecordTotals)>,
    /// What was written by each time, since the entry before.
    by_time: Vec<(Second, RecordTotals)>,
    undated: RecordTotals,
    cache: NameCache,
}

fn no_totals() -> Box<[RecordTotals; RecordType::COUNT]> {
    vec![RecordTotals::default(); RecordType::COUNT].try_into().expect("the length is the same")
}

impl Reducer for StatsQuery<'_> {
    type Batch = BatchTotals;

    fn begin(&self) -> BatchTotals {
        let (by_file, by_time, undated, cache) = Default::default();
        BatchTotals { by_type: no_totals(), by_file, by_time, undated, cache }
    }

    #[inline(always)]
    fn visit(&self, counts: &mut BatchTotals, record: &Record<'_>) -> Result<(), Malformed> {
        let is_chosen = |names: &Names| names.takes(&mut counts.cache, record);
        if self.filter.takes(record) && self.names.is_none_or(is_chosen) {
            let totals = RecordTotals::of(record);
            counts.by_type[RecordType::of(record).index()] += totals;
            counts.undated += totals;
            if self.by_file
                && let Some(block) = record.blocks().next()
            {
                let first = (record.lsn(), RecordTotals::default());
                counts.by_file.entry(block.file()).or_insert(first).1 += totals;
            }
        }
        if self.by_time
            && let Some(time) = time_written(record)
        {
            counts.date(time.into());
        }
        Ok(())
    }
}

impl BatchTotals {
    #[inline]
    fn date(&mut self, second: Second) {
        let totals = std::mem::take(&mut self.undated);
        match self.by_time.last_mut() {
            Some((last, sum)) if *last == second => *sum += totals,
            _ => self.by_time.push((second, totals)),
        }
    }
}

/// An online checkpoint does not count: its time is when it began, often minutes before its record.
#[inline]
pub(crate) fn time_written(record: &Record<'_>) -> Option<Timestamp> {
    match record.rmgr() {
        RmgrId::XACT => xact::completion_time(record),
        RmgrId::XLOG => match Xlog::parse(record).ok()? {
            Xlog::Checkpoint(checkpoint) if checkpoint.is_shutdown => Some(checkpoint.time),
            Xlog::EndOfRecovery(end) => Some(end.time),
            Xlog::RestorePoint { time, .. } => Some(time),
            _ => None,
        },
        _ => None,
    }
}

pub(crate) struct WalStats {
    by_type: Box<[RecordTotals; RecordType::COUNT]>,
    by_file: FxHashMap<FileNode, (Lsn, RecordTotals)>,
    pub(crate) rate: Rate,
    /// A file that was left out, though it may belong to a chosen table.
    pub(crate) doubtful: Option<FileNode>,
}

impl WalStats {
    fn new(interval_seconds: Option<NonZeroU32>) -> Self {
        Self {
            by_type: no_totals(),
            by_file: FxHashMap::default(),
            rate: Rate::new(interval_seconds),
            doubtful: None,
        }
    }

    fn add(&mut self, counts: BatchTotals) {
        self.by_type
            .iter_mut()
            .zip(counts.by_type.iter())
            .for_each(|(sum, totals)| *sum += *totals);
        for (file, (first, totals)) in counts.by_file {
            self.by_file.entry(file).or_insert((first, RecordTotals::default())).1 += totals;
        }
        for (second, totals) in counts.by_time {
            self.rate.add_undated(totals);
            self.rate.date(second);
        }
        self.rate.add_undated(counts.undated);
        self.doubtful = self.doubtful.or(counts.cache.doubtful);
    }

    pub(crate) fn total(&self) -> RecordTotals {
        self.by_type.iter().copied().sum()
    }

    pub(crate) fn by_type(&self) -> impl Iterator<Item = (RecordType, RecordTotals)> {
        RecordType::all().zip(self.by_type.iter().copied()).filter(|(_, totals)| totals.records > 0)
    }

    /// A record counts whole for the file of its first block. `None` has the records with no block.
    pub(crate) fn by_file(&self) -> impl Iterator<Item = (Option<(FileNode, Lsn)>, RecordTotals)> {
        let rest = self.total() - self.by_file.values().map(|(_, totals)| *totals).sum();
        let files = self.by_file.iter().map(|(&file, &(lsn, totals))| (Some((file, lsn)), totals));
        files.chain((rest.records > 0).then_some((None, rest)))
    }
}
