//! `wal-gap`, `wal-corrupt` and `wal-incomplete`: is all of the WAL there, and sound?

use crate::rewind::evidence::{Evidence, WalEnding};
use crate::rewind::finding::{Code, Finding, Severity};
use crate::wal::{Break, BreakKind};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings: Vec<_> = breaks(evidence).map(|broken| finding(evidence, broken)).collect();
    findings.extend(incomplete(evidence));
    findings
}

/// The breaks that a slot would run into.
pub(super) fn breaks<'a>(evidence: &'a Evidence<'_>) -> impl Iterator<Item = &'a Break> {
    let is_ahead = |broken: &&Break| broken.resume.is_none_or(|resume| resume > evidence.start());
    evidence.history.breaks().iter().filter(is_ahead)
}

pub(super) fn finding(evidence: &Evidence<'_>, broken: &Break) -> Finding {
    let code = match broken.kind {
        BreakKind::Gap => Code::WalGap,
        BreakKind::Damage => Code::WalCorrupt,
    };
    let build = broken.resume.and_then(|resume| evidence.build_from(resume));
    Finding::new(code, Severity::Blocker, broken.to_string())
        .at(broken.start)
        .hint(broken.remedy())
        .cleared_from(build.map(|build| build.consistent))
}

fn incomplete(evidence: &Evidence<'_>) -> Option<Finding> {
    let end = evidence.history.end();
    let finding = match evidence.ending {
        WalEnding::Complete => return None,
        WalEnding::ShortOfCheckpoint(checkpoint) if breaks(evidence).next().is_none() => {
            let message = format!(
                "the WAL cannot be read past {} (segment {}), though the control file names a \
                 checkpoint at {checkpoint}",
                end.lsn,
                evidence.request.wal.segment_name(end.next),
            );
            Finding::new(Code::WalCorrupt, Severity::Blocker, message)
                .hint("use another copy of that segment, from an archive or a standby")
        }
        WalEnding::ShortOfCheckpoint(reached) | WalEnding::Behind(reached) => {
            let message = format!(
                "the cluster has gone on to {reached} or further, and the WAL given ends at {}",
                end.lsn
            );
            Finding::new(Code::WalIncomplete, Severity::Doubt, message)
                .hint("add the cluster's pg_wal, and any newer archived segments, as a PATH")
        }
    };
    Some(finding.at(end.lsn))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::rules::demo::{kinds, with_evidence};

    #[test]
    fn missing_newer_wal_is_a_doubt_and_a_pg_wal_that_ends_too_soon_is_damage() {
        with_evidence("orders", |evidence| {
            assert_eq!(kinds(&check(evidence)), []);
            let later = evidence.history.end().lsn + 0x1000;
            evidence.ending = WalEnding::Behind(later);
            assert_eq!(kinds(&check(evidence)), [(Code::WalIncomplete, Severity::Doubt)]);
            evidence.ending = WalEnding::ShortOfCheckpoint(later);
            let findings = check(evidence);
            assert_eq!(kinds(&findings), [(Code::WalCorrupt, Severity::Blocker)]);
            assert!(findings[0].message.contains("segment 000000010000000800000B08"));
        });
    }
}
