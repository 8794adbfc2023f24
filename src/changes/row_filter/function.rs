//! The built-in functions that walscan evaluates. Each gives null if any argument is null.

use super::arithmetic::Arithmetic;
use super::cast;
use super::collation::CaseMap;
use super::compare::{Order, Test};
use super::datetime;
use super::error::Failure;
use super::text::{Characters, unpadded};
use super::value::{FilterValue, OperandType};

/// The server cannot make a longer value (`MaxAllocSize`).
const MAX_TEXT_LEN: usize = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FilterFunction {
    Not,
    Compare(Order, Test),
    /// Holds the type of the result.
    Arithmetic(Arithmetic, OperandType),
    Convert {
        from: OperandType,
        to: OperandType,
    },
    /// The cast of an interval to `time`, in the majors whose intervals can be infinite.
    FiniteIntervalToTime,
    ToName {
        from: OperandType,
        charset: Characters,
    },
    Modify,
    RestrictInterval {
        has_infinities: bool,
    },
    Resize {
        to: OperandType,
        charset: Characters,
    },
    Like {
        charset: Characters,
        ignored_case: Option<CaseMap>,
        is_negated: bool,
    },
    LikeEscape(Characters),
    StartsWith,
    Concatenate,
    Lower(CaseMap),
    Upper(CaseMap),
    Length {
        charset: Characters,
        is_padded: bool,
    },
}

impl FilterFunction {
    pub(super) fn call(
        self,
        arguments: &[FilterValue<'_>],
    ) -> Result<FilterValue<'static>, Failure> {
        use FilterValue::{Bool, Bytes, Int};
        if arguments.iter().any(FilterValue::is_null) {
            return Ok(FilterValue::Null);
        }
        Ok(match (self, arguments) {
            (Self::Not, [Bool(value)]) => Bool(!value),
            (Self::Compare(order, test), [a, b]) => Bool(test.holds(order.compare(a, b)?)),
            (Self::Arithmetic(arithmetic, to), _) => arithmetic.apply(to, arguments)?,

            (Self::Convert { from, to }, [value]) => cast::convert(value, from, to)?,
            (Self::FiniteIntervalToTime, [value @ FilterValue::Interval(interval)]) => {
                if datetime::is_extreme(*interval) {
                    return Err(Failure::OUT_OF_RANGE);
                }
                cast::convert(value, OperandType::Interval, OperandType::Time)?
            }
            (
                Self::RestrictInterval { has_infinities },
                &[FilterValue::Interval(interval), Int(modifier)],
            ) => {
                let is_infinite = has_infinities && datetime::is_extreme(interval);
                FilterValue::Interval(if is_infinite {
                    interval
                } else {
                    datetime::restrict(interval, modifier)?
                })
            }
            (Self::ToName { from, charset }, [Bytes(text)]) => cast::to_name(text, from, charset),
            (Self::Modify, [value, Int(modifier)]) => cast::modify(value, *modifier)?,
            (Self::Resize { to, charset }, [Bytes(text), Int(modifier), Bool(is_explicit)]) => {
                cast::resize(text, to, *modifier, *is_explicit, charset)?
            }

            (Self::Like { charset, ignored_case, is_negated }, [Bytes(text), Bytes(pattern)]) => {
                let matches = match ignored_case {
                    Some(case) => charset.like(&case.lower(text), &case.lower(pattern))?,
                    None => charset.like(text, pattern)?,
                };
                Bool(matches != is_negated)
            }
            (Self::LikeEscape(_) | Self::Concatenate, [Bytes(a), Bytes(b)])
                if a.len() + b.len() >= MAX_TEXT_LEN =>
            {
                return Err(Failure::Raises("a value exceeds 1 GiB"));
            }
            (Self::LikeEscape(charset), [Bytes(pattern), Bytes(escape)]) => {
                FilterValue::bytes(charset.like_escape(pattern, escape)?)
            }
            (Self::Concatenate, [Bytes(a), Bytes(b)]) => FilterValue::bytes([&a[..], b].concat()),
            (Self::StartsWith, [Bytes(text), Bytes(prefix)]) => Bool(text.starts_with(prefix)),
            (Self::Lower(case), [Bytes(text)]) => FilterValue::bytes(case.lower(text)),
            (Self::Upper(case), [Bytes(text)]) => FilterValue::bytes(case.upper(text)),
            (Self::Length { charset, is_padded }, [Bytes(text)]) => {
                let text = if is_padded { unpadded(text) } else { text };
                Int(charset.characters(text).count() as i64)
            }
            _ => return Err(Failure::WRONG_TYPE),
        })
    }
}
