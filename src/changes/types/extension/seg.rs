//! `seg`: two floats, how many significant digits each has, and a mark for each.
//!
//! Older minor releases, such as 17.10, misprint a range with `~` on only one bound. The WAL does
//! not tell the minor release, so this prints what the corrected ones do, such as 18.6.

use crate::changes::types::float::{self, ExtraDigits};
use crate::pg::{Append, Fields, Malformed};

/// `FLT_DIG`.
const MAX_DIGITS: usize = 6;
/// The mark of a bound that is left out.
const OPEN: u8 = b'-';

struct Bound {
    value: f32,
    digits: u8,
    mark: u8,
}

pub(crate) fn print(
    mut fields: Fields<'_>,
    is_input: bool,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let values = [fields.u32()?, fields.u32()?].map(f32::from_bits);
    let (digits, marks) = (fields.bytes(2)?, fields.bytes(2)?);
    let [lower, upper] =
        [0, 1].map(|at| Bound { value: values[at], digits: digits[at], mark: marks[at] });
    if lower.value == upper.value && lower.mark == upper.mark {
        lower.print(is_input, out);
        return Ok(());
    }
    if lower.mark != OPEN {
        lower.print(is_input, out);
        out.push(b' ');
    }
    out.text("..");
    if upper.mark != OPEN {
        out.push(b' ');
        upper.print(is_input, out);
    }
    Ok(())
}

impl Bound {
    fn print(&self, is_input: bool, out: &mut Vec<u8>) {
        if matches!(self.mark, b'<' | b'>' | b'~') {
            out.push(self.mark);
        }
        let digits = match self.digits.cast_signed() {
            ..=0 => MAX_DIGITS,
            digits => MAX_DIGITS.min(digits.unsigned_abs().into()),
        };
        let rounded = format!("{:.*e}", digits - 1, self.value);
        // The float keeps digits that the server does not print, and comparisons use them.
        let is_close_enough = !is_input || rounded.parse() == Ok(self.value);
        let parts = rounded.split_once('e').filter(|_| is_close_enough);
        match parts.and_then(|(mantissa, exponent)| Some((mantissa, exponent.parse().ok()?))) {
            Some((mantissa, exponent)) => print_scaled(mantissa, exponent, out),
            None => float::print(self.value, ExtraDigits::SHORTEST, out),
        }
    }
}

/// Writes out small powers of ten, unless that would add zeros that look significant.
fn print_scaled(mantissa: &str, exponent: i32, out: &mut Vec<u8>) {
    let unsigned = mantissa.trim_start_matches('-');
    out.text(&mantissa[..mantissa.len() - unsigned.len()]);
    let (digits, shift) = (unsigned.replace('.', ""), exponent.unsigned_abs() as usize);
    match exponent {
        0 => out.text(unsigned),
        -4..0 => out.display(format_args!("0.{}{digits}", "0".repeat(shift - 1))),
        1..=4 if shift + 1 < digits.len() => {
            let (whole, fraction) = digits.split_at(shift + 1);
            out.display(format_args!("{whole}.{fraction}"));
        }
        1..=4 => out.display(format_args!("{unsigned}e{exponent}")),
        _ => out.display(format_args!("{unsigned}e{exponent:+03}")),
    }
}
