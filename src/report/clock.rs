//! From a position to a time, by the few records that hold one.

use crate::pg::{Lsn, Timestamp};

/// Past this many, every other reading is dropped.
const MOST_READINGS: usize = 1 << 18;

/// In the order of their positions.
#[derive(Default)]
pub(super) struct Clock(Vec<(Lsn, Timestamp)>);

impl Clock {
    pub(super) fn note(&mut self, lsn: Lsn, time: Timestamp) {
        if self.0.len() == MOST_READINGS {
            self.0 = self.0.iter().copied().step_by(2).collect();
        }
        self.0.push((lsn, time));
    }

    /// A time by which the record at `lsn` had been written.
    pub(super) fn after(&self, lsn: Lsn) -> Option<Timestamp> {
        // Nearly every transaction began within the last few.
        const RECENT: usize = 8;
        let recent = &self.0[self.0.len().saturating_sub(RECENT)..];
        let readings = if recent.first()?.0 < lsn { recent } else { &self.0 };
        Some(readings.get(readings.partition_point(|&(at, _)| at < lsn))?.1)
    }

    /// The last time that is known before `lsn`, or else the first after it.
    pub(super) fn before(&self, lsn: Lsn) -> Option<Timestamp> {
        Some(self.0.get(self.0.partition_point(|&(at, _)| at < lsn).saturating_sub(1))?.1)
    }
}
