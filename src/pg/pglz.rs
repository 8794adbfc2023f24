//! Decompression of pglz, PostgreSQL's own LZ format for TOAST values and page images.
//!
//! A control byte describes the next eight items, lowest bit first. A clear bit is a literal
//! byte. A set bit is a match, which repeats earlier output:
//!
//! ```text
//! DDDDLLLL DDDDDDDD [EEEEEEEE]    distance D; length L + 3, plus E when L is 15
//! ```

use super::fields::Malformed;

/// The longest match, 273 bytes, takes three bytes of input.
const MAX_EXPANSION: usize = 273 / 3;

const CORRUPT: Malformed = Malformed("pglz data is corrupt");

/// Appends exactly `raw_len` bytes to `out`. After an error, `out` is as it was.
pub(crate) fn decompress(input: &[u8], raw_len: usize, out: &mut Vec<u8>) -> Result<(), Malformed> {
    if raw_len > input.len().saturating_mul(MAX_EXPANSION) {
        return Err(CORRUPT);
    }
    let start = out.len();
    out.resize(start + raw_len, 0);
    fill(input, &mut out[start..]).ok_or(CORRUPT).inspect_err(|_| out.truncate(start))
}

/// Succeeds only if the input and the output end together.
fn fill(input: &[u8], out: &mut [u8]) -> Option<()> {
    let mut input = input.iter().copied();
    let mut filled = 0;
    while filled < out.len() {
        let control = input.next()?;
        for bit in 0..8 {
            if filled == out.len() {
                break;
            }
            let first = input.next()?;
            if control >> bit & 1 == 0 {
                out[filled] = first;
                filled += 1;
                continue;
            }
            let distance = usize::from(first & 0xF0) << 4 | usize::from(input.next()?);
            let mut len = usize::from(first & 0x0F) + 3;
            if len == 18 {
                len += usize::from(input.next()?);
            }
            let from = filled.checked_sub(distance).filter(|_| distance > 0)?;
            let end = out.len().min(filled + len);
            // A match may overlap its own output, so the stretch that can be copied doubles.
            while filled < end {
                let step = (filled - from).min(end - filled);
                out.copy_within(from..from + step, filled);
                filled += step;
            }
        }
    }
    input.next().is_none().then_some(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    /// Two literals, a match of 18 + 2 bytes at distance 2, and a literal.
    const SAMPLE: [u8; 7] = [0b0100, b'a', b'b', 0x0F, 2, 2, b'!'];

    #[test]
    fn appends_an_overlapping_match() {
        let mut out = b">".to_vec();
        decompress(&SAMPLE, 23, &mut out).unwrap();
        assert_eq!(out, format!(">{}!", "ab".repeat(11)).as_bytes());
    }

    #[test]
    fn refuses_a_wrong_length() {
        for raw_len in [0, 22, 24, usize::MAX] {
            assert_eq!(decompress(&SAMPLE, raw_len, &mut Vec::new()), Err(CORRUPT), "{raw_len}");
        }
    }

    #[test]
    fn never_reaches_into_earlier_output() {
        for distance in [0, 2] {
            let mut out = b"earlier".to_vec();
            assert_eq!(decompress(&[0b10, b'a', 0, distance], 4, &mut out), Err(CORRUPT));
            assert_eq!(out, b"earlier");
        }
    }

    proptest! {
        #[test]
        fn yields_all_or_nothing(input: Vec<u8>, raw_len in 0..400usize) {
            let mut out = Vec::new();
            let expected = decompress(&input, raw_len, &mut out).map_or(0, |()| raw_len);
            prop_assert_eq!(out.len(), expected);
        }
    }
}
