//! The DDL that a subscriber needs between the target and the end of the WAL.
//!
//! Logical replication sends no DDL, and the WAL holds no SQL. These statements are made from the
//! differences in the chosen tables' names, columns and enum labels, which is all that applying a
//! row depends on. They lack type modifiers, defaults, and constraints other than a primary key.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::shape::{NameOwners, TableColumn, TableShape, differences};
use crate::catalog::rows::{
    Attribute, Class, Enum, Index, Name, Persistence, Publication, RowType, Type,
};
use crate::catalog::{CATALOG_SCHEMA, Catalog, Coverage, History, Moment, OperationKind, View};
use crate::pg::quote::{literal, printable_identifier};
use crate::pg::{Lsn, Oid};
use crate::rewind::evidence::Evidence;
use crate::rewind::tables::{ChangeExtent, ReportedTable};

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct DdlStatement {
    /// Where in the WAL the publisher did it.
    pub(super) lsn: Lsn,
    /// Shared, since each route's plan has every statement.
    #[serde(serialize_with = "as_text")]
    pub(super) sql: Arc<str>,
    /// Whether a table or a column takes a name that another had. Rows are applied by name, so a
    /// subscription does not stop for this, and puts them in the wrong place.
    pub(super) reuses_a_name: bool,
}

fn as_text<S: Serializer>(text: &Arc<str>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(text)
}

/// In the order in which they are to be run.
pub(in crate::rewind) fn subscriber_ddl(
    evidence: &Evidence<'_>,
    tables: &[ReportedTable],
) -> Vec<DdlStatement> {
    let Some(database) = evidence.database() else { return Vec::new() };
    let Evidence { history, selection, target, .. } = evidence;
    let lookup = CatalogLookup { history, database };
    // Each is a record that may show a change of shape, where that is committed, and the table.
    let mut moments: BTreeSet<(Lsn, Lsn, Oid)> = BTreeSet::new();
    for operation in history.operations().iter().filter(|it| it.database == database) {
        let (Some(table), Some(commit)) = (operation.relation, operation.outcome.commit()) else {
            continue;
        };
        let moment = Moment { lsn: operation.lsn, xid: operation.xid };
        if commit.lsn >= *target
            && matches!(operation.kind, OperationKind::AlterTable | OperationKind::Drop)
            && selection.covers(history, database, table, moment) > Coverage::Unknown
        {
            moments.insert((operation.lsn, commit.end, table));
        }
    }
    let chosen = tables.iter().filter(|it| it.database_oid == database && it.chosen == Some(true));
    // CREATE TABLE is no operation, so each table is looked at where its first row is, too.
    moments.extend(chosen.filter_map(|table| {
        let ChangeExtent { first, first_writer, .. } = table.changes?;
        let commit = first_writer.and_then(|xid| history.transaction_of(xid)?.outcome.commit());
        Some((first, commit.map_or(first.max(*target), |commit| commit.end), table.oid?))
    }));

    let at_target = history.view(database, Moment::at(*target));
    let names_roots = (selection.publications())
        .any(|(_, oid)| at_target.get::<Publication>(oid).is_some_and(|it| it.via_root));
    let (mut last_seen, mut types, mut statements) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    let mut owners = NameOwners::default();
    for (lsn, committed, table) in moments {
        let class = history.nearest::<Class>(database, table, lsn);
        let is_sent = |class: &Class| {
            class.is_table()
                && class.persistence == Persistence::PERMANENT
                && !(names_roots && class.is_partition)
        };
        if !class.is_some_and(is_sent) {
            continue;
        }
        let old = lookup.shape(table, last_seen.insert(table, committed).unwrap_or(*target));
        let new = lookup.shape(table, committed);
        // Where rows may be missing, a table that is not seen may yet exist.
        if history.is_complete() || (old.is_some() && new.is_some()) {
            let sql = differences(old.as_ref(), new.as_ref());
            let reuses_a_name = owners.follow(table, old.as_ref(), new.as_ref());
            statements.extend(sql.into_iter().map(|sql| DdlStatement {
                lsn,
                sql: sql.into(),
                reuses_a_name,
            }));
        }
        types.extend(new.iter().flat_map(|it| it.columns.values()).map(|column| column.type_oid));
    }
    statements.extend(types.into_iter().flat_map(|oid| lookup.new_labels(oid, *target)));
    statements.sort_by_key(|statement| statement.lsn);
    statements
}

struct CatalogLookup<'a> {
    history: &'a History,
    database: Oid,
}

impl CatalogLookup<'_> {
    fn view(&self, lsn: Lsn) -> View<'_> {
        self.history.view(self.database, Moment::at(lsn))
    }

    fn text(&self, name: &Name) -> String {
        let encoding = self.history.encoding(self.database, self.history.start());
        encoding.decode(name.bytes()).map_or_else(|| name.text().into(), Into::into)
    }

    fn identifier(&self, name: &Name) -> String {
        printable_identifier(&self.text(name)).to_string()
    }

    fn schema(&self, oid: Oid, lsn: Lsn) -> Option<String> {
        Some(self.identifier(&self.history.schema_name(self.database, oid, lsn)?))
    }

    fn type_name(&self, oid: Oid, lsn: Lsn) -> Option<String> {
        let row = self.history.nearest::<Type>(self.database, oid, lsn)?;
        let name = self.identifier(&row.name);
        if row.namespace == CATALOG_SCHEMA {
            return Some(name);
        }
        Some(format!("{}.{name}", self.schema(row.namespace, lsn)?))
    }

    fn shape(&self, table: Oid, lsn: Lsn) -> Option<TableShape> {
        let view = self.view(lsn);
        let class = view.get::<Class>(table)?;
        let column = |column: &Attribute| {
            let (name, type_oid) = (self.identifier(&column.name), column.type_oid);
            Some((
                column.number,
                TableColumn { name, type_oid, type_name: self.type_name(type_oid, lsn)? },
            ))
        };
        let live = view.attributes(class)?.into_iter().filter(|column| !column.is_dropped);
        let key = view.owned_by::<Index>(table).find(|index| index.is_primary);
        Some(TableShape {
            schema: self.schema(class.namespace, lsn)?,
            name: self.identifier(&class.name),
            columns: live.map(column).collect::<Option<_>>()?,
            primary_key: key.map_or(Vec::new(), |index| index.key.to_vec()),
        })
    }

    /// The values that an enum type gained or renamed after the target.
    fn new_labels(&self, type_oid: Oid, target: Lsn) -> Vec<DdlStatement> {
        let mut labels: BTreeMap<_, _> =
            self.view(target).owned_by::<Enum>(type_oid).map(|it| (it.oid, &it.label)).collect();
        let mut statements = Vec::new();
        if labels.is_empty() {
            return statements;
        }
        for version in self.history.versions_of(self.database, Catalog::Enum, type_oid) {
            let commit = version.inserted.commit().lsn().filter(|&lsn| lsn >= target);
            let Some((lsn, row)) = commit.zip(version.row().and_then(Enum::of)) else { continue };
            let Some(name) = self.type_name(type_oid, lsn) else { continue };
            let literal = |label| literal(&self.text(label));
            let change = match labels.insert(row.oid, &row.label) {
                None => format!("ADD VALUE IF NOT EXISTS {}", literal(&row.label)),
                Some(old) if *old == row.label => continue,
                Some(old) => format!("RENAME VALUE {} TO {}", literal(old), literal(&row.label)),
            };
            statements.push(DdlStatement {
                lsn,
                sql: format!("ALTER TYPE {name} {change};").into(),
                reuses_a_name: false,
            });
        }
        statements
    }
}
