//! `prepared-ddl`: before 16, a slot can lose DDL that was prepared across a restart of the server.
//!
//! The slot saves a snapshot at the shutdown checkpoint. Its `restart_lsn` may move there once it has
//! read the commit, if a transaction that began just after the restart is still open. If the consumer
//! reconnects then, the slot restores that snapshot, and nothing tells it that the commit changes the
//! catalog (see `snapshot_builder::saved`).

use crate::catalog::CommitPoint;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let findings = evidence.history.transactions().iter().filter_map(|xact| {
        let (first, commit) = (xact.first_write?, xact.outcome.commit_point());
        let mut stops =
            evidence.stops_across_ddl.iter().filter(|stop| xact.is_open_ddl_at(stop.lsn));
        let (stop, severity, hint) = match stops.clone().find(|it| it.followers_end >= commit) {
            Some(stop) => {
                let hint = "use the replay route, or rewind to a target well after that commit";
                (stop.lsn, Severity::Doubt, hint)
            }
            // What is yet to be written would do the same to any slot.
            None if commit == CommitPoint::Pending => {
                let hint = "finish that transaction before any client connects after a restart";
                (stops.next_back()?.lsn, Severity::Warning, hint)
            }
            None => return None,
        };
        let message = format!(
            "catalog changes {} were prepared across the server's restart at {stop}; if the \
             consumer reconnects soon after their commit, the slot may miss them, and fail or \
             silently give wrong rows",
            when(first, xact.xid, xact.outcome)
        );
        let cleared = xact.outcome.commit().and_then(|it| evidence.transactions_whole_from(it.end));
        let finding = Finding::new(Code::PreparedDdl, severity, message);
        Some(finding.at(stop).by(xact.xid, xact.outcome).hint(hint).cleared_from(cleared))
    });
    findings.collect()
}
