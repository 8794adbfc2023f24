//! Making a snapshot from a history.

use std::collections::BTreeSet;

use super::rows::{Snapshot, SnapshotRow};
use crate::catalog::history::{History, Moment};
use crate::catalog::mvcc::{CommitPoint, Version};
use crate::catalog::rows::{Catalog, PublishedTable, Row, StoredText};
use crate::pg::{Lsn, Oid, Xid};
use crate::source::{Identity, Wal};

impl History {
    /// The rows that are visible at the end of the WAL scanned, unless some of them are unknown.
    pub(crate) fn snapshot(&self, wal: &Wal) -> Option<Snapshot> {
        let lsn = self.end.lsn;
        let is_lost = |version: &Version| {
            version.is_unknown()
                && version.catalog().is_some_and(Catalog::describes_tables)
                && version.visibility(None).contains(&lsn)
        };
        if !self.is_complete || self.versions.iter().any(is_lost) {
            return None;
        }
        let rows = self.lookup.latest_copies(&self.versions, lsn).filter_map(|version| {
            Some(SnapshotRow {
                file: version.file,
                tid: version.tid,
                xmin: version.xmin,
                xmax: version.deleted().map(|stamp| stamp.xid),
                row: self.self_contained(version, lsn)?,
            })
        });
        let rows: Vec<_> = rows.collect();
        let newest = self.fates.keys().copied().chain(self.next_xid);
        let newest = newest.reduce(|a, b| if a.precedes(b) { b } else { a });
        let unfrozen = || self.versions.iter().map(|version| version.xmin.0).max().map(Xid);
        let next_xid = Xid(newest.or_else(unfrozen).unwrap_or_default().0.wrapping_add(1));
        let Identity { system_id, layout, .. } = self.identity;
        let open = self
            .versions
            .iter()
            .flat_map(|version| [Some(version.inserted), version.deleted()])
            .flatten()
            .filter(|stamp| stamp.commit() == CommitPoint::Pending);
        let oldest_xid =
            open.map(|stamp| stamp.xid).fold(next_xid, |a, b| if a.precedes(b) { a } else { b });
        let timeline = Some(wal.timeline_at(self.end.last_record?));
        let databases: BTreeSet<Oid> = rows.iter().map(|row| row.file.database).collect();
        let is_whole = |catalog: &Catalog| {
            let mut databases = databases.iter().filter(|database| database.is_valid());
            databases.all(|&database| self.has_every_row(database, *catalog, lsn))
        };
        let catalogs = Catalog::ALL.iter().copied().filter(is_whole).collect();
        Some(Snapshot {
            system_id,
            major: layout.major,
            timeline,
            lsn,
            oldest_xid,
            next_xid,
            catalogs,
            rows,
        })
    }

    /// A catalog file has no TOAST chunks, so a row filter's text goes into its row.
    fn self_contained(&self, version: &Version, lsn: Lsn) -> Option<Row> {
        match version.row()? {
            Row::Chunk(_) => None,
            Row::PublishedTable(row) => {
                let view = self.view(version.file.database, Moment::at(lsn));
                let text = row.row_filter.as_deref().and_then(|stored| view.text(stored));
                let row_filter = text.map(|text| Box::new(StoredText::Inline(text.into())));
                Some(Row::PublishedTable(PublishedTable { row_filter, ..row.clone() }))
            }
            row => Some(row.clone()),
        }
    }
}
