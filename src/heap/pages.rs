//! The heap pages being replayed: what stands at each line pointer.

use rustc_hash::FxHashMap;

use super::change::NewTuple;
use super::tuples::{PageKey, Tuples};
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::pg::{BlockNumber, FileNode, Oid, Tid};
use crate::rmgr::heap::Delta;

/// No page has more line pointers, so larger offsets, which only damage has, share the last.
const MAX_OFFSET: u16 = 2048;

/// For each line pointer that is known to lead to a tuple, the caller's `T`, and the tuple's bytes
/// if the caller asked to keep them.
pub(crate) struct Pages<T> {
    items: FxHashMap<PageKey, Vec<Option<Slot<T>>>>,
    tuples: Tuples,
}

#[derive(Clone, Copy)]
struct Slot<T> {
    item: T,
    /// If not, any bytes that are kept for its place are an earlier tuple's.
    has_bytes: bool,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { items: FxHashMap::default(), tuples: Tuples::default() }
    }
}

impl<T: Copy> Pages<T> {
    #[inline]
    pub(crate) fn get(&self, file: FileNode, tid: Tid) -> Option<T> {
        self.slot(file, tid).map(|slot| slot.item)
    }

    #[inline]
    fn slot(&self, file: FileNode, tid: Tid) -> Option<Slot<T>> {
        *self.items.get(&(file.into(), tid.block))?.get(index(tid))?
    }

    /// Returns what stood there, and forgets its bytes.
    pub(crate) fn replace(&mut self, file: FileNode, tid: Tid, item: Option<T>) -> Option<T> {
        let page = (file.into(), tid.block);
        let slots = self.items.entry(page).or_default();
        if slots.len() <= index(tid) {
            slots.resize(index(tid) + 1, None);
        }
        let slot = item.map(|item| Slot { item, has_bytes: false });
        let old = std::mem::replace(&mut slots[index(tid)], slot)?;
        if old.has_bytes && !slots.iter().flatten().any(|slot| slot.has_bytes) {
            self.tuples.remove_page(page);
        }
        Some(old.item)
    }

    /// Keeps the bytes of the tuple that stands at `tid`, for a later update of it to build on.
    pub(crate) fn keep_bytes(&mut self, file: FileNode, tid: Tid, tuple: Tuple<'_>) {
        let page = (file.into(), tid.block);
        let Some(slots) = self.items.get_mut(&page) else { return };
        let Some(Some(slot)) = slots.get_mut(index(tid)) else { return };
        slot.has_bytes = true;
        let is_wanted =
            |at: u16| matches!(slots.get(usize::from(at)), Some(Some(it)) if it.has_bytes);
        self.tuples.insert(page, (index(tid) as u16, tuple), is_wanted);
    }

    /// What [`Self::keep_bytes`] was given.
    pub(crate) fn bytes(&mut self, file: FileNode, tid: Tid) -> Option<Tuple<'_>> {
        self.slot(file, tid).filter(|slot| slot.has_bytes)?;
        self.tuples.get((file.into(), tid.block), index(tid) as u16)
    }

    /// Forgets a database's pages, and returns what stood on them.
    pub(crate) fn remove_database(&mut self, database: Oid) -> Vec<T> {
        let pages = self.items.extract_if(|(file, _), _| file.database == database);
        let slots = pages.flat_map(|(page, slots)| {
            self.tuples.remove_page(page);
            slots
        });
        slots.flatten().map(|slot| slot.item).collect()
    }

    /// The tuple that an insert writes, or an update of the one at `old`; `None` if that takes
    /// bytes that are not known.
    pub(crate) fn redo_write<'a>(
        &mut self,
        file: FileNode,
        old: Option<Tid>,
        new: &'a NewTuple,
        buffer: &'a mut Vec<u8>,
    ) -> Option<Tuple<'a>> {
        match *new {
            NewTuple::Whole(ref tuple) => Some(tuple.borrow()),
            NewTuple::Delta { prefix_len, suffix_len, ref middle } => {
                let delta = Delta { prefix_len, suffix_len, middle: middle.borrow() };
                delta.apply(self.bytes(file, old?)?.data(), buffer).ok()
            }
            NewTuple::InImage => None,
        }
    }

    /// The tuple at `tid` after an in-place update, which logs the data without the header.
    pub(crate) fn redo_inplace(
        &mut self,
        file: FileNode,
        tid: Tid,
        data: &[u8],
    ) -> Option<OwnedTuple> {
        let old = self.bytes(file, tid)?;
        let body = &[&old.body[..old.body.len() - old.data().len()], data].concat();
        Some(OwnedTuple::new(Tuple { body, ..old }))
    }

    /// The places on a page, past its first `kept` line pointers, at which something may stand.
    pub(crate) fn places_after(
        &self,
        file: FileNode,
        block: BlockNumber,
        kept: u16,
    ) -> impl Iterator<Item = Tid> + use<T> {
        let len = self.items.get(&(file.into(), block)).map_or(0, Vec::len) as u16;
        (kept..len).map(move |index| Tid { block, offset: index + 1 })
    }

    pub(crate) fn into_items(self) -> impl Iterator<Item = T> {
        self.items.into_values().flatten().flatten().map(|slot| slot.item)
    }
}

fn index(tid: Tid) -> usize {
    usize::from(tid.offset.clamp(1, MAX_OFFSET) - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: FileNode = FileNode {
        tablespace: crate::pg::Oid::DEFAULT_TABLESPACE,
        database: crate::pg::Oid(5),
        number: crate::pg::Oid(16400),
    };
    const FIRST: Tid = Tid { block: BlockNumber(0), offset: 1 };

    /// One byte of padding, then `data`.
    fn tuple(data: &[u8]) -> OwnedTuple {
        let body = &[&[0], data].concat();
        OwnedTuple::new(Tuple { infomask2: 1, infomask: 0, hoff: 24, body })
    }

    fn updated(pages: &mut Pages<char>) -> Option<Vec<u8>> {
        let delta = NewTuple::Delta { prefix_len: 4, suffix_len: 3, middle: tuple(b"new") };
        pages.redo_write(FILE, Some(FIRST), &delta, &mut Vec::new()).map(|new| new.data().to_vec())
    }

    #[test]
    fn an_update_builds_on_the_old_tuple_only_while_that_is_on_its_page() {
        let mut pages = Pages::default();
        assert_eq!(updated(&mut pages), None);
        pages.replace(FILE, FIRST, Some('a'));
        pages.keep_bytes(FILE, FIRST, tuple(b"the older row").borrow());
        assert_eq!(updated(&mut pages).unwrap(), b"the newrow");
        assert_eq!(pages.replace(FILE, FIRST, Some('b')), Some('a'));
        assert_eq!(updated(&mut pages), None);
    }

    #[test]
    fn an_inplace_update_keeps_the_header() {
        let mut pages = Pages::default();
        pages.replace(FILE, FIRST, Some('a'));
        pages.keep_bytes(FILE, FIRST, tuple(b"old").borrow());
        assert_eq!(
            pages.redo_inplace(FILE, FIRST, b"new").unwrap().borrow(),
            tuple(b"new").borrow()
        );
    }
}
