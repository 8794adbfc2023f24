//! The bytes of each tuple, kept for the next update to build on.
//!
//! Few are ever wanted again, and the tuples of a page are much alike, so all but the pages in
//! recent use are kept compressed.

use rustc_hash::FxHashMap;
use zstd::bulk::{Compressor, Decompressor};

use super::file_key::FileKey;
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, Fields, PAGE_SIZE};

/// Twice this many are open at most. The catalog of a small database costs no compression at all.
const PAGES_PER_GENERATION: usize = 192;
const ZSTD_LEVEL: i32 = 1;

pub(super) type PageKey = (FileKey, BlockNumber);

#[derive(Default)]
pub(super) struct Tuples {
    /// The pages used since the last generation was packed, and those used before that.
    young: FxHashMap<PageKey, OpenPage>,
    old: FxHashMap<PageKey, OpenPage>,
    /// Each with its length when open.
    packed: FxHashMap<PageKey, (Box<[u8]>, usize)>,
    unpacker: Option<Decompressor<'static>>,
}

/// ```text
/// 0 offset number   2 length   6 xl_heap_header, tuple
/// ```
#[derive(Default)]
struct OpenPage {
    /// One entry after another. Of those with one offset number, the last counts.
    bytes: Vec<u8>,
    /// By offset number, where its entry starts.
    starts: Vec<Option<u32>>,
}

impl Tuples {
    pub(super) fn get(&mut self, page: PageKey, offset: u16) -> Option<Tuple<'_>> {
        self.open(page).get(offset)
    }

    /// `is_wanted` tells by their offset numbers which of the page's other tuples must be kept.
    pub(super) fn insert(
        &mut self,
        page: PageKey,
        (offset, tuple): (u16, Tuple<'_>),
        is_wanted: impl Fn(u16) -> bool,
    ) {
        let page = self.open(page);
        if page.bytes.len() > PAGE_SIZE + PAGE_SIZE / 2 {
            *page = page.compacted(is_wanted);
        }
        page.push(offset, tuple);
    }

    pub(super) fn remove_page(&mut self, page: PageKey) {
        self.young.remove(&page);
        self.old.remove(&page);
        self.packed.remove(&page);
    }

    #[inline]
    fn open(&mut self, key: PageKey) -> &mut OpenPage {
        if self.young.len() >= PAGES_PER_GENERATION && !self.young.contains_key(&key) {
            self.pack_old();
        }
        self.young.entry(key).or_insert_with(|| match self.packed.remove(&key) {
            Some((packed, len)) => {
                let bytes = self.unpacker.get_or_insert_default().decompress(&packed, len);
                OpenPage::of(bytes.expect("what was packed can be unpacked"))
            }
            None => self.old.remove(&key).unwrap_or_default(),
        })
    }

    #[cold]
    fn pack_old(&mut self) {
        let mut packer = Compressor::new(ZSTD_LEVEL).expect("the level is valid");
        for (key, OpenPage { bytes, .. }) in self.old.drain() {
            let packed = packer.compress(&bytes).expect("any bytes can be compressed");
            self.packed.insert(key, (packed.as_slice().into(), bytes.len()));
        }
        std::mem::swap(&mut self.young, &mut self.old);
    }
}

impl OpenPage {
    fn of(bytes: Vec<u8>) -> Self {
        let (mut page, mut start) = (Self { bytes, starts: Vec::new() }, 0);
        while let Some((offset, _, end)) = page.entry(start) {
            page.note(offset, std::mem::replace(&mut start, end));
        }
        page
    }

    /// Its offset number, its tuple, and where it ends.
    #[inline]
    fn entry(&self, start: usize) -> Option<(u16, &[u8], usize)> {
        let mut fields = Fields::at(&self.bytes, start).ok()?;
        let (offset, len) = (fields.u16().ok()?, fields.u32().ok()?);
        let tuple = fields.bytes(len as usize).ok()?;
        Some((offset, tuple, self.bytes.len() - fields.rest().len()))
    }

    fn get(&self, offset: u16) -> Option<Tuple<'_>> {
        let start = (*self.starts.get(usize::from(offset))?)?;
        Tuple::from_wal(self.entry(start as usize)?.1).ok()
    }

    fn note(&mut self, offset: u16, start: usize) {
        if self.starts.len() <= offset.into() {
            self.starts.resize(usize::from(offset).next_multiple_of(64) + 1, None);
        }
        self.starts[usize::from(offset)] = Some(start as u32);
    }

    fn push(&mut self, offset: u16, tuple: Tuple<'_>) {
        self.note(offset, self.bytes.len());
        if self.bytes.is_empty() {
            self.bytes.reserve(PAGE_SIZE);
        }
        let header = tuple.wal_header();
        self.bytes.extend_from_slice(&offset.to_le_bytes());
        self.bytes.extend_from_slice(&((header.len() + tuple.body.len()) as u32).to_le_bytes());
        self.bytes.extend_from_slice(&header);
        self.bytes.extend_from_slice(tuple.body);
    }

    fn compacted(&self, is_wanted: impl Fn(u16) -> bool) -> Self {
        let mut copy = Self::default();
        for offset in (0..self.starts.len() as u16).filter(|&offset| is_wanted(offset)) {
            self.get(offset).inspect(|&tuple| copy.push(offset, tuple));
        }
        copy
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_come_back_as_they_were_after_their_pages_were_packed() {
        let (file, mut tuples) = (FileKey::from(crate::pg::FileNode::default()), Tuples::default());
        let blocks = 0..5 * PAGES_PER_GENERATION as u32;
        let places = blocks.flat_map(|n| [1, 2, 3].map(|offset| ((file, BlockNumber(n)), offset)));
        let body =
            |page: PageKey, offset: usize, round: u8| vec![page.1.0 as u8 ^ round; 900 * offset];
        let header = Tuple { infomask2: 3, infomask: 0, hoff: 24, body: &[] };
        for round in 0..5 {
            for (page, offset) in places.clone() {
                let body = &body(page, offset.into(), round);
                tuples.insert(page, (offset, Tuple { body, ..header }), |_| true);
            }
        }
        assert!(tuples.young.len() + tuples.old.len() <= 2 * PAGES_PER_GENERATION);
        for (page, offset) in places {
            let body = &body(page, offset.into(), 4);
            assert_eq!(tuples.get(page, offset), Some(Tuple { body, ..header }));
            assert_eq!(tuples.get(page, 4), None);
        }
    }
}
