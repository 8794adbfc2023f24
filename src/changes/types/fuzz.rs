//! Type output with no catalog, for [`crate::fuzz`].

use std::sync::{Arc, LazyLock};

use super::builtin;
use super::data_type::{DataType, Kind};
use super::dialect::Dialect;
use super::geometric::Shape;
use super::record::Field;
use super::scalar::Scalar::{self, *};
use super::settings::OutputSettings;
use crate::pg::tuple::{Align, Storage, Values};
use crate::pg::{Layout, Oid, varlena};

/// The layouts that each of the `type_*` targets tries.
#[rustfmt::skip]
pub(crate) const FAMILIES: &[(&str, &[Scalar])] = &[
    ("numbers", &[Float4, Float8, Numeric, Money]),
    ("strings", &[Char, Name, Bytea, Uuid, Bits, Inet, Cidr, MacAddress]),
    ("datetime", &[Date, Time, TimeTz, Timestamp, TimestampTz, Interval]),
    ("documents", &[Jsonb, Xml]),
    ("geometric", &[Geometric(Shape::Path), Geometric(Shape::Polygon), Geometric(Shape::Circle)]),
    ("jsonpath", &[JsonPath]),
    ("text_search", &[TsVector, TsQuery]),
    ("system", &[Tid, Snapshot, Int2Vector, OidVector, NDistinct, Dependencies]),
    ("cube", &[Cube]),
    ("hstore", &[Hstore]),
    ("intarray", &[QueryInt]),
    ("isn", &[Ean13, ShortIsn]),
    ("ltree", &[Ltree, Lquery, LtxtQuery]),
    ("pgvector", &[Vector, HalfVector, SparseVector]),
    ("postgis", &[PostGis]),
    ("seg", &[Seg]),
];

/// Sessions that, with the default one, have every style.
pub(crate) const SHOWN: [&str; 3] = [
    "SQL, DMY|AAA3BBB|sql_standard|0|escape|a|1.234.5678 k|(1.234.5678)",
    "Postgres, MDY|X-167|postgres_verbose|-15|hex||12 345678,0|-12 345678,0",
    "German, DMY|+03|iso_8601|-3|hex|\"\"|12,345,678|-12,345,678|4102272000 -10800",
];

static SESSIONS: LazyLock<Vec<OutputSettings>> = LazyLock::new(|| {
    let others = SHOWN.map(|shown| settings(shown.as_bytes()).unwrap());
    [OutputSettings::default()].into_iter().chain(others).collect()
});

/// Every built-in type and its array, then an enum, a composite and containers of those.
static TYPES: LazyLock<Vec<(Oid, Arc<DataType>)>> = LazyLock::new(|| {
    let newest = Layout::for_major(Layout::supported_majors().1).unwrap();
    let resolve = |oid| builtin::resolve(oid, newest);
    let [integer, text, jsonb] =
        ["integer", "text", "jsonb"].map(|name| resolve(builtin::oid_of(name)).unwrap());
    let label = define(Kind::Enum([(Oid(1), b"a \"label\"".to_vec())].into_iter().collect()), 4);
    let texts = define(Kind::Multirange(text.clone()), -1);
    let mut fields = Vec::from([integer, text, label, jsonb, texts.clone()].map(Field::Live));
    fields.push(Field::Dropped(Storage { len: 8, align: Align::Double }));
    let composite = define(Kind::Composite(fields), -1);
    let composites = define(Kind::Array(composite.clone()), -1);

    let builtins = (0..7000).map(Oid).filter_map(|oid| Some((oid, resolve(oid)?)));
    builtins.chain([texts, composite, composites].map(|own| (Oid::INVALID, own))).collect()
});

fn define(kind: Kind, len: i16) -> Arc<DataType> {
    Arc::new(DataType { kind, storage: Storage { len, align: Align::Int } })
}

/// Prints a value as a tuple stores it.
pub(crate) fn print(choice: u8, stored: &[u8], layout: &'static Layout) {
    let (_, data_type) = &TYPES[usize::from(choice) % TYPES.len()];
    let whole = Values::new(stored).next(data_type.storage).ok();
    let unpacked = whole.filter(|_| data_type.storage.is_varlena()).map(varlena::contents);
    // Where the header does not fit, the bytes are tried as bare contents.
    let contents = unpacked.and_then(Result::ok).flatten().unwrap_or(stored.into());
    print_in(&SESSIONS[..1], data_type, &contents, layout);
}

