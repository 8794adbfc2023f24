//! Dates, times and intervals, counted from 2000-01-01 in days or microseconds.

use std::ops::Range;

use super::error::Failure;
use super::value::Interval;

pub(super) const MICROS_PER_DAY: i64 = 86_400_000_000;
/// From 4714 BC to the year 5,874,897.
const DATES: Range<i64> = -2_451_545..2_145_031_949;
/// Timestamps end sooner, with the year 294,276.
const TIMESTAMP_DATES: Range<i64> = DATES.start..106_751_983;
const NO_BEGIN: i64 = i32::MIN as i64;
const NO_END: i64 = i32::MAX as i64;

pub(super) fn is_finite(timestamp: i64) -> bool {
    !matches!(timestamp, i64::MIN | i64::MAX)
}

pub(super) fn date_to_timestamp(date: i64) -> Option<i64> {
    match date {
        NO_BEGIN => Some(i64::MIN),
        NO_END => Some(i64::MAX),
        _ => TIMESTAMP_DATES.contains(&date).then(|| date * MICROS_PER_DAY),
    }
}

pub(super) fn timestamp_to_date(timestamp: i64) -> i64 {
    match timestamp {
        i64::MIN => NO_BEGIN,
        i64::MAX => NO_END,
        _ => timestamp.div_euclid(MICROS_PER_DAY),
    }
}

pub(super) fn add_days(date: i64, days: i64) -> Result<i64, Failure> {
    match date {
        NO_BEGIN | NO_END => Ok(date),
        _ => date.checked_add(days).filter(|sum| DATES.contains(sum)).ok_or(Failure::OUT_OF_RANGE),
    }
}

pub(super) fn days_between(later: i64, earlier: i64) -> Result<i64, Failure> {
    let are_finite = DATES.contains(&later) && DATES.contains(&earlier);
    are_finite.then(|| later - earlier).ok_or(Failure::Raises("an infinite date is subtracted"))
}

/// Rounds a time or a timestamp to `precision` digits of a second, half away from zero.
pub(super) fn round(micros: i64, precision: i64) -> i64 {
    if !is_finite(micros) || !(0..6).contains(&precision) {
        return micros;
    }
    let unit = 10_i64.pow(6 - precision as u32);
    micros.saturating_add(micros.signum() * unit / 2) / unit * unit
}

/// Whether it has the bits that stand for an infinity, in the majors that have those.
pub(super) fn is_extreme(Interval { micros, days, months }: Interval) -> bool {
    matches!(
        (micros, days, months),
        (i64::MIN, i32::MIN, i32::MIN) | (i64::MAX, i32::MAX, i32::MAX)
    )
}

/// Applies a type modifier, whose high half is a mask of the fields kept and low half a precision.
pub(super) fn restrict(interval: Interval, modifier: i64) -> Result<Interval, Failure> {
    const MICROS_PER_MINUTE: i64 = 60_000_000;
    let [month, day, hour, minute, second] =
        [1, 3, 10, 11, 12].map(|bit| modifier >> 16 >> bit & 1 == 1);
    let Interval { micros, days, months } = interval;
    let cut_to = |unit: i64| Interval { micros: micros / unit * unit, days, months };
    Ok(if second {
        // Rounding away from zero must not overflow.
        let precision = modifier & 0xFFFF;
        let half_unit = if precision < 6 { 10_i64.pow(6 - precision as u32) / 2 } else { 0 };
        micros.checked_add(micros.signum() * half_unit).ok_or(Failure::OUT_OF_RANGE)?;
        Interval { micros: round(micros, precision), days, months }
    } else if minute {
        cut_to(MICROS_PER_MINUTE)
    } else if hour {
        cut_to(60 * MICROS_PER_MINUTE)
    } else if day {
        Interval { micros: 0, days, months }
    } else {
        Interval { micros: 0, days: 0, months: if month { months } else { months / 12 * 12 } }
    })
}

/// Intervals compare as if every month had 30 days.
pub(super) fn span(Interval { micros, days, months }: Interval) -> i128 {
    (i128::from(months) * 30 + i128::from(days)) * i128::from(MICROS_PER_DAY) + i128::from(micros)
}
