//! One pass over a tar file, to note where its segments and history files lie.
//!
//! Headers are walked here, and only their fields are read by the `tar` crate, because its own
//! iterator neither bounds the size of extension records nor tells where sparse data lies.

use std::ffi::OsStr;
use std::io::Read;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, PaxExtensions};

use super::codec;
use super::contents::FileContents;
use super::error::{Error, ReadError, shown};
use super::header::{SegmentHeader, is_plain_segment};
use super::name::FileName;
use super::tar_stream::{Holes, Member, Tar};

const BLOCK_LEN: usize = 512;
/// For a long name, or a member's PAX records.
const MAX_EXTENSION_LEN: u64 = 4 << 20;
/// A segment of 1 GiB in which every other page is a hole has this many stretches of data.
const MAX_SPARSE_RUNS: usize = 1 << 16;
const MAX_MEMBERS: usize = 1 << 20;
/// Writers pad a tar to a whole record, which is 10 KiB by default.
const MAX_PADDING: u64 = 16 << 20;
/// Enough of a member to find its first page in, unless bzip2 or lz4 made one large block of it.
const HEAD_LEN: usize = 128 << 10;
/// Below this, members out of order cost too little to mention.
const SLOW_TAR_LEN: u64 = 256 << 20;

const CUT_SHORT: ReadError = ReadError::Tar("it is cut short");
const BAD_HEADER: ReadError = ReadError::Tar("a member's header is damaged");
const BAD_SPARSE_MAP: ReadError = ReadError::Tar("a sparse member's map is damaged");

pub(super) struct TarEntry {
    pub(super) path: PathBuf,
    pub(super) name: FileName,
    pub(super) member: Member,
}

pub(super) struct TarIndex {
    pub(super) entries: Vec<TarEntry>,
    /// The unpacked length, if the tar is compressed as a whole.
    stream_len: Option<u64>,
}

impl TarIndex {
    pub(super) fn is_slow_to_read(&self) -> bool {
        let segments = self.entries.iter().filter_map(|entry| match entry.name {
            FileName::Segment(name, _) => Some(name),
            FileName::History(..) | FileName::BackupLabel(..) => None,
        });
        self.stream_len.is_some_and(|len| len >= SLOW_TAR_LEN) && !segments.is_sorted()
    }
}

/// `None` if the file is not a tar.
pub(super) fn read(path: &Path) -> Result<Option<TarIndex>, Error> {
    let unreadable = |cause| Error::File { file: shown(path), cause };
    let tar = Arc::new(Tar::new(path));
    let mut contents = tar.open().map_err(unreadable)?;
    let first = contents.peek(BLOCK_LEN).map_err(unreadable)?;
    if first.len() < BLOCK_LEN || !has_valid_checksum(tar::Header::from_byte_slice(&first)) {
        return Ok(None);
    }
    let index = Walker { tar, contents, position: 0 }.index();
    index.map(Some).map_err(|cause| Error::Tar { path: shown(path), cause })
}

fn has_valid_checksum(header: &tar::Header) -> bool {
    let mut expected = header.clone();
    expected.set_cksum();
    header.cksum().is_ok_and(|found| expected.cksum().is_ok_and(|sum| sum == found))
}

/// What extension records say about the member that follows them.
#[derive(Default)]
struct Extensions {
    path: Option<Vec<u8>>,
    stored_len: Option<u64>,
    sparse_path: Option<Vec<u8>>,
    sparse_len: Option<u64>,
    /// Offsets and lengths in turn.
    sparse_map: Vec<u64>,
    is_map_in_data: bool,
}

