//! JSON Lines in the shape of wal2json's format 2.
//!
//! A line made here starts at its `lsn` member. What comes before is known only at the commit.

use std::sync::Arc;

use crate::changes::entry::Entries;
use crate::changes::filter::Operation;
use crate::changes::output::Commit;
use crate::changes::row::{Cell, Decoded, Value};
use crate::changes::table::{Column, Generation, Table};
use crate::changes::types::{Scalar, print_timestamp_utc};
use crate::pg::{Append, Lsn};
use crate::rmgr::message::Message;

pub(super) fn table_label(schema: &str, name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    member("schema", schema, &mut label);
    member("table", name, &mut label);
    label
}

/// The members of a column's object that come before its value, from the name's value on.
pub(super) fn column_label(name: &str, type_name: &str) -> Vec<u8> {
    let mut label = Vec::new();
    label.json_string(name.as_bytes());
    member("type", type_name, &mut label);
    label
}

/// The members that follow `action` on every line of a transaction.
pub(crate) fn transaction_members(commit: Option<&Commit>, out: &mut Vec<u8>) {
    let Some(commit) = commit else { return out.text(r#""xid":null,"timestamp":null,"#) };
    out.text(r#""xid":"#);
    out.integer(commit.xid.0);
    out.text(r#","timestamp":""#);
    print_timestamp_utc(commit.time.0, out);
    out.text("\",");
}

/// The start of a line: its `action`, which is an operation's initial, or `B` or `C`.
pub(crate) fn opening(action: u8, transaction_members: &[u8], out: &mut Vec<u8>) {
    out.text(r#"{"action":""#);
    out.push(action);
    out.text("\",");
    out.extend_from_slice(transaction_members);
}

/// The rest of a `B` or a `C` line.
pub(crate) fn boundary(commit: &Commit, out: &mut Vec<u8>) {
    position(commit.lsn, out);
    out.text(r#","nextlsn":""#);
    out.lsn(commit.end);
    out.text("\"}");
}

pub(super) fn change(change: Decoded<'_>, entries: &mut Entries<'_>) {
    let lsn = entries.lsn;
    let fields = change.columns().filter(|field| field.column.generation != Generation::Virtual);
    entries.line(change.operation, |out| {
        position(lsn, out);
        out.extend_from_slice(&change.table.label);
        if change.operation != Operation::Delete {
            columns("columns", fields.clone().map(|field| (field.column, field.after)), out);
        }
        if change.operation != Operation::Insert {
            columns("identity", fields.clone().map(|field| (field.column, field.before)), out);
        }
        let mut unchanged = fields.filter(|field| field.after == Cell::Unchanged).peekable();
        if unchanged.peek().is_some() {
            out.text(r#","unchanged":["#);
            out.separated(",", unchanged, |out, field| column(field.column, field.after, out));
            out.push(b']');
        }
        out.push(b'}');
    });
}

fn columns<'a>(
    key: &str,
    values: impl Iterator<Item = (&'a Column, Value<'a>)>,
    out: &mut Vec<u8>,
) {
    let known = values.filter(|(_, value)| !matches!(value, Cell::Unknown | Cell::Unchanged));
    member_key(key, out);
    out.push(b'[');
    out.separated(",", known, |out, (definition, value)| column(definition, value, out));
    out.push(b']');
}

fn column(column: &Column, value: Value<'_>, out: &mut Vec<u8>) {
    out.text(r#"{"name":"#);
    out.extend_from_slice(&column.label);
    match value {
        Cell::Unknown | Cell::Unchanged => {}
        Cell::Null => out.text(r#","value":null"#),
        Cell::Raw(bytes) => hex_member("raw", bytes, out),
        Cell::Text(text) => {
            out.text(r#","value":"#);
            literal(column, text, out);
        }
    }
    out.push(b'}');
}

fn literal(column: &Column, text: &[u8], out: &mut Vec<u8>) {
    use Scalar::{Bool, Bytea, Float4, Float8, Int2, Int4, Int8, Numeric, Oid};
    // JSON has no number for NaN or an infinity, so they stay strings.
    let is_finite = text.last().is_some_and(u8::is_ascii_digit);
    match column.data_type.scalar().filter(|_| !column.is_domain) {
        Some(Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric) if is_finite => {
            out.extend_from_slice(text);
        }
        Some(Bool) => out.text(if text == b"t" { "true" } else { "false" }),
        Some(Bytea) => out.json_string(text.strip_prefix(b"\\x").unwrap_or(text)),
        _ => out.json_string(text),
    }
}

pub(super) fn raw_change(reason: &str, lsn: Lsn, tuples: &[(&str, Vec<u8>)], out: &mut Vec<u8>) {
    position(lsn, out);
    out.text(r#","schema":null,"table":null"#);
    member("undecoded", reason, out);
    for (name, bytes) in tuples {
        hex_member(&format!("raw_{name}"), bytes, out);
    }
    out.push(b'}');
}

pub(super) fn truncate(tables: &[Arc<Table>], entries: &mut Entries<'_>) {
    let lsn = entries.lsn;
    for table in tables {
        entries.line(Operation::Truncate, |out| {
            position(lsn, out);
            out.extend_from_slice(&table.label);
            out.push(b'}');
        });
    }
}

pub(super) fn message(
    message: &Message<'_>,
    prefix: &str,
    text: Option<&str>,
    lsn: Lsn,
    out: &mut Vec<u8>,
) {
    position(lsn, out);
    member_key("transactional", out);
    out.display(message.transactional);
    member("prefix", prefix, out);
    match text {
        Some(text) => member("content", text, out),
        None => hex_member("raw", message.content, out),
    }
    out.push(b'}');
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
