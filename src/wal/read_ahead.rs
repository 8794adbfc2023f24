//! Fetching the segments that a scan is about to read.
//!
//! Many scans are searches that end in their first segment, and each fetch costs time and money. So
//! such a scan gets ahead by no more segments than it has finished.

use std::collections::VecDeque;
use std::thread::{Builder, Scope};

use crate::pg::Lsn;
use crate::source::Segment;

pub(super) struct ReadAhead<'scope, 'wal, I> {
    scope: &'scope Scope<'scope, 'wal>,
    /// The scan's segments that have not been asked for.
    upcoming: I,
    width: usize,
    /// The ends of those that have, and that the scan has not finished.
    asked: VecDeque<Lsn>,
    /// How many it may ask for at once, for now.
    allowed: usize,
}

impl<'scope, 'wal, I: Iterator<Item = &'wal Segment>> ReadAhead<'scope, 'wal, I> {
    /// `width` is how many may be fetched at once, or 0 if all the segments are local.
    pub(super) fn new(
        scope: &'scope Scope<'scope, 'wal>,
        upcoming: I,
        width: usize,
        is_search: bool,
    ) -> Self {
        let allowed = if is_search { 1 } else { width };
        Self { scope, upcoming, width, asked: VecDeque::new(), allowed }
    }

    /// The scan has got to `position`. Returns how far its workers may now read.
    pub(super) fn advance(&mut self, position: Lsn) -> Lsn {
        if self.width == 0 {
            return Lsn::MAX;
        }
        while self.asked.pop_front_if(|end| *end <= position).is_some() {
            self.allowed += 1;
        }
        while self.asked.len() < self.width.min(self.allowed) {
            let Some(segment) = self.upcoming.next() else { return Lsn::MAX };
            self.asked.push_back(segment.end());
            // With no thread to spare, the worker that reads the segment fetches it.
            let _ = Builder::new().spawn_scoped(self.scope, || segment.prefetch());
        }
        self.asked.back().copied().unwrap_or(Lsn::MAX)
    }
}
