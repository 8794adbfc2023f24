//! The search backwards from the target for a restart point.

use std::collections::VecDeque;

use super::snapshot_builder::{Build, simulate};
use crate::pg::Lsn;
use crate::wal;
use crate::xact::{Backward, Blocked, Running};

pub(super) struct RestartSearch<'a> {
    backward: Backward<'a>,
    landmarks_tried: usize,
    /// From the earliest one tried to the last that comes in time.
    running: VecDeque<Running>,
    nearest: Option<Running>,
}

impl<'a> RestartSearch<'a> {
    /// `after` are the records past the target that still come before anything to be delivered.
    pub(super) fn new(backward: Backward<'a>, after: Vec<Running>) -> Self {
        Self { backward, landmarks_tried: 0, running: after.into(), nearest: None }
    }

    /// The next earlier record from which the builder is consistent in time.
    pub(super) fn next(&mut self) -> Result<Option<Build>, wal::Error> {
        while let Some(landmark) = self.backward.nth(self.landmarks_tried)? {
            self.landmarks_tried += 1;
            let Some(running) = landmark.running() else { continue };
            self.nearest.get_or_insert(running);
            self.running.push_front(running);
            if let Some(build) = simulate(self.running.iter().copied()) {
                return Ok(Some(build));
            }
        }
        Ok(None)
    }

    pub(super) fn nearest(&self) -> Option<Running> {
        self.nearest
    }

    /// The records seen so far, in order.
    pub(super) fn running(&self) -> impl Iterator<Item = Running> {
        self.running.iter().copied()
    }

    /// Why the search ended, and where.
    pub(super) fn blocked(&self) -> Option<(&Blocked, Lsn)> {
        Some((self.backward.blocked()?, self.backward.reached()))
    }
}
