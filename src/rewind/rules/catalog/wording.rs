//! Saying which object a catalog row describes, what was done to it, and what the user would see.

use super::Risk;
use super::survival::State;
use crate::catalog::row::{Class, Publication, Row, Type};
use crate::catalog::{Catalog, History, Stamp, Version};
use crate::pg::{Lsn, Oid};
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};
use crate::rewind::rules::operations::participle;

/// What a user would say that a row is a part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Object {
    Relation(Oid),
    Type(Oid),
    Schema(Oid),
    Publication(Oid),
    Function(Oid),
    Unknown,
}

impl Object {
    pub(super) fn of(version: &Version) -> Self {
        let Some(row) = version.row() else { return Self::Unknown };
        match row {
            Row::Class(class) if class.rewrites.is_valid() => Self::Relation(class.rewrites),
            Row::Type(_) | Row::Enum(_) | Row::Range(_) => Self::Type(row.key().owner),
            Row::Namespace(schema) => Self::Schema(schema.oid),
            Row::Function(function) => Self::Function(function.oid),
            Row::Publication(publication) => Self::Publication(publication.oid),
            Row::PublishedTable(member) => Self::Publication(member.publication),
            Row::PublishedSchema(member) => Self::Publication(member.publication),
            _ => row.relation().map_or(Self::Unknown, Self::Relation),
        }
    }

    fn name(self, history: &History, database: Oid, lsn: Lsn) -> String {
        let (noun, oid, name) = match self {
            Self::Relation(oid) => {
                let class = history.nearest::<Class>(database, oid, lsn);
                if let Some(class) = class {
                    let noun = if class.is_index() { "index " } else { "" };
                    return format!("{noun}{}", history.name_of(database, class, lsn));
                }
                ("relation", oid, None)
            }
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
            Self::Function(oid) => ("function", oid, None),
            Self::Unknown => return "an unknown object".to_owned(),
        };
        format!("{noun} {}", name.map_or(oid.to_string(), |name| name.to_string()))
    }
}

/// A finding that so far says only what the transaction `cause` did to the version's object.
pub(super) fn change(evidence: &Evidence<'_>, version: &Version, cause: Stamp) -> Finding {
    let (history, database) = (&evidence.history, version.file.database);
    let lsn = cause.record().unwrap_or(cause.commit).min(history.end().lsn);
    let object = Object::of(version);
    let name = object.name(history, database, lsn);
    let relation = match object {
        Object::Relation(oid) => Some(oid),
        _ => None,
    };
    let operation = history
        .operations_of(cause.xid)
        .iter()
        .find(|op| relation.is_some() && op.relation == relation);
    let done = operation.map_or_else(|| what_was_done(history, version, cause), participle);
    let mut finding = Finding::new(Code::CatalogExposed, Severity::Warning, String::new());
    let place = match history.transaction_of(cause.xid) {
        Some(xact) => {
            finding = finding.by(xact.xid, xact.outcome);
            when(lsn, xact.xid, xact.outcome).to_string()
        }
        None => format!("by xid {}", cause.xid),
    };
    let finding = match operation {
        Some(operation) => finding.about(operation),
        None => Finding {
            database_oid: Some(database),
            relation: relation
                .and_then(|oid| history.relation_name(database, oid, lsn))
                .map(|name| name.to_string()),
            relation_oid: relation,
            ..finding.at(lsn)
        },
    };
    Finding { message: format!("{name} {done} {place}"), ..finding }
}

