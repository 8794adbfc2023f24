//! The setting `TimeZone`: a zone's name, or a POSIX rule such as `<+05:30>-05:30` or `EST5EDT`.
//!
//! The server shows a numeric offset as a POSIX rule. A named zone comes from this machine's
//! tzdata, which may be older or newer than the server's, so the two are compared day by day.

use std::ops::RangeInclusive;

use jiff::tz;
use nom::branch::alt;
use nom::bytes::complete::{take_till, take_until};
use nom::character::complete::{char, one_of, u8};
use nom::combinator::{consumed, opt};
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

use super::error::Unprintable;

const DAY: i64 = 86_400;
/// The Gregorian calendar, and so any rule for daylight saving, repeats after 400 years.
const CYCLE: i64 = 146_097 * DAY;
const POSTGRES_EPOCH: i64 = 946_684_800;
/// The server's offsets are sampled daily from 1840 to 2100. Keep `settings.sql` in step.
const SAMPLED: RangeInclusive<i64> = -4_102_444_800..=4_102_444_800;
/// When daylight saving starts and ends, if a POSIX rule does not say.
const DEFAULT_DATES: &str = ",M3.2.0,M11.1.0";
/// `MAXTZLEN`.
const MAX_ABBREVIATION_LEN: usize = 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TimeZone {
    rules: ZoneRules,
    /// The stretches of Unix time in which the server has other offsets, in order.
    disputed: Vec<RangeInclusive<i64>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum ZoneRules {
    Fixed {
        seconds_east: i32,
        abbreviation: String,
    },
    Named(tz::TimeZone),
    /// PostgreSQL allows abbreviations that POSIX does not, so they are kept apart.
    Posix {
        zone: tz::TimeZone,
        standard: String,
        daylight: String,
    },
}

impl Default for TimeZone {
    fn default() -> Self {
        let rules = ZoneRules::Fixed { seconds_east: 0, abbreviation: "UTC".into() };
        Self { rules, disputed: Vec::new() }
    }
}

impl TimeZone {
    /// Reads what `SHOW TimeZone` gives.
    pub(super) fn parse(shown: &str) -> Option<Self> {
        let rules = match shown {
            "UTC" | "GMT" => ZoneRules::Fixed { seconds_east: 0, abbreviation: shown.into() },
            // These stand for whatever zone the server's machine is in.
            "localtime" | "posixrules" => return None,
            _ => tz::TimeZone::get(shown)
                .ok()
                .map(ZoneRules::Named)
                .or_else(|| posix_rules(shown))?,
        };
        Some(Self { rules, disputed: Vec::new() })
    }

    /// Takes each sampled Unix time at which the server's offset is a new one, with that offset.
    pub(super) fn compare_with_server(&mut self, mut changes: &[(i64, i32)]) {
        while let Some(&(from, offset)) = changes.split_off_first() {
            let until = changes.first().map_or(SAMPLED.end() + 1, |&(next, _)| next);
            for time in (from..until).step_by(DAY as usize).take_while(|at| SAMPLED.contains(at)) {
                if self.rules.seconds_east(time) != offset {
                    self.dispute(time);
                }
            }
        }
    }

    /// A difference may reach as far as the next sample, and one at either end goes on for ever.
    fn dispute(&mut self, time: i64) {
        let start = if time == *SAMPLED.start() { i64::MIN } else { time - DAY };
        let end = if time > SAMPLED.end() - 366 * DAY { i64::MAX } else { time + DAY };
        let joined = self.disputed.pop_if(|last| *last.end() >= start);
        self.disputed.push(joined.map_or(start, |last| *last.start())..=end);
    }

    pub(super) fn is_disputed(&self) -> bool {
        !self.disputed.is_empty()
    }

    /// The offset from UTC at a `timestamptz`.
    #[inline]
    pub(super) fn seconds_east(&self, micros: i64) -> Result<i32, Unprintable> {
        if let (ZoneRules::Fixed { seconds_east, .. }, []) = (&self.rules, &self.disputed[..]) {
            return Ok(*seconds_east);
        }
        let time = unix_time(micros);
        let next = self.disputed.partition_point(|stretch| *stretch.end() < time);
        if self.disputed.get(next).is_some_and(|stretch| stretch.contains(&time)) {
            return Err(Unprintable::OtherTimeZoneData);
        }
        Ok(self.rules.seconds_east(time))
    }

    pub(super) fn print_abbreviation(&self, micros: i64, out: &mut Vec<u8>) {
        let time = to_jiff(unix_time(micros));
        let mut print = |name: &str| out.extend(name.bytes().take(MAX_ABBREVIATION_LEN));
        match &self.rules {
            ZoneRules::Fixed { abbreviation, .. } => print(abbreviation),
            ZoneRules::Named(zone) => print(zone.to_offset_info(time).abbreviation()),
            ZoneRules::Posix { zone, standard, daylight } => {
                print(if zone.to_offset_info(time).dst().is_dst() { daylight } else { standard });
            }
        }
    }
}

impl ZoneRules {
    fn seconds_east(&self, unix_time: i64) -> i32 {
        match self {
            Self::Fixed { seconds_east, .. } => *seconds_east,
            Self::Named(zone) | Self::Posix { zone, .. } => {
                zone.to_offset(to_jiff(unix_time)).seconds()
            }
        }
    }
}

fn unix_time(micros: i64) -> i64 {
    micros.div_euclid(1_000_000) + POSTGRES_EPOCH
}

/// jiff ends in the year 9999, so a later time becomes an earlier one with the same offset.
fn to_jiff(unix_time: i64) -> jiff::Timestamp {
    let equivalent = if unix_time > CYCLE { CYCLE + unix_time % CYCLE } else { unix_time };
    jiff::Timestamp::from_second(equivalent).unwrap_or(jiff::Timestamp::MIN)
}

/// Reads `STD offset [DST [offset] [,start,end]]`, whose offsets count westwards.
fn posix_rules(shown: &str) -> Option<ZoneRules> {
    // The server shows a rule in capitals, so this is the name of a zone that is not installed.
    if shown.contains(|letter: char| letter.is_ascii_lowercase()) {
        return None;
    }
    let (rest, (standard, (standard_offset, seconds_west))) =
        (abbreviation, consumed(offset)).parse(shown).ok()?;
    if rest.is_empty() {
        return Some(ZoneRules::Fixed {
            seconds_east: -seconds_west,
            abbreviation: standard.into(),
        });
    }
    let (rest, daylight) = abbreviation(rest).ok()?;
    let dates = if rest.contains(',') { "" } else { DEFAULT_DATES };
    let zone = tz::TimeZone::posix(&format!("STD{standard_offset}DST{rest}{dates}")).ok()?;
    Some(ZoneRules::Posix { zone, standard: standard.into(), daylight: daylight.into() })
}

fn abbreviation(text: &str) -> IResult<&str, &str, ()> {
    let bare = take_till(|letter| matches!(letter, '0'..='9' | ',' | '+' | '-'));
    alt((delimited(char('<'), take_until(">"), char('>')), bare)).parse(text)
}

/// `[+-]hours[:minutes[:seconds]]`, in seconds.
fn offset(text: &str) -> IResult<&str, i32, ()> {
    let part = || opt(preceded(char(':'), u8)).map(|part| i32::from(part.unwrap_or(0)));
    let (rest, (sign, hours, minutes, seconds)) =
        (opt(one_of("+-")), u8, part(), part()).parse(text)?;
    let total = i32::from(hours) * 3600 + minutes * 60 + seconds;
    Ok((rest, if sign == Some('-') { -total } else { total }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(zone: &TimeZone, unix_time: i64) -> Result<i32, Unprintable> {
        zone.seconds_east((unix_time - POSTGRES_EPOCH) * 1_000_000)
    }

    #[test]
    fn a_posix_offset_counts_westwards() {
        for (shown, east) in [("<+05:30>-05:30", 19_800), ("+03", -10_800), ("X-167", 601_200)] {
            assert_eq!(at(&TimeZone::parse(shown).unwrap(), 0), Ok(east), "{shown}");
        }
    }

    #[test]
    fn refuses_what_it_cannot_reproduce() {
        for shown in ["localtime", "Mars/Olympus+3", "", "AAA100BBB", "AAA1BBB,M1"] {
            assert_eq!(TimeZone::parse(shown), None, "{shown}");
        }
    }

    #[test]
    fn gives_no_offset_where_the_server_has_another() {
        let mut zone = TimeZone::parse("AAA-1").unwrap();
        let (first, last) = SAMPLED.into_inner();
        zone.compare_with_server(&[(first, 3600), (0, 0), (9 * DAY, 3600), (last - DAY, 0)]);
        for time in [first - CYCLE, -DAY - 1, 9 * DAY + 1, last - 3 * DAY] {
            assert_eq!(at(&zone, time), Ok(3600), "{time}");
        }
        for time in [-DAY + 1, 4 * DAY, 9 * DAY - 1, last + CYCLE] {
            assert_eq!(at(&zone, time), Err(Unprintable::OtherTimeZoneData), "{time}");
        }
    }
}
