//! Reads the records that start in one range of the WAL. Models `XLogDecodeNextRecord`.
//!
//! A reader needs nothing from the range before it: page headers say how much of an earlier record
//! to skip. It reads past its range to finish its last record. After a fault it looks for the next
//! sound record and goes on; whether that fault was damage or the end is for `chain` to decide.

use std::ops::{ControlFlow, Range};

use super::body::BodyParts;
use super::fault::{Cause, Fault};
use super::pages::{PAGE, PageCursor};
use super::record::{Record, RecordHeader};
use crate::pg::crc32c::RecordChecksum;
use crate::pg::{Layout, Lsn, Malformed, PAGE_SIZE};
use crate::source::Wal;

/// `XLogRecordMaxSize`, which the server enforces from 16 on; before that, `palloc` did.
const MAX_RECORD_LEN: u32 = 1024 * 1024 * 1024;
const ALIGNMENT: usize = 8;

/// Takes what a reader finds, in LSN order.
pub(super) trait RecordSink {
    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed>;

    fn fault(&mut self, fault: Fault);

    /// The page at `lsn` replaces the lost rest of an earlier record.
    fn overwrite(&mut self, lsn: Lsn);

    /// Called about once a page.
    fn proceed(&mut self, position: Lsn) -> ControlFlow<()>;
}

/// What to do next.
#[derive(Clone, Copy)]
enum Next {
    /// Find the first record that starts on this page.
    Page(Lsn),
    /// Read the record that starts here, on the current page.
    Record(Lsn),
    /// Search the rest of the current page for a sound record.
    Search(Lsn),
}

pub(super) struct RecordReader<'wal, 'sink, S> {
    pages: PageCursor<'wal>,
    range: Range<Lsn>,
    segment_size: u64,
    /// Holds a record that spans pages.
    assembly: Vec<u8>,
    checker: RecordChecker<'sink, S>,
}

/// Checks whole records and hands them on. Apart from `RecordReader`, so that it can borrow the page.
struct RecordChecker<'sink, S> {
    sink: &'sink mut S,
    layout: &'static Layout,
    checksum: RecordChecksum,
    parts: BodyParts,
    first_wanted: Lsn,
    /// The last sound record.
    previous: Lsn,
    /// Whether nothing has been skipped since `previous`.
    is_linked: bool,
}

impl<S: RecordSink> RecordChecker<'_, S> {
    /// Returns whether the record is a segment switch.
    #[inline(always)]
    fn accept(&mut self, lsn: Lsn, end: Lsn, bytes: &[u8]) -> Result<bool, Cause> {
        let (header, body) = bytes.split_first_chunk().ok_or(Malformed::TOO_SHORT)?;
        let header = RecordHeader(header);
        if self.checksum.of(body, header.covered()) != header.crc() {
            return Err(Cause::Checksum);
        }
        let prev = header.prev();
        if prev != self.previous && (self.is_linked || !(self.previous..lsn).contains(&prev)) {
            return Err(Cause::BackLink { found: prev, expected: self.previous });
        }
        if !header.rmgr().is_valid() {
            return Err(Malformed("its resource manager is unknown").into());
        }
        self.parts.decode(body, self.layout)?;
        if lsn >= self.first_wanted {
            let (parts, layout) = (&self.parts, self.layout);
            self.sink.record(&Record { lsn, end, header, body, parts, layout })?;
        }
        (self.previous, self.is_linked) = (lsn, true);
        Ok(header.is_switch())
    }

    #[cold]
    fn fail(&mut self, lsn: Lsn, found_at: Lsn, cause: Cause) {
        self.is_linked = false;
        self.sink.fault(Fault { lsn, found_at, cause });
    }
}

impl<'wal, 'sink, S: RecordSink> RecordReader<'wal, 'sink, S> {
    pub(super) fn new(wal: &'wal Wal, range: Range<Lsn>, sink: &'sink mut S) -> Self {
        let identity = wal.identity();
        Self {
            pages: PageCursor::new(wal, range.end),
            segment_size: identity.segment_size,
            assembly: Vec::new(),
            checker: RecordChecker {
                sink,
                layout: identity.layout,
                checksum: RecordChecksum::new(),
                parts: BodyParts::new(),
                first_wanted: range.start,
                previous: Lsn::MIN,
                is_linked: false,
            },
            range,
        }
    }

    pub(super) fn run(mut self) {
        let mut next = Next::Page(self.range.start.round_down(PAGE));
        loop {
            let (Next::Page(position) | Next::Record(position) | Next::Search(position)) = next;
            if position >= self.range.end {
                break;
            }
            if self.checker.sink.proceed(position).is_break() {
                return;
            }
            next = match next {
                Next::Page(page) => self.enter_page(page),
                Next::Record(lsn) => self.read_page_from(lsn),
                Next::Search(lsn) => self.search_page_from(lsn),
            };
        }
        if let Err(cause) = self.pages.finish_file() {
            let last_page = Lsn(self.range.end.0 - 1).round_down(PAGE);
            self.checker.fail(last_page, last_page, cause);
        }
    }

    fn enter_page(&mut self, page: Lsn) -> Next {
        let header = match self.pages.go_to(page) {
            Ok(header) => header,
            Err(cause) => return self.skip_page(page, page, cause),
        };
        if header.overwrites {
            self.checker.sink.overwrite(page);
        }
        let first_record = header.len + (header.remaining as usize).next_multiple_of(ALIGNMENT);
        if first_record < PAGE_SIZE {
            Next::Record(page + first_record as u64)
        } else {
            Next::Page(page + PAGE)
        }
    }

