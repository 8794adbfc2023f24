//! One transaction with its tables named, under the keys of `xacts --format json`.

use std::borrow::Cow;
use std::cmp::Reverse;

use serde::{Serialize, Serializer};
use smallvec::SmallVec;

use super::listed::{ListedXact, RowCounts};
use crate::inspect::names::{NameCache, NamedRelation, Names};
use crate::pg::{FileNode, Lsn, Oid, Timestamp, Xid, quote};

type RowsByTable<'a> = SmallVec<[TableRows<'a>; 4]>;

#[derive(Serialize)]
pub(crate) struct XactSummary<'a> {
    pub(crate) xid: Xid,
    pub(crate) outcome: &'static str,
    pub(crate) first_lsn: Option<Lsn>,
    /// Of the commit, abort or PREPARE record.
    pub(crate) finish_lsn: Option<Lsn>,
    pub(crate) recovery_target_lsn: Option<Lsn>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) database_oid: Option<Oid>,
    pub(crate) database: Option<&'a str>,
    pub(crate) origin: Option<u16>,
    pub(crate) origin_lsn: Option<Lsn>,
    pub(crate) gid: Option<Cow<'a, str>>,
    pub(crate) subtransactions: usize,
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    pub(crate) whole: bool,
    #[serde(serialize_with = "as_list")]
    pub(crate) tables: RowsByTable<'a>,
}

#[derive(Serialize)]
pub(crate) struct TableRows<'a> {
    #[serde(serialize_with = "as_name")]
    pub(crate) relation: Option<&'a NamedRelation>,
    pub(crate) relation_oid: Option<Oid>,
    /// The first of its files that the transaction wrote to.
    #[serde(serialize_with = "as_path")]
    pub(crate) file: FileNode,
    #[serde(flatten)]
    pub(crate) rows: RowCounts,
    #[serde(skip)]
    pub(crate) is_catalog: bool,
}

fn as_list<S: Serializer>(tables: &RowsByTable<'_>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(tables)
}

fn as_name<S: Serializer>(it: &Option<&NamedRelation>, serializer: S) -> Result<S::Ok, S::Error> {
    it.map(|relation| &relation.name).serialize(serializer)
}

fn as_path<S: Serializer>(file: &FileNode, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(file)
}

impl<'a> XactSummary<'a> {
    #[inline]
    pub(super) fn new(
        transaction: &'a ListedXact,
        names: Option<&Names>,
        cache: &'a mut NameCache,
    ) -> Self {
        let ListedXact { xid, outcome, first, ending, activity, .. } = transaction;
        let (ending, lsn) = (ending.as_ref(), first.unwrap_or_default());
        let databases = activity.rows.iter().map(|(file, _)| file.database);
        let database_oid =
            ending.and_then(|end| end.database).or(databases.max()).filter(|oid| oid.is_valid());
        if let Some(names) = names {
            names.prepare(cache, database_oid, activity.rows.iter().map(|(file, _)| *file), lsn);
        }
        Self {
            xid: *xid,
            outcome: outcome.name(),
            first_lsn: *first,
            finish_lsn: ending.map(|end| end.lsn),
            recovery_target_lsn: ending.and_then(|end| end.recovery_target),
            time: ending.map(|end| end.time),
            database_oid,
            database: database_oid.and_then(|oid| cache.database(oid)),
            origin: ending.and_then(|end| end.origin),
            origin_lsn: ending.and_then(|end| end.origin_lsn),
            gid: ending.and_then(|end| end.gid.as_deref()).map(quote::lossless),
            subtransactions: transaction.subtransactions,
            records: activity.records,
            bytes: activity.bytes,
            whole: transaction.is_whole,
            tables: tables(&activity.rows, cache),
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
#[inline]
fn tables<'a>(files: &[(FileNode, RowCounts)], cache: &'a NameCache) -> RowsByTable<'a> {
    let mut tables = RowsByTable::new();
    for &(file, rows) in files {
        let relation = cache.relation(file);
        let relation_oid = relation.map(|relation| relation.oid);
        let is_catalog =
            relation_oid.unwrap_or(file.number).is_builtin() || !file.database.is_valid();
        if !relation.is_some_and(|relation| relation.is_toast) {
            tables.push(TableRows { relation, relation_oid, file, rows, is_catalog });
        }
    }
    let key =
        |it: &TableRows<'_>| it.relation_oid.map_or(TableKey::File(it.file), TableKey::Relation);
    if !tables.is_sorted_by(|a, b| key(a) < key(b)) {
        tables.sort_by_key(key);
        tables.dedup_by(|later, kept| {
            let is_same = key(later) == key(kept);
            if is_same {
                kept.rows += later.rows;
            }
            is_same
        });
    }
    tables
        .sort_by_key(|TableRows { rows, .. }| Reverse(rows.inserted + rows.updated + rows.deleted));
    tables
}
