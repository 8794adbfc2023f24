//! A changed row whose values have been printed.

use std::ops::Range;

use super::operation::ChangeKind;
use super::table::Table;

/// What is known of one column of one row version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Cell<T> {
    Null,
    /// In the output's character set.
    Text(T),
    /// The stored bytes of a value that cannot be printed.
    Raw(T),
    /// A TOASTed value that an update kept, and so did not log.
    Unchanged,
    /// Not in the WAL.
    Unknown,
}

pub(crate) type Value<'a> = Cell<&'a [u8]>;

/// One row version, with a cell for each of its table's attributes.
#[derive(Default)]
pub(crate) struct DecodedRow {
    /// A range is of `bytes`.
    pub(crate) cells: Vec<Cell<Range<usize>>>,
    pub(crate) bytes: Vec<u8>,
}

impl DecodedRow {
    #[inline]
    pub(crate) fn value(&self, index: usize) -> Value<'_> {
        match &self.cells[index] {
            Cell::Null => Cell::Null,
            Cell::Text(range) => Cell::Text(&self.bytes[range.clone()]),
            Cell::Raw(range) => Cell::Raw(&self.bytes[range.clone()]),
            Cell::Unchanged => Cell::Unchanged,
            Cell::Unknown => Cell::Unknown,
        }
    }

    /// Takes the unchanged TOASTed values that were logged with the row's old version.
    pub(crate) fn complete_from(&mut self, old: &Self) {
        for (index, cell) in self.cells.iter_mut().enumerate() {
            if let (Cell::Unchanged, Cell::Text(text)) = (&*cell, old.value(index)) {
                *cell = Cell::Text(self.bytes.len()..self.bytes.len() + text.len());
                self.bytes.extend_from_slice(text);
            }
        }
    }
}

/// An insert, an update or a delete. An index is one into the stored relation's columns.
#[derive(Clone, Copy)]
pub(crate) struct Decoded<'a> {
    pub(crate) table: &'a Table,
    pub(crate) operation: ChangeKind,
    /// What the replica identity logged.
    pub(crate) old: Option<&'a DecodedRow>,
    pub(crate) new: Option<&'a DecodedRow>,
}

impl<'a> Decoded<'a> {
    #[inline]
    pub(crate) fn after(self, index: usize) -> Value<'a> {
        self.new.map_or(Cell::Unknown, |new| new.value(index))
    }

    /// The value that was logged, or else that an update is known to have kept.
    #[inline(always)]
    pub(crate) fn before(self, index: usize) -> Value<'a> {
        match self.old {
            Some(old) => old.value(index),
            None if self.keeps(index) && self.after(index) != Cell::Unchanged => self.after(index),
            None => Cell::Unknown,
        }
    }

    /// An update logs the old key whenever it changes a column of it.
    #[inline]
    fn keeps(self, index: usize) -> bool {
        self.operation == ChangeKind::Update
            && self.table.relation.columns[index].is_in_identity_index
            && self.table.key.as_ref().is_some_and(|key| key.is_replica_identity)
    }
}
