//! The types whose values are OIDs, and that print the name in a catalog row.

use super::columns::Catalog::{
    self, Class, Collation, Function, Namespace, Operator, Role, TextSearchConfig,
    TextSearchDictionary, Type,
};
use super::name::Name;
use crate::pg::Oid;

/// Each type, its array, its output function, and the catalogs that this reads.
const NAMING_TYPES: [(u32, u32, &str, &[Catalog]); 12] = [
    (24, 1008, "regprocout", &[Function, Namespace]),
    (2202, 2207, "regprocedureout", &[Function, Type, Namespace]),
    (2203, 2208, "regoperout", &[Operator, Namespace]),
    (2204, 2209, "regoperatorout", &[Operator, Type, Namespace]),
    (2205, 2210, "regclassout", &[Class, Namespace]),
    (2206, 2211, "regtypeout", &[Type, Namespace]),
    (3734, 3735, "regconfigout", &[TextSearchConfig, Namespace]),
    (3769, 3770, "regdictionaryout", &[TextSearchDictionary, Namespace]),
    (4089, 4090, "regnamespaceout", &[Namespace]),
    (4191, 4192, "regcollationout", &[Collation, Namespace]),
    (4096, 4097, "regroleout", &[Role]),
    (1033, 1034, "aclitemout", &[Role]),
];

impl Catalog {
    /// The catalogs whose names a built-in type, or an array of it, prints.
    pub(crate) fn printed_by_type(oid: Oid) -> &'static [Self] {
        let found =
            NAMING_TYPES.iter().find(|&&(single, array, ..)| [single, array].contains(&oid.0));
        found.map_or(&[], |entry| entry.3)
    }

    /// The same, for a type with the internal output function `symbol`, or with one that is unknown.
    pub(crate) fn printed_by_function(
        symbol: Option<&Name>,
    ) -> impl Iterator<Item = &'static [Self]> {
        let found = NAMING_TYPES
            .iter()
            .filter(move |entry| symbol.is_none_or(|symbol| *symbol == *entry.2));
        found.map(|entry| entry.3)
    }
}
