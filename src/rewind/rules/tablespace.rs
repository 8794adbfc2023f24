//! `restricted-operation` for ALTER DATABASE SET TABLESPACE.
//!
//! pg_class does not name a database's default tablespace, and `RelidByRelfilenumber` takes it to be
//! the present one. So a change to a file in the former one maps to no table, whatever rows survive.

use super::operations::NEEDS_CATALOG;
use crate::catalog::rows::{Database, RowType};
use crate::catalog::{Catalog, CommitPoint, Stamp, Version};
use crate::pg::{FileNode, Oid};
use crate::rewind::evidence::{Evidence, Subject};
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let is_new_row = |version: &&Version| {
        version.catalog() == Some(Catalog::Database)
            && version.inserted.commit().lsn() >= Some(evidence.window_start)
    };
    let new_rows = evidence.history.touched().filter(is_new_row);
    new_rows
        .filter_map(|version| match version.row().and_then(Database::of) {
            Some(row) => moved(evidence, row, version.inserted),
            None => may_have_moved(evidence, version.inserted),
        })
        .collect()
}

fn moved(evidence: &Evidence<'_>, new: &Database, stamp: Stamp) -> Option<Finding> {
    let versions = evidence.history.versions_of(Oid::INVALID, Catalog::Database, new.oid);
    let tablespace = |version: &Version| Some(Database::of(version.row()?)?.tablespace);
    let replaced = versions.clone().find(|version| version.superseded() == stamp.commit().lsn());
    let former = replaced.and_then(tablespace).filter(|&former| former != new.tablespace)?;
    let is_back = versions.rev().find_map(tablespace) == Some(former);
    let is_stranded = |file: FileNode| (file.database, file.tablespace) == (new.oid, former);
    if is_back || !has_change_before(evidence, stamp.commit(), is_stranded) {
        return None;
    }
    let finding = finding(evidence, Code::RestrictedOperation, Severity::Blocker, stamp, |when| {
        format!(
            "database {} was moved to another tablespace {when}; the stream would stop with \
             \"could not map filenode\" at the first earlier change",
            new.name
        )
    })?;
    let operation = Some("ALTER DATABASE".to_owned());
    let finding = Finding { database_oid: Some(new.oid), operation, ..finding };
    Some(
        finding
            .hint("rewind to a target after it, and recover the earlier rows with walscan changes"),
    )
}

fn may_have_moved(evidence: &Evidence<'_>, stamp: Stamp) -> Option<Finding> {
    if !has_change_before(evidence, stamp.commit(), |_| true) {
        return None;
    }
    let finding = finding(evidence, Code::UnresolvedRelation, Severity::Doubt, stamp, |when| {
        format!(
            "a database was altered {when}, and the WAL does not show whether its tablespace was"
        )
    })?;
    Some(finding.hint(NEEDS_CATALOG))
}

fn has_change_before(
    evidence: &Evidence<'_>,
    commit: CommitPoint,
    is_in: impl Fn(FileNode) -> bool,
) -> bool {
    let mut earlier =
        evidence.deliveries.iter().take_while(|delivery| commit > delivery.totals.first);
    earlier.any(|delivery| matches!(delivery.subject, Subject::File(file) if is_in(file)))
}

fn finding(
    evidence: &Evidence<'_>,
    code: Code,
    severity: Severity,
    stamp: Stamp,
    message: impl FnOnce(String) -> String,
) -> Option<Finding> {
    let xact = evidence.history.transaction_of(stamp.xid)?;
    let commit = stamp.commit().lsn()?;
    let lsn = stamp.record().unwrap_or(commit);
    let message = message(when(lsn, xact.xid, xact.outcome).to_string());
    let finding = Finding::new(code, severity, message).at(lsn).by(xact.xid, xact.outcome);
    Some(finding.cleared_from(evidence.clear_of_changes_before(commit)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::rules::demo::{TARGET, kinds, with_evidence};

    #[test]
    fn only_earlier_changes_in_the_former_tablespace_are_stranded() {
        with_evidence("orders", |evidence| {
            let is_stranded = |lsn, tablespace| {
                has_change_before(evidence, CommitPoint::At(lsn), |file| {
                    file.tablespace == tablespace
                })
            };
            let end = evidence.history.end().lsn;
            assert!(is_stranded(end, Oid::DEFAULT_TABLESPACE));
            assert!(!is_stranded(end, Oid(20_000)));
            assert!(!is_stranded(evidence.window_start, Oid::DEFAULT_TABLESPACE));
        });
    }

    #[test]
    fn a_database_row_that_the_wal_does_not_show_is_a_doubt_for_earlier_changes() {
        with_evidence("orders", |evidence| {
            assert_eq!(kinds(&check(evidence)), []);
            let mut stamps = evidence.history.touched().map(|version| version.inserted);
            let stamp = stamps.find(|stamp| stamp.commit().lsn() > Some(TARGET)).unwrap();
            let found = |evidence: &Evidence<'_>| kinds(&may_have_moved(evidence, stamp));
            assert_eq!(found(evidence), [(Code::UnresolvedRelation, Severity::Doubt)]);
            evidence.deliveries.clear();
            assert_eq!(found(evidence), []);
        });
    }
}
