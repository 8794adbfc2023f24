//! `prepared-ddl`: before 16, a slot can lose DDL that was prepared across a restart of the server.
//!
//! The slot saves a snapshot at the shutdown checkpoint, and its `restart_lsn` may move there once it
//! has read the commit. If the consumer reconnects then, the slot restores that snapshot, and nothing
//! tells it that the commit changes the catalog (see `snapshot_builder::saved`).

use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Evidence { request, history, summary, .. } = evidence;
    if request.wal.identity().layout.saved_snapshots_list_open_ddl {
        return Vec::new();
    }
    let findings = history.transactions().iter().filter_map(|xact| {
        let first = xact.first_write()?;
        let since = first.max(evidence.start());
        let &stop = summary.stops.get(summary.stops.partition_point(|&stop| stop < since))?;
        (xact.outcome.commit_point() > stop).then(|| {
            let message = format!(
                "catalog changes {} were prepared across the server's restart at {stop}; if the \
                 consumer reconnects soon after their commit, the slot may miss them, and fail or \
                 silently give wrong rows",
                when(first, xact.xid, xact.outcome)
            );
            let commit = xact.outcome.commit();
            let cleared = commit.and_then(|commit| evidence.transactions_whole_from(commit.end));
            let finding = Finding::new(Code::PreparedDdl, Severity::Doubt, message);
            let hint = "use the replay route, or rewind to a target well after that commit";
            finding.at(stop).by(xact.xid, xact.outcome).hint(hint).cleared_from(cleared)
        })
    });
    findings.collect()
}
