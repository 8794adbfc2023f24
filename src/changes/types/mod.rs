//! Prints stored values as PostgreSQL's output functions do.
//!
//! The text is that of a session with `TimeZone=UTC`, `DateStyle=ISO`, `IntervalStyle=postgres`,
//! `bytea_output=hex`, `extra_float_digits=1` and `lc_monetary=C`. It is in the database's
//! encoding: every server encoding leaves ASCII alone, so a value is converted once, whole.

mod array;
pub(super) mod builtin;
mod datetime;
mod float;
mod geometric;
mod jsonb;
mod network;
mod numeric;
mod range;
mod record;
mod strings;
mod xml;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use array::only_element;
use rustc_hash::FxHashMap;

use crate::pg::tuple::Storage;
use crate::pg::{Append, Fields, Layout, Malformed, Oid, varlena};

/// The server cannot print a longer value either (`MaxAllocSize`).
const MAX_TEXT_LEN: usize = 1 << 30;

/// What a value's text depends on besides its type.
#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) layout: &'static Layout,
    /// Whether a server will read the text back. `xml` is then given as it is stored, because its
    /// output function loses a little each time.
    pub(super) is_input: bool,
}

/// A type with everything that printing it needs. A domain is its base type.
#[derive(Debug)]
pub(super) struct Type {
    pub(super) kind: Kind,
    pub(super) storage: Storage,
}

#[derive(Debug)]
pub(super) enum Kind {
    Scalar(Scalar),
    /// Labels by the OID that a value stores.
    Enum(FxHashMap<Oid, Vec<u8>>),
    /// Holds the element type.
    Array(Arc<Type>),
    /// Holds the type of the bounds.
    Range(Arc<Type>),
    /// Holds the type of the bounds.
    Multirange(Arc<Type>),
    Composite(Vec<Field>),
    Unsupported,
}

/// One attribute of a composite type.
#[derive(Debug)]
pub(super) enum Field {
    Live(Arc<Type>),
    Dropped(Storage),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scalar {
    Bool,
    Int2,
    Int4,
    Int8,
    Oid,
    Float4,
    Float8,
    Numeric,
    Money,
    Char,
    Name,
    Text,
    /// `character(n)`, whose trailing blanks do not count in comparisons.
    PaddedText,
    Bytea,
    Uuid,
    Date,
    Time,
    TimeTz,
    Timestamp,
    TimestampTz,
    Interval,
    Json,
    Jsonb,
    Xml,
    Bits,
    Inet,
    Cidr,
    MacAddress,
    Point,
    Line,
    Segment,
    Box,
    Path,
    Polygon,
    Circle,
    Lsn,
    TsVector,
}

/// Why a value has no text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Unprintable {
    #[error("walscan cannot print this type")]
    UnsupportedType,
    #[error("the catalog lacks one of the enum's labels")]
    UnknownLabel,
    #[error("the text has no exact equivalent in UTF-8")]
    Unconvertible,
    #[error("its TOAST chunks are not in the WAL given")]
    MissingChunks,
    #[error(transparent)]
    Malformed(#[from] Malformed),
}

impl Type {
    /// Appends a value's text. `contents` has no varlena header. After an error, `out` may hold
    /// the start of the text.
    pub(super) fn print(
        &self,
        contents: &[u8],
        dialect: Dialect,
        out: &mut Vec<u8>,
    ) -> Result<(), Unprintable> {
        match &self.kind {
            Kind::Scalar(scalar) => scalar.print(contents, dialect, out)?,
            Kind::Enum(labels) => {
                let label = labels.get(&Fields::new(contents).oid()?);
                out.extend_from_slice(label.ok_or(Unprintable::UnknownLabel)?);
            }
            Kind::Array(element) => array::print(element, contents, dialect, out)?,
            Kind::Range(bound) => range::print_range(bound, contents, dialect, out)?,
            Kind::Multirange(bound) => range::print_multirange(bound, contents, dialect, out)?,
            Kind::Composite(fields) => record::print(fields, contents, dialect, out)?,
            Kind::Unsupported => return Err(Unprintable::UnsupportedType),
        }
        Ok(())
    }

    /// Appends the text of a value that lies inside another, varlena header and all.
    fn print_nested(
        &self,
        stored: &[u8],
        dialect: Dialect,
        out: &mut Vec<u8>,
    ) -> Result<(), Unprintable> {
        let contents = if self.storage.is_varlena() { nested(stored)? } else { stored.into() };
        self.print(&contents, dialect, out)?;
        Ok(check_len(out)?)
    }

