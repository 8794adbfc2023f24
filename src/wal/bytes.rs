//! Reading a record's headers from plain slices, which is faster than `Fields`.

use crate::pg::Malformed;

#[inline(always)]
pub(super) fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (bytes, tail) = rest.split_first_chunk().ok_or(Malformed::TOO_SHORT)?;
    *rest = tail;
    Ok(*bytes)
}
