//! Statements that repeat a change on another server, or take it back.
//!
//! A change that no statement can reproduce exactly becomes a comment and a warning.

use std::sync::Arc;

use smallvec::SmallVec;

use super::sql_text::{constant, is_identical, key_equals, string};
use crate::changes::entry::Entries;
use crate::changes::filter::Operation;
use crate::changes::output::Commit;
use crate::changes::row::{Cell, Decoded, Transition, Value};
use crate::changes::table::{Generation, Table};
use crate::changes::types::print_timestamp_utc;
use crate::pg::{Append, Lsn, quote};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

/// The settings under which the values were printed. The replica role keeps triggers and foreign
/// keys from repeating changes that the script already holds.
pub(crate) const PREAMBLE: &str = r"\set ON_ERROR_STOP on
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SET search_path = '';
SET TimeZone = 'UTC';
SET DateStyle = 'ISO';
SET IntervalStyle = 'postgres';
SET extra_float_digits = 3;
SET bytea_output = 'hex';
SET lc_monetary = 'C';
SET xmloption = content;
SET array_nulls = on;
SET row_security = off;
SET session_replication_role = replica;
";

/// Starts every comment that stands for something the script leaves undone.
pub(crate) const INCOMPLETE: &str = "-- INCOMPLETE: ";

pub(crate) fn begin(commit: &Commit, out: &mut Vec<u8>) {
    out.text("BEGIN; -- xid ");
    out.integer(commit.xid.0);
    out.text(", committed at ");
    out.lsn(commit.lsn);
    out.text(", ");
    print_timestamp_utc(commit.time.0, out);
}

pub(super) fn apply(change: Decoded<'_>, entries: &mut Entries<'_>) {
    let fields = change.columns().collect();
    Statement { table: change.table, operation: change.operation, fields }.write(change, entries);
}

pub(super) fn undo(change: Decoded<'_>, entries: &mut Entries<'_>) {
    let operation = match change.operation {
        Operation::Insert => Operation::Delete,
        Operation::Delete => Operation::Insert,
        other => other,
    };
    let reverse = |field| match field {
        Transition { after: Cell::Unchanged, .. } => field,
        Transition { column, before, after } => Transition { column, before: after, after: before },
    };
    let fields = change.columns().map(reverse).collect();
    Statement { table: change.table, operation, fields }.write(change, entries);
}

/// Takes one row from its fields' `before` to their `after`.
#[derive(Clone)]
struct Statement<'a> {
    table: &'a Table,
    operation: Operation,
    fields: SmallVec<[Transition<'a>; 16]>,
}

fn is_exact(value: Value<'_>) -> bool {
    matches!(value, Cell::Null | Cell::Text(_))
}

impl<'a> Statement<'a> {
    fn write(&self, source: Decoded<'_>, entries: &mut Entries<'_>) {
        let obstacle = self.obstacle().map(|obstacle| {
            let (keyword, table) = (source.operation.keyword(), &self.table.name);
            format!("{keyword} on {table}: {obstacle}")
        });
        if let Some(obstacle) = &obstacle {
            entries.warning(format_args!("{obstacle}; the statement is a comment"));
        }
        let lsn = entries.lsn;
        entries.line(source.operation, |out| {
            if let Some(obstacle) = &obstacle {
                incomplete(obstacle, lsn, out);
                out.text(": ");
            }
            match self.operation {
                Operation::Insert => self.insert(out),
                Operation::Update => self.update(out),
                _ => self.delete(out),
            }
        });
    }

