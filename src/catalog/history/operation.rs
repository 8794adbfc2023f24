//! What was done to a table, as far as its catalog rows tell.

use std::fmt;

use crate::catalog::mvcc::Outcome;
use crate::catalog::rows::RelationName;
use crate::pg::{Lsn, Oid, Xid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperationKind {
    Truncate,
    /// Told from CLUSTER only by the order of its locks.
    VacuumFull,
    Cluster,
    Drop,
    AlterTable,
    /// The operation's relation is the partition.
    AttachPartition,
    DetachPartition,
    /// The operation has no relation.
    DropDatabase,
    /// VACUUM FULL or CLUSTER of a system catalog.
    CatalogRewrite,
    /// Catalog rows changed whose old or new content is not in the WAL. The relation is one that
    /// the commit invalidates, if it names any.
    Unidentified,
}

/// Prints the SQL command.
impl fmt::Display for OperationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Truncate => "TRUNCATE",
            Self::VacuumFull | Self::CatalogRewrite => "VACUUM FULL",
            Self::Cluster => "CLUSTER",
            Self::Drop => "DROP",
            Self::AlterTable | Self::AttachPartition | Self::DetachPartition => "ALTER TABLE",
            Self::DropDatabase => "DROP DATABASE",
            Self::Unidentified => "UNKNOWN",
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Operation {
    pub(crate) kind: OperationKind,
    /// What changed, close to how SQL says it: `RENAME COLUMN a TO b`.
    pub(crate) detail: Option<String>,
    pub(crate) database: Oid,
    pub(crate) relation: Option<Oid>,
    /// The name that the relation had just before.
    pub(crate) name: Option<RelationName>,
    pub(crate) old_file: Option<Oid>,
    pub(crate) new_file: Option<Oid>,
    /// The record that shows it.
    pub(crate) lsn: Lsn,
    /// The top-level transaction.
    pub(crate) xid: Xid,
    pub(crate) outcome: Outcome,
}

/// DDL that is no [`Operation`]: it creates something, grants on it, or changes what is no table.
#[derive(Clone, Debug)]
pub(crate) struct ObjectChange {
    /// Such as `CREATE INDEX`. `None` if the WAL does not show the rows.
    pub(crate) command: Option<String>,
    /// The name of what it is about, unless that is `relation`.
    pub(crate) object: Option<String>,
    pub(crate) detail: Option<String>,
    /// Invalid for a role or a database.
    pub(crate) database: Oid,
    /// The table, view or sequence that it is about, or whose index, trigger or policy.
    pub(crate) relation: Option<Oid>,
    pub(crate) name: Option<RelationName>,
    pub(crate) publication: Option<Oid>,
    pub(crate) lsn: Lsn,
    pub(crate) xid: Xid,
    pub(crate) outcome: Outcome,
}
