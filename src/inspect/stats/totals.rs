//! A count of records and their bytes.

use std::iter::Sum;
use std::ops::{AddAssign, Sub};

use serde::Serialize;

use crate::wal::Record;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct RecordTotals {
    pub(crate) records: u64,
    /// The records' whole lengths: images included, page headers and padding not.
    pub(crate) bytes: u64,
    pub(crate) image_bytes: u64,
}

impl RecordTotals {
    #[inline]
    pub(super) fn of(record: &Record<'_>) -> Self {
        Self {
            records: 1,
            bytes: record.total_len().into(),
            image_bytes: record.image_len().into(),
        }
    }
}

impl AddAssign for RecordTotals {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.image_bytes += other.image_bytes;
    }
}

impl Sub for RecordTotals {
    type Output = Self;

    fn sub(self, part: Self) -> Self {
        Self {
            records: self.records - part.records,
            bytes: self.bytes - part.bytes,
            image_bytes: self.image_bytes - part.image_bytes,
        }
    }
}

impl Sum for RecordTotals {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}
