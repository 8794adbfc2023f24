//! What the WAL proves about when it was written. Only commits, aborts and a few other records say.

use std::ops::{ControlFlow, Range};

use crate::pg::{Lsn, Malformed, Timestamp};
use crate::rmgr::xact::{self, Xact};
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Pick, Record, RmgrId, ScanOptions, Step};

/// All the WAL before `lsn` was written by `time`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reading {
    pub(crate) lsn: Lsn,
    pub(crate) time: Timestamp,
    pub(crate) is_commit: bool,
}

impl Reading {
    #[inline]
    pub(crate) fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        let lsn = record.lsn();
        Ok(match record.rmgr() {
            RmgrId::XACT => match Xact::parse(record)? {
                Xact::Commit(commit) => Some(Self { lsn, time: commit.time, is_commit: true }),
                Xact::Abort(abort) => Some(Self { lsn, time: abort.time, is_commit: false }),
                _ => None,
            },
            RmgrId::XLOG => match Xlog::parse(record)? {
                // Its time is that of its beginning, cut to whole seconds.
                Xlog::Checkpoint(checkpoint) => {
                    let time = Timestamp(checkpoint.time.0.saturating_add(1_000_000));
                    Some(Self { lsn: checkpoint.redo, time, is_commit: false })
                }
                _ => None,
            },
            _ => None,
        })
    }
}

/// Where the WAL passes a time.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Crossing {
    /// The last position that is known to be earlier. `None` if the WAL given shows none.
    pub(crate) before: Option<Lsn>,
    /// The first commit at or after the time, or a break that may hide it, or else the WAL's end.
    pub(crate) after: Lsn,
}

impl Crossing {
    /// Finds it by bisection, so little of the WAL before it is read.
    pub(crate) fn find(
        wal: &Wal,
        time: Timestamp,
        options: &ScanOptions,
    ) -> Result<Self, wal::Error> {
        let start = wal::seek(wal, time, xact::completion_time)?;
        let (mut before, mut breaks, mut commit) = (None, Vec::new(), None);
        let wal_start = wal::extent(wal).start;
        let end = readings(wal, start..Lsn::MAX, options, |step| {
            match step {
                Step::Break(broken) => breaks.push(broken),
                Step::Batch(reading) if reading.time < time => {
                    before = before.max(Some(reading.lsn).filter(|&lsn| lsn >= wal_start));
                }
                Step::Batch(reading) => commit = reading.is_commit.then_some(reading.lsn),
            }
            if commit.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        let may_hide_it = |it: &&wal::Break| it.resume.is_none_or(|resume| Some(resume) > before);
        let first_break = breaks.iter().find(may_hide_it).map(|broken| broken.start);
        Ok(Self { before, after: first_break.or(commit).unwrap_or(end.lsn) })
    }
}

/// Hands over each reading and each break, in order.
pub(crate) fn readings(
    wal: &Wal,
    range: Range<Lsn>,
    options: &ScanOptions,
    mut consume: impl FnMut(Step<Reading>) -> ControlFlow<()>,
) -> Result<wal::End, wal::Error> {
    let options = ScanOptions { progress: None, ..options.clone() };
    wal::scan(wal, range, &options, &Pick(Reading::of), |step| match step {
        Step::Batch(batch) => batch.into_iter().map(Step::Batch).try_for_each(&mut consume),
        Step::Break(broken) => consume(Step::Break(broken)),
    })
}
