//! The workers' half of `xacts`: what each transaction wrote within one batch.

use super::ending::{EndRecord, XactState};
use crate::pg::{FileNode, Lsn, Malformed, Xid};
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::Heap2;
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId};
use crate::xact::{Landmark, Merge, Open, Prepared, Tracker};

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
    pub(crate) rows: Vec<(FileNode, RowCounts)>,
    /// Whether it has the xid or the record that is being looked for.
    pub(super) is_sought: bool,
}

impl XactWrites {
    #[inline]
    fn add_rows(&mut self, file: FileNode, rows: RowCounts) {
        match self.rows.binary_search_by_key(&file, |(file, _)| *file) {
            Ok(index) => self.rows[index].1 += rows,
            Err(index) => self.rows.insert(index, (file, rows)),
        }
    }

    pub(super) fn take_back(&mut self, file: FileNode, rows: RowCounts) {
        let Ok(index) = self.rows.binary_search_by_key(&file, |(file, _)| *file) else { return };
        let left = &mut self.rows[index].1;
        left.inserted = left.inserted.saturating_sub(rows.inserted);
        left.updated = left.updated.saturating_sub(rows.updated);
        left.deleted = left.deleted.saturating_sub(rows.deleted);
        if *left == NONE {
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

/// Picks out one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XactKey {
    /// Its own xid, or a subtransaction's.
    Xid(Xid),
    /// A position in one of its records.
    Lsn(Lsn),
}

pub(crate) struct Collector {
    pub(crate) sought: Option<XactKey>,
}

#[derive(Default)]
pub(crate) struct XactBatch {
    pub(super) events: Vec<XactEvent>,
    pub(super) open: Tracker<XactWrites>,
}

pub(super) enum XactEvent {
    Ended {
        xid: Xid,
        top: Option<Xid>,
        subxids: Vec<Xid>,
        ending: EndRecord,
        part: Open<XactWrites>,
    },
    /// It comes with all that was open before it, so that the ordered stage can judge that.
    Landmark { lsn: Lsn, landmark: Landmark, running: Vec<Xid>, open: Tracker<XactWrites> },
}

impl Reducer for Collector {
    type Batch = XactBatch;

    fn begin(&self) -> XactBatch {
        XactBatch::default()
    }

    #[inline]
    fn visit(&self, batch: &mut XactBatch, record: &Record<'_>) -> Result<(), Malformed> {
        let mut changed = None;
        match record.rmgr() {
            RmgrId::HEAP => changed = heap_rows(&Heap::parse(record)?),
            RmgrId::HEAP2 => {
                if let Heap2::MultiInsert(insert) = Heap2::parse(record)? {
                    changed =
                        Some((insert.file, RowCounts { inserted: insert.count.into(), ..NONE }));
                }
            }
            RmgrId::XACT => match Xact::parse(record)? {
                Xact::Commit(end) => return self.end(batch, record, &end, XactState::Committed),
                Xact::Abort(end) => return self.end(batch, record, &end, XactState::Aborted),
                Xact::Prepare(prepare) => batch.open.prepare(Prepared::new(record.lsn(), &prepare)),
                Xact::Assignment { top_xid, subxids } => {
                    subxids.iter().for_each(|subxid| batch.open.assign(subxid, top_xid));
                }
                Xact::Invalidations(_) => {}
            },
            _ => batch.note_landmark(record)?,
        }
        // Nothing ends the bootstrap transaction of initdb.
        if record.xid().is_normal() {
            let activity = self.count(batch, record.xid(), record);
            if let Some((file, rows)) = changed {
                activity.add_rows(file, rows);
            }
        }
        Ok(())
    }
}

impl Collector {
    #[inline]
    fn count<'a>(
        &self,
        batch: &'a mut XactBatch,
        xid: Xid,
        record: &Record<'_>,
    ) -> &'a mut XactWrites {
        if let Some(top) = record.top_xid() {
            batch.open.assign(xid, top);
        }
        let activity = batch.open.work(xid, record.lsn());
        activity.records += 1;
        activity.bytes += u64::from(record.total_len());
        activity.is_sought |= match self.sought {
            Some(XactKey::Xid(sought)) => sought == xid,
            Some(XactKey::Lsn(sought)) => (record.lsn()..record.end()).contains(&sought),
            None => false,
        };
        activity
    }

    fn end(
        &self,
        batch: &mut XactBatch,
        record: &Record<'_>,
        end: &Completion<'_>,
        outcome: XactState,
    ) -> Result<(), Malformed> {
        let subxids: Vec<Xid> = end.subxids.iter().collect();
        let is_sought = matches!(self.sought, Some(XactKey::Xid(xid)) if subxids.contains(&xid));
        self.count(batch, end.xid, record).is_sought |= is_sought;
        let top = batch.open.top_of(end.xid);
        let gid = end.gid.or_else(|| Some(&batch.open.prepared(end.xid)?.gid)).map(<[u8]>::to_vec);
        let part = batch.open.finish(end.xid, subxids.iter().copied()).unwrap_or_default();
        let ending = EndRecord {
            outcome,
            lsn: record.lsn(),
            recovery_target: (outcome == XactState::Committed).then(|| record.prev()),
            time: end.time,
            database: end.database.filter(|database| database.is_valid()),
            origin: record.origin(),
            origin_lsn: end.origin.map(|remote| remote.lsn),
            gid,
        };
        batch.events.push(XactEvent::Ended { xid: end.xid, top, subxids, ending, part });
        Ok(())
    }
}

impl XactBatch {
    #[inline]
    fn note_landmark(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let Some(landmark) = Landmark::of(record)? else { return Ok(()) };
        let running = match landmark.running().map(|_| Standby::parse(record)).transpose()? {
            Some(Standby::RunningXacts(xacts)) => xacts.xids.iter().collect(),
            _ => Vec::new(),
        };
        let open = std::mem::take(&mut self.open);
        self.events.push(XactEvent::Landmark { lsn: record.lsn(), landmark, running, open });
        Ok(())
    }
}

const NONE: RowCounts = RowCounts { inserted: 0, updated: 0, deleted: 0 };

/// A speculative insert counts only when it is confirmed.
#[inline]
fn heap_rows(heap: &Heap<'_>) -> Option<(FileNode, RowCounts)> {
    Some(match heap {
        Heap::Insert(row) if !row.flags.is_speculative() => {
            (row.file, RowCounts { inserted: 1, ..NONE })
        }
        Heap::Confirm(row) => (row.file, RowCounts { inserted: 1, ..NONE }),
        Heap::Update(row) => (row.file, RowCounts { updated: 1, ..NONE }),
        Heap::Delete(row) if !row.flags.is_super() => (row.file, RowCounts { deleted: 1, ..NONE }),
        _ => return None,
    })
}
