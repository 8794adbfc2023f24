//! A table as a subscriber sees it, and the DDL between two such shapes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::catalog::rows::Name;
use crate::pg::Oid;

/// What a subscriber must know of a table. Names are as SQL writes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TableShape {
    pub(super) schema: String,
    pub(super) name: String,
    /// By column number.
    pub(super) columns: BTreeMap<i16, TableColumn>,
    pub(super) primary_key: Vec<i16>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct TableColumn {
    pub(super) name: String,
    pub(super) type_oid: Oid,
    pub(super) type_name: String,
}

/// Which table or column last had each name.
#[derive(Default)]
pub(super) struct NameOwners {
    tables: FxHashMap<[Name; 2], Oid>,
    columns: FxHashMap<(Oid, Name), i16>,
}

impl NameOwners {
    /// Takes in a table's change of shape. Returns whether it now has a name that another had.
    pub(super) fn follow(
        &mut self,
        table: Oid,
        old: Option<&TableShape>,
        new: Option<&TableShape>,
    ) -> bool {
        // A new table's columns have reused nothing, and are noted if it changes again.
        let Some(old) = old else { return new.is_some_and(|shape| self.claim_name(table, shape)) };
        self.claim(table, old);
        new.is_some_and(|shape| self.claim(table, shape))
    }

    fn claim_name(&mut self, table: Oid, shape: &TableShape) -> bool {
        let name = [&shape.schema, &shape.name].map(|it| Name::new(it.as_bytes()));
        self.tables.insert(name, table).is_some_and(|before| before != table)
    }

    fn claim(&mut self, table: Oid, shape: &TableShape) -> bool {
        let mut is_reused = self.claim_name(table, shape);
        for (&number, column) in &shape.columns {
            let before = self.columns.insert((table, Name::new(column.name.as_bytes())), number);
            is_reused |= before.is_some_and(|before| before != number);
        }
        is_reused
    }
}

/// The statements that turn one shape into the other. `None` is a table that does not exist.
pub(super) fn differences(old: Option<&TableShape>, new: Option<&TableShape>) -> Vec<String> {
    match (old, new) {
        (Some(old), Some(new)) => alterations(old, new),
        (Some(old), None) => vec![format!("DROP TABLE {}.{};", old.schema, old.name)],
        (None, Some(new)) => vec![creation(new)],
        (None, None) => Vec::new(),
    }
}

fn creation(TableShape { schema, name, columns, primary_key }: &TableShape) -> String {
    let mut items: Vec<_> =
        columns.values().map(|column| format!("{} {}", column.name, column.type_name)).collect();
    let key: Vec<_> = primary_key.iter().filter_map(|it| Some(&*columns.get(it)?.name)).collect();
    if !key.is_empty() {
        items.push(format!("PRIMARY KEY ({})", key.join(", ")));
    }
    format!("CREATE TABLE {schema}.{name} ({});", items.join(", "))
}

fn alterations(old: &TableShape, new: &TableShape) -> Vec<String> {
    let mut statements = Vec::new();
    let mut alter = |schema: &str, name: &str, action: String| {
        statements.push(format!("ALTER TABLE {schema}.{name} {action};"));
    };
    if old.schema != new.schema {
        alter(&old.schema, &old.name, format!("SET SCHEMA {}", new.schema));
    }
    if old.name != new.name {
        alter(&new.schema, &old.name, format!("RENAME TO {}", new.name));
    }
    // In this order, since a name may pass from one column to another.
    let dropped = old.columns.iter().filter(|(number, _)| !new.columns.contains_key(number));
    let mut actions: Vec<_> = dropped.map(|(_, it)| format!("DROP COLUMN {}", it.name)).collect();
    for (number, TableColumn { name, type_oid, type_name }) in &new.columns {
        let Some(before) = old.columns.get(number) else {
            actions.push(format!("ADD COLUMN {name} {type_name}"));
            continue;
        };
        if before.name != *name {
            actions.push(format!("RENAME COLUMN {} TO {name}", before.name));
        }
        if before.type_oid != *type_oid {
            actions.push(format!("ALTER COLUMN {name} TYPE {type_name} USING {name}::{type_name}"));
        }
    }
    actions.into_iter().for_each(|action| alter(&new.schema, &new.name, action));
    statements
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shape(name: &str, columns: &[(i16, &str, &str)]) -> TableShape {
        let column = |&(number, name, type_name): &(i16, &str, &str)| {
            let type_oid = Oid(if type_name == "text" { 25 } else { 23 });
            (
                number,
                TableColumn { name: name.to_owned(), type_oid, type_name: type_name.to_owned() },
            )
        };
        let columns = columns.iter().map(column).collect();
        TableShape { schema: "s".to_owned(), name: name.to_owned(), columns, primary_key: vec![1] }
    }

    #[test]
    fn a_name_is_freed_before_another_column_takes_it() {
        let old = shape("t", &[(1, "id", "int4"), (2, "a", "int4"), (3, "b", "int4")]);
        let new = shape("u", &[(1, "id", "int4"), (3, "a", "text"), (4, "b", "text")]);
        assert_eq!(
            differences(Some(&old), Some(&new)),
            [
                "ALTER TABLE s.t RENAME TO u;",
                "ALTER TABLE s.u DROP COLUMN a;",
                "ALTER TABLE s.u RENAME COLUMN b TO a;",
                "ALTER TABLE s.u ALTER COLUMN a TYPE text USING a::text;",
                "ALTER TABLE s.u ADD COLUMN b text;",
            ]
        );
        assert!(differences(Some(&new), Some(&new)).is_empty());
    }

    #[test]
    fn a_new_table_gets_its_key() {
        let table = shape("t", &[(1, "id", "int4"), (2, "a", "text")]);
        assert_eq!(
            differences(None, Some(&table)),
            ["CREATE TABLE s.t (id int4, a text, PRIMARY KEY (id));"]
        );
        assert_eq!(differences(Some(&table), None), ["DROP TABLE s.t;"]);
    }

    #[test]
    fn a_name_that_passes_to_another_column_or_table_is_noticed() {
        let (id, first, second) = ((1, "id", "int4"), (2, "a", "text"), (3, "a", "text"));
        let [with, without, again] =
            [&[id, first][..], &[id], &[id, second]].map(|it| shape("t", it));
        let mut owners = NameOwners::default();
        assert!(!owners.follow(Oid(1), Some(&with), Some(&without)));
        assert!(owners.follow(Oid(1), Some(&without), Some(&again)));
        assert!(!owners.follow(Oid(1), Some(&again), None));
        assert!(owners.follow(Oid(2), None, Some(&with)));
    }
}
