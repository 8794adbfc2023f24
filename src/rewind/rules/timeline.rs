//! `timeline-diverged`: a consumer may have had commits from the old primary that the new one lacks.

use std::ops::ControlFlow;

use crate::catalog::Selection;
use crate::pg::{Lsn, Malformed};
use crate::rewind::Error;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, LostCommit, Severity};
use crate::rmgr::xact::Xact;
use crate::wal::{self, Record, Reducer, RmgrId, Step};

/// An old primary that was left running may have millions, which are counted but not listed.
const MOST_LISTED: usize = 1000;

pub(super) fn check(evidence: &Evidence<'_>) -> Result<Vec<Finding>, Error> {
    let request = evidence.request;
    let mut findings = Vec::new();
    for fork in request.wal.forks() {
        let Ok(parent) = request.archive.follow(Some(fork.parent)) else { continue };
        if wal::extent(&parent).end <= evidence.window_start.max(fork.lsn) {
            continue;
        }
        let (mut listed, mut count) = (Vec::new(), 0);
        let end = wal::scan(
            &parent,
            fork.lsn..Lsn::MAX,
            request.options,
            &Commits(&evidence.selection),
            |step| {
                if let Step::Batch(commits) = step {
                    count += commits.len();
                    listed.extend(commits.into_iter().take(MOST_LISTED - listed.len()));
                }
                ControlFlow::Continue(())
            },
        )?;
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

struct Commits<'a>(&'a Selection);

impl Reducer for Commits<'_> {
    type Batch = Vec<LostCommit>;

    fn begin(&self) -> Self::Batch {
        Vec::new()
    }

    fn visit(&self, commits: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        if record.rmgr() == RmgrId::XACT
            && let Xact::Commit(commit) = Xact::parse(record)?
            && commit.database.is_none_or(|database| self.0.has_database(database))
        {
            commits.push(LostCommit { lsn: record.lsn(), xid: commit.xid, time: commit.time });
        }
        Ok(())
    }
}
