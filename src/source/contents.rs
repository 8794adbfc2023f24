//! A file's bytes, as they are stored or unpacked.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use rustix::fs::{Mode, OFlags};

use super::codec::{self, ByteStream, Codec, SIGNATURE_LEN};
use super::error::ReadError;
use super::name::Suffixes;

/// Bytes that can be read at any position, by any thread.
pub(super) trait Medium: Send + Sync {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize>;

    /// The file that it is, for mapping.
    fn as_file(&self) -> Option<&File> {
        None
    }
}

impl Medium for File {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        FileExt::read_at(self, buffer, offset)
    }

    fn as_file(&self) -> Option<&File> {
        Some(self)
    }
}

/// A stretch of a file, wherever that is kept.
pub(crate) struct FileExtent {
    medium: Arc<dyn Medium>,
    offset: u64,
    len: u64,
}

impl FileExtent {
    pub(super) fn new(medium: Arc<dyn Medium>, len: u64) -> Self {
        Self { medium, offset: 0, len }
    }

    /// All that `file` holds now.
    pub(crate) fn of_file(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self::new(Arc::new(file), len))
    }

    pub(super) fn open(path: &Path) -> Result<Self, ReadError> {
        // Without NONBLOCK, opening a named pipe would wait for a writer.
        let flags = OFlags::RDONLY | OFlags::CLOEXEC | OFlags::NONBLOCK;
        let file = match rustix::fs::open(path, flags, Mode::empty()) {
            Ok(descriptor) => File::from(descriptor),
            Err(rustix::io::Errno::NOENT) if !path.is_symlink() => return Err(ReadError::Vanished),
            Err(errno) => return Err(ReadError::Io(errno.into())),
        };
        let metadata = file.metadata()?;
        if !metadata.is_file() {
            return Err(ReadError::NotAFile);
        }
        Ok(Self::new(Arc::new(file), metadata.len()))
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// As much of `range` as it has.
    pub(super) fn part(&self, range: Range<u64>) -> Self {
        let [start, end] = [range.start, range.end].map(|offset| offset.min(self.len));
        Self { medium: Arc::clone(&self.medium), offset: self.offset + start, len: end - start }
    }

    /// The file on disk that holds it, and where in that it starts.
    pub(super) fn on_disk(&self) -> Option<(&File, u64)> {
        Some((self.medium.as_file()?, self.offset))
    }

    /// Returns false if the bytes end before `buffer` is full.
    pub(crate) fn fill_at(&self, mut buffer: &mut [u8], mut offset: u64) -> io::Result<bool> {
        if offset + buffer.len() as u64 > self.len {
            return Ok(false);
        }
        while !buffer.is_empty() {
            match self.medium.read_at(buffer, self.offset + offset) {
                Ok(0) => return Ok(false),
                Ok(len) => (buffer, offset) = (&mut buffer[len..], offset + len as u64),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(true)
    }

    /// Returns how many bytes there were to skip.
    fn skip(&mut self, len: u64) -> u64 {
        let len = len.min(self.len);
        self.offset += len;
        self.len -= len;
        len
    }
}

impl Read for FileExtent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.min(buffer.len() as u64) as usize;
        if wanted == 0 {
            return Ok(0);
        }
        let len = self.medium.read_at(&mut buffer[..wanted], self.offset)?;
        self.skip(len as u64);
        Ok(len)
    }
}

pub(super) enum FileContents {
    Plain(FileExtent),
    /// Can be read only from front to back.
    Stream(ByteStream),
}

impl FileContents {
    pub(super) fn unpack(
        mut self,
        suffixes: Suffixes,
        is_plain: fn(&[u8]) -> bool,
    ) -> Result<Self, ReadError> {
        let head = self.peek(SIGNATURE_LEN)?;
        match Codec::detect(&head, suffixes.codec, suffixes.is_encrypted, is_plain)? {
            Some(codec) => codec.unpack(Box::new(self)).map(Self::Stream),
            None => Ok(self),
        }
    }

    /// The next `len` bytes, or all there are, left in place to be read again.
    pub(super) fn peek(&mut self, len: usize) -> Result<Vec<u8>, ReadError> {
        let mut head = vec![0; len];
        let (len, outcome) = codec::fill(self, &mut head);
        outcome?;
        head.truncate(len);
        match self {
            Self::Plain(extent) => {
                extent.offset -= len as u64;
                extent.len += len as u64;
            }
            Self::Stream(stream) => {
                let rest = std::mem::replace(stream, Box::new(io::empty()));
                *stream = Box::new(Cursor::new(head.clone()).chain(rest));
            }
        }
        Ok(head)
    }

    /// Returns how many bytes there were to skip.
    pub(super) fn skip(&mut self, len: u64) -> Result<u64, ReadError> {
        const BUFFER_LEN: u64 = 128 << 10;
        match self {
            Self::Plain(extent) => Ok(extent.skip(len)),
            Self::Stream(stream) => {
                let capacity = len.min(BUFFER_LEN) as usize;
                let mut skipped = io::BufReader::with_capacity(capacity, stream.take(len));
                Ok(io::copy(&mut skipped, &mut io::sink())?)
            }
        }
    }
}

impl Read for FileContents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(extent) => extent.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}
