//! Variable-length values: their headers, their compression and their TOAST pointers.
//!
//! ```text
//! 00000001 tag  raw size, stored size, value id, table    a TOAST pointer (tag 18)
//! LLLLLLL1      data                                      up to 127 bytes, header included
//! L{30}00       data                                      the usual four-byte header
//! L{30}10       MM S{30}, data                            compressed from S bytes by method M
//! ```

use std::borrow::Cow;

use super::fields::{Fields, Malformed};
use super::ids::Oid;
use super::pglz;

pub(super) const EXTERNAL_HEADER: u8 = 0x01;
const ON_DISK_TAG: u8 = 18;
const POINTER_LEN: usize = 18;
const SIZE_MASK: u32 = (1 << 30) - 1;
/// Each further byte of an LZ4 match length stands for at most this much output.
const LZ4_MAX_EXPANSION: usize = 255;

const BAD_LENGTH: Malformed = Malformed("a variable-length value has an impossible length");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Varlena<'a> {
    /// The contents, without the header.
    Inline(&'a [u8]),
    Compressed(Compressed<'a>),
    External(ToastPointer),
}

impl<'a> Varlena<'a> {
    /// Reads the value at the start of `bytes`.
    #[inline(always)]
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let value = bytes.get(..stored_len(bytes)?).ok_or(Malformed::TOO_SHORT)?;
        match value[0] {
            EXTERNAL_HEADER => ToastPointer::parse(&value[2..]).map(Self::External),
            first if first & 1 == 1 => Ok(Self::Inline(&value[1..])),
            first if first & 2 == 0 => Ok(Self::Inline(&value[4..])),
            _ => Compressed::parse(&value[4..]).map(Self::Compressed),
        }
    }
}

/// The size, header included, that the value at the start of `bytes` claims.
#[inline]
pub(crate) fn stored_len(bytes: &[u8]) -> Result<usize, Malformed> {
    match *bytes {
        [EXTERNAL_HEADER, ON_DISK_TAG, ..] => Ok(POINTER_LEN),
        [EXTERNAL_HEADER, ..] => Err(Malformed("a TOAST pointer has an unknown tag")),
        [first, ..] if first & 1 == 1 => Ok(usize::from(first >> 1)),
        [a, b, c, d, ..] => match u32::from_le_bytes([a, b, c, d]) >> 2 {
            ..4 => Err(BAD_LENGTH),
            len => Ok(len as usize),
        },
        _ => Err(Malformed::TOO_SHORT),
    }
}

/// A value's contents, decompressed if need be; `None` if they are in a TOAST table.
#[inline]
pub(crate) fn contents(bytes: &[u8]) -> Result<Option<Cow<'_, [u8]>>, Malformed> {
    Ok(match Varlena::parse(bytes)? {
        Varlena::Inline(data) => Some(Cow::Borrowed(data)),
        Varlena::Compressed(compressed) => Some(Cow::Owned(compressed.decompress()?)),
        Varlena::External(_) => None,
    })
}

/// Refuses a value that has grown to `len` bytes if the system would not grant the copies that
/// printing it takes. A few stored bytes can stand for a gigabyte, and a failed allocation aborts.
#[inline]
pub(crate) fn check_memory_for(len: usize) -> Result<(), Malformed> {
    const ALWAYS_FITS: usize = 1 << 20;
    const COPIES: usize = 6;
    if len > ALWAYS_FITS {
        let mut trial = Vec::<u8>::new();
        let granted = trial.try_reserve_exact(len.saturating_mul(COPIES));
        // An allocation that nothing uses may be optimised into one that succeeds.
        std::hint::black_box(&trial);
        granted.map_err(|_| Malformed("there is not enough memory for so large a value"))?;
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Compressed<'a> {
    method: u32,
    raw_len: usize,
    data: &'a [u8],
}

impl<'a> Compressed<'a> {
    /// Reads what follows the four-byte header, which is also what TOAST chunks hold.
    fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        let info = fields.u32()?;
        Ok(Self { method: info >> 30, raw_len: (info & SIZE_MASK) as usize, data: fields.rest() })
    }

    pub(crate) fn decompress(self) -> Result<Vec<u8>, Malformed> {
        check_memory_for(self.raw_len)?;
        match self.method {
            0 => {
                let mut raw = Vec::new();
                pglz::decompress(self.data, self.raw_len, &mut raw).map(|()| raw)
            }
            1 => self.decompress_lz4().ok_or(Malformed("lz4 data is corrupt")),
            _ => Err(Malformed("a value is compressed by an unknown method")),
        }
    }

    fn decompress_lz4(self) -> Option<Vec<u8>> {
        if self.raw_len > self.data.len().saturating_mul(LZ4_MAX_EXPANSION) {
            return None;
        }
        let mut raw = vec![0; self.raw_len];
        let len = lz4_flex::block::decompress_into(self.data, &mut raw).ok()?;
        (len == self.raw_len).then_some(raw)
    }
}

