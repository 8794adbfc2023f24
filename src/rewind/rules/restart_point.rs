//! `no-restart-point`: no running-xacts record in the WAL given is one that the slot can start at.

use super::continuity;
use crate::pg::Lsn;
use crate::rewind::evidence::{DeadEnd, Evidence};
use crate::rewind::finding::{Code, Finding, Severity};
use crate::rewind::snapshot_builder::{Flaw, FlawKind};
use crate::wal;
use crate::xact::Blocked;

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some(DeadEnd { blocked, reached, flaw }) = &evidence.dead_end else { return Vec::new() };
    let (wal, target) = (evidence.request.wal, evidence.target);
    let wal_start = wal::extent(wal).start;
    let first = evidence.running.iter().find(|running| running.lsn >= *reached);
    let message = match (flaw, evidence.nearest.and(first)) {
        _ if target < wal_start && evidence.has_no_older_wal => {
            format!("the target is before the cluster's first WAL, which starts at {wal_start}")
        }
        _ if target < wal_start => {
            format!("the target is older than the WAL given, which starts at {wal_start}")
        }
        (Some(flaw), _) => explain(flaw),
        (None, Some(first)) => format!(
            "a slot that restarts anywhere from {reached} on is still building its snapshot at the \
             target, and would skip commits; transaction {} was already running at the first \
             running-xacts record",
            first.oldest
        ),
        (None, None) => {
            format!("there is no running-xacts record between {reached} and the target")
        }
    };
    let older = || {
        let segment_size = wal.identity().segment_size;
        let newest_missing = Lsn(wal_start.0.saturating_sub(1));
        // No cluster has a segment 0.
        let oldest_missing = target.max(Lsn(segment_size)).min(newest_missing);
        let count = wal_start.bytes_since(oldest_missing).div_ceil(segment_size).max(1);
        format!(
            "add older WAL: at least {count} more segment{}, back to {}",
            if count == 1 { "" } else { "s" },
            wal.segment_name(oldest_missing)
        )
    };
    let mut hint = match blocked {
        Blocked::StartOfWal if evidence.has_no_older_wal => {
            "choose a later target, since this cluster has no older WAL".to_owned()
        }
        Blocked::StartOfWal => older(),
        Blocked::SegmentLimit => "raise --max-segments, or set it to 0".to_owned(),
        Blocked::Break(broken) => broken.remedy().to_owned(),
    };
    // A builder that restarts after the flaw's commit is not affected by it.
    let usable_from = flaw.map_or(*reached, |flaw| flaw.commit);
    let later = evidence.running.iter().filter(|running| running.lsn >= usable_from);
    let mut consistent =
        later.map_while(|running| Some(evidence.build_from(running.lsn)?.consistent));
    let earliest = consistent.find(|&lsn| lsn > target);
    if let (Some(earliest), None) = (earliest, flaw) {
        hint += &format!("; the earliest target with a restart point in this WAL is {earliest}");
    }
    let finding = Finding::new(Code::NoRestartPoint, Severity::Blocker, message);
    let finding = Finding {
        xid: flaw.map(|flaw| flaw.xid),
        commit_lsn: flaw.map(|flaw| flaw.commit),
        ..finding
    };
    let mut findings = vec![finding.at(target).hint(hint).cleared_from(earliest)];
    // Later breaks are met, and reported, by the scan itself.
    if let Blocked::Break(broken) = blocked
        && !continuity::breaks(evidence)
            .any(|met| met.resume == broken.resume || met.start <= target)
    {
        findings.push(continuity::finding(evidence, broken));
    }
    findings
}

fn explain(&Flaw { kind, restart, xid, commit }: &Flaw) -> String {
    let harm = match kind {
        FlawKind::Overlooked => "and so misread the rows that it delivers".to_owned(),
        FlawKind::LostByRestoring(lsn) => format!(
            "if it restores a snapshot saved at {lsn}, and then save wrong snapshots, from which it \
             or any other slot could silently get wrong columns"
        ),
    };
    format!(
        "no restart point in the WAL given is usable: a slot that restarts at {restart} would miss the \
         catalog changes of transaction {xid} (committed at {commit}) {harm}"
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Xid;
    use crate::rewind::cleared::Cleared;
    use crate::rewind::rules::demo::{TARGET, with_evidence};

    /// The finding if the search had stopped at the nearest running-xacts record.
    fn stopped(blocked: Blocked, flaw: Option<FlawKind>) -> Finding {
        with_evidence("orders", |evidence| {
            assert!(check(evidence).is_empty());
            let reached = evidence.nearest.unwrap().lsn;
            let flaw =
                flaw.map(|kind| Flaw { kind, restart: reached, xid: Xid(7), commit: TARGET });
            evidence.dead_end = Some(DeadEnd { blocked, reached, flaw });
            check(evidence).remove(0)
        })
    }

    #[test]
    fn a_search_that_stops_too_soon_names_the_remedy_and_a_later_target() {
        let finding = stopped(Blocked::SegmentLimit, None);
        assert!(finding.message.contains("would skip commits"));
        assert!(finding.hint.unwrap().starts_with("raise --max-segments"));
        assert!(Cleared::From(TARGET) < finding.cleared && finding.cleared < Cleared::Never);
    }

    #[test]
    fn a_lost_catalog_change_is_named_with_whom_it_would_harm() {
        let overlooked = stopped(Blocked::StartOfWal, Some(FlawKind::Overlooked));
        let saved = stopped(Blocked::StartOfWal, Some(FlawKind::LostByRestoring(TARGET)));
        assert_eq!((overlooked.xid, saved.xid), (Some(Xid(7)), Some(Xid(7))));
        assert!(saved.message.contains("other slot") && !overlooked.message.contains("other slot"));
        assert!(saved.hint.unwrap().starts_with("add older WAL"));
    }
}
