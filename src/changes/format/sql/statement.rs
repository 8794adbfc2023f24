//! Statements that repeat a change on another server, or take it back.
//!
//! A change that no statement can reproduce exactly becomes a comment and a warning.

use smallvec::SmallVec;

use super::table::{SqlColumn, SqlTable};
use super::text::{constant, dollar_quoted, has_exact_equality, is_identical, key_equals, string};
use crate::changes::format::entry::Entries;
use crate::changes::format::text::message_text;
use crate::changes::format::traits::{Encoder, RowEncoder};
use crate::changes::model::change::Change;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::row::{Cell, Decoded, Value};
use crate::changes::model::table::{Generation, Table};
use crate::pg::{Append, Encoding, Lsn, quote};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

/// Starts every comment that stands for something the script leaves undone.
pub(crate) const INCOMPLETE: &str = "-- INCOMPLETE: ";

/// What a script does with each change.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ScriptKind {
    Repeat,
    Undo,
    /// An undo that fails unless each row is as the change left it.
    CheckedUndo,
}

impl Encoder for ScriptKind {
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String> {
        let is_subscribers = *self == Self::Repeat && table.published.is_some();
        Ok(Some(Box::new(TableStatements {
            table: SqlTable::new(table, is_subscribers),
            kind: *self,
        })))
    }

    /// The record lists every table that CASCADE reached, so the statement needs none.
    fn truncate(&self, tables: &[Table], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
        if *self == Self::Repeat {
            return entries.change(ChangeKind::Truncate, |out| {
                out.text("TRUNCATE ");
                out.separated(", ", tables, |out, table| {
                    SqlTable::new(table, false).write_only(out);
                });
                out.text(if truncate.restart_sequences { " RESTART IDENTITY;" } else { ";" });
            });
        }
        let lsn = entries.lsn;
        for name in tables.iter().map(Table::name) {
            let reason = format!(
                "TRUNCATE on {name}: the WAL lacks the rows that it removed; \
                 `walscan extract` gets them from a base backup"
            );
            entries.warning(&reason, "");
            entries.change(ChangeKind::Truncate, |out| incomplete(&reason, lsn, out));
        }
    }

    fn message(&self, message: &Message<'_>, _: Lsn, encoding: Encoding, out: &mut Entries<'_>) {
        let (prefix, text) = message_text(message, encoding, out);
        out.change(ChangeKind::Message, |out| {
            out.text("-- message ");
            string(prefix.as_bytes(), out);
            out.text(": ");
            match text {
                Some(text) => string(text.as_bytes(), out),
                None => out.bytea(message.content),
            }
        });
    }

    fn undecoded(&self, reason: &str, change: Change<'_>, entries: &mut Entries<'_>) {
        let lsn = entries.lsn;
        entries.change(change.operation, |out| {
            incomplete(&format!("{}: {reason}", change.operation.keyword()), lsn, out);
            for (name, bytes) in change.raw_tuples() {
                out.display(format_args!("; {name} tuple "));
                out.bytea(&bytes);
            }
        });
    }
}

struct TableStatements {
    table: SqlTable,
    kind: ScriptKind,
}

impl RowEncoder for TableStatements {
    fn encode(&self, change: Decoded<'_>, entries: &mut Entries<'_>) {
        let is_undo = self.kind != ScriptKind::Repeat;
        let operation = match change.operation {
            ChangeKind::Insert if is_undo => ChangeKind::Delete,
            ChangeKind::Delete if is_undo => ChangeKind::Insert,
            other => other,
        };
        let fields = self.table.columns.iter().map(|column| {
            match (change.before(column.index), change.after(column.index)) {
                (after, before) if is_undo && before != Cell::Unchanged => {
                    Transition { column, before, after }
                }
                (before, after) => Transition { column, before, after },
            }
        });
        let is_checked = self.kind == ScriptKind::CheckedUndo && operation != ChangeKind::Insert;
        let mut statement =
            RowStatement { table: &self.table, operation, is_checked, fields: SmallVec::new() };
        // In place, since the list is large to move.
        fields.for_each(|field| statement.fields.push(field));
        statement.write(change, entries);
    }
}

/// One column, on both sides of a statement.
#[derive(Clone, Copy)]
struct Transition<'a> {
    column: &'a SqlColumn,
    before: Value<'a>,
    after: Value<'a>,
}

/// Takes one row from its fields' `before` to their `after`.
#[derive(Clone)]
struct RowStatement<'a> {
    table: &'a SqlTable,
    operation: ChangeKind,
    /// Whether it fails unless the row has every value of `before`.
    is_checked: bool,
    fields: SmallVec<[Transition<'a>; 16]>,
}

fn is_exact(value: Value<'_>) -> bool {
    matches!(value, Cell::Null | Cell::Text(_))
}

