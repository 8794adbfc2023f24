//! Geometric types, which are rows of `float8`.
//!
//! ```text
//! path     count, closed, padding, points
//! polygon  count, bounding box, points
//! ```

use super::float::{self, ExtraDigits};
use crate::pg::{Append, Fields, Malformed};

const BOX_LEN: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Point,
    Segment,
    Box,
    Line,
    Circle,
    Path,
    Polygon,
}

pub(super) fn print(
    shape: Shape,
    fields: Fields<'_>,
    digits: ExtraDigits,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let mut printer = ShapePrinter { fields, digits, out };
    match shape {
        Shape::Point => printer.points("", 1, ""),
        Shape::Segment => printer.points("[", 2, "]"),
        Shape::Box => printer.points("", 2, ""),
        Shape::Line => printer.numbers(&["{", ",", ","], "}"),
        Shape::Circle => printer.numbers(&["<(", ",", "),"], ">"),
        Shape::Path => {
            let fields = &mut printer.fields;
            let (count, is_closed, _padding) = (fields.u32()?, fields.u32()? != 0, fields.u32()?);
            let (open, close) = if is_closed { ("(", ")") } else { ("[", "]") };
            printer.points(open, count, close)
        }
        Shape::Polygon => {
            let count = printer.fields.u32()?;
            printer.fields.skip(BOX_LEN)?;
            printer.points("(", count, ")")
        }
    }
}

struct ShapePrinter<'a> {
    fields: Fields<'a>,
    digits: ExtraDigits,
    out: &'a mut Vec<u8>,
}

impl ShapePrinter<'_> {
    fn points(&mut self, open: &str, count: u32, close: &str) -> Result<(), Malformed> {
        self.out.text(open);
        for index in 0..count {
            self.numbers(&[if index == 0 { "(" } else { ",(" }, ","], ")")?;
        }
        self.out.text(close);
        Ok(())
    }

    /// Prints a number after each of `prefixes`.
    fn numbers(&mut self, prefixes: &[&str], suffix: &str) -> Result<(), Malformed> {
        for prefix in prefixes {
            self.out.text(prefix);
            float::print(f64::from_bits(self.fields.u64()?), self.digits, self.out);
        }
        self.out.text(suffix);
        Ok(())
    }
}
