//! The lines of PostgreSQL's `test_decoding` plugin.

use std::sync::Arc;

use crate::changes::entry::Entries;
use crate::changes::filter::Operation;
use crate::changes::row::{Cell, Decoded, Value};
use crate::changes::table::{Column, Table};
use crate::changes::types::Scalar;
use crate::pg::{Append, Layout, quote};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;

pub(super) fn table_label(layout: &Layout, schema: &str, name: &str) -> Vec<u8> {
    [schema, name].map(|part| quote::identifier_in(layout.major, part)).join(".").into_bytes()
}

pub(super) fn column_label(layout: &Layout, name: &str, type_name: &str) -> Vec<u8> {
    format!(" {}[{type_name}]:", quote::identifier_in(layout.major, name)).into_bytes()
}

pub(super) fn change(change: Decoded<'_>, entries: &mut Entries<'_>) {
    entries.line(change.operation, |out| {
        out.text("table ");
        out.extend_from_slice(&change.table.label);
        out.text(": ");
        out.text(change.operation.keyword());
        out.push(b':');
        let has_both = change.old.is_some() && change.new.is_some();
        if change.old.is_some() {
            out.text(if has_both { " old-key:" } else { "" });
            for field in change.columns().filter(|field| field.before != Cell::Null) {
                column(field.column, field.before, out);
            }
        }
        if change.new.is_some() {
            out.text(if has_both { " new-tuple:" } else { "" });
            change.columns().for_each(|field| column(field.column, field.after, out));
        } else if change.old.is_none() {
            out.text(" (no-tuple-data)");
        }
    });
}

#[inline(always)]
fn column(column: &Column, value: Value<'_>, out: &mut Vec<u8>) {
    if value != Cell::Unknown {
        out.extend_from_slice(&column.label);
    }
    match value {
        Cell::Unknown => {}
        Cell::Null => out.text("null"),
        Cell::Unchanged => out.text("unchanged-toast-datum"),
        Cell::Raw(bytes) => raw_bytes(bytes, out),
        Cell::Text(text) => literal(column, text, out),
    }
}

/// The plugin goes by the column's own type, so a domain's values are always quoted.
#[inline]
fn literal(column: &Column, text: &[u8], out: &mut Vec<u8>) {
    use Scalar::{Bits, Bool, Float4, Float8, Int2, Int4, Int8, Numeric, Oid};
    match column.data_type.scalar().filter(|_| !column.is_domain) {
        Some(Int2 | Int4 | Int8 | Oid | Float4 | Float8 | Numeric) => out.extend_from_slice(text),
        Some(Bool) => out.text(if text == b"t" { "true" } else { "false" }),
        Some(Bits) => {
            out.push(b'B');
            out.single_quoted(text);
        }
        _ => out.single_quoted(text),
    }
}

fn raw_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    out.text("raw-bytes'");
    out.bytea(bytes);
    out.push(b'\'');
}

pub(super) fn raw_change(
    reason: &str,
    operation: Operation,
    tuples: &[(&str, Vec<u8>)],
    out: &mut Vec<u8>,
) {
    out.display(format_args!("undecoded ({reason}): {}:", operation.keyword()));
    for (name, bytes) in tuples {
        out.display(format_args!(" {name}-tuple:"));
        raw_bytes(bytes, out);
    }
}

pub(super) fn truncate(tables: &[Arc<Table>], truncate: &Truncate<'_>, entries: &mut Entries<'_>) {
    entries.line(Operation::Truncate, |out| {
        out.text("table ");
        out.separated(", ", tables, |out, table| out.extend_from_slice(&table.label));
        out.text(": TRUNCATE: ");
        out.text(match (truncate.restart_sequences, truncate.cascade) {
            (true, true) => "restart_seqs cascade",
            (true, false) => "restart_seqs",
            (false, true) => "cascade",
            (false, false) => "(no-flags)",
        });
    });
}

pub(super) fn message(message: &Message<'_>, prefix: &str, text: Option<&str>, out: &mut Vec<u8>) {
    let (transactional, len) = (u8::from(message.transactional), message.content.len());
    out.display(format_args!(
        "message: transactional: {transactional} prefix: {prefix}, sz: {len} content:"
    ));
    out.extend_from_slice(text.map_or(message.content, str::as_bytes));
}
