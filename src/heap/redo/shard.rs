//! Applies steps to one shard's pages, and takes from a base what the WAL does not show.

use rustc_hash::FxHashMap;

use super::page::{HeapPage, Knowledge};
use super::step::{PageAction, RedoStep};
use super::store::PageStore;
use super::wanted::{PageId, WantedPages};
use crate::heap::base::{BaseFiles, BasePage, BaseReader};
use crate::heap::error::Error;
use crate::heap::file_key::FileKey;
use crate::pg::page::{Deleter, Page, PageTuple};
use crate::pg::{BlockNumber, FileNode, Lsn, Xid};
use crate::spill::Limits;

pub(crate) struct Shard<'a> {
    pages: PageStore<'a>,
    base: Option<BaseReader<'a>>,
    /// Every step from here on is given.
    start: Lsn,
    /// For each file that was truncated or created, the fewest pages that it has had.
    least_len: FxHashMap<FileKey, BlockNumber>,
    scratch: Vec<u8>,
}

/// The row version that a step ended.
pub(crate) enum OldVersion<'a> {
    /// The step was no delete or update.
    None,
    Known(PageTuple<'a>),
    Unknown,
}

/// A page as it was where redo stopped.
pub(crate) enum FinalPage<'a> {
    Whole(Page<'a>),
    /// Some of its tuples.
    Partial(Page<'a>),
    /// It did not exist, or had no rows.
    Empty,
    Unknown,
}

impl<'a> Shard<'a> {
    pub(crate) fn new(
        wanted: &'a WantedPages,
        base: Option<&'a BaseFiles<'a>>,
        start: Lsn,
        limits: &Limits,
    ) -> Self {
        let (pages, base) = (PageStore::new(wanted, limits), base.map(BaseFiles::reader));
        Self { pages, base, start, least_len: FxHashMap::default(), scratch: Vec::new() }
    }

    #[inline]
    pub(crate) fn apply(&mut self, step: RedoStep) -> Result<OldVersion<'_>, Error> {
        let RedoStep { lsn, xid, page: id, action } = step;
        self.pages.now = lsn;
        match action {
            PageAction::Init => _ = self.pages.put(id, HeapPage::empty(Knowledge::Whole))?,
            PageAction::Image(bytes) => _ = self.pages.put(id, HeapPage::whole(bytes))?,
            // A base from after the copy has the new file. Any other has none of its pages.
            PageAction::Copy
                if self.base.as_ref().is_some_and(|it| lsn < it.base.directory.replay_start()) =>
            {
                self.pages.truncate(id);
                self.least_len.remove(&id.file.into());
            }
            PageAction::Truncate | PageAction::Copy => {
                self.pages.truncate(id);
                self.note_truncation(id);
            }
            PageAction::Prune(offsets) => {
                let (page, ..) = self.page_before(id, lsn)?;
                offsets.iter().for_each(|&offset| page.remove(offset));
            }
            PageAction::Add { offset, old, tuple } => {
                let (page, _, scratch) = self.page_before(id, lsn)?;
                page.redo_add(offset, xid, (old, tuple.borrow()), scratch);
            }
            PageAction::Delete(offset) => {
                let old = self.delete(id, lsn, xid, offset)?;
                return Ok(old.map_or(OldVersion::Unknown, OldVersion::Known));
            }
        }
        Ok(OldVersion::None)
    }

    /// The same for a caller who wants only the final pages. The steps that wait for spilled pages
    /// may take as much memory again as the pages do.
    #[inline]
    pub(crate) fn apply_in_time(&mut self, step: RedoStep) -> Result<(), Error> {
        if self.pages.defer(&step) { Ok(()) } else { self.apply(step).map(drop) }
    }

    /// Takes a step from after the point at which the pages are wanted.
    ///
    /// A page that nothing has touched for a while still has, in its next image, every row that was
    /// visible then. The caller's snapshot hides what the image's own record did.
    pub(crate) fn foresee(&mut self, step: RedoStep) -> Result<(), Error> {
        let page = match step.action {
            PageAction::Truncate | PageAction::Copy => {
                self.note_truncation(step.page);
                return Ok(());
            }
            _ if self.pages.contains(step.page) || self.was_cut_off(step.page) => return Ok(()),
            PageAction::Init => HeapPage::empty(Knowledge::Whole),
            PageAction::Image(bytes) => HeapPage::whole(bytes),
            _ => HeapPage::empty(Knowledge::Partial),
        };
        Ok(self.pages.put(step.page, page).map(drop)?)
    }

    /// A block number after that of every page of the file that steps have touched.
    pub(crate) fn end_of(&self, file: FileNode) -> BlockNumber {
        self.pages.end_of(file)
    }

    /// Shows a page as it was at `stop`. The base's file had `base_len` pages before redo began.
    pub(crate) fn with_final_page<T>(
        &self,
        id: PageId,
        stop: Lsn,
        (base, base_len): (Option<&mut BaseReader<'_>>, BlockNumber),
        visit: impl FnOnce(FinalPage<'_>) -> T,
    ) -> Result<T, Error> {
        let redone = self.pages.copy(id)?;
        let is_in_base = id.block < base_len && !self.was_cut_off(id);
        let knowledge = redone.as_ref().map(HeapPage::knowledge);
        if is_in_base
            && matches!(knowledge, None | Some(Knowledge::Partial))
            && let Some(base) = base
            && let Some(BasePage { page, may_be_torn }) = base.read(id.file, id.block)?
            && page.lsn() <= stop
            // Once redo has a part of the page, it takes no later image that would show a tear.
            && (redone.is_none() || !(page.is_new() || may_be_torn))
        {
            return Ok(visit(FinalPage::Whole(page)));
        }
        Ok(visit(match &redone {
            Some(page) if knowledge == Some(Knowledge::Whole) => FinalPage::Whole(page.view()),
            Some(page) => FinalPage::Partial(page.view()),
            None if is_in_base => FinalPage::Unknown,
            None => FinalPage::Empty,
        }))
    }

    fn note_truncation(&mut self, PageId { file, block }: PageId) {
        let least = self.least_len.entry(file.into()).or_insert(block);
        *least = block.min(*least);
    }

    fn was_cut_off(&self, PageId { file, block }: PageId) -> bool {
        self.least_len.get(&file.into()).is_some_and(|&least| least <= block)
    }

    /// The page as it was before the record at `lsn`. If it is not whole, also the base's copy from
    /// some later time.
    #[inline]
    fn page_before(
        &mut self,
        id: PageId,
        lsn: Lsn,
    ) -> Result<(&mut HeapPage, Option<BasePage<'_>>, &mut Vec<u8>), Error> {
        let was_cut_off = !self.least_len.is_empty() && self.was_cut_off(id);
        let page = self.pages.get_or(id, || HeapPage::empty(Knowledge::Partial))?;
        let mut later = None;
        if let (Knowledge::Partial, Some(reader)) = (page.knowledge(), &mut self.base) {
            let replay_start = reader.base.directory.replay_start();
            match reader.read(id.file, id.block)? {
                Some(copy) if copy.page.lsn() > lsn => later = Some(copy),
                // Had a record changed the page since the copy, it would have taken the copy then.
                // A torn copy is never reached, since its page's first record has an image.
                Some(BasePage { page: copy, .. })
                    if !copy.is_new()
                        && !was_cut_off
                        && (self.start..=lsn).contains(&copy.lsn().max(replay_start)) =>
                {
                    *page = HeapPage::whole(copy.bytes().to_vec());
                }
                _ => {}
            }
        }
        Ok((page, later, &mut self.scratch))
    }

    #[inline]
    fn delete(
        &mut self,
        id: PageId,
        lsn: Lsn,
        xid: Xid,
        offset: u16,
    ) -> Result<Option<PageTuple<'_>>, Error> {
        let (page, later, _) = self.page_before(id, lsn)?;
        if page.redo_delete(offset, xid) {
            return Ok(page.tuple(offset));
        }
        // No line pointer is used again while the transaction that deleted its tuple still runs,
        // so a tuple there that the same transaction deleted is the same tuple.
        let seen = later.filter(|copy| !copy.may_be_torn).and_then(|copy| copy.page.tuple(offset));
        let same = seen.filter(|seen| matches!(seen.deleter(), Deleter::Xid(by, _) if by == xid));
        if let Some(same) = same
            && let Ok(tuple) = same.row()
            && page.add(offset, same.xmin, tuple)
        {
            page.delete(offset, xid);
        }
        Ok(page.tuple(offset))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::heap::change::NewTuple;
    use crate::pg::PAGE_SIZE;
    use crate::pg::tuple::{OwnedTuple, Tuple};

    proptest! {
        /// Each step prunes a row, deletes it, inserts it, or updates it from the row before.
        #[test]
        fn steps_that_wait_give_the_same_pages(
            steps in prop::collection::vec((0..6_u32, 0..4_u8, 1..4_u16), 0..200),
        ) {
            let mut wanted = WantedPages::default();
            wanted.add_file(FileNode::default());
            let id = |block| PageId { file: FileNode::default(), block: BlockNumber(block) };
            let final_pages = |frames: usize| {
                let limits = Limits { work_mem: frames * PAGE_SIZE, spill_directory: std::env::temp_dir() };
                let mut shard = Shard::new(&wanted, None, Lsn::MIN, &limits);
                let inits = (0..6).map(|block| (block, PageAction::Init));
                let changes = (0_u8..).zip(&steps).map(|(nth, &(block, kind, offset))| {
                    let body = &[0, nth, nth];
                    let row = OwnedTuple::new(Tuple { infomask2: 1, infomask: 0, hoff: 24, body });
                    let add = |tuple| PageAction::Add { offset, old: offset - 1, tuple };
                    (block, match kind {
                        0 => PageAction::Prune([offset].into()),
                        1 => PageAction::Delete(offset),
                        2 => add(NewTuple::Whole(row)),
                        _ => add(NewTuple::Delta { prefix_len: 1, suffix_len: 0, middle: row }),
                    })
                });
                for (xid, (block, action)) in (3..).map(Xid).zip(inits.chain(changes)) {
                    shard.apply_in_time(RedoStep { lsn: Lsn(1), xid, page: id(block), action }).unwrap();
                }
                let bytes = |page: FinalPage<'_>| match page {
                    FinalPage::Whole(page) | FinalPage::Partial(page) => page.bytes().to_vec(),
                    FinalPage::Empty | FinalPage::Unknown => panic!("every page was made"),
                };
                let page = |block| shard.with_final_page(id(block), Lsn::MAX, (None, BlockNumber(0)), bytes);
                (0..6).map(|block| page(block).unwrap()).collect::<Vec<_>>()
            };
            prop_assert!(final_pages(1) == final_pages(6));
        }
    }
}
