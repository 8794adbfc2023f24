//! Catalog rows, cut down to the columns that walscan uses and the same in every major.
//!
//! Catalog files store these structs, so their field names are part of that format.

use serde::{Deserialize, Serialize};

pub(crate) use super::name::Name;
use super::schema::Catalog;
use crate::pg::Oid;

/// A hash of columns whose values matter only in whether they changed. Catalog files have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Fingerprint(pub(super) Option<std::num::NonZeroU32>);

impl Fingerprint {
    pub(super) fn differs_from(self, other: Self) -> bool {
        matches!((self.0, other.0), (Some(this), Some(other)) if this != other)
    }
}

macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
            pub(crate) struct $name { $($(#[$field_doc])* pub(crate) $field: $type),* }

            impl RowType for $name {
                const CATALOG: Catalog = Catalog::$name;

                fn of(row: &Row) -> Option<&Self> {
                    match row { Row::$name(row) => Some(row), _ => None }
                }
            }
        )*

        #[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub(crate) enum Row { $($name($name)),* }

        impl Row {
            pub(crate) fn catalog(&self) -> Catalog {
                match self { $(Self::$name(_) => Catalog::$name),* }
            }
        }
    };
}

/// The rows of one catalog.
pub(crate) trait RowType: 'static {
    const CATALOG: Catalog;

    fn of(row: &Row) -> Option<&Self>;
}

rows! {
    /// pg_class. `kind`, `persistence` and `replica_identity` hold the catalog's letters.
    Class {
        oid: Oid,
        name: Name,
        namespace: Oid,
        of_type: Oid,
        owner: Oid,
        access_method: Oid,
        /// 0 for a mapped catalog, and for a relation with no storage.
        file: Oid,
        /// 0 for the database's own.
        tablespace: Oid,
        toast: Oid,
        persistence: Letter,
        kind: Letter,
        columns: i16,
        row_security: bool,
        force_row_security: bool,
        replica_identity: Letter,
        is_partition: bool,
        /// The relation that this transient one is a rewritten copy of.
        rewrites: Oid,
        #[serde(skip)]
        options: Fingerprint,
    }
    /// pg_attribute, without the system columns.
    Attribute {
        relation: Oid,
        number: i16,
        name: Name,
        type_oid: Oid,
        type_modifier: i32,
        len: i16,
        align: Letter,
        not_null: bool,
        identity: Letter,
        generated: Letter,
        is_dropped: bool,
        /// Whether its collation is any but the default, C or POSIX, and so may be nondeterministic.
        #[serde(default)]
        has_custom_collation: bool,
        /// The value of this column in tuples that were formed before it was added.
        missing: Option<Box<MissingValue>>,
        #[serde(skip)]
        settings: Fingerprint,
    }
    /// pg_type.
    Type {
        oid: Oid,
        name: Name,
        namespace: Oid,
        len: i16,
        align: Letter,
        /// `typtype`: b, c, d, e, m, p or r.
        kind: Letter,
        delimiter: Letter,
        relation: Oid,
        element: Oid,
        base: Oid,
        output: Oid,
        send: Oid,
    }
    /// pg_proc, without the built-in functions.
    Function {
        oid: Oid,
        name: Name,
        namespace: Oid,
        language: Oid,
    }
    /// pg_enum: one label.
    Enum {
        oid: Oid,
        type_oid: Oid,
        label: Name,
    }
    /// pg_range.
    Range {
        type_oid: Oid,
        subtype: Oid,
        multirange: Oid,
        /// The two support functions. 0 if there is none, or a catalog file does not say.
        #[serde(default)]
        canonical: Oid,
        #[serde(default)]
        difference: Oid,
    }
    /// pg_namespace.
    Namespace {
        oid: Oid,
        name: Name,
    }
    /// pg_index.
    Index {
        oid: Oid,
        relation: Oid,
        is_primary: bool,
        is_immediate: bool,
        is_clustered: bool,
        is_valid: bool,
        is_replica_identity: bool,
        /// Attribute numbers, without the INCLUDE columns. An expression is 0.
        key: Box<[i16]>,
    }
    /// pg_inherits.
    Inherits {
        relation: Oid,
        parent: Oid,
        is_detaching: bool,
    }
    /// pg_constraint.
    Constraint {
        oid: Oid,
        name: Name,
        /// 0 for a domain's constraint.
        relation: Oid,
        kind: Letter,
        /// Whether a parent table's constraint brought it about.
        is_inherited: bool,
        is_validated: bool,
        #[serde(skip)]
        settings: Fingerprint,
    }
    /// pg_attrdef.
    ColumnDefault {
        oid: Oid,
        relation: Oid,
        number: i16,
    }
    /// pg_trigger.
    Trigger {
        oid: Oid,
        name: Name,
        relation: Oid,
        enabled: Letter,
    }
    /// pg_rewrite, without the rules of built-in views.
    Rule {
        oid: Oid,
        name: Name,
        relation: Oid,
        enabled: Letter,
    }
    /// pg_publication.
    Publication {
        oid: Oid,
        name: Name,
        all_tables: bool,
        inserts: bool,
        updates: bool,
        deletes: bool,
        truncates: bool,
        via_root: bool,
        generated_columns: bool,
    }
    /// pg_publication_rel.
    PublishedTable {
        oid: Oid,
        publication: Oid,
        relation: Oid,
        has_row_filter: bool,
        columns: Option<Box<[i16]>>,
    }
    /// pg_publication_namespace.
    PublishedSchema {
        oid: Oid,
        publication: Oid,
        namespace: Oid,
    }
    /// pg_database. Its rows belong to no database.
    Database {
        oid: Oid,
        name: Name,
        encoding: i32,
        tablespace: Oid,
    }
}

