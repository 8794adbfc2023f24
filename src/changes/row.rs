//! One changed row: its tuples as the WAL has them, and their columns as text.

use std::borrow::Cow;
use std::ops::Range;

use super::entry::Entries;
use super::filter::Operation;
use super::table::{Column, Missing, Table};
use super::toast::Chunks;
use super::types::{Dialect, Unprintable};
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::Varlena;
use crate::pg::{Lsn, Malformed};
use crate::rmgr::heap::OldRow;

/// An insert, an update or a delete.
#[derive(Clone, Copy, Debug)]
pub(super) struct Change<'a> {
    pub(super) operation: Operation,
    pub(super) old: Option<OldRow<'a>>,
    pub(super) new: Option<Tuple<'a>>,
}

impl<'a> Change<'a> {
    pub(super) fn insert(tuple: Tuple<'a>) -> Self {
        Self { operation: Operation::Insert, old: None, new: Some(tuple) }
    }
}

/// A change that outlives its WAL record.
pub(super) struct OwnedChange {
    pub(super) lsn: Lsn,
    /// The change with empty tuple bodies.
    headers: Change<'static>,
    old_body: Vec<u8>,
    new_body: Vec<u8>,
}

impl OwnedChange {
    pub(super) fn new(lsn: Lsn, change: Change<'_>) -> Self {
        let body = |tuple: Option<Tuple<'_>>| tuple.map_or(Vec::new(), |tuple| tuple.body.to_vec());
        Self {
            lsn,
            headers: with_bodies(change, &[], &[]),
            old_body: body(change.old.map(OldRow::tuple)),
            new_body: body(change.new),
        }
    }

    pub(super) fn borrow(&self) -> Change<'_> {
        with_bodies(self.headers, &self.old_body, &self.new_body)
    }
}

fn with_bodies<'a>(change: Change<'_>, old_body: &'a [u8], new_body: &'a [u8]) -> Change<'a> {
    let with_body =
        |Tuple { infomask2, infomask, hoff, .. }, body| Tuple { infomask2, infomask, hoff, body };
    let old = change.old.map(|old| match old {
        OldRow::Key(tuple) => OldRow::Key(with_body(tuple, old_body)),
        OldRow::Full(tuple) => OldRow::Full(with_body(tuple, old_body)),
    });
    Change { operation: change.operation, old, new: change.new.map(|new| with_body(new, new_body)) }
}

/// What is known of one column of one row version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cell<T> {
    Null,
    /// In UTF-8.
    Text(T),
    /// The stored bytes of a value that cannot be printed.
    Raw(T),
    /// A TOASTed value that an update kept, and so did not log.
    Unchanged,
    /// Not in the WAL.
    Unknown,
}

pub(super) type Value<'a> = Cell<&'a [u8]>;

/// The columns of one row version. Its buffers are used again for the next.
#[derive(Default)]
pub(super) struct Row {
    cells: Vec<Cell<Range<usize>>>,
    bytes: Vec<u8>,
}

/// Which version of a row a tuple is, which decides what its nulls and TOAST pointers mean.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Version {
    Inserted,
    Updated,
    Old,
    OldKey,
}

/// What reading a tuple needs besides the tuple.
pub(super) struct Context<'a, 'b> {
    pub(super) table: &'a Table,
    pub(super) dialect: Dialect,
    pub(super) chunks: &'a mut Chunks,
    pub(super) entries: &'a mut Entries<'b>,
}

impl Row {
    /// Fails if the tuple does not have the table's layout. A bad value gets only a warning.
    pub(super) fn read(
        &mut self,
        tuple: Tuple<'_>,
        version: Version,
        context: &mut Context<'_, '_>,
    ) -> Result<(), Malformed> {
        self.cells.clear();
        self.bytes.clear();
        let mut columns = tuple.columns();
        for column in &context.table.columns {
            let cell = match (columns.next(column.data_type.storage)?, &column.missing) {
                (Stored::Bytes(stored), _) => self.read_value(column, stored, version, context)?,
                _ if version == Version::OldKey || !column.is_shown => Cell::Unknown,
                (Stored::Null, _) | (Stored::Absent, Missing::Null) => Cell::Null,
                (Stored::Absent, Missing::Value(stored)) => {
                    self.read_value(column, stored, version, context)?
                }
                (Stored::Absent, Missing::Unknown) => {
                    context.warn(column, "the catalog lacks its value in older rows", "left out");
                    Cell::Unknown
                }
            };
            self.cells.push(cell);
        }
        if columns.is_exhausted() {
            Ok(())
        } else {
            Err(Malformed("it has more data than columns"))
        }
    }