    /// Why the statement cannot be run.
    fn obstacle(&self) -> Option<String> {
        let locating = self.locating().filter(|_| self.operation != Operation::Insert);
        let assigned = self.assigned().filter(|_| self.operation != Operation::Delete);
        let inexact = locating
            .map(|field| (field.column, field.before))
            .chain(assigned.map(|field| (field.column, field.after)))
            .filter(|&(_, value)| !is_exact(value));
        let mut lists = [Vec::new(), Vec::new()];
        for (column, value) in inexact {
            let list = &mut lists[usize::from(matches!(value, Cell::Raw(_)))];
            if !list.contains(&column.description.as_str()) {
                list.push(column.description.as_str());
            }
        }
        match lists {
            [lacking, _] if !lacking.is_empty() => {
                Some(format!("the WAL lacks the old value of {}", lacking.join(", ")))
            }
            [_, raw] if !raw.is_empty() => Some(format!("no text for {}", raw.join(", "))),
            _ => None,
        }
    }

    fn stored(&self) -> impl Iterator<Item = &Transition<'a>> + Clone {
        self.fields.iter().filter(|field| !field.column.is_computed())
    }

    /// The columns that get a value. One that is known to keep its value needs no text.
    fn assigned(&self) -> impl Iterator<Item = &Transition<'a>> + Clone {
        self.stored().filter(|field| match field.after {
            Cell::Unchanged => false,
            Cell::Raw(_) => field.after != field.before,
            _ => true,
        })
    }

    fn has_key(&self) -> bool {
        self.fields.iter().any(|field| field.column.is_key)
    }

    /// The columns that find the row: its key, or else all of them.
    fn locating(&self) -> impl Iterator<Item = &Transition<'a>> {
        let has_key = self.has_key();
        let fields = self.fields.iter();
        fields.filter(
            move |field| if has_key { field.column.is_key } else { !field.column.is_computed() },
        )
    }

    fn insert(&self, out: &mut Vec<u8>) {
        if self.stored().next().is_none() {
            out.text("INSERT INTO ");
            out.extend_from_slice(&self.table.label);
            return out.text(" DEFAULT VALUES;");
        }
        self.insert_into(out);
        out.text(" VALUES (");
        out.separated(", ", self.stored(), |out, field| constant(field.column, field.after, out));
        out.text(");");
    }

    fn insert_into(&self, out: &mut Vec<u8>) {
        out.text("INSERT INTO ");
        out.extend_from_slice(&self.table.label);
        out.text(" (");
        out.separated(", ", self.stored(), |out, field| out.extend_from_slice(&field.column.label));
        out.push(b')');
        if self.stored().any(is_identity) {
            out.text(" OVERRIDING SYSTEM VALUE");
        }
    }

    fn delete(&self, out: &mut Vec<u8>) {
        self.delete_from(out);
        out.push(b';');
    }

    fn delete_from(&self, out: &mut Vec<u8>) {
        out.text("DELETE FROM ");
        target(self.table, out);
        self.condition(out);
    }

    /// No UPDATE can give a value to a `GENERATED ALWAYS` identity column. Where one has changed,
    /// or may have, the row is deleted and inserted again.
    fn update(&self, out: &mut Vec<u8>) {
        let identities = self.assigned().filter(|field| is_identity(field));
        let changed = identities.filter(|field| field.before != field.after);
        if changed.clone().any(|field| field.before != Cell::Unknown) {
            return self.reinsert(|_| {}, out);
        }
        self.update_other_columns(out);
        if changed.clone().next().is_some() {
            let only_if_different = |out: &mut Vec<u8>| {
                out.text(" AND NOT (");
                out.separated(" AND ", changed, |out, field| {
                    key_equals(field.column, field.after, out)
                });
                out.push(b')');
            };
            out.push(b' ');
            self.once_updated().reinsert(only_if_different, out);
        }
    }

    fn update_other_columns(&self, out: &mut Vec<u8>) {
        let assigned = self.assigned().filter(|field| !is_identity(field));
        if assigned.clone().next().is_none() {
            return out.text("/* an UPDATE with no column to assign */");
        }
        out.text("UPDATE ");
        target(self.table, out);
        out.text(" SET ");
        out.separated(", ", assigned, |out, field| {
            out.extend_from_slice(&field.column.label);
            out.text(" = ");
            constant(field.column, field.after, out);
        });
        self.condition(out);
        out.push(b';');
    }

    /// What remains to do after [`Self::update_other_columns`].
    fn once_updated(&self) -> Self {
        let mut remaining = self.clone();
        for field in &mut remaining.fields {
            if !is_identity(field) && field.after != Cell::Unchanged {
                field.before = std::mem::replace(&mut field.after, Cell::Unchanged);
            }
        }
        remaining
    }

    fn reinsert(&self, further_condition: impl FnOnce(&mut Vec<u8>), out: &mut Vec<u8>) {
        out.text("WITH moved AS (");
        self.delete_from(out);
        further_condition(out);
        out.text(" RETURNING *) ");
        self.insert_into(out);
        out.text(" SELECT ");
        out.separated(", ", self.stored(), |out, field| {
            if field.after == Cell::Unchanged || field.after == field.before {
                out.extend_from_slice(&field.column.label);
            } else {
                constant(field.column, field.after, out);
            }
        });
        out.text(" FROM moved;");
    }

    /// Without a key, rows may be duplicates, of which exactly one has changed.
    fn condition(&self, out: &mut Vec<u8>) {
        if self.has_key() {
            out.text(" WHERE ");
            return out.separated(" AND ", self.locating(), |out, field| {
                key_equals(field.column, field.before, out);
            });
        }
        out.text(" WHERE (tableoid, ctid) = (SELECT tableoid, ctid FROM ");
        target(self.table, out);
        for (index, field) in self.locating().enumerate() {
            out.text(if index == 0 { " WHERE " } else { " AND " });
            is_identical(field.column, field.before, out);
        }
        out.text(" LIMIT 1)");
    }
}

