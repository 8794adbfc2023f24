//! A cursor over the pages of a run of segments, holding one chunk of one file at a time.

use super::fault::Cause;
use super::page_header::{PageHeader, Timelines};
use crate::pg::{Lsn, PAGE_SIZE, TimelineId};
use crate::source::{Identity, Segment, SegmentReader, Wal};

pub(super) const PAGE: u64 = PAGE_SIZE as u64;

struct OpenSegment<'wal> {
    segment: &'wal Segment,
    reader: SegmentReader,
    chunk_start: Lsn,
    chunk_end: Lsn,
    /// Where the range that `reader` was opened for ends.
    end: Lsn,
}

impl OpenSegment<'_> {
    /// Returns false if the file has no more to give.
    fn advance(&mut self) -> Result<bool, Cause> {
        let advanced = self.reader.advance()?;
        self.chunk_start = self.chunk_end;
        if advanced {
            self.chunk_end = self.chunk_start + self.reader.chunk().len() as u64;
        }
        Ok(advanced)
    }
}

pub(super) struct PageCursor<'wal> {
    wal: &'wal Wal,
    identity: Identity,
    /// Pages from here on are wanted only to finish a record, so few of them are read.
    expected_end: Lsn,
    open: Option<OpenSegment<'wal>>,
    current: Lsn,
    latest_timeline: TimelineId,
    /// What was wrong at the end of a file that a record has run out of. The record may be sound.
    file_fault: Option<Cause>,
}

impl<'wal> PageCursor<'wal> {
    pub(super) fn new(wal: &'wal Wal, expected_end: Lsn) -> Self {
        Self {
            wal,
            identity: wal.identity(),
            expected_end: expected_end.round_up(PAGE),
            open: None,
            current: Lsn::MIN,
            latest_timeline: TimelineId(1),
            file_fault: None,
        }
    }

    /// Makes the page that starts at `page` the current one, and checks its header.
    pub(super) fn go_to(&mut self, page: Lsn) -> Result<PageHeader, Cause> {
        let segment = self.load(page).inspect_err(|_| self.open = None)?;
        self.current = page;
        let timelines = Timelines {
            oldest: segment.oldest_timeline(),
            previous: self.latest_timeline,
            file: segment.timeline(),
        };
        match PageHeader::check(self.current(), page, &self.identity, timelines) {
            Ok(header) => {
                self.latest_timeline = header.timeline;
                Ok(header)
            }
            // The server renamed the file for reuse, and has begun to write to it.
            Err(Cause::MisplacedPage(address))
                if segment.is_live()
                    && address > page
                    && (address.0 - page.0).is_multiple_of(self.identity.segment_size) =>
            {
                Err(Cause::Vanished)
            }
            Err(cause) => Err(cause),
        }
    }

    /// The page that the last successful [`Self::go_to`] named.
    #[inline]
    pub(super) fn current(&self) -> &[u8; PAGE_SIZE] {
        let page = self.open.as_ref().and_then(|open| {
            open.reader.chunk()[self.current.bytes_since(open.chunk_start) as usize..].first_chunk()
        });
        page.expect("a chunk holds whole pages, and one is loaded")
    }

    /// Reads a compressed file to its end, which is where its checksum is checked.
    pub(super) fn finish_file(&mut self) -> Result<(), Cause> {
        if let Some(cause) = self.file_fault.take() {
            return Err(cause);
        }
        match self.open.take() {
            Some(mut open) if !open.segment.is_seekable() && open.end <= self.expected_end => {
                while open.advance()? {}
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn load(&mut self, page: Lsn) -> Result<&'wal Segment, Cause> {
        let open = match self.open {
            Some(ref mut open) if (open.chunk_start..open.end).contains(&page) => open,
            _ => {
                self.file_fault = self.finish_file().err();
                let open = self.open_at(page)?;
                self.open.insert(open)
            }
        };
        while page >= open.chunk_end {
            if !open.advance()? {
                return Err(Cause::PartialEnds);
            }
        }
        Ok(open.segment)
    }

    fn open_at(&self, page: Lsn) -> Result<OpenSegment<'wal>, Cause> {
        let segment = self.wal.segment_at(page).ok_or(Cause::MissingSegment)?;
        let mut end = segment.end().round_up(PAGE);
        if segment.is_seekable() && page < self.expected_end {
            // The last record nearly always ends in these, which saves opening the file again.
            end = end.min(self.expected_end + 2 * PAGE);
        }
        let offsets = page.bytes_since(segment.start())..end.bytes_since(segment.start());
        let reader = segment.open(offsets)?;
        Ok(OpenSegment { segment, reader, chunk_start: page, chunk_end: page, end })
    }
}
