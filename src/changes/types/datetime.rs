//! Dates and times, counted from 2000-01-01 in days or microseconds.
//!
//! PostgreSQL's dates reach the year 5,874,897, far beyond the range of calendar crates.

use super::error::Unprintable;
use super::time_zone::TimeZone;
use crate::pg::Append;

pub(super) const MICROS_PER_SECOND: u64 = 1_000_000;
const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND as i64;

/// From 2000-01-01 on.
const WEEKDAYS: [&str; 7] = ["Sat", "Sun", "Mon", "Tue", "Wed", "Thu", "Fri"];
const MONTHS: [&str; 12] =
    ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/// The setting `DateStyle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateStyle {
    Iso,
    Sql(DateOrder),
    Postgres(DateOrder),
    German,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum DateOrder {
    DayFirst,
    /// `MDY`, and also `YMD`, which differs only on input.
    MonthFirst,
}

pub(super) fn print_date(days: i32, style: DateStyle, out: &mut Vec<u8>) {
    match days {
        i32::MIN => out.text("-infinity"),
        i32::MAX => out.text("infinity"),
        _ => {
            let date = Date::from_days(days.into());
            date.print(style, out);
            out.text(date.era);
        }
    }
}

/// With a `zone`, the value is a `timestamptz`.
#[inline]
pub(super) fn print_timestamp(
    micros: i64,
    zone: Option<&TimeZone>,
    style: DateStyle,
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    if micros == i64::MIN || micros == i64::MAX {
        out.text(if micros < 0 { "-infinity" } else { "infinity" });
        return Ok(());
    }
    let offset = zone.map_or(Ok(0), |zone| zone.seconds_east(micros))?;
    let local = micros.saturating_add(i64::from(offset) * MICROS_PER_SECOND as i64);
    let era = print_local_time(local, style, out);
    match (zone, style) {
        (None, _) => {}
        (Some(_), DateStyle::Iso) => print_offset(offset.into(), out),
        (Some(zone), _) => {
            out.push(b' ');
            zone.print_abbreviation(micros, out);
        }
    }
    if !era.is_empty() {
        out.text(era);
    }
    Ok(())
}

/// Appends a `timestamptz` as the default settings print it.
pub(crate) fn print_timestamp_utc(micros: i64, out: &mut Vec<u8>) {
    let era = print_local_time(micros, DateStyle::Iso, out);
    out.text("+00");
    out.text(era);
}

/// Returns the suffix that ends the value.
#[inline]
fn print_local_time(micros: i64, style: DateStyle, out: &mut Vec<u8>) -> &'static str {
    let (days, time) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    let date = Date::from_days(days);
    if let DateStyle::Postgres(order) = style {
        let Date { year, month, day, .. } = date;
        let (weekday, month) = (WEEKDAYS[days.rem_euclid(7) as usize], MONTHS[month as usize - 1]);
        match order {
            DateOrder::DayFirst => out.display(format_args!("{weekday} {day:02} {month} ")),
            DateOrder::MonthFirst => out.display(format_args!("{weekday} {month} {day:02} ")),
        }
        print_time(time.unsigned_abs(), out);
        out.push(b' ');
        out.padded(year, 4);
    } else {
        date.print(style, out);
        out.push(b' ');
        print_time(time.unsigned_abs(), out);
    }
    date.era
}

#[derive(Clone, Copy)]
struct Date {
    year: u64,
    month: u64,
    day: u64,
    era: &'static str,
}

impl Date {
    #[inline]
    fn from_days(days: i64) -> Self {
        let (year, month, day) = civil_date(days);
        // There is no year 0: the one before 1 is 1 BC.
        let (year, era) = if year > 0 { (year, "") } else { (1 - year, " BC") };
        Self { year: year.unsigned_abs(), month, day, era }
    }

    /// Leaves out the era, which comes last in a value.
    #[inline]
    fn print(self, style: DateStyle, out: &mut Vec<u8>) {
        let Self { year, month, day, .. } = self;
        let (separator, order) = match style {
            DateStyle::Iso => {
                out.padded(year, 4);
                return out.pairs(b'-', [month, day]);
            }
            DateStyle::Sql(order) => (b'/', order),
            DateStyle::Postgres(order) => (b'-', order),
            DateStyle::German => (b'.', DateOrder::DayFirst),
        };
        for part in if order == DateOrder::DayFirst { [day, month] } else { [month, day] } {
            out.padded(part, 2);
            out.push(separator);
        }
        out.padded(year, 4);
    }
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

pub(super) fn print_time(micros: u64, out: &mut Vec<u8>) {
    print_clock(micros, 2, out);
}

/// Prints hours in at least `hour_width` digits, then minutes and seconds.
#[inline]
pub(super) fn print_clock(micros: u64, hour_width: usize, out: &mut Vec<u8>) {
    let seconds = micros / MICROS_PER_SECOND;
    out.padded(seconds / 3600, hour_width);
    out.pairs(b':', [seconds / 60 % 60, seconds % 60]);
    print_fraction(micros, out);
}

/// Prints what `micros` has beyond whole seconds, without trailing zeros.
#[inline]
pub(super) fn print_fraction(micros: u64, out: &mut Vec<u8>) {
    let fraction = micros % MICROS_PER_SECOND;
    if fraction != 0 {
        out.push(b'.');
        out.padded(fraction, 6);
        while out.pop_if(|digit| *digit == b'0').is_some() {}
    }
}

pub(super) fn print_time_with_zone(micros: u64, seconds_west: i32, out: &mut Vec<u8>) {
    print_time(micros, out);
    print_offset(-i64::from(seconds_west), out);
}

#[inline]
fn print_offset(seconds_east: i64, out: &mut Vec<u8>) {
    if seconds_east == 0 {
        return out.text("+00");
    }
    out.push(if seconds_east > 0 { b'+' } else { b'-' });
    let seconds = seconds_east.unsigned_abs();
    out.padded(seconds / 3600, 2);
    for (remainder, unit) in [(seconds % 3600, 60), (seconds % 60, 1)] {
        if remainder != 0 {
            out.push(b':');
            out.padded(remainder / unit, 2);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DateOrder::{DayFirst, MonthFirst};
    use super::*;

    #[test]
    fn each_style_prints_local_time() {
        let zone = TimeZone::parse("AAA3:30BBB").unwrap();
        let noon_on_july_2 = 183 * MICROS_PER_DAY + MICROS_PER_DAY / 2;
        for (style, expected) in [
            (DateStyle::Iso, "2000-07-02 09:30:00-02:30"),
            (DateStyle::Sql(MonthFirst), "07/02/2000 09:30:00 BBB"),
            (DateStyle::Postgres(DayFirst), "Sun 02 Jul 09:30:00 2000 BBB"),
            (DateStyle::German, "02.07.2000 09:30:00 BBB"),
        ] {
            let mut out = Vec::new();
            print_timestamp(noon_on_july_2, Some(&zone), style, &mut out).unwrap();
            assert_eq!(str::from_utf8(&out), Ok(expected));
        }
    }
}