fn is_identity(field: &Transition<'_>) -> bool {
    field.column.generation == Generation::IdentityAlways
}

/// Names a table without the tables that inherit from it, whose changes are logged apart.
fn target(table: &Table, out: &mut Vec<u8>) {
    out.text(if table.is_partitioned { "" } else { "ONLY " });
    out.extend_from_slice(&table.label);
}

fn incomplete(reason: &str, lsn: Lsn, out: &mut Vec<u8>) {
    out.display(format_args!("{INCOMPLETE}at {lsn}, {}", quote::terminal(reason)));
}

pub(super) fn raw_change(
    reason: &str,
    operation: Operation,
    lsn: Lsn,
    tuples: &[(&str, Vec<u8>)],
    out: &mut Vec<u8>,
) {
    incomplete(&format!("{}: {reason}", operation.keyword()), lsn, out);
    for (name, bytes) in tuples {
        out.display(format_args!("; {name} tuple "));
        out.bytea(bytes);
    }
}

/// The record lists every table that CASCADE reached, so the statement needs none.
pub(super) fn truncate(tables: &[Arc<Table>], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
    entries.line(Operation::Truncate, |out| {
        out.text("TRUNCATE ");
        out.separated(", ", tables, |out, table| target(table, out));
        out.text(if truncate.restart_sequences { " RESTART IDENTITY;" } else { ";" });
    });
}

pub(super) fn undo_truncate(tables: &[Arc<Table>], entries: &mut Entries<'_>) {
    let lsn = entries.lsn;
    for table in tables {
        let reason = format!("TRUNCATE on {}: the WAL lacks the rows that it removed", table.name);
        entries.warning(&reason);
        entries.line(Operation::Truncate, |out| incomplete(&reason, lsn, out));
    }
}

pub(super) fn message(message: &Message<'_>, prefix: &str, text: Option<&str>, out: &mut Vec<u8>) {
    out.text("-- message ");
    string(prefix.as_bytes(), out);
    out.text(": ");
    match text {
        Some(text) => string(text.as_bytes(), out),
        None => out.bytea(message.content),
    }
}
