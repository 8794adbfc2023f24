//! `interval`: microseconds, days and months, each with a sign of its own.

use super::datetime::{MICROS_PER_SECOND, print_clock, print_fraction, print_time};
use crate::pg::{Append, Fields, Layout, Malformed};

const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND as i64;

/// The setting `IntervalStyle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IntervalStyle {
    Postgres,
    PostgresVerbose,
    SqlStandard,
    Iso8601,
}

pub(super) fn print(
    mut fields: Fields<'_>,
    style: IntervalStyle,
    layout: &Layout,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    match (fields.i64()?, fields.i32()?, fields.i32()?) {
        (i64::MIN, i32::MIN, i32::MIN) if layout.has_infinite_intervals => out.text("-infinity"),
        (i64::MAX, i32::MAX, i32::MAX) if layout.has_infinite_intervals => out.text("infinity"),
        (micros, days, months) => {
            let interval = IntervalParts { months: months.into(), days: days.into(), micros };
            match style {
                IntervalStyle::Postgres => interval.print_postgres(out),
                IntervalStyle::PostgresVerbose => interval.print_verbose(out),
                IntervalStyle::SqlStandard => interval.print_sql_standard(out),
                IntervalStyle::Iso8601 => interval.print_iso_8601(out),
            }
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct IntervalParts {
    months: i64,
    days: i64,
    micros: i64,
}

impl IntervalParts {
    /// Years, months and days.
    fn date_parts(self) -> [i64; 3] {
        [self.months / 12, self.months % 12, self.days]
    }

    /// Hours and minutes, and the microseconds that remain.
    fn time_parts(self) -> ([i64; 2], i64) {
        let minutes = self.micros / MICROS_PER_MINUTE;
        ([minutes / 60, minutes % 60], self.micros % MICROS_PER_MINUTE)
    }

    /// The sign of the first part that is not zero.
    fn leading_sign(self) -> Option<i64> {
        [self.months, self.days, self.micros].into_iter().map(i64::signum).find(|&sign| sign != 0)
    }

    /// `1 year -2 days +03:00:00`
    fn print_postgres(self, out: &mut Vec<u8>) {
        // A positive part shows its sign only right after a negative one.
        let separator = |previous: Option<i64>, is_negative: bool| match previous {
            None => "",
            Some(..0) if !is_negative => " +",
            Some(_) => " ",
        };
        let mut previous = None;
        for (count, unit) in nonzero(self.date_parts(), [" year", " mon", " day"]) {
            out.text(separator(previous.replace(count), count < 0));
            print_count(count, unit, out);
        }
        if self.micros != 0 || previous.is_none() {
            out.text(separator(previous, self.micros < 0));
            out.text(if self.micros < 0 { "-" } else { "" });
            print_time(self.micros.unsigned_abs(), out);
        }
    }

    /// `@ 1 year -2 days 3 hours ago`, where `ago` turns every sign round.
    fn print_verbose(self, out: &mut Vec<u8>) {
        let Some(sign) = self.leading_sign() else { return out.text("@ 0") };
        let (time, micros) = self.time_parts();
        out.push(b'@');
        let date = nonzero(self.date_parts(), [" year", " mon", " day"]);
        for (count, unit) in date.chain(nonzero(time, [" hour", " min"])) {
            out.push(b' ');
            print_count(count * sign, unit, out);
        }
        if micros != 0 {
            out.push(b' ');
            print_seconds(micros * sign, out);
            out.text(if micros.unsigned_abs() == MICROS_PER_SECOND { " sec" } else { " secs" });
        }
        out.text(if sign < 0 { " ago" } else { "" });
    }

    /// `-1-2` or `-3 4:05:06`. What the standard cannot express gets every part and every sign.
    fn print_sql_standard(self, out: &mut Vec<u8>) {
        let Some(leading_sign) = self.leading_sign() else { return out.push(b'0') };
        let Self { months, days, micros } = self;
        let [years, odd_months, whole_days] = self.date_parts().map(i64::unsigned_abs);
        let is_standard = if months == 0 {
            days.signum() * micros.signum() >= 0
        } else {
            days == 0 && micros == 0
        };
        if is_standard {
            out.text(if leading_sign < 0 { "-" } else { "" });
            if months != 0 {
                return out.display(format_args!("{years}-{odd_months}"));
            } else if days != 0 {
                out.display(format_args!("{whole_days} "));
            }
        } else {
            let [first, second, third] =
                [months, days, micros].map(|part| if part < 0 { '-' } else { '+' });
            out.display(format_args!("{first}{years}-{odd_months} {second}{whole_days} {third}"));
        }
        print_clock(micros.unsigned_abs(), 1, out);
    }

    /// `P1Y-2DT3H4.5S`
    fn print_iso_8601(self, out: &mut Vec<u8>) {
        if self.leading_sign().is_none() {
            return out.text("PT0S");
        }
        let (time, micros) = self.time_parts();
        out.push(b'P');
        for (count, unit) in nonzero(self.date_parts(), ["Y", "M", "D"]) {
            out.display(format_args!("{count}{unit}"));
        }
        out.text(if self.micros == 0 { "" } else { "T" });
        for (count, unit) in nonzero(time, ["H", "M"]) {
            out.display(format_args!("{count}{unit}"));
        }
        if micros != 0 {
            print_seconds(micros, out);
            out.push(b'S');
        }
    }
}

fn nonzero<const N: usize>(
    counts: [i64; N],
    units: [&'static str; N],
) -> impl Iterator<Item = (i64, &'static str)> {
    counts.into_iter().zip(units).filter(|&(count, _)| count != 0)
}

fn print_count(count: i64, unit: &str, out: &mut Vec<u8>) {
    out.integer(count);
    out.text(unit);
    out.text(if count == 1 { "" } else { "s" });
}

fn print_seconds(micros: i64, out: &mut Vec<u8>) {
    out.text(if micros < 0 { "-" } else { "" });
    out.integer(micros.unsigned_abs() / MICROS_PER_SECOND);
    print_fraction(micros.unsigned_abs(), out);
}

#[cfg(test)]
mod tests {
    use super::IntervalStyle::{Iso8601, Postgres, PostgresVerbose, SqlStandard};
    use super::*;

    fn texts(months: i32, days: i32, micros: i64) -> [String; 4] {
        let stored =
            [&micros.to_le_bytes()[..], &days.to_le_bytes(), &months.to_le_bytes()].concat();
        [Postgres, PostgresVerbose, SqlStandard, Iso8601].map(|style| {
            let mut out = Vec::new();
            print(Fields::new(&stored), style, Layout::for_major(18).unwrap(), &mut out).unwrap();
            String::from_utf8(out).unwrap()
        })
    }

    #[test]
    fn each_style_has_its_own_way_with_signs() {
        assert_eq!(texts(0, 0, 0), ["00:00:00", "@ 0", "0", "PT0S"]);
        assert_eq!(
            texts(0, -1, -1_000_000),
            ["-1 days -00:00:01", "@ 1 day 1 sec ago", "-1 0:00:01", "P-1DT-1S"]
        );
        assert_eq!(
            texts(-14, 1, 3_600_500_000),
            [
                "-1 years -2 mons +1 day 01:00:00.5",
                "@ 1 year 2 mons -1 days -1 hours -0.5 secs ago",
                "-1-2 +1 +1:00:00.5",
                "P-1Y-2M1DT1H0.5S"
            ]
        );
    }
}
