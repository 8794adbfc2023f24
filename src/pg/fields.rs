//! Reading the fields of PostgreSQL's little-endian structs, one after another.

use super::ids::{BlockNumber, FileNode, Oid, Tid};
use super::lsn::Lsn;
use super::timestamp::Timestamp;
use super::xid::Xid;

/// Bytes that do not have the layout they claim. The caller adds the file and the LSN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub(crate) struct Malformed(pub(crate) &'static str);

impl Malformed {
    pub(crate) const TOO_SHORT: Self = Self("the data ends in the middle of a field");
}

/// A cursor whose every read is bounds-checked.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fields<'a> {
    rest: &'a [u8],
    total_len: usize,
}

macro_rules! numbers {
    ($($name:ident: $type:ty = $from_bytes:expr;)*) => {$(
        #[inline(always)]
        pub(crate) fn $name(&mut self) -> Result<$type, Malformed> {
            self.array().map($from_bytes)
        }
    )*};
}

impl<'a> Fields<'a> {
    #[inline]
    pub(crate) fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, total_len: bytes.len() }
    }

    /// A cursor `offset` bytes into `bytes`.
    #[inline]
    pub(crate) fn at(bytes: &'a [u8], offset: usize) -> Result<Self, Malformed> {
        let mut fields = Self::new(bytes);
        fields.skip(offset)?;
        Ok(fields)
    }

    #[inline(always)]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Malformed> {
        let (array, rest) = self.rest.split_first_chunk().ok_or(Malformed::TOO_SHORT)?;
        self.rest = rest;
        Ok(*array)
    }

    numbers! {
        u8: u8 = u8::from_le_bytes;
        u16: u16 = u16::from_le_bytes;
        u32: u32 = u32::from_le_bytes;
        u64: u64 = u64::from_le_bytes;
        i16: i16 = i16::from_le_bytes;
        i32: i32 = i32::from_le_bytes;
        i64: i64 = i64::from_le_bytes;
        bool: bool = |[byte]| byte != 0;
        oid: Oid = |bytes| Oid(u32::from_le_bytes(bytes));
        xid: Xid = |bytes| Xid(u32::from_le_bytes(bytes));
        lsn: Lsn = |bytes| Lsn(u64::from_le_bytes(bytes));
        timestamp: Timestamp = |bytes| Timestamp(i64::from_le_bytes(bytes));
    }

    #[inline]
    pub(crate) fn file_node(&mut self) -> Result<FileNode, Malformed> {
        Ok(FileNode { tablespace: self.oid()?, database: self.oid()?, number: self.oid()? })
    }

    /// An `ItemPointerData`, whose block number is stored as two halves, the high one first.
    pub(crate) fn tid(&mut self) -> Result<Tid, Malformed> {
        let block = u32::from(self.u16()?) << 16 | u32::from(self.u16()?);
        Ok(Tid { block: BlockNumber(block), offset: self.u16()? })
    }

    #[inline]
    pub(crate) fn bytes(&mut self, len: usize) -> Result<&'a [u8], Malformed> {
        self.rest.split_off(..len).ok_or(Malformed::TOO_SHORT)
    }

    /// A NUL-terminated string, without its terminator.
    pub(crate) fn c_string(&mut self) -> Result<&'a [u8], Malformed> {
        let len = memchr::memchr(0, self.rest).ok_or(Malformed::TOO_SHORT)?;
        Ok(&self.bytes(len + 1)?[..len])
    }

    /// A `NameData`: 64 bytes, padded with NULs.
    pub(crate) fn name(&mut self) -> Result<&'a [u8], Malformed> {
        Self::new(self.bytes(64)?).c_string()
    }

    #[inline]
    pub(crate) fn skip(&mut self, len: usize) -> Result<(), Malformed> {
        self.bytes(len).map(drop)
    }

    /// Skips padding up to a multiple of `alignment`, counted from the start of the bytes.
    #[inline]
    pub(crate) fn align(&mut self, alignment: usize) -> Result<(), Malformed> {
        let offset = self.total_len - self.rest.len();
        self.skip(offset.next_multiple_of(alignment) - offset)
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a [u8] {
        self.rest
    }
}
