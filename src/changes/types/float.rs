//! Floats (`float4out`, `float8out`), by default in the shortest digits that read back exactly.
//!
//! PostgreSQL differs from other shortest-digit printers in one way: it never chooses a decimal
//! that lies exactly halfway between two floats. So `1e23` prints as `9.999999999999999e+22`.

use std::fmt::LowerExp;
use std::str::FromStr;

use crate::pg::Append;

pub(super) trait Float: zmij::Float + Into<f64> + LowerExp + FromStr + PartialEq {
    /// The bits of precision, the implicit one included.
    const PRECISION: u32;
    /// The decimal digits that always survive. From this power of ten on, the exponent is written.
    const SAFE_DIGITS: i32;
}

impl Float for f32 {
    const PRECISION: u32 = Self::MANTISSA_DIGITS;
    const SAFE_DIGITS: i32 = 6;
}

impl Float for f64 {
    const PRECISION: u32 = Self::MANTISSA_DIGITS;
    const SAFE_DIGITS: i32 = 15;
}

/// Seventeen digits tell any two floats apart.
const MAX_DIGITS: usize = 17;

/// The setting `extra_float_digits`. Any positive number chooses the shortest exact digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ExtraDigits(pub(super) i8);

impl ExtraDigits {
    pub(super) const SHORTEST: Self = Self(1);
}

pub(super) fn print<F: Float>(value: F, ExtraDigits(extra): ExtraDigits, out: &mut Vec<u8>) {
    let wide: f64 = value.into();
    if wide.is_nan() {
        return out.text("NaN");
    }
    if wide.is_sign_negative() {
        out.push(b'-');
    }
    if wide.is_infinite() {
        out.text("Infinity");
    } else if wide == 0.0 {
        out.push(b'0');
    } else if extra > 0 {
        shortest(value).print(F::SAFE_DIGITS, out);
    } else {
        let digits = (F::SAFE_DIGITS + i32::from(extra)).max(1);
        Decimal::parse(&format!("{wide:.*e}", digits as usize - 1)).print(digits, out);
    }
}

fn shortest<F: Float>(value: F) -> Decimal {
    let decimal = Decimal::parse(zmij::Buffer::new().format_finite(value));
    if !decimal.is_halfway::<F>() {
        return decimal;
    }
    (0..MAX_DIGITS)
        .map(|precision| format!("{value:.precision$e}"))
        .filter(|text| text.parse().is_ok_and(|read: F| read == value))
        .map(|text| Decimal::parse(&text))
        .find(|longer| !longer.is_halfway::<F>())
        .unwrap_or(decimal)
}

/// `digits` times ten to the `exponent`, with no trailing zero in `digits`.
#[derive(Clone, Copy)]
struct Decimal {
    digits: u64,
    exponent: i32,
}

impl Decimal {
    /// Reads the magnitude of a printed float that is not zero.
    fn parse(text: &str) -> Self {
        let (mantissa, exponent) = text.split_once('e').unwrap_or((text, "0"));
        let fraction_len = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let mut exponent = exponent.parse().unwrap_or(0) - fraction_len as i32;
        let mut digits = mantissa
            .bytes()
            .filter(u8::is_ascii_digit)
            .fold(0, |digits, digit| digits * 10 + u64::from(digit - b'0'));
        while digits != 0 && digits % 10 == 0 {
            digits /= 10;
            exponent += 1;
        }
        Self { digits, exponent }
    }

    /// A halfway point needs exactly one bit more than a float has. One that is not an integer
    /// is never the shortest decimal.
    fn is_halfway<F: Float>(self) -> bool {
        let odd_part = u32::try_from(self.exponent)
            .ok()
            .and_then(|exponent| 5u64.checked_pow(exponent))
            .and_then(|fives| fives.checked_mul(self.digits >> self.digits.trailing_zeros()));
        odd_part.is_some_and(|odd_part| odd_part >> F::PRECISION == 1)
    }

    fn print(self, first_scientific: i32, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.digits);
        let leading_power = self.exponent + digits.len() as i32 - 1;
        if !(-4..first_scientific).contains(&leading_power) {
            print_with_point(digits, 1, out);
            out.text(if leading_power < 0 { "e-" } else { "e+" });
            out.padded(leading_power.unsigned_abs().into(), 2);
        } else if leading_power < 0 {
            out.text("0.");
            out.padded(self.digits, self.exponent.unsigned_abs() as usize);
        } else {
            print_with_point(digits, leading_power as usize + 1, out);
        }
    }
}

fn print_with_point(digits: &str, whole_len: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(whole_len.min(digits.len()));
    out.text(whole);
    out.resize(out.len() + whole_len - whole.len(), b'0');
    if !fraction.is_empty() {
        out.push(b'.');
        out.text(fraction);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(value: impl Float) -> String {
        let mut out = Vec::new();
        print(value, ExtraDigits::SHORTEST, &mut out);
        String::from_utf8(out).unwrap()
    }

    #[test]
    fn never_prints_a_halfway_point() {
        assert_eq!(text(1e23), "9.999999999999999e+22");
        assert_eq!(text(8.41e21), "8.409999999999999e+21");
        assert_eq!(text(33_554_448f32), "3.3554448e+07");
    }

    #[test]
    fn rounds_to_fewer_digits_on_request() {
        for (extra, expected) in [(0, "1234.56789012346"), (-12, "1.23e+03"), (-15, "1e+03")] {
            let mut out = Vec::new();
            print(1_234.567_890_123_457, ExtraDigits(extra), &mut out);
            assert_eq!(str::from_utf8(&out), Ok(expected));
        }
    }

    #[test]
    fn chooses_the_notation_by_magnitude() {
        assert_eq!(
            [1e15, 1e14, 1e-4, 2e-5].map(text),
            ["1e+15", "100000000000000", "0.0001", "2e-05"]
        );
        assert_eq!([123_456.7f32, 1_234_567.0, -0.0].map(text), ["123456.7", "1.234567e+06", "-0"]);
    }
}
