//! Which pages are to be redone, and for how long.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::heap::file_key::FileKey;
use crate::pg::{BlockNumber, FileNode, Lsn};

/// So many neighbouring pages share a shard, and an entry in each index.
pub(super) const EXTENT_LEN: u32 = u32::BITS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PageId {
    pub(crate) file: FileNode,
    pub(crate) block: BlockNumber,
}

impl PageId {
    /// Which of `count` shards has the page.
    #[inline]
    pub(crate) fn shard(self, count: usize) -> usize {
        let first = FxBuildHasher.hash_one(self.file.number) as u32 >> 1;
        ((first + self.block.0 / EXTENT_LEN) % count as u32) as usize
    }
}

/// For each file, some extents or else all.
#[derive(Default)]
pub(crate) struct WantedPages(FxHashMap<FileKey, Option<FxHashMap<u32, WantedExtent>>>);

#[derive(Default)]
struct WantedExtent {
    /// A bit for each page that is wanted.
    pages: u32,
    /// No record after this one needs any.
    last_use: Lsn,
}

impl WantedPages {
    pub(crate) fn add_file(&mut self, file: FileNode) {
        self.0.insert(file.into(), None);
    }

    /// Asks for a page as far as the record at `lsn`.
    pub(crate) fn add(&mut self, PageId { file, block }: PageId, lsn: Lsn) {
        if let Some(extents) = self.0.entry(file.into()).or_insert_with(|| Some(<_>::default())) {
            let extent = extents.entry(block.0 / EXTENT_LEN).or_default();
            extent.pages |= 1 << (block.0 % EXTENT_LEN);
            extent.last_use = extent.last_use.max(lsn);
        }
    }

    pub(super) fn files(&self) -> impl Iterator<Item = FileKey> {
        self.0.keys().copied()
    }

    #[inline]
    pub(crate) fn has_file(&self, file: FileNode) -> bool {
        self.0.contains_key(&file.into())
    }

    /// Whether the page is still wanted at `lsn`.
    #[inline]
    pub(super) fn has(&self, PageId { file, block }: PageId, lsn: Lsn) -> bool {
        let has_page =
            |it: &WantedExtent| it.pages >> (block.0 % EXTENT_LEN) & 1 == 1 && lsn <= it.last_use;
        match self.0.get(&file.into()) {
            Some(Some(extents)) => extents.get(&(block.0 / EXTENT_LEN)).is_some_and(has_page),
            whole_file => whole_file.is_some(),
        }
    }
}
