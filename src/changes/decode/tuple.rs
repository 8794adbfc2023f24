//! Splits a change's tuples into columns, prints each, and has the row encoded.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;

use super::tables::EncodedTable;
use super::toast::UnclaimedChunks;
use crate::catalog::Moment;
use crate::changes::conditions::Conditions;
use crate::changes::format::entry::Entries;
use crate::changes::format::traits::Encoder;
use crate::changes::model::change::Change;
use crate::changes::model::charset::Charset;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::row::{Cell, Decoded, DecodedRow};
use crate::changes::model::table::{Column, OlderRows, Table};
use crate::changes::row_filter::apply::WantedChanges;
use crate::changes::schema::check::{LACKS_MISSING_VALUE, NOT_KNOWN_TO_BE_CHOSEN};
use crate::changes::types::{Dialect, NameIndex, Scope, Unprintable};
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::Varlena;
use crate::pg::{Malformed, Xid};
use crate::rmgr::heap::OldRow;

/// How changes become output. All the workers share one.
#[derive(Clone, Copy)]
pub(crate) struct ChangePrinter<'a> {
    pub(crate) encoder: &'a dyn Encoder,
    pub(crate) dialect: Dialect<'a>,
    pub(crate) names: &'a NameIndex<'a>,
    /// When `reg*` values take their names, if not at their own row's moment.
    pub(crate) names_at: Option<Moment>,
    pub(crate) charset: &'a Charset,
    pub(crate) wanted: WantedChanges,
    pub(crate) conditions: &'a Conditions,
}

/// The buffers that one thread uses again for each change.
#[derive(Default)]
pub(crate) struct RowBuffers {
    old: DecodedRow,
    new: DecodedRow,
}

impl ChangePrinter<'_> {
    /// Encodes one change, claiming its TOASTed values from `chunks`.
    pub(crate) fn write(
        &self,
        EncodedTable { table, encoder }: &EncodedTable,
        xid: Xid,
        change: Change<'_>,
        chunks: &mut UnclaimedChunks,
        rows: &mut RowBuffers,
        entries: &mut Entries<'_>,
    ) {
        let Some(encoder) = encoder else { return };
        let at = Moment { lsn: entries.lsn, xid };
        warn_if_unsure(table, entries);
        let operation = match table.row_filter {
            None if self.conditions.is_empty() => Some(change.operation),
            _ => self.filter(table, change, at, chunks, entries),
        };
        let Some(operation) = operation else { return };
        let change =
            Change { new: change.new.filter(|_| operation != ChangeKind::Delete), ..change };
        let dialect = self.dialect_at(table, at);
        let mut reader = TupleReader { charset: self.charset, dialect, table, chunks, entries };
        if let Err(cause) = reader.read_change(change, rows) {
            let reason = format!("a row of {} does not fit the catalog ({cause})", table.name());
            return self.write_undecoded(&reason, change, entries);
        }
        let mut old = change.old.map(|_| &rows.old);
        if let Some(old) = old.take_if(|_| operation == ChangeKind::Insert) {
            rows.new.complete_from(old);
        }
        let new = change.new.map(|_| &rows.new);
        encoder.encode(Decoded { table, operation, old, new }, entries);
    }

    #[inline]
    fn dialect_at(&self, table: &Table, at: Moment) -> Dialect<'_> {
        let at = self.names_at.unwrap_or(at);
        let scope = Some(Scope { names: self.names, database: table.database, at });
        Dialect { scope, ..self.dialect }
    }

    /// Whether a change meets the user's conditions; `None` if that cannot be told.
    #[inline]
    pub(super) fn matches(
        &self,
        table: &Table,
        change: Change<'_>,
        at: Moment,
        chunks: Option<&UnclaimedChunks>,
    ) -> Option<bool> {
        if self.conditions.is_empty() {
            return Some(true);
        }
        self.conditions.test(table, change, &self.dialect_at(table, at), chunks)
    }

    /// The operation that a change is output as under the user's conditions and its table's row
    /// filter, if any.
    fn filter(
        &self,
        table: &Table,
        change: Change<'_>,
        at: Moment,
        chunks: &mut UnclaimedChunks,
        entries: &mut Entries<'_>,
    ) -> Option<ChangeKind> {
        let outcome = match self.matches(table, change, at, Some(chunks)) {
            Some(true) => self.wanted.apply(table, change, &|pointer| chunks.get(pointer)),
            Some(false) => Ok(None),
            None => {
                let cause =
                    format_args!("{}: a value that --where tests is not known", table.name());
                entries.warning(cause, "such rows are left out");
                Ok(None)
            }
        };
        let operation = outcome.unwrap_or_else(|cause| {
            let outcome = "such rows are left out, and --table gives all of a table's rows";
            entries.warning(format_args!("{}: {cause}", table.name()), outcome);
            None
        });
        if let (Some(new), None | Some(ChangeKind::Delete)) = (change.new, operation) {
            chunks.discard_for(table, new);
        }
        operation
    }

    #[cold]
    pub(super) fn write_undecoded(
        &self,
        reason: &str,
        change: Change<'_>,
        entries: &mut Entries<'_>,
    ) {
        entries.warning(reason, "its rows are given as raw bytes");
        self.encoder.undecoded(reason, change, entries);
    }
}

/// Warns if a change is output that may not have been chosen.
#[inline]
pub(super) fn warn_if_unsure(table: &Table, entries: &mut Entries<'_>) {
    if table.is_doubtful {
        let cause = format_args!("{}: {NOT_KNOWN_TO_BE_CHOSEN}", table.name());
        entries.warning(cause, "all of its rows are given");
    }
}

