//! The catalog rows of a cluster at one LSN, which is what a catalog file holds.

use crate::catalog::error::{Error, Suggestions};
use crate::catalog::rows::{Catalog, Database, Row, RowType};
use crate::catalog::select::DatabaseName;
use crate::pg::{FileNode, Lsn, Major, Oid, SystemId, Tid, TimelineId, Xid};

#[derive(Debug)]
pub(crate) struct Snapshot {
    pub(crate) system_id: SystemId,
    pub(crate) major: Major,
    /// A standby cannot tell.
    pub(crate) timeline: Option<TimelineId>,
    /// Taken after the rows' MVCC snapshot, and before any of them is read.
    pub(crate) lsn: Lsn,
    /// Transactions from this one up to `next_xid` may have written rows that are not here.
    pub(crate) oldest_xid: Xid,
    /// No row has an `xmin` from this one on, unless it is frozen and from before a wraparound.
    pub(crate) next_xid: Xid,
    /// The catalogs of which it has every row, in the databases that it covers.
    pub(crate) catalogs: Vec<Catalog>,
    pub(crate) rows: Vec<SnapshotRow>,
}

impl Snapshot {
    fn databases(&self) -> impl Iterator<Item = &Database> {
        self.rows.iter().filter_map(|stored| Database::of(&stored.row))
    }

    pub(in crate::catalog) fn database(&self, wanted: &DatabaseName) -> Option<&Database> {
        self.databases().find(|database| wanted.is_of(database))
    }

    fn has_rows_of(&self, database: &Database) -> bool {
        self.rows.iter().any(|stored| stored.file.database == database.oid)
    }

    /// The databases whose catalogs are here. A query sees only the one that it runs in.
    pub(crate) fn covered(&self) -> impl Iterator<Item = &Database> {
        self.databases().filter(|database| self.has_rows_of(database))
    }

    pub(in crate::catalog) fn whole_catalogs(&self) -> impl Iterator<Item = (Oid, Catalog)> {
        self.covered().flat_map(|database| {
            self.catalogs.iter().map(|&catalog| (catalog.home(database.oid), catalog))
        })
    }

    /// The database's OID, if the cluster had it and its catalogs are not here.
    pub(crate) fn omitted(&self, wanted: &DatabaseName) -> Option<Oid> {
        Some(self.database(wanted).filter(|database| !self.has_rows_of(database))?.oid)
    }

    pub(crate) fn keep_only(&mut self, wanted: &DatabaseName) -> Result<(), Error> {
        let Some(&Database { oid, .. }) = self.database(wanted) else {
            let name = wanted.to_string();
            let known =
                self.databases().map(|database| database.name.text().into_owned()).collect();
            let suggestions = Suggestions::near(&name, known);
            return Err(Error::NotFound { kind: "database", name, suggestions });
        };
        self.rows.retain(|stored| stored.file.database == oid || !stored.file.database.is_valid());
        Ok(())
    }

    /// Whether this transaction may have been running, and so may have left rows out.
    pub(in crate::catalog) fn may_have_missed(&self, xid: Xid) -> bool {
        !xid.precedes(self.oldest_xid) && xid.precedes(self.next_xid)
    }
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
