//! `numeric`.
//!
//! A numeric is a 16-bit header and digits in base 10,000. The weight is the first digit's power.
//!
//! ```text
//! 0N SSSSSSSSSSSSSS, weight     the long form: negative, scale
//! 10 N SSSSSS WWWWWWW           the short form, with a signed weight
//! 11 XX 000000000000            NaN or an infinity
//! ```

use crate::pg::{Append, Fields, Malformed};

const BASE: u16 = 10_000;
const BASE_DIGITS: usize = 4;

pub(super) fn print(contents: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let mut fields = Fields::new(contents);
    let header = fields.u16()?;
    let (is_negative, scale, weight) = match header >> 14 {
        0b11 => return special(header).map(|name| out.text(name)),
        0b10 => (header & 0x2000 != 0, header >> 7 & 0x3F, header.cast_signed() << 9 >> 9),
        sign => (sign == 1, header & 0x3FFF, fields.i16()?),
    };
    let (digits, _) = fields.rest().as_chunks();
    if digits.iter().any(|&digit| u16::from_le_bytes(digit) >= BASE) {
        return Err(Malformed("a numeric has an impossible digit"));
    }
    let digit_for = |power: i32| {
        let digit = usize::try_from(i32::from(weight) - power).ok().and_then(|at| digits.get(at));
        digit.map_or(0, |&digit| u64::from(u16::from_le_bytes(digit)))
    };

    if is_negative {
        out.push(b'-');
    }
    let top_power = i32::from(weight).max(0);
    out.integer(digit_for(top_power));
    for power in (0..top_power).rev() {
        out.padded(digit_for(power), BASE_DIGITS);
    }
    if scale > 0 {
        out.push(b'.');
        let end = out.len() + usize::from(scale);
        for place in 1..=scale.div_ceil(BASE_DIGITS as u16) {
            out.padded(digit_for(-i32::from(place)), BASE_DIGITS);
        }
        out.truncate(end);
    }
    Ok(())
}

fn special(header: u16) -> Result<&'static str, Malformed> {
    match header {
        0xC000 => Ok("NaN"),
        0xD000 => Ok("Infinity"),
        0xF000 => Ok("-Infinity"),
        _ => Err(Malformed("a numeric has an unknown header")),
    }
}
