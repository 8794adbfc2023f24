//! Catalog rows, cut down to the columns that walscan uses and the same in every major.

use super::columns::Catalog;
use super::letters::{
    ConstraintKind, Firing, Letter, Persistence, RelKind, ReplicaIdentity, TypeKind,
};
use super::name::Name;
use super::values::{Fingerprint, FunctionDetails, Locale, MissingValue, Privileges, StoredText};
use crate::pg::Oid;

macro_rules! rows {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Debug, PartialEq, Eq)]
            pub(crate) struct $name { $($(#[$field_doc])* pub(crate) $field: $type),* }

            impl RowType for $name {
                const CATALOG: Catalog = Catalog::$name;

                fn of(row: &Row) -> Option<&Self> {
                    match row { Row::$name(row) => Some(row), _ => None }
                }
            }
        )*

        #[derive(Clone, Debug, PartialEq, Eq)]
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
    /// pg_class.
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
        persistence: Persistence,
        kind: RelKind,
        columns: i16,
        row_security: bool,
        force_row_security: bool,
        replica_identity: ReplicaIdentity,
        is_partition: bool,
        /// `relhassubclass`: false proves that it has no children or partitions.
        may_have_children: bool,
        /// The relation that this transient one is a rewritten copy of.
        relrewrite: Oid,
        options: Fingerprint,
        privileges: Privileges,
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
        has_custom_collation: bool,
        /// The value of this column in tuples that were formed before it was added.
        missing: Option<Box<MissingValue>>,
        settings: Fingerprint,
        privileges: Privileges,
    }
    /// pg_type.
    Type {
        oid: Oid,
        name: Name,
        namespace: Oid,
        len: i16,
        align: Letter,
        kind: TypeKind,
        delimiter: Letter,
        relation: Oid,
        element: Oid,
        base: Oid,
        output: Oid,
        send: Oid,
    }
    /// pg_proc.
    Function {
        oid: Oid,
        name: Name,
        namespace: Oid,
        language: Oid,
        /// `None` if a catalog file does not say.
        details: Option<Box<FunctionDetails>>,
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
        canonical: Oid,
        difference: Oid,
        /// Whether its operator class is shown to be built in. A catalog file does not say.
        has_builtin_class: bool,
    }
    /// pg_namespace.
    Namespace {
        oid: Oid,
        name: Name,
        /// The roles that are granted USAGE, with 0 for PUBLIC. `None` if that is not known.
        users: Option<Box<[Oid]>>,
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
        /// Whether all its operator classes are shown to be built in. A catalog file does not say.
        has_builtin_classes: bool,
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
        kind: ConstraintKind,
        /// Whether a parent table's constraint brought it about.
        is_inherited: bool,
        is_validated: bool,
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
        enabled: Firing,
    }
    /// pg_rewrite.
    Rule {
        oid: Oid,
        name: Name,
        relation: Oid,
        enabled: Firing,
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
        /// `prqual`, a `pg_node_tree`. `None` also if a catalog file does not have it.
        row_filter: Option<Box<StoredText>>,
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
        /// `None` if a catalog file does not say.
        locale: Option<Box<Locale>>,
    }
    /// pg_policy.
    Policy {
        oid: Oid,
        relation: Oid,
    }
    /// pg_authid. Its rows belong to no database.
    Role {
        oid: Oid,
        name: Name,
        /// Whether it may read a slot: a superuser, or a role with REPLICATION.
        can_replicate: bool,
    }
    /// pg_auth_members. Its rows belong to no database.
    RoleMember {
        /// The row's own OID; before 16, which has none, the role's.
        oid: Oid,
        role: Oid,
        member: Oid,
    }
    /// pg_operator.
    Operator {
        oid: Oid,
        name: Name,
        namespace: Oid,
        /// The operands' types; 0 where there is none.
        left: Oid,
        right: Oid,
    }
    /// pg_collation.
    Collation {
        oid: Oid,
        name: Name,
        namespace: Oid,
        /// -1 for any.
        encoding: i32,
        is_deterministic: bool,
        locale: Box<Locale>,
    }
    /// pg_opclass.
    OperatorClass {
        oid: Oid,
        is_default: bool,
    }
    /// pg_amproc.
    SupportFunction {
        oid: Oid,
        family: Oid,
        /// Whether its two input types differ.
        is_cross_type: bool,
    }
    /// pg_ts_config.
    TextSearchConfig {
        oid: Oid,
        name: Name,
        namespace: Oid,
    }
    /// pg_ts_dict.
    TextSearchDictionary {
        oid: Oid,
        name: Name,
        namespace: Oid,
    }
    /// pg_replication_origin. Its rows belong to no database.
    Origin {
        /// `roident`, which the WAL calls the origin's id.
        oid: Oid,
        /// `None` if it is so long that it is TOASTed.
        name: Option<Name>,
    }
    /// A row of a catalog's TOAST table.
    Chunk {
        /// `chunk_id`.
        value: Oid,
        number: u32,
        /// Kept only for row filters.
        bytes: Option<Box<[u8]>>,
    }
}

