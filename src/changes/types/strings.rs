//! `"char"`, `bytea`, `uuid` and bit strings.

use crate::pg::{Append, Fields, Layout, Malformed};

pub(super) fn print_char(byte: u8, layout: &Layout, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        0x80.. if layout.escapes_high_chars => print_octal(byte, out),
        _ => out.push(byte),
    }
}

/// `bytea` under `bytea_output = escape`.
pub(super) fn print_escaped_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    for &byte in bytes {
        match byte {
            b'\\' => out.text(r"\\"),
            b' '..=b'~' => out.push(byte),
            _ => print_octal(byte, out),
        }
    }
}

fn print_octal(byte: u8, out: &mut Vec<u8>) {
    out.push(b'\\');
    out.extend([6, 3, 0].map(|shift| b'0' + (byte >> shift & 7)));
}

pub(super) fn print_uuid(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    for (separator, len) in [("", 4), ("-", 2), ("-", 2), ("-", 2), ("-", 6)] {
        out.text(separator);
        out.hex(fields.bytes(len)?);
    }
    Ok(())
}

/// A count of bits, then the bits, highest first.
pub(super) fn print_bits(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()? as usize;
    let bytes = fields.bytes(count.div_ceil(8))?;
    out.extend((0..count).map(|index| b'0' + (bytes[index / 8] >> (7 - index % 8) & 1)));
    Ok(())
}

/// Appends the letter of each flag that is set, in the order listed.
pub(super) fn print_flags(flags: u8, letters: &[(u8, u8)], out: &mut Vec<u8>) {
    out.extend(letters.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, letter)| letter));
}
