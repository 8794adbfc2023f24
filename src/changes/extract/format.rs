//! A table's rows as COPY text, CSV, SQL or JSON, and the script around them.

use super::bytes::has_byte;
use crate::catalog::View;
use crate::catalog::rows::{Attribute, Class, Index};
use crate::changes::format::json;
use crate::changes::format::sql::script::PREAMBLE;
use crate::changes::format::sql::table::{identifier, qualified};
use crate::changes::format::sql::text::typed_constant;
use crate::changes::model::row::{Cell, DecodedRow};
use crate::changes::model::table::{Column, Generation, Table};
use crate::changes::types::Scalar;
use crate::pg::Append;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TableFormat {
    Copy,
    Csv,
    Sql,
    Json,
}

/// What the output looks like.
#[derive(Clone, Debug)]
pub(crate) struct OutputShape {
    pub(crate) format: TableFormat,
    /// Whether CSV starts with the columns' names.
    pub(crate) has_header: bool,
    /// Whether a script starts by creating its table.
    pub(crate) creates_table: bool,
    /// The table that a script fills, as SQL writes it, if it is another.
    pub(crate) into: Option<String>,
}

impl OutputShape {
    /// Whether the output is a script for psql.
    pub(super) fn is_script(&self) -> bool {
        self.format == TableFormat::Sql || self.creates_table || self.into.is_some()
    }

    /// As COPY does, this leaves generated columns to the server. But the expression of one is not
    /// known, so a table that the script creates has it as a plain column.
    fn columns<'t>(&self, table: &'t Table) -> impl Iterator<Item = &'t Column> + Clone + use<'t> {
        let has_stored = self.creates_table || self.format == TableFormat::Json;
        let columns = table.relation.shown_columns().map(|(_, column)| column);
        columns.filter(move |column| match column.generation {
            Generation::Stored => has_stored,
            other => other != Generation::Virtual,
        })
    }

    /// The table and its columns, as INSERT and COPY name them.
    fn target(&self, table: &Table) -> String {
        let names: Vec<_> = self.columns(table).map(|column| identifier(&column.name)).collect();
        let list =
            if names.is_empty() { String::new() } else { format!(" ({})", names.join(", ")) };
        self.name(table) + &list
    }

    fn name(&self, table: &Table) -> String {
        self.into.clone().unwrap_or_else(|| qualified(table.name()))
    }

    /// What comes before the rows.
    pub(super) fn opening(&self, table: &Table, view: View<'_>) -> Vec<u8> {
        let mut out = Vec::new();
        if self.has_header {
            let count = self.columns(table).count();
            out.separated(",", self.columns(table), |out, it| csv(it.name.as_bytes(), count, out));
            out.push(b'\n');
        }
        if self.is_script() {
            out.display(format_args!("{PREAMBLE}BEGIN;\n"));
            if self.creates_table {
                out.text(&self.create_table(table, view));
            }
            if self.format == TableFormat::Copy {
                out.display(format_args!("COPY {} FROM stdin;\n", self.target(table)));
            }
        }
        out
    }

    pub(super) fn closing(&self) -> &'static [u8] {
        match self.format {
            _ if !self.is_script() => b"",
            TableFormat::Copy => b"\\.\nCOMMIT;\n",
            _ => b"COMMIT;\n",
        }
    }

    fn create_table(&self, table: &Table, view: View<'_>) -> String {
        let oid = table.relation.oid;
        let columns = self.columns(table);
        let mut parts: Vec<_> = (columns.clone())
            .map(|column| format!("{} {}", identifier(&column.name), column.type_name.modified))
            .collect();
        // An inheritance child need not keep its parent's constraints.
        let has_constraints = table.relation.is_partitioned
            || view.get::<Class>(oid).is_some_and(|it| !it.may_have_children);
        if has_constraints {
            for attribute in view.owned_by::<Attribute>(oid).filter(|it| it.not_null) {
                let index = columns.clone().position(|column| column.number == attribute.number);
                index.into_iter().for_each(|index| parts[index].push_str(" NOT NULL"));
            }
            let key = view.owned_by::<Index>(oid).find(|index| index.is_primary && index.is_valid);
            let name = |&number: &i16| {
                columns.clone().find(|it| it.number == number).map(|it| identifier(&it.name))
            };
            let names = key.and_then(|key| key.key.iter().map(name).collect::<Option<Vec<_>>>());
            parts.extend(names.map(|names| format!("PRIMARY KEY ({})", names.join(", "))));
        }
        format!("CREATE TABLE {} (\n    {}\n);\n", self.name(table), parts.join(",\n    "))
    }

    /// Writes the rows of `store` as rows of `table`, whose columns it has under the same names.
    pub(super) fn writer(&self, table: &Table, store: &Table) -> Option<RowWriter> {
        let field = |column: &Column| {
            let (index, _) = store.relation.shown_columns().find(|it| it.1.name == column.name)?;
            let mut key = Vec::new();
            key.json_string(column.name.as_bytes());
            Some(OutputColumn { index, key, scalar: column.own_scalar() })
        };
        let fields: Vec<_> = self.columns(table).map(field).collect::<Option<_>>()?;
        let has_identity =
            self.columns(table).any(|it| it.generation == Generation::IdentityAlways);
        let overriding = if has_identity { " OVERRIDING SYSTEM VALUE" } else { "" };
        let insert = format!("INSERT INTO {}{overriding} ", self.target(table));
        Some(RowWriter { format: self.format, fields, insert })
    }
}

