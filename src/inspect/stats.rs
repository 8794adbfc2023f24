//! Counting records and bytes by type, by file and over time.

use std::iter::Sum;
use std::num::NonZeroU32;
use std::ops::{AddAssign, Sub};

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::rate::{Rate, Second};
use super::{Filter, NameCache, Names};
use crate::pg::{FileNode, Lsn, Malformed, Timestamp};
use crate::rmgr::RecordType;
use crate::rmgr::xact;
use crate::rmgr::xlog::Xlog;
use crate::wal::{Record, Reducer, RmgrId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Totals {
    pub(crate) records: u64,
    /// The records' whole lengths: images included, page headers and padding not.
    pub(crate) bytes: u64,
    pub(crate) image_bytes: u64,
}

impl Totals {
    #[inline]
    fn of(record: &Record<'_>) -> Self {
        Self {
            records: 1,
            bytes: record.total_len().into(),
            image_bytes: record.image_len().into(),
        }
    }
}

impl AddAssign for Totals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.image_bytes += other.image_bytes;
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            records: self.records - part.records,
            bytes: self.bytes - part.bytes,
            image_bytes: self.image_bytes - part.image_bytes,
        }
    }
}

impl Sum for Totals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// The workers' half of `stats`. Only what is asked for is counted.
pub(crate) struct Counter<'a> {
    pub(crate) filter: &'a Filter,
    pub(crate) names: Option<&'a Names>,
    pub(crate) by_file: bool,
    pub(crate) by_time: bool,
}

pub(crate) struct Counts {
    by_type: Box<[Totals; RecordType::COUNT]>,
    /// With the position of each file's first record, which decides what the file is called.
    by_file: FxHashMap<FileNode, (Lsn, Totals)>,
    /// What was written by each time, since the entry before.
    by_time: Vec<(Second, Totals)>,
    undated: Totals,
    cache: NameCache,
}

fn no_totals() -> Box<[Totals; RecordType::COUNT]> {
    vec![Totals::default(); RecordType::COUNT].try_into().expect("the length is the same")
}

impl Reducer for Counter<'_> {
    type Batch = Counts;

    fn begin(&self) -> Counts {
        let (by_file, by_time, undated, cache) = Default::default();
        Counts { by_type: no_totals(), by_file, by_time, undated, cache }
    }

    #[inline(always)]
    fn visit(&self, counts: &mut Counts, record: &Record<'_>) -> Result<(), Malformed> {
        let is_chosen = |names: &Names| names.takes(&mut counts.cache, record);
        if self.filter.takes(record) && self.names.is_none_or(is_chosen) {
            let totals = Totals::of(record);
            counts.by_type[RecordType::of(record).index()] += totals;
            counts.undated += totals;
            if self.by_file
                && let Some(block) = record.blocks().next()
            {
                let first = (record.lsn(), Totals::default());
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

impl Counts {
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
fn time_written(record: &Record<'_>) -> Option<Timestamp> {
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

/// The ordered half of `stats`, and its result.
pub(crate) struct Stats {
    by_type: Box<[Totals; RecordType::COUNT]>,
    by_file: FxHashMap<FileNode, (Lsn, Totals)>,
    pub(crate) rate: Rate,
    /// A file that was left out, though it may belong to a chosen table.
    pub(crate) doubtful: Option<FileNode>,
}

impl Stats {
    pub(crate) fn new(interval_seconds: Option<NonZeroU32>) -> Self {
        Self {
            by_type: no_totals(),
            by_file: FxHashMap::default(),
            rate: Rate::new(interval_seconds),
            doubtful: None,
        }
    }

    pub(crate) fn add(&mut self, counts: Counts) {
        self.by_type
            .iter_mut()
            .zip(counts.by_type.iter())
            .for_each(|(sum, totals)| *sum += *totals);
        for (file, (first, totals)) in counts.by_file {
            self.by_file.entry(file).or_insert((first, Totals::default())).1 += totals;
        }
        for (second, totals) in counts.by_time {
            self.rate.add_undated(totals);
            self.rate.date(second);
        }
        self.rate.add_undated(counts.undated);
        self.doubtful = self.doubtful.or(counts.cache.doubtful);
    }

    pub(crate) fn finish(&mut self) {
        self.rate.finish();
    }

    pub(crate) fn total(&self) -> Totals {
        self.by_type.iter().copied().sum()
    }

    pub(crate) fn by_type(&self) -> impl Iterator<Item = (RecordType, Totals)> {
        RecordType::all().zip(self.by_type.iter().copied()).filter(|(_, totals)| totals.records > 0)
    }

    /// A record counts whole for the file of its first block. `None` has the records with no block.
    pub(crate) fn by_file(&self) -> impl Iterator<Item = (Option<(FileNode, Lsn)>, Totals)> {
        let rest = self.total() - self.by_file.values().map(|(_, totals)| *totals).sum();
        let files = self.by_file.iter().map(|(&file, &(lsn, totals))| (Some((file, lsn)), totals));
        files.chain((rest.records > 0).then_some((None, rest)))
    }
}
