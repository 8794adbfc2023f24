//! `wal-level`: below `logical` the WAL lacks what decoding needs, and a slot may skip it silently.

use crate::pg::{Lsn, WalLevel};
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let level_periods = &evidence.summary.level_periods;
    // With no change of settings since, the control file's level is that of all this WAL.
    let is_unchanged = level_periods.len() == 1 && evidence.history.is_complete();
    let current = evidence.directory().filter(|_| is_unchanged).map(|dir| dir.control().wal_level);
    let ends = level_periods.iter().skip(1).map(|next| next.start).chain([None]);
    let mut findings = Vec::new();
    for (period, end) in level_periods.iter().zip(ends) {
        let level = period.level.or(current);
        // A period that has ended with nothing in it to decode may have had any level.
        let is_idle = level.is_none() && end.is_some() && !period.has_changes;
        if level == Some(WalLevel::Logical)
            || is_idle
            || end.is_some_and(|end| end <= evidence.start())
        {
            continue;
        }
        let start = period.start.map_or(evidence.start(), |start| start.max(evidence.start()));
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
            .hint("pass --pgdata so that walscan can read wal_level from pg_control"),
        };
        let build = end.and_then(|end: Lsn| evidence.build_from(end));
        findings.push(finding.at(start).cleared_from(build.map(|build| build.consistent)));
    }
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::evidence::LevelPeriod;
    use crate::rewind::rules::demo::{TARGET, kinds, with_evidence};

    /// The findings if the WAL before `end` is as described, and logical from there on.
    fn found(level: Option<WalLevel>, has_changes: bool, end: Lsn) -> Vec<(Code, Severity)> {
        with_evidence("orders", |evidence| {
            evidence.summary.level_periods = vec![
                LevelPeriod { start: None, level, has_changes },
                LevelPeriod { start: Some(end), level: Some(WalLevel::Logical), has_changes: true },
            ];
            kinds(&check(evidence))
        })
    }

    #[test]
    fn a_lower_level_blocks_unless_it_ends_before_the_restart_point() {
        let replica = Some(WalLevel::Replica);
        assert_eq!(found(replica, false, TARGET), [(Code::WalLevel, Severity::Blocker)]);
        assert_eq!(found(replica, true, Lsn(0x8_B080_0000)), []);
    }

    #[test]
    fn an_unknown_level_is_a_doubt_only_where_there_is_something_to_decode() {
        assert_eq!(found(None, true, TARGET), [(Code::WalLevel, Severity::Doubt)]);
        assert_eq!(found(None, false, TARGET), []);
    }
}
