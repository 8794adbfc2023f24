//! `restricted-operation`, `pending-operation` and `unresolved-relation`.

use crate::catalog::{Coverage, Operation, OperationKind};
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) const NEEDS_CATALOG: &str =
    "pass --pgdata or --catalog, or add the WAL back to the previous checkpoint";

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let operations = evidence.history.operations().iter().filter(|operation| {
        operation.outcome.commit_point() >= evidence.window_start
            && evidence.selection.has_database(operation.database)
    });
    operations.filter_map(|operation| judge(evidence, operation)).collect()
}

fn judge(evidence: &Evidence<'_>, operation: &Operation) -> Option<Finding> {
    let coverage = match (coverage(evidence, operation), operation.kind) {
        (_, OperationKind::AttachPartition | OperationKind::CatalogRewrite) => return None,
        (Coverage::No | Coverage::ThroughParent, OperationKind::DetachPartition) => return None,
        (coverage, _) => coverage,
    };
    let commit = operation.outcome.commit();
    let is_unidentified = operation.kind == OperationKind::Unidentified;
    let (code, severity, hint) = match (coverage, commit) {
        (Coverage::No, _) if is_unidentified => return None,
        (Coverage::No, Some(_)) => (Code::RestrictedOperation, Severity::Warning, None),
        (Coverage::No, None) => (Code::PendingOperation, Severity::Warning, None),
        _ if is_unidentified || coverage == Coverage::Unknown => {
            (Code::UnresolvedRelation, Severity::Doubt, Some(NEEDS_CATALOG))
        }
        (_, Some(_)) => (
            Code::RestrictedOperation,
            Severity::Blocker,
            Some("rewind to a target after it, and recover the earlier rows with walscan changes"),
        ),
        (_, None) => (
            Code::PendingOperation,
            Severity::Doubt,
            Some("judge again when that transaction has ended"),
        ),
    };
    let mut message = describe(evidence, operation);
    if coverage == Coverage::Unknown {
        message += "; the WAL does not show whether it is one of the chosen tables";
    }
    let finding = Finding::new(code, severity, message).about(operation);
    let cleared = commit.map_or(Cleared::Never, |commit| evidence.clear_of(commit));
    Some(Finding { hint: hint.map(str::to_owned), ..finding.cleared_from(cleared) })
}

fn coverage(evidence: &Evidence<'_>, operation: &Operation) -> Coverage {
    let Evidence { selection, history, deliveries, .. } = evidence;
    let database = operation.database;
    if operation.kind != OperationKind::DropDatabase
        || selection.holding_databases().contains(&database)
    {
        return selection.covers_operation(history, operation);
    }
    // A slot has one database. With none chosen, it is not one that had no changes to lose.
    let has_changes = deliveries.iter().any(|delivery| delivery.subject.database() == database);
    if has_changes { Coverage::Unknown } else { Coverage::No }
}

/// `was truncated`
pub(super) fn participle(operation: &Operation) -> String {
    match (operation.kind, &operation.detail) {
        (OperationKind::Truncate, _) => "was truncated".to_owned(),
        (OperationKind::Drop | OperationKind::DropDatabase, _) => "was dropped".to_owned(),
        (OperationKind::Unidentified, _) => {
            "had catalog rows changed that the WAL does not show".to_owned()
        }
        (_, Some(detail)) => format!("was altered ({detail})"),
        (kind, None) => format!("was rewritten by {kind}"),
    }
}

pub(super) fn describe(evidence: &Evidence<'_>, operation: &Operation) -> String {
    let subject = match (&operation.name, operation.relation) {
        (Some(name), _) => name.to_string(),
        (None, Some(oid)) => format!("relation {oid}"),
        (None, None) if operation.kind == OperationKind::DropDatabase => {
            match evidence.history.database_name(operation.database, operation.lsn) {
                Some(name) => format!("database {name}"),
                None => format!("database {}", operation.database),
            }
        }
        (None, None) => "some relation".to_owned(),
    };
    let files = match (operation.old_file, operation.new_file) {
        (Some(old), Some(new)) if old != new => format!(", file {old} -> {new}"),
        (Some(old), None) => format!(", file {old}"),
        _ => String::new(),
    };
    let when = when(operation.lsn, operation.xid, operation.outcome);
    format!("{subject} {} {when}{files}", participle(operation))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::rules::demo::{kinds, with_evidence};

    #[test]
    fn a_truncate_blocks_only_a_rewind_of_its_own_table() {
        let found = |table| with_evidence(table, |evidence| kinds(&check(evidence)));
        assert_eq!(found("orders"), [(Code::RestrictedOperation, Severity::Blocker)]);
        assert_eq!(found("payments"), [(Code::RestrictedOperation, Severity::Warning)]);
    }

    #[test]
    fn an_operation_counts_if_it_commits_in_the_window() {
        with_evidence("orders", |evidence| {
            let finding = check(evidence).remove(0);
            let commit = finding.commit_lsn.unwrap();
            assert!(Cleared::From(commit) < finding.cleared && finding.cleared < Cleared::Never);
            evidence.window_start = commit;
            assert_eq!(check(evidence).len(), 1);
            evidence.window_start = commit + 1;
            assert_eq!(kinds(&check(evidence)), []);
        });
    }
}
