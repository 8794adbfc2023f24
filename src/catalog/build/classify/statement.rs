//! What the two halves of `ddl --all` share: one transaction's rows, and what it made and dropped.

use rustc_hash::{FxHashMap, FxHashSet};

use super::transaction::{RowEdit, XactEdits};
use crate::catalog::history::{ObjectChange, Operation, OperationKind};
use crate::catalog::rows::{Catalog, Name, RelationName};
use crate::pg::{Lsn, Oid};

/// What one catalog row shows of the statement that wrote it.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(super) struct Statement {
    pub(super) command: String,
    pub(super) object: Option<String>,
    pub(super) detail: Option<String>,
    pub(super) relation: Option<Oid>,
    pub(super) publication: Option<Oid>,
}

impl Statement {
    pub(super) fn new(command: impl Into<String>) -> Self {
        Self { command: command.into(), ..Self::default() }
    }

    pub(super) fn of(self, object: impl ToString) -> Self {
        Self { object: Some(object.to_string()), ..self }
    }

    pub(super) fn on(self, relation: Oid) -> Self {
        Self { relation: Some(relation), ..self }
    }

    pub(super) fn detail(self, detail: impl Into<String>) -> Self {
        Self { detail: Some(detail.into()), ..self }
    }
}

pub(super) struct Statements<'a> {
    pub(super) xact: &'a XactEdits<'a>,
    /// By database and index.
    pub(super) tables_of_indexes: &'a FxHashMap<(Oid, Oid), Oid>,
    pub(super) operations: &'a [Operation],
    /// The rows that the transaction inserted and deleted, by catalog and owner.
    created: FxHashSet<(Catalog, Oid)>,
    dropped: FxHashSet<(Catalog, Oid)>,
}

impl<'a> Statements<'a> {
    pub(super) fn new(
        xact: &'a XactEdits<'a>,
        tables_of_indexes: &'a FxHashMap<(Oid, Oid), Oid>,
    ) -> Self {
        let (mut created, mut dropped) = (FxHashSet::default(), FxHashSet::default());
        for change in xact.edits().filter_map(|edit| xact.change(edit)) {
            let (set, key) = match (change.old, change.new) {
                (None, Some(row)) => (&mut created, row.key()),
                (Some(row), None) => (&mut dropped, row.key()),
                _ => continue,
            };
            set.insert((key.catalog, key.owner));
        }
        let operations = xact.history.operations_of(xact.xact.xid);
        Self { xact, tables_of_indexes, operations, created, dropped }
    }

    /// One change for each distinct statement that `describe` finds in a row.
    pub(super) fn list(
        &self,
        describe: impl Fn(&Self, RowEdit<'_>) -> Option<Statement>,
    ) -> Vec<ObjectChange> {
        let (xact, mut seen) = (self.xact, FxHashSet::default());
        let rows = xact.edits().filter_map(|edit| xact.change(edit));
        let found = rows.filter_map(|change| Some((change.lsn, describe(self, change)?)));
        let found = found.filter(|(_, statement)| seen.insert(statement.clone()));
        let unknown = self.first_unknown_row().map(|lsn| (lsn, Statement::default()));
        found.chain(unknown).map(|(lsn, statement)| self.change(lsn, statement)).collect()
    }

    /// Unless an operation already says that some rows are not known.
    fn first_unknown_row(&self) -> Option<Lsn> {
        let xact = self.xact;
        let is_told = self.operations.iter().any(|it| it.kind == OperationKind::Unidentified);
        let mut edits = xact.edits().filter(|_| !is_told);
        let unknown = edits.find(|edit| {
            let mut versions = edit.versions().map(|id| xact.history.version(id));
            versions.any(|it| it.is_unknown() && it.catalog() != Some(Catalog::Chunk))
        });
        unknown.map(|edit| edit.lsn)
    }

    fn change(&self, lsn: Lsn, statement: Statement) -> ObjectChange {
        let Statement { command, object, detail, relation, publication } = statement;
        let xact = self.xact;
        ObjectChange {
            command: Some(command).filter(|command| !command.is_empty()),
            object,
            detail,
            database: xact.database,
            relation,
            name: relation.and_then(|oid| {
                // A new relation has no name until just after its row is written.
                let is_new = self.is_created(Catalog::Class, oid);
                xact.name(oid, if is_new { lsn + 1 } else { lsn })
            }),
            publication,
            lsn,
            xid: xact.xact.xid,
            outcome: xact.xact.outcome,
        }
    }

    pub(super) fn is_created(&self, catalog: Catalog, oid: Oid) -> bool {
        self.created.contains(&(catalog, oid))
    }

    pub(super) fn is_dropped(&self, catalog: Catalog, oid: Oid) -> bool {
        self.dropped.contains(&(catalog, oid))
    }

    /// CREATE and DROP write the same rows as many an ALTER.
    pub(super) fn is_created_or_dropped(&self, catalog: Catalog, oid: Oid) -> bool {
        self.is_created(catalog, oid) || self.is_dropped(catalog, oid)
    }

    pub(super) fn creates_or_drops_any(&self, catalog: Catalog) -> bool {
        self.created.iter().chain(&self.dropped).any(|&(found, _)| found == catalog)
    }

    pub(super) fn qualified(&self, schema: Oid, name: &Name, lsn: Lsn) -> RelationName {
        let schema = self.xact.history.schema_name(self.xact.database, schema, lsn);
        RelationName { schema, name: name.clone() }
    }

    /// `RENAME TO` or `SET SCHEMA`, if the two names differ.
    pub(super) fn moved(old: &RelationName, new: &RelationName) -> Option<String> {
        if old.name != new.name {
            return Some(format!("RENAME TO {}", new.name));
        }
        let schema = new.schema.as_ref().map_or("?".to_owned(), Name::to_string);
        (old.schema != new.schema).then(|| format!("SET SCHEMA {schema}"))
    }
}