    #[inline(always)]
    fn read_value(
        &mut self,
        column: &Column,
        stored: &[u8],
        version: Version,
        context: &mut Context<'_, '_>,
    ) -> Result<Cell<Range<usize>>, Malformed> {
        if !column.data_type.storage.is_varlena() {
            return Ok(self.print(column, stored, context));
        }
        Ok(match Varlena::parse(stored)? {
            Varlena::Inline(contents) => self.print(column, contents, context),
            Varlena::Compressed(compressed) => match compressed.decompress() {
                Ok(contents) => self.print(column, &contents, context),
                Err(cause) => self.keep_raw(column, stored, cause.into(), context),
            },
            Varlena::External(pointer) => match context.chunks.claim(pointer) {
                Some(chunks) => match pointer.contents(&chunks) {
                    Ok(contents) => self.print(column, &contents, context),
                    Err(cause) => self.keep_raw(column, &chunks, cause.into(), context),
                },
                None if version == Version::Updated => Cell::Unchanged,
                None => self.keep_raw(column, stored, Unprintable::MissingChunks, context),
            },
        })
    }

    #[inline(always)]
    fn print(
        &mut self,
        column: &Column,
        contents: &[u8],
        context: &mut Context<'_, '_>,
    ) -> Cell<Range<usize>> {
        if !column.is_shown {
            return Cell::Unknown;
        }
        let start = self.bytes.len();
        let printed = column.data_type.print(contents, context.dialect, &mut self.bytes);
        match printed.and_then(|()| self.convert_from(start, context.table)) {
            Ok(()) => Cell::Text(start..self.bytes.len()),
            Err(cause) => {
                self.bytes.truncate(start);
                self.keep_raw(column, contents, cause, context)
            }
        }
    }

    #[inline]
    fn convert_from(&mut self, start: usize, table: &Table) -> Result<(), Unprintable> {
        let text = &self.bytes[start..];
        if !text.is_ascii()
            && let Cow::Owned(text) =
                table.encoding.decode(text).ok_or(Unprintable::Unconvertible)?
        {
            self.bytes.truncate(start);
            self.bytes.extend_from_slice(text.as_bytes());
        }
        Ok(())
    }

    #[cold]
    fn keep_raw(
        &mut self,
        column: &Column,
        raw: &[u8],
        cause: Unprintable,
        context: &mut Context<'_, '_>,
    ) -> Cell<Range<usize>> {
        if !column.is_shown {
            return Cell::Unknown;
        }
        context.warn(column, cause, "given as raw bytes");
        let start = self.bytes.len();
        self.bytes.extend_from_slice(raw);
        Cell::Raw(start..self.bytes.len())
    }

    #[inline]
    fn value(&self, index: usize) -> Value<'_> {
        match &self.cells[index] {
            Cell::Null => Cell::Null,
            Cell::Text(range) => Cell::Text(&self.bytes[range.clone()]),
            Cell::Raw(range) => Cell::Raw(&self.bytes[range.clone()]),
            Cell::Unchanged => Cell::Unchanged,
            Cell::Unknown => Cell::Unknown,
        }
    }
}

impl Context<'_, '_> {
    fn warn(&mut self, column: &Column, cause: impl std::fmt::Display, outcome: &str) {
        let (table, column) = (&self.table.name, &column.description);
        self.entries.warning(format_args!("{table}, column {column}: {cause}; {outcome}"));
    }
}

/// A change whose tuples have been read.
#[derive(Clone, Copy)]
pub(super) struct Decoded<'a> {
    pub(super) table: &'a Table,
    pub(super) operation: Operation,
    pub(super) old: Option<&'a Row>,
    pub(super) new: Option<&'a Row>,
}

/// One shown column, on both sides of a change.
#[derive(Clone, Copy)]
pub(super) struct Transition<'a> {
    pub(super) column: &'a Column,
    pub(super) before: Value<'a>,
    pub(super) after: Value<'a>,
}

impl<'a> Decoded<'a> {
    #[inline]
    pub(super) fn columns(self) -> impl Iterator<Item = Transition<'a>> + Clone {
        let shown = self.table.columns.iter().enumerate().filter(|(_, column)| column.is_shown);
        shown.map(move |(index, column)| self.transition(index, column))
    }

    #[inline(always)]
    fn transition(self, index: usize, column: &'a Column) -> Transition<'a> {
        let after = self.new.map_or(Cell::Unknown, |new| new.value(index));
        let is_kept_key =
            || column.is_key && self.operation == Operation::Update && self.table.key_is_identity;
        let before = match self.old {
            Some(old) => old.value(index),
            None if is_kept_key() && after != Cell::Unchanged => after,
            None => Cell::Unknown,
        };
        Transition { column, before, after }
    }
}
