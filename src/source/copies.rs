//! Several copies of one segment, read side by side as if they were one.
//!
//! They must agree, except that a copy may have been taken before the segment was finished. Its
//! tail is then zeros, or what the file held before it was recycled, and the others fill it in.

use std::sync::Arc;

use super::error::{ReadError, ReadErrorKind};
use super::file::SegmentFile;
use super::identity::page_origin;
use super::pages::FilePages;
use crate::pg::{Lsn, PAGE_SIZE};

type Page = Box<[u8; PAGE_SIZE]>;

struct OpenCopy {
    file: Arc<SegmentFile>,
    pages: FilePages,
    page: Page,
    /// One page of lookahead tells a copy that stops here from one that differs here.
    next_page: Page,
    has_next: Result<bool, ReadError>,
    /// Set where a copy that no longer changes stopped. It must not go on after that.
    stopped: Option<ReadError>,
}

impl OpenCopy {
    /// Returns false at the end of the copy.
    fn advance(&mut self) -> Result<bool, ReadError> {
        std::mem::swap(&mut self.page, &mut self.next_page);
        let has_next = self.pages.read(&mut *self.next_page).map(|len| len > 0);
        std::mem::replace(&mut self.has_next, has_next).map_err(|cause| in_copy(&self.file, cause))
    }

    /// Whether its page at `lsn` can be an earlier state of one that first differs at `offset`.
    fn may_lag(&self, lsn: Lsn, offset: usize) -> bool {
        let is_blank = !is_written(&self.page, lsn) || is_zero(&self.page[offset..]);
        // A standby writes only the bytes it receives, over whatever the recycled page held.
        let may_be_stale = self.file.is_live() && !self.goes_on(lsn);
        !self.file.is_sealed() && (is_blank || may_be_stale)
    }

    /// Whether the WAL goes further in this copy of the page at `lsn` than in a more final one.
    fn is_ahead_of(&self, other: &Self, lsn: Lsn) -> bool {
        let reach = |copy: &Self| (is_written(&copy.page, lsn), copy.goes_on(lsn));
        if reach(self) != reach(other) {
            return reach(self) > reach(other);
        }
        let difference = first_difference(&self.page, &other.page);
        !other.file.is_sealed() && difference.is_some_and(|offset| is_zero(&other.page[offset..]))
    }

    fn goes_on(&self, lsn: Lsn) -> bool {
        matches!(self.has_next, Ok(true)) && is_written(&self.next_page, lsn + PAGE_SIZE as u64)
    }
}

fn is_written(page: &Page, lsn: Lsn) -> bool {
    page_origin(&**page).is_ok_and(|(_, address)| address == lsn)
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn first_difference(left: &Page, right: &Page) -> Option<usize> {
    if left == right { None } else { left.iter().zip(right.iter()).position(|(l, r)| l != r) }
}

fn in_copy(file: &SegmentFile, cause: ReadError) -> ReadError {
    ReadError::InCopy { file: file.stored.location(), cause: Box::new(cause) }
}

pub(super) struct Copies {
    copies: Vec<OpenCopy>,
    segment_start: Lsn,
    offset: u64,
    /// Held back until the pages before it have been delivered.
    failure: Option<ReadError>,
}

impl Copies {
    pub(super) fn open(
        files: &[Arc<SegmentFile>],
        segment_start: Lsn,
        offset: u64,
        open: impl Fn(&SegmentFile) -> Result<FilePages, ReadError>,
    ) -> Result<Self, ReadError> {
        let mut copies = Vec::new();
        for file in files {
            let mut pages = match open(file) {
                Ok(pages) => pages,
                Err(cause) if cause.kind() == ReadErrorKind::Vanished => continue,
                Err(cause) => return Err(in_copy(file, cause)),
            };
            let (page, mut next_page) = (Box::new([0; PAGE_SIZE]), Box::new([0; PAGE_SIZE]));
            let has_next = pages.read(&mut *next_page).map(|len| len > 0);
            let file = Arc::clone(file);
            copies.push(OpenCopy { file, pages, page, next_page, has_next, stopped: None });
        }
        if copies.is_empty() {
            return Err(ReadError::Vanished);
        }
        Ok(Self { copies, segment_start, offset, failure: None })
    }

    /// Fills `buffer`, a whole number of pages, as far as it can. Returns 0 at the end.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ReadError> {
        let mut len = 0;
        for page in buffer.as_chunks_mut::<PAGE_SIZE>().0 {
            match self.next_page() {
                Ok(Some(agreed)) => *page = *agreed,
                Ok(None) => break,
                Err(failure) => {
                    self.copies.clear();
                    self.failure = Some(failure);
                    break;
                }
            }
            len += PAGE_SIZE;
        }
        self.failure.take_if(|_| len == 0).map_or(Ok(len), Err)
    }

    fn next_page(&mut self) -> Result<Option<&[u8; PAGE_SIZE]>, ReadError> {
        for index in (0..self.copies.len()).rev() {
            if !self.copies[index].advance()? {
                self.copies.remove(index);
            }
        }
        let lsn = self.segment_start + self.offset;
        let resumed = self.copies.iter_mut().filter(|copy| is_written(&copy.page, lsn));
        if let Some(difference) = resumed.filter_map(|copy| copy.stopped.take()).next() {
            return Err(difference);
        }
        let are_equal = self.copies.windows(2).all(|pair| pair[0].page == pair[1].page);
        let best = if are_equal { 0 } else { self.reconcile(lsn)? };
        self.offset += PAGE_SIZE as u64;
        Ok(self.copies.get(best).map(|copy| &*copy.page))
    }

    /// Picks the copy whose page is the most complete, and checks that the others only lag it.
    fn reconcile(&mut self, lsn: Lsn) -> Result<usize, ReadError> {
        let mut best = 0;
        for (index, copy) in self.copies.iter().enumerate() {
            if copy.is_ahead_of(&self.copies[best], lsn) {
                best = index;
            }
        }
        for index in 0..self.copies.len() {
            let (leader, copy) = (&self.copies[best], &self.copies[index]);
            let Some(offset) = first_difference(&leader.page, &copy.page) else { continue };
            let difference = ReadError::CopiesDiffer {
                files: Box::new([leader, copy].map(|copy| copy.file.stored.location())),
                offset: self.offset + offset as u64,
            };
            if !copy.may_lag(lsn, offset) {
                return Err(difference);
            }
            if !copy.file.is_live() {
                self.copies[index].stopped.get_or_insert(difference);
            }
        }
        Ok(best)
    }
}
