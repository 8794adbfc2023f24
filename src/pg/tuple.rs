//! Heap tuples, and splitting one into its columns.
//!
//! ```text
//! 0         18         20        22    23                    hoff
//! xmin ...  infomask2  infomask  hoff  null bitmap, padding  column data
//! ```
//!
//! The WAL keeps a tuple from offset 18 on (`xl_heap_header` and what follows).

use super::fields::{Fields, Malformed};
use super::varlena;

/// The offset in a whole tuple at which [`Tuple::body`] starts.
pub(crate) const HEADER_LEN: usize = 23;

const HAS_NULLS: u16 = 0x0001;
const HAS_EXTERNAL: u16 = 0x0004;
const NATTS_MASK: u16 = 0x07FF;

/// A row version without its visibility fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Tuple<'a> {
    pub(crate) infomask2: u16,
    pub(crate) infomask: u16,
    pub(crate) hoff: u8,
    /// The null bitmap, padding and column data.
    pub(crate) body: &'a [u8],
}

/// A tuple copied out of its record.
#[derive(Debug)]
pub(crate) struct OwnedTuple {
    infomask2: u16,
    infomask: u16,
    hoff: u8,
    body: Box<[u8]>,
}

impl OwnedTuple {
    pub(crate) fn new(Tuple { infomask2, infomask, hoff, body }: Tuple<'_>) -> Self {
        Self { infomask2, infomask, hoff, body: body.into() }
    }

    pub(crate) fn borrow(&self) -> Tuple<'_> {
        Tuple {
            infomask2: self.infomask2,
            infomask: self.infomask,
            hoff: self.hoff,
            body: &self.body,
        }
    }
}

impl<'a> Tuple<'a> {
    /// Reads an `xl_heap_header` and the body after it.
    #[inline]
    pub(crate) fn from_wal(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(bytes);
        let (infomask2, infomask, hoff) = (fields.u16()?, fields.u16()?, fields.u8()?);
        Self::new(infomask2, infomask, hoff, fields.rest())
    }

    /// Checks that the null bitmap and `hoff` lie within the body.
    #[inline]
    pub(crate) fn new(
        infomask2: u16,
        infomask: u16,
        hoff: u8,
        body: &'a [u8],
    ) -> Result<Self, Malformed> {
        let tuple = Self { infomask2, infomask, hoff, body };
        let bitmap_len = if tuple.has_nulls() { tuple.natts().div_ceil(8) } else { 0 };
        if (HEADER_LEN + bitmap_len..=HEADER_LEN + body.len()).contains(&usize::from(hoff)) {
            Ok(tuple)
        } else {
            Err(Malformed("a tuple's header length is impossible"))
        }
    }

    /// Its `xl_heap_header`.
    #[inline]
    pub(crate) fn wal_header(self) -> [u8; 5] {
        let ([a, b], [c, d]) = (self.infomask2.to_le_bytes(), self.infomask.to_le_bytes());
        [a, b, c, d, self.hoff]
    }

    /// How many columns the table had when this tuple was formed.
    pub(crate) fn natts(self) -> usize {
        usize::from(self.infomask2 & NATTS_MASK)
    }

    /// The column data, which starts at `hoff`.
    #[inline]
    pub(crate) fn data(self) -> &'a [u8] {
        self.body.get(usize::from(self.hoff).saturating_sub(HEADER_LEN)..).unwrap_or_default()
    }

    #[inline]
    pub(crate) fn columns(self) -> Columns<'a> {
        Columns {
            bitmap: self.has_nulls().then_some(self.body),
            values: Values::new(self.data()),
            natts: self.natts(),
            index: 0,
        }
    }

    pub(crate) fn has_toast_pointers(self) -> bool {
        self.infomask & HAS_EXTERNAL != 0
    }

    fn has_nulls(self) -> bool {
        self.infomask & HAS_NULLS != 0
    }
}

