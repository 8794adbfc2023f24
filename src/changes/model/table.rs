//! A table as it was at one moment, and how much of it was chosen.

use std::fmt;
use std::sync::Arc;

use super::operation::ChangeKinds;
use crate::catalog::rows::ReplicaIdentity;
use crate::changes::row_filter::filter::RowFilter;
use crate::changes::types::{DataType, Scalar};
use crate::pg::tuple::{Columns, Stored};
use crate::pg::{Encoding, Malformed, Oid, quote};

#[derive(Debug)]
pub(crate) struct Table {
    /// The relation that stores the rows.
    pub(crate) relation: Relation,
    /// The partitioned table as whose rows they are published (`publish_via_partition_root`).
    pub(crate) root: Option<Relation>,
    pub(crate) database: Oid,
    pub(crate) encoding: Encoding,
    /// `None` if it has no key, or a column of the key is not published.
    pub(crate) key: Option<UniqueKey>,
    /// The operations that were chosen.
    pub(crate) operations: ChangeKinds,
    pub(crate) row_filter: Option<RowFilter>,
    /// `None` unless it was chosen through publications.
    pub(crate) published: Option<Published>,
    /// Whether an incomplete catalog leaves it open that the table was not chosen.
    pub(crate) is_doubtful: bool,
}

impl Table {
    /// The relation whose name the rows bear.
    pub(crate) fn target(&self) -> &Relation {
        self.root.as_ref().unwrap_or(&self.relation)
    }

    pub(crate) fn name(&self) -> &FullName {
        &self.target().name
    }
}

#[derive(Debug)]
pub(crate) struct Relation {
    pub(crate) oid: Oid,
    pub(crate) name: FullName,
    pub(crate) is_partitioned: bool,
    pub(crate) replica_identity: ReplicaIdentity,
    /// Every attribute in storage order, dropped ones included.
    pub(crate) columns: Vec<Column>,
}

impl Relation {
    /// The columns that are output, each with its index in [`Self::columns`].
    pub(crate) fn shown_columns(&self) -> impl Iterator<Item = (usize, &Column)> + Clone {
        self.columns.iter().enumerate().filter(|(_, column)| column.is_shown)
    }
}

/// The name of a relation or a type, in UTF-8.
#[derive(Debug)]
pub(crate) struct FullName {
    pub(crate) schema: String,
    pub(crate) name: String,
}

impl fmt::Display for FullName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", quote::identifier(&self.schema), quote::identifier(&self.name))
    }
}

/// The unique index that finds a row: the replica identity's, or else the primary key.
#[derive(Debug)]
pub(crate) struct UniqueKey {
    /// Attribute numbers.
    pub(crate) columns: Box<[i16]>,
    /// If so, an update that logs no old key has left these columns as they were.
    pub(crate) is_replica_identity: bool,
    /// A partition's own key need not be unique in the table whose name its rows bear.
    pub(crate) is_unique_in_target: bool,
}

/// What the chosen publications say of a table's columns.
#[derive(Debug)]
pub(crate) struct Published {
    /// Attribute numbers in [`Table::target`], if a publication lists them.
    pub(crate) column_list: Option<Box<[i16]>>,
    /// Whether they differ in the columns that they publish, which pgoutput refuses.
    pub(crate) columns_conflict: bool,
}

#[derive(Debug)]
pub(crate) struct Column {
    pub(crate) number: i16,
    pub(crate) name: String,
    pub(crate) type_oid: Oid,
    pub(crate) type_modifier: i32,
    pub(crate) type_name: TypeName,
    /// The type's name in `pg_type`; for a domain, its base type's. `None` if the catalog lacks it,
    /// or the type [`is_fixed`].
    pub(crate) base_type: Option<FullName>,
    pub(crate) data_type: Arc<DataType>,
    pub(crate) is_domain: bool,
    pub(crate) has_custom_collation: bool,
    pub(crate) is_dropped: bool,
    /// False if the column is dropped or not published.
    pub(crate) is_shown: bool,
    /// Whether it is in the index that serves as the replica identity.
    pub(crate) is_in_identity_index: bool,
    pub(crate) generation: Generation,
    pub(crate) missing: OlderRows,
}

/// Prints the name and the type, for warnings.
impl fmt::Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", quote::identifier(&self.name), self.type_name.plain)
    }
}

impl Column {
    /// Its value in a tuple. It is absent only if the catalog lacks its value in older rows.
    #[inline]
    pub(crate) fn read<'a>(&'a self, values: &mut Columns<'a>) -> Result<Stored<'a>, Malformed> {
        Ok(match (values.next(self.data_type.storage)?, &self.missing) {
            (Stored::Absent, OlderRows::Null) => Stored::Null,
            (Stored::Absent, OlderRows::Value(stored)) => Stored::Bytes(stored),
            (stored, _) => stored,
        })
    }

    /// The column's type if that is itself a built-in scalar, and not a domain over one.
    pub(crate) fn own_scalar(&self) -> Option<Scalar> {
        self.data_type.scalar().filter(|_| !self.is_domain)
    }
}

/// Whether a type has this OID on every server (it is below `FirstGenbkiObjectId`).
pub(crate) fn is_fixed(type_oid: Oid) -> bool {
    type_oid < Oid(10_000)
}

/// A column's type by both of `format_type`'s names.
#[derive(Debug)]
pub(crate) struct TypeName {
    pub(crate) plain: String,
    /// With the length or precision.
    pub(crate) modified: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    None,
    /// `GENERATED ALWAYS AS IDENTITY`, which an UPDATE cannot assign.
    IdentityAlways,
    Stored,
    /// Computed when read. Tuples hold a null.
    Virtual,
}

impl Generation {
    pub(crate) fn is_computed(self) -> bool {
        matches!(self, Self::Stored | Self::Virtual)
    }
}

/// The column's value in rows that were written before it was added (`attmissingval`).
#[derive(Debug)]
pub(crate) enum OlderRows {
    Null,
    /// As a tuple would store it.
    Value(Vec<u8>),
    Unknown,
}
