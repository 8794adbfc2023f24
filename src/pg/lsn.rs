//! Positions in the WAL.

use std::fmt;
use std::ops::Add;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// A log sequence number: a byte position in the WAL.
///
/// It prints as `pg_lsn` does. It parses from that form, or from the decimal integer that
/// Debezium stores.
///
/// ```
/// let lsn: walscan::Lsn = "8/b0814ac0".parse()?;
/// assert_eq!(lsn.to_string(), "8/B0814AC0");
/// assert_eq!(lsn, "37321001664".parse()?);
/// # Ok::<(), walscan::ParseLsnError>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Lsn(pub u64);

impl Lsn {
    /// Before every record.
    pub(crate) const MIN: Self = Self(0);
    /// After every record.
    pub(crate) const MAX: Self = Self(u64::MAX);

    /// `None` for the 0/0 that PostgreSQL stores where there is no position.
    pub(crate) fn if_valid(self) -> Option<Self> {
        (self != Self::MIN).then_some(self)
    }

    /// The bytes of WAL since `earlier`, or 0 if it is not earlier.
    pub(crate) fn bytes_since(self, earlier: Self) -> u64 {
        self.0.saturating_sub(earlier.0)
    }

    pub(crate) fn round_down(self, unit: u64) -> Self {
        Self(self.0 - self.0 % unit)
    }

    pub(crate) fn round_up(self, unit: u64) -> Self {
        self.0.checked_next_multiple_of(unit).map_or(Self::MAX, Self)
    }
}

impl Add<u64> for Lsn {
    type Output = Self;

    fn add(self, bytes: u64) -> Self {
        Self(self.0.saturating_add(bytes))
    }
}

impl fmt::Display for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{:X}/{:X}", self.0 >> 32, self.0 as u32))
    }
}

impl fmt::Debug for Lsn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The text given is not an LSN.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "not an LSN; write two hexadecimal numbers around a slash, as in 8/B0814AC0, or one decimal integer"
)]
#[non_exhaustive]
pub struct ParseLsnError;

impl FromStr for Lsn {
    type Err = ParseLsnError;

    fn from_str(text: &str) -> Result<Self, ParseLsnError> {
        // The standard parsers accept a sign, which no LSN has.
        if text.contains('+') {
            return Err(ParseLsnError);
        }
        let half = |digits| u32::from_str_radix(digits, 16).map_err(|_| ParseLsnError);
        let text = text.trim();
        match text.split_once('/') {
            Some((high, low)) => Ok(Self(u64::from(half(high)?) << 32 | u64::from(half(low)?))),
            None => text.parse().map(Self).map_err(|_| ParseLsnError),
        }
    }
}

impl Serialize for Lsn {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Lsn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parses_every_spelling() {
        for text in ["8/B0814AC0", "8/b0814ac0", "00000008/B0814AC0", " 37321001664\n"] {
            assert_eq!(text.parse(), Ok(Lsn(0x8_B081_4AC0)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_not_an_lsn() {
        for text in ["", "8/", "/1", "8/G", "1/2/3", "+8/1", "-1", "B0814AC0", "1/100000000"] {
            assert_eq!(text.parse::<Lsn>(), Err(ParseLsnError), "{text}");
        }
    }
}
