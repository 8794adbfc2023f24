//! Casts from one type to another, and to a length or a precision.

use super::arithmetic::{float, integer};
use super::datetime::{self, MICROS_PER_DAY};
use super::error::Failure;
use super::numeric::Numeric;
use super::text::{Characters, unpadded};
use super::value::{FilterValue, Interval, OperandType};

/// The functions that [`convert`] stands for.
#[rustfmt::skip]
pub(super) const CONVERSIONS: &[&str] = &[
    "i2toi4", "i4toi2", "int28", "int48", "int82", "int84", "i8tooid", "oidtoi8",
    "i2tof", "i2tod", "i4tof", "i4tod", "i8tof", "i8tod",
    "ftoi2", "ftoi4", "ftoi8", "dtoi2", "dtoi4", "dtoi8", "ftod", "dtof",
    "int2_numeric", "int4_numeric", "int8_numeric", "float4_numeric", "float8_numeric",
    "numeric_int2", "numeric_int4", "numeric_int8", "numeric_float4", "numeric_float8",
    "bool_int4", "int4_bool", "booltext", "chartoi4", "i4tochar",
    "char_text", "char_bpchar", "text_char", "name_text", "name_bpchar", "rtrim1",
    "int2_bytea", "int4_bytea", "int8_bytea", "bytea_int2", "bytea_int4", "bytea_int8",
    "date_timestamp", "timestamp_date", "timestamp_time", "time_interval", "interval_time",
];

/// The functions that [`modify`] stands for, but for those on text.
pub(super) const MODIFIERS: &[&str] =
    &["numeric", "time_scale", "timestamp_scale", "timestamptz_scale"];

/// The type modifiers of the oldest types include the size of a varlena header.
const MODIFIER_BIAS: i64 = 4;
const MAX_DECLARED_LEN: usize = 10 << 20;
const MAX_NAME_LEN: usize = 63;

pub(super) fn convert(
    value: &FilterValue<'_>,
    from: OperandType,
    to: OperandType,
) -> Result<FilterValue<'static>, Failure> {
    use OperandType::*;
    Ok(match (value, from, to) {
        (&FilterValue::Bool(value), _, Int4) => FilterValue::Int(value.into()),
        (&FilterValue::Bool(value), ..) => FilterValue::bytes(value.to_string()),

        (&FilterValue::Int(date), Date, _) => {
            FilterValue::Int(datetime::date_to_timestamp(date).ok_or(Failure::OUT_OF_RANGE)?)
        }
        (&FilterValue::Int(at), Timestamp, Date) => {
            FilterValue::Int(datetime::timestamp_to_date(at))
        }
        (&FilterValue::Int(at), Timestamp, _) if !datetime::is_finite(at) => FilterValue::Null,
        (&FilterValue::Int(at), Timestamp, _) => FilterValue::Int(at.rem_euclid(MICROS_PER_DAY)),
        (&FilterValue::Int(micros), Time, _) => {
            FilterValue::Interval(self::Interval { micros, days: 0, months: 0 })
        }
        (&FilterValue::Interval(interval), ..) => {
            FilterValue::Int(interval.micros.rem_euclid(MICROS_PER_DAY))
        }

        (&FilterValue::Int(byte), Char, Int4) => FilterValue::Int((byte as i8).into()),
        (&FilterValue::Int(0), Char, Text) => FilterValue::bytes([]),
        (&FilterValue::Int(byte @ 0x80..), Char, Text) => {
            FilterValue::bytes(format!("\\{byte:03o}"))
        }
        (&FilterValue::Int(byte), Char, _) => FilterValue::bytes([byte as u8]),

        (&FilterValue::Int(value), Int2 | Int4, Oid) => FilterValue::Int((value as u32).into()),
        (&FilterValue::Int(value), Oid, Int4) => FilterValue::Int((value as i32).into()),
        (&FilterValue::Int(value), _, Bytea) => {
            FilterValue::bytes(&value.to_be_bytes()[8 - width(from)..])
        }
        (&FilterValue::Int(value), _, Bool) => FilterValue::Bool(value != 0),
        (&FilterValue::Int(value), _, Float4) => FilterValue::Float((value as f32).into()),
        (&FilterValue::Int(value), _, Float8) => FilterValue::Float(value as f64),
        (&FilterValue::Int(value), _, Numeric) => FilterValue::Numeric(value.into()),
        (&FilterValue::Int(value), ..) => integer(value.into(), to)?,

        (&FilterValue::Float(value), _, Float4 | Float8) => {
            FilterValue::Float(float(value, to, value.is_infinite(), value == 0.0)?)
        }
        (&FilterValue::Float(value), _, Numeric) => {
            let digits = if from == Float4 { f32::DIGITS } else { f64::DIGITS };
            FilterValue::Numeric(self::Numeric::from_float(value, digits))
        }
        (&FilterValue::Float(value), ..) if value.is_nan() => return Err(Failure::OUT_OF_RANGE),
        (&FilterValue::Float(value), ..) => integer(value.round_ties_even() as i128, to)?,

        (FilterValue::Numeric(value), _, Float4) => FilterValue::Float(value.to_float::<f32>()?),
        (FilterValue::Numeric(value), _, Float8) => FilterValue::Float(value.to_float::<f64>()?),
        (FilterValue::Numeric(value), ..) => integer(value.to_integer()?.into(), to)?,

        (FilterValue::Bytes(bytes), Bytea, _) if bytes.len() > width(to) => {
            return Err(Failure::OUT_OF_RANGE);
        }
        (FilterValue::Bytes(bytes), Bytea, _) => {
            let bits = bytes.iter().fold(0, |high, &low| high << 8 | i64::from(low));
            let unused = 64 - 8 * width(to);
            FilterValue::Int(bits << unused >> unused)
        }
        (FilterValue::Bytes(text), _, Char) => FilterValue::Int(text_to_char(text).into()),
        (FilterValue::Bytes(text), Name, _) => FilterValue::bytes(&text[..]),
        // `rtrim1` is both the cast from `character(n)` and `rtrim(text)`.
        (FilterValue::Bytes(text), ..) => FilterValue::bytes(unpadded(text)),
        _ => return Err(Failure::WRONG_TYPE),
    })
}

