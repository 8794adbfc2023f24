//! Arrays (`array_out`).
//!
//! ```text
//! dimensions N, data offset, element type, N lengths, N lower bounds, [null bitmap], elements
//! ```
//!
//! The offset counts the four-byte varlena header, and is 0 when there is no bitmap.

use smallvec::SmallVec;

use super::error::Unprintable;
use super::nesting::{Escape, Inner, needs_quotes, nested, quote_from};
use crate::pg::tuple::{Storage, Values, is_null};
use crate::pg::{Append, Fields, Malformed};

const MAX_DIMENSIONS: usize = 6;

type PerDimension = SmallVec<[i32; MAX_DIMENSIONS]>;

pub(super) fn print(
    element: impl Inner,
    delimiter: u8,
    contents: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    let mut fields = Fields::new(contents);
    let (dimensions, data_offset) = (fields.u32()? as usize, fields.u32()? as usize);
    if dimensions > MAX_DIMENSIONS {
        return Err(Malformed("an array has too many dimensions").into());
    }
    fields.oid()?;
    let mut list = || (0..dimensions).map(|_| fields.i32()).collect::<Result<PerDimension, _>>();
    let (lengths, lower_bounds) = (list()?, list()?);
    if lengths.is_empty() || lengths.iter().any(|&len| len <= 0) {
        out.text("{}");
        return Ok(());
    }
    if lower_bounds.iter().any(|&bound| bound != 1) {
        print_bounds(&lengths, &lower_bounds, out);
    }
    let (bitmap, data) = match data_offset.checked_sub(4) {
        Some(offset) => (Some(fields.rest()), Fields::at(contents, offset)?.rest()),
        None => (None, fields.rest()),
    };
    Elements { element, bitmap, values: Values::new(data), index: 0, delimiter }
        .print_dimension(&lengths, out)
}

/// The element of an array that has one, as a tuple would store it.
pub(crate) fn only_element(stored: &[u8], storage: Storage) -> Result<Vec<u8>, Malformed> {
    const ONE_DIMENSION_HEADER_LEN: usize = 20;
    let contents = nested(stored)?;
    let data = Fields::at(&contents, ONE_DIMENSION_HEADER_LEN)?.rest();
    Values::new(data).next(storage).map(<[u8]>::to_vec)
}

fn print_bounds(lengths: &[i32], lower_bounds: &[i32], out: &mut Vec<u8>) {
    for (&len, &lower) in lengths.iter().zip(lower_bounds) {
        out.push(b'[');
        out.integer(lower);
        out.push(b':');
        out.integer(i64::from(lower) + i64::from(len) - 1);
        out.push(b']');
    }
    out.push(b'=');
}

/// Each element uses up a bit or a byte of the value, so false lengths soon end in an error.
struct Elements<'a, T> {
    element: T,
    bitmap: Option<&'a [u8]>,
    values: Values<'a>,
    index: usize,
    delimiter: u8,
}

impl<T: Inner> Elements<'_, T> {
    fn print_dimension(&mut self, lengths: &[i32], out: &mut Vec<u8>) -> Result<(), Unprintable> {
        let Some((&len, inner)) = lengths.split_first() else { return self.print_next(out) };
        for position in 0..len {
            out.push(if position == 0 { b'{' } else { self.delimiter });
            self.print_dimension(inner, out)?;
        }
        out.push(b'}');
        Ok(())
    }

    fn print_next(&mut self, out: &mut Vec<u8>) -> Result<(), Unprintable> {
        let is_null = self.bitmap.map_or(Ok(false), |bitmap| is_null(bitmap, self.index))?;
        self.index += 1;
        if is_null {
            out.text("NULL");
            return Ok(());
        }
        let start = out.len();
        self.element.print(self.values.next(self.element.storage())?, out)?;
        let text = &out[start..];
        if text.eq_ignore_ascii_case(b"NULL") || needs_quotes(text, &[b'{', b'}', self.delimiter]) {
            quote_from(start, Escape::Backslash, out)?;
        }
        Ok(())
    }
}
