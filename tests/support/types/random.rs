//! Pieces of random input text.

use std::ops::Range;

use fastrand::Rng;

use crate::support::workload::pick;

/// Any of `counts` items, with `separator` between them.
pub(super) fn list(
    counts: Range<usize>,
    separator: &str,
    rng: &mut Rng,
    mut item: impl FnMut(&mut Rng) -> String,
) -> String {
    (0..rng.usize(counts)).map(|_| item(rng)).collect::<Vec<_>>().join(separator)
}

/// One of the words in a text.
pub(super) fn word(words: &'static str, rng: &mut Rng) -> &'static str {
    pick(&words.split(' ').collect::<Vec<_>>(), rng)
}

/// A tree of `!` and the other `operators`, with parentheses in any place.
pub(super) fn query(
    depth: u8,
    operators: &'static str,
    operand: fn(&mut Rng) -> String,
    rng: &mut Rng,
) -> String {
    let inner = |rng: &mut Rng| query(depth - 1, operators, operand, rng);
    match rng.u8(..if depth == 0 { 1 } else { 7 }) {
        0 => operand(rng),
        1 => format!("!({})", inner(rng)),
        2..4 => format!("{} {} {}", inner(rng), word(operators, rng), inner(rng)),
        _ => format!("({} {} {})", inner(rng), word(operators, rng), inner(rng)),
    }
}

pub(super) fn finite_real(rng: &mut Rng) -> String {
    let any = Some(f32::from_bits(rng.u32(..))).filter(|any| any.is_normal() && rng.bool());
    format!("{:e}", any.unwrap_or_else(|| rng.f32() - 0.5))
}
