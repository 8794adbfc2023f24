//! Naming a transaction's operations from the differences between its catalog rows.
//!
//! Locks and invalidations prove nothing: VACUUM takes the lock that TRUNCATE does, and several forms
//! of ALTER TABLE take none. The WAL also marks no boundary between statements, so one statement's
//! side effects are excused row by row, by what else the transaction did.

mod alter;
mod storage;

use rustc_hash::{FxHashMap, FxHashSet};

use super::history::History;
use super::operation::{Operation, OperationKind};
use super::replay::{CatalogXact, Edit, EditKind};
use super::row::{Class, Row};
use super::schema::Catalog;
use super::view::Moment;
use crate::pg::{Lsn, Oid};

/// An edit whose rows are known.
#[derive(Clone, Copy)]
struct Change<'a> {
    lsn: Lsn,
    old: Option<&'a Row>,
    new: Option<&'a Row>,
}

/// Something found to have been done to one relation.
struct Found {
    kind: OperationKind,
    lsn: Lsn,
    detail: Option<String>,
    old_file: Option<Oid>,
    new_file: Option<Oid>,
}

impl Found {
    fn new(kind: OperationKind, lsn: Lsn) -> Self {
        Self { kind, lsn, detail: None, old_file: None, new_file: None }
    }

    fn alter(lsn: Lsn, detail: String) -> Self {
        Self { detail: Some(detail), ..Self::new(OperationKind::AlterTable, lsn) }
    }
}

/// What one transaction did to one relation.
#[derive(Default)]
struct Touched<'a> {
    changes: Vec<Change<'a>>,
    truncates: Vec<Lsn>,
    /// The transient relations that it was rewritten into, with where each was created.
    copies: Vec<(Lsn, &'a Class)>,
}

/// One transaction's work in its database.
struct Transaction<'a> {
    history: &'a History,
    xact: &'a CatalogXact,
    database: Oid,
    relations: FxHashMap<Oid, Touched<'a>>,
    first_locks: FxHashMap<Oid, Lsn>,
    /// Whether some table gained or lost a parent, which reaches into related tables.
    changes_inheritance: bool,
}

pub(super) fn classify(history: &History) -> Vec<Operation> {
    let mut operations = Vec::new();
    for xact in history.transactions() {
        let start = operations.len();
        let mut databases: Vec<Oid> = xact.edits.iter().map(|edit| edit.database).collect();
        databases.sort_unstable();
        databases.dedup();
        for database in databases {
            Transaction::new(history, xact, database).classify(&mut operations);
        }
        operations[start..].sort_by_key(|operation| (operation.lsn, operation.relation));
    }
    operations
}

impl<'a> Transaction<'a> {
    fn new(history: &'a History, xact: &'a CatalogXact, database: Oid) -> Self {
        let (relations, first_locks) = Default::default();
        let mut this =
            Self { history, xact, database, relations, first_locks, changes_inheritance: false };
        for edit in this.edits() {
            match edit.kind {
                EditKind::Truncate(relation) => {
                    this.relations.entry(relation).or_default().truncates.push(edit.lsn);
                }
                EditKind::Lock(relation) => {
                    this.first_locks.entry(relation).or_insert(edit.lsn);
                }
                EditKind::Unfollowed { .. } => {}
                EditKind::Row { .. } => {
                    this.change(edit).into_iter().for_each(|change| this.add(change))
                }
            }
        }
        this
    }

    fn edits(&self) -> impl Iterator<Item = &'a Edit> + use<'a> {
        let database = self.database;
        self.xact.edits.iter().filter(move |edit| edit.database == database)
    }

