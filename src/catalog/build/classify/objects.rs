//! The DDL on types, publications, schemas, functions, roles and databases.

use super::statement::{Statement, Statements};
use super::transaction::RowEdit;
use crate::catalog::rows::{
    Catalog, Enum, Name, Publication, RelationName, Role, Row, RowType, Type, TypeKind,
};
use crate::pg::{Lsn, Oid, quote};

/// The columns that would tell more are not decoded.
const UNSPECIFIED: &str = "(definition, owner or privileges)";

/// An object that one row stands for.
struct NamedObject {
    noun: &'static str,
    name: RelationName,
    has_schema: bool,
}

impl NamedObject {
    fn label(&self) -> String {
        if self.has_schema { self.name.to_string() } else { self.name.name.to_string() }
    }
}

impl Statements<'_> {
    pub(super) fn about_object(&self, change: RowEdit<'_>) -> Option<Statement> {
        let RowEdit { lsn, old, new } = change;
        let row = new.or(old)?;
        let verb = if new.is_some() { "ADD" } else { "DROP" };
        match row {
            Row::Enum(label) => self.enum_value(old.and_then(Enum::of), label, lsn),
            Row::Constraint(constraint) if !constraint.relation.is_valid() => {
                // The row's domain is not decoded.
                let detail = format!("{verb} CONSTRAINT {}", constraint.name);
                (old.is_none() != new.is_none() && !self.creates_or_drops_any(Catalog::Type))
                    .then(|| Statement::new("ALTER DOMAIN").detail(detail))
            }
            Row::PublishedTable(member) if !self.is_dropped(Catalog::Class, member.relation) => {
                let statement = self.alter_publication(member.publication, lsn);
                Some(statement.detail(format!("{verb} TABLE")).on(member.relation))
            }
            Row::PublishedSchema(member) => {
                let schema =
                    self.xact.history.schema_name(self.xact.database, member.namespace, lsn);
                let schema = name_or_oid(schema.as_ref(), member.namespace);
                let statement = self.alter_publication(member.publication, lsn);
                Some(statement.detail(format!("{verb} TABLES IN SCHEMA {schema}")))
            }
            Row::RoleMember(link) => {
                let [role, member] = [link.role, link.member].map(|oid| {
                    name_or_oid(self.nearest::<Role>(oid, lsn).map(|role| &role.name), oid)
                });
                let (command, word) =
                    if new.is_some() { ("GRANT", "TO") } else { ("REVOKE", "FROM") };
                Some(Statement::new(command).of(role).detail(format!("{word} {member}")))
            }
            // That is an operation.
            Row::Database(_) if new.is_none() => None,
            _ => {
                let publication = Publication::of(row).map(|publication| publication.oid);
                Some(Statement { publication, ..self.whole_object(change)? })
            }
        }
    }

    fn whole_object(&self, RowEdit { lsn, old, new }: RowEdit<'_>) -> Option<Statement> {
        let first = old.or(new)?;
        let object = self.object(first, lsn)?;
        let statement = |verb| Statement::new(format!("{verb} {}", object.noun)).of(object.label());
        let (Some(_), Some(new)) = (old, new) else {
            return Some(statement(if old.is_none() { "CREATE" } else { "DROP" }));
        };
        let moved = Self::moved(&object.name, &self.object(new, lsn)?.name);
        if moved.is_none() && self.is_created(first.catalog(), first.key().owner) {
            return None;
        }
        let detail =
            moved.or_else(|| publish_option(Publication::of(first)?, Publication::of(new)?));
        Some(statement("ALTER").detail(detail.as_deref().unwrap_or(UNSPECIFIED)))
    }

    fn object(&self, row: &Row, lsn: Lsn) -> Option<NamedObject> {
        let (noun, schema, name) = match row {
            // These come and go with a relation, an element type or a range.
            Row::Type(row)
                if row.relation.is_valid()
                    || row.is_array()
                    || row.kind == TypeKind::MULTIRANGE =>
            {
                return None;
            }
            Row::Type(row) if row.kind == TypeKind::DOMAIN => {
                ("DOMAIN", Some(row.namespace), &row.name)
            }
            Row::Type(row) => ("TYPE", Some(row.namespace), &row.name),
            Row::Function(row) => ("FUNCTION", Some(row.namespace), &row.name),
            Row::Namespace(row) if !row.name.bytes().starts_with(b"pg_") => {
                ("SCHEMA", None, &row.name)
            }
            Row::Publication(row) => ("PUBLICATION", None, &row.name),
            Row::Role(row) => ("ROLE", None, &row.name),
            Row::Database(row) => ("DATABASE", None, &row.name),
            _ => return None,
        };
        let bare = || RelationName { schema: None, name: name.clone() };
        let name = schema.map_or_else(bare, |schema| self.qualified(schema, name, lsn));
        Some(NamedObject { noun, name, has_schema: schema.is_some() })
    }

    fn enum_value(&self, old: Option<&Enum>, new: &Enum, lsn: Lsn) -> Option<Statement> {
        if self.is_created_or_dropped(Catalog::Type, new.type_oid) {
            return None;
        }
        let literal = |row: &Enum| quote::literal(&row.label.text());
        let detail = match old {
            None => format!("ADD VALUE {}", literal(new)),
            // Adding a value may renumber the others.
            Some(old) if old.label == new.label => return None,
            Some(old) => format!("RENAME VALUE {} TO {}", literal(old), literal(new)),
        };
        let name = self.nearest::<Type>(new.type_oid, lsn).map_or_else(
            || name_or_oid(None, new.type_oid),
            |row| self.qualified(row.namespace, &row.name, lsn).to_string(),
        );
        Some(Statement::new("ALTER TYPE").of(name).detail(detail))
    }

    fn alter_publication(&self, oid: Oid, lsn: Lsn) -> Statement {
        let name = name_or_oid(self.nearest::<Publication>(oid, lsn).map(|row| &row.name), oid);
        Statement { publication: Some(oid), ..Statement::new("ALTER PUBLICATION").of(name) }
    }

    fn nearest<T: RowType>(&self, oid: Oid, lsn: Lsn) -> Option<&T> {
        self.xact.history.nearest(self.xact.database, oid, lsn)
    }
}

fn name_or_oid(name: Option<&Name>, oid: Oid) -> String {
    name.map_or_else(|| format!("OID {oid}"), Name::to_string)
}

fn publish_option(old: &Publication, new: &Publication) -> Option<String> {
    let actions = |row: &Publication| [row.inserts, row.updates, row.deletes, row.truncates];
    if actions(old) != actions(new) {
        let names = ["insert", "update", "delete", "truncate"].into_iter().zip(actions(new));
        let names: Vec<_> = names.filter_map(|(name, is_on)| is_on.then_some(name)).collect();
        return Some(format!("SET (publish = '{}')", names.join(", ")));
    }
    (old.via_root != new.via_root)
        .then(|| format!("SET (publish_via_partition_root = {})", new.via_root))
}
