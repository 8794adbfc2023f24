//! The operations that replace or remove a table's file: TRUNCATE, DROP, and every rewrite.

use super::transaction::{Detected, RelationEdits, RowEdit, XactEdits};
use crate::catalog::history::{Moment, OperationKind};
use crate::catalog::rows::{Class, Index, Persistence, Row};
use crate::pg::{Lsn, Oid};

pub(super) fn operations(
    xact: &XactEdits<'_>,
    oid: Oid,
    touched: &RelationEdits<'_>,
) -> Vec<Detected> {
    let stored = |class: &Class| class.file.is_valid().then_some(class.file);
    let mut found = Vec::new();
    // Where the statement before ended, as far as this table's file is concerned.
    let mut since = Lsn::MIN;
    for change in &touched.changes {
        let Some(Row::Class(old)) = change.old else { continue };
        let (new_file, operation) = match change.new {
            Some(Row::Class(new)) if new.file == old.file => continue,
            Some(Row::Class(new)) => {
                (stored(new), replacement(xact, touched, old, new, since..change.lsn))
            }
            _ => (None, Detected::new(OperationKind::Drop, change.lsn)),
        };
        found.push(Detected { old_file: stored(old), new_file, ..operation });
        since = change.lsn;
    }
    add_truncates_in_place(xact, oid, touched, &mut found);
    found
}

/// Tells why a table got another file.
fn replacement(
    xact: &XactEdits<'_>,
    touched: &RelationEdits<'_>,
    old: &Class,
    new: &Class,
    statement: std::ops::Range<Lsn>,
) -> Detected {
    let lsn = statement.end;
    let Some(&(copied, copy)) = touched.copies.iter().find(|(_, copy)| copy.file == new.file)
    else {
        return if old.tablespace == new.tablespace {
            Detected::new(OperationKind::Truncate, lsn)
        } else {
            Detected::alter(lsn, "SET TABLESPACE".to_owned())
        };
    };
    if old.persistence != new.persistence {
        let level = if new.persistence == Persistence::UNLOGGED { "UNLOGGED" } else { "LOGGED" };
        return Detected::alter(lsn, format!("SET {level}"));
    }
    if old.access_method != new.access_method {
        return Detected::alter(lsn, "SET ACCESS METHOD".to_owned());
    }
    let before_copy = statement.start..copied;
    let changes_a_column = |change: &RowEdit<'_>| {
        before_copy.contains(&change.lsn) && matches!(change.new, Some(Row::Attribute(_)))
    };
    let created =
        touched.changes.iter().any(|c| matches!((c.old, c.new), (None, Some(Row::Class(_)))));
    if !created && touched.changes.iter().any(changes_a_column) {
        return Detected::new(OperationKind::AlterTable, lsn);
    }
    // CLUSTER locks its index first. VACUUM FULL comes to the indexes only when it rebuilds them.
    let locked = |oid| xact.first_locks.get(&oid).copied();
    let copy_locked = locked(copy.oid).unwrap_or(copied);
    let view = xact.history.view(xact.database, Moment { lsn: copied, xid: xact.xact.xid });
    let is_cluster = if view.owned_by::<Index>(old.oid).next().is_some() {
        view.owned_by::<Index>(old.oid)
            .any(|index| locked(index.oid).is_some_and(|at| at < copy_locked))
    } else {
        // With no pg_index rows in the WAL, the index is the one other relation locked that early.
        xact.first_locks
            .iter()
            .any(|(&oid, &at)| at < copy_locked && xact.class(oid, at).is_some_and(Class::is_index))
    };
    Detected::new(if is_cluster { OperationKind::Cluster } else { OperationKind::VacuumFull }, lsn)
}

/// A TRUNCATE record with no new file before it: of a partitioned table, or of one that is new in
/// this transaction.
fn add_truncates_in_place(
    xact: &XactEdits<'_>,
    oid: Oid,
    touched: &RelationEdits<'_>,
    found: &mut Vec<Detected>,
) {
    let truncates = found.iter().filter(|found| found.kind == OperationKind::Truncate);
    let replaced: Vec<Lsn> = truncates.map(|found| found.lsn).collect();
    let mut since = Lsn::MIN;
    for &lsn in &touched.truncates {
        if replaced.get(replaced.partition_point(|&at| at < since)).is_none_or(|&at| at > lsn) {
            let file = xact.class(oid, lsn).map(|class| class.file).filter(|file| file.is_valid());
            let truncate = Detected::new(OperationKind::Truncate, lsn);
            found.push(Detected { old_file: file, new_file: file, ..truncate });
        }
        since = lsn;
    }
}

/// Adds the other alterations. One that made the table be rewritten becomes that rewrite's detail.
pub(super) fn join_rewrites(found: &mut Vec<Detected>, mut alterations: Vec<Detected>) {
    for rewrite in found.iter_mut() {
        if rewrite.kind == OperationKind::AlterTable && rewrite.detail.is_none() {
            let is_cause = |alteration: &mut Detected| {
                alteration.lsn < rewrite.lsn && alteration.kind == OperationKind::AlterTable
            };
            let causes: Vec<_> =
                alterations.extract_if(.., is_cause).filter_map(|cause| cause.detail).collect();
            rewrite.detail = Some(if causes.is_empty() {
                "ALTER COLUMN TYPE".to_owned()
            } else {
                causes.join(", ")
            });
        }
    }
    found.append(&mut alterations);
}
