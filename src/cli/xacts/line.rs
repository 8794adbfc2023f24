//! One transaction, as a line of text or JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};

use serde::Serialize;

use crate::cli::text;
use crate::inspect::xacts::{Rows, Transaction};
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Lsn, Oid, Timestamp, Xid, quote};

/// A line of text names this many tables.
const TABLES_IN_TEXT: usize = 4;

#[derive(Serialize)]
pub(super) struct Line {
    xid: Xid,
    outcome: &'static str,
    first_lsn: Option<Lsn>,
    /// Of the commit, abort or PREPARE record.
    finish_lsn: Option<Lsn>,
    time: Option<Timestamp>,
    database_oid: Option<Oid>,
    database: Option<String>,
    origin: Option<u16>,
    origin_lsn: Option<Lsn>,
    gid: Option<String>,
    subtransactions: usize,
    records: u64,
    bytes: u64,
    whole: bool,
    tables: Vec<Table>,
}

#[derive(Serialize)]
struct Table {
    relation: Option<String>,
    relation_oid: Option<Oid>,
    /// The first of its files that the transaction wrote to.
    file: String,
    #[serde(flatten)]
    rows: Rows,
    #[serde(skip)]
    is_catalog: bool,
}

impl Line {
    pub(super) fn new(
        transaction: &Transaction,
        names: Option<&Names>,
        cache: &mut NameCache,
    ) -> Self {
        let Transaction { xid, outcome, first, ending, activity, .. } = transaction;
        let (ending, lsn) = (ending.as_ref(), first.unwrap_or_default());
        let databases = activity.rows.iter().map(|(file, _)| file.database);
        let database_oid =
            ending.and_then(|end| end.database).or(databases.max()).filter(|oid| oid.is_valid());
        Self {
            xid: *xid,
            outcome: outcome.name(),
            first_lsn: *first,
            finish_lsn: ending.map(|end| end.lsn),
            time: ending.map(|end| end.time),
            database_oid,
            database: names.zip(database_oid).and_then(|(names, oid)| names.database(oid, lsn)),
            origin: ending.and_then(|end| end.origin),
            origin_lsn: ending.and_then(|end| end.origin_lsn),
            gid: ending.and_then(|end| end.gid.as_deref()).map(text::from_bytes),
            subtransactions: transaction.subtransactions,
            records: activity.records,
            bytes: activity.bytes,
            whole: transaction.is_whole,
            tables: tables(&activity.rows, names, cache, lsn),
        }
    }

    pub(super) fn write_text(&self, out: &mut impl Write, is_first: bool) -> io::Result<()> {
        let mut columns = |[time, xid, outcome, first, finish, size, rest]: [&str; 7]| {
            let line = format!(
                "{time:23}  {xid:>10}  {outcome:9}  {first:13}  {finish:13}  {size:>8}  {rest}"
            );
            writeln!(out, "{}", quote::terminal(line.trim_end()))
        };
        if is_first {
            columns(["time", "xid", "outcome", "first LSN", "finish LSN", "size ", "rows"])?;
        }
        columns([
            &text::or_dash(self.time),
            &self.xid.to_string(),
            self.outcome,
            &text::or_dash(self.first_lsn),
            &text::or_dash(self.finish_lsn),
            &(text::size(self.bytes) + if self.whole { " " } else { "+" }),
            &self.summary().join(", "),
        ])
    }

    /// As in `public.orders +3 ~1 -2, catalogs, origin 1`.
    fn summary(&self) -> Vec<String> {
        let (catalogs, tables): (Vec<_>, Vec<_>) = self.tables.iter().partition(|t| t.is_catalog);
        let counts = |table: &&Table| {
            let Rows { inserted, updated, deleted } = table.rows;
            let counts = [('+', inserted), ('~', updated), ('-', deleted)].into_iter();
            let counts = counts.filter(|(_, count)| *count > 0);
            let name = table.relation.as_ref().unwrap_or(&table.file).clone();
            counts.fold(name, |text, (sign, count)| format!("{text} {sign}{count}"))
        };
        let more = tables.len().saturating_sub(TABLES_IN_TEXT) as u64;
        let mut parts: Vec<_> = tables.iter().take(TABLES_IN_TEXT).map(counts).collect();
        parts.extend((more > 0).then(|| text::count_of(more, "more table")));
        parts.extend((!catalogs.is_empty()).then(|| "catalogs".to_owned()));
        parts.extend(self.origin.map(|origin| format!("origin {origin}")));
        parts.extend(self.gid.as_ref().map(|gid| format!("gid {}", quote::literal(gid))));
        parts
    }
}

/// Joins the files of each table, leaves out TOAST chunks, and puts the most rows first.
fn tables(
    files: &[(FileNode, Rows)],
    names: Option<&Names>,
    cache: &mut NameCache,
    lsn: Lsn,
) -> Vec<Table> {
    let mut tables = BTreeMap::new();
    for &(file, rows) in files {
        let relation = names.and_then(|names| names.relation(cache, file, lsn));
        if relation.is_some_and(|relation| relation.is_toast) {
            continue;
        }
        let relation_oid = relation.map(|relation| relation.oid);
        let table = tables.entry(relation_oid.ok_or(file)).or_insert_with(|| Table {
            relation: relation.map(|relation| relation.name.clone()),
            relation_oid,
            file: file.to_string(),
            rows: Rows::default(),
            is_catalog: relation_oid.unwrap_or(file.number).is_builtin()
                || !file.database.is_valid(),
        });
        table.rows += rows;
    }
    let mut tables: Vec<Table> = tables.into_values().collect();
    tables.sort_by_key(|Table { rows, .. }| Reverse(rows.inserted + rows.updated + rows.deleted));
    tables
}
