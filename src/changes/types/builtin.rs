//! The built-in types. Their OIDs never change, so they need no catalog.

use std::sync::Arc;

use super::{Kind, Scalar, Type};
use crate::pg::Oid;
use crate::pg::tuple::Align::{self, Char, Double, Int, Short};
use crate::pg::tuple::Storage;

#[derive(Clone, Copy)]
enum Shape {
    Plain(Scalar, i16, Align),
    /// Holds the OID of the bounds' type.
    Range(u32),
    Multirange(u32),
}

use Shape::{Multirange, Plain, Range};

/// The type's OID, its array type's OID, its name as `format_type` gives it, and its shape.
type Builtin = (u32, u32, &'static str, Shape);

const BUILTINS: &[Builtin] = &[
    (16, 1000, "boolean", Plain(Scalar::Bool, 1, Char)),
    (17, 1001, "bytea", Plain(Scalar::Bytea, -1, Int)),
    (18, 1002, "\"char\"", Plain(Scalar::Char, 1, Char)),
    (19, 1003, "name", Plain(Scalar::Name, 64, Char)),
    (20, 1016, "bigint", Plain(Scalar::Int8, 8, Double)),
    (21, 1005, "smallint", Plain(Scalar::Int2, 2, Short)),
    (23, 1007, "integer", Plain(Scalar::Int4, 4, Int)),
    (25, 1009, "text", Plain(Scalar::Text, -1, Int)),
    (26, 1028, "oid", Plain(Scalar::Oid, 4, Int)),
    (114, 199, "json", Plain(Scalar::Json, -1, Int)),
    (142, 143, "xml", Plain(Scalar::Xml, -1, Int)),
    (600, 1017, "point", Plain(Scalar::Point, 16, Double)),
    (601, 1018, "lseg", Plain(Scalar::Segment, 32, Double)),
    (602, 1019, "path", Plain(Scalar::Path, -1, Double)),
    (603, 1020, "box", Plain(Scalar::Box, 32, Double)),
    (604, 1027, "polygon", Plain(Scalar::Polygon, -1, Double)),
    (628, 629, "line", Plain(Scalar::Line, 24, Double)),
    (650, 651, "cidr", Plain(Scalar::Cidr, -1, Int)),
    (700, 1021, "real", Plain(Scalar::Float4, 4, Int)),
    (701, 1022, "double precision", Plain(Scalar::Float8, 8, Double)),
    (718, 719, "circle", Plain(Scalar::Circle, 24, Double)),
    (774, 775, "macaddr8", Plain(Scalar::MacAddress, 8, Int)),
    (790, 791, "money", Plain(Scalar::Money, 8, Double)),
    (829, 1040, "macaddr", Plain(Scalar::MacAddress, 6, Int)),
    (869, 1041, "inet", Plain(Scalar::Inet, -1, Int)),
    (1042, 1014, "character", Plain(Scalar::PaddedText, -1, Int)),
    (1043, 1015, "character varying", Plain(Scalar::Text, -1, Int)),
    (1082, 1182, "date", Plain(Scalar::Date, 4, Int)),
    (1083, 1183, "time without time zone", Plain(Scalar::Time, 8, Double)),
    (1114, 1115, "timestamp without time zone", Plain(Scalar::Timestamp, 8, Double)),
    (1184, 1185, "timestamp with time zone", Plain(Scalar::TimestampTz, 8, Double)),
    (1186, 1187, "interval", Plain(Scalar::Interval, 16, Double)),
    (1266, 1270, "time with time zone", Plain(Scalar::TimeTz, 12, Double)),
    (1560, 1561, "bit", Plain(Scalar::Bits, -1, Int)),
    (1562, 1563, "bit varying", Plain(Scalar::Bits, -1, Int)),
    (1700, 1231, "numeric", Plain(Scalar::Numeric, -1, Int)),
    (2950, 2951, "uuid", Plain(Scalar::Uuid, 16, Char)),
    (3220, 3221, "pg_lsn", Plain(Scalar::Lsn, 8, Double)),
    (3614, 3643, "tsvector", Plain(Scalar::TsVector, -1, Int)),
    (3802, 3807, "jsonb", Plain(Scalar::Jsonb, -1, Int)),
    (3904, 3905, "int4range", Range(23)),
    (3906, 3907, "numrange", Range(1700)),
    (3908, 3909, "tsrange", Range(1114)),
    (3910, 3911, "tstzrange", Range(1184)),
    (3912, 3913, "daterange", Range(1082)),
    (3926, 3927, "int8range", Range(20)),
    (4451, 6150, "int4multirange", Multirange(23)),
    (4532, 6151, "nummultirange", Multirange(1700)),
    (4533, 6152, "tsmultirange", Multirange(1114)),
    (4534, 6153, "tstzmultirange", Multirange(1184)),
    (4535, 6155, "datemultirange", Multirange(1082)),
    (4536, 6157, "int8multirange", Multirange(20)),
];

/// The entry for a type or for its array type, and whether it was the array type.
fn find(Oid(oid): Oid) -> Option<(&'static Builtin, bool)> {
    let builtin = BUILTINS.iter().find(|builtin| builtin.0 == oid || builtin.1 == oid)?;
    Some((builtin, builtin.1 == oid))
}

pub(crate) fn resolve(oid: Oid) -> Option<Arc<Type>> {
    let (&(own_oid, _, _, shape), is_array) = find(oid)?;
    let container = |kind: fn(Arc<Type>) -> Kind, inner| {
        let inner = resolve(Oid(inner))?;
        let align = if inner.storage.align == Double { Double } else { Int };
        Some(Type { kind: kind(inner), storage: Storage { len: -1, align } })
    };
    let resolved = match shape {
        _ if is_array => container(Kind::Array, own_oid)?,
        Plain(scalar, len, align) => {
            Type { kind: Kind::Scalar(scalar), storage: Storage { len, align } }
        }
        Range(bound) => container(Kind::Range, bound)?,
        Multirange(bound) => container(Kind::Multirange, bound)?,
    };
    Some(Arc::new(resolved))
}

/// The name that `format_type(oid, modifier)` gives.
pub(crate) fn name(oid: Oid, modifier: Option<i32>) -> Option<String> {
    let (&(_, _, name, shape), is_array) = find(oid)?;
    let name = match (shape, modifier) {
        (Plain(scalar, ..), Some(modifier)) => modified_name(name, scalar, modifier),
        _ => name.to_owned(),
    };
    Some(if is_array { name + "[]" } else { name })
}

fn modified_name(name: &str, scalar: Scalar, modifier: i32) -> String {
    // Lengths and precisions of the oldest types are stored plus the size of a varlena header.
    let sized = modifier.wrapping_sub(4);
    match (scalar, modifier) {
        // Without a length these two names would mean a length of one.
        (Scalar::PaddedText, ..0) => "bpchar".to_owned(),
        (Scalar::Bits, ..0) if name == "bit" => "\"bit\"".to_owned(),
        (_, ..0) => name.to_owned(),
        (Scalar::Text | Scalar::PaddedText, _) => format!("{name}({sized})"),
        // The scale is an 11-bit signed number.
        (Scalar::Numeric, _) => format!("{name}({},{})", sized >> 16, sized << 21 >> 21),
        (Scalar::Time | Scalar::TimeTz | Scalar::Timestamp | Scalar::TimestampTz, _) => {
            name.replacen(' ', &format!("({modifier}) "), 1)
        }
        (Scalar::Interval, _) => interval_name(modifier),
        _ => format!("{name}({modifier})"),
    }
}

/// The high half is a mask of the fields kept, and the low half the precision.
fn interval_name(modifier: i32) -> String {
    const UNITS: [(i32, &str); 6] =
        [(2, "year"), (1, "month"), (3, "day"), (10, "hour"), (11, "minute"), (12, "second")];
    let (mask, precision) = (modifier >> 16, modifier & 0xFFFF);
    let mut units = UNITS.iter().filter(|(bit, _)| mask != 0x7FFF && mask >> bit & 1 == 1);
    let fields = match (units.next(), units.next_back()) {
        (Some((_, first)), Some((_, last))) => format!(" {first} to {last}"),
        (Some((_, only)), None) => format!(" {only}"),
        (None, _) => String::new(),
    };
    match precision {
        0xFFFF => format!("interval{fields}"),
        _ => format!("interval{fields}({precision})"),
    }
}
