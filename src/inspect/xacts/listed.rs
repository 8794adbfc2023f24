//! A transaction, and what it wrote.

use smallvec::SmallVec;

use super::ending::{EndRecord, XactState};
use crate::pg::{FileNode, Lsn, Xid};
use crate::xact::Merge;

#[derive(Clone, Debug)]
pub(crate) struct ListedXact {
    pub(crate) xid: Xid,
    pub(crate) outcome: XactState,
    /// `None` if it is known only from a running-xacts record.
    pub(crate) first: Option<Lsn>,
    /// Whether all of its records are known to have been read.
    pub(crate) is_whole: bool,
    pub(crate) ending: Option<EndRecord>,
    /// Where the WAL shows that it is over. `None` if it is not.
    pub(crate) over_at: Option<Lsn>,
    pub(crate) subtransactions: usize,
    pub(crate) activity: XactWrites,
}

impl ListedXact {
    pub(crate) fn is_sought(&self) -> bool {
        self.activity.is_sought
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct RowCounts {
    pub(crate) inserted: u64,
    pub(crate) updated: u64,
    pub(crate) deleted: u64,
}

impl std::ops::AddAssign for RowCounts {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct XactWrites {
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    /// In the order of the files.
    pub(crate) rows: SmallVec<[(FileNode, RowCounts); 4]>,
    /// Whether it has the xid or the record that is being looked for.
    pub(super) is_sought: bool,
}

impl XactWrites {
    #[inline(always)]
    pub(super) fn add_rows(&mut self, file: FileNode, rows: RowCounts) {
        if let Some((_, sum)) = self.rows.last_mut().filter(|(last, _)| *last == file) {
            return *sum += rows;
        }
        self.add_rows_elsewhere(file, rows);
    }

    fn add_rows_elsewhere(&mut self, file: FileNode, rows: RowCounts) {
        match self.rows.binary_search_by_key(&file, |(file, _)| *file) {
            Ok(index) => self.rows[index].1 += rows,
            Err(index) if index == self.rows.len() => self.rows.push((file, rows)),
            Err(index) => self.rows.insert(index, (file, rows)),
        }
    }

    pub(super) fn take_back(&mut self, file: FileNode, rows: RowCounts) {
        let Ok(index) = self.rows.binary_search_by_key(&file, |(file, _)| *file) else { return };
        let left = &mut self.rows[index].1;
        left.inserted = left.inserted.saturating_sub(rows.inserted);
        left.updated = left.updated.saturating_sub(rows.updated);
        left.deleted = left.deleted.saturating_sub(rows.deleted);
        if *left == RowCounts::default() {
            self.rows.remove(index);
        }
    }
}

impl Merge for XactWrites {
    fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.is_sought |= other.is_sought;
        other.rows.into_iter().for_each(|(file, rows)| self.add_rows(file, rows));
    }
}