pub(super) struct RowWriter {
    format: TableFormat,
    fields: Vec<OutputColumn>,
    /// A statement up to its values.
    insert: String,
}

struct OutputColumn {
    /// Where a decoded row has its value.
    index: usize,
    /// Its name in JSON.
    key: Vec<u8>,
    scalar: Option<Scalar>,
}

impl RowWriter {
    /// Returns false, and writes nothing, if the row has a value that the format cannot mark as
    /// inexact.
    #[inline]
    pub(super) fn write(&self, row: &DecodedRow, out: &mut Vec<u8>) -> bool {
        let values = self.fields.iter().map(|field| (field, row.value(field.index)));
        let is_exact = (self.fields.iter())
            .all(|field| matches!(row.cells[field.index], Cell::Null | Cell::Text(_)));
        match self.format {
            TableFormat::Json => {
                out.push(b'{');
                out.separated(
                    ",",
                    values.filter(|it| it.1 != Cell::Unknown),
                    |out, (field, value)| {
                        out.extend_from_slice(&field.key);
                        out.push(b':');
                        match value {
                            Cell::Text(text) => json::literal(field.scalar, text, out),
                            Cell::Raw(bytes) => {
                                out.text(r#"{"raw":""#);
                                out.hex(bytes);
                                out.text("\"}");
                            }
                            _ => out.text("null"),
                        }
                    },
                );
                out.push(b'}');
            }
            _ if !is_exact => return false,
            TableFormat::Copy => {
                // One search of the whole row is far cheaper than one of each short value.
                let is_plain = !has_byte(&row.bytes, is_escaped_by_copy);
                out.separated("\t", &self.fields, |out, field| match row.value(field.index) {
                    Cell::Text(text) if is_plain => out.extend_from_slice(text),
                    Cell::Text(text) => copy(text, out),
                    _ => out.text(r"\N"),
                });
            }
            TableFormat::Csv => out.separated(",", values, |out, (_, value)| {
                if let Cell::Text(text) = value {
                    csv(text, self.fields.len(), out);
                }
            }),
            TableFormat::Sql if self.fields.is_empty() => {
                out.display(format_args!("{}DEFAULT VALUES;", self.insert));
            }
            TableFormat::Sql => {
                out.text(&self.insert);
                out.text("VALUES (");
                out.separated(", ", values, |out, (it, value)| {
                    typed_constant(it.scalar, value, out)
                });
                out.text(");");
            }
        }
        out.push(b'\n');
        true
    }
}

fn is_escaped_by_copy(byte: u8) -> bool {
    (0x08..=0x0D).contains(&byte) | (byte == b'\\')
}

/// `CopyAttributeOutText`.
fn copy(text: &[u8], out: &mut Vec<u8>) {
    if !has_byte(text, is_escaped_by_copy) {
        return out.extend_from_slice(text);
    }
    for &byte in text {
        match byte {
            0x08..=0x0D => out.extend([b'\\', b"btnvfr"[usize::from(byte - 0x08)]]),
            b'\\' => out.text(r"\\"),
            _ => out.push(byte),
        }
    }
}

/// `CopyAttributeOutCSV`, for a row of so many columns.
#[inline]
fn csv(text: &[u8], columns: usize, out: &mut Vec<u8>) {
    let is_special = |byte| (byte == b',') | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    let looks_like_the_end = columns == 1 && text == br"\.";
    if !text.is_empty() && !looks_like_the_end && !has_byte(text, is_special) {
        return out.extend_from_slice(text);
    }
    out.push(b'"');
    out.separated("\"\"", text.split(|&byte| byte == b'"'), |out, part| {
        out.extend_from_slice(part)
    });
    out.push(b'"');
}
