//! The WAL of each table in each interval of time.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::tables::{ReportTables, TableId};
use crate::pg::Timestamp;

/// The lengths that intervals go through, in milliseconds. Each is a multiple of the one before.
const LENGTHS: [i64; 14] = [
    100, 500, 1000, 5000, 10_000, 30_000, 60_000, 300_000, 900_000, 1_800_000, 3_600_000,
    10_800_000, 21_600_000, 86_400_000,
];
const MOST_INTERVALS: i64 = 6000;

/// Past this many counts, only the largest tables keep a series of their own.
const MOST_CELLS: usize = 1 << 20;
const SERIES_KEPT: usize = 100;

/// The finest interval that a time falls into.
#[inline]
pub(super) fn tick(time: Timestamp) -> i64 {
    time.0.div_euclid(LENGTHS[0] * 1000)
}

/// `None` stands for the tables that have no series.
type Cells = FxHashMap<Option<TableId>, u64>;

pub(super) struct TableRate {
    pub(super) interval_millis: i64,
    /// By the interval's number, counted from 2000.
    pub(super) intervals: BTreeMap<i64, Cells>,
    cells: usize,
    /// Their WAL counts with the rest, so that every series is exact.
    without_series: FxHashSet<TableId>,
    /// What has come since the last time.
    undated: FxHashMap<TableId, u64>,
}

impl TableRate {
    pub(super) fn new() -> Self {
        let (intervals, without_series, undated) = Default::default();
        Self { interval_millis: LENGTHS[0], intervals, cells: 0, without_series, undated }
    }

    pub(super) fn add(&mut self, table: TableId, bytes: u64) {
        *self.undated.entry(table).or_default() += bytes;
    }

    /// Everything added since the last call was written by this time.
    pub(super) fn date(&mut self, time: Timestamp, tables: &ReportTables) {
        let cells =
            self.intervals.entry(time.0.div_euclid(self.interval_millis * 1000)).or_default();
        self.cells -= cells.len();
        for (table, bytes) in self.undated.drain() {
            let series = Some(table).filter(|table| !self.without_series.contains(table));
            *cells.entry(series).or_default() += bytes;
        }
        self.cells += cells.len();
        while self.span() > MOST_INTERVALS {
            let longer = LENGTHS.into_iter().find(|&len| len > self.interval_millis);
            self.regroup(longer.map_or(2, |len| len / self.interval_millis));
        }
        if self.cells > MOST_CELLS {
            self.without_series.extend(tables.largest_first().into_iter().skip(SERIES_KEPT));
            self.regroup(1);
        }
    }

    pub(super) fn has_series(&self, table: TableId) -> bool {
        !self.without_series.contains(&table)
    }

    fn span(&self) -> i64 {
        let last = self.intervals.keys().next_back();
        self.intervals.keys().next().zip(last).map_or(0, |(first, last)| last - first)
    }

    fn regroup(&mut self, factor: i64) {
        self.interval_millis *= factor;
        for (number, cells) in std::mem::take(&mut self.intervals) {
            let joined = self.intervals.entry(number.div_euclid(factor)).or_default();
            for (table, bytes) in cells {
                *joined.entry(table.filter(|it| !self.without_series.contains(it))).or_default() +=
                    bytes;
            }
        }
        self.cells = self.intervals.values().map(Cells::len).sum();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Oid;
    use crate::report::tables::WalOwner;

    #[test]
    fn a_year_of_many_tables_stays_small_and_loses_nothing() {
        let (mut rate, mut tables) = (TableRate::new(), ReportTables::default());
        for hour in 0..8760 {
            for oid in 0..600 {
                let table = tables.id(WalOwner::Table { database: Oid(5), oid: Oid(oid) });
                tables.get_mut(table).bytes += u64::from(oid);
                rate.add(table, oid.into());
            }
            rate.date(Timestamp(hour * 3_600_000_000), &tables);
        }
        assert!(rate.span() <= MOST_INTERVALS && rate.cells <= MOST_CELLS);
        let cells = || rate.intervals.values().flatten();
        assert_eq!(cells().map(|(_, bytes)| bytes).sum::<u64>(), tables.total_bytes());
        let largest = Some(tables.largest_first()[0]);
        let own = cells().filter(|(table, _)| **table == largest).map(|(_, bytes)| bytes);
        assert_eq!(own.sum::<u64>(), 8760 * 599);
    }
}
