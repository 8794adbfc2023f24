//! `cube`: is a point (1 bit) and dimensions (31), one corner, and the other unless it is a point.

use crate::changes::types::float::{self, ExtraDigits};
use crate::pg::{Append, Fields, Malformed};

const IS_POINT: u32 = 1 << 31;

pub(crate) fn print(
    mut fields: Fields<'_>,
    digits: ExtraDigits,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let header = fields.u32()?;
    let corner_len = ((header & !IS_POINT) as usize).saturating_mul(size_of::<f64>());
    let first = fields.bytes(corner_len)?;
    print_corner(first, digits, out);
    if header & IS_POINT == 0 {
        let second = fields.bytes(corner_len)?;
        if coordinates(first).ne(coordinates(second)) {
            out.push(b',');
            print_corner(second, digits, out);
        }
    }
    Ok(())
}

fn coordinates(corner: &[u8]) -> impl Iterator<Item = f64> {
    corner.as_chunks().0.iter().copied().map(f64::from_le_bytes)
}

fn print_corner(corner: &[u8], digits: ExtraDigits, out: &mut Vec<u8>) {
    out.push(b'(');
    out.separated(", ", coordinates(corner), |out, number| float::print(number, digits, out));
    out.push(b')');
}