/// Forms a tuple column by column, as `heap_form_tuple` does.
pub(crate) struct TupleBuilder<'a> {
    body: &'a mut Vec<u8>,
    hoff: u8,
    natts: u16,
    infomask: u16,
}

impl<'a> TupleBuilder<'a> {
    pub(crate) fn new(max_columns: usize, body: &'a mut Vec<u8>) -> Result<Self, Malformed> {
        let hoff = Align::Double.round_up(HEADER_LEN + max_columns.div_ceil(8));
        body.clear();
        body.resize(hoff - HEADER_LEN, 0);
        let hoff = hoff.try_into().map_err(|_| Malformed("a table has too many columns"))?;
        Ok(Self { body, hoff, natts: 0, infomask: HAS_NULLS })
    }

    pub(crate) fn null(&mut self) {
        self.natts += 1;
    }

    /// A varlena comes with its header.
    pub(crate) fn value(&mut self, storage: Storage, stored: &[u8]) {
        self.body[usize::from(self.natts / 8)] |= 1 << (self.natts % 8);
        self.natts += 1;
        match stored.first().filter(|_| storage.is_varlena()) {
            Some(&varlena::EXTERNAL_HEADER) => self.infomask |= HAS_EXTERNAL,
            Some(first) if first & 1 == 1 => {}
            _ => self
                .body
                .resize(storage.align.round_up(HEADER_LEN + self.body.len()) - HEADER_LEN, 0),
        }
        self.body.extend_from_slice(stored);
    }

    pub(crate) fn finish(self) -> Tuple<'a> {
        Tuple { infomask2: self.natts, infomask: self.infomask, hoff: self.hoff, body: self.body }
    }
}

/// A type's alignment (`typalign`, `attalign`), in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Align {
    Char = 1,
    Short = 2,
    Int = 4,
    Double = 8,
}

impl Align {
    /// Reads the catalog's letter for an alignment.
    pub(crate) fn from_code(code: u8) -> Result<Self, Malformed> {
        match code {
            b'c' => Ok(Self::Char),
            b's' => Ok(Self::Short),
            b'i' => Ok(Self::Int),
            b'd' => Ok(Self::Double),
            _ => Err(Malformed("a type has an unknown alignment")),
        }
    }

    #[inline]
    pub(crate) fn round_up(self, offset: usize) -> usize {
        let mask = self as usize - 1;
        (offset + mask) & !mask
    }
}

/// How a column is laid out: `attlen` and `attalign`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Storage {
    /// The fixed size; -1 for a varlena, -2 for a C string.
    pub(crate) len: i16,
    pub(crate) align: Align,
}

impl Storage {
    pub(crate) fn is_varlena(self) -> bool {
        self.len == -1
    }
}

/// What a tuple holds for one column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stored<'a> {
    Null,
    /// The column was added after the tuple was formed.
    Absent,
    /// A varlena keeps its header.
    Bytes(&'a [u8]),
}

/// A cursor over a tuple's columns. The caller knows their layout, dropped columns included.
#[derive(Clone, Debug)]
pub(crate) struct Columns<'a> {
    bitmap: Option<&'a [u8]>,
    values: Values<'a>,
    natts: usize,
    index: usize,
}

impl<'a> Columns<'a> {
    #[inline(always)]
    pub(crate) fn next(&mut self, storage: Storage) -> Result<Stored<'a>, Malformed> {
        let index = self.index;
        if index >= self.natts {
            return Ok(Stored::Absent);
        }
        self.index += 1;
        match self.bitmap {
            Some(bitmap) if is_null(bitmap, index)? => Ok(Stored::Null),
            _ => self.values.next(storage).map(Stored::Bytes),
        }
    }

    /// Whether every column and every byte has been read, as they are with the right layout.
    pub(crate) fn is_exhausted(&self) -> bool {
        self.index == self.natts && self.values.offset == self.values.data.len()
    }

    pub(crate) fn check_exhausted(&self) -> Result<(), Malformed> {
        self.is_exhausted().then_some(()).ok_or(Malformed("it has more data than columns"))
    }
}

