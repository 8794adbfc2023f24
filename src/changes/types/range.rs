//! Ranges and multiranges (`range_out`, `multirange_out`).
//!
//! ```text
//! range       type, [lower], [upper], flags
//! multirange  type, count N, N - 1 offsets, N flags, then each range's bounds, aligned
//! ```

use super::error::Unprintable;
use super::nesting::{Escape, Inner, needs_quotes, quote_from};
use crate::pg::tuple::Values;
use crate::pg::{Append, Fields, Malformed};

const EMPTY: u8 = 0x01;
const LOWER_INCLUSIVE: u8 = 0x02;
const UPPER_INCLUSIVE: u8 = 0x04;
const LOWER_INFINITE: u8 = 0x08;
const UPPER_INFINITE: u8 = 0x10;

pub(super) fn print_range(
    bound: impl Inner,
    contents: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    let after_type = Fields::at(contents, 4)?.rest();
    let (&flags, bounds) = after_type.split_last().ok_or(Malformed::TOO_SHORT)?;
    print_bounds(bound, flags, &mut Values::new(bounds), out)
}

pub(super) fn print_multirange(
    bound: impl Inner,
    contents: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    // Alignment counts from the varlena header, so what follows the type is aligned to eight.
    let aligned = Fields::at(contents, 4)?.rest();
    let mut fields = Fields::new(aligned);
    let count = fields.u32()? as usize;
    fields.skip(count.saturating_sub(1).saturating_mul(4))?;
    let all_flags = fields.bytes(count)?;
    let mut values = Values::at(aligned, aligned.len() - fields.rest().len());
    out.push(b'{');
    for (index, &flags) in all_flags.iter().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        values.pad_to(bound.storage().align);
        print_bounds(bound, flags, &mut values, out)?;
    }
    out.push(b'}');
    Ok(())
}

fn print_bounds(
    bound: impl Inner,
    flags: u8,
    values: &mut Values<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    if flags & EMPTY != 0 {
        out.text("empty");
        return Ok(());
    }
    let opening = if flags & LOWER_INCLUSIVE != 0 { b'[' } else { b'(' };
    for (before, infinite) in [(opening, LOWER_INFINITE), (b',', UPPER_INFINITE)] {
        out.push(before);
        if flags & infinite == 0 {
            let start = out.len();
            bound.print(values.next(bound.storage())?, out)?;
            if needs_quotes(&out[start..], b"()[],") {
                quote_from(start, Escape::Doubling, out)?;
            }
        }
    }
    out.push(if flags & UPPER_INCLUSIVE != 0 { b']' } else { b')' });
    Ok(())
}
