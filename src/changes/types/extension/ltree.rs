//! `ltree`, `lquery` and `ltxtquery`.
//!
//! ```text
//! ltree      count, padding, then for each label: length, text
//! lquery     count, two hints, padding, levels
//!   level    length, flags, count, fewest and most repeats, padding, variants
//!   variant  checksum, length, flags, text
//! ltxtquery  count N, N items with the root first, then the words
//!   item     kind, offset of the left argument, checksum or sign, flags, length, offset
//! ```
//!
//! Labels, levels and variants start at multiples of eight, counted from the varlena header.

use crate::changes::types::infix;
use crate::changes::types::strings::print_flags;
use crate::pg::{Append, Fields, Malformed};

const ALIGNMENT: usize = 8;
const LEVEL_HEADER_LEN: usize = 16;
const QUERY_ITEM_LEN: usize = 12;

const MODIFIERS: [(u8, u8); 3] = [(0x04, b'%'), (0x02, b'@'), (0x01, b'*')];
const IS_NEGATED: u16 = 0x10;
const HAS_REPEATS: u16 = 0x20;
const UNLIMITED: u16 = u16::MAX;

pub(crate) fn print_path(contents: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = Fields::new(contents).u16()?;
    let mut labels = Fields::new(Fields::at(contents, 4)?.rest());
    for index in 0..count {
        out.text(if index == 0 { "" } else { "." });
        labels.align(ALIGNMENT)?;
        let len = labels.u16()?;
        out.extend_from_slice(labels.bytes(len.into())?);
    }
    Ok(())
}

pub(crate) fn print_pattern(contents: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = Fields::new(contents).u16()?;
    let mut levels = Fields::new(Fields::at(contents, 12)?.rest());
    for index in 0..count {
        out.text(if index == 0 { "" } else { "." });
        levels.align(ALIGNMENT)?;
        let len = Fields::new(levels.rest()).u16()?;
        print_level(levels.bytes(len.into())?, out)?;
    }
    Ok(())
}

fn print_level(level: &[u8], out: &mut Vec<u8>) -> Result<(), Malformed> {
    let mut header = Fields::at(level, 2)?;
    let (flags, count, fewest, most) = (header.u16()?, header.u16()?, header.u16()?, header.u16()?);
    let is_wildcard = count == 0;
    if is_wildcard {
        out.push(b'*');
    } else if flags & IS_NEGATED != 0 {
        out.push(b'!');
    }
    let mut start = LEVEL_HEADER_LEN;
    for index in 0..count {
        let mut variant = Fields::at(level, start)?;
        let (_checksum, len, modifiers) = (variant.u32()?, variant.u16()?, variant.u8()?);
        out.text(if index == 0 { "" } else { "|" });
        out.extend_from_slice(variant.bytes(len.into())?);
        print_flags(modifiers, &MODIFIERS, out);
        // The seven bytes before the text are rounded up by themselves.
        start += ALIGNMENT + usize::from(len).next_multiple_of(ALIGNMENT);
    }
    match (fewest, most) {
        _ if !is_wildcard && flags & HAS_REPEATS == 0 => {}
        (0, UNLIMITED) => out.text(if is_wildcard { "" } else { "{,}" }),
        _ if fewest == most => out.display(format_args!("{{{most}}}")),
        (0, _) => out.display(format_args!("{{,{most}}}")),
        (_, UNLIMITED) => out.display(format_args!("{{{fewest},}}")),
        _ => out.display(format_args!("{{{fewest},{most}}}")),
    }
    Ok(())
}

pub(crate) fn print_query(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()? as usize;
    let items = fields.bytes(count.saturating_mul(QUERY_ITEM_LEN))?;
    let nodes = items.rchunks(QUERY_ITEM_LEN).map(|item| {
        let mut item = Fields::new(item);
        let (kind, _left, sign) = (item.i16()?, item.i16()?, item.i32()?);
        infix::contrib_node(kind, sign, (item.u8()?, item.u8()?, item.u16()?))
    });
    let print_word = |(modifiers, len, offset): (u8, u8, u16), out: &mut Vec<u8>| {
        out.extend_from_slice(Fields::at(fields.rest(), offset.into())?.bytes(len.into())?);
        print_flags(modifiers, &MODIFIERS, out);
        Ok(())
    };
    infix::print(nodes, infix::contrib_parentheses, print_word, out)
}
