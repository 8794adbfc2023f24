//! Dates, times and intervals, counted from 2000-01-01 in days or microseconds.
//!
//! PostgreSQL's dates reach the year 5,874,897, far beyond the range of calendar crates.

use crate::pg::{Append, Fields, Layout, Malformed};

const MICROS_PER_SECOND: u64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND as i64;

pub(super) fn print_date(days: i32, out: &mut Vec<u8>) {
    match days {
        i32::MIN => out.text("-infinity"),
        i32::MAX => out.text("infinity"),
        _ => {
            let era = print_day(days.into(), out);
            out.text(era);
        }
    }
}

pub(super) fn print_timestamp(micros: i64, zone: &str, out: &mut Vec<u8>) {
    match micros {
        i64::MIN => out.text("-infinity"),
        i64::MAX => out.text("infinity"),
        _ => {
            let era = print_day(micros.div_euclid(MICROS_PER_DAY), out);
            out.push(b' ');
            print_time(micros.rem_euclid(MICROS_PER_DAY).unsigned_abs(), out);
            out.text(zone);
            out.text(era);
        }
    }
}

/// Prints the year, month and day, and returns the suffix that ends the value.
fn print_day(days: i64, out: &mut Vec<u8>) -> &'static str {
    let (year, month, day) = civil_date(days);
    // There is no year 0: the one before 1 is 1 BC.
    let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
    out.padded(year.unsigned_abs(), 4);
    for part in [month, day] {
        out.push(b'-');
        out.padded(part, 2);
    }
    era
}

/// The proleptic Gregorian date. Years are taken to start in March, so leap days come last.
fn civil_date(days: i64) -> (i64, u64, u64) {
    const DAYS_PER_CYCLE: i64 = 146_097;
    let since_march_2000 = days - 60;
    let cycle = since_march_2000.div_euclid(DAYS_PER_CYCLE);
    let day = since_march_2000.rem_euclid(DAYS_PER_CYCLE).unsigned_abs();
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    let (year, month) = if month < 10 { (year, month + 3) } else { (year + 1, month - 9) };
    (2000 + cycle * 400 + year.cast_signed(), month, day)
}

/// Prints hours, minutes, seconds, and a fraction without trailing zeros.
pub(super) fn print_time(micros: u64, out: &mut Vec<u8>) {
    let (seconds, fraction) = (micros / MICROS_PER_SECOND, micros % MICROS_PER_SECOND);
    out.padded(seconds / 3600, 2);
    for part in [seconds / 60 % 60, seconds % 60] {
        out.push(b':');
        out.padded(part, 2);
    }
    if fraction != 0 {
        out.push(b'.');
        out.padded(fraction, 6);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub(super) fn print_time_with_zone(micros: u64, seconds_west: i32, out: &mut Vec<u8>) {
    print_time(micros, out);
    out.push(if seconds_west <= 0 { b'+' } else { b'-' });
    let seconds = u64::from(seconds_west.unsigned_abs());
    out.padded(seconds / 3600, 2);
    for (remainder, unit) in [(seconds % 3600, 60), (seconds % 60, 1)] {
        if remainder != 0 {
            out.push(b':');
            out.padded(remainder / unit, 2);
        }
    }
}

/// An interval is microseconds, days and months, each with a sign of its own.
pub(super) fn print_interval(
    mut fields: Fields<'_>,
    layout: &Layout,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    match (fields.i64()?, fields.i32()?, fields.i32()?) {
        (i64::MIN, i32::MIN, i32::MIN) if layout.has_infinite_intervals => out.text("-infinity"),
        (i64::MAX, i32::MAX, i32::MAX) if layout.has_infinite_intervals => out.text("infinity"),
        (micros, days, months) => print_finite_interval(micros, days, months, out),
    }
    Ok(())
}

fn print_finite_interval(micros: i64, days: i32, months: i32, out: &mut Vec<u8>) {
    // A positive part shows its sign only right after a negative one.
    let separator = |previous: Option<i32>, is_negative: bool| match previous {
        None => "",
        Some(..0) if !is_negative => " +",
        Some(_) => " ",
    };
    let mut previous = None;
    for (count, unit) in [(months / 12, " year"), (months % 12, " mon"), (days, " day")] {
        if count != 0 {
            out.text(separator(previous.replace(count), count < 0));
            out.integer(count);
            out.text(unit);
            out.text(if count == 1 { "" } else { "s" });
        }
    }
    if micros != 0 || previous.is_none() {
        out.text(separator(previous, micros < 0));
        out.text(if micros < 0 { "-" } else { "" });
        print_time(micros.unsigned_abs(), out);
    }
}
