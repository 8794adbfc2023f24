//! The chosen table as it was at the point, and the relations that store its rows.

use std::collections::BTreeSet;

use super::error::Error;
use crate::catalog::rows::{Class, Inherits, Persistence, RelKind};
use crate::catalog::{ChosenTable, Coverage, Moment, Selection};
use crate::changes::model::table::Table;
use crate::changes::schema::lookup::{RelationUse, Schemas};
use crate::pg::{FileNode, Lsn, Oid};

const HEAP_ACCESS_METHOD: Oid = Oid(2);

pub(super) struct ChosenTables {
    pub(super) chosen: Table,
    pub(super) stores: Vec<MemberTable>,
    /// Why some of its rows are in none of those.
    pub(super) shortfalls: Vec<String>,
    pub(super) has_children: bool,
}

/// The table itself, or one of its partitions or inheritance children.
pub(super) struct MemberTable {
    pub(super) table: Table,
    /// Its tablespace is invalid if it is the database's own.
    pub(super) file: FileNode,
}

impl ChosenTables {
    pub(super) fn find(
        schemas: &Schemas<'_>,
        selection: &Selection,
        wanted: &ChosenTable,
        at: Lsn,
    ) -> Result<Self, Error> {
        let (history, moment) = (schemas.history, Moment::at(at));
        let chosen = choose(schemas, selection, wanted, at)?;
        let (database, view) = (chosen.database, history.view(chosen.database, moment));
        let links: Vec<_> = view.all::<Inherits>().filter(|link| !link.is_detaching).collect();
        let (mut family, mut pending) = (BTreeSet::new(), vec![chosen.relation.oid]);
        while let Some(parent) = pending.pop() {
            if family.insert(parent)
                && view.get::<Class>(parent).is_none_or(|it| it.may_have_children)
            {
                let children = links.iter().filter(|link| link.parent == parent);
                pending.extend(children.map(|link| link.relation));
            }
        }
        family.retain(|&oid| selection.covers(history, database, oid, moment) != Coverage::No);

        let has_children = family.len() > 1 && !chosen.relation.is_partitioned;
        let mut tables = Self { chosen, stores: Vec::new(), shortfalls: Vec::new(), has_children };
        for oid in family {
            let class = view.get::<Class>(oid).ok_or_else(|| Error::NotKnown(oid.to_string()))?;
            let name = history.name_of(database, class, at);
            let obstacle = match (class.kind, class.persistence) {
                (RelKind::PARTITIONED_TABLE, _) => continue,
                (RelKind::TABLE, Persistence::PERMANENT) => {
                    (class.access_method != HEAP_ACCESS_METHOD).then_some("is not stored as a heap")
                }
                (RelKind::TABLE, _) => Some("is not logged, so no WAL or base backup has its rows"),
                _ => Some("is a foreign table"),
            };
            if let Some(obstacle) = obstacle {
                tables.shortfalls.push(format!("{name} {obstacle}; only a dump has them"));
                continue;
            }
            let file = FileNode { tablespace: class.tablespace, database, number: class.file };
            tables.stores.push(MemberTable { table: describe(schemas, database, oid, at)?, file });
        }
        Ok(tables)
    }
}

/// Of the tables that have borne the name since the point, the one that bore it then.
fn choose(
    schemas: &Schemas<'_>,
    selection: &Selection,
    wanted: &ChosenTable,
    at: Lsn,
) -> Result<Table, Error> {
    let name = wanted.to_string();
    let name = name.strip_prefix("ONLY ").unwrap_or(&name).to_owned();
    let exists = |&(database, oid): &(Oid, Oid)| {
        schemas.history.view(database, Moment::at(at)).get::<Class>(oid).is_some()
    };
    let existing = selection.tables().filter(exists);
    let described = existing.map(|(database, oid)| describe(schemas, database, oid, at));
    let mut tables = described.collect::<Result<Vec<_>, _>>()?;
    if tables.iter().any(|table| table.name().to_string() == name) {
        tables.retain(|table| table.name().to_string() == name);
    }
    match (tables.pop(), tables.is_empty()) {
        (Some(table), true) => Ok(table),
        (Some(_), false) => Err(Error::Ambiguous(name)),
        (None, _) if schemas.history.is_complete() => Err(Error::NotThere { name, at }),
        (None, _) => Err(Error::NotKnown(name)),
    }
}

fn describe(schemas: &Schemas<'_>, database: Oid, oid: Oid, at: Lsn) -> Result<Table, Error> {
    match schemas.of_oid(database, oid, Moment::at(at)) {
        RelationUse::Table(table) => Ok(table),
        RelationUse::Unknown(reason) | RelationUse::Refused(reason) => {
            Err(Error::Undescribed(reason))
        }
        RelationUse::Toast | RelationUse::Ignored => Err(Error::Undescribed(
            format!("relation {oid} is excluded, or is not a user's table").into(),
        )),
    }
}
