//! `target-past-fork` and `timeline-diverged`: what a failover does to a consumer's position.
//!
//! An LSN does not name its timeline. A consumer that was ahead of the promoted standby has a
//! position that only the old primary reached, and the same number lies among other commits on the
//! new timeline. A rewind to it skips those. The old primary's WAL is often lost with it, so this is
//! reported from the history file alone.

use crate::pg::Lsn;
use crate::rewind::command::{GivenInputs, ShellCommand};
use crate::rewind::evidence::{Divergence, Evidence};
use crate::rewind::finding::{Code, Finding, Severity};
use crate::rewind::request::Target;
use crate::source::Branch;

/// Besides the last one before the target.
const MOST_EARLIER_FORKS: usize = 3;

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let (request, divergences) = (evidence.request, &evidence.divergences);
    let mut findings: Vec<_> =
        divergences.iter().filter_map(|divergence| diverged(divergence, request.inputs)).collect();
    // A time or an xid was looked up in this history, and so was each later target that is tried.
    if matches!(request.target, Target::Lsn(given) if given == evidence.target) {
        findings.extend(past_a_fork(evidence.target, request.wal.forks(), divergences));
    }
    findings
}

fn past_a_fork(target: Lsn, forks: &[Branch], divergences: &[Divergence]) -> Option<Finding> {
    let ends_at_the_target = |divergence: &&Divergence| {
        let mut commits = divergence.listed.iter();
        target > divergence.fork.lsn && commits.any(|it| [it.lsn, it.end].contains(&target))
    };
    let finding = |severity, fork: &Branch, message| {
        Finding::new(Code::TargetPastFork, severity, message).at(fork.lsn).hint(format!(
            "for a position from timeline {}, use --lsn {} and set the consumer back to that",
            fork.parent, fork.lsn
        ))
    };
    if let Some(Divergence { fork, .. }) = divergences.iter().find(ends_at_the_target) {
        let message = format!(
            "the target is the position of a commit that only timeline {} has; a rewind to it skips \
             what timeline {} committed between the fork, at {}, and the target",
            fork.parent, fork.child, fork.lsn
        );
        return Some(finding(Severity::Doubt, fork, message));
    }
    let mut passed = forks.iter().rev().filter(|fork| fork.lsn < target);
    let fork = passed.next()?;
    let mut message = format!(
        "the target is past {}, where timeline {} forked from timeline {}; if the consumer got that \
         position from the old primary, the rewind skips every commit between the fork and the target",
        fork.lsn, fork.child, fork.parent
    );
    for earlier in passed.take(MOST_EARLIER_FORKS) {
        message += &format!("; timeline {} was left at {}", earlier.parent, earlier.lsn);
    }
    Some(finding(Severity::Warning, fork, message))
}

fn diverged(
    Divergence { fork, count, listed }: &Divergence,
    inputs: GivenInputs<'_>,
) -> Option<Finding> {
    let first = listed.first()?;
    let message = format!(
        "timeline {} has {count} commit{} after timeline {} forked from it at {}, the first by xid \
         {} at {}; a consumer may hold rows that the new primary never had",
        fork.parent,
        if *count == 1 { "" } else { "s" },
        fork.child,
        fork.lsn,
        first.xid,
        first.time
    );
    // The new primary's catalog does not describe the old timeline, so no names are asked for.
    let command = ShellCommand::walscan("xacts --no-names").option("--start", fork.lsn);
    let command =
        command.reading(GivenInputs { timeline: Some(fork.parent), catalog: None, ..inputs });
    let finding = Finding::new(Code::TimelineDiverged, Severity::Warning, message);
    Some(Finding {
        xid: Some(first.xid),
        time: Some(first.time),
        transactions: Some(listed.clone()),
        ..finding.at(fork.lsn).hint(format!("walscan changes gives their rows from the old primary's data directory; list them with {command}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::{TimelineId, Timestamp, Xid};
    use crate::rewind::finding::LostCommit;

    const FORKS: [Branch; 2] = [
        Branch { parent: TimelineId(1), child: TimelineId(2), lsn: Lsn(0x100) },
        Branch { parent: TimelineId(2), child: TimelineId(3), lsn: Lsn(0x200) },
    ];

    fn on_the_first_timeline() -> Divergence {
        let commit =
            LostCommit { lsn: Lsn(0x210), end: Lsn(0x240), xid: Xid(7), time: Timestamp(0) };
        Divergence { fork: FORKS[0], count: 1, listed: vec![commit] }
    }

    #[test]
    fn every_fork_before_the_target_is_named_from_the_history_alone() {
        assert!(past_a_fork(Lsn(0x100), &FORKS, &[]).is_none());
        assert_eq!(past_a_fork(Lsn(0x200), &FORKS, &[]).unwrap().lsn, Some(Lsn(0x100)));
        let finding = past_a_fork(Lsn(0x201), &FORKS, &[]).unwrap();
        assert_eq!((finding.severity, finding.lsn), (Severity::Warning, Some(Lsn(0x200))));
        assert!(finding.message.contains("timeline 1 was left at 0/100"), "{}", finding.message);
    }

    #[test]
    fn the_position_of_a_lost_commit_is_a_doubt() {
        let judge = |target| {
            let finding = past_a_fork(Lsn(target), &FORKS, &[on_the_first_timeline()]).unwrap();
            (finding.severity, finding.lsn.unwrap().0)
        };
        assert_eq!([0x210, 0x240].map(judge), [(Severity::Doubt, 0x100); 2]);
        assert_eq!(judge(0x248), (Severity::Warning, 0x200));
    }

    #[test]
    fn the_command_for_lost_commits_reads_the_old_timeline() {
        let inputs = GivenInputs {
            paths: &["wal".into()],
            timeline: Some(TimelineId(3)),
            ..GivenInputs::default()
        };
        let hint = diverged(&on_the_first_timeline(), inputs).unwrap().hint.unwrap();
        assert!(hint.ends_with("--start 0/100 --timeline 1 wal"), "{hint}");
    }
}
