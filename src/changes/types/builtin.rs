//! The built-in types. Their OIDs never change, so they need no catalog.

use std::sync::Arc;

use super::data_type::{DataType, Kind};
use super::geometric::Shape as Geo;
use super::scalar::{Reference as Reg, Scalar};
use crate::pg::tuple::Align::{self, Char, Double, Int, Short};
use crate::pg::tuple::Storage;
use crate::pg::{Layout, Oid, quote};

#[derive(Clone, Copy)]
enum Definition {
    /// Holds the length, the alignment and the output function's symbol.
    Plain(Scalar, i16, Align, &'static str),
    /// Holds the OID of the bounds' type.
    Range(u32),
    Multirange(u32),
}

use Definition::{Multirange, Plain, Range};

const fn geometric(shape: Geo, len: i16, symbol: &'static str) -> Definition {
    Plain(Scalar::Geometric(shape), len, Double, symbol)
}

const fn reference(to: Reg, symbol: &'static str) -> Definition {
    Plain(Scalar::Reference(to), 4, Int, symbol)
}

/// The type's OID, its array type's OID or 0, its name in SQL, and its definition.
type Builtin = (u32, u32, &'static str, Definition);

const BUILTINS: &[Builtin] = &[
    (16, 1000, "boolean", Plain(Scalar::Bool, 1, Char, "boolout")),
    (17, 1001, "bytea", Plain(Scalar::Bytea, -1, Int, "byteaout")),
    (18, 1002, "char", Plain(Scalar::Char, 1, Char, "charout")),
    (19, 1003, "name", Plain(Scalar::Name, 64, Char, "nameout")),
    (20, 1016, "bigint", Plain(Scalar::Int8, 8, Double, "int8out")),
    (21, 1005, "smallint", Plain(Scalar::Int2, 2, Short, "int2out")),
    (22, 1006, "int2vector", Plain(Scalar::Int2Vector, -1, Int, "int2vectorout")),
    (23, 1007, "integer", Plain(Scalar::Int4, 4, Int, "int4out")),
    (24, 1008, "regproc", reference(Reg::Function, "regprocout")),
    (25, 1009, "text", Plain(Scalar::Text, -1, Int, "textout")),
    (26, 1028, "oid", Plain(Scalar::Oid, 4, Int, "oidout")),
    (27, 1010, "tid", Plain(Scalar::Tid, 6, Short, "tidout")),
    (28, 1011, "xid", Plain(Scalar::Counter32, 4, Int, "xidout")),
    (29, 1012, "cid", Plain(Scalar::Counter32, 4, Int, "cidout")),
    (30, 1013, "oidvector", Plain(Scalar::OidVector, -1, Int, "oidvectorout")),
    (114, 199, "json", Plain(Scalar::Json, -1, Int, "json_out")),
    (142, 143, "xml", Plain(Scalar::Xml, -1, Int, "xml_out")),
    (194, 0, "pg_node_tree", Plain(Scalar::NodeTree, -1, Int, "pg_node_tree_out")),
    (600, 1017, "point", geometric(Geo::Point, 16, "point_out")),
    (601, 1018, "lseg", geometric(Geo::Segment, 32, "lseg_out")),
    (602, 1019, "path", geometric(Geo::Path, -1, "path_out")),
    (603, 1020, "box", geometric(Geo::Box, 32, "box_out")),
    (604, 1027, "polygon", geometric(Geo::Polygon, -1, "poly_out")),
    (628, 629, "line", geometric(Geo::Line, 24, "line_out")),
    (650, 651, "cidr", Plain(Scalar::Cidr, -1, Int, "cidr_out")),
    (700, 1021, "real", Plain(Scalar::Float4, 4, Int, "float4out")),
    (701, 1022, "double precision", Plain(Scalar::Float8, 8, Double, "float8out")),
    (718, 719, "circle", geometric(Geo::Circle, 24, "circle_out")),
    (774, 775, "macaddr8", Plain(Scalar::MacAddress, 8, Int, "macaddr8_out")),
    (790, 791, "money", Plain(Scalar::Money, 8, Double, "cash_out")),
    (829, 1040, "macaddr", Plain(Scalar::MacAddress, 6, Int, "macaddr_out")),
    (869, 1041, "inet", Plain(Scalar::Inet, -1, Int, "inet_out")),
    (1033, 1034, "aclitem", Plain(Scalar::AclItem, 16, Double, "aclitemout")),
    (1042, 1014, "character", Plain(Scalar::PaddedText, -1, Int, "bpcharout")),
    (1043, 1015, "character varying", Plain(Scalar::Text, -1, Int, "varcharout")),
    (1082, 1182, "date", Plain(Scalar::Date, 4, Int, "date_out")),
    (1083, 1183, "time without time zone", Plain(Scalar::Time, 8, Double, "time_out")),
    (
        1114,
        1115,
        "timestamp without time zone",
        Plain(Scalar::Timestamp, 8, Double, "timestamp_out"),
    ),
    (
        1184,
        1185,
        "timestamp with time zone",
        Plain(Scalar::TimestampTz, 8, Double, "timestamptz_out"),
    ),
    (1186, 1187, "interval", Plain(Scalar::Interval, 16, Double, "interval_out")),
    (1266, 1270, "time with time zone", Plain(Scalar::TimeTz, 12, Double, "timetz_out")),
    (1560, 1561, "bit", Plain(Scalar::Bits, -1, Int, "bit_out")),
    (1562, 1563, "bit varying", Plain(Scalar::Bits, -1, Int, "varbit_out")),
    (1700, 1231, "numeric", Plain(Scalar::Numeric, -1, Int, "numeric_out")),
    (1790, 2201, "refcursor", Plain(Scalar::Text, -1, Int, "textout")),
    (2202, 2207, "regprocedure", reference(Reg::FunctionWithArguments, "regprocedureout")),
    (2203, 2208, "regoper", reference(Reg::Operator, "regoperout")),
    (2204, 2209, "regoperator", reference(Reg::OperatorWithArguments, "regoperatorout")),
    (2205, 2210, "regclass", reference(Reg::Class, "regclassout")),
    (2206, 2211, "regtype", reference(Reg::Type, "regtypeout")),
    (2950, 2951, "uuid", Plain(Scalar::Uuid, 16, Char, "uuid_out")),
    (2970, 2949, "txid_snapshot", Plain(Scalar::Snapshot, -1, Double, "pg_snapshot_out")),
    (3220, 3221, "pg_lsn", Plain(Scalar::Lsn, 8, Double, "pg_lsn_out")),
    (3361, 0, "pg_ndistinct", Plain(Scalar::NDistinct, -1, Int, "pg_ndistinct_out")),
    (3402, 0, "pg_dependencies", Plain(Scalar::Dependencies, -1, Int, "pg_dependencies_out")),
    (3614, 3643, "tsvector", Plain(Scalar::TsVector, -1, Int, "tsvectorout")),
    (3615, 3645, "tsquery", Plain(Scalar::TsQuery, -1, Int, "tsqueryout")),
    (3734, 3735, "regconfig", reference(Reg::TextSearchConfig, "regconfigout")),
    (3769, 3770, "regdictionary", reference(Reg::TextSearchDictionary, "regdictionaryout")),
    (3802, 3807, "jsonb", Plain(Scalar::Jsonb, -1, Int, "jsonb_out")),
    (4072, 4073, "jsonpath", Plain(Scalar::JsonPath, -1, Int, "jsonpath_out")),
    (4089, 4090, "regnamespace", reference(Reg::Namespace, "regnamespaceout")),
    (4096, 4097, "regrole", reference(Reg::Role, "regroleout")),
    (4191, 4192, "regcollation", reference(Reg::Collation, "regcollationout")),
    (5017, 0, "pg_mcv_list", Plain(Scalar::McvList, -1, Int, "pg_mcv_list_out")),
    (5038, 5039, "pg_snapshot", Plain(Scalar::Snapshot, -1, Double, "pg_snapshot_out")),
    (5069, 271, "xid8", Plain(Scalar::Xid8, 8, Double, "xid8out")),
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
    let builtin =
        BUILTINS.iter().find(|builtin| oid != 0 && [builtin.0, builtin.1].contains(&oid))?;
    Some((builtin, builtin.1 == oid))
}

pub(crate) fn resolve(oid: Oid, layout: &Layout) -> Option<Arc<DataType>> {
    let (&(own_oid, _, _, definition), is_array) = find(oid)?;
    let container = |kind: fn(Arc<DataType>) -> Kind, inner| {
        let inner = resolve(Oid(inner), layout)?;
        let align = if inner.storage.align == Double { Double } else { Int };
        Some(DataType { kind: kind(inner), storage: Storage { len: -1, align } })
    };
    let resolved = match definition {
        _ if is_array => container(Kind::Array, own_oid)?,
        Plain(scalar, len, align, _) => {
            DataType { kind: Kind::Scalar(scalar), storage: storage(scalar, len, align, layout) }
        }
        Range(bound) => container(Kind::Range, bound)?,
        Multirange(bound) => container(Kind::Multirange, bound)?,
    };
    Some(Arc::new(resolved))
}

fn storage(scalar: Scalar, len: i16, align: Align, layout: &Layout) -> Storage {
    match scalar {
        Scalar::AclItem if !layout.has_wide_acl_items => Storage { len: 12, align: Int },
        _ => Storage { len, align },
    }
}

/// The layout and the length of the values that one of the server's output functions prints.
pub(super) fn printed_by(symbol: &str, layout: &Layout) -> Option<(Scalar, i16)> {
    BUILTINS.iter().find_map(|&(.., definition)| match definition {
        Plain(scalar, len, align, own) if own == symbol => {
            Some((scalar, storage(scalar, len, align, layout).len))
        }
        _ => None,
    })
}

/// A base type that is stored alike in every major, as all but `aclitem` are.
pub(crate) fn scalar(oid: Oid) -> Option<(Scalar, Storage)> {
    match find(oid)? {
        (&(.., Plain(scalar, len, align, _)), false) if scalar != Scalar::AclItem => {
            Some((scalar, Storage { len, align }))
        }
        _ => None,
    }
}

pub(super) fn contains(oid: Oid) -> bool {
    find(oid).is_some()
}

/// The element type of a built-in array type.
pub(crate) fn element_of(oid: Oid) -> Option<Oid> {
    find(oid).and_then(|(builtin, is_array)| is_array.then_some(Oid(builtin.0)))
}

pub(super) enum Spelling {
    /// The SQL standard's words, with any modifier. They are never quoted or qualified.
    Standard(String),
    /// The name in `pg_type`.
    Catalog(&'static str),
}

/// What `format_type(oid, modifier)` calls a type that is not an array.
pub(super) fn name(oid: Oid, modifier: Option<i32>, layout: &Layout) -> Option<Spelling> {
    let (&(_, _, name, definition), _) = find(oid)?;
    let Plain(scalar, ..) = definition else { return Some(Spelling::Catalog(name)) };
    let is_keyword = |word| quote::identifier_in(layout.major, word) != word;
    Some(match (scalar, modifier) {
        (Scalar::Char, _) => Spelling::Catalog(name),
        // Without a length these two names would mean a length of one.
        (Scalar::PaddedText, Some(..0)) => Spelling::Catalog("bpchar"),
        (Scalar::Bits, Some(..0)) if name == "bit" => Spelling::Catalog(name),
        _ if !is_keyword(name) => Spelling::Catalog(name),
        (_, None | Some(..0)) => Spelling::Standard(name.to_owned()),
        (_, Some(modifier)) => Spelling::Standard(modified_name(name, scalar, modifier)),
    })
}

fn modified_name(name: &str, scalar: Scalar, modifier: i32) -> String {
    // Lengths and precisions of the oldest types are stored plus the size of a varlena header.
    let sized = modifier.wrapping_sub(4);
    match scalar {
        Scalar::Text | Scalar::PaddedText => format!("{name}({sized})"),
        // The scale is an 11-bit signed number.
        Scalar::Numeric => format!("{name}({},{})", sized >> 16, sized << 21 >> 21),
        Scalar::Time | Scalar::TimeTz | Scalar::Timestamp | Scalar::TimestampTz => {
            name.replacen(' ', &format!("({modifier}) "), 1)
        }
        Scalar::Interval => interval_name(modifier),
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

#[cfg(any(test, fuzzing))]
pub(super) fn oid_of(name: &str) -> Oid {
    Oid(BUILTINS.iter().find(|builtin| builtin.2 == name).expect("a built-in type").0)
}