    fn change(&self, edit: &Edit) -> Option<Change<'a>> {
        let EditKind::Row { old, new } = edit.kind else { return None };
        let row =
            |id: Option<_>| id.map_or(Some(None), |id| self.history.version(id).row().map(Some));
        Some(Change { lsn: edit.lsn, old: row(old)?, new: row(new)? })
    }

    fn add(&mut self, change: Change<'a>) {
        if let (None, Some(Row::Class(copy))) = (change.old, change.new)
            && copy.rewrites.is_valid()
        {
            self.relations.entry(copy.rewrites).or_default().copies.push((change.lsn, copy));
        }
        let Some(row) = change.new.or(change.old) else { return };
        self.changes_inheritance |= matches!(row, Row::Inherits(_));
        if let Some(relation) = row.relation().filter(|_| !matches!(row, Row::Type(_))) {
            self.relations.entry(relation).or_default().changes.push(change);
        }
    }

    /// The relation's pg_class row just before the record at `lsn`, or else the nearest known.
    fn class(&self, oid: Oid, lsn: Lsn) -> Option<&'a Class> {
        let view = self.history.view(self.database, Moment { lsn, xid: self.xact.xid });
        view.get(oid).or_else(|| self.history.nearest(self.database, oid, lsn))
    }

    fn classify(&self, operations: &mut Vec<Operation>) {
        let start = operations.len();
        for (&oid, touched) in &self.relations {
            let found = self.classify_relation(oid, touched);
            operations.extend(found.into_iter().map(|found| self.operation(Some(oid), found)));
        }
        for change in self.edits().filter_map(|edit| self.change(edit)) {
            if let (Some(Row::Database(dropped)), None) = (change.old, change.new) {
                let found = Found::new(OperationKind::DropDatabase, change.lsn);
                operations.push(Operation { database: dropped.oid, ..self.operation(None, found) });
            }
        }
        let explained = operations[start..].iter().filter_map(|found| found.relation).collect();
        operations.extend(self.unidentified(&explained));
    }

    fn classify_relation(&self, oid: Oid, touched: &Touched<'a>) -> Vec<Found> {
        let first = touched.changes.first().map(|change| change.lsn);
        let lsns = first.into_iter().chain(touched.truncates.first().copied());
        let first = lsns.chain(touched.copies.first().map(|copy| copy.0)).min().unwrap_or_default();
        if oid.is_builtin() {
            let copies = touched.copies.iter().filter(|(_, copy)| copy.is_table());
            return copies
                .map(|&(lsn, _)| Found::new(OperationKind::CatalogRewrite, lsn))
                .collect();
        }
        // A relation whose pg_class row is unknown may be a table.
        let class = self.class(oid, first);
        if class.is_some_and(|class| {
            !class.is_table() || class.rewrites.is_valid() || class.is_temporary()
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
        let found = || Found::new(OperationKind::Unidentified, edit.lsn);
        let mut suspects: Vec<Oid> = self.xact.invalidated.iter().map(|&(_, oid)| oid).collect();
        if suspects.is_empty() || suspects.contains(&Oid::INVALID) {
            return vec![self.operation(None, found())];
        }
        suspects.sort_unstable();
        suspects.dedup();
        suspects.retain(|&oid| {
            let may_be_a_table = self
                .class(oid, edit.lsn)
                .is_none_or(|c| c.is_table() && !c.is_temporary() && !c.rewrites.is_valid());
            may_be_a_table && !oid.is_builtin() && !explained.contains(&oid)
        });
        suspects.into_iter().map(|oid| self.operation(Some(oid), found())).collect()
    }

    fn operation(&self, relation: Option<Oid>, found: Found) -> Operation {
        let Found { kind, lsn, detail, old_file, new_file } = found;
        let class = relation.and_then(|oid| self.class(oid, lsn));
        Operation {
            kind,
            detail,
            database: self.database,
            relation,
            name: class.map(|class| self.history.name_of(self.database, class, lsn)),
            old_file,
            new_file,
            lsn,
            xid: self.xact.xid,
            outcome: self.xact.outcome,
        }
    }

    /// A relation's name for a detail line.
    fn label(&self, oid: Oid, lsn: Lsn) -> String {
        match self.class(oid, lsn) {
            Some(class) => self.history.name_of(self.database, class, lsn).to_string(),
            None => format!("relation {oid}"),
        }
    }
}
