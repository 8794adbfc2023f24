//! The findings' text: what was done, what became of the row, and what the user would see.

use super::readers::Reader;
use super::risk::{Certainty, Danger, Risk};
use super::statement::{CatalogObject, CausingStatement};
use super::survival::Survival;
use crate::catalog::rows::FileKind;
use crate::catalog::{Catalog, History, Outcome, TemporaryRows, Version};
use crate::pg::Oid;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};
use crate::rewind::rules::operations::{NEEDS_CATALOG, participle};

pub(super) const REWIND_LATER: &str =
    "rewind to a target after it, and recover the earlier rows with walscan changes";

pub(super) fn finding(evidence: &Evidence<'_>, risk: &Risk<'_>, survival: Survival) -> Finding {
    let history = &evidence.history;
    let cause = cause(history, risk);
    let row = row(history, risk);
    let effect = effect(history, risk.version);
    let (fate, hint) = match survival {
        Survival::Pruned(lsn) => (format!("was pruned by {lsn}: {effect}"), REWIND_LATER),
        Survival::Frozen(lsn) => (format!("was frozen by {lsn}: {effect}"), REWIND_LATER),
        Survival::Unindexed => (format!("has lost its index entry: {effect}"), REWIND_LATER),
        Survival::Exposed => (
            format!("can be pruned or frozen at any moment, and then {effect}"),
            "stop the server cleanly, and judge again with --pgdata",
        ),
        Survival::Unchecked => (
            format!("is on its page, but may have lost its index entry, and then {effect}"),
            "give the whole data directory, with the catalog's index files",
        ),
        Survival::KeptBySlot => (
            "is kept as it is by a slot's catalog_xmin".to_owned(),
            "keep that slot until the new one exists",
        ),
        Survival::KeptByShutdown => {
            ("is intact".to_owned(), "write the slot before the server is started again")
        }
    };
    let severity = survival.severity(risk);
    let mut message = format!("{}; {row} {fate}", cause.message);
    let (code, hint) = match risk.certainty {
        Certainty::Possible(reader) if severity == Severity::Doubt => {
            message += &format!("; {}", suspicion(risk.version, reader));
            (Code::UnresolvedRelation, remedy(history, reader).unwrap_or(hint))
        }
        _ if survival.is_lost() => (Code::CatalogRemoved, hint),
        _ => (Code::CatalogExposed, hint),
    };
    let is_settled_by_stopping = matches!(survival, Survival::Exposed);
    Finding { code, severity, message, is_settled_by_stopping, ..cause }
        .hint(hint)
        .cleared_from(risk.cleared)
}

pub(super) fn temporary_finding(
    history: &History,
    database: Oid,
    rows: TemporaryRows,
    reader: Reader,
) -> Finding {
    let (lsn, xid, outcome) =
        (rows.last_commit.lsn, rows.last_xid, Outcome::Committed(rows.last_commit));
    let columns = match reader {
        Reader::UnknownRelation => {
            "a changed table whose columns are not known may have a regclass or other"
        }
        _ => "a changed table has a",
    };
    let message = format!(
        "temporary objects were dropped or altered, the last {}; {columns} column that would print their names, \
         from catalog rows that may be gone",
        when(lsn, xid, outcome)
    );
    let finding =
        Finding::new(Code::UnresolvedRelation, Severity::Doubt, message).at(lsn).by(xid, outcome);
    Finding { database_oid: Some(database), ..finding }
        .hint(remedy(history, reader).unwrap_or(REWIND_LATER))
}

