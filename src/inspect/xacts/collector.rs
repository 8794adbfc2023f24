//! The workers' half of `xacts`: what each transaction wrote within one batch.

use super::ending::{EndRecord, XactState};
use super::listed::{ListedXact, RowCounts, XactWrites};
use crate::pg::{FileNode, Lsn, Malformed, Xid};
use crate::rmgr::heap::{Heap, RowChange};
use crate::rmgr::heap2::{self, Heap2};
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared, Tracker};

/// Picks out one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XactKey {
    /// Its own xid, or a subtransaction's.
    Xid(Xid),
    /// A position in one of its records.
    Lsn(Lsn),
}

pub(crate) struct XactCollector {
    sought: Option<XactKey>,
    spares: Spares<ListedXact>,
}

#[derive(Default)]
pub(crate) struct XactBatch {
    pub(super) events: Vec<XactEvent>,
    /// For each [`XactEvent::Ended`], the transaction as it would be if this batch held all of it.
    pub(crate) drafts: Vec<ListedXact>,
    pub(super) open: Tracker<XactWrites>,
}

pub(super) enum XactEvent {
    Ended { xid: Xid, top: Option<Xid>, subxids: Box<[Xid]> },
    Landmark(Box<PassedLandmark>),
}

pub(super) struct PassedLandmark {
    pub(super) lsn: Lsn,
    pub(super) landmark: Landmark,
    pub(super) running: Vec<Xid>,
    /// All that was open before it, so that the ordered stage can judge that.
    pub(super) open: Tracker<XactWrites>,
}

impl Reducer for XactCollector {
    type Batch = XactBatch;

    fn begin(&self) -> XactBatch {
        XactBatch { drafts: self.spares.take(), ..XactBatch::default() }
    }

    #[inline(always)]
    fn visit(&self, batch: &mut XactBatch, record: &Record<'_>) -> Result<(), Malformed> {
        let mut changed = None;
        match record.rmgr() {
            RmgrId::HEAP => changed = heap_rows(record)?,
            RmgrId::HEAP2 if heap2::is_maintenance(record) => {}
            RmgrId::XACT => return self.on_xact(batch, record),
            RmgrId::HEAP2 => changed = multi_insert_rows(record)?,
            RmgrId::STANDBY | RmgrId::XLOG => batch.note_landmark(record)?,
            _ => {}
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

impl XactCollector {
    pub(crate) fn new(sought: Option<XactKey>) -> Self {
        Self { sought, spares: Spares::default() }
    }

    pub(crate) fn recycle(&self, batch: XactBatch) {
        self.spares.give_back(batch.drafts);
    }

    #[inline(always)]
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

    #[inline(never)]
    fn on_xact(&self, batch: &mut XactBatch, record: &Record<'_>) -> Result<(), Malformed> {
        match Xact::parse(record)? {
            Xact::Commit(end) => return self.end(batch, record, &end, XactState::Committed),
            Xact::Abort(end) => return self.end(batch, record, &end, XactState::Aborted),
            Xact::Prepare(prepare) => batch.open.prepare(Prepared::new(record.lsn(), &prepare)),
            Xact::Assignment { top_xid, subxids } => {
                subxids.iter().for_each(|subxid| batch.open.assign(subxid, top_xid));
            }
            Xact::Invalidations(_) => {}
        }
        if record.xid().is_normal() {
            self.count(batch, record.xid(), record);
        }
        Ok(())
    }

    fn end(
        &self,
        batch: &mut XactBatch,
        record: &Record<'_>,
        end: &Completion<'_>,
        outcome: XactState,
    ) -> Result<(), Malformed> {
        let subxids: Box<[Xid]> = end.subxids.iter().collect();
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
        batch.drafts.push(ListedXact {
            xid: end.xid,
            outcome,
            first: Some(part.first),
            is_whole: true,
            over_at: Some(ending.lsn),
            ending: Some(ending),
            subtransactions: subxids.len(),
            activity: part.work,
        });
        batch.events.push(XactEvent::Ended { xid: end.xid, top, subxids });
        Ok(())
    }
}

impl XactBatch {
    #[inline(never)]
    fn note_landmark(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let Some(landmark) = Landmark::of(record)? else { return Ok(()) };
        let running = match landmark.running().map(|_| Standby::parse(record)).transpose()? {
            Some(Standby::RunningXacts(xacts)) => xacts.xids.iter().collect(),
            _ => Vec::new(),
        };
        let open = std::mem::take(&mut self.open);
        let passed = PassedLandmark { lsn: record.lsn(), landmark, running, open };
        self.events.push(XactEvent::Landmark(Box::new(passed)));
        Ok(())
    }
}

#[inline(never)]
fn multi_insert_rows(record: &Record<'_>) -> Result<Option<(FileNode, RowCounts)>, Malformed> {
    let Heap2::MultiInsert(insert) = Heap2::parse(record)? else { return Ok(None) };
    Ok(Some((insert.file, RowCounts { inserted: insert.count.into(), ..RowCounts::default() })))
}

/// A speculative insert counts only when it is confirmed.
#[inline(always)]
fn heap_rows(record: &Record<'_>) -> Result<Option<(FileNode, RowCounts)>, Malformed> {
    Ok(Some(match RowChange::of(record)? {
        Some((file, RowChange::Insert(flags))) if !flags.is_speculative() => {
            (file, RowCounts { inserted: 1, ..RowCounts::default() })
        }
        Some((file, RowChange::Update(_))) => {
            (file, RowCounts { updated: 1, ..RowCounts::default() })
        }
        Some((file, RowChange::Delete(flags))) if !flags.is_super() => {
            (file, RowCounts { deleted: 1, ..RowCounts::default() })
        }
        None if let Heap::Confirm(row) = Heap::parse(record)? => {
            (row.file, RowCounts { inserted: 1, ..RowCounts::default() })
        }
        _ => return Ok(None),
    }))
}
