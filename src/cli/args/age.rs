//! Lengths of time, as in `--warning 6h`.

use jiff::{Span, SpanRelativeTo};

use crate::inspect::units::Age;

/// A bare number is in seconds, as monitoring plugins have it, and a day has 24 hours.
pub(in crate::cli) fn parse_age(text: &str) -> Result<Age, &'static str> {
    let with_units = || {
        let span: Span = text.parse().ok()?;
        span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.as_secs().try_into().ok()
    };
    let seconds = text.parse::<u32>().ok().map(u64::from).or_else(with_units);
    seconds.map(Age).ok_or("not a length of time; write it like 90s, 30m, 6h or 2d")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_units_or_seconds() {
        let ages = ["90", "30m", "1h30m", "2d", "5min"].map(parse_age);
        assert_eq!(ages, [90, 1800, 5400, 172_800, 300].map(|seconds| Ok(Age(seconds))));
        for text in ["", "h", "-1h", "1 month", "6x", "99999999999999999999"] {
            assert!(parse_age(text).is_err(), "{text}");
        }
    }
}