/// A finding that so far says only what was done to the version's object.
fn cause(history: &History, risk: &Risk<'_>) -> Finding {
    let (version, cause, database) = (risk.version, risk.cause(), risk.version.file.database);
    let lsn = cause.and_then(|by| by.record().or(by.commit().lsn())).or(version.pruned());
    let lsn = lsn.unwrap_or(history.end().lsn).min(history.end().lsn);
    let object = CatalogObject::of(history, version);
    let relation = match object {
        CatalogObject::Relation(oid) => Some(oid),
        _ => None,
    };
    let operations = cause.map_or(&[][..], |by| history.operations_of(by.xid));
    let mut finding = Finding::new(Code::CatalogExposed, Severity::Warning, String::new());
    let place = match cause.map(|by| (by.xid, history.transaction_of(by.xid))) {
        Some((_, Some(xact))) => {
            finding = finding.by(xact.xid, xact.outcome);
            when(lsn, xact.xid, xact.outcome).to_string()
        }
        Some((xid, None)) => format!("by xid {xid}"),
        None => format!("before {lsn}"),
    };
    let (finding, predicate) =
        match operations.iter().find(|op| relation.is_some() && op.relation == relation) {
            Some(operation) => (finding.about(operation), participle(operation)),
            None => {
                let CausingStatement { command, predicate } =
                    CausingStatement::of(history, object, version, cause);
                let name = relation.and_then(|oid| history.relation_name(database, oid, lsn));
                let finding = Finding {
                    database_oid: database.is_valid().then_some(database),
                    relation: name.map(|name| name.to_string()),
                    relation_oid: relation,
                    operation: command.map(str::to_owned),
                    ..finding.at(lsn)
                };
                (finding, predicate)
            }
        };
    Finding {
        message: format!("{} {predicate} {place}", object.name(history, database, lsn)),
        ..finding
    }
}

fn row(history: &History, risk: &Risk<'_>) -> String {
    let row = match history.file_kind(risk.version) {
        FileKind::Table(system) => format!("{} row", system.name),
        FileKind::Toast(system) => format!("TOASTed value in {}", system.name),
        _ => "catalog row".to_owned(),
    };
    let is_possible = matches!(risk.certainty, Certainty::Possible(_));
    match risk.danger {
        Danger::Lost | Danger::HalfLost if is_possible => {
            format!("the old {row} that earlier changes may need")
        }
        Danger::Lost | Danger::HalfLost => format!("the old {row} that earlier changes need"),
        Danger::Frozen => format!("the new {row} that earlier changes must not see"),
    }
}

fn effect(history: &History, version: &Version) -> &'static str {
    match version.catalog() {
        _ if matches!(history.file_kind(version), FileKind::Toast(_)) => {
            "the stream would stop with \"missing chunk number\""
        }
        Some(
            Catalog::Publication
            | Catalog::PublishedTable
            | Catalog::PublishedSchema
            | Catalog::Inherits,
        ) => "pgoutput would fail, or silently leave out or add rows",
        Some(Catalog::Index) => "pgoutput would fail, or silently send another key",
        Some(Catalog::Class | Catalog::Attribute) => {
            "the stream would stop with \"could not map filenode\" or a like error, or silently have wrong columns"
        }
        _ => "the stream would stop with an error, or silently have wrong names or values",
    }
}

/// Why the row cannot be ruled out.
fn suspicion(version: &Version, reader: Reader) -> &'static str {
    const UNSHOWN: &str = "the WAL does not show the row";
    match reader {
        _ if version.is_unknown() => UNSHOWN,
        Reader::Opens(_) => UNSHOWN,
        Reader::AnyChange => "decoding loads such rows, and nothing shows whose this one is",
        Reader::UnknownRelation => "some changes are to a relation whose columns are not known",
        Reader::LaterPublication => "this matters only if the consumer uses that publication",
        Reader::PrintsNames(_) => "a changed table has a column that prints objects' names",
        Reader::RowFilter => "a row filter may use it",
        Reader::SearchPath => {
            "working out the search_path of a consumer that is no superuser may read it"
        }
        Reader::Privileges => "the consumer's search_path or privileges may depend on it",
        Reader::PrintsTypeName(_) => {
            "a changed table's column has a type of the same name in another schema"
        }
        Reader::UserRange => "a changed table has a range type that may compare its bounds with it",
        Reader::UserOperatorClass => "a published table has an index that may use it",
    }
}

/// The input that would settle a suspicion, if there is one.
fn remedy(history: &History, reader: Reader) -> Option<&'static str> {
    match reader {
        _ if !history.is_complete() => Some(NEEDS_CATALOG),
        Reader::LaterPublication => Some("name the consumer's publications with --publication"),
        _ => None,
    }
}