impl Type {
    /// Not every type with elements is an array: `name` and `point` have them too.
    pub(crate) fn is_array(&self) -> bool {
        const ARRAY_OUT: Oid = Oid(751);
        self.output == ARRAY_OUT && self.kind != TypeKind::DOMAIN
    }
}

impl Class {
    /// An ordinary or a partitioned table.
    pub(crate) fn is_table(&self) -> bool {
        matches!(self.kind, RelKind::TABLE | RelKind::PARTITIONED_TABLE)
    }

    pub(crate) fn is_partitioned(&self) -> bool {
        self.kind == RelKind::PARTITIONED_TABLE
    }

    pub(crate) fn is_index(&self) -> bool {
        matches!(self.kind, RelKind::INDEX | RelKind::PARTITIONED_INDEX)
    }

    pub(crate) fn is_toast(&self) -> bool {
        self.kind == RelKind::TOAST
    }

    pub(crate) fn is_same_but_for_privileges(&self, other: &Self) -> bool {
        *self == Self { privileges: self.privileges, ..other.clone() }
    }

    /// A mapped catalog has no file number here, and is in its first file until rewritten.
    pub(in crate::catalog) fn file_number(&self) -> Oid {
        if self.oid.is_builtin() && !self.file.is_valid() { self.oid } else { self.file }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.persistence == Persistence::TEMPORARY
    }
}

/// Names a row across its versions. Rows that are looked up together share an `owner`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RowKey {
    pub(crate) catalog: Catalog,
    pub(crate) owner: Oid,
    pub(in crate::catalog) member: u32,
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
            | Self::Role(Role { oid, .. })
            | Self::Operator(Operator { oid, .. })
            | Self::Collation(Collation { oid, .. })
            | Self::OperatorClass(OperatorClass { oid, .. })
            | Self::TextSearchConfig(TextSearchConfig { oid, .. })
            | Self::TextSearchDictionary(TextSearchDictionary { oid, .. })
            | Self::Origin(Origin { oid, .. })
            | Self::Range(Range { type_oid: oid, .. }) => (*oid, 0),
            Self::Attribute(row) => (row.relation, u32::from(row.number.cast_unsigned())),
            Self::Chunk(chunk) => (chunk.value, chunk.number),
            Self::Enum(Enum { type_oid: owner, oid, .. })
            | Self::Index(Index { relation: owner, oid, .. })
            | Self::Inherits(Inherits { relation: owner, parent: oid, .. })
            | Self::Constraint(Constraint { relation: owner, oid, .. })
            | Self::ColumnDefault(ColumnDefault { relation: owner, oid, .. })
            | Self::Trigger(Trigger { relation: owner, oid, .. })
            | Self::Rule(Rule { relation: owner, oid, .. })
            | Self::Policy(Policy { relation: owner, oid })
            | Self::SupportFunction(SupportFunction { family: owner, oid, .. })
            | Self::RoleMember(RoleMember { member: owner, oid, .. })
            | Self::PublishedTable(PublishedTable { relation: owner, oid, .. })
            | Self::PublishedSchema(PublishedSchema { namespace: owner, oid, .. }) => {
                (*owner, oid.0)
            }
        };
        RowKey { catalog: self.catalog(), owner, member }
    }

    /// Takes from another reading of the same version the row filter that this one only points to.
    pub(in crate::catalog) fn complete_from(&mut self, other: &Self) {
        if let (Self::PublishedTable(this), Self::PublishedTable(other)) = (self, other)
            && let Some(StoredText::Inline(_)) = other.row_filter.as_deref()
        {
            this.row_filter.clone_from(&other.row_filter);
        }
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
            | Self::Policy(_)
            | Self::Rule(_) => self.key().owner,
            _ => Oid::INVALID,
        };
        relation.is_valid().then_some(relation)
    }
}
