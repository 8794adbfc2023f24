//! isn's product numbers: thirteen digits, shifted left past a bit that marks a wrong check digit.
//!
//! All eight types store the same EAN-13. `isbn`, `ismn`, `issn` and `upc` print it in their older,
//! shorter form. Where the hyphens go depends on the ranges in `isn_ranges.txt`.

use std::sync::LazyLock;

use crate::pg::{Append, Fields, Malformed};

/// Without the check digit.
const DIGITS: usize = 12;
const PREFIX_LEN: usize = 3;

/// Numbers that are hyphenated alike, from `start` up to the next range's.
struct HyphenRange {
    start: u64,
    /// Bit N is set if a hyphen comes before digit N, counted from 0.
    hyphens: u16,
}

static RANGES: LazyLock<Vec<HyphenRange>> = LazyLock::new(|| {
    let lines = include_str!("isn_ranges.txt").lines().filter(|line| !line.starts_with('#'));
    lines.flat_map(parse_ranges).collect()
});

/// Reads a line such as `978-87- 00- 30 400-`.
fn parse_ranges(line: &str) -> impl Iterator<Item = HyphenRange> {
    let (lead, starts) = line.split_once(' ').unwrap_or_default();
    starts.split(' ').map(move |start| {
        let (mut number, mut len, mut hyphens) = (0, 0, 0);
        for byte in lead.bytes().chain(start.bytes()) {
            match byte {
                b'-' => hyphens |= 1 << len,
                _ => (number, len) = (number * 10 + u64::from(byte - b'0'), len + 1),
            }
        }
        if !start.ends_with('-') {
            // Outside the agencies' ranges, only a known prefix is set apart.
            hyphens &= 1 << PREFIX_LEN;
        }
        HyphenRange { start: number * 10u64.pow(DIGITS as u32 - len), hyphens }
    })
}

pub(crate) fn print(
    mut fields: Fields<'_>,
    is_short: bool,
    out: &mut Vec<u8>,
) -> Result<(), Malformed> {
    let stored = fields.u64()?;
    let (number, mark) = (stored >> 1, if stored & 1 == 1 { "!" } else { "" });
    let mut digits = Vec::with_capacity(DIGITS + 1);
    digits.padded(number, DIGITS + 1);
    if digits.len() > DIGITS + 1 {
        return Err(Malformed("a product number has more than 13 digits"));
    }
    let range = RANGES[..RANGES.partition_point(|range| range.start <= number / 10)].last();
    let hyphens = range.map_or(0, |range| range.hyphens) | 1 << DIGITS;
    let mut first = 0;
    match digits[..] {
        _ if !is_short => {}
        [b'0', ..] => {
            out.extend_from_slice(&digits[1..]);
            return Ok(());
        }
        // An ISSN drops the two digits that tell its editions apart.
        [b'9', b'7', b'7', ..] => {
            let serial = &digits[PREFIX_LEN..PREFIX_LEN + 7];
            out.separated("-", serial.chunks(4), Vec::extend_from_slice);
            out.push(check_digit(serial));
            return Ok(());
        }
        [b'9', b'7', b'8', ..] => {
            (first, digits[DIGITS]) = (PREFIX_LEN, check_digit(&digits[PREFIX_LEN..DIGITS]));
        }
        [b'9', b'7', b'9', b'0', ..] => (first, digits[PREFIX_LEN]) = (PREFIX_LEN, b'M'),
        _ => {}
    }
    for (index, &digit) in digits.iter().enumerate().skip(first) {
        if index > first && hyphens >> index & 1 == 1 {
            out.push(b'-');
        }
        out.push(digit);
    }
    out.text(mark);
    Ok(())
}

/// The older forms weigh their digits from the right, starting with two, modulo eleven.
fn check_digit(digits: &[u8]) -> u8 {
    let weighed = digits.iter().rev().zip(2..).map(|(digit, by)| usize::from(digit - b'0') * by);
    b"0X987654321"[weighed.sum::<usize>() % 11]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ranges_are_in_order() {
        assert!(RANGES.is_sorted_by(|earlier, later| earlier.start < later.start));
    }
}
