//! `wal-level`: below `logical` the WAL lacks what decoding needs, and a slot may skip it silently.

use crate::pg::{Lsn, WalLevel};
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let stretches = &evidence.activity.stretches;
    // With no change of settings since, the control file's level is that of all this WAL.
    let is_unchanged = stretches.len() == 1 && evidence.history.is_complete();
    let current = evidence.directory().filter(|_| is_unchanged).map(|dir| dir.control().wal_level);
    let ends = stretches.iter().skip(1).map(|next| Some(next.start)).chain([None]);
    let mut findings = Vec::new();
    for (stretch, end) in stretches.iter().zip(ends) {
        let level = stretch.level.or(current);
        // A stretch that has ended with nothing in it to decode may have had any level.
        let is_idle = level.is_none() && end.is_some() && !stretch.has_changes;
        if level == Some(WalLevel::Logical)
            || is_idle
            || end.is_some_and(|end| end <= evidence.start())
        {
            continue;
        }
        let start = stretch.start.max(evidence.start());
        let range = format!("from {start} to {}", end.unwrap_or(evidence.history.end().lsn));
        let finding = match level {
            Some(_) => Finding::new(
                Code::WalLevel,
                Severity::Blocker,
                format!("the WAL {range} was written with wal_level below logical, and cannot be decoded"),
            )
            .hint("the rows changed there must be copied from the tables again"),
            None => Finding::new(
                Code::WalLevel,
                Severity::Doubt,
                format!("nothing in the WAL {range} shows its wal_level"),
            )
            .hint("pass --pgdata, whose control file says"),
        };
        let build = end.and_then(|end: Lsn| evidence.build_from(end));
        findings.push(finding.at(start).cleared_from(build.map(|build| build.consistent)));
    }
    findings
}
