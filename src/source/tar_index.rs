//! One pass over a tar file, from one member to the next.
//!
//! Headers are walked here, and only their fields are read by the `tar` crate, because its own
//! iterator neither bounds the size of extension records nor tells where sparse data lies.

use std::ffi::OsStr;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use tar::{EntryType, GnuExtSparseHeader, GnuSparseHeader, PaxExtensions};

use super::codec;
use super::contents::FileContents;
use super::error::ReadError;
use super::sparse::Holes;

const BLOCK_LEN: usize = 512;
/// For a long name, or a member's PAX records.
const MAX_EXTENSION_LEN: u64 = 4 << 20;
/// A segment of 1 GiB in which every other page is a hole has this many stretches of data.
const MAX_SPARSE_RUNS: usize = 1 << 16;
/// Writers pad a tar to a whole record, which is 10 KiB by default.
const MAX_PADDING: u64 = 16 << 20;

const CUT_SHORT: ReadError = ReadError::Tar("it is cut short");
const BAD_HEADER: ReadError = ReadError::Tar("a member's header is damaged");
const BAD_SPARSE_MAP: ReadError = ReadError::Tar("a sparse member's map is damaged");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MemberKind {
    File,
    Folder,
    /// A link or a device.
    Other,
}

pub(super) struct Member {
    pub(super) path: PathBuf,
    pub(super) kind: MemberKind,
    /// Where its bytes lie in the unpacked tar.
    pub(super) stored: Range<u64>,
    pub(super) holes: Option<Arc<Holes>>,
}

impl Member {
    pub(super) fn stored_len(&self) -> u64 {
        self.stored.end - self.stored.start
    }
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
}

fn decimal(digits: &[u8]) -> Result<u64, ReadError> {
    str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()).ok_or(BAD_HEADER)
}

pub(super) struct TarReader {
    contents: FileContents,
    position: u64,
    /// Where the data of the last member ends.
    member_end: u64,
}

impl TarReader {
    pub(super) fn recognises(contents: &mut FileContents) -> Result<bool, ReadError> {
        let first = contents.peek(BLOCK_LEN)?;
        Ok(first.len() == BLOCK_LEN && has_valid_checksum(tar::Header::from_byte_slice(&first)))
    }

    pub(super) fn new(contents: FileContents) -> Self {
        Self { contents, position: 0, member_end: 0 }
    }

    pub(super) fn position(&self) -> u64 {
        self.position
    }

    pub(super) fn next_member(&mut self) -> Result<Option<Member>, ReadError> {
        self.skip_to_block(self.member_end)?;
        let mut extensions = Extensions::default();
        while let Some(header) = self.header()? {
            let len = header.entry_size().map_err(|_| BAD_HEADER)?;
            match header.entry_type() {
                EntryType::XHeader => extensions.add_pax(&self.extension(len)?)?,
                EntryType::GNULongName => {
                    let name = self.extension(len)?;
                    extensions.path = name.split(|&byte| byte == 0).next().map(<[u8]>::to_vec);
                }
                _ => return self.member(&header, len, extensions).map(Some),
            }
        }
        Ok(None)
    }

    /// The stored bytes of a member that the reader has not passed.
    pub(super) fn data(&mut self, member: &Member) -> Result<impl Read + use<'_>, ReadError> {
        self.skip_to_block(member.stored.start)?;
        Ok(MemberData { reader: self, end: member.stored.end })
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

    /// Reads up to the start of a member's data.
    fn member(
        &mut self,
        header: &tar::Header,
        len: u64,
        mut extensions: Extensions,
    ) -> Result<Member, ReadError> {
        let kind = match header.entry_type() {
            EntryType::Regular | EntryType::Continuous => MemberKind::File,
            EntryType::GNUSparse => {
                self.read_gnu_map(header, &mut extensions)?;
                MemberKind::File
            }
            EntryType::Directory => MemberKind::Folder,
            _ => MemberKind::Other,
        };
        let end = self.position.checked_add(extensions.stored_len.unwrap_or(len));
        self.member_end = end.ok_or(BAD_HEADER)?;
        if extensions.is_map_in_data {
            self.read_pax_map(&mut extensions)?;
        }
        let Extensions { path, sparse_path, sparse_len, sparse_map, .. } = extensions;
        let stored_len = self.member_end.checked_sub(self.position).ok_or(BAD_SPARSE_MAP)?;
        let holes = |len| Holes::new(&sparse_map, len, stored_len).ok_or(BAD_SPARSE_MAP);
        let path = sparse_path.or(path).unwrap_or_else(|| header.path_bytes().into());
        Ok(Member {
            path: OsStr::from_bytes(&path).into(),
            kind,
            stored: self.position..self.member_end,
            holes: sparse_len.map(holes).transpose()?.map(Arc::new),
        })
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

struct MemberData<'a> {
    reader: &'a mut TarReader,
    end: u64,
}

impl Read for MemberData<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.end - self.reader.position).min(buffer.len() as u64) as usize;
        self.reader.read_exact(&mut buffer[..len])?;
        Ok(len)
    }
}
