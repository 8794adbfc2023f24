//! `restricted-operation` for ALTER DATABASE SET TABLESPACE.
//!
//! pg_class does not name a database's default tablespace, and `RelidByRelfilenumber` takes it to be
//! the present one. So a change to a file in the former one maps to no table, whatever rows survive.

use super::operations::NEEDS_CATALOG;
use crate::catalog::row::{Database, RowType};
use crate::catalog::{Catalog, Stamp, Version};
use crate::pg::{FileNode, Lsn, Oid};
use crate::rewind::activity::Subject;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let is_new_row = |version: &&Version| {
        version.catalog() == Some(Catalog::Database)
            && (evidence.window_start..Lsn::MAX).contains(&version.born.commit)
    };
    let new_rows = evidence.history.touched().filter(is_new_row);
    new_rows
        .filter_map(|version| match version.row().and_then(Database::of) {
            Some(row) => moved(evidence, row, version.born),
            None => may_have_moved(evidence, version.born),
        })
        .collect()
}

fn moved(evidence: &Evidence<'_>, new: &Database, stamp: Stamp) -> Option<Finding> {
    let versions = evidence.history.versions_of(Oid::INVALID, Catalog::Database, new.oid);
    let tablespace = |version: &Version| Some(Database::of(version.row()?)?.tablespace);
    let replaced = versions.clone().find(|version| version.life().ended.commit == stamp.commit);
    let former = replaced.and_then(tablespace).filter(|&former| former != new.tablespace)?;
    let is_back = versions.rev().find_map(tablespace) == Some(former);
    let is_stranded = |file: FileNode| (file.database, file.tablespace) == (new.oid, former);
    if is_back || !has_change_before(evidence, stamp.commit, is_stranded) {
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
    if !has_change_before(evidence, stamp.commit, |_| true) {
        return None;
    }
    let finding = finding(evidence, Code::UnresolvedRelation, Severity::Doubt, stamp, |when| {
        format!(
            "a database was altered {when}, and the WAL does not show whether its tablespace was"
        )
    })?;
    Some(finding.hint(NEEDS_CATALOG))
}

fn has_change_before(evidence: &Evidence<'_>, lsn: Lsn, is_in: impl Fn(FileNode) -> bool) -> bool {
    let mut earlier = evidence.deliveries.iter().take_while(|delivery| delivery.usage.first < lsn);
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
    let lsn = stamp.record().unwrap_or(stamp.commit);
    let message = message(when(lsn, xact.xid, xact.outcome).to_string());
    let finding = Finding::new(code, severity, message).at(lsn).by(xact.xid, xact.outcome);
    Some(finding.cleared_from(evidence.clear_of_changes_before(stamp.commit)))
}
