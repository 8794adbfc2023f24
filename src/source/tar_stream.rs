//! Reading one member of a tar file, from any thread.
//!
//! A tar that is compressed as a whole can be read only from its start. So a reader that is done
//! parks its decoder, and the next takes the one nearest before its own member. Members that are
//! read in the order they are stored then cost one pass for each worker, and no temporary file.

use std::collections::VecDeque;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::codec::ByteStream;
use super::contents::{FileContents, FileExtent};
use super::error::ReadError;
use super::header::SegmentHeader;
use super::name::Suffixes;

const MAX_PARKED_DECODERS: usize = 6;
/// A worker looks into the next segment to finish its last record. If it reads no more than this,
/// its decoder can still serve that segment from the start.
const MAX_REPLAY_LEN: usize = 1 << 20;

pub(super) struct Tar {
    path: PathBuf,
    /// The one used longest ago comes first.
    parked: Mutex<VecDeque<TarCursor>>,
}

impl std::fmt::Debug for Tar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.path.fmt(f)
    }
}

struct TarCursor {
    contents: FileContents,
    position: u64,
    /// The bytes just before `position`.
    replay: Vec<u8>,
}

impl TarCursor {
    fn earliest(&self) -> u64 {
        self.position - self.replay.len() as u64
    }
}

impl Tar {
    pub(super) fn new(path: &Path) -> Self {
        Self { path: path.to_owned(), parked: Mutex::default() }
    }

    pub(super) fn open(&self) -> Result<FileContents, ReadError> {
        let suffixes = self.path.extension().and_then(|word| Suffixes::parse(word.as_bytes()));
        // A plain tar starts with a member's name, padded with zeros.
        let is_plain = |head: &[u8]| head.iter().all(|&byte| byte == 0 || byte.is_ascii_graphic());
        FileContents::Plain(FileExtent::open(&self.path)?)
            .unpack(suffixes.unwrap_or_default(), is_plain)
    }

    fn parked(&self) -> MutexGuard<'_, VecDeque<TarCursor>> {
        self.parked.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_decoder_before(&self, position: u64) -> Option<TarCursor> {
        let mut parked = self.parked();
        let usable = parked.iter().enumerate().filter(|(_, found)| found.earliest() <= position);
        let (nearest, _) = usable.max_by_key(|(_, found)| found.position)?;
        parked.remove(nearest)
    }

    fn park(&self, decoder: TarCursor) {
        let mut parked = self.parked();
        if parked.len() == MAX_PARKED_DECODERS {
            parked.pop_front();
        }
        parked.push_back(decoder);
    }
}

/// The shape of a sparse member. Only its data is stored, and the rest reads as zeros.
#[derive(Clone, Debug)]
pub(super) struct Holes {
    pub(super) data: VecDeque<Range<u64>>,
    pub(super) len: u64,
}

#[derive(Debug)]
pub(super) struct Member {
    pub(super) tar: Arc<Tar>,
    /// Where its bytes lie in the unpacked tar.
    pub(super) stored: Range<u64>,
    pub(super) holes: Option<Holes>,
    /// Whether the tar is compressed as a whole.
    pub(super) is_in_a_stream: bool,
    /// What a segment starts with, if that was noted in passing.
    pub(super) header: Option<Option<SegmentHeader>>,
    /// All of a history file, if it was kept in passing.
    pub(super) whole: Option<Arc<[u8]>>,
}

impl Member {
    pub(super) fn open(&self) -> Result<FileContents, ReadError> {
        if let Some(whole) = &self.whole {
            let stored = io::Cursor::new(Arc::clone(whole));
            return Ok(FileContents::Stream(self.fill_holes(Box::new(stored))));
        }
        let Range { start, end } = self.stored;
        let mut decoder = match self.tar.take_decoder_before(start) {
            Some(decoder) => decoder,
            None => TarCursor { contents: self.tar.open()?, position: 0, replay: Vec::new() },
        };
        let stored: ByteStream = match decoder.contents {
            FileContents::Plain(FileExtent { file, .. }) => {
                let extent = FileExtent { file, offset: start, len: end - start };
                if self.holes.is_none() {
                    return Ok(FileContents::Plain(extent));
                }
                Box::new(extent)
            }
            FileContents::Stream(_) => {
                if start >= decoder.position {
                    decoder.replay.clear();
                    decoder.contents.skip(start - decoder.position)?;
                    decoder.position = start;
                }
                let tar = Arc::clone(&self.tar);
                Box::new(MemberStream { tar, decoder: Some(decoder), unread: start..end })
            }
        };
        Ok(FileContents::Stream(self.fill_holes(stored)))
    }

    pub(super) fn fill_holes(&self, stored: ByteStream) -> ByteStream {
        match self.holes.clone() {
            Some(holes) => Box::new(SparseStream { stored, holes, position: 0 }),
            None => stored,
        }
    }
}

struct MemberStream {
    tar: Arc<Tar>,
    /// `None` once it has failed.
    decoder: Option<TarCursor>,
    unread: Range<u64>,
}

impl Read for MemberStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(decoder) = &mut self.decoder else { return Ok(0) };
        let wanted = (self.unread.end - self.unread.start).min(buffer.len() as u64) as usize;
        let buffer = &mut buffer[..wanted];
        let len = if self.unread.start < decoder.position {
            (&decoder.replay[(self.unread.start - decoder.earliest()) as usize..]).read(buffer)?
        } else if wanted == 0 {
            0
        } else {
            match decoder.contents.read(buffer) {
                Ok(len) => {
                    decoder.position += len as u64;
                    decoder.remember(&buffer[..len]);
                    len
                }
                Err(error) => {
                    self.decoder = None;
                    return Err(error);
                }
            }
        };
        self.unread.start += len as u64;
        Ok(len)
    }
}

impl TarCursor {
    fn remember(&mut self, bytes: &[u8]) {
        if self.replay.len() + bytes.len() <= MAX_REPLAY_LEN {
            self.replay.extend_from_slice(bytes);
        } else {
            self.replay.clear();
        }
    }
}

impl Drop for MemberStream {
    fn drop(&mut self) {
        if let Some(decoder) = self.decoder.take() {
            self.tar.park(decoder);
        }
    }
}

struct SparseStream {
    stored: ByteStream,
    holes: Holes,
    position: u64,
}

impl Read for SparseStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Holes { data, len } = &mut self.holes;
        while data.pop_front_if(|run| run.end <= self.position).is_some() {}
        let next = data.front().cloned().unwrap_or(*len..*len);
        let len = if self.position < next.start {
            io::repeat(0).take(next.start - self.position).read(buffer)?
        } else {
            self.stored.by_ref().take(next.end - self.position).read(buffer)?
        };
        self.position += len as u64;
        Ok(len)
    }
}
