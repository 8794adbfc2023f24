//! Timestamps as PostgreSQL, its log and RFC 3339 write them.

use std::str::FromStr;

use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use crate::cli::console::Console;
use crate::pg::Timestamp;

/// The abbreviations that mean one thing worldwide, in minutes east of UTC. CST and IST do not.
#[rustfmt::skip]
const ABBREVIATIONS: [(&str, i32); 40] = [
    ("Z", 0), ("UTC", 0), ("GMT", 0), ("WET", 0), ("WEST", 60), ("BST", 60), ("CET", 60),
    ("CEST", 120), ("EET", 120), ("EEST", 180), ("MSK", 180), ("WAT", 60), ("CAT", 120),
    ("SAST", 120), ("EAT", 180), ("IDT", 180), ("PKT", 300), ("WIB", 420), ("HKT", 480),
    ("AWST", 480), ("JST", 540), ("KST", 540), ("ACST", 570), ("ACDT", 630), ("AEST", 600),
    ("AEDT", 660), ("NZST", 720), ("NZDT", 780), ("NST", -210), ("NDT", -150), ("AST", -240),
    ("ADT", -180), ("EST", -300), ("EDT", -240), ("CDT", -300), ("MST", -420), ("MDT", -360),
    ("PST", -480), ("PDT", -420), ("HST", -600),
];

/// The date styles besides ISO that leave no doubt about day and month: Postgres, and German.
const OTHER_STYLES: [&str; 3] =
    ["%a %b %d %H:%M:%S%.f %Y", "%a %d %b %H:%M:%S%.f %Y", "%d.%m.%Y %H:%M:%S%.f"];

/// The value of `--time`, `--since` or `--until`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::cli) struct TimeArg {
    time: Timestamp,
    /// How a time with no zone was understood.
    note: Option<String>,
}

impl TimeArg {
    /// The time. If it was given with no zone, tells the user which one was assumed.
    pub(in crate::cli) fn resolve(&self, console: &Console) -> Timestamp {
        if let Some(note) = &self.note {
            console.note(note);
        }
        self.time
    }

    /// How a time with no zone was understood.
    pub(in crate::cli) fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    fn parse(text: &str, local: &TimeZone) -> Result<Self, String> {
        let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
        let (civil, zone) = split(&text).ok_or(
            "not a timestamp; write it like '2026-03-02 15:23:04+01' or 2026-03-02T14:23:04Z",
        )?;
        if !zone.is_empty() {
            return Ok(Self { time: in_zone(civil, &find_zone(zone, civil, local)?)?, note: None });
        }
        let time = in_zone(civil, local)?;
        let name = local.iana_name().map(|name| format!(" {name}")).unwrap_or_default();
        let note = format!("{text} has no zone, and is read in the local zone{name}: {time}");
        Ok(Self { time, note: Some(note) })
    }
}

impl FromStr for TimeArg {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text, &TimeZone::system())
    }
}

/// Separates the date and time from the zone, which may be empty.
fn split(text: &str) -> Option<(DateTime, &str)> {
    let iso_len = text
        .char_indices()
        .skip("2026-03-02T".len())
        .find(|(_, character)| !matches!(character, '0'..='9' | ':' | '.'))
        .map_or(text.len(), |(index, _)| index);
    let (iso, zone) = text.split_at(iso_len);
    if let Ok(civil) = iso.trim_end().parse() {
        return Some((civil, zone.trim_start()));
    }
    [Some((text, "")), text.rsplit_once(' ')].into_iter().flatten().find_map(|(civil, zone)| {
        let civil = OTHER_STYLES.iter().find_map(|style| DateTime::strptime(style, civil).ok())?;
        Some((civil, zone))
    })
}

