//! Points in time as the server records them.

use std::fmt;

use serde::{Serialize, Serializer};

/// Microseconds since 2000-01-01 00:00:00 UTC (`TimestampTz`).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Timestamp(pub(crate) i64);

const POSTGRES_EPOCH_UNIX_MICROS: i64 = 946_684_800_000_000;

impl Timestamp {
    /// Converts a `pg_time_t`, which checkpoints and the control file use.
    pub(crate) fn from_unix_seconds(seconds: i64) -> Self {
        Self(seconds.saturating_mul(1_000_000).saturating_sub(POSTGRES_EPOCH_UNIX_MICROS))
    }

    /// `None` outside the years -9999 to 9999.
    pub(crate) fn to_jiff(self) -> Option<jiff::Timestamp> {
        jiff::Timestamp::from_microsecond(self.0.checked_add(POSTGRES_EPOCH_UNIX_MICROS)?).ok()
    }

    /// The date and time in UTC. `None` outside the years 0 to 9999.
    #[inline]
    pub(crate) fn to_civil(self) -> Option<jiff::civil::DateTime> {
        Some(jiff::tz::Offset::UTC.to_datetime(self.to_jiff()?)).filter(|time| time.year() >= 0)
    }

    fn write(self, f: &mut fmt::Formatter<'_>, pattern: &str) -> fmt::Result {
        match self.to_jiff() {
            Some(time) => write!(f, "{}", time.strftime(pattern)),
            None => write!(f, "{} microseconds after 2000", self.0),
        }
    }
}

impl From<jiff::Timestamp> for Timestamp {
    fn from(time: jiff::Timestamp) -> Self {
        Self(time.as_microsecond() - POSTGRES_EPOCH_UNIX_MICROS)
    }
}

/// Prints whole seconds in UTC, or microseconds with `{:#}`.
impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if f.alternate() {
            self.write(f, "%Y-%m-%d %H:%M:%S%.6f UTC")
        } else {
            self.write(f, "%Y-%m-%d %H:%M:%S UTC")
        }
    }
}

/// Serializes as RFC 3339.
impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&fmt::from_fn(|f| self.write(f, "%Y-%m-%dT%H:%M:%S%.6fZ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_in_utc() {
        let time = Timestamp(86_400_000_001);
        assert_eq!(time.to_string(), "2000-01-02 00:00:00 UTC");
        assert_eq!(format!("{time:#}"), "2000-01-02 00:00:00.000001 UTC");
        assert_eq!(serde_json::to_string(&time).unwrap(), "\"2000-01-02T00:00:00.000001Z\"");
    }
}