impl<'a> RowStatement<'a> {
    fn write(&self, source: Decoded<'_>, entries: &mut Entries<'_>) {
        let is_plain = |it: &Transition<'_>| {
            is_exact(it.after) && (self.operation == ChangeKind::Insert || is_exact(it.before))
        };
        let obstacle =
            if self.fields.iter().all(is_plain) { None } else { self.obstacle(source.table) };
        let obstacle = obstacle.map(|obstacle| {
            format!("{} on {}: {obstacle}", source.operation.keyword(), source.table.name())
        });
        if let Some(obstacle) = &obstacle {
            entries.warning(obstacle, "the statement is a comment");
        }
        let lsn = entries.lsn;
        entries.change(source.operation, |out| {
            if let Some(obstacle) = &obstacle {
                incomplete(obstacle, lsn, out);
                out.text(": ");
            }
            if self.is_checked {
                self.check(lsn, out);
            }
            match self.operation {
                ChangeKind::Insert => self.insert(out),
                ChangeKind::Update => self.update(out),
                _ => self.delete(out),
            }
        });
    }

    /// Why the statement cannot be run.
    fn obstacle(&self, source: &Table) -> Option<String> {
        let locating = self.locating().filter(|_| self.operation != ChangeKind::Insert);
        let assigned = self.assigned().filter(|_| self.operation != ChangeKind::Delete);
        let inexact = locating
            .chain(self.stored().filter(|_| self.is_checked))
            .map(|field| (field.column, field.before))
            .chain(assigned.map(|field| (field.column, field.after)))
            .filter(|&(_, value)| !is_exact(value));
        let mut lists = [Vec::new(), Vec::new()];
        for (column, value) in inexact {
            let list = &mut lists[usize::from(matches!(value, Cell::Raw(_)))];
            let description = source.relation.columns[column.index].to_string();
            if !list.contains(&description) {
                list.push(description);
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
        self.fields.iter().filter(|field| !field.column.generation.is_computed())
    }

    /// The columns that get a value. One that is known to keep its value needs no text.
    fn assigned(&self) -> impl Iterator<Item = &Transition<'a>> + Clone {
        let is_insert = self.operation == ChangeKind::Insert;
        self.stored().filter(move |field| match field.after {
            _ if is_insert => true,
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
        fields.filter(move |field| {
            if has_key { field.column.is_key } else { !field.column.generation.is_computed() }
        })
    }

    /// Locks the row, and fails if it is not there as it was left.
    fn check(&self, lsn: Lsn, out: &mut Vec<u8>) {
        let mut body = b"#variable_conflict use_column BEGIN PERFORM FROM ".to_vec();
        self.table.write_only(&mut body);
        // The key's own test can use its index, but may not tell every two values apart.
        let keys = self.fields.iter().filter(|field| field.column.is_key);
        let rest = self.stored().filter(|it| !it.column.is_key || !has_exact_equality(it.column));
        let tests = keys.map(|key| (key, true)).chain(rest.map(|field| (field, false)));
        for (index, (&Transition { column, before, .. }, is_key)) in tests.enumerate() {
            body.text(if index == 0 { " WHERE " } else { " AND " });
            (if is_key { key_equals } else { is_identical })(column, before, &mut body);
        }
        body.text(" LIMIT 1 FOR UPDATE; IF NOT FOUND THEN RAISE EXCEPTION USING MESSAGE = ");
        let table = String::from_utf8_lossy(&self.table.label);
        string(format!("a row of {table} has been changed since {lsn}").as_bytes(), &mut body);
        body.text("; END IF; END");
        out.text("DO ");
        dollar_quoted(&body, out);
        out.text("; ");
    }

    fn insert(&self, out: &mut Vec<u8>) {
        if self.stored().next().is_none() {
            out.text("INSERT INTO ");
            out.extend_from_slice(&self.table.label);
            return out.text(" DEFAULT VALUES;");
        }
        out.extend_from_slice(&self.table.insert_into);
        out.text(" VALUES (");
        out.separated(", ", self.stored(), |out, field| constant(field.column, field.after, out));
        out.text(");");
    }

    fn delete(&self, out: &mut Vec<u8>) {
        self.delete_from(out);
        out.push(b';');
    }

    fn delete_from(&self, out: &mut Vec<u8>) {
        out.text("DELETE FROM ");
        self.table.write_only(out);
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
        self.table.write_only(out);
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
        out.extend_from_slice(&self.table.insert_into);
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
        self.table.write_only(out);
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

fn incomplete(reason: &str, lsn: Lsn, out: &mut Vec<u8>) {
    out.display(format_args!("{INCOMPLETE}at {lsn}, {}", quote::terminal(reason)));
}