    pub(super) fn scalar(&self) -> Option<Scalar> {
        match self.kind {
            Kind::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }
}

impl Scalar {
    fn print(self, contents: &[u8], dialect: Dialect, out: &mut Vec<u8>) -> Result<(), Malformed> {
        let mut fields = Fields::new(contents);
        match self {
            Self::Bool => out.push(if fields.bool()? { b't' } else { b'f' }),
            Self::Int2 => out.integer(fields.i16()?),
            Self::Int4 => out.integer(fields.i32()?),
            Self::Int8 => out.integer(fields.i64()?),
            Self::Oid => out.integer(fields.u32()?),
            Self::Float4 => float::print(f32::from_bits(fields.u32()?), out),
            Self::Float8 => float::print(f64::from_bits(fields.u64()?), out),
            Self::Numeric => numeric::print(contents, out)?,
            Self::Money => numeric::print_money(fields.i64()?, out),
            Self::Char => strings::print_char(fields.u8()?, dialect.layout, out),
            Self::Name => out.extend_from_slice(fields.name()?),
            Self::Text | Self::PaddedText | Self::Json => out.extend_from_slice(contents),
            Self::Bytea => out.bytea(contents),
            Self::Uuid => strings::print_uuid(fields, out)?,
            Self::Date => datetime::print_date(fields.i32()?, out),
            Self::Time => datetime::print_time(fields.u64()?, out),
            Self::TimeTz => datetime::print_time_with_zone(fields.u64()?, fields.i32()?, out),
            Self::Timestamp => datetime::print_timestamp(fields.i64()?, "", out),
            Self::TimestampTz => print_timestamp_utc(fields.i64()?, out),
            Self::Interval => datetime::print_interval(fields, dialect.layout, out)?,
            Self::Jsonb => jsonb::print(contents, out)?,
            Self::Xml if dialect.is_input => out.extend_from_slice(contents),
            Self::Xml => xml::print(contents, out)?,
            Self::Bits => strings::print_bits(fields, out)?,
            Self::Inet | Self::Cidr => network::print_address(fields, self == Self::Cidr, out)?,
            Self::MacAddress => network::print_mac_address(contents, out),
            Self::Point => geometric::print_points("", 1, "", &mut fields, out)?,
            Self::Segment => geometric::print_points("[", 2, "]", &mut fields, out)?,
            Self::Box => geometric::print_points("", 2, "", &mut fields, out)?,
            Self::Line => geometric::print_line(fields, out)?,
            Self::Path => geometric::print_path(fields, out)?,
            Self::Polygon => geometric::print_polygon(fields, out)?,
            Self::Circle => geometric::print_circle(fields, out)?,
            Self::Lsn => out.lsn(fields.lsn()?),
            Self::TsVector => strings::print_tsvector(fields, out)?,
        }
        Ok(())
    }
}

/// Appends a `timestamptz`.
pub(super) fn print_timestamp_utc(micros: i64, out: &mut Vec<u8>) {
    datetime::print_timestamp(micros, "+00", out);
}

/// The contents of a varlena inside another value, where it is never a TOAST pointer.
fn nested(stored: &[u8]) -> Result<Cow<'_, [u8]>, Malformed> {
    varlena::contents(stored)?.ok_or(Malformed("a TOAST pointer lies inside another value"))
}

/// Called in every loop whose output can outgrow its input without bound.
#[inline]
fn check_len(out: &mut Vec<u8>) -> Result<(), Malformed> {
    /// More than one turn of such a loop makes of a few bytes: a `numeric` has 147,455 digits at most.
    const HEADROOM: usize = 256 << 10;
    if out.len() < HEADROOM { Ok(()) } else { make_room(out, HEADROOM) }
}

fn make_room(out: &mut Vec<u8>, additional: usize) -> Result<(), Malformed> {
    if out.len() > MAX_TEXT_LEN {
        return Err(Malformed("a value's text exceeds 1 GiB"));
    }
    if out.len() + additional > out.capacity() {
        varlena::check_memory_for(out.len() + additional)?;
        out.reserve(additional);
    }
    Ok(())
}

/// How a container protects a `"` or a `\` in an item.
#[derive(Clone, Copy)]
enum Escape {
    Backslash,
    Doubling,
}

/// Whether an item must be quoted inside a container whose syntax uses `punctuation`.
fn needs_quotes(item: &[u8], punctuation: &[u8]) -> bool {
    let is_special = |byte| matches!(byte, b'"' | b'\\' | b' ' | b'\t'..=b'\r');
    item.is_empty() || item.iter().any(|&byte| is_special(byte) || punctuation.contains(&byte))
}

/// Puts `out[start..]` in double quotes, in place.
fn quote_from(start: usize, escape: Escape, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let is_escaped = |byte: u8| byte == b'"' || byte == b'\\';
    let end = out.len();
    let escapes = out[start..].iter().filter(|&&byte| is_escaped(byte)).count();
    make_room(out, escapes + 2)?;
    out.resize(end + escapes + 2, b'"');
    let mut target = out.len() - 1;
    for source in (start..end).rev() {
        let byte = out[source];
        target -= 1;
        out[target] = byte;
        if is_escaped(byte) {
            target -= 1;
            out[target] = match escape {
                Escape::Backslash => b'\\',
                Escape::Doubling => byte,
            };
        }
    }
    out[start] = b'"';
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::pg::tuple::Align;

    /// Every built-in type, a multirange's worth of bounds, and a composite of them all.
    fn all_types() -> Vec<Arc<Type>> {
        let mut types: Vec<_> = (0..7000).filter_map(|oid| builtin::resolve(Oid(oid))).collect();
        let kind = Kind::Composite(types.iter().cloned().map(Field::Live).collect());
        types.push(Arc::new(Type { kind, storage: Storage { len: -1, align: Align::Double } }));
        types
    }

    proptest! {
        /// Small bytes make plausible counts and lengths, and so reach the inner loops.
        #[test]
        fn no_bytes_cause_a_panic(
            bytes in prop::collection::vec(prop_oneof![5 => Just(0), 3 => 0..4u8, 2 => any::<u8>()], 0..80),
        ) {
            let dialect = Dialect { layout: Layout::for_major(18).unwrap(), is_input: false };
            for data_type in all_types() {
                let mut out = b"kept".to_vec();
                let _ = data_type.print(&bytes, dialect, &mut out);
                prop_assert!(out.starts_with(b"kept"));
            }
        }
    }

    #[test]
    fn quotes_in_place() {
        let mut out = br#"(a"\"#.to_vec();
        quote_from(1, Escape::Doubling, &mut out).unwrap();
        assert_eq!(out, br#"("a""\\""#);
    }
}
