//! One transaction's edits in one database, sorted by the relation that they are about.

use rustc_hash::FxHashMap;

use crate::catalog::history::{History, Moment, OperationKind};
use crate::catalog::mvcc::{CatalogXact, Edit, EditKind};
use crate::catalog::rows::{Class, RelationName, Row, SystemCatalog};
use crate::pg::{Lsn, Oid};

/// An edit whose rows are known.
#[derive(Clone, Copy)]
pub(super) struct RowEdit<'a> {
    pub(super) lsn: Lsn,
    pub(super) old: Option<&'a Row>,
    pub(super) new: Option<&'a Row>,
}

/// Something found to have been done to one relation.
pub(super) struct Detected {
    pub(super) kind: OperationKind,
    pub(super) lsn: Lsn,
    pub(super) detail: Option<String>,
    pub(super) old_file: Option<Oid>,
    pub(super) new_file: Option<Oid>,
}

impl Detected {
    pub(super) fn new(kind: OperationKind, lsn: Lsn) -> Self {
        Self { kind, lsn, detail: None, old_file: None, new_file: None }
    }

    pub(super) fn alter(lsn: Lsn, detail: String) -> Self {
        Self { detail: Some(detail), ..Self::new(OperationKind::AlterTable, lsn) }
    }
}

/// What one transaction did to one relation.
#[derive(Default)]
pub(super) struct RelationEdits<'a> {
    pub(super) changes: Vec<RowEdit<'a>>,
    pub(super) truncates: Vec<Lsn>,
    /// The transient relations that it was rewritten into, with where each was created.
    pub(super) copies: Vec<(Lsn, &'a Class)>,
}

/// One transaction's work in its database.
pub(super) struct XactEdits<'a> {
    pub(super) history: &'a History,
    pub(super) xact: &'a CatalogXact,
    pub(super) database: Oid,
    pub(super) relations: FxHashMap<Oid, RelationEdits<'a>>,
    pub(super) first_locks: FxHashMap<Oid, Lsn>,
    /// Whether some table gained or lost a parent, which reaches into related tables.
    pub(super) changes_inheritance: bool,
}

impl<'a> XactEdits<'a> {
    /// One for each database that the transaction wrote to, and one for the shared catalogs.
    pub(super) fn by_database(
        history: &'a History,
        xact: &'a CatalogXact,
    ) -> impl Iterator<Item = Self> {
        let mut databases: Vec<Oid> =
            history.edits_of(xact).iter().map(|edit| edit.database).collect();
        databases.sort_unstable();
        databases.dedup();
        databases.into_iter().map(move |database| Self::new(history, xact, database))
    }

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
                EditKind::Row { .. } => {
                    this.change(edit).into_iter().for_each(|change| this.add(change))
                }
            }
        }
        this
    }

    pub(super) fn edits(&self) -> impl Iterator<Item = &'a Edit> + use<'a> {
        let database = self.database;
        self.history.edits_of(self.xact).iter().filter(move |edit| edit.database == database)
    }

    pub(super) fn change(&self, edit: &Edit) -> Option<RowEdit<'a>> {
        let EditKind::Row { old, new } = edit.kind else { return None };
        let row =
            |id: Option<_>| id.map_or(Some(None), |id| self.history.version(id).row().map(Some));
        Some(RowEdit { lsn: edit.lsn, old: row(old)?, new: row(new)? })
    }

    fn add(&mut self, change: RowEdit<'a>) {
        if let (None, Some(Row::Class(copy))) = (change.old, change.new)
            && copy.relrewrite.is_valid()
        {
            self.relations.entry(copy.relrewrite).or_default().copies.push((change.lsn, copy));
        }
        let Some(row) = change.new.or(change.old) else { return };
        self.changes_inheritance |= matches!(row, Row::Inherits(_));
        if let Some(relation) = row.relation().filter(|_| !matches!(row, Row::Type(_))) {
            self.relations.entry(relation).or_default().changes.push(change);
        }
    }

    /// The relation's pg_class row just before the record at `lsn`, or else the nearest known.
    pub(super) fn class(&self, oid: Oid, lsn: Lsn) -> Option<&'a Class> {
        let view = self.history.view(self.database, Moment { lsn, xid: self.xact.xid });
        view.get(oid).or_else(|| self.history.nearest(self.database, oid, lsn))
    }

    pub(super) fn name(&self, oid: Oid, lsn: Lsn) -> Option<RelationName> {
        match self.class(oid, lsn) {
            Some(class) => Some(self.history.name_of(self.database, class, lsn)),
            None => SystemCatalog::relation_name(oid),
        }
    }

    /// A relation's name for a detail line.
    pub(super) fn label(&self, oid: Oid, lsn: Lsn) -> String {
        self.name(oid, lsn).map_or_else(|| format!("relation {oid}"), |name| name.to_string())
    }
}
