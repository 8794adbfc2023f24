//! Several copies of one segment, read side by side as if they were one.
//!
//! They must agree, with two exceptions. A copy may have been taken before the segment was
//! finished: its tail is then zeros, or what the file held before it was recycled, and the others
//! fill it in. And a copy that is bad by itself, such as one that an archiver is still writing, is
//! passed over and noted, as long as another is left that has kept up with it.

use std::sync::Arc;

use super::bad_copies::{BadCopies, BadCopy};
use super::error::{ReadError, ReadErrorKind};
use super::file::SegmentFile;
use super::header::{is_plain_segment, page_origin};
use super::pages::FilePages;
use crate::pg::{Lsn, PAGE_SIZE, TimelineId};

type PageBuffer = Box<[u8; PAGE_SIZE]>;

/// What the header of a page says if the page was written here, and not left by recycling.
#[derive(Clone, Copy)]
pub(super) struct ExpectedPage {
    pub(super) lsn: Lsn,
    pub(super) oldest_timeline: TimelineId,
}

impl ExpectedPage {
    fn is(self, page: &PageBuffer) -> bool {
        page_origin(&**page).is_ok_and(|(timeline, address)| {
            address == self.lsn && timeline >= self.oldest_timeline
        })
    }

    fn next(self) -> Self {
        Self { lsn: self.lsn + PAGE_SIZE as u64, ..self }
    }
}

struct OpenCopy {
    file: Arc<SegmentFile>,
    pages: FilePages,
    page: PageBuffer,
    /// One page of lookahead tells a copy that stops here from one that differs here.
    next_page: PageBuffer,
    has_next: Result<bool, ReadError>,
    /// Where it first lacked WAL that another copy has.
    fell_behind: Option<ReadError>,
}

impl OpenCopy {
    fn new(file: &Arc<SegmentFile>, mut pages: FilePages) -> Self {
        let (page, mut next_page) = (Box::new([0; PAGE_SIZE]), Box::new([0; PAGE_SIZE]));
        let has_next = pages.read(&mut *next_page).map(|len| len > 0);
        Self { file: Arc::clone(file), pages, page, next_page, has_next, fell_behind: None }
    }

    /// Returns false at the end of the copy.
    fn advance(&mut self, expected: ExpectedPage) -> Result<bool, ReadError> {
        std::mem::swap(&mut self.page, &mut self.next_page);
        let has_next = self.pages.read(&mut *self.next_page).map(|len| len > 0);
        let has_page = std::mem::replace(&mut self.has_next, has_next)?;
        // An archived copy must be complete. Another that no longer changes may stop, but only once.
        let is_bad = self.file.is_archived()
            || (!self.file.is_live() && has_page && expected.is(&self.page));
        self.fell_behind.take_if(|_| is_bad).map_or(Ok(has_page), Err)
    }

    /// Whether its page can be an earlier state of one that first differs from it at `offset`.
    fn may_lag(&self, expected: ExpectedPage, offset: usize) -> bool {
        let is_blank = !expected.is(&self.page) || is_zero(&self.page[offset..]);
        // A standby writes only the bytes it receives, over whatever the recycled page held.
        let may_be_stale = self.file.is_live() && !self.goes_on(expected);
        is_blank || may_be_stale
    }

    /// Whether the WAL goes further in this copy of the page than in `other`, which wins a tie.
    fn is_ahead_of(&self, other: &Self, expected: ExpectedPage) -> bool {
        let reach = |copy: &Self| (expected.is(&copy.page), copy.goes_on(expected));
        if reach(self) != reach(other) {
            return reach(self) > reach(other);
        }
        let difference = first_difference(&self.page, &other.page);
        !other.file.is_archived() && difference.is_some_and(|offset| is_zero(&other.page[offset..]))
    }

    fn goes_on(&self, expected: ExpectedPage) -> bool {
        matches!(self.has_next, Ok(true)) && expected.next().is(&self.next_page)
    }
}

fn is_zero(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}

fn first_difference(left: &PageBuffer, right: &PageBuffer) -> Option<usize> {
    if left == right { None } else { left.iter().zip(right.iter()).position(|(l, r)| l != r) }
}

fn in_copy(file: &SegmentFile, cause: ReadError) -> ReadError {
    ReadError::InCopy { file: file.stored.location(), cause: Box::new(cause) }
}

/// Reads a copy to its end, for the checks of its length and its checksums.
fn check_whole(file: &SegmentFile, segment_size: u64) -> Result<(), ReadError> {
    let contents = file.stored.open(is_plain_segment)?;
    let mut pages = FilePages::new(file, contents, 0..segment_size, segment_size, true);
    let mut buffer = vec![0; 16 * PAGE_SIZE];
    while pages.read(&mut buffer)? > 0 {}
    Ok(())
}

pub(super) struct Copies {
    copies: Vec<OpenCopy>,
    /// The next page to deliver.
    expected: ExpectedPage,
    segment_size: u64,
    bad_copies: BadCopies,
    /// Held back until the pages before it have been delivered.
    failure: Option<ReadError>,
}

