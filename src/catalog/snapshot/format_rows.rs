//! The rows of format 1 of the catalog file.
//!
//! Files that users have stored must stay readable, so a key here is never renamed or removed, and
//! a new one has a default. [`rows`] is free to change: the compiler then points here.

use serde::{Deserialize, Serialize};

use super::format_values::{Char, FormOf, LongText, Missing, TextForm};
use crate::catalog::rows::{self, Catalog, Row};
use crate::pg::Oid;

/// Declares the stored form of each struct of [`rows`]. Fields after `without` are not stored.
macro_rules! stored_structs {
    ($($name:ident { $($(#[$serde:meta])* $field:ident: $form:ty,)* } $(without $($left_out:ident),+)?;)*) => {$(
        #[derive(Serialize, Deserialize)]
        pub(super) struct $name { $($(#[$serde])* $field: $form),* }

        impl FormOf<rows::$name> for $name {
            fn store(row: &rows::$name) -> Self {
                Self { $($field: FormOf::store(&row.$field)),* }
            }

            fn load(self) -> rows::$name {
                rows::$name { $($field: self.$field.load(),)* $($($left_out: Default::default()),+)? }
            }
        }
    )*};
}

/// The same, for the structs that are whole rows.
macro_rules! stored_rows {
    ($($name:ident $fields:tt $(without $($left_out:ident),+)?;)*) => {
        stored_structs! { $($name $fields $(without $($left_out),+)?;)* }

        #[derive(Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum StoredRow { $($name($name)),* }

        /// A kind of row, as the header lists them.
        #[derive(Clone, Copy, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(super) enum RowKind { $($name),* }

        impl StoredRow {
            /// `None` for the kinds that matter only once the WAL changes them, and are not stored.
            pub(super) fn store(row: &Row) -> Option<Self> {
                match row {
                    $(Row::$name(row) => Some(Self::$name(FormOf::store(row))),)*
                    Row::Chunk(_) | Row::OperatorClass(_) | Row::SupportFunction(_) => None,
                }
            }

            pub(super) fn load(self) -> Row {
                match self { $(Self::$name(row) => Row::$name(row.load())),* }
            }
        }

        impl RowKind {
            pub(super) fn store(catalog: Catalog) -> Option<Self> {
                match catalog {
                    $(Catalog::$name => Some(Self::$name),)*
                    Catalog::Chunk | Catalog::OperatorClass | Catalog::SupportFunction => None,
                }
            }

            pub(super) fn load(self) -> Catalog {
                match self { $(Self::$name => Catalog::$name),* }
            }
        }
    };
}

stored_structs! {
    FunctionDetails { arguments: Box<[Oid]>, result: Oid, symbol: Option<TextForm>, library: Option<TextForm>, };
    Locale { provider: Char, collate: Option<TextForm>, ctype: Option<TextForm>, name: Option<TextForm>, };
}

stored_rows! {
    Class {
        oid: Oid, name: TextForm, namespace: Oid, of_type: Oid, owner: Oid, access_method: Oid,
        file: Oid, tablespace: Oid, toast: Oid, persistence: Char, kind: Char, columns: i16,
        row_security: bool, force_row_security: bool, replica_identity: Char, is_partition: bool,
        #[serde(default = "not_ruled_out")] may_have_children: bool,
        #[serde(rename = "rewrites")] relrewrite: Oid,
    } without options, privileges;
    Attribute {
        relation: Oid, number: i16, name: TextForm, type_oid: Oid, type_modifier: i32, len: i16,
        align: Char, not_null: bool, identity: Char, generated: Char, is_dropped: bool,
        #[serde(default)] has_custom_collation: bool,
        missing: Option<Box<Missing>>,
    } without settings, privileges;
    Type {
        oid: Oid, name: TextForm, namespace: Oid, len: i16, align: Char, kind: Char, delimiter: Char,
        relation: Oid, element: Oid, base: Oid, output: Oid, send: Oid,
    };
    Function {
        oid: Oid, name: TextForm, namespace: Oid, language: Oid, details: Option<Box<FunctionDetails>>,
    };
    Enum { oid: Oid, type_oid: Oid, label: TextForm, };
    Range {
        type_oid: Oid, subtype: Oid, multirange: Oid,
        #[serde(default)] canonical: Oid,
        #[serde(default)] difference: Oid,
    } without has_builtin_class;
    Namespace { oid: Oid, name: TextForm, } without users;
    Index {
        oid: Oid, relation: Oid, is_primary: bool, is_immediate: bool, is_clustered: bool,
        is_valid: bool, is_replica_identity: bool, key: Box<[i16]>,
    } without has_builtin_classes;
    Inherits { relation: Oid, parent: Oid, is_detaching: bool, };
    Constraint {
        oid: Oid, name: TextForm, relation: Oid, kind: Char, is_inherited: bool, is_validated: bool,
    } without settings;
    ColumnDefault { oid: Oid, relation: Oid, number: i16, };
    Trigger { oid: Oid, name: TextForm, relation: Oid, enabled: Char, };
    Rule { oid: Oid, name: TextForm, relation: Oid, enabled: Char, };
    Policy { oid: Oid, relation: Oid, };
    Publication {
        oid: Oid, name: TextForm, all_tables: bool, inserts: bool, updates: bool, deletes: bool,
        truncates: bool, via_root: bool, generated_columns: bool,
    };
    PublishedTable {
        oid: Oid, publication: Oid, relation: Oid, has_row_filter: bool,
        #[serde(default)] row_filter: LongText,
        columns: Option<Box<[i16]>>,
    };
    PublishedSchema { oid: Oid, publication: Oid, namespace: Oid, };
    Database { oid: Oid, name: TextForm, encoding: i32, tablespace: Oid, locale: Option<Box<Locale>>, };
    Role { oid: Oid, name: TextForm, can_replicate: bool, };
    RoleMember { oid: Oid, role: Oid, member: Oid, };
    Operator { oid: Oid, name: TextForm, namespace: Oid, left: Oid, right: Oid, };
    Collation {
        oid: Oid, name: TextForm, namespace: Oid, encoding: i32, is_deterministic: bool,
        locale: Box<Locale>,
    };
    TextSearchConfig { oid: Oid, name: TextForm, namespace: Oid, };
    TextSearchDictionary { oid: Oid, name: TextForm, namespace: Oid, };
    Origin { oid: Oid, name: Option<TextForm>, };
}

fn not_ruled_out() -> bool {
    true
}
