//! The search backwards from the target for a restart point.

use crate::pg::{Layout, Lsn};
use crate::rewind::request::Request;
use crate::rewind::snapshot_builder::{Build, BuilderEvent, Flaw, Trace, flaw};
use crate::wal;
use crate::xact::{Backward, Blocked, Running};

/// Why there is no restart point.
#[derive(Clone, Debug)]
pub(crate) struct DeadEnd {
    /// What stopped the search, and how far back it got.
    pub(crate) blocked: Blocked,
    pub(crate) reached: Lsn,
    /// What is wrong with the earliest record from which a slot is consistent in time, if any is.
    pub(crate) flaw: Option<Flaw>,
}

pub(super) struct RestartSearch<'a> {
    backward: Backward<'a, BuilderEvent>,
    layout: &'static Layout,
    events_traced: usize,
    trace: Trace,
    nearest: Option<Running>,
    last_flaw: Option<Flaw>,
}

impl<'a> RestartSearch<'a> {
    /// `after` are the records past the target that still come before anything to be delivered.
    pub(super) fn new(request: &Request<'a>, target: Lsn, after: Vec<Running>) -> Self {
        Self {
            backward: Backward::new(request.wal, target + 1, request.max_segments, request.options),
            layout: request.wal.identity().layout,
            events_traced: 0,
            trace: Trace::new(target, after),
            nearest: None,
            last_flaw: None,
        }
    }

    /// The next earlier restart point that is right for changes from `first_change` on.
    pub(super) fn next(&mut self, first_change: Lsn) -> Result<Option<Build>, wal::Error> {
        while let Some(event) = self.backward.nth(self.events_traced)? {
            self.events_traced += 1;
            self.trace.prepend(event);
            let BuilderEvent::Running(running) = event else { continue };
            self.nearest.get_or_insert(running);
            if let Some(build) = self.trace.build()
                && self.accepts(build, first_change)
            {
                return Ok(Some(build));
            }
        }
        Ok(None)
    }

    /// Whether the restart point found last is right for changes from `first_change` on.
    pub(super) fn accepts(&mut self, build: Build, first_change: Lsn) -> bool {
        self.last_flaw = flaw(&self.trace, build, first_change, self.layout);
        self.last_flaw.is_none()
    }

    pub(super) fn nearest(&self) -> Option<Running> {
        self.nearest
    }

    /// The records seen so far, in order.
    pub(super) fn running(&self) -> impl Iterator<Item = Running> {
        self.trace.running()
    }

    pub(super) fn dead_end(&self) -> Option<DeadEnd> {
        let (blocked, reached) = (self.backward.blocked()?.clone(), self.backward.reached());
        Some(DeadEnd { blocked, reached, flaw: self.last_flaw })
    }
}
