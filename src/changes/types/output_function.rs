//! Recognises a base type by the C function that prints it.
//!
//! A name proves nothing: anyone may call a type `vector`. The function decides what the bytes mean.

use super::builtin;
use super::error::Unprintable;
use super::extension::postgis;
use super::scalar::Scalar;
use crate::catalog::View;
use crate::catalog::rows::{Function, Type};
use crate::pg::{Layout, Oid};

const VARLENA: i16 = -1;

/// The library, the symbol, and the layout and length of the values that it prints.
const EXTENSIONS: &[(&str, &str, Scalar, i16)] = &[
    ("_int", "bqarr_out", Scalar::QueryInt, VARLENA),
    ("cube", "cube_out", Scalar::Cube, VARLENA),
    ("hstore", "hstore_out", Scalar::Hstore, VARLENA),
    ("isn", "ean13_out", Scalar::Ean13, 8),
    ("isn", "isn_out", Scalar::ShortIsn, 8),
    ("ltree", "lquery_out", Scalar::Lquery, VARLENA),
    ("ltree", "ltree_out", Scalar::Ltree, VARLENA),
    ("ltree", "ltxtq_out", Scalar::LtxtQuery, VARLENA),
    ("postgis", "LWGEOM_out", Scalar::PostGis, VARLENA),
    ("postgis", "geography_out", Scalar::PostGis, VARLENA),
    ("seg", "seg_out", Scalar::Seg, 12),
    ("vector", "halfvec_out", Scalar::HalfVector, VARLENA),
    ("vector", "sparsevec_out", Scalar::SparseVector, VARLENA),
    ("vector", "vector_out", Scalar::Vector, VARLENA),
];

/// What a base type's output function takes its values for.
pub(crate) fn prints_as(
    view: View<'_>,
    row: &Type,
    layout: &Layout,
) -> Result<Scalar, Unprintable> {
    let function = view.get::<Function>(row.output).ok_or(Unprintable::UnknownType)?;
    let details = function.details.as_ref().ok_or(Unprintable::UnknownType)?;
    let (library, symbol) = match (function.language, &details.library, &details.symbol) {
        (Oid::INTERNAL_LANGUAGE, _, Some(symbol)) => (None, symbol),
        (Oid::C_LANGUAGE, Some(library), Some(symbol)) => (Some(library.bytes()), symbol),
        _ => return Err(Unprintable::UnsupportedType),
    };
    recognise(library, symbol.bytes(), row.len, layout).ok_or(Unprintable::UnsupportedType)
}

/// What the function `symbol` prints, if it is known and reads values of this `typlen`.
/// `library` is `probin`, which a function in the server itself has none of.
fn recognise(library: Option<&[u8]>, symbol: &[u8], len: i16, layout: &Layout) -> Option<Scalar> {
    let symbol = str::from_utf8(symbol).ok()?;
    let (scalar, expected_len) = match library {
        None => builtin::printed_by(symbol, layout)?,
        Some(library) => {
            let library = library_name(str::from_utf8(library).ok()?);
            let known = EXTENSIONS.iter().find(|known| (known.0, known.1) == (library, symbol))?;
            (known.2, known.3)
        }
    };
    (len == expected_len).then_some(scalar)
}

/// Drops what varies between installations. A library outside `$libdir` keeps its folder, and so
/// is taken for someone's own.
fn library_name(path: &str) -> &str {
    let file = path.strip_prefix("$libdir/").unwrap_or(path);
    let name = file.strip_suffix(".so").unwrap_or(file);
    match name.split_once('-') {
        Some(("postgis", version)) if matches!(version.split('.').next(), Some("2" | "3")) => {
            "postgis"
        }
        _ => name,
    }
}

/// What follows the name of a type with this output function, in a column with a type modifier.
pub(crate) fn modifier_text(scalar: Scalar, modifier: i32) -> String {
    match scalar {
        Scalar::PostGis => postgis::modifier_text(modifier),
        Scalar::Vector | Scalar::HalfVector | Scalar::SparseVector if modifier >= 0 => {
            format!("({modifier})")
        }
        _ => String::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalar(library: Option<&str>, symbol: &str, len: i16) -> Option<Scalar> {
        let layout = Layout::for_major(18).unwrap();
        recognise(library.map(str::as_bytes), symbol.as_bytes(), len, layout)
    }

    #[test]
    fn knows_a_library_however_it_is_spelt() {
        for library in ["$libdir/postgis-3", "postgis-3.4", "$libdir/postgis-2.5.so"] {
            assert_eq!(scalar(Some(library), "LWGEOM_out", -1), Some(Scalar::PostGis));
        }
    }

    #[test]
    fn library_symbol_and_length_must_all_agree() {
        assert_eq!(scalar(None, "textout", -1), Some(Scalar::Text));
        assert_eq!(scalar(None, "textout", 4), None);
        assert_eq!(scalar(None, "vector_out", -1), None);
        assert_eq!(scalar(Some("$libdir/mine"), "textout", -1), None);
        assert_eq!(scalar(Some("$libdir/vectors"), "vector_out", -1), None);
        assert_eq!(scalar(Some("/home/me/vector"), "vector_out", -1), None);
        assert_eq!(scalar(Some("$libdir/postgis-4"), "LWGEOM_out", -1), None);
    }
}
