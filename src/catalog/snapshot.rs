//! The catalog rows of a cluster at one LSN, which is what a catalog file holds.

use super::row::Row;
use crate::pg::{FileNode, Lsn, Major, SystemId, Tid, Xid};

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub(crate) system_id: SystemId,
    pub(crate) major: Major,
    /// Taken after the rows' MVCC snapshot, and before any of them is read.
    pub(crate) lsn: Lsn,
    /// No row has an `xmin` from this one on, unless it is frozen and from before a wraparound.
    pub(crate) next_xid: Xid,
    pub(crate) rows: Vec<SnapshotRow>,
}

/// A row version, with its place: records name the rows that they change by nothing else.
#[derive(Debug)]
pub(crate) struct SnapshotRow {
    /// The file of the catalog that holds it. pg_database's has database 0.
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    pub(crate) xmin: Xid,
    /// A transaction that was changing the row, and had not ended for the MVCC snapshot.
    pub(crate) xmax: Option<Xid>,
    pub(crate) row: Row,
}
