//! A file that was found, in a folder or in a tar, and the way to its unpacked contents.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Cursor, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use rustix::fs::{Mode, OFlags};

use super::codec::{self, Codec, SIGNATURE_LEN, Stream};
use super::error::{ReadError, shown};
use super::name::{SegmentName, Suffixes};
use super::tar_stream::Member;
use crate::pg::quote;

/// What a folder's layout says about the segments in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// Only an archiver writes here, and only finished segments.
    Archive,
    Unknown,
    /// A server may be writing and recycling files here.
    PgWal,
}

/// A folder, or a tar file.
#[derive(Debug)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) role: Role,
    /// The same number for all the folders of one archive, which one cluster should have filled.
    pub(super) shelf: usize,
}

#[derive(Debug)]
pub(super) struct StoredFile {
    pub(super) folder: Arc<Folder>,
    /// Its name in the folder, or its whole path in the tar.
    pub(super) file_name: Box<OsStr>,
    pub(super) suffixes: Suffixes,
    pub(super) member: Option<Box<Member>>,
}

impl StoredFile {
    pub(super) fn path(&self) -> PathBuf {
        match self.member {
            Some(_) => self.folder.path.clone(),
            None => self.folder.path.join(&*self.file_name),
        }
    }

    pub(super) fn location(&self) -> String {
        let path = shown(&self.path());
        match self.member {
            Some(_) => format!("{path}:{}", quote::terminal(&self.file_name.to_string_lossy())),
            None => path,
        }
    }

    /// Whether two of the paths given led to this one file.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let is_in_folder = self.member.is_none() && other.member.is_none();
        is_in_folder && self.folder.shelf == other.folder.shelf && self.file_name == other.file_name
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.path().metadata().and_then(|metadata| metadata.modified()).ok()
    }

    /// `is_plain` recognises the start of a file of this kind that is not compressed.
    pub(super) fn open(&self, is_plain: fn(&[u8]) -> bool) -> Result<Contents, ReadError> {
        let stored = match &self.member {
            Some(member) => member.open()?,
            None => Contents::Plain(self.open_in_folder()?),
        };
        stored.unpack(self.suffixes, is_plain)
    }

    fn open_in_folder(&self) -> Result<Extent, ReadError> {
        let path = self.path();
        match Extent::open(&path) {
            // pg_receivewal drops the suffix when it finishes a segment.
            Err(ReadError::Vanished) if path.extension() == Some("partial".as_ref()) => {
                Extent::open(&path.with_extension(""))
            }
            opened => opened,
        }
    }
}

/// One copy of a segment.
#[derive(Debug)]
pub(super) struct SegmentFile {
    pub(super) name: SegmentName,
    pub(super) stored: StoredFile,
}

impl SegmentFile {
    pub(super) fn is_partial(&self) -> bool {
        self.stored.suffixes.is_partial
    }

    pub(super) fn is_in_pg_wal(&self) -> bool {
        self.stored.folder.role == Role::PgWal
    }

    pub(super) fn is_live(&self) -> bool {
        self.is_partial() || self.is_in_pg_wal()
    }

    pub(super) fn is_sealed(&self) -> bool {
        let is_archived =
            self.stored.folder.role == Role::Archive || self.stored.suffixes.sha1.is_some();
        is_archived && !self.is_live()
    }
}

/// A stretch of a regular file, read by position.
pub(super) struct Extent {
    pub(super) file: File,
    pub(super) offset: u64,
    pub(super) len: u64,
}

impl Extent {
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

impl Read for Extent {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let wanted = self.len.min(buffer.len() as u64) as usize;
        let len = self.file.read_at(&mut buffer[..wanted], self.offset)?;
        self.skip(len as u64);
        Ok(len)
    }
}

pub(super) enum Contents {
    Plain(Extent),
    /// Can be read only from front to back.
    Stream(Stream),
}

impl Contents {
    pub(super) fn unpack(
        mut self,
        suffixes: Suffixes,
        is_plain: fn(&[u8]) -> bool,
    ) -> Result<Self, ReadError> {
        let head = self.peek(SIGNATURE_LEN)?;
        match Codec::detect(&head, suffixes, is_plain)? {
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

impl Read for Contents {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Plain(extent) => extent.read(buffer),
            Self::Stream(stream) => stream.read(buffer),
        }
    }
}
