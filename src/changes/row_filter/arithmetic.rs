//! Arithmetic, which fails wherever the server's does.

use super::datetime;
use super::error::Failure;
use super::value::{FilterValue, OperandType};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    BitAnd,
    BitOr,
    BitXor,
    BitNot,
    Plus,
    Negate,
    Abs,
    DaysBetween,
}

impl Arithmetic {
    /// The operation of a built-in function, such as `int48pl` or `numeric_add`.
    pub(super) fn of_symbol(symbol: &str) -> Option<Self> {
        let of_sized_type = symbol.strip_prefix("int").or_else(|| symbol.strip_prefix("float"));
        let name = of_sized_type.map_or(symbol, |rest| rest.trim_start_matches(['2', '4', '8']));
        Some(match name {
            "pl" | "numeric_add" | "date_pli" => Self::Add,
            "mi" | "numeric_sub" | "date_mii" => Self::Subtract,
            "mul" | "numeric_mul" => Self::Multiply,
            "div" => Self::Divide,
            "mod" | "numeric_mod" => Self::Remainder,
            "and" => Self::BitAnd,
            "or" => Self::BitOr,
            "xor" => Self::BitXor,
            "not" => Self::BitNot,
            "up" | "numeric_uplus" => Self::Plus,
            "um" | "numeric_uminus" => Self::Negate,
            "abs" | "numeric_abs" => Self::Abs,
            "date_mi" => Self::DaysBetween,
            _ => return None,
        })
    }

    pub(super) fn apply(
        self,
        to: OperandType,
        values: &[FilterValue<'_>],
    ) -> Result<FilterValue<'static>, Failure> {
        use FilterValue::{Float, Int, Numeric};
        match (self, values) {
            (Self::Plus, [value]) => Ok(value.clone().into_owned()),

            (Self::DaysBetween, &[Int(a), Int(b)]) => datetime::days_between(a, b).map(Int),
            (_, &[Int(date), Int(days)]) if to == OperandType::Date => {
                let days = if self == Self::Subtract { days.saturating_neg() } else { days };
                datetime::add_days(date, days).map(Int)
            }

            (Self::Negate, &[Int(a)]) => integer(-i128::from(a), to),
            (Self::Abs, &[Int(a)]) => integer(i128::from(a).abs(), to),
            (Self::BitNot, &[Int(a)]) => Ok(Int(!a)),
            (_, &[Int(a), Int(b)]) => integer(self.of_integers(a.into(), b.into())?, to),

            (Self::Negate, &[Float(a)]) => Ok(Float(-a)),
            (Self::Abs, &[Float(a)]) => Ok(Float(a.abs())),
            (_, &[Float(a), Float(b)]) => self.of_floats(a, b, to).map(Float),

            (Self::Negate, [Numeric(a)]) => Ok(Numeric(a.negated())),
            (Self::Abs, [Numeric(a)]) => Ok(Numeric(a.abs())),
            (Self::Add, [Numeric(a), Numeric(b)]) => a.add(b).map(Numeric),
            (Self::Subtract, [Numeric(a), Numeric(b)]) => a.add(&b.negated()).map(Numeric),
            (Self::Multiply, [Numeric(a), Numeric(b)]) => a.multiply(b).map(Numeric),
            (Self::Remainder, [Numeric(a), Numeric(b)]) => a.remainder(b).map(Numeric),
            _ => Err(Failure::WRONG_TYPE),
        }
    }

    fn of_integers(self, a: i128, b: i128) -> Result<i128, Failure> {
        match self {
            Self::Add => Ok(a + b),
            Self::Subtract => Ok(a - b),
            Self::Multiply => Ok(a * b),
            Self::Divide => a.checked_div(b).ok_or(Failure::DIVISION_BY_ZERO),
            Self::Remainder => a.checked_rem(b).ok_or(Failure::DIVISION_BY_ZERO),
            Self::BitAnd => Ok(a & b),
            Self::BitOr => Ok(a | b),
            Self::BitXor => Ok(a ^ b),
            _ => Err(Failure::WRONG_TYPE),
        }
    }

    fn of_floats(self, a: f64, b: f64, to: OperandType) -> Result<f64, Failure> {
        let (result, may_be_zero) = match self {
            Self::Add => (a + b, true),
            Self::Subtract => (a - b, true),
            Self::Multiply => (a * b, a == 0.0 || b == 0.0),
            Self::Divide if b == 0.0 && !a.is_nan() => return Err(Failure::DIVISION_BY_ZERO),
            Self::Divide => (a / b, a == 0.0 || b.is_infinite()),
            _ => return Err(Failure::WRONG_TYPE),
        };
        // A double is wide enough that rounding twice gives what arithmetic on reals would.
        float(result, to, a.is_infinite() || b.is_infinite(), may_be_zero)
    }
}

/// An integer of type `to`, if it fits.
pub(super) fn integer(value: i128, to: OperandType) -> Result<FilterValue<'static>, Failure> {
    let fitted = match to {
        OperandType::Char => i8::try_from(value).map(|value| value.cast_unsigned().into()),
        OperandType::Int2 => i16::try_from(value).map(i64::from),
        OperandType::Int4 => i32::try_from(value).map(i64::from),
        OperandType::Oid => u32::try_from(value).map(i64::from),
        _ => i64::try_from(value),
    };
    fitted.map(FilterValue::Int).map_err(|_| Failure::OUT_OF_RANGE)
}

/// A float of type `to`, if it neither overflows nor underflows.
pub(super) fn float(
    value: f64,
    to: OperandType,
    may_be_infinite: bool,
    may_be_zero: bool,
) -> Result<f64, Failure> {
    let value = if to == OperandType::Float4 { (value as f32).into() } else { value };
    let fits = (may_be_infinite || !value.is_infinite()) && (may_be_zero || value != 0.0);
    if fits { Ok(value) } else { Err(Failure::OUT_OF_RANGE) }
}
