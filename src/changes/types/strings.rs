//! `"char"`, `uuid`, bit strings and `tsvector`.

use super::check_len;
use crate::pg::{Append, Fields, Layout, Malformed};

pub(super) fn print_char(byte: u8, layout: &Layout, out: &mut Vec<u8>) {
    match byte {
        0 => {}
        0x80.. if layout.escapes_high_chars => out.display(format_args!("\\{byte:03o}")),
        _ => out.push(byte),
    }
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

/// ```text
/// count N, N entries, then for each: lexeme, [padding to 2, count M, M positions]
/// entry: offset (20 bits), length (11), has positions (1)    position: weight (2), place (14)
/// ```
pub(super) fn print_tsvector(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()? as usize;
    let mut entries = Fields::new(fields.bytes(count.saturating_mul(4))?);
    for index in 0..count {
        let entry = entries.u32()? as usize;
        let mut lexeme = Fields::at(fields.rest(), entry >> 12)?;
        out.text(if index == 0 { "'" } else { " '" });
        for &byte in lexeme.bytes(entry >> 1 & 0x7FF)? {
            if byte == b'\'' || byte == b'\\' {
                out.push(byte);
            }
            out.push(byte);
        }
        out.push(b'\'');
        if entry & 1 == 1 {
            print_positions(lexeme, out)?;
        }
        check_len(out)?;
    }
    Ok(())
}

fn print_positions(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    fields.align(2)?;
    for index in 0..fields.u16()? {
        let position = fields.u16()?;
        out.push(if index == 0 { b':' } else { b',' });
        out.integer(position & 0x3FFF);
        out.text(["", "C", "B", "A"][usize::from(position >> 14)]);
    }
    Ok(())
}
