//! Which object a catalog row describes, and which statement changed it, as a user would say.

use crate::catalog::rows::{
    Class, Database, Function, Publication, RelKind, Role, Row, RowType, Type,
};
use crate::catalog::{History, Stamp, Version};
use crate::pg::{Lsn, Oid};

/// What a row is a part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum CatalogObject {
    Relation(Oid),
    Type(Oid),
    Schema(Oid),
    Publication(Oid),
    Function(Oid),
    Role(Oid),
    Database(Oid),
    /// Some row of the catalog with this name.
    RowOf(&'static str),
    Unknown,
}

/// A change that is no table operation.
pub(super) struct CausingStatement {
    /// The SQL command, if the rows show it.
    pub(super) command: Option<&'static str>,
    /// Such as `was renamed to archive`.
    pub(super) predicate: String,
}

impl CatalogObject {
    pub(super) fn of(history: &History, version: &Version) -> Self {
        let in_catalog = || {
            history
                .file_kind(version)
                .system_catalog()
                .map_or(Self::Unknown, |system| Self::RowOf(system.name))
        };
        let Some(row) = version.row() else { return in_catalog() };
        if let Some(relation) = row.relation() {
            return Self::Relation(users_relation(history, version.file.database, relation));
        }
        match row {
            Row::Type(row) => {
                let element =
                    history.nearest::<Type>(version.file.database, row.element, history.end().lsn);
                match element.filter(|element| element.relation.is_valid()) {
                    Some(element) => Self::Relation(users_relation(
                        history,
                        version.file.database,
                        element.relation,
                    )),
                    None => Self::Type(row.oid),
                }
            }
            Row::Enum(_) | Row::Range(_) => Self::Type(row.key().owner),
            Row::Namespace(schema) => Self::Schema(schema.oid),
            Row::Function(function) => Self::Function(function.oid),
            Row::Publication(publication) => Self::Publication(publication.oid),
            Row::PublishedTable(member) => Self::Publication(member.publication),
            Row::PublishedSchema(member) => Self::Publication(member.publication),
            Row::Role(_) | Row::RoleMember(_) => Self::Role(row.key().owner),
            Row::Database(database) => Self::Database(database.oid),
            Row::Chunk(chunk) => {
                match history.toast_owners(version.file.database, chunk.value).next() {
                    Some(owner) => Self::of(history, owner),
                    None => in_catalog(),
                }
            }
            _ => in_catalog(),
        }
    }

    pub(super) fn name(self, history: &History, database: Oid, lsn: Lsn) -> String {
        let (noun, oid, name) = match self {
            Self::Relation(oid) => match history.nearest::<Class>(database, oid, lsn) {
                Some(class) => {
                    let noun = if class.is_index() { "index " } else { "" };
                    return format!("{noun}{}", history.name_of(database, class, lsn));
                }
                None => ("relation", oid, None),
            },
            Self::Type(oid) => (
                "type",
                oid,
                history.nearest::<Type>(database, oid, lsn).map(|row| row.name.clone()),
            ),
            Self::Schema(oid) => ("schema", oid, history.schema_name(database, oid, lsn)),
            Self::Publication(oid) => (
                "publication",
                oid,
                history.nearest::<Publication>(database, oid, lsn).map(|row| row.name.clone()),
            ),
            Self::Function(oid) => (
                "function",
                oid,
                history.nearest::<Function>(database, oid, lsn).map(|row| row.name.clone()),
            ),
            Self::Role(oid) => (
                "role",
                oid,
                history.nearest::<Role>(database, oid, lsn).map(|row| row.name.clone()),
            ),
            Self::Database(oid) => (
                "database",
                oid,
                history.nearest::<Database>(database, oid, lsn).map(|row| row.name.clone()),
            ),
            Self::RowOf(catalog) => return format!("an object in {catalog}"),
            Self::Unknown => return "an unknown object".to_owned(),
        };
        format!("{noun} {}", name.map_or(oid.to_string(), |name| name.to_string()))
    }
}

/// The table that a TOAST table, or the transient copy that a rewrite makes, belongs to.
fn users_relation(history: &History, database: Oid, relation: Oid) -> Oid {
    let class = |oid| history.nearest::<Class>(database, oid, history.end().lsn);
    let table = class(relation)
        .filter(|class| class.is_toast())
        .and_then(|toast| toast.name.text().strip_prefix("pg_toast_")?.parse().ok().map(Oid));
    let table = table.unwrap_or(relation);
    class(table)
        .map(|class| class.relrewrite)
        .filter(|original| original.is_valid())
        .unwrap_or(table)
}

