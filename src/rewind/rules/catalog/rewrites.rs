//! `catalog-rewritten`: VACUUM FULL or CLUSTER of a system catalog that decoding reads.

use crate::catalog::rows::SystemCatalog;
use crate::catalog::{CommitPoint, Operation, OperationKind};
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};
use crate::rewind::rules::operations::describe;

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let is_read = |oid| SystemCatalog::of_relation(oid).is_some_and(|(system, _)| system.is_read());
    let rewrites = evidence.history.operations().iter().filter(|operation| {
        operation.kind == OperationKind::CatalogRewrite
            && evidence.selection.has_database(operation.database)
            && operation.relation.is_none_or(is_read)
    });
    rewrites.filter_map(|operation| judge(evidence, operation)).collect()
}

fn judge(evidence: &Evidence<'_>, rewrite: &Operation) -> Option<Finding> {
    let point = rewrite.outcome.commit_point();
    let of_writers = clear_of_writers_across(evidence, point);
    if point < evidence.window_start && of_writers == Cleared::Always {
        return None;
    }
    let message = format!(
        "system catalog {}; decoding the changes before it can fail, or crash the backend",
        describe(evidence, rewrite)
    );
    let (severity, cleared) = match rewrite.outcome.commit() {
        Some(commit) => (Severity::Blocker, evidence.clear_of(commit).max(of_writers)),
        None => (Severity::Doubt, Cleared::Never),
    };
    let finding = Finding::new(Code::CatalogRewritten, severity, message).about(rewrite);
    Some(finding.hint(super::wording::REWIND_LATER).cleared_from(cleared))
}

/// The targets that deliver no transaction which wrote catalog rows before a rewrite and commits
/// after it.
///
/// Decoding finds such rows by the place that the WAL gives. A rewrite records their new places only
/// while some logical slot exists, so the transaction no longer sees what it did itself.
fn clear_of_writers_across(evidence: &Evidence<'_>, rewrite: CommitPoint) -> Cleared {
    let across = evidence.deliveries.iter().filter(|delivery| {
        let xact = delivery.writer.and_then(|xid| evidence.history.transaction_of(xid));
        xact.is_some_and(|xact| {
            xact.outcome.commit_point() > rewrite
                && xact.first_write.is_some_and(|first| rewrite > first)
        })
    });
    across.map(|delivery| delivery.totals.delivered.into()).max().unwrap_or(Cleared::Always)
}
