//! Naming a transaction's operations from the differences between its catalog rows.
//!
//! Locks and invalidations prove nothing: VACUUM takes the lock that TRUNCATE does, and several forms
//! of ALTER TABLE take none. The WAL also marks no boundary between statements, so one statement's
//! side effects are excused row by row, by what else the transaction did.

mod alter;
mod objects;
mod relations;
mod statement;
mod storage;
mod transaction;

use std::num::NonZeroUsize;

use rustc_hash::FxHashSet;

use self::statement::Statements;
use self::transaction::{Detected, RelationEdits, XactEdits};
use crate::catalog::history::{History, ObjectChange, Operation, OperationKind};
use crate::catalog::mvcc::CatalogXact;
use crate::catalog::rows::{Catalog, Index, Row};
use crate::pg::Oid;
use crate::threads::side_by_side;

/// Fewer are not worth a thread.
const LEAST_PER_THREAD: usize = 256;

pub(super) fn classify(history: &History, jobs: NonZeroUsize) -> Vec<Operation> {
    let classify_all = |transactions: &[CatalogXact]| {
        let mut operations = Vec::new();
        for xact in transactions {
            let start = operations.len();
            XactEdits::by_database(history, xact).for_each(|edits| edits.classify(&mut operations));
            operations[start..].sort_by_key(|operation| (operation.lsn, operation.relation));
        }
        operations
    };
    let all = history.transactions();
    let shares: Vec<_> = all.chunks(all.len().div_ceil(jobs.get()).max(LEAST_PER_THREAD)).collect();
    side_by_side(&shares, |share| classify_all(share)).into_iter().flatten().collect()
}

impl History {
    /// The DDL that [`Self::operations`] leaves out, in the same order. No verdict depends on it, so
    /// it is worked out only when asked for.
    pub(crate) fn object_changes(&self) -> Vec<ObjectChange> {
        let indexes = self.every::<Index>();
        let tables_of_indexes =
            indexes.map(|(at, index)| ((at.file.database, index.oid), index.relation)).collect();
        let mut changes = Vec::new();
        for xact in self.transactions() {
            let start = changes.len();
            for edits in XactEdits::by_database(self, xact) {
                let statements = Statements::new(&edits, &tables_of_indexes);
                changes.extend(statements.list(|it, change| {
                    it.about_relation(change).or_else(|| it.about_object(change))
                }));
            }
            changes[start..].sort_by_key(|change| change.lsn);
        }
        changes
    }
}

impl<'a> XactEdits<'a> {
    fn classify(&self, operations: &mut Vec<Operation>) {
        let start = operations.len();
        for (&oid, touched) in &self.relations {
            let found = self.classify_relation(oid, touched);
            operations.extend(found.into_iter().map(|found| self.operation(Some(oid), found)));
        }
        for change in self.edits().filter_map(|edit| self.change(edit)) {
            if let (Some(Row::Database(dropped)), None) = (change.old, change.new) {
                let found = Detected::new(OperationKind::DropDatabase, change.lsn);
                operations.push(Operation { database: dropped.oid, ..self.operation(None, found) });
            }
        }
        let explained = operations[start..].iter().filter_map(|found| found.relation).collect();
        operations.extend(self.unidentified(&explained));
    }

    fn classify_relation(&self, oid: Oid, touched: &RelationEdits<'a>) -> Vec<Detected> {
        let first = touched.changes.first().map(|change| change.lsn);
        let lsns = first.into_iter().chain(touched.truncates.first().copied());
        let first = lsns.chain(touched.copies.first().map(|copy| copy.0)).min().unwrap_or_default();
        if oid.is_builtin() {
            let copies = touched.copies.iter().filter(|(_, copy)| copy.is_table());
            return copies
                .map(|&(lsn, _)| Detected::new(OperationKind::CatalogRewrite, lsn))
                .collect();
        }
        // A relation whose pg_class row is unknown may be a table.
        let class = self.class(oid, first);
        if class.is_some_and(|class| {
            !class.is_table() || class.relrewrite.is_valid() || class.is_temporary()
        }) {
            return Vec::new();
        }
        let mut found = storage::operations(self, oid, touched);
        let is_created =
            touched.changes.iter().any(|c| matches!((c.old, c.new), (None, Some(Row::Class(_)))));
        let is_dropped = found.iter().any(|found| found.kind == OperationKind::Drop);
        // CREATE TABLE and DROP TABLE write the same rows as many forms of ALTER TABLE.
        if !is_created && !is_dropped {
            let alterations = alter::operations(self, oid, touched, &found);
            storage::join_rewrites(&mut found, alterations);
        }
        found
    }

    /// What may have been done in the edits whose rows are not known.
    fn unidentified(&self, explained: &FxHashSet<Oid>) -> Vec<Operation> {
        let may_alter_a_table = |catalog: Option<Catalog>| {
            use Catalog::*;
            matches!(
                catalog,
                None | Some(
                    Class
                        | Attribute
                        | Index
                        | Inherits
                        | Constraint
                        | ColumnDefault
                        | Trigger
                        | Rule
                )
            )
        };
        let Some(edit) = self.edits().find(|edit| {
            let mut versions = edit.versions().map(|id| self.history.version(id));
            versions.any(|version| version.is_unknown() && may_alter_a_table(version.catalog()))
        }) else {
            return Vec::new();
        };
        let found = || Detected::new(OperationKind::Unidentified, edit.lsn);
        let mut suspects: Vec<Oid> = self.xact.invalidated.iter().map(|&(_, oid)| oid).collect();
        if suspects.is_empty() || suspects.contains(&Oid::INVALID) {
            return vec![self.operation(None, found())];
        }
        suspects.sort_unstable();
        suspects.dedup();
        suspects.retain(|&oid| {
            let may_be_a_table = self
                .class(oid, edit.lsn)
                .is_none_or(|c| c.is_table() && !c.is_temporary() && !c.relrewrite.is_valid());
            may_be_a_table && !oid.is_builtin() && !explained.contains(&oid)
        });
        suspects.into_iter().map(|oid| self.operation(Some(oid), found())).collect()
    }

    fn operation(&self, relation: Option<Oid>, found: Detected) -> Operation {
        let Detected { kind, lsn, detail, old_file, new_file } = found;
        Operation {
            kind,
            detail,
            database: self.database,
            relation,
            name: relation.and_then(|oid| self.name(oid, lsn)),
            old_file,
            new_file,
            lsn,
            xid: self.xact.xid,
            outcome: self.xact.outcome,
        }
    }
}