fn find_zone(name: &str, civil: DateTime, local: &TimeZone) -> Result<TimeZone, String> {
    let fixed = |seconds| Offset::from_seconds(seconds).ok().map(TimeZone::fixed);
    // The server's log is most often written in this machine's zone, whatever that is called.
    let as_local = || {
        let candidates = local.to_ambiguous_timestamp(civil);
        [candidates.earlier(), candidates.later()].into_iter().flatten().find_map(|time| {
            let info = local.to_offset_info(time);
            info.abbreviation().eq_ignore_ascii_case(name).then(|| TimeZone::fixed(info.offset()))
        })
    };
    let abbreviated = || {
        let known = ABBREVIATIONS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        fixed(known.1 * 60)
    };
    let numeric = || name.starts_with(['+', '-']).then(|| parse_offset(name).and_then(fixed))?;
    let named = || name.contains('/').then(|| TimeZone::get(name).ok())?;
    numeric().or_else(as_local).or_else(abbreviated).or_else(named).ok_or_else(|| {
        format!("the zone {name} is unknown or ambiguous; write its offset, as in +05:30")
    })
}

/// `+01`, `-0330`, `+05:30` or `+05:53:28`, in seconds.
fn parse_offset(text: &str) -> Option<i32> {
    let digits = text[1..].replace(':', "");
    if ![2, 4, 6].contains(&digits.len()) || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let packed: i32 = format!("{digits:0<6}").parse().ok()?;
    let (hours, minutes, seconds) = (packed / 10_000, packed / 100 % 100, packed % 100);
    let sign = if text.starts_with('-') { -1 } else { 1 };
    (minutes < 60 && seconds < 60).then_some(sign * (hours * 3600 + minutes * 60 + seconds))
}

fn in_zone(civil: DateTime, zone: &TimeZone) -> Result<Timestamp, String> {
    let candidates = zone.to_ambiguous_timestamp(civil);
    if candidates.is_ambiguous() {
        return Err(
            "the clocks changed then, so that time came twice or never; add an offset".into()
        );
    }
    candidates.unambiguous().map(Timestamp::from).map_err(|error| error.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<TimeArg, String> {
        TimeArg::parse(text, &TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap())
    }

    fn utc(text: &str) -> String {
        format!("{:#}", parse(text).unwrap_or_else(|error| panic!("{text}: {error}")).time)
    }

    #[test]
    fn reads_every_form() {
        for text in [
            "2026-03-02 15:23:04.25+00",
            "2026-03-02 20:53:04.25+05:30",
            "2026-03-02 11:53:04.250 -0330",
            "2026-03-02 15:23:04.250 UTC",
            "2026-03-02 10:23:04.250 EST",
            " 2026-03-02  16:23:04.250 CET\n",
            "2026-03-02T15:23:04.250000999Z",
            "2026-03-02t15:23:04.25z",
            "Mon Mar 02 16:23:04.25 2026 CET",
            "Mon 02 Mar 18:23:04.25 2026 +03",
            "02.03.2026 16:23:04.25 CET",
        ] {
            assert_eq!(utc(text), "2026-03-02 15:23:04.250000 UTC", "{text}");
            assert_eq!(parse(text).unwrap().note, None, "{text}");
        }
    }

    #[test]
    fn a_time_with_no_zone_is_local_and_says_so() {
        assert_eq!(utc("2026-07-01"), "2026-06-30 22:00:00.000000 UTC");
        assert_eq!(utc("2026-07-01 UTC"), "2026-07-01 00:00:00.000000 UTC");
        let note = parse("2026-03-02 16:23").unwrap().note.unwrap();
        assert!(note.ends_with("local zone: 2026-03-02 15:23:00 UTC"), "{note}");
    }

    #[test]
    fn the_repeated_hour_needs_its_zone() {
        assert!(parse("2026-10-25 02:30:00").unwrap_err().contains("twice or never"));
        assert_eq!(utc("2026-10-25 02:30:00 CEST"), "2026-10-25 00:30:00.000000 UTC");
        assert_eq!(utc("2026-10-25 02:30:00 CET"), "2026-10-25 01:30:00.000000 UTC");
    }

    #[test]
    fn refuses_what_it_would_have_to_guess() {
        let texts = ["", "yesterday", "03/02/2026 15:23:04", "2026-02-30", "2026-03-02 15:23 IST"];
        for text in texts.into_iter().chain(["2026-03-02 15:23+1:75", "2026-03-02 3:23 PM"]) {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
