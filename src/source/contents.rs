//! A file's bytes, as they are stored or unpacked.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;

use rustix::fs::{Mode, OFlags};

use super::codec::{self, ByteStream, Codec, SIGNATURE_LEN};
use super::error::ReadError;
use super::name::Suffixes;

/// A stretch of a regular file, read by position.
pub(super) struct FileExtent {
    pub(super) file: File,
    pub(super) offset: u64,
    pub(super) len: u64,
}

impl FileExtent {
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
        Ok(Self { file, offset: 0, len: metadata.len() })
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
        let len = self.file.read_at(&mut buffer[..wanted], self.offset)?;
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
