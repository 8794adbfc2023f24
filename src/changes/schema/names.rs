//! The catalog's names in UTF-8.

use crate::catalog::rows::{Name, Namespace};
use crate::catalog::{CATALOG_SCHEMA, PUBLIC_SCHEMA, View};
use crate::pg::{Encoding, Oid};

/// A name in UTF-8, if it has an exact equivalent.
pub(super) fn decode_name(name: &Name, encoding: Encoding) -> Option<String> {
    encoding.decode(name.bytes()).map(Into::into)
}

pub(super) fn schema_name(view: View<'_>, oid: Oid, encoding: Encoding) -> Option<String> {
    match (view.get::<Namespace>(oid), oid) {
        (Some(schema), _) => decode_name(&schema.name, encoding),
        // `initdb` made these, so the WAL alone would never name them.
        (None, PUBLIC_SCHEMA) => Some("public".to_owned()),
        (None, CATALOG_SCHEMA) => Some("pg_catalog".to_owned()),
        (None, _) => None,
    }
}
