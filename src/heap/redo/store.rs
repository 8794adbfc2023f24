//! One shard's pages: those in recent use in memory, and the rest in a temporary file.

use rustc_hash::FxHashMap;

use super::backlog::RedoBacklog;
use super::page::{HeapPage, Knowledge};
use super::step::RedoStep;
use super::wanted::{EXTENT_LEN, PageId, WantedPages};
use crate::heap::file_key::FileKey;
use crate::pg::{BlockNumber, FileNode, Lsn, PAGE_SIZE};
use crate::spill::{Checksum, Error, Limits, TempFile};

#[derive(Clone, Copy)]
enum PagePlace {
    Nowhere,
    Frame(u32),
    /// By its number in the temporary file.
    Spilled(u32, Checksum, Knowledge),
}

type StoredExtent = Box<[PagePlace; EXTENT_LEN as usize]>;

struct Frame {
    id: PageId,
    page: HeapPage,
    /// Whether it was used since the clock hand last passed.
    is_recent: bool,
}

pub(super) struct PageStore<'a> {
    wanted: &'a WantedPages,
    /// How far redo has got. A page that is not wanted from here on is dropped, not spilled.
    pub(super) now: Lsn,
    index: FxHashMap<FileKey, FxHashMap<u32, StoredExtent>>,
    frames: Vec<Frame>,
    max_frames: usize,
    vacant_frames: Vec<u32>,
    clock_hand: usize,
    file: TempFile,
    file_pages: u32,
    vacant_in_file: Vec<u32>,
    /// By their pages' numbers in the file.
    backlogs: FxHashMap<u32, RedoBacklog>,
    backlogs_size: usize,
}

impl<'a> PageStore<'a> {
    pub(super) fn new(wanted: &'a WantedPages, limits: &Limits) -> Self {
        Self {
            wanted,
            now: Lsn::MIN,
            index: FxHashMap::default(),
            frames: Vec::new(),
            max_frames: (limits.work_mem / PAGE_SIZE).max(1),
            vacant_frames: Vec::new(),
            clock_hand: 0,
            file: TempFile::new(limits),
            file_pages: 0,
            vacant_in_file: Vec::new(),
            backlogs: FxHashMap::default(),
            backlogs_size: 0,
        }
    }

    pub(super) fn contains(&self, id: PageId) -> bool {
        !matches!(self.place(id), PagePlace::Nowhere)
    }

    /// The page, which is `missing` if there is none yet.
    #[inline]
    pub(super) fn get_or(
        &mut self,
        id: PageId,
        missing: impl FnOnce() -> HeapPage,
    ) -> Result<&mut HeapPage, Error> {
        match self.place(id) {
            PagePlace::Frame(number) => {
                let frame = &mut self.frames[number as usize];
                frame.is_recent = true;
                Ok(&mut frame.page)
            }
            PagePlace::Spilled(number, checksum, _) => self.put(id, self.read(number, checksum)?),
            PagePlace::Nowhere => self.put(id, missing()),
        }
    }

    /// Keeps a step until its page is next read, if that is spilled. Returns whether it did.
    #[inline]
    pub(super) fn defer(&mut self, step: &RedoStep) -> bool {
        // A step on a partial page may have to look at the base.
        let PagePlace::Spilled(number, _, Knowledge::Whole) = self.place(step.page) else {
            return false;
        };
        if self.backlogs_size >= self.max_frames * PAGE_SIZE {
            return false;
        }
        let backlog = self.backlogs.entry(number).or_default();
        let size = backlog.size();
        let is_kept = backlog.push(step.xid, &step.action);
        self.backlogs_size += backlog.size() - size;
        is_kept
    }

    /// A copy of the page, for readers who share the store.
    pub(super) fn copy(&self, id: PageId) -> Result<Option<HeapPage>, Error> {
        Ok(match self.place(id) {
            PagePlace::Frame(number) => Some(HeapPage(self.frames[number as usize].page.0.clone())),
            PagePlace::Spilled(number, checksum, _) => Some(self.read(number, checksum)?),
            PagePlace::Nowhere => None,
        })
    }

    pub(super) fn put(&mut self, id: PageId, page: HeapPage) -> Result<&mut HeapPage, Error> {
        self.release(self.place(id));
        let frame = Frame { id, page, is_recent: true };
        let number = match self.vacant_frames.pop() {
            Some(number) => number as usize,
            None if self.frames.len() < self.max_frames => self.frames.len(),
            None => self.evict()?,
        };
        match self.frames.get_mut(number) {
            Some(vacant) => *vacant = frame,
            None => self.frames.push(frame),
        }
        *self.place_mut(id) = PagePlace::Frame(number as u32);
        Ok(&mut self.frames[number].page)
    }

