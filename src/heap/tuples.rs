//! The bytes of each tuple, kept for the next update to build on.
//!
//! Few are ever wanted again, and the tuples of a page are much alike, so all but the pages in
//! recent use are kept compressed.

use rustc_hash::FxHashMap;
use zstd::bulk::Compressor;

use super::file_key::FileKey;
use crate::pg::tuple::{OwnedTuple, Tuple};
use crate::pg::{BlockNumber, Fields, FileNode, Malformed, Tid};

/// Enough for the catalogs of a few fresh databases, which then cost no compression at all.
const MOST_OPEN_PAGES: usize = 320;
const ZSTD_LEVEL: i32 = 1;

type PageKey = (FileKey, BlockNumber);
/// By line pointer.
type OpenPage = FxHashMap<u16, OwnedTuple>;

#[derive(Default)]
pub(super) struct Tuples {
    open: FxHashMap<PageKey, OpenPage>,
    packed: FxHashMap<PageKey, Box<[u8]>>,
}

impl Tuples {
    pub(super) fn get(&mut self, file: FileNode, tid: Tid) -> Option<Tuple<'_>> {
        self.open((file.into(), tid.block)).get(&tid.offset).map(OwnedTuple::borrow)
    }

    pub(super) fn insert(&mut self, file: FileNode, tid: Tid, tuple: Tuple<'_>) {
        self.open((file.into(), tid.block)).insert(tid.offset, OwnedTuple::new(tuple));
    }

    pub(super) fn remove(&mut self, file: FileNode, tid: Tid) {
        let key = (file.into(), tid.block);
        if !self.open.contains_key(&key) && !self.packed.contains_key(&key) {
            return;
        }
        let page = self.open(key);
        page.remove(&tid.offset);
        if page.is_empty() {
            self.open.remove(&key);
        }
    }

    fn open(&mut self, key: PageKey) -> &mut OpenPage {
        if self.open.len() >= MOST_OPEN_PAGES && !self.open.contains_key(&key) {
            let mut packer = Compressor::new(ZSTD_LEVEL).expect("the level is valid");
            self.packed
                .extend(self.open.drain().map(|(key, page)| (key, pack(&page, &mut packer))));
        }
        self.open.entry(key).or_insert_with(|| {
            let page = self.packed.remove(&key).map(|packed| unpack(&packed));
            page.transpose().expect("what was packed can be unpacked").unwrap_or_default()
        })
    }
}

fn pack(page: &OpenPage, packer: &mut Compressor<'_>) -> Box<[u8]> {
    let mut bytes = Vec::new();
    for (&offset, tuple) in page {
        let Tuple { infomask2, infomask, hoff, body } = tuple.borrow();
        bytes.extend([offset, infomask2, infomask].map(u16::to_le_bytes).as_flattened());
        bytes.push(hoff);
        bytes.extend((body.len() as u32).to_le_bytes());
        bytes.extend(body);
    }
    packer.compress(&bytes).expect("any bytes can be compressed").as_slice().into()
}

fn unpack(packed: &[u8]) -> Result<OpenPage, Malformed> {
    let bytes = zstd::decode_all(packed).map_err(|_| Malformed::TOO_SHORT)?;
    let (mut fields, mut page) = (Fields::new(&bytes), OpenPage::default());
    while !fields.rest().is_empty() {
        let (offset, infomask2, infomask) = (fields.u16()?, fields.u16()?, fields.u16()?);
        let (hoff, len) = (fields.u8()?, fields.u32()?);
        let body = fields.bytes(len as usize)?;
        page.insert(offset, OwnedTuple::new(Tuple { infomask2, infomask, hoff, body }));
    }
    Ok(page)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tuples_come_back_as_they_were_after_their_pages_were_packed() {
        let (file, mut tuples) = (FileNode::default(), Tuples::default());
        let blocks = 0..3 * MOST_OPEN_PAGES as u32;
        let tids =
            blocks.flat_map(|n| [1, 2, 3].map(|offset| Tid { block: BlockNumber(n), offset }));
        let body = |tid: Tid| tid.block.0.to_le_bytes().repeat(usize::from(tid.offset) - 1);
        let header = Tuple { infomask2: 3, infomask: 1, hoff: 24, body: &[] };
        tids.clone().for_each(|tid| tuples.insert(file, tid, Tuple { body: &body(tid), ..header }));
        tids.clone().filter(|tid| tid.offset == 2).for_each(|tid| tuples.remove(file, tid));
        assert!(tuples.open.len() <= MOST_OPEN_PAGES);
        for tid in tids {
            let body = body(tid);
            let expected = (tid.offset != 2).then_some(Tuple { body: &body, ..header });
            assert_eq!(tuples.get(file, tid), expected);
        }
    }
}
