//! Seeded damage to a file's bytes.

use std::ops::Range;

use fastrand::Rng;

/// The seeds of a property test: `usual` of them, or as `WALSCAN_SEEDS` has it, such as `100..500`.
pub fn seeds(usual: u64) -> Range<u64> {
    let Ok(range) = std::env::var("WALSCAN_SEEDS") else { return 0..usual };
    let (first, end) = range.split_once("..").expect("WALSCAN_SEEDS is a range like 100..500");
    first.parse().unwrap()..end.parse().unwrap()
}

/// Flips, zeroes, cuts, swaps, repeats or removes bytes that start `within` a range. Half of the
/// time it hits the range's first bytes, where a header is.
pub fn mangle(bytes: &[u8], within: Range<usize>, random: &mut Rng) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    let reach = if random.bool() { within.end } else { within.end.min(within.start + 40) };
    let start = random.usize(within.start..reach);
    let longest = random.choice([4, 2000, 20_000]).unwrap();
    let part = start..random.usize(start + 1..=within.end.min(start + longest));
    match random.u8(..6) {
        0 => bytes[start] ^= 1 << random.u8(..8),
        1 => bytes[part].fill(0),
        2 => bytes.truncate(start),
        3 => bytes[part.clone()].rotate_left(part.len() / 2),
        4 => drop(bytes.splice(start..start, bytes[part].to_vec())),
        _ => drop(bytes.drain(part)),
    }
    bytes
}