    /// Forgets this page and all later ones of its file.
    pub(super) fn truncate(&mut self, PageId { file, block }: PageId) {
        let Some(mut extents) = self.index.remove(&file.into()) else { return };
        extents.retain(|&extent, places| {
            let kept = block.0.saturating_sub(extent * EXTENT_LEN) as usize;
            for place in places.iter_mut().skip(kept) {
                self.release(std::mem::replace(place, PagePlace::Nowhere));
            }
            kept > 0
        });
        self.index.insert(file.into(), extents);
    }

    /// A block number after that of every page of the file.
    pub(super) fn end_of(&self, file: FileNode) -> BlockNumber {
        let last = self.index.get(&file.into()).and_then(|extents| extents.keys().max());
        BlockNumber(last.map_or(0, |last| (last + 1).saturating_mul(EXTENT_LEN)))
    }

    #[inline]
    fn place(&self, PageId { file, block }: PageId) -> PagePlace {
        let extents = self.index.get(&file.into());
        let extent = extents.and_then(|extents| extents.get(&(block.0 / EXTENT_LEN)));
        extent.map_or(PagePlace::Nowhere, |places| places[(block.0 % EXTENT_LEN) as usize])
    }

    fn place_mut(&mut self, PageId { file, block }: PageId) -> &mut PagePlace {
        let extent = self.index.entry(file.into()).or_default().entry(block.0 / EXTENT_LEN);
        &mut extent.or_insert_with(|| Box::new([PagePlace::Nowhere; _]))
            [(block.0 % EXTENT_LEN) as usize]
    }

    fn release(&mut self, place: PagePlace) {
        match place {
            PagePlace::Frame(number) => self.vacant_frames.push(number),
            PagePlace::Spilled(number, ..) => {
                self.backlogs_size -= self.backlogs.remove(&number).map_or(0, |it| it.size());
                self.vacant_in_file.push(number);
            }
            PagePlace::Nowhere => {}
        }
    }

    /// Spills a page that has not been used for a while, and returns its frame. None is vacant.
    fn evict(&mut self) -> Result<usize, Error> {
        loop {
            self.clock_hand = (self.clock_hand + 1) % self.frames.len();
            if !std::mem::take(&mut self.frames[self.clock_hand].is_recent) {
                break;
            }
        }
        let id = self.frames[self.clock_hand].id;
        if !self.wanted.has(id, self.now) {
            *self.place_mut(id) = PagePlace::Nowhere;
            return Ok(self.clock_hand);
        }
        let number = self.vacant_in_file.pop().unwrap_or_else(|| {
            self.file_pages += 1;
            self.file_pages - 1
        });
        let page = &self.frames[self.clock_hand].page;
        self.file.write(u64::from(number) * PAGE_SIZE as u64, &page.0)?;
        *self.place_mut(id) = PagePlace::Spilled(number, Checksum::of(&page.0), page.knowledge());
        Ok(self.clock_hand)
    }

    fn read(&self, number: u32, checksum: Checksum) -> Result<HeapPage, Error> {
        let mut bytes = vec![0; PAGE_SIZE];
        self.file.read(u64::from(number) * PAGE_SIZE as u64, &mut bytes, checksum)?;
        let mut page = HeapPage(bytes);
        self.backlogs.get(&number).inspect(|backlog| backlog.apply_to(&mut page));
        Ok(page)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;
    use crate::pg::page::HEADER_LEN;

    proptest! {
        /// Each step replaces a page, changes it, or truncates the file there.
        #[test]
        fn pages_come_back_as_they_were_at_any_memory_limit(
            steps in prop::collection::vec((0..100_u32, 0..20_u8), 0..300),
            frames in 0..8_usize,
        ) {
            let limits = Limits { work_mem: frames * PAGE_SIZE, spill_directory: std::env::temp_dir() };
            let mut wanted = WantedPages::default();
            wanted.add_file(FileNode::default());
            let (mut store, mut model) = (PageStore::new(&wanted, &limits), BTreeMap::new());
            let id = |block| PageId { file: FileNode::default(), block: BlockNumber(block) };
            let filled = |byte| {
                let mut page = HeapPage::empty(Knowledge::Whole);
                page.0[HEADER_LEN..].fill(byte);
                page
            };
            for (block, byte) in steps {
                if byte == 0 {
                    store.truncate(id(block));
                    model.split_off(&block);
                } else if byte < 10 {
                    store.put(id(block), filled(byte)).unwrap();
                    model.insert(block, byte);
                } else {
                    let page = store.get_or(id(block), || filled(0)).unwrap();
                    page.0[HEADER_LEN..].iter_mut().for_each(|old| *old ^= byte);
                    *model.entry(block).or_default() ^= byte;
                }
            }
            for block in 0..100 {
                let (page, byte) = (store.copy(id(block)).unwrap(), model.get(&block));
                prop_assert!(page.map(|page| page.0) == byte.map(|&byte| filled(byte).0));
                prop_assert!(byte.is_none() || block < store.end_of(FileNode::default()).0);
            }
            prop_assert!(store.frames.len() <= frames.max(1));
        }
    }
}
