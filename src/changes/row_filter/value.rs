//! The types that a filter can compute with, and their values.

use std::borrow::Cow;

use super::error::Failure;
use super::numeric::Numeric;
use crate::changes::types::{Scalar, builtin};
use crate::pg::tuple::{Storage, Values, is_null};
use crate::pg::{Fields, Malformed, Oid, varlena};

/// The part of [`Scalar`] that has operators here, so that a match on it can be exhaustive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OperandType {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Float4,
    Float8,
    Numeric,
    /// `"char"`.
    Char,
    Name,
    /// Also `varchar`.
    Text,
    /// `character(n)`, whose trailing blanks do not count in comparisons.
    Bpchar,
    Bytea,
    Uuid,
    Date,
    Time,
    Timestamp,
    TimestampTz,
    Interval,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FilterType {
    Scalar(OperandType),
    Array(OperandType, Storage),
    /// Any other type. A filter can only ask whether such a value is null.
    Opaque,
}

impl OperandType {
    fn of(scalar: Scalar) -> Option<Self> {
        Some(match scalar {
            Scalar::Bool => Self::Bool,
            Scalar::Int2 => Self::Int2,
            Scalar::Int4 => Self::Int4,
            Scalar::Int8 => Self::Int8,
            Scalar::Oid => Self::Oid,
            Scalar::Float4 => Self::Float4,
            Scalar::Float8 => Self::Float8,
            Scalar::Numeric => Self::Numeric,
            Scalar::Char => Self::Char,
            Scalar::Name => Self::Name,
            Scalar::Text => Self::Text,
            Scalar::PaddedText => Self::Bpchar,
            Scalar::Bytea => Self::Bytea,
            Scalar::Uuid => Self::Uuid,
            Scalar::Date => Self::Date,
            Scalar::Time => Self::Time,
            Scalar::Timestamp => Self::Timestamp,
            Scalar::TimestampTz => Self::TimestampTz,
            Scalar::Interval => Self::Interval,
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum FilterValue<'a> {
    Null,
    Bool(bool),
    /// Also an `oid`, an unsigned `"char"`, a date in days and a time or timestamp in microseconds.
    Int(i64),
    Float(f64),
    Numeric(Numeric),
    /// Text in the database's encoding, a `bytea` or a `uuid`.
    Bytes(Cow<'a, [u8]>),
    Interval(Interval),
    /// The elements of every dimension.
    Array(Vec<FilterValue<'a>>),
    Opaque,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Interval {
    pub(super) micros: i64,
    pub(super) days: i32,
    pub(super) months: i32,
}

impl FilterType {
    pub(super) const BOOL: Self = Self::Scalar(OperandType::Bool);

    /// A filter has only built-in types.
    pub(super) fn of(oid: Oid) -> Self {
        let element = builtin::element_of(oid);
        let operand = builtin::scalar(element.unwrap_or(oid))
            .and_then(|(scalar, storage)| Some((OperandType::of(scalar)?, storage)));
        match operand {
            Some((operand, storage)) if element.is_some() => Self::Array(operand, storage),
            Some((operand, _)) => Self::Scalar(operand),
            None => Self::Opaque,
        }
    }

    pub(super) fn scalar(self) -> Option<OperandType> {
        match self {
            Self::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// Reads a value as a tuple stores it, if it is not in a TOAST table.
    pub(super) fn read(self, stored: &[u8]) -> Result<FilterValue<'_>, Failure> {
        match self {
            Self::Array(..)
            | Self::Scalar(
                OperandType::Numeric | OperandType::Text | OperandType::Bpchar | OperandType::Bytea,
            ) => self.read_contents(varlena::contents(stored)?.ok_or(Failure::NotLogged)?),
            _ => self.read_contents(stored.into()),
        }
    }

    /// Reads a value that has no varlena header.
    pub(super) fn read_contents(self, contents: Cow<'_, [u8]>) -> Result<FilterValue<'_>, Failure> {
        let mut fields = Fields::new(&contents);
        let scalar = match self {
            Self::Scalar(scalar) => scalar,
            Self::Array(element, storage) => return read_array(element, storage, &contents),
            Self::Opaque => return Ok(FilterValue::Opaque),
        };
        Ok(match scalar {
            OperandType::Bool => FilterValue::Bool(fields.bool()?),
            OperandType::Char => FilterValue::Int(fields.u8()?.into()),
            OperandType::Int2 => FilterValue::Int(fields.i16()?.into()),
            OperandType::Int4 | OperandType::Date => FilterValue::Int(fields.i32()?.into()),
            OperandType::Oid => FilterValue::Int(fields.u32()?.into()),
            OperandType::Int8
            | OperandType::Time
            | OperandType::Timestamp
            | OperandType::TimestampTz => FilterValue::Int(fields.i64()?),
            OperandType::Float4 => FilterValue::Float(f32::from_bits(fields.u32()?).into()),
            OperandType::Float8 => FilterValue::Float(f64::from_bits(fields.u64()?)),
            OperandType::Numeric => FilterValue::Numeric(Numeric::read(&contents)?),
            OperandType::Name => FilterValue::bytes(fields.name()?),
            OperandType::Text | OperandType::Bpchar | OperandType::Bytea | OperandType::Uuid => {
                FilterValue::Bytes(contents)
            }
            OperandType::Interval => FilterValue::Interval(Interval {
                micros: fields.i64()?,
                days: fields.i32()?,
                months: fields.i32()?,
            }),
        })
    }
}

fn read_array<'a>(
    scalar: OperandType,
    storage: Storage,
    contents: &[u8],
) -> Result<FilterValue<'a>, Failure> {
    let mut fields = Fields::new(contents);
    let (dimensions, data_offset, _) = (fields.u32()?, fields.u32()? as usize, fields.oid()?);
    let mut count = usize::from(dimensions > 0);
    for _ in 0..dimensions {
        count = count.saturating_mul(fields.u32()? as usize);
    }
    fields.skip(dimensions as usize * size_of::<i32>())?;
    // The offset counts the varlena header, and is 0 when there is no bitmap of nulls.
    let (bitmap, mut values) = match data_offset.checked_sub(4) {
        Some(offset) => (Some(fields.rest()), Values::new(Fields::at(contents, offset)?.rest())),
        None => (None, Values::new(fields.rest())),
    };
    let element = |index| {
        if bitmap.map_or(Ok::<_, Malformed>(false), |bitmap| is_null(bitmap, index))? {
            return Ok(FilterValue::Null);
        }
        FilterType::Scalar(scalar).read(values.next(storage)?).map(FilterValue::into_owned)
    };
    (0..count).map(element).collect::<Result<_, _>>().map(FilterValue::Array)
}

impl FilterValue<'_> {
    pub(super) fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self::Bytes(Cow::Owned(bytes.into()))
    }

    pub(super) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The same value, with no copy of its text.
    pub(super) fn borrowed(&self) -> FilterValue<'_> {
        match self {
            Self::Bytes(bytes) => FilterValue::Bytes(Cow::Borrowed(bytes)),
            other => other.clone(),
        }
    }

    pub(super) fn into_owned(self) -> FilterValue<'static> {
        match self {
            Self::Null => FilterValue::Null,
            Self::Bool(value) => FilterValue::Bool(value),
            Self::Int(value) => FilterValue::Int(value),
            Self::Float(value) => FilterValue::Float(value),
            Self::Numeric(value) => FilterValue::Numeric(value),
            Self::Bytes(bytes) => FilterValue::bytes(bytes),
            Self::Interval(value) => FilterValue::Interval(value),
            Self::Array(values) => {
                FilterValue::Array(values.into_iter().map(Self::into_owned).collect())
            }
            Self::Opaque => FilterValue::Opaque,
        }
    }
}
