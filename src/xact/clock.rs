//! From a time to the position of a commit: the one rule for every option that takes a time.

use std::ops::ControlFlow;

use crate::pg::{Lsn, Malformed, Timestamp};
use crate::rmgr::xact::{self, Xact};
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Pick, Record, RmgrId, ScanOptions, Step};

/// The first commit at or after a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FirstCommit {
    At(Lsn),
    /// The WAL given begins after the time, so it may be in older WAL. `found` is the first commit
    /// or break in the WAL given.
    MayPrecedeTheWal {
        found: Lsn,
    },
    /// It may be in the missing or damaged WAL that starts here.
    MayBeInBreak(Lsn),
    /// There is none. `latest` is the last time that the WAL holds.
    None {
        latest: Option<Timestamp>,
    },
}

struct TimedRecord {
    lsn: Lsn,
    time: Timestamp,
    is_commit: bool,
}

impl TimedRecord {
    fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        let timed = |time, is_commit| Some(Self { lsn: record.lsn(), time, is_commit });
        Ok(match record.rmgr() {
            RmgrId::XACT => match Xact::parse(record)? {
                Xact::Commit(commit) => timed(commit.time, true),
                _ => None,
            },
            RmgrId::XLOG => match Xlog::parse(record)? {
                Xlog::Checkpoint(checkpoint) => timed(checkpoint.time, false),
                _ => None,
            },
            _ => None,
        })
    }
}

/// Finds it by bisection, so little of the WAL before it is read.
pub(crate) fn first_commit_since(
    wal: &Wal,
    time: Timestamp,
    options: &ScanOptions,
) -> Result<FirstCommit, wal::Error> {
    let start = wal::seek(wal, time, xact::completion_time)?;
    // initdb starts the WAL in segment 1, so nothing precedes that one.
    let mut lacks_older_wal =
        start == wal::extent(wal).start && start > Lsn(wal.identity().segment_size);
    let (mut first_break, mut found, mut latest) = (None, None, None);
    let options = ScanOptions { progress: None, ..options.clone() };
    wal::scan(wal, start..Lsn::MAX, &options, &Pick(TimedRecord::of), |step| {
        match step {
            Step::Break(broken) => first_break = first_break.or(Some(broken.start)),
            Step::Batch(records) => {
                for record in records {
                    if record.time < time {
                        // Whatever is missing before this record is too early as well.
                        (lacks_older_wal, first_break) = (false, None);
                        latest = latest.max(Some(record.time));
                    } else if record.is_commit {
                        found = Some(record.lsn);
                        return ControlFlow::Break(());
                    }
                }
            }
        }
        ControlFlow::Continue(())
    })?;
    Ok(match (found, first_break) {
        (None, _) => FirstCommit::None { latest },
        (Some(found), _) if lacks_older_wal => {
            FirstCommit::MayPrecedeTheWal { found: first_break.unwrap_or(found) }
        }
        (Some(_), Some(start)) => FirstCommit::MayBeInBreak(start),
        (Some(found), None) => FirstCommit::At(found),
    })
}