impl Copies {
    pub(super) fn open(
        files: &[Arc<SegmentFile>],
        first_page: ExpectedPage,
        segment_size: u64,
        bad_copies: BadCopies,
        open: impl Fn(&SegmentFile) -> Result<FilePages, ReadError>,
    ) -> Result<Self, ReadError> {
        let (mut copies, mut failed) = (Vec::new(), Vec::new());
        let mut absence = None;
        for file in files {
            match open(file) {
                Ok(pages) => copies.push(OpenCopy::new(file, pages)),
                Err(cause) if cause.kind() == ReadErrorKind::Vanished => absence = Some(cause),
                Err(cause) if cause.kind() == ReadErrorKind::Absent => {
                    absence = absence.or(Some(cause))
                }
                Err(cause) => failed.push((Arc::clone(file), cause)),
            }
        }
        let this = Self { copies, expected: first_page, segment_size, bad_copies, failure: None };
        this.pass_over(failed)?;
        match absence {
            Some(cause) if this.copies.is_empty() => Err(cause),
            _ => Ok(this),
        }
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
        let (expected, mut failed, mut ended) = (self.expected, Vec::new(), Vec::new());
        let mut index = 0;
        while let Some(copy) = self.copies.get_mut(index) {
            match copy.advance(expected) {
                Ok(true) => index += 1,
                Ok(false) => ended.push(self.copies.remove(index)),
                Err(cause) => failed.push((self.copies.remove(index).file, cause)),
            }
        }
        if !failed.is_empty() {
            // A copy that has reached the segment's end stands in for one that fails its last check.
            let open = self.copies.len();
            self.copies.extend(ended.into_iter().filter(|copy| !copy.file.is_partial()));
            self.pass_over(failed)?;
            self.copies.truncate(open);
        }
        let are_equal = self.copies.windows(2).all(|pair| pair[0].page == pair[1].page);
        let best = if are_equal { 0 } else { self.reconcile()? };
        self.expected = expected.next();
        Ok(self.copies.get(best).map(|copy| &*copy.page))
    }

    /// Notes the copies that have `failed`, or returns an error if none is left to replace them.
    fn pass_over(&self, failed: Vec<(Arc<SegmentFile>, ReadError)>) -> Result<(), ReadError> {
        let replacement = self.copies.iter().find(|copy| copy.fell_behind.is_none());
        for (file, cause) in failed {
            let Some(replacement) = replacement.filter(|_| cause.kind() == ReadErrorKind::Damaged)
            else {
                return Err(in_copy(&file, cause));
            };
            self.bad_copies.add(BadCopy {
                file: file.stored.location(),
                timeline: file.name.timeline,
                segment_start: file.name.start(self.segment_size),
                offset: cause.offset(),
                cause: cause.to_string(),
                replacement: replacement.file.stored.location(),
                is_in_pg_wal: file.is_in_pg_wal(),
            });
        }
        Ok(())
    }

    /// Returns the index of the copy to deliver, after passing over those that prove to be bad.
    fn reconcile(&mut self) -> Result<usize, ReadError> {
        let difference = match self.most_complete() {
            Ok(best) => return Ok(best),
            Err(difference) => difference,
        };
        // Damaged compressed data can unpack to anything before its checksum fails.
        let mut failed = Vec::new();
        self.copies.retain(|copy| match check_whole(&copy.file, self.segment_size) {
            Ok(()) => true,
            Err(cause) => {
                failed.push((Arc::clone(&copy.file), cause));
                false
            }
        });
        if failed.is_empty() {
            return Err(difference);
        }
        self.pass_over(failed)?;
        self.most_complete()
    }

    /// Picks the copy whose page is the most complete, and checks that the others only lag it.
    fn most_complete(&mut self) -> Result<usize, ReadError> {
        let expected = self.expected;
        let mut best = 0;
        for (index, copy) in self.copies.iter().enumerate() {
            if copy.is_ahead_of(&self.copies[best], expected) {
                best = index;
            }
        }
        let leader = &self.copies[best];
        let mut lagging = Vec::new();
        for (index, copy) in self.copies.iter().enumerate() {
            let Some(in_page) = first_difference(&leader.page, &copy.page) else { continue };
            let offset = expected.lsn.0 % self.segment_size + in_page as u64;
            if !copy.may_lag(expected, in_page) {
                let files = Box::new([leader, copy].map(|copy| copy.file.stored.location()));
                return Err(ReadError::CopiesDiffer { files, offset });
            }
            // Past the end of the WAL, pages may hold anything.
            if expected.is(&leader.page) {
                let other = leader.file.stored.location();
                lagging.push((index, ReadError::Unwritten { other, offset }));
            }
        }
        for (index, cause) in lagging {
            self.copies[index].fell_behind.get_or_insert(cause);
        }
        Ok(best)
    }
}