/// Prints a value with no varlena header, in every style.
pub(crate) fn print_family(family: &str, choice: u8, contents: &[u8], layout: &'static Layout) {
    let (_, scalars) = FAMILIES.iter().find(|(name, _)| *name == family).expect("a known family");
    let data_type = define(Kind::Scalar(scalars[usize::from(choice) % scalars.len()]), -1);
    print_in(&SESSIONS, &data_type, contents, layout);
}

fn print_in(sessions: &[OutputSettings], of: &DataType, contents: &[u8], layout: &'static Layout) {
    for (index, settings) in sessions.iter().enumerate() {
        let mut out = b"kept".to_vec();
        let dialect = Dialect { layout, settings, is_input: index == 1, scope: None };
        let _ = of.print(contents, &dialect, &mut out);
        assert!(out.starts_with(b"kept"));
    }
}

/// Takes what a server shows, with a `|` between the values, and prints with it if it is accepted.
pub(crate) fn print_with_settings(shown: &[u8], layout: &'static Layout) {
    let Some(settings) = settings(shown) else { return };
    for scalar in [Money, Float8, TimestampTz] {
        for value in [i64::MIN + 1, -1, 0, 1 << 50, i64::MAX - 1] {
            let data_type = define(Kind::Scalar(scalar), 8);
            print_in(std::slice::from_ref(&settings), &data_type, &value.to_le_bytes(), layout);
        }
    }
}

fn settings(shown: &[u8]) -> Option<OutputSettings> {
    let names = "DateStyle,TimeZone,IntervalStyle,extra_float_digits,bytea_output,search_path,\
                 positive money,negative money,zone offset,zone offset";
    let fixed =
        [("lc_monetary", &b""[..]), ("current_user", b"me"), ("quote_all_identifiers", b"on")];
    let rows = names.split(',').zip(shown.split(|&byte| byte == b'|')).chain(fixed);
    let rows: Vec<_> = rows.map(|(name, value)| (name, hex::encode(value))).collect();
    OutputSettings::from_rows(rows.iter().map(|(name, value)| (*name, value.as_str()))).ok()
}

/// The byte that picks this type, or else the composite.
#[cfg(test)]
pub(crate) fn choice_of(type_oid: Oid) -> u8 {
    let position = TYPES.iter().position(|(oid, _)| *oid == type_oid);
    position.unwrap_or(TYPES.len() - 2).try_into().unwrap()
}

/// The family that has a base type, and the byte that picks it there.
#[cfg(test)]
pub(crate) fn family_of(
    view: crate::catalog::View<'_>,
    type_oid: Oid,
    layout: &Layout,
) -> Option<(&'static str, u8)> {
    let builtin = builtin::resolve(type_oid, layout).and_then(|resolved| resolved.scalar());
    let scalar = builtin
        .or_else(|| super::output_function::prints_as(view, view.get(type_oid)?, layout).ok())?;
    FAMILIES.iter().find_map(|&(family, scalars)| {
        Some((family, scalars.iter().position(|&own| own == scalar)? as u8))
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        /// Small bytes make plausible counts and lengths, and so reach the inner loops.
        #[test]
        fn no_bytes_cause_a_panic(
            bytes in prop::collection::vec(prop_oneof![5 => Just(0), 3 => 0..4u8, 2 => any::<u8>()], 0..80),
        ) {
            let layout = Layout::for_major(18).unwrap();
            for choice in 0..TYPES.len() {
                print(choice as u8, &bytes, layout);
            }
            for (family, scalars) in FAMILIES {
                (0..scalars.len()).for_each(|choice| print_family(family, choice as u8, &bytes, layout));
            }
        }
    }

    #[test]
    fn each_family_has_a_target() {
        let manifest = std::fs::read_to_string("fuzz/Cargo.toml").unwrap();
        for (family, _) in FAMILIES {
            assert!(manifest.contains(&format!("targets/types/{family}.rs")), "{family}");
        }
    }
}
