//! The committed changes, by subject and period.
//!
//! Many busy tables and much DDL would give a sum for each pair of them. So when the sums become
//! many, neighbouring periods are joined. That is never wrong, but a longer sum reads more catalog
//! rows, and the earliest safe target may come out later.

use rustc_hash::FxHashMap;

use super::delivery::{Delivery, Subject, Totals};
use crate::catalog::Period;
use crate::pg::Xid;

/// Up to this many sums, every period has its own.
const FEW_ENOUGH: usize = 50_000;

#[derive(Default)]
pub(super) struct Sums {
    totals: FxHashMap<(Subject, Period, Option<Xid>), Totals>,
    /// For [`Period::coarsened`].
    bits: u32,
    /// How many sums the last joining left.
    joined_len: usize,
}

impl Sums {
    #[inline]
    pub(super) fn add(&mut self, period: Period, delivery: Delivery) {
        self.insert(period, delivery);
        if self.totals.len() > FEW_ENOUGH.max(self.joined_len + self.joined_len / 2) {
            self.join();
        }
    }

    #[inline]
    fn insert(&mut self, period: Period, Delivery { subject, writer, totals }: Delivery) {
        // A transaction that changes the catalog is looked at only where its sum begins and ends.
        let period = if writer.is_none() { period.coarsened(self.bits) } else { period };
        let sum = self.totals.entry((subject, period, writer));
        sum.and_modify(|sum| sum.add(totals)).or_insert(totals);
    }

    #[cold]
    fn join(&mut self) {
        self.bits = (self.bits + 1).min(u32::BITS - 1);
        for ((subject, period, writer), totals) in std::mem::take(&mut self.totals) {
            self.insert(period, Delivery { subject, writer, totals });
        }
        self.joined_len = self.totals.len();
    }

    pub(super) fn into_deliveries(self) -> Vec<Delivery> {
        let delivery = |((subject, _, writer), totals)| Delivery { subject, writer, totals };
        self.totals.into_iter().map(delivery).collect()
    }
}
