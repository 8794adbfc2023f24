//! Values and comparisons in a script.
//!
//! Control characters are always escaped. So a statement is one line, which a comment can hold
//! and a terminal can show.

use super::table::SqlColumn;
use crate::changes::model::row::{Cell, Value};
use crate::changes::types::{Defined, Kind, Scalar};
use crate::pg::{Append, quote};

/// A string constant that means the same under either `standard_conforming_strings`.
pub(super) fn string(text: &[u8], out: &mut Vec<u8>) {
    let is_escaped = |character| character == '\\' || quote::is_display_control(character);
    if text.iter().all(|&byte| matches!(byte, b' '..=b'~') && byte != b'\\') {
        return out.single_quoted(text);
    }
    let text = String::from_utf8_lossy(text);
    out.text(if text.contains(is_escaped) { "E'" } else { "'" });
    for character in text.chars() {
        match character {
            '\'' => out.text("''"),
            '\\' => out.text(r"\\"),
            '\n' => out.text(r"\n"),
            '\t' => out.text(r"\t"),
            _ if is_escaped(character) => {
                out.display(format_args!("\\u{:04X}", u32::from(character)));
            }
            _ => out.text(character.encode_utf8(&mut [0; 4])),
        }
    }
    out.push(b'\'');
}

/// Code as a string constant, between tags that it does not hold.
pub(super) fn dollar_quoted(code: &[u8], out: &mut Vec<u8>) {
    let mut tag = b"$check$".to_vec();
    while memchr::memmem::find(code, &tag[..tag.len() - 1]).is_some() {
        tag.insert(tag.len() - 1, b'_');
    }
    out.extend([&tag, code, &tag].concat());
}

/// A constant with no type of its own, so that the server reads it as the column's type.
pub(super) fn constant(column: &SqlColumn, value: Value<'_>, out: &mut Vec<u8>) {
    typed_constant(column.data_type.scalar(), value, out);
}

/// The same, for a column of this type.
#[inline]
pub(crate) fn typed_constant(scalar: Option<Scalar>, value: Value<'_>, out: &mut Vec<u8>) {
    match (value, scalar) {
        (Cell::Text(text), Some(Scalar::Int2 | Scalar::Int4 | Scalar::Int8)) => {
            out.extend_from_slice(text);
        }
        (Cell::Text(text), _) => string(text, out),
        (Cell::Null, _) => out.text("NULL"),
        // These appear only in statements that are commented out.
        (Cell::Raw(bytes), _) => {
            out.text("<raw bytes ");
            out.bytea(bytes);
            out.push(b'>');
        }
        (Cell::Unchanged | Cell::Unknown, _) => out.text("<unknown>"),
    }
}

/// Tests a column of a unique key, in a way that can use its index.
pub(super) fn key_equals(column: &SqlColumn, value: Value<'_>, out: &mut Vec<u8>) {
    let name = || String::from_utf8_lossy(&column.label);
    match &column.data_type.kind {
        // These use another type's `=`, which would read a bare constant as that type.
        Kind::Scalar(Scalar::Reference(_) | Scalar::Int2Vector) => {
            out.display(format_args!("{} = COALESCE(", name()));
            constant(column, value, out);
            out.display(format_args!(", {})", name()));
        }
        Kind::Scalar(_) => equals(column, value, out),
        // A script's search path is empty.
        Kind::Defined(Defined { equality_schema: Some(schema), .. }) => {
            let schema = quote::printable_identifier(schema);
            out.display(format_args!("{} OPERATOR({schema}.=) ", name()));
            constant(column, value, out);
        }
        // The server cannot infer the type of a constant beside these.
        Kind::Defined(_) | Kind::Composite(_) => return is_identical(column, value, out),
        _ if column.is_domain => return is_identical(column, value, out),
        _ => equals(column, value, out),
    }
    // Such a collation or type may ignore case where the key's index does not.
    if column.has_custom_collation || matches!(column.data_type.kind, Kind::Defined(_)) {
        out.text(" AND ");
        is_identical(column, value, out);
    }
}

/// Tests that a column holds exactly this value. Equality will not do in general: `json` has
/// none, `box` compares areas, `1.0 = 1.00`, and a collation may ignore case.
pub(super) fn is_identical(column: &SqlColumn, value: Value<'_>, out: &mut Vec<u8>) {
    let Cell::Text(text) = value else {
        out.extend_from_slice(&column.label);
        // Unlike IS NULL, this is false for a composite whose fields are all null.
        out.text(" IS NOT DISTINCT FROM ");
        return constant(column, value, out);
    };
    if has_exact_equality(column) {
        return equals(column, value, out);
    }
    // Unlike a cast to text, `format` always uses the type's output function. COALESCE gives the
    // constant the column's type, whatever that is called on the server that runs the script.
    let name = String::from_utf8_lossy(&column.label);
    out.display(format_args!(
        "{name} IS DISTINCT FROM NULL AND format('%s', {name}) COLLATE \"C\" = "
    ));
    out.text("format('%s', COALESCE(");
    string(text, out);
    out.display(format_args!(", {name}))"));
}

fn equals(column: &SqlColumn, value: Value<'_>, out: &mut Vec<u8>) {
    out.extend_from_slice(&column.label);
    out.text(" = ");
    constant(column, value, out);
}

pub(super) fn has_exact_equality(column: &SqlColumn) -> bool {
    use Scalar::{Bool, Bytea, Date, Int2, Int4, Int8, Time, Timestamp, TimestampTz, Uuid};
    matches!(
        column.data_type.scalar(),
        Some(Bool | Int2 | Int4 | Int8 | Bytea | Uuid | Date | Time | Timestamp | TimestampTz)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_ends_the_code_that_holds_it() {
        let mut out = Vec::new();
        dollar_quoted(b"'$check$' '$check_", &mut out);
        assert_eq!(out, b"$check__$'$check$' '$check_$check__$");
    }

    #[test]
    fn nothing_starts_a_new_line() {
        let mut out = Vec::new();
        string("é'\r\n\\q".as_bytes(), &mut out);
        assert_eq!(out, r"E'é''\u000D\n\\q'".as_bytes());
    }
}
