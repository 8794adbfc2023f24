//! The point that a table is taken back to.

use std::ops::ControlFlow;

use super::error::Error;
use crate::pg::{Lsn, Malformed, Timestamp, Xid};
use crate::rmgr::xact::Xact;
use crate::source::Wal;
use crate::wal::{self, Pick, Record, RmgrId, ScanOptions, Step};
use crate::xact::{FirstCommit, first_commit_since};

/// Each is exclusive, as with `recovery_target_inclusive = off`.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Point {
    Lsn(Lsn),
    Time(Timestamp),
    /// The commit of this transaction, or of the one that this subtransaction is part of.
    Xid(Xid),
}

impl Point {
    /// The transactions that count are those whose commit record starts before the result.
    pub(super) fn resolve(self, wal: &Wal, options: &ScanOptions) -> Result<Lsn, Error> {
        match self {
            Self::Lsn(lsn) => Ok(lsn),
            Self::Time(time) => match first_commit_since(wal, time, options)? {
                FirstCommit::At(lsn) => Ok(lsn),
                FirstCommit::None { .. } => Err(Error::NoCommitSince(time)),
                _ => Err(Error::TimeIsMissing(time)),
            },
            Self::Xid(xid) => {
                let commit = |record: &Record<'_>| {
                    let is_it = record.rmgr() == RmgrId::XACT
                        && matches!(Xact::parse(record)?, Xact::Commit(commit)
                            if commit.xid == xid || commit.subxids.iter().any(|sub| sub == xid));
                    Ok(is_it.then(|| record.lsn()))
                };
                let found = search_back(wal, Lsn::MAX, options, commit, ControlFlow::Break)?;
                found.ok_or(Error::NoCommit(xid))
            }
        }
    }
}

/// Gives `take` what `pick` makes of the records before `end`, the latest first, until it breaks.
pub(super) fn search_back<T: Send, B>(
    wal: &Wal,
    end: Lsn,
    options: &ScanOptions,
    pick: impl Fn(&Record<'_>) -> Result<Option<T>, Malformed> + Sync,
    mut take: impl FnMut(T) -> ControlFlow<B>,
) -> Result<Option<B>, wal::Error> {
    let (whole, pick) = (wal::extent(wal), Pick(pick));
    let from = end.min(whole.end);
    let mut reached = from;
    while reached > whole.start {
        let (start, mut picked) = (wal::step_back(wal, from, reached), Vec::new());
        wal::scan(wal, start..reached, options, &pick, |step| {
            if let Step::Batch(batch) = step {
                picked.extend(batch);
            }
            ControlFlow::Continue(())
        })?;
        if let ControlFlow::Break(found) = picked.into_iter().rev().try_for_each(&mut take) {
            return Ok(Some(found));
        }
        reached = start;
    }
    Ok(None)
}
