//! The heap pages being replayed: what stands at each line pointer.

use rustc_hash::FxHashMap;

use super::change::NewTuple;
use super::file_key::FileKey;
use super::tuples::Tuples;
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::pg::{BlockNumber, FileNode, Tid};
use crate::rmgr::heap::Delta;

/// No page has more line pointers, so larger offsets, which only damage has, share the last.
const MAX_OFFSET: u16 = 2048;

/// For each line pointer that is known to lead to a tuple, the caller's `T`, and the tuple's bytes
/// if the caller asked to keep them.
pub(crate) struct Pages<T> {
    items: FxHashMap<(FileKey, BlockNumber), Vec<Option<T>>>,
    tuples: Tuples,
}

impl<T> Default for Pages<T> {
    fn default() -> Self {
        Self { items: FxHashMap::default(), tuples: Tuples::default() }
    }
}

impl<T: Copy> Pages<T> {
    pub(crate) fn get(&self, file: FileNode, tid: Tid) -> Option<T> {
        *self.items.get(&(file.into(), tid.block))?.get(index(tid))?
    }

    /// Returns what stood there, and forgets its bytes.
    pub(crate) fn replace(&mut self, file: FileNode, tid: Tid, item: Option<T>) -> Option<T> {
        let items = self.items.entry((file.into(), tid.block)).or_default();
        if items.len() <= index(tid) {
            items.resize(index(tid) + 1, None);
        }
        let old = std::mem::replace(&mut items[index(tid)], item);
        if old.is_some() {
            self.tuples.remove(file, tid);
        }
        old
    }

    /// Keeps a tuple's bytes, for a later update of it to build on.
    pub(crate) fn keep_bytes(&mut self, file: FileNode, tid: Tid, tuple: Tuple<'_>) {
        self.tuples.insert(file, tid, tuple);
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
                delta.apply(self.tuples.get(file, old?)?.data(), buffer).ok()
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
        let old = self.tuples.get(file, tid)?;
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
        self.items.into_values().flatten().flatten()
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
        let mut pages = Pages::<char>::default();
        pages.keep_bytes(FILE, FIRST, tuple(b"old").borrow());
        assert_eq!(
            pages.redo_inplace(FILE, FIRST, b"new").unwrap().borrow(),
            tuple(b"new").borrow()
        );
    }
}