impl CausingStatement {
    /// What the transaction `cause` did to `object`, of which `version` is a row.
    pub(super) fn of(
        history: &History,
        object: CatalogObject,
        version: &Version,
        cause: Option<Stamp>,
    ) -> Self {
        let plain = |predicate: &str| Self { command: None, predicate: predicate.to_owned() };
        let (Some(row), Some(cause)) = (version.row(), cause) else { return plain("was changed") };
        let database = version.file.database;
        if let Row::Chunk(chunk) = row
            && let Some(owner) = history.toast_owners(database, chunk.value).last()
        {
            return Self::of(history, object, owner, Some(cause));
        }
        if let CatalogObject::Relation(oid) = object
            && is_refreshed(history, database, oid, cause)
        {
            let predicate = "was refreshed by REFRESH MATERIALIZED VIEW".to_owned();
            return Self { command: Some("REFRESH MATERIALIZED VIEW"), predicate };
        }
        let is_deleted = version.deleted().is_some_and(|by| by.xid == cause.xid);
        let new = history.successor(version).filter(|_| is_deleted).and_then(Version::row);
        let lsn = cause.commit().lsn().unwrap_or(history.end().lsn);
        let table = |oid| CatalogObject::Relation(oid).name(history, database, lsn);
        let changed = match (is_deleted, new) {
            (false, _) => "added",
            (true, None) => "dropped",
            (true, Some(_)) => "changed",
        };
        let (command, predicate) = match (row, new) {
            (Row::PublishedTable(row), _) if is_deleted => {
                (None, format!("lost or changed table {}", table(row.relation)))
            }
            (Row::PublishedTable(row), _) => {
                (None, format!("gained table {}", table(row.relation)))
            }
            (Row::PublishedSchema(_), _) => (None, format!("had a schema {changed}")),
            (Row::Index(_), _) => (None, format!("had an index {changed}")),
            (Row::Policy(_), _) => (None, format!("had a policy {changed}")),
            (Row::RoleMember(_), _) => (None, format!("had a membership {changed}")),
            (Row::Trigger(row), _) => (None, format!("had its trigger {} {changed}", row.name)),
            (Row::Rule(row), _) => (None, format!("had its rule {} {changed}", row.name)),
            (Row::Constraint(row), _) => {
                (None, format!("had its constraint {} {changed}", row.name))
            }
            (Row::Enum(old), Some(Row::Enum(new))) if old.label != new.label => {
                (None, format!("had its value {} renamed to {}", old.label, new.label))
            }
            (Row::Namespace(old), Some(Row::Namespace(new))) if old.name != new.name => {
                (None, format!("was renamed to {}", new.name))
            }
            (Row::Type(old), Some(Row::Type(new))) if old.name != new.name => {
                (None, format!("was renamed to {}", new.name))
            }
            (Row::Class(old), Some(Row::Class(new))) if old.name != new.name => {
                (None, format!("was renamed to {}", new.name))
            }
            (Row::Class(old), Some(Row::Class(new))) if old.file != new.file => {
                (old.is_index().then_some("REINDEX"), "was rebuilt in a new file".to_owned())
            }
            (Row::Class(old), Some(Row::Class(new)))
                if old.privileges.differs_from(new.privileges) =>
            {
                (
                    Some("GRANT or REVOKE"),
                    "had its privileges changed by GRANT or REVOKE".to_owned(),
                )
            }
            (Row::Class(_), Some(_)) => (
                None,
                "had its pg_class row replaced, as by a first trigger or partition".to_owned(),
            ),
            (Row::Attribute(_) | Row::Namespace(_), Some(_)) => {
                (None, "had its catalog row replaced, as by GRANT".to_owned())
            }
            (_, None)
                if is_deleted
                    && row.relation().is_some_and(|oid| object != CatalogObject::Relation(oid)) =>
            {
                (None, "was rewritten".to_owned())
            }
            (_, None) if is_deleted => (None, "was dropped".to_owned()),
            _ if is_deleted || history.predecessor(version).is_some() => {
                (None, "was altered".to_owned())
            }
            _ => (None, "was created".to_owned()),
        };
        Self { command, predicate }
    }
}

/// Only REFRESH, which sets `relispopulated`, replaces a materialized view's row with an equal one.
fn is_refreshed(history: &History, database: Oid, relation: Oid, cause: Stamp) -> bool {
    history.classes_deleted_by(database, relation, cause).any(|version| {
        let old = version.row();
        old.and_then(Class::of).is_some_and(|class| class.kind == RelKind::MATERIALIZED_VIEW)
            && history.successor(version).is_some_and(|next| next.row() == old)
    })
}
