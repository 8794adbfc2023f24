//! The pages of one copy of a segment, in order, with the checks on the file as a whole.

use std::ops::Range;

use sha1::{Digest, Sha1};

use super::codec;
use super::contents::FileContents;
use super::error::ReadError;
use super::file::SegmentFile;
use crate::pg::PAGE_SIZE;

pub(super) struct FilePages {
    contents: FileContents,
    /// The offsets still to be delivered.
    unread: Range<u64>,
    segment_size: u64,
    is_partial: bool,
    checksum: Option<(Sha1, [u8; 20])>,
    /// How the file ended. This is held back until the pages before it have been delivered.
    ending: Option<Result<(), ReadError>>,
}

impl FilePages {
    /// The checksum in the file's name is checked if `checks_name` and `range` is all of it.
    pub(super) fn new(
        file: &SegmentFile,
        contents: FileContents,
        range: Range<u64>,
        segment_size: u64,
        checks_name: bool,
    ) -> Self {
        let sha1 = file.stored.suffixes.sha1.filter(|_| checks_name && range.start == 0);
        let mut pages = Self {
            contents,
            unread: range.clone(),
            segment_size,
            is_partial: file.is_partial(),
            checksum: sha1.map(|expected| (Sha1::new(), expected)),
            ending: None,
        };
        pages.ending = match pages.contents.skip(range.start) {
            Ok(len) if len == range.start => None,
            Ok(len) => Some(pages.check_early_end(len, Ok(()))),
            Err(error) => Some(pages.check_early_end(0, Err(error))),
        };
        pages
    }

    /// Fills `buffer`, a whole number of pages, as far as it can. Returns 0 at the end.
    pub(super) fn read(&mut self, buffer: &mut [u8]) -> Result<usize, ReadError> {
        let mut len = 0;
        if self.ending.is_none() {
            let wanted = (self.unread.end - self.unread.start).min(buffer.len() as u64) as usize;
            len = self.fill(&mut buffer[..wanted]);
        }
        if len == 0 {
            self.ending.replace(Ok(())).transpose()?;
        }
        Ok(len)
    }

    fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let (len, outcome) = codec::fill(&mut self.contents, buffer);
        self.unread.start += len as u64;
        if let Some((hasher, _)) = &mut self.checksum {
            hasher.update(&buffer[..len]);
        }
        if len == buffer.len() {
            if self.unread.start == self.segment_size {
                self.ending = Some(self.check_end());
            }
            return len;
        }
        let ending = self.ending.insert(self.check_early_end(self.unread.start, outcome));
        if ending.is_err() {
            return len - len % PAGE_SIZE;
        }
        let padded_len = len.next_multiple_of(PAGE_SIZE);
        buffer[len..padded_len].fill(0);
        padded_len
    }

    fn check_early_end(&self, len: u64, outcome: Result<(), ReadError>) -> Result<(), ReadError> {
        match outcome {
            Ok(()) | Err(ReadError::Unfinished(_)) if self.is_partial => Ok(()),
            Ok(()) => Err(ReadError::TooShort { len, expected: self.segment_size }),
            Err(error) => Err(error.at(len)),
        }
    }

    /// Asking for one more byte makes a decoder check its trailer, and finds a file that is too long
    /// without unpacking the rest.
    fn check_end(&mut self) -> Result<(), ReadError> {
        match codec::fill(&mut self.contents, &mut [0]) {
            (0, Ok(())) => {}
            (0, Err(ReadError::Unfinished(_))) if self.is_partial => {}
            (0, Err(error)) => return Err(error),
            _ => return Err(ReadError::TooLong(self.segment_size)),
        }
        let Some((hasher, expected)) = self.checksum.take() else { return Ok(()) };
        let found = hasher.finalize().into();
        if found == expected { Ok(()) } else { Err(ReadError::Checksum(found)) }
    }
}
