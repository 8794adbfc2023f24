//! Geometric types, which are rows of `float8`.
//!
//! ```text
//! path     count, closed, padding, points
//! polygon  count, bounding box, points
//! ```

use super::float;
use crate::pg::{Append, Fields, Malformed};

const BOX_LEN: usize = 32;

pub(super) fn print_points(
    open: &str,
    count: u32,
    close: &str,
    fields: &mut Fields<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    out.text(open);
    for index in 0..count {
        print_numbers(&[if index == 0 { "(" } else { ",(" }, ","], ")", fields, out)?;
    }
    out.text(close);
    Ok(())
}

pub(super) fn print_line(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_numbers(&["{", ",", ","], "}", &mut fields, out)
}

pub(super) fn print_circle(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    print_numbers(&["<(", ",", "),"], ">", &mut fields, out)
}

pub(super) fn print_path(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let (count, is_closed, _padding) = (fields.u32()?, fields.u32()? != 0, fields.u32()?);
    let (open, close) = if is_closed { ("(", ")") } else { ("[", "]") };
    print_points(open, count, close, &mut fields, out)
}

pub(super) fn print_polygon(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let count = fields.u32()?;
    fields.skip(BOX_LEN)?;
    print_points("(", count, ")", &mut fields, out)
}

/// Prints a number after each of `prefixes`.
fn print_numbers(
    prefixes: &[&str],
    suffix: &str,
    fields: &mut Fields<'_>,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    for prefix in prefixes {
        out.text(prefix);
        float::print(f64::from_bits(fields.u64()?), out);
    }
    out.text(suffix);
    Ok(())
}