fn width(integer: OperandType) -> usize {
    match integer {
        OperandType::Int2 => 2,
        OperandType::Int4 => 4,
        _ => 8,
    }
}

fn text_to_char(text: &[u8]) -> u8 {
    match *text {
        [b'\\', a @ b'0'..=b'7', b @ b'0'..=b'7', c @ b'0'..=b'7'] => {
            (a & 7) << 6 | (b & 7) << 3 | c & 7
        }
        _ => text.first().copied().unwrap_or(0),
    }
}

pub(super) fn to_name(text: &[u8], from: OperandType, charset: Characters) -> FilterValue<'static> {
    let name = charset.clip(text, MAX_NAME_LEN);
    FilterValue::bytes(if from == OperandType::Bpchar { unpadded(name) } else { name })
}

/// Applies the type modifier of `numeric(p, s)`, `time(p)` or `timestamp(p)`.
pub(super) fn modify(
    value: &FilterValue<'_>,
    modifier: i64,
) -> Result<FilterValue<'static>, Failure> {
    match (value, (modifier as i32).saturating_sub(MODIFIER_BIAS as i32)) {
        (&FilterValue::Int(micros), _) => Ok(FilterValue::Int(datetime::round(micros, modifier))),
        // The scale is an 11-bit signed number.
        (FilterValue::Numeric(value), sizes @ 0..) => {
            value.fit((sizes >> 16).into(), (sizes << 21 >> 21).into()).map(FilterValue::Numeric)
        }
        _ => Ok(value.clone().into_owned()),
    }
}

/// Applies the type modifier of `varchar(n)` or `character(n)`.
pub(super) fn resize(
    text: &[u8],
    to: OperandType,
    modifier: i64,
    is_explicit: bool,
    charset: Characters,
) -> Result<FilterValue<'static>, Failure> {
    let Ok(len) = usize::try_from(modifier.saturating_sub(MODIFIER_BIAS)) else {
        return Ok(FilterValue::bytes(text));
    };
    let (kept, cut) = text.split_at(charset.characters(text).take(len).map(<[u8]>::len).sum());
    if len > MAX_DECLARED_LEN {
        return Err(Failure::WRONG_TYPE);
    } else if !is_explicit && !unpadded(cut).is_empty() {
        return Err(Failure::Raises("a value is too long for its type"));
    }
    let padding =
        if to == OperandType::Bpchar { len - charset.characters(kept).count() } else { 0 };
    Ok(FilterValue::bytes([kept, &b" ".repeat(padding)].concat()))
}