/// Looks up the null bitmap of a tuple or an array, where a set bit marks a value.
#[inline]
pub(crate) fn is_null(bitmap: &[u8], index: usize) -> Result<bool, Malformed> {
    Ok(bitmap.get(index / 8).ok_or(Malformed::TOO_SHORT)? >> (index % 8) & 1 == 0)
}

/// A cursor over aligned values, as tuples, arrays and ranges pack them.
#[derive(Clone, Debug)]
pub(crate) struct Values<'a> {
    data: &'a [u8],
    offset: usize,
}

impl<'a> Values<'a> {
    /// `data` starts at an offset that suits every value's alignment.
    #[inline]
    pub(crate) fn new(data: &'a [u8]) -> Self {
        Self::at(data, 0)
    }

    /// A cursor `offset` bytes into such data.
    #[inline]
    pub(crate) fn at(data: &'a [u8], offset: usize) -> Self {
        Self { data, offset }
    }

    pub(crate) fn pad_to(&mut self, align: Align) {
        self.offset = align.round_up(self.offset);
    }

    #[inline(always)]
    pub(crate) fn next(&mut self, storage: Storage) -> Result<&'a [u8], Malformed> {
        // A one-byte varlena header is not aligned. It is never zero, and padding always is.
        let is_packed = storage.is_varlena() && self.data.get(self.offset) != Some(&0);
        let start = if is_packed { self.offset } else { storage.align.round_up(self.offset) };
        let rest = self.data.get(start..).ok_or(Malformed::TOO_SHORT)?;
        let len = match storage.len {
            len @ 1.. => len as usize,
            -1 => varlena::stored_len(rest)?,
            -2 => Fields::new(rest).c_string()?.len() + 1,
            _ => return Err(Malformed("a type has an impossible length")),
        };
        self.offset = start + len;
        rest.get(..len).ok_or(Malformed::TOO_SHORT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOOL: Storage = Storage { len: 1, align: Align::Char };
    const INT: Storage = Storage { len: 4, align: Align::Int };
    const TEXT: Storage = Storage { len: -1, align: Align::Int };

    #[rustfmt::skip]
    const ROW: &[u8] = &[
        5, 0, 3, 0, 24,         // five columns, with nulls
        0b11101,                // the second is null
        1,                      // true
        5, b'a',                // a one-byte header, not aligned
        0, 20, 0, 0, 0, b'b',   // a four-byte header, aligned
        0, 0, 0, 7, 0, 0, 0,    // 7
    ];

    #[test]
    fn splits_a_row() {
        let mut columns = Tuple::from_wal(ROW).unwrap().columns();
        let values = [BOOL, INT, TEXT, TEXT, INT, INT].map(|column| columns.next(column).unwrap());
        let expected = [
            Stored::Bytes(&[1]),
            Stored::Null,
            Stored::Bytes(b"\x05a"),
            Stored::Bytes(b"\x14\0\0\0b"),
            Stored::Bytes(&[7, 0, 0, 0]),
            Stored::Absent,
        ];
        assert_eq!(values, expected);
        assert!(columns.is_exhausted());
    }

    #[test]
    fn forms_the_same_row() {
        let mut body = Vec::new();
        let mut builder = TupleBuilder::new(5, &mut body).unwrap();
        builder.value(BOOL, &[1]);
        builder.null();
        builder.value(TEXT, b"\x05a");
        builder.value(TEXT, b"\x14\0\0\0b");
        builder.value(INT, &[7, 0, 0, 0]);
        assert_eq!(builder.finish().body, Tuple::from_wal(ROW).unwrap().body);
    }

    #[test]
    fn every_truncation_is_an_error() {
        for len in 0..ROW.len() {
            let split = Tuple::from_wal(&ROW[..len]).and_then(|tuple| {
                let mut columns = tuple.columns();
                [BOOL, INT, TEXT, TEXT, INT].into_iter().try_for_each(|c| columns.next(c).map(drop))
            });
            assert!(split.is_err(), "{len} bytes");
        }
    }
}