/// For the changes that are no table operation.
fn what_was_done(history: &History, version: &Version, cause: Stamp) -> String {
    let Some(row) = version.row() else { return "was changed".to_owned() };
    let (database, key) = (version.file.database, row.key());
    let is_ended = version.life().ended.xid == cause.xid;
    let mut later = history.versions_of(database, key.catalog, key.owner).rev();
    let successor = later.find(|next| {
        next.born.xid == cause.xid && next.row().is_some_and(|next| next.key() == key)
    });
    let member = |oid| Object::Relation(oid).name(history, database, cause.commit);
    match (row, successor.and_then(Version::row).filter(|_| is_ended)) {
        (Row::PublishedTable(row), _) if is_ended => {
            format!("lost or changed table {}", member(row.relation))
        }
        (Row::PublishedTable(row), _) => format!("gained table {}", member(row.relation)),
        (Row::PublishedSchema(_), _) => {
            format!("{} a schema", if is_ended { "lost" } else { "gained" })
        }
        (Row::Index(_), _) => "had an index added, changed or dropped".to_owned(),
        (Row::Enum(old), Some(Row::Enum(new))) if old.label != new.label => {
            format!("had its value {} renamed to {}", old.label, new.label)
        }
        (Row::Namespace(old), Some(Row::Namespace(new))) if old.name != new.name => {
            format!("was renamed to {}", new.name)
        }
        (Row::Type(old), Some(Row::Type(new))) if old.name != new.name => {
            format!("was renamed to {}", new.name)
        }
        (Row::Class(old), Some(Row::Class(new))) if old.name != new.name => {
            format!("was renamed to {}", new.name)
        }
        (Row::Class(old), Some(Row::Class(new))) if old.file != new.file => {
            "was rebuilt in a new file".to_owned()
        }
        (Row::Class(class), None) if class.rewrites.is_valid() => "was rewritten".to_owned(),
        (Row::Class(_) | Row::Attribute(_) | Row::Namespace(_), Some(_)) => {
            "had its catalog row replaced (by GRANT, a first trigger, or the like)".to_owned()
        }
        (_, None) if is_ended => "was dropped".to_owned(),
        _ => "was altered".to_owned(),
    }
}

pub(super) fn finding(evidence: &Evidence<'_>, risk: &Risk<'_>, state: State) -> Finding {
    let change = change(evidence, risk.version, risk.cause());
    let catalog = risk.version.catalog().map_or("catalog", Catalog::name);
    let row = match risk.relevance {
        super::Relevance::Needed => format!("the old {catalog} row that earlier changes need"),
        super::Relevance::TooNew => {
            format!("the new {catalog} row that earlier changes must not see")
        }
    };
    let effect = match risk.version.catalog() {
        Some(Catalog::Publication | Catalog::PublishedTable | Catalog::PublishedSchema) => {
            "pgoutput would fail, or silently leave out or add rows"
        }
        Some(Catalog::Index) => "pgoutput would fail, or silently send another key",
        Some(Catalog::Class | Catalog::Attribute) => {
            "the stream would stop with \"could not map filenode\" or a like error, or silently have wrong columns"
        }
        _ => "the stream would stop with an error, or silently have wrong names or values",
    };
    let after = "rewind to a target after it, and recover the earlier rows with walscan changes";
    let (fate, hint) = match state {
        State::Pruned(lsn) => (format!("was pruned by {lsn}: {effect}"), after),
        State::Frozen(lsn) => (format!("was frozen by {lsn}: {effect}"), after),
        State::Unindexed => (format!("has lost its index entry: {effect}"), after),
        State::Exposed => (
            format!("can be pruned or frozen at any moment, and then {effect}"),
            "stop the server cleanly, and judge again with --pgdata",
        ),
        State::Unchecked => (
            format!("is on its page, but may have lost its index entry, and then {effect}"),
            "give the whole data directory, with the catalog's index files",
        ),
        State::Toasted => {
            (format!("has a TOASTed value, which may have been pruned, and then {effect}"), after)
        }
        State::KeptBySlot => (
            "is kept as it is by a slot's catalog_xmin".to_owned(),
            "keep that slot until the new one exists",
        ),
        State::KeptByShutdown => {
            ("is intact".to_owned(), "write the slot before the server is started again")
        }
    };
    let code = if state.is_lost() { Code::CatalogRemoved } else { Code::CatalogExposed };
    let message = format!("{}; {row} {fate}", change.message);
    Finding { code, severity: state.severity(risk), message, ..change }
        .hint(hint)
        .cleared_from((risk.needed_until != Lsn::MAX).then_some(risk.needed_until))
}
