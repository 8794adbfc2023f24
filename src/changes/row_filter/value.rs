//! The types that a filter can compute with, and their values.

use std::borrow::Cow;

use super::error::Failure;
use super::numeric::Numeric;
use crate::pg::tuple::Align::{self, Char, Double, Int, Short};
use crate::pg::tuple::{Storage, Values, is_null};
use crate::pg::{Fields, Malformed, Oid, varlena};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ScalarType {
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
    Scalar(ScalarType),
    Array(ScalarType, Storage),
    /// Any other type. A filter can only ask whether such a value is null.
    Opaque,
}

/// A type's OID, its array type's OID, and how it is stored. A filter has only built-in types.
const TYPES: [(u32, u32, ScalarType, i16, Align); 20] = [
    (16, 1000, ScalarType::Bool, 1, Char),
    (17, 1001, ScalarType::Bytea, -1, Int),
    (18, 1002, ScalarType::Char, 1, Char),
    (19, 1003, ScalarType::Name, 64, Char),
    (20, 1016, ScalarType::Int8, 8, Double),
    (21, 1005, ScalarType::Int2, 2, Short),
    (23, 1007, ScalarType::Int4, 4, Int),
    (25, 1009, ScalarType::Text, -1, Int),
    (26, 1028, ScalarType::Oid, 4, Int),
    (700, 1021, ScalarType::Float4, 4, Int),
    (701, 1022, ScalarType::Float8, 8, Double),
    (1042, 1014, ScalarType::Bpchar, -1, Int),
    (1043, 1015, ScalarType::Text, -1, Int),
    (1082, 1182, ScalarType::Date, 4, Int),
    (1083, 1183, ScalarType::Time, 8, Double),
    (1114, 1115, ScalarType::Timestamp, 8, Double),
    (1184, 1185, ScalarType::TimestampTz, 8, Double),
    (1186, 1187, ScalarType::Interval, 16, Double),
    (1700, 1231, ScalarType::Numeric, -1, Int),
    (2950, 2951, ScalarType::Uuid, 16, Char),
];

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
    pub(super) const BOOL: Self = Self::Scalar(ScalarType::Bool);

    pub(super) fn of(Oid(oid): Oid) -> Self {
        match TYPES.iter().find(|(own, array, ..)| oid == *own || oid == *array) {
            Some(&(own, _, scalar, ..)) if own == oid => Self::Scalar(scalar),
            Some(&(.., element, len, align)) => Self::Array(element, Storage { len, align }),
            None => Self::Opaque,
        }
    }

    pub(super) fn scalar(self) -> Option<ScalarType> {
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
                ScalarType::Numeric | ScalarType::Text | ScalarType::Bpchar | ScalarType::Bytea,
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
            ScalarType::Bool => FilterValue::Bool(fields.bool()?),
            ScalarType::Char => FilterValue::Int(fields.u8()?.into()),
            ScalarType::Int2 => FilterValue::Int(fields.i16()?.into()),
            ScalarType::Int4 | ScalarType::Date => FilterValue::Int(fields.i32()?.into()),
            ScalarType::Oid => FilterValue::Int(fields.u32()?.into()),
            ScalarType::Int8
            | ScalarType::Time
            | ScalarType::Timestamp
            | ScalarType::TimestampTz => FilterValue::Int(fields.i64()?),
            ScalarType::Float4 => FilterValue::Float(f32::from_bits(fields.u32()?).into()),
            ScalarType::Float8 => FilterValue::Float(f64::from_bits(fields.u64()?)),
            ScalarType::Numeric => FilterValue::Numeric(Numeric::read(&contents)?),
            ScalarType::Name => FilterValue::bytes(fields.name()?),
            ScalarType::Text | ScalarType::Bpchar | ScalarType::Bytea | ScalarType::Uuid => {
                FilterValue::Bytes(contents)
            }
            ScalarType::Interval => FilterValue::Interval(Interval {
                micros: fields.i64()?,
                days: fields.i32()?,
                months: fields.i32()?,
            }),
        })
    }
}

fn read_array<'a>(
    scalar: ScalarType,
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