    /// The hot loop: every record from `start` to the end of the current page.
    #[inline(never)]
    fn read_page_from(&mut self, start: Lsn) -> Next {
        let (page, page_lsn) = (self.pages.current(), start.round_down(PAGE));
        let stop = self.range.end.bytes_since(page_lsn).min(PAGE) as usize;
        let mut offset = start.bytes_since(page_lsn) as usize;
        while offset < stop {
            let (lsn, rest) = (page_lsn + offset as u64, &page[offset..]);
            let total_len = rest.first_chunk().map_or(0, |len| u32::from_le_bytes(*len));
            if !(RecordHeader::LEN as u32..=MAX_RECORD_LEN).contains(&total_len) {
                let is_blank = rest.iter().all(|&byte| byte == 0);
                let cause = if is_blank { Cause::Zeros } else { Cause::RecordLength(total_len) };
                self.checker.fail(lsn, lsn, cause);
                return Next::Search(lsn);
            }
            let Some(bytes) = rest.get(..total_len as usize) else {
                self.assembly.clear();
                self.assembly.extend_from_slice(rest);
                let next = self.read_spanning(lsn, total_len);
                let is_sound = self.checker.previous == lsn;
                return if is_sound { next } else { self.search_first_part(lsn).unwrap_or(next) };
            };
            offset += (bytes.len() + ALIGNMENT - 1) & !(ALIGNMENT - 1);
            let end = page_lsn + offset as u64;
            match self.checker.accept(lsn, end, bytes) {
                Ok(false) => {}
                Ok(true) => return Next::Page(end.round_up(self.segment_size)),
                Err(cause) => {
                    self.checker.fail(lsn, lsn, cause);
                    return Next::Search(lsn);
                }
            }
        }
        Next::Page(page_lsn + PAGE)
    }

    /// Finishes the record whose first part is in `assembly`. The buffer grows only by pages whose
    /// headers confirm the length, which may itself be garbage.
    #[inline(never)]
    fn read_spanning(&mut self, lsn: Lsn, total_len: u32) -> Next {
        let mut page = lsn.round_down(PAGE);
        let end = loop {
            page = page + PAGE;
            let expected = total_len - self.assembly.len() as u32;
            let header = match self.pages.go_to(page) {
                Ok(header) => header,
                Err(cause) => return self.skip_page(lsn, page, cause),
            };
            if header.overwrites {
                return Next::Page(page);
            }
            if header.remaining != expected {
                let found = header.remaining;
                self.checker.fail(lsn, page, Cause::Continuation { expected, found });
                return Next::Page(page);
            }
            let part_end = PAGE_SIZE.min(header.len + expected as usize);
            if self.assembly.try_reserve(PAGE_SIZE).is_err() {
                self.assembly = Vec::new();
                return self.skip_page(lsn, page, Cause::OutOfMemory(total_len));
            }
            self.assembly.extend_from_slice(&self.pages.current()[header.len..part_end]);
            if self.assembly.len() == total_len as usize {
                break page + part_end.next_multiple_of(ALIGNMENT) as u64;
            }
        };
        match self.checker.accept(lsn, end, &self.assembly) {
            Ok(true) => return Next::Page(end.round_up(self.segment_size)),
            Ok(false) => {}
            Err(cause) => self.checker.fail(lsn, lsn, cause),
        }
        if end == page + PAGE { Next::Page(end) } else { Next::Record(end) }
    }

    #[cold]
    fn search_page_from(&mut self, bad: Lsn) -> Next {
        let rest = &self.pages.current()[(bad.0 % PAGE) as usize..];
        self.find_sound_record(bad, rest)
            .map_or(Next::Page(bad.round_down(PAGE) + PAGE), Next::Record)
    }

    /// A damaged length makes a record seem to run on, over the records that follow it on its page.
    #[cold]
    fn search_first_part(&mut self, bad: Lsn) -> Option<Next> {
        let rest = self.assembly.get(..(PAGE - bad.0 % PAGE) as usize)?;
        let found = self.find_sound_record(bad, rest)?;
        self.pages.go_to(bad.round_down(PAGE)).ok().map(|_| Next::Record(found))
    }

    /// Looks past the bad record for one that lies wholly in `rest`, its page from `bad` on. Finding
    /// one is what tells damage on the last page from a torn end.
    fn find_sound_record(&self, bad: Lsn, rest: &[u8]) -> Option<Lsn> {
        let is_sound = |offset: usize| {
            let (header, rest) = rest[offset..].split_first_chunk()?;
            let header = RecordHeader(header);
            let body = rest.get(..(header.total_len() as usize).checked_sub(RecordHeader::LEN)?)?;
            let links = (self.checker.previous..bad + offset as u64).contains(&header.prev());
            Some(links && self.checker.checksum.of(body, header.covered()) == header.crc())
        };
        let mut offsets = (ALIGNMENT..rest.len()).step_by(ALIGNMENT);
        offsets.find(|&offset| is_sound(offset) == Some(true)).map(|offset| bad + offset as u64)
    }

    #[cold]
    fn skip_page(&mut self, lsn: Lsn, page: Lsn, cause: Cause) -> Next {
        let file_is_lost = matches!(
            cause,
            Cause::MissingSegment
                | Cause::NotRestored(_)
                | Cause::PartialEnds
                | Cause::Vanished
                | Cause::OutOfMemory(_)
                | Cause::Unreadable(_)
                | Cause::DamagedFile { .. }
        );
        self.checker.fail(lsn, page, cause);
        Next::Page(if file_is_lost { self.range.end } else { page + PAGE })
    }
}

#[cfg(test)]
mod tests;
