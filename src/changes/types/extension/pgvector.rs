//! pgvector's types, whose numbers are printed in full whatever `extra_float_digits` is.
//!
//! ```text
//! vector     dimensions (16 bits), unused (16), floats
//! halfvec    the same, with 16-bit floats
//! sparsevec  dimensions, count N, unused, N positions counted from 0, N floats
//! ```

use crate::changes::types::float::{self, ExtraDigits};
use crate::pg::{Append, Fields, Malformed};

pub(crate) fn print_vector(fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_dense(fields, f32::from_le_bytes, out)
}

pub(crate) fn print_halfvec(fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_dense(fields, |bytes| widen(u16::from_le_bytes(bytes)), out)
}

fn print_dense<const LEN: usize>(
    mut fields: Fields<'_>,
    read: impl Fn([u8; LEN]) -> f32,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let (dimensions, _unused) = (fields.u16()?, fields.u16()?);
    let (numbers, _) = fields.bytes(usize::from(dimensions) * LEN)?.as_chunks();
    out.push(b'[');
    out.separated(",", numbers, |out, &bytes| {
        float::print(read(bytes), ExtraDigits::SHORTEST, out)
    });
    out.push(b']');
    Ok(())
}

pub(crate) fn print_sparsevec(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let (dimensions, count, _unused) = (fields.i32()?, fields.u32()? as usize, fields.u32()?);
    let mut list = || fields.bytes(count.saturating_mul(4)).map(|bytes| bytes.as_chunks().0);
    let (positions, numbers) = (list()?, list()?);
    out.push(b'{');
    out.separated(",", positions.iter().zip(numbers), |out, (&position, &number)| {
        out.integer(i64::from(i32::from_le_bytes(position)) + 1);
        out.push(b':');
        float::print(f32::from_le_bytes(number), ExtraDigits::SHORTEST, out);
    });
    out.text("}/");
    out.integer(dimensions);
    Ok(())
}

/// An IEEE 754 half: sign (1 bit), exponent (5), fraction (10).
fn widen(half: u16) -> f32 {
    const EXPONENT: u16 = 0x7C00;
    /// Two to the difference between the two formats' exponent biases.
    const REBIAS: f32 = (1u128 << 112) as f32;
    let bits = u32::from(half & 0x8000) << 16 | u32::from(half & 0x7FFF) << 13;
    if half & EXPONENT == EXPONENT {
        f32::from_bits(bits | f32::INFINITY.to_bits())
    } else {
        f32::from_bits(bits) * REBIAS
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn widens_every_class_of_half() {
        let widened = [0x3C00, 0xC000, 0x7BFF, 0x0001, 0xFC00].map(widen);
        assert_eq!(widened, [1.0, -2.0, 65504.0, 1.0 / 16_777_216.0, f32::NEG_INFINITY]);
        assert!(widen(0x7E00).is_nan() && widen(0x8000).is_sign_negative());
    }
}
