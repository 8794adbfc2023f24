//! The tables whose delivered rows walscan's own decoder could not give exactly.
//!
//! That follows from each table's definition when it was changed, so no row is read for it.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::summary::{Delivered, Delivery, Subject};
use crate::catalog::rows::{Class, RelKind, Row};
use crate::catalog::{self, Choice, CommitPoint, History, Moment, OperationKind, Stamp, Version};
use crate::changes::{Checker, Undecodable};
use crate::pg::{Lsn, Oid};
use crate::rewind::request::Request;

/// A table, or its file if that is all that is known of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum KnownBy {
    Oid(Oid),
    Relfilenode(Oid),
}

impl KnownBy {
    pub(crate) fn oid(self) -> Option<Oid> {
        match self {
            Self::Oid(oid) => Some(oid),
            Self::Relfilenode(_) => None,
        }
    }
}

pub(crate) struct UndecodableTable {
    pub(crate) database: Oid,
    pub(crate) table: KnownBy,
    pub(crate) cause: Undecodable,
    /// False for a table that only a plugin with no publications would send.
    pub(crate) is_chosen: bool,
    /// The first of the changes concerned.
    pub(crate) first: Lsn,
    pub(crate) delivered: Delivered,
}

/// One entry for each cause, in the order of their first changes. Names count from `since` on.
pub(super) fn undecodable_tables(
    request: &Request<'_>,
    history: &History,
    since: Lsn,
    deliveries: &[Delivery],
) -> Result<Vec<UndecodableTable>, catalog::Error> {
    let (choice, layout) = (request.choice, request.wal.identity().layout);
    let chosen = Checker::new(history, choice, since, layout)?;
    let whole_database = Choice { database: choice.database.clone(), ..Choice::default() };
    let others = (choice.publications.is_empty() && !choice.has_all_tables())
        .then(|| Checker::new(history, &whole_database, since, layout))
        .transpose()?;
    let check = |file, moment| match chosen.check(file, moment) {
        Some(cause) => Some((cause, true)),
        None => Some((others.as_ref()?.check(file, moment)?, false)),
    };
    let redefinitions = redefinitions(history);
    let mut last_checks: FxHashMap<_, (usize, Option<_>)> = FxHashMap::default();
    let mut tables = BTreeMap::new();
    for &Delivery { subject, writer, totals } in deliveries {
        let Subject::File(file) = subject else { continue };
        let xid = writer.unwrap_or_default();
        let commit =
            writer.and_then(|xid| Some(history.transaction_of(xid)?.outcome.commit_point()));
        let causes = if commit.is_some_and(|commit| redefinitions.binary_search(&commit).is_ok()) {
            // Its own transaction may alter the table between its rows.
            [totals.first, totals.last].map(|lsn| (lsn, check(file, Moment { lsn, xid })))
        } else {
            let lsn = totals.first;
            let period = redefinitions.partition_point(|&commit| commit < lsn);
            let known = last_checks.get(&file).filter(|(checked, _)| *checked == period);
            let cause = known.map(|(_, cause)| cause).cloned();
            let cause = cause.unwrap_or_else(|| check(file, Moment { lsn, xid }));
            last_checks.insert(file, (period, cause.clone()));
            [(lsn, cause), (lsn, None)]
        };
        for (lsn, cause) in causes {
            let Some((cause, is_chosen)) = cause else { continue };
            let is_open = totals.is_open();
            let key = (file.database, cause.reason.clone(), cause.is_certain, is_open);
            let table = tables.entry(key).or_insert_with(|| UndecodableTable {
                database: file.database,
                table: (history.owner_of_file(file, lsn))
                    .map_or(KnownBy::Relfilenode(file.number), |class| KnownBy::Oid(class.oid)),
                cause,
                is_chosen,
                first: lsn,
                delivered: totals.delivered,
            });
            table.delivered = table.delivered.max(totals.delivered);
        }
    }
    let mut tables: Vec<_> = tables.into_values().collect();
    tables.sort_by_key(|table| table.first);
    Ok(tables)
}

/// The commits, in order, after which a table may decode differently in the same file.
///
/// Describing a table is slow, and most catalog changes are routine: TRUNCATE, REFRESH, GRANT or a
/// new table. Between these commits, one check of a file serves for all its changes.
fn redefinitions(history: &History) -> Vec<CommitPoint> {
    use OperationKind::{Cluster, Drop, Truncate, VacuumFull};
    let operations = history.operations().iter();
    let alterations =
        operations.filter(|it| !matches!(it.kind, Truncate | VacuumFull | Cluster | Drop));
    let mut commits: Vec<_> = alterations.map(|it| it.outcome.commit_point()).collect();
    for version in history.touched().filter(|version| affects_decoding(history, version)) {
        commits.extend([version.inserted].into_iter().chain(version.deleted()).map(Stamp::commit));
    }
    commits.extend(history.breaks().iter().map(|broken| CommitPoint::At(broken.start)));
    commits.sort();
    commits.dedup();
    commits
}

/// Whether a row can change how some table decodes with no operation on that table.
fn affects_decoding(history: &History, version: &Version) -> bool {
    let has_own_storage = |class: &Class| {
        class.is_table()
            || class.is_index()
            || class.is_toast()
            || class.kind == RelKind::MATERIALIZED_VIEW
    };
    match version.row() {
        // A composite type's fields are columns too.
        Some(Row::Attribute(column)) => !history
            .nearest::<Class>(version.file.database, column.relation, history.end().lsn)
            .is_some_and(has_own_storage),
        Some(Row::Publication(_) | Row::PublishedTable(_) | Row::PublishedSchema(_)) => true,
        Some(Row::Function(_) | Row::Operator(_) | Row::Collation(_)) => true,
        Some(_) => false,
        None => version.is_unknown(),
    }
}
