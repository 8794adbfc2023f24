//! Tells from the catalog alone, with no row read, which tables may not be decoded exactly.

use std::collections::BTreeSet;
use std::ops::Range;

use super::lookup::{OtherRelations, RelationUse, Schemas};
use crate::catalog::rows::PublishedTable;
use crate::catalog::rows::ReplicaIdentity;
use crate::catalog::{self, Choice, History, Moment};
use crate::changes::model::table::{OlderRows, Table};
use crate::changes::types::Unprintable;
use crate::pg::{FileNode, Layout, Lsn};

pub(crate) const NOT_KNOWN_TO_BE_CHOSEN: &str = "the catalog cannot tell whether it was chosen";
pub(crate) const LACKS_MISSING_VALUE: &str = "the catalog lacks its value in older rows";
pub(crate) const COLUMNS_CONFLICT: &str =
    "the publications differ in its columns, which pgoutput refuses";

/// Why a table's rows may not be decoded exactly.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Undecodable {
    /// The table's name as SQL writes it, if the catalog has one.
    pub(crate) table: Option<String>,
    /// Complete in itself: it names the table or its file.
    pub(crate) reason: String,
    /// False if the cause is a catalog that is not known, so that more WAL might cure it.
    pub(crate) is_certain: bool,
    /// Whether `walscan changes` gives the rows, and only a pgoutput stream cannot.
    pub(crate) is_for_pgoutput_only: bool,
}

pub(crate) struct Checker<'a>(Schemas<'a>);

impl<'a> Checker<'a> {
    /// A name covers every relation that bore it from `since` on.
    pub(crate) fn new(
        history: &'a History,
        choice: &'a Choice,
        since: Lsn,
        layout: &'static Layout,
    ) -> Result<Self, catalog::Error> {
        // test_decoding sends what REFRESH ... CONCURRENTLY changes.
        let others = OtherRelations { materialized_views: true, rewrites: false };
        Schemas::of_choice(history, layout, choice, since, others).map(Self)
    }

    /// Judges the rows that were written to `file` at a moment. `None` if they can be decoded, or
    /// their table was not chosen.
    pub(crate) fn check(&self, file: FileNode, at: Moment) -> Option<Undecodable> {
        let (table, reason, is_certain, is_for_pgoutput_only) = match self.0.of_file(file, at) {
            RelationUse::Toast | RelationUse::Ignored => return None,
            RelationUse::Unknown(reason) => (None, reason.into(), false, false),
            RelationUse::Refused(reason) => (None, reason.into(), true, false),
            RelationUse::Table(table) => {
                let name = table.name().to_string();
                let conflicts = table.published.as_ref().is_some_and(|it| it.columns_conflict);
                let is_certain = self.0.has_whole_catalog(at.lsn);
                match obstacle(&table).or_else(|| self.lacks_names(&table, at)) {
                    Some(reason) => (Some(name), reason, is_certain, false),
                    None if conflicts => {
                        (Some(name.clone()), format!("{name}: {COLUMNS_CONFLICT}"), true, true)
                    }
                    None => return None,
                }
            }
        };
        Some(Undecodable { table, reason, is_certain, is_for_pgoutput_only })
    }

    /// Finds a `reg*` or `aclitem` column whose objects the catalog may lack.
    fn lacks_names(&self, table: &Table, at: Moment) -> Option<String> {
        let namer = self.0.namer(table.database, at);
        let mut columns = table.relation.shown_columns().map(|(_, column)| column);
        let column = columns.find(|column| !namer.can_name(&column.data_type))?;
        Some(format!("{}, column {column}: {}", table.name(), Unprintable::UnknownObject))
    }
}

/// Why the chosen publications' row filters cannot be evaluated, for each that is in force in `range`.
pub(crate) fn refused_row_filters(schemas: &Schemas<'_>, range: Range<Lsn>) -> BTreeSet<String> {
    let listings = schemas.history.every::<PublishedTable>();
    let refusals = listings.filter(|(_, row)| row.has_row_filter).flat_map(|(version, row)| {
        let visible = version.visibility(None);
        let in_force = visible.start.max(range.start)..visible.end.min(range.end);
        // Another publication may lift the filter for some of that time.
        let ends = (!in_force.is_empty()).then(|| [in_force.start, Lsn(in_force.end.0 - 1)]);
        ends.into_iter().flatten().filter_map(move |lsn| {
            match schemas.of_oid(version.file.database, row.relation, Moment::at(lsn)) {
                RelationUse::Table(table) => row_filter_refusal(&table),
                _ => None,
            }
        })
    });
    refusals.collect()
}

fn row_filter_refusal(table: &Table) -> Option<String> {
    Some(format!("{}: {}", table.name(), table.row_filter.as_ref()?.refusal()?))
}

/// The first thing in a table's definition that may make a row of it inexact.
pub(crate) fn obstacle(table: &Table) -> Option<String> {
    let name = table.name();
    if table.is_doubtful {
        return Some(format!("{name}: {NOT_KNOWN_TO_BE_CHOSEN}"));
    } else if let Some(refusal) = row_filter_refusal(table) {
        return Some(refusal);
    }
    // Only an old row can be older than a column.
    let logs_old_rows = table.relation.replica_identity == ReplicaIdentity::FULL;
    table.relation.shown_columns().find_map(|(_, column)| {
        if let Some(cause) = column.data_type.obstacle() {
            Some(format!("{name}, column {column}: {cause}"))
        } else if logs_old_rows && matches!(column.missing, OlderRows::Unknown) {
            Some(format!("{name}, column {column}: {LACKS_MISSING_VALUE}"))
        } else {
            None
        }
    })
}
