//! The order of two values, as the default B-tree operator classes have it.

use std::cmp::Ordering;

use super::datetime;
use super::error::Failure;
use super::text::unpadded;
use super::value::{FilterValue, OperandType};

/// A comparison operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Less,
    LessOrEqual,
    Equal,
    GreaterOrEqual,
    Greater,
    NotEqual,
}

impl Test {
    /// In the order of B-tree strategy numbers, with the letters that their functions' names have.
    pub(super) const ALL: [(&str, Self); 6] = [
        ("lt", Self::Less),
        ("le", Self::LessOrEqual),
        ("eq", Self::Equal),
        ("ge", Self::GreaterOrEqual),
        ("gt", Self::Greater),
        ("ne", Self::NotEqual),
    ];

    pub(super) fn is_equality(self) -> bool {
        matches!(self, Self::Equal | Self::NotEqual)
    }

    pub(super) fn holds(self, ordering: Ordering) -> bool {
        match self {
            Self::Less => ordering.is_lt(),
            Self::LessOrEqual => ordering.is_le(),
            Self::Equal => ordering.is_eq(),
            Self::GreaterOrEqual => ordering.is_ge(),
            Self::Greater => ordering.is_gt(),
            Self::NotEqual => ordering.is_ne(),
        }
    }
}

/// How the values of two types are compared. Text is compared by its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Plain,
    Unpadded,
    DateWithTimestamp,
    TimestampWithDate,
}

impl Order {
    pub(super) fn of(left: OperandType, right: OperandType) -> Option<Self> {
        use OperandType::{Bpchar, Date, Float4, Float8, Int2, Int4, Int8, Name, Text, Timestamp};
        match (left, right) {
            (Bpchar, Bpchar) => Some(Self::Unpadded),
            (Date, Timestamp) => Some(Self::DateWithTimestamp),
            (Timestamp, Date) => Some(Self::TimestampWithDate),
            (Int2 | Int4 | Int8, Int2 | Int4 | Int8)
            | (Float4 | Float8, Float4 | Float8)
            | (Name | Text, Name | Text) => Some(Self::Plain),
            _ => (left == right).then_some(Self::Plain),
        }
    }

    /// Neither value may be null.
    pub(super) fn compare(
        self,
        left: &FilterValue<'_>,
        right: &FilterValue<'_>,
    ) -> Result<Ordering, Failure> {
        // A date past the last timestamp is still before infinity.
        let midnight = |date| datetime::date_to_timestamp(date).unwrap_or(i64::MAX - 1);
        Ok(match (self, left, right) {
            (Self::DateWithTimestamp, FilterValue::Int(a), FilterValue::Int(b)) => {
                midnight(*a).cmp(b)
            }
            (Self::TimestampWithDate, FilterValue::Int(a), FilterValue::Int(b)) => {
                a.cmp(&midnight(*b))
            }
            (Self::Unpadded, FilterValue::Bytes(a), FilterValue::Bytes(b)) => {
                unpadded(a).cmp(unpadded(b))
            }
            (_, FilterValue::Bool(a), FilterValue::Bool(b)) => a.cmp(b),
            (_, FilterValue::Int(a), FilterValue::Int(b)) => a.cmp(b),
            (_, FilterValue::Bytes(a), FilterValue::Bytes(b)) => a.cmp(b),
            (_, FilterValue::Numeric(a), FilterValue::Numeric(b)) => a.cmp(b),
            // NaN equals itself, and is above every other float.
            (_, FilterValue::Float(a), FilterValue::Float(b)) => {
                a.partial_cmp(b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
            }
            (_, FilterValue::Interval(a), FilterValue::Interval(b)) => {
                datetime::span(*a).cmp(&datetime::span(*b))
            }
            _ => return Err(Failure::WRONG_TYPE),
        })
    }
}
