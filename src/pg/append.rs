//! Appending text to a byte buffer, mostly without the cost of `std::fmt`.

use std::fmt::Display;
use std::io::Write;

use jiff::civil::DateTime;

use super::lsn::Lsn;

const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

pub(crate) trait Append {
    fn text(&mut self, text: &str);
    fn display(&mut self, value: impl Display);
    fn integer(&mut self, value: impl itoa::Integer);
    /// A number with leading zeros up to `width` digits.
    fn padded(&mut self, value: u64, width: usize);
    /// Two numbers under 100 in two digits, each after `separator`.
    fn pairs(&mut self, separator: u8, numbers: [u64; 2]);
    fn hex(&mut self, bytes: &[u8]);
    /// Bytes as `bytea` prints them: `\x` and hexadecimal.
    fn bytea(&mut self, bytes: &[u8]);
    fn lsn(&mut self, lsn: Lsn);
    /// A date, `separator`, and the time in whole seconds.
    fn date_time(&mut self, time: DateTime, separator: u8);
    /// A JSON string, escaped as the server's `escape_json` does it.
    fn json_string(&mut self, text: &[u8]);
    /// Text in single quotes, with those inside doubled.
    fn single_quoted(&mut self, text: &[u8]);
    /// Each item as `write` gives it, with `separator` between them.
    #[inline]
    fn separated<T>(
        &mut self,
        separator: &str,
        items: impl IntoIterator<Item = T>,
        mut write: impl FnMut(&mut Self, T),
    ) {
        for (index, item) in items.into_iter().enumerate() {
            if index > 0 {
                self.text(separator);
            }
            write(self, item);
        }
    }
}

impl Append for Vec<u8> {
    #[inline(always)]
    fn text(&mut self, text: &str) {
        self.extend_from_slice(text.as_bytes());
    }

    fn display(&mut self, value: impl Display) {
        write!(self, "{value}").expect("a Vec accepts every write");
    }

    #[inline]
    fn integer(&mut self, value: impl itoa::Integer) {
        self.text(itoa::Buffer::new().format(value));
    }

    #[inline(always)]
    fn padded(&mut self, value: u64, width: usize) {
        // Those of dates and times.
        match width {
            2 if value < 100 => self.extend_from_slice(&digits::<2>(value as u32)),
            4 if value < 10_000 => self.extend_from_slice(&digits::<4>(value as u32)),
            6 if value < 1_000_000 => self.extend_from_slice(&digits::<6>(value as u32)),
            _ => append_padded(self, value, width),
        }
    }

    #[inline(always)]
    fn pairs(&mut self, separator: u8, numbers: [u64; 2]) {
        let [[a, b], [c, d]] = [digits(numbers[0] as u32), digits(numbers[1] as u32)];
        self.extend_from_slice(&[separator, a, b, separator, c, d]);
    }

    fn hex(&mut self, bytes: &[u8]) {
        let digit = |nibble: u8| HEX_DIGITS[usize::from(nibble)];
        self.extend(bytes.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xF)]));
    }

    fn bytea(&mut self, bytes: &[u8]) {
        self.text("\\x");
        self.hex(bytes);
    }

    #[inline]
    fn lsn(&mut self, Lsn(position): Lsn) {
        append_upper_hex(self, (position >> 32) as u32);
        self.push(b'/');
        append_upper_hex(self, position as u32);
    }

    #[inline]
    fn date_time(&mut self, time: DateTime, separator: u8) {
        self.padded(time.year().unsigned_abs().into(), 4);
        let number = |part: i8| u64::from(part.unsigned_abs());
        self.pairs(b'-', [time.month(), time.day()].map(number));
        self.push(separator);
        self.padded(number(time.hour()), 2);
        self.pairs(b':', [time.minute(), time.second()].map(number));
    }

    fn json_string(&mut self, mut text: &[u8]) {
        self.push(b'"');
        while let Some(at) = text.iter().position(|byte| matches!(byte, ..b' ' | b'"' | b'\\')) {
            self.extend_from_slice(&text[..at]);
            match text[at] {
                0x08 => self.text("\\b"),
                0x0C => self.text("\\f"),
                b'\n' => self.text("\\n"),
                b'\r' => self.text("\\r"),
                b'\t' => self.text("\\t"),
                byte @ (b'"' | b'\\') => self.extend_from_slice(&[b'\\', byte]),
                byte => {
                    self.text("\\u00");
                    self.hex(&[byte]);
                }
            }
            text = &text[at + 1..];
        }
        self.extend_from_slice(text);
        self.push(b'"');
    }

    #[inline]
    fn single_quoted(&mut self, mut text: &[u8]) {
        self.push(b'\'');
        while let Some(at) = memchr::memchr(b'\'', text) {
            self.extend_from_slice(&text[..=at]);
            self.push(b'\'');
            text = &text[at + 1..];
        }
        self.extend_from_slice(text);
        self.push(b'\'');
    }
}

#[inline(always)]
fn digits<const N: usize>(mut value: u32) -> [u8; N] {
    let mut digits = [b'0'; N];
    for digit in digits.iter_mut().rev() {
        *digit += (value % 10) as u8;
        value /= 10;
    }
    digits
}

fn append_padded(buffer: &mut Vec<u8>, value: u64, width: usize) {
    let mut digits = itoa::Buffer::new();
    let digits = digits.format(value);
    buffer.resize(buffer.len() + width.saturating_sub(digits.len()), b'0');
    buffer.text(digits);
}

#[inline]
fn append_upper_hex(buffer: &mut Vec<u8>, value: u32) {
    let unused_digits = (value | 1).leading_zeros() / 4;
    let value = value << (4 * unused_digits);
    let digit = |index| b"0123456789ABCDEF"[(value >> (28 - 4 * index)) as usize & 0xF];
    // A copy of fixed length, cut back afterwards, is far cheaper than one of varying length.
    buffer.extend_from_slice(&std::array::from_fn::<u8, 8, _>(digit));
    buffer.truncate(buffer.len() - unused_digits as usize);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_padded_and_never_cut() {
        for (value, width) in [0, 7, 99, 100, 9999, 10_000, 999_999, 1_000_000]
            .into_iter()
            .flat_map(|value| (1..8).map(move |width| (value, width)))
        {
            let mut buffer = Vec::new();
            buffer.padded(value, width);
            assert_eq!(buffer, format!("{value:0width$}").as_bytes());
        }
    }

    #[test]
    fn an_lsn_is_written_as_it_displays() {
        for lsn in [0, 0xF, 0x10, 0x8_B081_4AC0, 0x1_0000_0000, u64::MAX].map(Lsn) {
            let mut buffer = Vec::new();
            buffer.lsn(lsn);
            assert_eq!(buffer, lsn.to_string().as_bytes());
        }
    }
}
