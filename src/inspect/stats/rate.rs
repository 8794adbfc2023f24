//! The WAL written in each interval of time.
//!
//! Only a few kinds of record hold a time, so the others count with the next one that does.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use super::totals::RecordTotals;
use crate::pg::Timestamp;

const MICROS_PER_SECOND: i64 = 1_000_000;

/// The intervals chosen are as short as they can be with no more than this many.
const MAX_CHOSEN_INTERVALS: i64 = 30;

/// Above this many intervals, the empty ones are left out.
const MAX_FILLED_INTERVALS: i64 = 10_000;

/// Round lengths in seconds, each a multiple of the one before, so that intervals merge exactly.
const ROUND_LENGTHS: [i64; 12] = [1, 5, 10, 30, 60, 300, 900, 1800, 3600, 10_800, 21_600, 86_400];

/// Whole seconds since 2000.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Second(i64);

impl From<Timestamp> for Second {
    #[inline]
    fn from(time: Timestamp) -> Self {
        Self(time.0.div_euclid(MICROS_PER_SECOND))
    }
}

pub(crate) struct Rate {
    interval_len: i64,
    is_len_fixed: bool,
    /// By the interval's number, counted from 2000.
    intervals: BTreeMap<i64, RecordTotals>,
    /// What has come since the last time.
    undated: RecordTotals,
    last_second: Option<Second>,
}

impl Rate {
    /// With no length given, intervals grow as the time covered does.
    pub(super) fn new(interval_seconds: Option<NonZeroU32>) -> Self {
        Self {
            interval_len: interval_seconds.map_or(1, |seconds| seconds.get().into()),
            is_len_fixed: interval_seconds.is_some(),
            intervals: BTreeMap::new(),
            undated: RecordTotals::default(),
            last_second: None,
        }
    }

    pub(super) fn add_undated(&mut self, totals: RecordTotals) {
        self.undated += totals;
    }

    /// Everything added since the last call was written by this time.
    pub(super) fn date(&mut self, second: Second) {
        let interval = self.intervals.entry(second.0.div_euclid(self.interval_len)).or_default();
        *interval += std::mem::take(&mut self.undated);
        self.last_second = Some(second);
        while !self.is_len_fixed && self.span() > MAX_CHOSEN_INTERVALS {
            self.lengthen();
        }
    }

    /// The records after the last time count with it.
    pub(super) fn finish(&mut self) {
        if let Some(second) = self.last_second {
            self.date(second);
        }
    }

    fn span(&self) -> i64 {
        let ends = self.intervals.first_key_value().zip(self.intervals.last_key_value());
        ends.map_or(0, |((first, _), (last, _))| last - first + 1)
    }

    fn lengthen(&mut self) {
        let round = ROUND_LENGTHS.into_iter().find(|&len| len > self.interval_len);
        let factor = round.map_or(2, |len| len / self.interval_len);
        self.interval_len *= factor;
        for (number, totals) in std::mem::take(&mut self.intervals) {
            *self.intervals.entry(number.div_euclid(factor)).or_default() += totals;
        }
    }

    pub(crate) fn interval_seconds(&self) -> u64 {
        self.interval_len.unsigned_abs()
    }

    /// Each interval's start and totals, in order. Empty if no record held a time.
    pub(crate) fn intervals(&self) -> Vec<(Timestamp, RecordTotals)> {
        let mut intervals = self.intervals.clone();
        if let Some(&first) = self.intervals.keys().next()
            && self.span() <= MAX_FILLED_INTERVALS
        {
            for number in first..first + self.span() {
                intervals.entry(number).or_default();
            }
        }
        let start = |number: i64| (number * self.interval_len).saturating_mul(MICROS_PER_SECOND);
        intervals.into_iter().map(|(number, totals)| (Timestamp(start(number)), totals)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: RecordTotals = RecordTotals { records: 1, bytes: 100, image_bytes: 0 };

    fn rate(interval: u32, seconds: impl IntoIterator<Item = i64>) -> Rate {
        let mut rate = Rate::new(NonZeroU32::new(interval));
        for second in seconds {
            rate.add_undated(ONE);
            rate.date(Second(second));
        }
        rate
    }

    fn records(rate: &Rate) -> Vec<u64> {
        rate.intervals().iter().map(|(_, totals)| totals.records).collect()
    }

    #[test]
    fn intervals_grow_to_a_round_length_and_lose_nothing() {
        let rate = rate(0, 0..7200);
        assert_eq!((rate.interval_seconds(), records(&rate)), (300, vec![300; 24]));
    }

    #[test]
    fn quiet_intervals_show_and_the_tail_counts_with_the_last() {
        let mut rate = rate(10, [5, 9, 35]);
        rate.add_undated(ONE);
        rate.finish();
        assert_eq!(records(&rate), [2, 0, 0, 2]);
    }

    #[test]
    fn a_wild_time_costs_no_memory() {
        let seconds = [i64::MIN, 0, i64::MAX].map(|time| Second::from(Timestamp(time)).0);
        assert_eq!(records(&rate(1, seconds)), [1, 1, 1]);
        assert!(records(&rate(0, seconds)).len() <= 30);
    }
}
