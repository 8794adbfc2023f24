//! `commit-log-truncated`: decoding may ask `pg_xact` about a transaction that vacuum has cut away.
//!
//! The server asks before it streams a transaction in progress or decodes a prepared one, and from
//! 18 on before it spills one to disk (reorderbuffer.c). A slot that had always been there would
//! have held the log back. Whether a rewound one gets by depends on the consumer's options.

use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

pub(super) fn check(evidence: &Evidence<'_>) -> Option<Finding> {
    let restart = evidence.build?.restart;
    let last_cut = evidence.last_cut_from_commit_log?;
    let build = evidence.build_from(last_cut + 1);
    let message = format!(
        "transaction {} is gone from pg_xact, so decoding a large or a prepared transaction can \
         stop with \"could not access status of transaction\"",
        restart.oldest
    );
    let finding = Finding::new(Code::CommitLogTruncated, Severity::Doubt, message).hint(
        "it works, with --force, if the consumer does not use two-phase decoding and \
         logical_decoding_work_mem holds all the transactions that were open at once",
    );
    Some(finding.at(restart.lsn).cleared_from(build.map(|build| build.consistent)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::cleared::Cleared;
    use crate::rewind::rules::demo::{kinds, with_evidence};

    #[test]
    fn a_lost_status_is_a_doubt_until_a_restart_point_whose_transactions_are_all_kept() {
        with_evidence("orders", |evidence| {
            assert!(check(evidence).is_none());
            let build = evidence.build.unwrap();
            evidence.last_cut_from_commit_log = Some(build.restart.lsn);
            let finding = check(evidence).unwrap();
            assert_eq!(kinds([&finding]), [(Code::CommitLogTruncated, Severity::Doubt)]);
            assert!(
                Cleared::From(build.consistent) < finding.cleared
                    && finding.cleared < Cleared::Never
            );

            evidence.last_cut_from_commit_log = evidence.running.last().map(|last| last.lsn);
            assert_eq!(check(evidence).unwrap().cleared, Cleared::Never);
        });
    }
}
