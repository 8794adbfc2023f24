//! The commits that an older timeline has after a newer one forked from it.

use std::ops::ControlFlow;

use crate::catalog::Selection;
use crate::pg::Lsn;
use crate::rewind::finding::LostCommit;
use crate::rewind::request::Request;
use crate::rmgr::xact::Xact;
use crate::source::Branch;
use crate::wal::{self, Pick, Record, RmgrId, Step};

/// An old primary that was left running may have millions, which are counted but not listed.
const MOST_LISTED: usize = 1000;

/// The commits past a fork on its parent timeline, in the chosen databases.
pub(crate) struct Divergence {
    pub(crate) fork: Branch,
    pub(crate) count: usize,
    /// The first of them. Never empty.
    pub(crate) listed: Vec<LostCommit>,
}

/// Leaves out the parent timelines that end before `since`.
pub(super) fn divergences(
    request: &Request<'_>,
    selection: &Selection,
    since: Lsn,
) -> Result<Vec<Divergence>, wal::Error> {
    let commits = Pick(|record: &Record<'_>| {
        if record.rmgr() != RmgrId::XACT {
            return Ok(None);
        }
        let Xact::Commit(commit) = Xact::parse(record)? else { return Ok(None) };
        let is_ours = commit.database.is_none_or(|database| selection.has_database(database));
        Ok(is_ours.then_some(LostCommit {
            lsn: record.lsn(),
            end: record.end(),
            xid: commit.xid,
            time: commit.time,
        }))
    });
    let mut divergences = Vec::new();
    for &fork in request.wal.forks() {
        let Ok(parent) = request.archive.follow(Some(fork.parent)) else { continue };
        if wal::extent(&parent).end <= since.max(fork.lsn) {
            continue;
        }
        let (mut listed, mut count) = (Vec::new(), 0);
        let end = wal::scan(&parent, fork.lsn..Lsn::MAX, request.options, &commits, |step| {
            if let Step::Batch(commits) = step {
                count += commits.len();
                listed.extend(commits.into_iter().take(MOST_LISTED - listed.len()));
            }
            ControlFlow::Continue(())
        })?;
        if count > 0 && end.lsn >= since {
            divergences.push(Divergence { fork, count, listed });
        }
    }
    Ok(divergences)
}
