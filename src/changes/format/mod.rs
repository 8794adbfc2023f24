//! The output formats. Workers turn changes into lines here; `output` adds each transaction's
//! frame once it has committed.

pub(super) mod json;
pub(super) mod sql;
mod sql_text;
pub(super) mod test_decoding;

use std::sync::Arc;

use super::entry::Entries;
use super::filter::Operation;
use super::row::{Change, Context, Decoded, Row, Version};
use super::table::Table;
use super::toast::Chunks;
use super::types::Dialect;
use crate::pg::tuple::Tuple;
use crate::pg::{Append, Encoding};
use crate::pg::{Layout, Malformed};
use crate::rmgr::heap::{OldRow, Truncate};
use crate::rmgr::message::Message;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    TestDecoding,
    Json,
    Sql,
    Undo,
}

/// A column's type by both of `format_type`'s names.
pub(super) struct TypeName {
    pub(super) plain: String,
    /// With the length or precision.
    pub(super) modified: String,
}

impl Format {
    /// Whether the output is a script for psql.
    pub(crate) fn is_script(self) -> bool {
        matches!(self, Self::Sql | Self::Undo)
    }

    pub(super) fn table_label(self, layout: &Layout, schema: &str, name: &str) -> Vec<u8> {
        match self {
            Self::TestDecoding => test_decoding::table_label(layout, schema, name),
            Self::Json => json::table_label(schema, name),
            Self::Sql | Self::Undo => {
                [sql_text::identifier(schema), sql_text::identifier(name)].join(".").into_bytes()
            }
        }
    }

    pub(super) fn column_label(self, layout: &Layout, name: &str, type_name: &TypeName) -> Vec<u8> {
        match self {
            Self::TestDecoding => test_decoding::column_label(layout, name, &type_name.plain),
            Self::Json => json::column_label(name, &type_name.modified),
            Self::Sql | Self::Undo => sql_text::identifier(name).into_bytes(),
        }
    }

    /// Writes the tuples of a change that cannot be read, as they are stored.
    pub(super) fn raw_change(self, reason: &str, change: Change<'_>, entries: &mut Entries<'_>) {
        entries.warning(format_args!("{reason}; its rows are given as raw bytes"));
        let tuples = [("old", change.old.map(OldRow::tuple)), ("new", change.new)];
        let tuples: Vec<_> =
            tuples.into_iter().filter_map(|(name, tuple)| Some((name, raw(tuple?)))).collect();
        let (operation, lsn) = (change.operation, entries.lsn);
        entries.line(operation, |out| match self {
            Self::TestDecoding => test_decoding::raw_change(reason, operation, &tuples, out),
            Self::Json => json::raw_change(reason, lsn, &tuples, out),
            Self::Sql | Self::Undo => sql::raw_change(reason, operation, lsn, &tuples, out),
        });
    }

    pub(super) fn truncate(
        self,
        tables: &[Arc<Table>],
        truncate: &Truncate<'_>,
        entries: &mut Entries<'_>,
    ) {
        match self {
            Self::TestDecoding => test_decoding::truncate(tables, truncate, entries),
            Self::Json => json::truncate(tables, entries),
            Self::Sql => sql::truncate(tables, truncate, entries),
            Self::Undo => sql::undo_truncate(tables, entries),
        }
    }

    pub(super) fn message(
        self,
        message: &Message<'_>,
        encoding: Encoding,
        entries: &mut Entries<'_>,
    ) {
        let prefix = encoding.decode(message.prefix).unwrap_or_else(|| {
            entries
                .warning("a message's prefix has no exact equivalent in UTF-8; given as raw bytes");
            let mut raw = Vec::new();
            raw.bytea(message.prefix);
            String::from_utf8_lossy(&raw).into_owned().into()
        });
        // The content may be `bytea`, and nothing in the WAL says whether it is.
        let text = encoding.decode(message.content).filter(|text| !text.contains('\0'));
        let (text, lsn) = (text.as_deref(), entries.lsn);
        entries.line(Operation::Message, |out| match self {
            Self::TestDecoding => test_decoding::message(message, &prefix, text, out),
            Self::Json => json::message(message, &prefix, text, lsn, out),
            Self::Sql | Self::Undo => sql::message(message, &prefix, text, out),
        });
    }
}

/// A tuple as the WAL stores it: `xl_heap_header`, then the body.
fn raw(tuple: Tuple<'_>) -> Vec<u8> {
    let (infomask2, infomask) = (tuple.infomask2.to_le_bytes(), tuple.infomask.to_le_bytes());
    [&infomask2[..], &infomask, &[tuple.hoff], tuple.body].concat()
}

/// Turns changed rows into lines, reusing its buffers.
pub(super) struct RowWriter {
    format: Format,
    dialect: Dialect,
    old: Row,
    new: Row,
}

impl RowWriter {
    pub(super) fn new(format: Format, layout: &'static Layout) -> Self {
        let dialect = Dialect { layout, is_input: format.is_script() };
        Self { format, dialect, old: Row::default(), new: Row::default() }
    }

    /// Claims the row's values from `chunks`.
    pub(super) fn write(
        &mut self,
        table: &Table,
        change: Change<'_>,
        chunks: &mut Chunks,
        entries: &mut Entries<'_>,
    ) {
        table.warn_if_unsure(change.operation, entries);
        let mut context = Context { table, dialect: self.dialect, chunks, entries };
        if let Err(cause) = self.read(change, &mut context) {
            let reason = format!("a row of {} does not fit the catalog ({cause})", table.name);
            return self.format.raw_change(&reason, change, entries);
        }
        let decoded = Decoded {
            table,
            operation: change.operation,
            old: change.old.map(|_| &self.old),
            new: change.new.map(|_| &self.new),
        };
        match self.format {
            Format::TestDecoding => test_decoding::change(decoded, entries),
            Format::Json => json::change(decoded, entries),
            Format::Sql => sql::apply(decoded, entries),
            Format::Undo => sql::undo(decoded, entries),
        }
    }

    fn read(&mut self, change: Change<'_>, context: &mut Context<'_, '_>) -> Result<(), Malformed> {
        if let Some(tuple) = change.new {
            let is_update = change.operation == Operation::Update;
            let version = if is_update { Version::Updated } else { Version::Inserted };
            self.new.read(tuple, version, context)?;
        }
        match change.old {
            Some(OldRow::Full(tuple)) => self.old.read(tuple, Version::Old, context),
            Some(OldRow::Key(tuple)) => self.old.read(tuple, Version::OldKey, context),
            None => Ok(()),
        }
    }
}
