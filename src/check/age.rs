//! From a target to the time that it reaches back to.

use std::ops::ControlFlow;

use crate::inspect::times::{self, Reading};
use crate::pg::{Lsn, Malformed, Timestamp};
use crate::source::Wal;
use crate::wal::{self, Record, ScanOptions, Step};
use crate::xact::{Backward, Sought};

#[derive(Clone, Copy)]
struct CommitTime(Timestamp);

impl Sought for CommitTime {
    #[inline]
    fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        Ok(Reading::of(record)?.filter(|it| it.is_commit).map(|commit| Self(commit.time)))
    }
}

/// The earliest time from which every commit is known to be at `target` or later. On an idle
/// database that is long before the next commit. `None` if no record shows a time.
pub(super) fn time_reached(
    wal: &Wal,
    target: Lsn,
    options: &ScanOptions,
) -> Result<Option<Timestamp>, wal::Error> {
    let mut backward = Backward::new(wal, target, None, options);
    if let Some(CommitTime(time)) = backward.nth(0)? {
        return Ok(Some(Timestamp(time.0.saturating_add(1))));
    }
    // The commits that are not in this WAL came before every time that it shows.
    let (start, mut first) = (backward.reached(), None);
    times::readings(wal, start..Lsn::MAX, options, |step| match step {
        Step::Batch(reading) if reading.lsn >= start => {
            first = first.into_iter().chain([reading.time]).min();
            if reading.is_commit { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        }
        Step::Batch(_) | Step::Break(_) => ControlFlow::Continue(()),
    })?;
    Ok(first)
}
