//! A heap page under redo. It has PostgreSQL's layout, so an image needs no conversion.
//!
//! Its tuples are among those of the real page, so they fit. Only their places in it may differ.

use crate::pg::page::{self, LinePointer, Page, PageTuple};
use crate::pg::tuple::{self, Tuple};
use crate::pg::{PAGE_SIZE, Xid};
use crate::rmgr::heap::NewRow;

/// The high byte of `pd_flags`, which PostgreSQL leaves at zero.
const KNOWLEDGE_AT: usize = 11;
const LOWER_AT: usize = 12;
const UPPER_AT: usize = 14;
const LINE_POINTER_LEN: usize = 4;
const LP_NORMAL: u32 = 1 << 15;
const MAX_ALIGN: usize = 8;

/// How much of the real page is here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Knowledge {
    Whole,
    /// Only the tuples that records have written. A base may have the rest.
    Partial,
    /// The same, but a record did not fit the page, so nothing from before that can be trusted.
    Contradicted,
}

pub(super) struct HeapPage(pub(super) Vec<u8>);

impl HeapPage {
    pub(super) fn empty(knowledge: Knowledge) -> Self {
        let mut page = Self(vec![0; PAGE_SIZE]);
        let size_and_version = PAGE_SIZE | usize::from(page::LAYOUT_VERSION);
        let fields = [page::HEADER_LEN, PAGE_SIZE, PAGE_SIZE, size_and_version];
        (LOWER_AT..).step_by(2).zip(fields).for_each(|(at, value)| page.set_u16(at, value));
        page.0[KNOWLEDGE_AT] = knowledge as u8;
        page
    }

    /// `bytes` have passed [`Page::parse`].
    pub(super) fn whole(bytes: Vec<u8>) -> Self {
        let mut page = Self(bytes);
        page.0[KNOWLEDGE_AT] = Knowledge::Whole as u8;
        if page.u16_at(UPPER_AT) == 0 { Self::empty(Knowledge::Whole) } else { page }
    }

    pub(super) fn knowledge(&self) -> Knowledge {
        [Knowledge::Whole, Knowledge::Partial, Knowledge::Contradicted]
            [usize::from(self.0[KNOWLEDGE_AT])]
    }

    pub(super) fn view(&self) -> Page<'_> {
        Page::parse(&self.0).expect("redo keeps the header sane")
    }

    #[inline]
    pub(super) fn tuple(&self, offset: u16) -> Option<PageTuple<'_>> {
        self.view().tuple(offset)
    }

    /// Puts a tuple that `xid` inserted at `offset`. Returns whether there was room.
    pub(super) fn add(&mut self, offset: u16, xid: Xid, tuple: Tuple<'_>) -> bool {
        let Some(bytes) = self.allocate(offset, tuple::HEADER_LEN + tuple.body.len()) else {
            return false;
        };
        page::write_inserted(bytes, xid, tuple);
        true
    }

    /// Marks the tuple at `offset` as deleted by `xid`. Returns whether there is one.
    #[inline]
    pub(super) fn delete(&mut self, offset: u16, xid: Xid) -> bool {
        let Some(place) = self.view().place(offset) else { return false };
        page::write_deleted(&mut self.0[place], xid).is_ok()
    }

    /// The same for a record, which contradicts a whole page that lacks the tuple.
    #[inline]
    pub(super) fn redo_delete(&mut self, offset: u16, xid: Xid) -> bool {
        let is_there = self.delete(offset, xid);
        if !is_there && self.knowledge() == Knowledge::Whole {
            *self = Self::empty(Knowledge::Contradicted);
        }
        is_there
    }

    /// Redoes an insert, or the second half of an update whose old version is at `old`.
    #[inline]
    pub(super) fn redo_add(
        &mut self,
        offset: u16,
        xid: Xid,
        (old, new): (u16, NewRow<'_>),
        scratch: &mut Vec<u8>,
    ) {
        let tuple = match new {
            NewRow::Whole(tuple) => Some(tuple),
            NewRow::Delta(delta) => {
                let Some(old) = self.tuple(old) else { return self.remove(offset) };
                old.row().and_then(|old| delta.apply(old.data(), scratch)).ok()
            }
            NewRow::InImage => None,
        };
        if !tuple.is_some_and(|tuple| self.add(offset, xid, tuple)) {
            *self = Self::empty(Knowledge::Contradicted);
        }
    }

    pub(super) fn remove(&mut self, offset: u16) {
        let at = pointer_at(offset);
        if (page::HEADER_LEN..self.u16_at(LOWER_AT)).contains(&at) {
            self.0[at..at + LINE_POINTER_LEN].fill(0);
        }
    }

    fn allocate(&mut self, offset: u16, len: usize) -> Option<&mut [u8]> {
        self.remove(offset);
        let at = Some(pointer_at(offset)).filter(|&at| at >= page::HEADER_LEN)?;
        let bounds = |page: &Self| {
            let lower = page.u16_at(LOWER_AT).max(at + LINE_POINTER_LEN);
            let upper = page.u16_at(UPPER_AT).checked_sub(len.next_multiple_of(MAX_ALIGN))?;
            (lower <= upper).then_some((lower, upper))
        };
        let (lower, upper) = bounds(self).or_else(|| {
            *self = self.compacted()?;
            bounds(self)
        })?;
        let old_lower = self.u16_at(LOWER_AT);
        self.0[old_lower..lower].fill(0);
        self.set_u16(LOWER_AT, lower);
        Some(self.place(at, upper, len))
    }

    /// Gives the line pointer at `at` the room of a tuple at `upper`, below all the others.
    #[inline]
    fn place(&mut self, at: usize, upper: usize, len: usize) -> &mut [u8] {
        let pointer = upper as u32 | LP_NORMAL | (len as u32) << 17;
        self.0[at..at + LINE_POINTER_LEN].copy_from_slice(&pointer.to_le_bytes());
        self.set_u16(UPPER_AT, upper);
        &mut self.0[upper..upper + len]
    }

    /// A copy without the room of removed tuples, nor the line pointers after the last tuple's.
    fn compacted(&self) -> Option<Self> {
        let mut copy = Self::empty(self.knowledge());
        let (mut lower, mut upper) = (page::HEADER_LEN, PAGE_SIZE);
        for pointer in self.view().line_pointers() {
            if let (offset, LinePointer::Normal(bytes)) = pointer.ok()? {
                let (at, room) = (pointer_at(offset), bytes.len().next_multiple_of(MAX_ALIGN));
                lower = at + LINE_POINTER_LEN;
                // On a damaged page tuples overlap, and so may not fit.
                upper = upper.checked_sub(room).filter(|&upper| lower <= upper)?;
                copy.place(at, upper, bytes.len()).copy_from_slice(bytes);
            }
        }
        copy.set_u16(LOWER_AT, lower);
        Some(copy)
    }

    fn u16_at(&self, at: usize) -> usize {
        u16::from_le_bytes([self.0[at], self.0[at + 1]]).into()
    }

    fn set_u16(&mut self, at: usize, value: usize) {
        self.0[at..at + 2].copy_from_slice(&(value as u16).to_le_bytes());
    }
}

