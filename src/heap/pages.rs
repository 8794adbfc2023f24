//! The heap pages being replayed: what stands at each line pointer.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::change::NewTuple;
use super::tuples::{PageKey, Tuples};
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::pg::{BlockNumber, FileNode, Oid, Tid};
use crate::rmgr::heap::NewRow;

/// No page has more line pointers, so larger offsets, which only damage has, share the last.
const MAX_OFFSET: u16 = 2048;

/// For each line pointer that is known to lead to a tuple, the caller's `T`, and the tuple's bytes
/// if the caller asked to keep them.
pub(crate) struct Pages<T> {
    items: FxHashMap<PageKey, PageItems<T>>,
    tuples: Tuples,
}

struct PageItems<T> {
    by_index: Vec<Option<T>>,
    /// A bit for each. Where it is unset, any bytes that are kept are an earlier tuple's.
    with_bytes: SmallVec<[u64; 2]>,
}

impl<T> PageItems<T> {
    fn has_bytes(&self, index: usize) -> bool {
        self.with_bytes.get(index / 64).is_some_and(|word| word >> (index % 64) & 1 == 1)
    }
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { items: FxHashMap::default(), tuples: Tuples::default() }
    }
}

impl<T: Copy> Pages<T> {
    #[inline]
    pub(crate) fn get(&self, file: FileNode, tid: Tid) -> Option<T> {
        *self.items.get(&(file.into(), tid.block))?.by_index.get(index(tid))?
    }

    /// Returns what stood there, and forgets its bytes.
    pub(crate) fn replace(&mut self, file: FileNode, tid: Tid, item: Option<T>) -> Option<T> {
        let (page, index) = ((file.into(), tid.block), index(tid));
        let new = || PageItems { by_index: Vec::new(), with_bytes: SmallVec::new() };
        let items = self.items.entry(page).or_insert_with(new);
        if items.by_index.len() <= index {
            // A page's line pointers are soon all there, so doubling would only waste memory.
            items.by_index.reserve_exact((index + 1).next_multiple_of(16) - items.by_index.len());
            items.by_index.resize(index + 1, None);
            items.with_bytes.resize(index / 64 + 1, 0);
        } else if items.has_bytes(index) {
            items.with_bytes[index / 64] ^= 1 << (index % 64);
            if items.with_bytes.iter().all(|&word| word == 0) {
                self.tuples.remove_page(page);
            }
        }
        std::mem::replace(&mut items.by_index[index], item)
    }

    /// Keeps the bytes of the tuple that stands at `tid`, for a later update of it to build on.
    pub(crate) fn keep_bytes(&mut self, file: FileNode, tid: Tid, tuple: Tuple<'_>) {
        let (page, index) = ((file.into(), tid.block), index(tid));
        let items = self.items.get_mut(&page).filter(|items| index < items.by_index.len());
        let Some(items) = items else { return };
        items.with_bytes[index / 64] |= 1 << (index % 64);
        self.tuples.insert(page, (index as u16, tuple), |other| items.has_bytes(other.into()));
    }

    /// What [`Self::keep_bytes`] was given.
    pub(crate) fn bytes(&mut self, file: FileNode, tid: Tid) -> Option<Tuple<'_>> {
        let page = (file.into(), tid.block);
        self.items.get(&page).filter(|items| items.has_bytes(index(tid)))?;
        self.tuples.get(page, index(tid) as u16)
    }

    /// Forgets a database's pages, and returns what stood on them.
    pub(crate) fn remove_database(&mut self, database: Oid) -> Vec<T> {
        let pages = self.items.extract_if(|(file, _), _| file.database == database);
        let items = pages.flat_map(|(page, items)| {
            self.tuples.remove_page(page);
            items.by_index
        });
        items.flatten().collect()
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
        match new.borrow() {
            NewRow::Whole(tuple) => Some(tuple),
            NewRow::Delta(delta) => delta.apply(self.bytes(file, old?)?.data(), buffer).ok(),
            NewRow::InImage => None,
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
        let len = self.items.get(&(file.into(), block)).map_or(0, |it| it.by_index.len()) as u16;
        (kept..len).map(move |index| Tid { block, offset: index + 1 })
    }

    pub(crate) fn into_items(self) -> impl Iterator<Item = T> {
        self.items.into_values().flat_map(|items| items.by_index).flatten()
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
