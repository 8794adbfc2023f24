//! `timeline-diverged`: a consumer may have had commits from the old primary that the new one lacks.

use std::ops::ControlFlow;

use crate::pg::Lsn;
use crate::rewind::Error;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, LostCommit, Severity};
use crate::rmgr::xact::Xact;
use crate::wal::{self, Pick, Record, RmgrId, Step};

/// An old primary that was left running may have millions, which are counted but not listed.
const MOST_LISTED: usize = 1000;

pub(super) fn check(evidence: &Evidence<'_>) -> Result<Vec<Finding>, Error> {
    let request = evidence.request;
    let selection = &evidence.selection;
    let commits = Pick(|record: &Record<'_>| {
        if record.rmgr() != RmgrId::XACT {
            return Ok(None);
        }
        let Xact::Commit(commit) = Xact::parse(record)? else { return Ok(None) };
        let is_ours = commit.database.is_none_or(|database| selection.has_database(database));
        Ok(is_ours.then_some(LostCommit { lsn: record.lsn(), xid: commit.xid, time: commit.time }))
    });
    let mut findings = Vec::new();
    for fork in request.wal.forks() {
        let Ok(parent) = request.archive.follow(Some(fork.parent)) else { continue };
        if wal::extent(&parent).end <= evidence.window_start.max(fork.lsn) {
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
        let Some(first) = listed.first().filter(|_| end.lsn >= evidence.window_start) else {
            continue;
        };
        let message = format!(
            "timeline {} has {count} commit{} past {}, where timeline {} left it, the first by xid {} at {}; \
             a consumer may hold rows that this history does not",
            fork.parent,
            if count == 1 { "" } else { "s" },
            fork.lsn,
            fork.child,
            first.xid,
            first.time
        );
        let mut hint = format!(
            "see those rows with walscan changes --timeline {} --start {}",
            fork.parent, fork.lsn
        );
        if evidence.target > fork.lsn {
            hint += &format!(
                "; if the target is a position on that timeline, rewind to {} instead",
                fork.lsn
            );
        }
        let finding = Finding::new(Code::TimelineDiverged, Severity::Warning, message)
            .at(fork.lsn)
            .hint(hint);
        findings.push(Finding {
            xid: Some(first.xid),
            time: Some(first.time),
            transactions: Some(listed),
            ..finding
        });
    }
    Ok(findings)
}
