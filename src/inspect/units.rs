//! Numbers, sizes and ages as a person reads them.

use std::fmt;

use serde::Serialize;

use crate::pg::{Append, Timestamp};

/// `1,204`
pub(crate) fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

/// `1 segment`, `1,204 segments`
pub(crate) fn count_of(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}

/// `38 MB`, in the units of `pg_size_pretty`, which are powers of 1024.
pub(crate) fn size(bytes: u64) -> String {
    let mut text = Vec::new();
    append_size(&mut text, bytes);
    text.into_iter().map(char::from).collect()
}

pub(crate) fn append_size(out: &mut Vec<u8>, bytes: u64) {
    let (mut value, mut unit) = (bytes as f64, " B");
    for larger in [" kB", " MB", " GB", " TB", " PB"] {
        if value < 1023.5 {
            break;
        }
        (value, unit) = (value / 1024.0, larger);
    }
    if value < 9.95 && bytes >= 1024 {
        let tenths = (value * 10.0).round_ties_even() as u8;
        out.extend_from_slice(&[b'0' + tenths / 10, b'.', b'0' + tenths % 10]);
    } else {
        out.integer(value.round_ties_even() as u64);
    }
    out.text(unit);
}

/// A length of time, in whole seconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Age(pub(crate) u64);

impl Age {
    /// Zero if the clocks have it that `earlier` is the later one.
    pub(crate) fn between(earlier: Timestamp, later: Timestamp) -> Self {
        Self((later.0.saturating_sub(earlier.0) / 1_000_000).try_into().unwrap_or(0))
    }

    pub(crate) fn before(self, time: Timestamp) -> Timestamp {
        Timestamp(time.0.saturating_sub_unsigned(self.0.saturating_mul(1_000_000)))
    }
}

/// Prints its two largest units, rounded down: `2d 3h`, `6h`, `4m 10s`.
impl fmt::Display for Age {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const UNITS: [(u64, char); 4] = [(86_400, 'd'), (3600, 'h'), (60, 'm'), (1, 's')];
        let Some(pair) = UNITS.windows(2).find(|pair| self.0 >= pair[0].0) else {
            return write!(f, "{}s", self.0);
        };
        let [(large, large_name), (small, small_name)] = [pair[0], pair[1]];
        write!(f, "{}{large_name}", self.0 / large)?;
        match self.0 % large / small {
            0 => Ok(()),
            rest => write!(f, " {rest}{small_name}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_keep_two_digits_or_more() {
        let sizes = [0, 1023, 1536, 10_230, 38 << 20, (1 << 30) - 1].map(size);
        assert_eq!(sizes, ["0 B", "1023 B", "1.5 kB", "10 kB", "38 MB", "1.0 GB"]);
    }

    #[test]
    fn ages_keep_two_units_and_never_round_up() {
        let ages = [0, 59, 250, 21_600, 21_599, 183_660].map(|seconds| Age(seconds).to_string());
        assert_eq!(ages, ["0s", "59s", "4m 10s", "6h", "5h 59m", "2d 3h"]);
    }
}
