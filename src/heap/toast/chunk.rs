//! A row of a TOAST table.

use crate::pg::tuple::{Align, Storage, Stored, Tuple};
use crate::pg::varlena::Varlena;
use crate::pg::{Fields, Malformed, Oid};

const INTEGER: Storage = Storage { len: 4, align: Align::Int };
const BYTEA: Storage = Storage { len: -1, align: Align::Int };

/// `chunk_id`, `chunk_seq` and `chunk_data`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ToastChunk<'a> {
    pub(crate) value: Oid,
    pub(crate) number: u32,
    pub(crate) bytes: &'a [u8],
}

impl<'a> ToastChunk<'a> {
    /// `TOAST_MAX_CHUNK_SIZE`: every chunk but a value's last is this long.
    pub(super) const LEN: usize = 1996;

    pub(crate) fn parse(tuple: Tuple<'a>) -> Result<Self, Malformed> {
        const NOT_A_CHUNK: Malformed = Malformed("a TOAST table's row is not a chunk");
        let mut columns = tuple.columns();
        let mut next = |storage| match columns.next(storage)? {
            Stored::Bytes(bytes) => Ok(bytes),
            Stored::Null | Stored::Absent => Err(NOT_A_CHUNK),
        };
        let value = Fields::new(next(INTEGER)?).oid()?;
        let number = Fields::new(next(INTEGER)?).u32()?;
        let Varlena::Inline(bytes) = Varlena::parse(next(BYTEA)?)? else { return Err(NOT_A_CHUNK) };
        Ok(Self { value, number, bytes })
    }
}