/// Where a value lies in a TOAST table (`varatt_external`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ToastPointer {
    /// The size of the contents, uncompressed and without a header.
    pub(crate) raw_len: usize,
    /// The total size of the chunks.
    pub(crate) stored_len: usize,
    /// The chunks' `chunk_id`.
    pub(crate) value: Oid,
    pub(crate) table: Oid,
}

impl ToastPointer {
    fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        Ok(Self {
            raw_len: fields.u32()?.checked_sub(4).ok_or(BAD_LENGTH)? as usize,
            stored_len: (fields.u32()? & SIZE_MASK) as usize,
            value: fields.oid()?,
            table: fields.oid()?,
        })
    }

    /// The value as a tuple would hold it, from its chunks joined in order.
    pub(crate) fn inline(self, chunks: &[u8]) -> Vec<u8> {
        let is_compressed = u32::from(self.stored_len < self.raw_len);
        let header = (chunks.len() as u32 + 4) << 2 | is_compressed << 1;
        [&header.to_le_bytes(), chunks].concat()
    }

    /// The value's contents, from its chunks joined in order.
    pub(crate) fn contents(self, chunks: &[u8]) -> Result<Cow<'_, [u8]>, Malformed> {
        const MISMATCH: Malformed = Malformed("TOAST chunks do not match their pointer's size");
        if chunks.len() != self.stored_len {
            return Err(MISMATCH);
        }
        if self.stored_len >= self.raw_len {
            return Ok(Cow::Borrowed(chunks));
        }
        let compressed = Compressed::parse(chunks)?;
        if compressed.raw_len != self.raw_len {
            return Err(MISMATCH);
        }
        compressed.decompress().map(Cow::Owned)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_both_plain_headers() {
        assert_eq!(Varlena::parse(b"\x07hi, and more"), Ok(Varlena::Inline(b"hi")));
        assert_eq!(Varlena::parse(b"\x18\0\0\0hi, and more"), Ok(Varlena::Inline(b"hi")));
    }

    #[test]
    fn decompresses_both_methods() {
        let pglz = b"\x32\0\0\0\x05\0\0\0\x02a\x01\x01";
        assert_eq!(contents(pglz).unwrap().unwrap(), &b"aaaaa"[..]);
        let lz4 = b"\x2E\0\0\0\x02\0\0\x40\x20hi";
        assert_eq!(contents(lz4).unwrap().unwrap(), &b"hi"[..]);
    }

    #[test]
    fn a_pointer_checks_its_chunks() {
        let bytes = b"\x01\x12\x06\0\0\0\x02\0\0\0\x07\0\0\0\x09\0\0\0";
        let pointer = ToastPointer { raw_len: 2, stored_len: 2, value: Oid(7), table: Oid(9) };
        assert_eq!(Varlena::parse(bytes), Ok(Varlena::External(pointer)));
        assert_eq!(pointer.contents(b"hi").unwrap(), &b"hi"[..]);
        assert!(pointer.contents(b"h").is_err());
    }

    #[test]
    fn refuses_impossible_lengths() {
        let claims_a_gigabyte = b"\x2E\0\0\0\xFF\xFF\xFF\x7F\x20hi";
        for bytes in [&b""[..], b"\x09hi", b"\0\0\0\0", b"\x12\0\0\0", b"\x01", claims_a_gigabyte] {
            assert!(contents(bytes).is_err(), "{bytes:?}");
        }
    }
}
