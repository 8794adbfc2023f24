//! One changed row, with its tuples as the WAL has them.

use super::operation::ChangeKind;
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::rmgr::heap::OldRow;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Change<'a> {
    pub(crate) operation: ChangeKind,
    pub(crate) old: Option<OldRow<'a>>,
    pub(crate) new: Option<Tuple<'a>>,
}

impl<'a> Change<'a> {
    pub(crate) fn insert(tuple: Tuple<'a>) -> Self {
        Self { operation: ChangeKind::Insert, old: None, new: Some(tuple) }
    }

    /// Its tuples, each named `old` or `new`, as the WAL stores them: `xl_heap_header`, then the body.
    pub(crate) fn raw_tuples(self) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        let tuples = [("old", self.old.map(OldRow::tuple)), ("new", self.new)];
        tuples.into_iter().filter_map(|(name, tuple)| {
            let Tuple { infomask2, infomask, hoff, body } = tuple?;
            let header = [infomask2.to_le_bytes(), infomask.to_le_bytes()];
            Some((name, [header.as_flattened(), &[hoff], body].concat()))
        })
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
