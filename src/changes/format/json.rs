//! JSON Lines in the shape of wal2json's format 2.
//!
//! The encoder's part of a line starts at its `lsn` member. What comes before is known only at the
//! commit.

use super::entry::{Entries, Entry, EntryKind};
use super::lines::LineWriter;
use super::text::message_text;
use super::traits::{BeginsAt, Encoder, RowEncoder, TransactionSink};
use crate::changes::error::Error;
use crate::changes::model::change::Change;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::row::{Cell, Decoded, Value};
use crate::changes::model::table::{Generation, Table};
use crate::changes::model::transaction::CommittedXact;
use crate::changes::types::{Scalar, print_timestamp_utc};
use crate::pg::{Append, Encoding, Lsn};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

const NO_TRANSACTION: &str = r#""xid":null,"timestamp":null,"#;

pub(crate) struct Json {
    /// Whether a TOASTed value that an update kept is taken from the old row.
    pub(crate) has_full_rows: bool,
}

impl Encoder for Json {
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String> {
        let columns = table.relation.shown_columns();
        let stored = columns.filter(|(_, column)| column.generation != Generation::Virtual);
        let fields = stored.map(|(index, column)| {
            let mut opening = br#"{"name":"#.to_vec();
            opening.json_string(column.name.as_bytes());
            member("type", &column.type_name.modified, &mut opening);
            JsonColumn { index, opening, scalar: column.own_scalar() }
        });
        Ok(Some(Box::new(JsonTable {
            table: table_members(table),
            fields: fields.collect(),
            has_full_rows: self.has_full_rows,
        })))
    }

    fn truncate(&self, tables: &[Table], _: &Truncate<'_>, entries: &mut Entries<'_>) {
        for table in tables {
            line(ChangeKind::Truncate, entries, |out| out.extend(table_members(table)));
        }
    }

    fn message(&self, message: &Message<'_>, _: Lsn, encoding: Encoding, out: &mut Entries<'_>) {
        let (prefix, text) = message_text(message, encoding, out);
        line(ChangeKind::Message, out, |out| {
            member_key("transactional", out);
            out.display(message.transactional);
            member("prefix", &prefix, out);
            match text {
                Some(text) => member("content", &text, out),
                None => hex_member("raw", message.content, out),
            }
        });
    }

