//! Delivering part of a segment a chunk at a time, so that memory does not grow with its size.

use std::ops::Range;

use memmap2::{Mmap, MmapOptions};

use super::contents::FileExtent;
use super::copies::Copies;
use super::error::ReadError;
use super::pages::FilePages;
use crate::pg::PAGE_SIZE;

/// Often only a segment's first page is wanted, to finish a record or to learn a time.
const FIRST_CHUNK_LEN: usize = 2 * PAGE_SIZE;
/// Small enough to be parsed while it is still in the CPU's cache.
const CHUNK_LEN: usize = 256 << 10;
/// Holds a task's range, and the pages after it that finish its last record.
const WINDOW_LEN: u64 = 5 << 20;
/// Less than this is cheaper to copy than to map and unmap.
pub(super) const SHORTEST_MAPPED: u64 = 1 << 20;

pub(crate) struct SegmentReader(ReadMethod);

enum ReadMethod {
    Mapped { extent: FileExtent, unread: Range<u64>, window: Mmap, is_delivered: bool },
    Buffered { input: PageInput, buffer: Vec<u8>, len: usize },
}

pub(super) enum PageInput {
    One(Box<FilePages>),
    Several(Copies),
}

impl SegmentReader {
    pub(super) fn buffered(input: PageInput) -> Self {
        Self(ReadMethod::Buffered { input, buffer: Vec::new(), len: 0 })
    }

    /// Hands the extent back if it cannot be mapped.
    pub(super) fn mapped(extent: FileExtent, mut unread: Range<u64>) -> Result<Self, FileExtent> {
        match map_window(&extent, &mut unread) {
            Ok(window) => {
                Ok(Self(ReadMethod::Mapped { extent, unread, window, is_delivered: false }))
            }
            Err(_) => Err(extent),
        }
    }

    /// Loads the next chunk. Returns false at the end of the range, or of a partial segment.
    pub(crate) fn advance(&mut self) -> Result<bool, ReadError> {
        match &mut self.0 {
            ReadMethod::Mapped { extent, unread, window, is_delivered } => {
                if std::mem::replace(is_delivered, true) {
                    if unread.is_empty() {
                        return Ok(false);
                    }
                    *window = map_window(extent, unread)?;
                }
                Ok(true)
            }
            ReadMethod::Buffered { input, buffer, len } => {
                if buffer.len() < CHUNK_LEN {
                    *buffer = vec![0; if buffer.is_empty() { FIRST_CHUNK_LEN } else { CHUNK_LEN }];
                }
                *len = match input {
                    PageInput::One(pages) => pages.read(buffer)?,
                    PageInput::Several(copies) => copies.read(buffer)?,
                };
                Ok(*len > 0)
            }
        }
    }

    /// One or more whole pages, after [`Self::advance`] has returned true.
    #[inline]
    pub(crate) fn chunk(&self) -> &[u8] {
        match &self.0 {
            ReadMethod::Mapped { window, .. } => window,
            ReadMethod::Buffered { buffer, len, .. } => &buffer[..*len],
        }
    }
}

#[expect(unsafe_code, reason = "mapping a file saves copying every byte of it")]
fn map_window(extent: &FileExtent, unread: &mut Range<u64>) -> std::io::Result<Mmap> {
    let end = (unread.start + WINDOW_LEN).min(unread.end);
    let (file, offset) = extent.on_disk().ok_or(std::io::ErrorKind::Unsupported)?;
    let mut options = MmapOptions::new();
    options.offset(offset + unread.start).len((end - unread.start) as usize);
    // SAFETY: the file must not change while it is mapped. Only segments outside a pg_wal that are
    // not partial and have their full size get here, and PostgreSQL and its archivers never write
    // to those again. `--no-mmap` is for storage where that does not hold.
    let window = unsafe { options.map(file) }?;
    unread.start = end;
    Ok(window)
}
