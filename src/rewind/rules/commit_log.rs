//! `commit-log-truncated`: decoding may ask `pg_xact` about a transaction that vacuum has cut away.
//!
//! The server asks before it streams a transaction in progress or decodes a prepared one, and from
//! 18 on before it spills one to disk (reorderbuffer.c). A slot that had always been there would
//! have held the log back. Whether a rewound one gets by depends on the consumer's options.

use crate::pg::Xid;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

pub(super) fn check(evidence: &Evidence<'_>) -> Option<Finding> {
    let directory =
        evidence.directory().filter(|it| it.control().layout.decoding_reads_commit_log)?;
    let mut log = directory.commit_log();
    let mut is_kept = |xid: Xid| matches!(log.status(xid), Ok(Some(_)));
    let restart = evidence.build?.restart;
    if is_kept(restart.oldest) {
        return None;
    }
    let later = evidence.running.iter().find(|it| it.lsn > restart.lsn && is_kept(it.oldest));
    let build = later.and_then(|running| evidence.build_from(running.lsn));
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
