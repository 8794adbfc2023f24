//! Applies steps to one shard's pages, and takes from a base what the WAL does not show.

use rustc_hash::FxHashMap;

use super::page::{HeapPage, Knowledge};
use super::step::{Action, PageId, RedoStep};
use super::store::PageStore;
use crate::heap::base::{BaseFiles, BasePage, BaseReader};
use crate::heap::change::NewTuple;
use crate::heap::error::Error;
use crate::heap::file_key::FileKey;
use crate::pg::page::{Deleter, Page, PageTuple};
use crate::pg::{BlockNumber, FileNode, Lsn, Xid};
use crate::rmgr::heap::Delta;
use crate::spill::Limits;

pub(crate) struct Shard<'a> {
    pages: PageStore,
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
    pub(crate) fn new(base: Option<&'a BaseFiles<'a>>, start: Lsn, limits: &Limits) -> Self {
        let (pages, base) = (PageStore::new(limits), base.map(BaseFiles::reader));
        Self { pages, base, start, least_len: FxHashMap::default(), scratch: Vec::new() }
    }

    #[inline]
    pub(crate) fn apply(&mut self, step: RedoStep) -> Result<OldVersion<'_>, Error> {
        let RedoStep { lsn, xid, page: id, action } = step;
        match action {
            Action::Init => _ = self.pages.put(id, HeapPage::empty(Knowledge::Whole))?,
            Action::Image(bytes) => _ = self.pages.put(id, HeapPage::whole(bytes))?,
            // A base from after the copy has the new file. Any other has none of its pages.
            Action::Copy
                if self.base.as_ref().is_some_and(|it| lsn < it.base.directory.replay_start()) =>
            {
                self.pages.truncate(id);
                self.least_len.remove(&id.file.into());
            }
            Action::Truncate | Action::Copy => {
                self.pages.truncate(id);
                self.note_truncation(id);
            }
            Action::Prune(offsets) => {
                let (page, ..) = self.page_before(id, lsn)?;
                offsets.iter().for_each(|&offset| page.remove(offset));
            }
            Action::Add { offset, old, tuple } => self.add(id, lsn, xid, offset, old, &tuple)?,
            Action::Delete(offset) => {
                let old = self.delete(id, lsn, xid, offset)?;
                return Ok(old.map_or(OldVersion::Unknown, OldVersion::Known));
            }
        }
        Ok(OldVersion::None)
    }

    /// Takes a step from after the point at which the pages are wanted.
    ///
    /// A page that nothing has touched for a while still has, in its next image, every row that was
    /// visible then. The caller's snapshot hides what the image's own record did.
    pub(crate) fn foresee(&mut self, step: RedoStep) -> Result<(), Error> {
        let page = match step.action {
            Action::Truncate | Action::Copy => {
                self.note_truncation(step.page);
                return Ok(());
            }
            _ if self.pages.contains(step.page) || self.was_cut_off(step.page) => return Ok(()),
            Action::Init => HeapPage::empty(Knowledge::Whole),
            Action::Image(bytes) => HeapPage::whole(bytes),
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
        if page.delete(offset, xid) {
            return Ok(page.tuple(offset));
        } else if page.knowledge() == Knowledge::Whole {
            *page = HeapPage::empty(Knowledge::Contradicted);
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

    #[inline]
    fn add(
        &mut self,
        id: PageId,
        lsn: Lsn,
        xid: Xid,
        offset: u16,
        old: u16,
        new: &NewTuple,
    ) -> Result<(), Error> {
        let (page, _, scratch) = self.page_before(id, lsn)?;
        let tuple = match *new {
            NewTuple::Whole(ref tuple) => Some(tuple.borrow()),
            NewTuple::Delta { prefix_len, suffix_len, ref middle } => {
                let Some(old) = page.tuple(old) else {
                    page.remove(offset);
                    return Ok(());
                };
                let delta = Delta { prefix_len, suffix_len, middle: middle.borrow() };
                old.row().and_then(|old| delta.apply(old.data(), scratch)).ok()
            }
            NewTuple::InImage => None,
        };
        if !tuple.is_some_and(|tuple| page.add(offset, xid, tuple)) {
            *page = HeapPage::empty(Knowledge::Contradicted);
        }
        Ok(())
    }
}