impl Extensions {
    fn add_pax(&mut self, records: &[u8]) -> Result<(), ReadError> {
        // The crate cannot split a value that holds a newline. No key wanted here has one.
        for record in PaxExtensions::new(records).flatten() {
            let value = record.value_bytes();
            match record.key_bytes() {
                b"path" => self.path = Some(value.to_vec()),
                b"size" => self.stored_len = Some(decimal(value)?),
                b"GNU.sparse.name" => self.sparse_path = Some(value.to_vec()),
                b"GNU.sparse.major" => self.is_map_in_data = value == b"1",
                b"GNU.sparse.size" | b"GNU.sparse.realsize" => {
                    self.sparse_len = Some(decimal(value)?);
                }
                b"GNU.sparse.map" | b"GNU.sparse.offset" | b"GNU.sparse.numbytes" => {
                    for number in value.split(|&byte| byte == b',') {
                        self.add_to_map(decimal(number)?)?;
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add_gnu_runs(&mut self, runs: &[GnuSparseHeader]) -> Result<(), ReadError> {
        for run in runs.iter().filter(|run| !run.is_empty()) {
            self.add_to_map(run.offset().map_err(|_| BAD_SPARSE_MAP)?)?;
            self.add_to_map(run.length().map_err(|_| BAD_SPARSE_MAP)?)?;
        }
        Ok(())
    }

    fn add_to_map(&mut self, number: u64) -> Result<(), ReadError> {
        self.sparse_map.push(number);
        if self.sparse_map.len() > 2 * MAX_SPARSE_RUNS { Err(BAD_SPARSE_MAP) } else { Ok(()) }
    }

    fn holes(&self, stored_len: u64) -> Result<Option<Holes>, ReadError> {
        let Some(len) = self.sparse_len else { return Ok(None) };
        let mut data = Vec::<Range<u64>>::new();
        for &[start, run_len] in self.sparse_map.as_chunks().0 {
            let end = start.checked_add(run_len).filter(|&end| end <= len).ok_or(BAD_SPARSE_MAP)?;
            if data.last().is_some_and(|last| start < last.end) {
                return Err(BAD_SPARSE_MAP);
            }
            data.push(start..end);
        }
        if data.iter().map(|run| run.end - run.start).sum::<u64>() != stored_len {
            return Err(BAD_SPARSE_MAP);
        }
        Ok(Some(Holes { data: data.into(), len }))
    }
}

fn decimal(digits: &[u8]) -> Result<u64, ReadError> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or(BAD_HEADER)
}

struct Walker {
    tar: Arc<Tar>,
    contents: FileContents,
    position: u64,
}

impl Walker {
    fn index(mut self) -> Result<TarIndex, ReadError> {
        let mut entries = Vec::new();
        let mut extensions = Extensions::default();
        while let Some(header) = self.header()? {
            let len = header.entry_size().map_err(|_| BAD_HEADER)?;
            match header.entry_type() {
                EntryType::XHeader => extensions.add_pax(&self.extension(len)?)?,
                EntryType::GNULongName => {
                    let name = self.extension(len)?;
                    extensions.path = name.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
                }
                _ => entries.extend(self.member(&header, len, std::mem::take(&mut extensions))?),
            }
            if entries.len() > MAX_MEMBERS {
                return Err(ReadError::Tar("it holds more than a million segments"));
            }
        }

        let stream_len = matches!(self.contents, FileContents::Stream(_)).then_some(self.position);
        Ok(TarIndex { entries, stream_len })
    }

    /// `None` at the end of the file. Zeros mark the end of a tar, but may also be a lost header or
    /// the joint between two tars, so they are read past. That reaches a stream's checksum too.
    fn header(&mut self) -> Result<Option<tar::Header>, ReadError> {
        let mut header = tar::Header::new_old();
        self.read_exact(header.as_mut_bytes())?;
        let padding_end = self.position + MAX_PADDING;
        while header.as_bytes() == &[0; BLOCK_LEN] {
            let (len, outcome) = codec::fill(&mut self.contents, header.as_mut_bytes());
            outcome?;
            self.position += len as u64;
            if len < BLOCK_LEN || self.position > padding_end {
                return Ok(None);
            }
        }
        if has_valid_checksum(&header) { Ok(Some(header)) } else { Err(BAD_HEADER) }
    }

    fn extension(&mut self, len: u64) -> Result<Vec<u8>, ReadError> {
        if len > MAX_EXTENSION_LEN {
            return Err(BAD_HEADER);
        }
        let mut bytes = vec![0; len as usize];
        self.read_exact(&mut bytes)?;
        self.skip_to_block(self.position)?;
        Ok(bytes)
    }

    /// Passes over a member, and returns it if it is part of the WAL.
    fn member(
        &mut self,
        header: &tar::Header,
        len: u64,
        mut extensions: Extensions,
    ) -> Result<Option<TarEntry>, ReadError> {
        let kind = header.entry_type();
        if kind == EntryType::GNUSparse {
            self.read_gnu_map(header, &mut extensions)?;
        }
        let end = self.position.checked_add(extensions.stored_len.unwrap_or(len));
        let end = end.ok_or(BAD_HEADER)?;
        let path = extensions.sparse_path.take().or(extensions.path.take());
        let path = PathBuf::from(OsStr::from_bytes(&path.unwrap_or(header.path_bytes().into())));
        let is_file = kind.is_file() || kind.is_contiguous() || kind.is_gnu_sparse();
        let name = path.file_name().and_then(|name| FileName::parse(name.as_bytes()));
        let entry = match name.filter(|_| is_file) {
            Some(name) => {
                Some(TarEntry { path, name, member: self.locate(name, end, extensions)? })
            }
            None => None,
        };
        self.skip_to_block(end)?;
        Ok(entry)
    }

    fn locate(
        &mut self,
        name: FileName,
        end: u64,
        mut extensions: Extensions,
    ) -> Result<Member, ReadError> {
        if extensions.is_map_in_data {
            self.read_pax_map(&mut extensions)?;
        }
        let len = end.checked_sub(self.position).ok_or(BAD_SPARSE_MAP)?;
        let mut member = Member {
            tar: Arc::clone(&self.tar),
            stored: self.position..end,
            holes: extensions.holes(len)?,
            is_in_a_stream: matches!(self.contents, FileContents::Stream(_)),
            header: None,
            whole: None,
        };
        // Coming back for a few bytes would mean unpacking all that precedes them again.
        if member.is_in_a_stream {
            let mut head = vec![0; len.min(HEAD_LEN as u64) as usize];
            self.read_exact(&mut head)?;
            match name {
                FileName::History(..) if head.len() as u64 == len => {
                    member.whole = Some(head.into())
                }
                FileName::History(..) | FileName::BackupLabel(..) => {}
                FileName::Segment(_, suffixes) => {
                    let head = member.fill_holes(Box::new(std::io::Cursor::new(head)));
                    let contents = FileContents::Stream(head).unpack(suffixes, is_plain_segment);
                    member.header =
                        contents.and_then(|mut head| SegmentHeader::peek(&mut head)).ok();
                }
            }
        }
        Ok(member)
    }

    /// The old GNU format: the map starts in the header and goes on in blocks after it.
    fn read_gnu_map(&mut self, header: &tar::Header, to: &mut Extensions) -> Result<(), ReadError> {
        let header = header.as_gnu().ok_or(BAD_HEADER)?;
        to.sparse_len = Some(header.real_size().map_err(|_| BAD_HEADER)?);
        to.add_gnu_runs(&header.sparse)?;
        let mut has_more = header.is_extended();
        while has_more {
            let mut block = GnuExtSparseHeader::new();
            self.read_exact(block.as_mut_bytes())?;
            to.add_gnu_runs(block.sparse())?;
            has_more = block.is_extended();
        }
        Ok(())
    }

    /// PAX 1.0: the data starts with a count and then the map, a number on each line.
    fn read_pax_map(&mut self, to: &mut Extensions) -> Result<(), ReadError> {
        for _ in 0..self.number_line()?.saturating_mul(2) {
            to.add_to_map(self.number_line()?)?;
        }
        self.skip_to_block(self.position)
    }

    fn number_line(&mut self) -> Result<u64, ReadError> {
        let mut line = [0; 21];
        for len in 0..line.len() {
            self.read_exact(&mut line[len..=len])?;
            if line[len] == b'\n' {
                return decimal(&line[..len]);
            }
        }
        Err(BAD_SPARSE_MAP)
    }

    fn read_exact(&mut self, buffer: &mut [u8]) -> Result<(), ReadError> {
        let (len, outcome) = codec::fill(self.contents.by_ref(), buffer);
        self.position += len as u64;
        outcome.and(if len == buffer.len() { Ok(()) } else { Err(CUT_SHORT) })
    }

    /// Skips to the first block boundary at or after `position`.
    fn skip_to_block(&mut self, position: u64) -> Result<(), ReadError> {
        let target = position.checked_next_multiple_of(BLOCK_LEN as u64).ok_or(BAD_HEADER)?;
        self.position += self.contents.skip(target - self.position)?;
        if self.position == target { Ok(()) } else { Err(CUT_SHORT) }
    }
}
