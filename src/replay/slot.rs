//! The slot as the consumer sees it: one whose position is the target, and not the real slot's.
//!
//! Like a real slot it moves only when the consumer confirms. Sending a range does not use it up,
//! which Debezium relies on: it starts once to find its place, and again to read.

use std::sync::atomic::{AtomicU64, Ordering};

use super::protocol::copy::Feedback;
use crate::pg::Lsn;

pub(super) struct RewoundSlot {
    target: Option<Lsn>,
    confirmed: AtomicU64,
}

/// Where a stream starts, and why there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StartPosition {
    Target(Lsn),
    /// The consumer asked for this, and there is no target or an earlier one.
    Asked(Lsn),
    /// The consumer confirmed this on an earlier connection.
    Confirmed(Lsn),
}

impl StartPosition {
    pub(crate) fn lsn(self) -> Lsn {
        let (Self::Target(lsn) | Self::Asked(lsn) | Self::Confirmed(lsn)) = self;
        lsn
    }
}

impl RewoundSlot {
    pub(super) fn new(target: Option<Lsn>) -> Self {
        Self { target, confirmed: AtomicU64::new(0) }
    }

    /// The latest of the three positions, as in `CreateDecodingContext`.
    pub(super) fn start(&self, asked: Option<Lsn>) -> Option<StartPosition> {
        let confirmed = self.confirmed().map(StartPosition::Confirmed);
        let starts =
            [confirmed, asked.map(StartPosition::Asked), self.target.map(StartPosition::Target)];
        starts.into_iter().flatten().max_by_key(|start| start.lsn())
    }

    pub(super) fn confirmed(&self) -> Option<Lsn> {
        Lsn(self.confirmed.load(Ordering::Relaxed)).if_valid()
    }

    pub(super) fn confirm(&self, lsn: Lsn) {
        self.confirmed.fetch_max(lsn.0, Ordering::Relaxed);
    }
}

/// Keeps from the real slot every position that is behind it. Servers before the minor releases of
/// May 2025 would move it back, and it would then decode with catalog rows that it has let go.
pub(super) struct FeedbackFilter {
    real_position: Lsn,
}

impl FeedbackFilter {
    pub(super) fn new(real_position: Lsn) -> Self {
        Self { real_position }
    }

    pub(super) fn apply(&mut self, feedback: Feedback) -> Feedback {
        let keep = |position: Option<Lsn>| position.filter(|&lsn| lsn >= self.real_position);
        let kept = Feedback {
            written: keep(feedback.written),
            flushed: keep(feedback.flushed),
            applied: keep(feedback.applied),
            wants_reply: feedback.wants_reply,
        };
        self.real_position = kept.flushed.unwrap_or(self.real_position);
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_position_wins() {
        let slot = RewoundSlot::new(Some(Lsn(20)));
        assert_eq!(slot.start(None), Some(StartPosition::Target(Lsn(20))));
        assert_eq!(slot.start(Some(Lsn(30))), Some(StartPosition::Asked(Lsn(30))));
        assert_eq!(slot.start(Some(Lsn(20))), Some(StartPosition::Target(Lsn(20))));
        slot.confirm(Lsn(40));
        slot.confirm(Lsn(25));
        assert_eq!(slot.start(Some(Lsn(30))), Some(StartPosition::Confirmed(Lsn(40))));
        assert_eq!(RewoundSlot::new(None).start(None), None);
    }

    #[test]
    fn the_real_slot_never_hears_of_a_position_behind_it() {
        let mut filter = FeedbackFilter::new(Lsn(50));
        let heard = [49, 50, 70, 60, 70].map(|lsn| {
            filter.apply(Feedback { flushed: Some(Lsn(lsn)), ..Feedback::default() }).flushed
        });
        assert_eq!(heard, [None, Some(Lsn(50)), Some(Lsn(70)), None, Some(Lsn(70))]);
    }
}
