//! One transaction with its tables named, under the keys of `xacts --format json`.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

use super::activity::RowCounts;
use super::ledger::ListedXact;
use crate::inspect::names::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Oid, Timestamp, Xid, quote};

#[derive(Serialize)]
pub(crate) struct XactSummary {
    pub(crate) xid: Xid,
    pub(crate) outcome: &'static str,
    pub(crate) first_lsn: Option<Lsn>,
    /// Of the commit, abort or PREPARE record.
    pub(crate) finish_lsn: Option<Lsn>,
    pub(crate) recovery_target_lsn: Option<Lsn>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) database_oid: Option<Oid>,
    pub(crate) database: Option<String>,
    pub(crate) origin: Option<u16>,
    pub(crate) origin_lsn: Option<Lsn>,
    pub(crate) gid: Option<String>,
    pub(crate) subtransactions: usize,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    pub(crate) whole: bool,
    pub(crate) tables: Vec<TableRows>,
}

#[derive(Serialize)]
pub(crate) struct TableRows {
    pub(crate) relation: Option<String>,
    pub(crate) relation_oid: Option<Oid>,
    /// The first of its files that the transaction wrote to.
    pub(crate) file: String,
    #[serde(flatten)]
    pub(crate) rows: RowCounts,
    #[serde(skip)]
    pub(crate) is_catalog: bool,
}

impl XactSummary {
    pub(crate) fn new(
        transaction: &ListedXact,
        names: Option<&Names>,
        cache: &mut NameCache,
    ) -> Self {
        let ListedXact { xid, outcome, first, ending, activity, .. } = transaction;
        let (ending, lsn) = (ending.as_ref(), first.unwrap_or_default());
        let databases = activity.rows.iter().map(|(file, _)| file.database);
        let database_oid =
            ending.and_then(|end| end.database).or(databases.max()).filter(|oid| oid.is_valid());
        Self {
            xid: *xid,
            outcome: outcome.name(),
            first_lsn: *first,
            finish_lsn: ending.map(|end| end.lsn),
            recovery_target_lsn: ending.and_then(|end| end.recovery_target),
            time: ending.map(|end| end.time),
            database_oid,
            database: names.zip(database_oid).and_then(|(names, oid)| names.database(oid, lsn)),
            origin: ending.and_then(|end| end.origin),
            origin_lsn: ending.and_then(|end| end.origin_lsn),
            gid: ending
                .and_then(|end| end.gid.as_deref())
                .map(|gid| quote::lossless(gid).into_owned()),
            subtransactions: transaction.subtransactions,
            records: activity.records,
            bytes: activity.bytes,
            whole: transaction.is_whole,
            tables: tables(&activity.rows, names, cache, lsn),
        }
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum TableKey {
    Relation(Oid),
    /// Of a relation that is not known.
    File(FileNode),
}

/// Joins the files of each table, leaves out TOAST chunks, and puts the most rows first.
fn tables(
    files: &[(FileNode, RowCounts)],
    names: Option<&Names>,
    cache: &mut NameCache,
    lsn: Lsn,
) -> Vec<TableRows> {
    let mut tables = BTreeMap::new();
    for &(file, rows) in files {
        let relation = names.and_then(|names| names.relation(cache, file, lsn));
        if relation.is_some_and(|relation| relation.is_toast) {
            continue;
        }
        let relation_oid = relation.map(|relation| relation.oid);
        let table = tables
            .entry(relation_oid.map_or(TableKey::File(file), TableKey::Relation))
            .or_insert_with(|| TableRows {
                relation: relation.map(|relation| relation.name.clone()),
                relation_oid,
                file: file.to_string(),
                rows: RowCounts::default(),
                is_catalog: relation_oid.unwrap_or(file.number).is_builtin()
                    || !file.database.is_valid(),
            });
        table.rows += rows;
    }
    let mut tables: Vec<TableRows> = tables.into_values().collect();
    tables
        .sort_by_key(|TableRows { rows, .. }| Reverse(rows.inserted + rows.updated + rows.deleted));
    tables
}
