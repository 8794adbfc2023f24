//! `no-restart-point`

use super::continuity;
use crate::pg::Lsn;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};
use crate::wal;
use crate::xact::Blocked;

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let Some((blocked, reached)) = &evidence.blocked else { return Vec::new() };
    let (wal, target) = (evidence.request.wal, evidence.target);
    let wal_start = wal::extent(wal).start;
    let first = evidence.running.iter().find(|running| running.lsn >= *reached);
    let from_the_first = evidence.build_from(*reached);
    let message = match (evidence.nearest, first) {
        _ if target < wal_start => {
            format!("the target is older than the WAL given, which starts at {wal_start}")
        }
        _ if from_the_first.is_some_and(|build| build.consistent <= target) => format!(
            "from each running-xacts record back to {reached}, a slot is either consistent too late \
             or overlooks a catalog change that was made while it built its snapshot"
        ),
        (Some(_), Some(first)) => format!(
            "from no running-xacts record back to {reached} is a slot consistent in time; \
             transaction {} was already running at the first of them",
            first.oldest
        ),
        _ => format!("there is no running-xacts record between {reached} and the target"),
    };
    let older = || {
        let segment_size = wal.identity().segment_size;
        let newest_missing = Lsn(wal_start.0.saturating_sub(1));
        let oldest_missing = target.min(newest_missing);
        let count = wal_start.bytes_since(oldest_missing).div_ceil(segment_size).max(1);
        format!(
            "add older WAL: at least {count} more segment{}, back to {}",
            if count == 1 { "" } else { "s" },
            wal.segment_name(oldest_missing)
        )
    };
    let mut hint = match blocked {
        Blocked::StartOfWal => older(),
        Blocked::SegmentLimit => "raise --max-segments, or set it to 0".to_owned(),
        Blocked::Break(broken) => broken.remedy().to_owned(),
    };
    let earliest = from_the_first.map(|build| build.consistent).filter(|&lsn| lsn > target);
    if let Some(earliest) = earliest {
        hint += &format!("; the earliest target with a restart point in this WAL is {earliest}");
    }
    let finding = Finding::new(Code::NoRestartPoint, Severity::Blocker, message);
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