/// A `"char"` column; 0 where it is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub(crate) struct Letter(pub(crate) u8);

impl From<String> for Letter {
    fn from(text: String) -> Self {
        Self(text.bytes().next().unwrap_or(0))
    }
}

impl From<Letter> for String {
    fn from(Letter(letter): Letter) -> Self {
        if letter == 0 { Self::new() } else { char::from(letter).into() }
    }
}

/// `attmissingval`: an array with one element.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum MissingValue {
    /// The array as a tuple holds it, varlena header included.
    Stored(Vec<u8>),
    /// There is one, but SQL cannot show its bytes.
    Unknown,
}

impl Class {
    /// An ordinary or a partitioned table.
    pub(crate) fn is_table(&self) -> bool {
        matches!(self.kind.0, b'r' | b'p')
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        self.kind.0 == b'p'
    }

    pub(crate) fn is_index(&self) -> bool {
        matches!(self.kind.0, b'i' | b'I')
    }

    pub(crate) fn is_toast(&self) -> bool {
        self.kind.0 == b't'
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.persistence.0 == b't'
    }
}

/// Names a row across its versions. Rows that are looked up together share an `owner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowKey {
    pub(crate) catalog: Catalog,
    pub(crate) owner: Oid,
    pub(super) member: u32,
}

impl Row {
    pub(crate) fn key(&self) -> RowKey {
        let (owner, member) = match self {
            Self::Class(Class { oid, .. })
            | Self::Type(Type { oid, .. })
            | Self::Function(Function { oid, .. })
            | Self::Namespace(Namespace { oid, .. })
            | Self::Publication(Publication { oid, .. })
            | Self::Database(Database { oid, .. })
            | Self::Range(Range { type_oid: oid, .. }) => (*oid, 0),
            Self::Attribute(row) => (row.relation, u32::from(row.number.cast_unsigned())),
            Self::Enum(Enum { type_oid: owner, oid, .. })
            | Self::Index(Index { relation: owner, oid, .. })
            | Self::Inherits(Inherits { relation: owner, parent: oid, .. })
            | Self::Constraint(Constraint { relation: owner, oid, .. })
            | Self::ColumnDefault(ColumnDefault { relation: owner, oid, .. })
            | Self::Trigger(Trigger { relation: owner, oid, .. })
            | Self::Rule(Rule { relation: owner, oid, .. })
            | Self::PublishedTable(PublishedTable { relation: owner, oid, .. })
            | Self::PublishedSchema(PublishedSchema { namespace: owner, oid, .. }) => {
                (*owner, oid.0)
            }
        };
        RowKey { catalog: self.catalog(), owner, member }
    }

    /// The relation that this row is a part of.
    pub(crate) fn relation(&self) -> Option<Oid> {
        let relation = match self {
            Self::Type(row) => row.relation,
            Self::Class(_)
            | Self::Attribute(_)
            | Self::Index(_)
            | Self::Inherits(_)
            | Self::Constraint(_)
            | Self::ColumnDefault(_)
            | Self::Trigger(_)
            | Self::Rule(_) => self.key().owner,
            _ => Oid::INVALID,
        };
        relation.is_valid().then_some(relation)
    }
}