/// Prints a row as its page has it, in UTF-8. A value that is still a TOAST pointer is unknown.
#[inline]
pub(crate) fn read_stored_row(
    table: &Table,
    tuple: Tuple<'_>,
    dialect: Dialect<'_>,
    row: &mut DecodedRow,
    entries: &mut Entries<'_>,
) -> Result<(), Malformed> {
    let (charset, chunks) = (&Charset::UTF8, &mut UnclaimedChunks::default());
    TupleReader { charset, dialect, table, chunks, entries }.read(tuple, RowVersion::Old, row)
}

/// Which version of a row a tuple is, which decides what its nulls and TOAST pointers mean.
#[derive(Clone, Copy, PartialEq, Eq)]
enum RowVersion {
    Inserted,
    Updated,
    Old,
    OldKey,
}

struct TupleReader<'a, 'b> {
    charset: &'a Charset,
    dialect: Dialect<'a>,
    table: &'a Table,
    chunks: &'a mut UnclaimedChunks,
    entries: &'a mut Entries<'b>,
}

impl TupleReader<'_, '_> {
    fn read_change(&mut self, change: Change<'_>, rows: &mut RowBuffers) -> Result<(), Malformed> {
        if let Some(tuple) = change.new {
            let is_update = change.operation == ChangeKind::Update;
            let version = if is_update { RowVersion::Updated } else { RowVersion::Inserted };
            self.read(tuple, version, &mut rows.new)?;
        }
        match change.old {
            Some(OldRow::Full(tuple)) => self.read(tuple, RowVersion::Old, &mut rows.old),
            Some(OldRow::Key(tuple)) => self.read(tuple, RowVersion::OldKey, &mut rows.old),
            None => Ok(()),
        }
    }

    /// Fails if the tuple does not have the table's layout. A bad value gets only a warning.
    fn read(
        &mut self,
        tuple: Tuple<'_>,
        version: RowVersion,
        row: &mut DecodedRow,
    ) -> Result<(), Malformed> {
        let DecodedRow { cells, bytes } = row;
        cells.clear();
        bytes.clear();
        let mut columns = tuple.columns();
        for column in &self.table.relation.columns {
            cells.push(match (columns.next(column.data_type.storage)?, &column.missing) {
                (Stored::Bytes(stored), _) => self.value(column, stored, version, bytes)?,
                _ if version == RowVersion::OldKey || !column.is_shown => Cell::Unknown,
                (Stored::Null, _) | (Stored::Absent, OlderRows::Null) => Cell::Null,
                (Stored::Absent, OlderRows::Value(stored)) => {
                    self.value(column, stored, version, bytes)?
                }
                (Stored::Absent, OlderRows::Unknown) => {
                    self.warn(column, LACKS_MISSING_VALUE, "left out");
                    Cell::Unknown
                }
            });
        }
        columns.check_exhausted()
    }

    #[inline(always)]
    fn value(
        &mut self,
        column: &Column,
        stored: &[u8],
        version: RowVersion,
        out: &mut Vec<u8>,
    ) -> Result<Cell<Range<usize>>, Malformed> {
        if !column.data_type.storage.is_varlena() {
            return Ok(self.print(column, stored, out));
        }
        Ok(match Varlena::parse(stored)? {
            Varlena::Inline(contents) => self.print(column, contents, out),
            Varlena::Compressed(compressed) => match compressed.decompress() {
                Ok(contents) => self.print(column, &contents, out),
                Err(cause) => self.keep_raw(column, stored, cause.into(), out),
            },
            Varlena::External(pointer) => match self.chunks.claim(pointer) {
                Some(chunks) => match pointer.contents(&chunks) {
                    Ok(contents) => self.print(column, &contents, out),
                    Err(cause) => self.keep_raw(column, &chunks, cause.into(), out),
                },
                None if version == RowVersion::Updated => Cell::Unchanged,
                None if version == RowVersion::Inserted => {
                    self.keep_raw(column, stored, Unprintable::MissingChunks, out)
                }
                // Whoever left the pointer in an old row has warned of it, if the value is needed.
                None => Cell::Unknown,
            },
        })
    }

    #[inline(always)]
    fn print(&mut self, column: &Column, contents: &[u8], out: &mut Vec<u8>) -> Cell<Range<usize>> {
        if !column.is_shown {
            return Cell::Unknown;
        }
        let start = out.len();
        let printed = column.data_type.print(contents, &self.dialect, out);
        let is_done = printed.is_err() || out[start..].is_ascii();
        match if is_done { printed } else { self.convert_from(start, out) } {
            Ok(()) => Cell::Text(start..out.len()),
            Err(cause) => {
                out.truncate(start);
                self.keep_raw(column, contents, cause, out)
            }
        }
    }

    fn convert_from(&self, start: usize, out: &mut Vec<u8>) -> Result<(), Unprintable> {
        let converted = self.charset.value(&out[start..], self.table.encoding);
        if let Cow::Owned(text) = converted.ok_or(Unprintable::Unconvertible)? {
            out.truncate(start);
            out.extend_from_slice(&text);
        }
        Ok(())
    }

    #[cold]
    fn keep_raw(
        &mut self,
        column: &Column,
        raw: &[u8],
        cause: Unprintable,
        out: &mut Vec<u8>,
    ) -> Cell<Range<usize>> {
        if !column.is_shown {
            return Cell::Unknown;
        }
        self.warn(column, cause, "given as raw bytes");
        let start = out.len();
        out.extend_from_slice(raw);
        Cell::Raw(start..out.len())
    }

    fn warn(&mut self, column: &Column, cause: impl Display, outcome: &str) {
        let table = self.table.name();
        self.entries.warning(format_args!("{table}, column {column}: {cause}"), outcome);
    }
}