/// Offset 0, which only damage has, falls within the header.
fn pointer_at(offset: u16) -> usize {
    page::HEADER_LEN + usize::from(offset) * LINE_POINTER_LEN - LINE_POINTER_LEN
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::pg::page::{Deleter, Hint};

    fn row(body: &[u8]) -> Tuple<'_> {
        Tuple { infomask2: 1, infomask: 0x0800, hoff: 24, body }
    }

    #[test]
    fn a_tuple_bears_who_inserted_and_who_deleted_it() {
        let mut page = HeapPage::empty(Knowledge::Partial);
        assert!(page.add(3, Xid(700), row(b"\0row")));
        assert_eq!(page.tuple(3).unwrap().deleter(), Deleter::None);
        assert!(page.delete(3, Xid(701)) && !page.delete(2, Xid(701)));
        let tuple = page.tuple(3).unwrap();
        assert_eq!((tuple.xmin, tuple.xmin_hint()), (Xid(700), Hint::None));
        assert_eq!(tuple.deleter(), Deleter::Xid(Xid(701), Hint::None));
        assert_eq!((tuple.body, page.knowledge()), (&b"\0row"[..], Knowledge::Partial));
    }

    proptest! {
        #[test]
        fn whatever_fits_a_real_page_fits(
            steps in prop::collection::vec((0..40_u16, prop::option::of(1..3000_usize)), 0..200),
        ) {
            let (mut page, mut model) = (HeapPage::empty(Knowledge::Whole), BTreeMap::new());
            for (nth, (offset, len)) in steps.into_iter().enumerate() {
                model.remove(&offset);
                let Some(body) = len.map(|len| vec![nth as u8; len]) else {
                    page.remove(offset);
                    continue;
                };
                let last = model.keys().copied().fold(offset, u16::max);
                let room = |body: &Vec<u8>| (23 + body.len()).next_multiple_of(8);
                let used = 24 + 4 * usize::from(last) + model.values().map(room).sum::<usize>();
                let fits = offset > 0 && used + room(&body) <= PAGE_SIZE;
                prop_assert_eq!(page.add(offset, Xid(9), row(&body)), fits);
                model.extend(fits.then_some((offset, body)));
            }
            for offset in 0..45 {
                let body = page.tuple(offset).map(|tuple| tuple.body);
                prop_assert_eq!(body, model.get(&offset).map(Vec::as_slice));
            }
        }
    }
}
