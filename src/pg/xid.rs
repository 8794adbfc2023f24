//! Transaction ids.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A 32-bit transaction id.
///
/// It has no `Ord`, because ids wrap around: use [`Xid::precedes`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Xid(pub u32);

impl Xid {
    pub(crate) const INVALID: Self = Self(0);
    const FIRST_NORMAL: u32 = 3;

    pub(crate) fn is_valid(self) -> bool {
        self != Self::INVALID
    }

    /// False for the invalid, bootstrap and frozen ids, which no running transaction has.
    pub(crate) fn is_normal(self) -> bool {
        self.0 >= Self::FIRST_NORMAL
    }

    /// Whether this id was assigned before `other`, as `TransactionIdPrecedes` decides it.
    pub fn precedes(self, other: Self) -> bool {
        if self.is_normal() && other.is_normal() {
            self.0.wrapping_sub(other.0).cast_signed() < 0
        } else {
            self.0 < other.0
        }
    }
}

impl fmt::Display for Xid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn order_survives_wraparound() {
        assert!(Xid(u32::MAX).precedes(Xid(3)));
        assert!(!Xid(3).precedes(Xid(u32::MAX)));
        assert!(!Xid(7).precedes(Xid(7)));
    }

    #[test]
    fn frozen_precedes_every_normal_id() {
        assert!(Xid(2).precedes(Xid(u32::MAX)));
    }
}