    fn undecoded(&self, reason: &str, change: Change<'_>, entries: &mut Entries<'_>) {
        line(change.operation, entries, |out| {
            out.text(r#","schema":null,"table":null"#);
            member("undecoded", reason, out);
            for (name, bytes) in change.raw_tuples() {
                hex_member(&format!("raw_{name}"), &bytes, out);
            }
        });
    }
}

struct JsonTable {
    table: Vec<u8>,
    fields: Vec<JsonColumn>,
    has_full_rows: bool,
}

struct JsonColumn {
    index: usize,
    /// The column's object, up to its value.
    opening: Vec<u8>,
    scalar: Option<Scalar>,
}

impl RowEncoder for JsonTable {
    fn encode(&self, change: Decoded<'_>, entries: &mut Entries<'_>) {
        let after = |index| match (change.after(index), self.has_full_rows) {
            (Cell::Unchanged, true) if change.before(index) != Cell::Unknown => {
                change.before(index)
            }
            (value, _) => value,
        };
        line(change.operation, entries, |out| {
            out.extend_from_slice(&self.table);
            if change.operation != ChangeKind::Delete {
                self.known("columns", after, out);
            }
            if change.operation != ChangeKind::Insert {
                self.known("identity", |index| change.before(index), out);
            }
            let is_unchanged = |field: &&JsonColumn| after(field.index) == Cell::Unchanged;
            let mut unchanged = self.fields.iter().filter(is_unchanged).peekable();
            if unchanged.peek().is_some() {
                out.text(r#","unchanged":["#);
                out.separated(",", unchanged, |out, field| field.write(Cell::Unchanged, out));
                out.push(b']');
            }
        });
    }
}

impl JsonTable {
    fn known<'a>(&self, key: &str, value_of: impl Fn(usize) -> Value<'a>, out: &mut Vec<u8>) {
        let values = self.fields.iter().map(|field| (field, value_of(field.index)));
        let known = values.filter(|(_, value)| !matches!(value, Cell::Unknown | Cell::Unchanged));
        member_key(key, out);
        out.push(b'[');
        out.separated(",", known, |out, (field, value)| field.write(value, out));
        out.push(b']');
    }
}

impl JsonColumn {
    fn write(&self, value: Value<'_>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.opening);
        match value {
            Cell::Unknown | Cell::Unchanged => {}
            Cell::Null => out.text(r#","value":null"#),
            Cell::Raw(bytes) => hex_member("raw", bytes, out),
            Cell::Text(text) => {
                out.text(r#","value":"#);
                literal(self.scalar, text, out);
            }
        }
        out.push(b'}');
    }
}

pub(crate) fn literal(scalar: Option<Scalar>, text: &[u8], out: &mut Vec<u8>) {
    use Scalar::{Bool, Bytea, Float4, Float8, Int2, Int4, Int8, Numeric, Oid};
    // JSON has no number for NaN or an infinity, so they stay strings.
    let is_finite = text.last().is_some_and(u8::is_ascii_digit);
    match scalar {
        Some(Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric) if is_finite => {
            out.extend_from_slice(text);
        }
        Some(Bool) => out.text(if text == b"t" { "true" } else { "false" }),
        Some(Bytea) => out.json_string(text.strip_prefix(b"\\x").unwrap_or(text)),
        _ => out.json_string(text),
    }
}

pub(crate) struct JsonSink<'a, 'w> {
    lines: &'a mut LineWriter<'w>,
    /// The members that follow `action` on every line of the current transaction.
    shared_members: Vec<u8>,
}

impl<'a, 'w> JsonSink<'a, 'w> {
    pub(crate) fn new(lines: &'a mut LineWriter<'w>) -> Self {
        Self { lines, shared_members: NO_TRANSACTION.into() }
    }

    #[inline]
    fn start_line(&mut self, action: u8) -> &mut Vec<u8> {
        let out = self.lines.start();
        out.text(r#"{"action":""#);
        out.push(action);
        out.text("\",");
        out.extend_from_slice(&self.shared_members);
        out
    }

    fn boundary(&mut self, action: u8, commit: &CommittedXact) -> Result<(), Error> {
        let out = self.start_line(action);
        position(commit.lsn, out);
        out.text(r#","nextlsn":""#);
        out.lsn(commit.end);
        self.lines.push(b"\"}")
    }
}

impl TransactionSink for JsonSink<'_, '_> {
    fn begin(&mut self, commit: &CommittedXact, _: BeginsAt<'_>) -> Result<(), Error> {
        let out = &mut self.shared_members;
        out.clear();
        out.text(r#""xid":"#);
        out.integer(commit.xid.0);
        out.text(r#","timestamp":""#);
        print_timestamp_utc(commit.time.0, out);
        out.text("\",");
        self.boundary(b'B', commit)
    }

    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        let EntryKind::Change(operation) = entry.kind else { return Ok(()) };
        self.start_line(operation.keyword().as_bytes()[0]);
        self.lines.push(entry.bytes)
    }

    fn commit(&mut self, commit: &CommittedXact) -> Result<(), Error> {
        self.boundary(b'C', commit)?;
        self.shared_members.clear();
        self.shared_members.text(NO_TRANSACTION);
        Ok(())
    }
}

#[inline]
fn line(operation: ChangeKind, entries: &mut Entries<'_>, members: impl FnOnce(&mut Vec<u8>)) {
    let lsn = entries.lsn;
    entries.change(operation, |out| {
        position(lsn, out);
        members(out);
        out.push(b'}');
    });
}

fn table_members(table: &Table) -> Vec<u8> {
    let mut members = Vec::new();
    member("schema", &table.name().schema, &mut members);
    member("table", &table.name().name, &mut members);
    members
}

fn position(lsn: Lsn, out: &mut Vec<u8>) {
    out.text(r#""lsn":""#);
    out.lsn(lsn);
    out.push(b'"');
}

fn member_key(key: &str, out: &mut Vec<u8>) {
    out.text(",\"");
    out.text(key);
    out.text("\":");
}

fn member(key: &str, value: &str, out: &mut Vec<u8>) {
    member_key(key, out);
    out.json_string(value.as_bytes());
}

fn hex_member(key: &str, bytes: &[u8], out: &mut Vec<u8>) {
    member_key(key, out);
    out.push(b'"');
    out.hex(bytes);
    out.push(b'"');
}
