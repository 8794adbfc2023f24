//! Reading the fields of PostgreSQL's little-endian structs, one after another.

use nom::Parser;
use nom::bytes::complete::{take, take_till};
use nom::number::complete::{le_i16, le_i32, le_i64, le_u8, le_u16, le_u32, le_u64};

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
    ($($name:ident: $type:ty = $parser:expr;)*) => {$(
        #[inline]
        pub(crate) fn $name(&mut self) -> Result<$type, Malformed> {
            self.parse($parser)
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

    #[inline]
    fn parse<T>(
        &mut self,
        mut parser: impl Parser<&'a [u8], Output = T, Error = ()>,
    ) -> Result<T, Malformed> {
        let (rest, value) = parser.parse_complete(self.rest).map_err(|_| Malformed::TOO_SHORT)?;
        self.rest = rest;
        Ok(value)
    }

    numbers! {
        u8: u8 = le_u8;
        u16: u16 = le_u16;
        u32: u32 = le_u32;
        u64: u64 = le_u64;
        i16: i16 = le_i16;
        i32: i32 = le_i32;
        i64: i64 = le_i64;
        bool: bool = le_u8.map(|byte| byte != 0);
        oid: Oid = le_u32.map(Oid);
        xid: Xid = le_u32.map(Xid);
        lsn: Lsn = le_u64.map(Lsn);
        timestamp: Timestamp = le_i64.map(Timestamp);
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
        self.parse(take(len))
    }

    /// A NUL-terminated string, without its terminator.
    pub(crate) fn c_string(&mut self) -> Result<&'a [u8], Malformed> {
        self.parse((take_till(|byte| byte == 0), le_u8).map(|(text, _)| text))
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
