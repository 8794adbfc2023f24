//! One changed row, with its tuples as the WAL has them.

use super::operation::ChangeKind;
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::pg::{FileNode, Tid};
use crate::rmgr::heap::{Heap, NewRow, OldRow};

/// A row as its record has it, which below `wal_level = logical` may be hardly at all.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggedRow<'a> {
    pub(crate) operation: ChangeKind,
    pub(crate) file: FileNode,
    pub(crate) old_tid: Option<Tid>,
    pub(crate) old: Option<OldRow<'a>>,
    pub(crate) new: Option<(Tid, NewRow<'a>)>,
    /// Whether it was logged for logical decoding. A delete shows that only by its old row.
    pub(crate) is_logical: bool,
}

impl<'a> LoggedRow<'a> {
    /// `None` for a record that changes no row, or that takes back a speculative insert.
    #[inline]
    pub(crate) fn of(heap: Heap<'a>) -> Option<Self> {
        Some(match heap {
            Heap::Insert(insert) => {
                let is_logical = insert.flags.contains_new_tuple();
                Self::insert(insert.file, insert.tid, insert.tuple, is_logical)
            }
            Heap::Update(update) => Self {
                operation: ChangeKind::Update,
                file: update.file,
                old_tid: Some(update.old_tid),
                old: update.old_row,
                new: Some((update.new_tid, update.new_row)),
                is_logical: update.flags.contains_new_tuple(),
            },
            Heap::Delete(delete) if !delete.flags.is_super() => Self {
                operation: ChangeKind::Delete,
                file: delete.file,
                old_tid: Some(delete.tid),
                old: delete.old_row,
                new: None,
                is_logical: delete.old_row.is_some(),
            },
            _ => return None,
        })
    }

    #[inline]
    pub(crate) fn insert(
        file: FileNode,
        tid: Tid,
        tuple: Option<Tuple<'a>>,
        is_logical: bool,
    ) -> Self {
        let new = Some((tid, tuple.map_or(NewRow::InImage, NewRow::Whole)));
        Self { operation: ChangeKind::Insert, file, old_tid: None, old: None, new, is_logical }
    }

    /// What the record itself holds.
    #[inline]
    pub(crate) fn change(&self) -> Change<'a> {
        let new = match self.new {
            Some((_, NewRow::Whole(tuple))) => Some(tuple),
            _ => None,
        };
        Change { operation: self.operation, old: self.old, new }
    }

    /// Whether TOAST chunks may have been written for it.
    pub(crate) fn may_have_chunks(&self) -> bool {
        match self.new {
            None => false,
            Some((_, NewRow::Whole(tuple))) => tuple.has_toast_pointers(),
            Some((_, NewRow::Delta(delta))) => delta.middle.has_toast_pointers(),
            Some((_, NewRow::InImage)) => true,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Change<'a> {
    pub(crate) operation: ChangeKind,
    pub(crate) old: Option<OldRow<'a>>,
    pub(crate) new: Option<Tuple<'a>>,
}

impl<'a> Change<'a> {
    /// Its tuples, each named `old` or `new`, as the WAL stores them: `xl_heap_header`, then the body.
    pub(crate) fn raw_tuples(self) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        let tuples = [("old", self.old.map(OldRow::tuple)), ("new", self.new)];
        tuples
            .into_iter()
            .filter_map(|(name, tuple)| Some((name, [&tuple?.wal_header(), tuple?.body].concat())))
    }
}

/// A change that outlives its WAL record.
pub(crate) struct OwnedChange {
    operation: ChangeKind,
    old: Option<OwnedTuple>,
    is_old_full: bool,
    new: Option<OwnedTuple>,
}

impl OwnedChange {
    pub(crate) fn new(Change { operation, old, new }: Change<'_>) -> Self {
        Self {
            operation,
            old: old.map(OldRow::tuple).map(OwnedTuple::new),
            is_old_full: matches!(old, Some(OldRow::Full(_))),
            new: new.map(OwnedTuple::new),
        }
    }

    pub(crate) fn borrow(&self) -> Change<'_> {
        let old_row = if self.is_old_full { OldRow::Full } else { OldRow::Key };
        Change {
            operation: self.operation,
            old: self.old.as_ref().map(OwnedTuple::borrow).map(old_row),
            new: self.new.as_ref().map(OwnedTuple::borrow),
        }
    }
}
