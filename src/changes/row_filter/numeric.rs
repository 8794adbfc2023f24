//! `numeric` values. Their display scale is left out, since nothing evaluated here depends on it.

use std::str::FromStr;

use bigdecimal::num_bigint::{BigInt, Sign};
use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive, Zero};

use super::error::Failure;
use crate::pg::{Fields, Malformed};

/// The digits that a `numeric` can have before and after its point.
const MAX_WHOLE_DIGITS: i64 = 131_072;
const MAX_SCALE: i64 = 16_383;

/// In the server's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Numeric {
    NegativeInfinity,
    Finite(BigDecimal),
    Infinity,
    NaN,
}

impl From<i64> for Numeric {
    fn from(integer: i64) -> Self {
        Self::Finite(integer.into())
    }
}

impl Numeric {
    pub(super) fn read(contents: &[u8]) -> Result<Self, Malformed> {
        let mut fields = Fields::new(contents);
        let (is_negative, weight) = match fields.u16()? {
            0xD000 => return Ok(Self::Infinity),
            0xF000 => return Ok(Self::NegativeInfinity),
            0xC000.. => return Ok(Self::NaN),
            short @ 0x8000.. => (short & 0x2000 != 0, short.cast_signed() << 9 >> 9),
            long => (long & 0x4000 != 0, fields.i16()?),
        };
        let (digits, _) = fields.rest().as_chunks();
        let digits = digits.iter().map(|&digit| u16::from_le_bytes(digit));
        let scale = 4 * (digits.len() as i64 - 1 - i64::from(weight));
        let whole = digits.fold(BigInt::ZERO, |whole, digit| whole * 10_000 + digit);
        Ok(Self::Finite(BigDecimal::new(if is_negative { -whole } else { whole }, scale)))
    }

    /// Keeps as many digits as the float's type is sure of.
    pub(super) fn from_float(float: f64, digits: u32) -> Self {
        match format!("{float:.*e}", digits as usize - 1).parse() {
            Ok(finite) if float.is_finite() => Self::Finite(finite),
            _ if float.is_nan() => Self::NaN,
            _ if float < 0.0 => Self::NegativeInfinity,
            _ => Self::Infinity,
        }
    }

    /// The nearest float of type `F`.
    pub(super) fn to_float<F: FromStr + Into<f64>>(&self) -> Result<f64, Failure> {
        let Self::Finite(finite) = self else { return Ok(self.stand_in()) };
        let (digits, scale) = finite.as_bigint_and_scale();
        let float = format!("{digits}e{}", -scale).parse::<F>().ok().map(Into::into);
        let fits = |float: &f64| float.is_finite() && (*float != 0.0 || finite.is_zero());
        float.filter(fits).ok_or(Failure::OUT_OF_RANGE)
    }

    pub(super) fn to_integer(&self) -> Result<i64, Failure> {
        let Self::Finite(finite) = self else { return Err(Failure::OUT_OF_RANGE) };
        round(finite, 0).to_i64().ok_or(Failure::OUT_OF_RANGE)
    }

    /// The cast to `numeric(precision, scale)`.
    pub(super) fn fit(&self, precision: i64, scale: i64) -> Result<Self, Failure> {
        match self {
            Self::Finite(finite) => checked(round(finite, scale), precision - scale),
            Self::NaN => Ok(Self::NaN),
            _ => Err(Failure::OUT_OF_RANGE),
        }
    }

    pub(super) fn negated(&self) -> Self {
        match self {
            Self::Finite(finite) => Self::Finite(-finite),
            special => Self::from_float(-special.stand_in(), 1),
        }
    }

    pub(super) fn abs(&self) -> Self {
        if self.stand_in() < 0.0 { self.negated() } else { self.clone() }
    }

    pub(super) fn add(&self, other: &Self) -> Result<Self, Failure> {
        match (self, other) {
            (Self::Finite(a), Self::Finite(b)) => checked(a + b, MAX_WHOLE_DIGITS),
            _ => Ok(Self::from_float(self.stand_in() + other.stand_in(), 1)),
        }
    }

    pub(super) fn multiply(&self, other: &Self) -> Result<Self, Failure> {
        match (self, other) {
            (Self::Finite(a), Self::Finite(b)) => {
                checked(round(&(a * b), MAX_SCALE), MAX_WHOLE_DIGITS)
            }
            _ => Ok(Self::from_float(self.stand_in() * other.stand_in(), 1)),
        }
    }

    pub(super) fn remainder(&self, other: &Self) -> Result<Self, Failure> {
        match (self, other) {
            (Self::NaN, _) | (_, Self::NaN) => Ok(Self::NaN),
            (_, Self::Finite(b)) if b.is_zero() => Err(Failure::DIVISION_BY_ZERO),
            (Self::Finite(a), Self::Finite(b)) => Ok(Self::Finite(a % b)),
            (Self::Finite(_), _) => Ok(self.clone()),
            _ => Ok(Self::NaN),
        }
    }

    /// A float that behaves the same in arithmetic with NaN and the infinities.
    fn stand_in(&self) -> f64 {
        match self {
            Self::NegativeInfinity => f64::NEG_INFINITY,
            Self::Finite(finite) if finite.is_negative() => -1.0,
            Self::Finite(finite) => f64::from(finite.sign() == Sign::Plus),
            Self::Infinity => f64::INFINITY,
            Self::NaN => f64::NAN,
        }
    }
}

/// Rounds half away from zero.
fn round(value: &BigDecimal, scale: i64) -> BigDecimal {
    value.with_scale_round(scale.min(value.fractional_digit_count()), RoundingMode::HalfUp)
}

fn checked(value: BigDecimal, whole_digits: i64) -> Result<Numeric, Failure> {
    let own_whole_digits = value.digits().cast_signed() - value.fractional_digit_count();
    let fits = value.is_zero() || own_whole_digits <= whole_digits;
    if fits { Ok(Numeric::Finite(value)) } else { Err(Failure::OUT_OF_RANGE) }
}
