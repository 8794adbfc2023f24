//! The workers' half of `xacts`: what each transaction wrote within one batch.

use super::{Ending, Outcome};
use crate::pg::{FileNode, Lsn, Malformed, Xid};
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::Heap2;
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId};
use crate::xact::{Landmark, Merge, Open, Prepared, Tracker};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize)]
pub(crate) struct Rows {
    pub(crate) inserted: u64,
    pub(crate) updated: u64,
    pub(crate) deleted: u64,
}

impl std::ops::AddAssign for Rows {
    #[inline]
    fn add_assign(&mut self, other: Self) {
        self.inserted += other.inserted;
        self.updated += other.updated;
        self.deleted += other.deleted;
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Activity {
    pub(crate) records: u64,
    pub(crate) bytes: u64,
    /// In the order of the files.
    pub(crate) rows: Vec<(FileNode, Rows)>,
    /// Whether it has the xid or the record that is being looked for.
    pub(super) is_sought: bool,
}

impl Activity {
    #[inline]
    fn add_rows(&mut self, file: FileNode, rows: Rows) {
        match self.rows.binary_search_by_key(&file, |(file, _)| *file) {
            Ok(index) => self.rows[index].1 += rows,
            Err(index) => self.rows.insert(index, (file, rows)),
        }
    }

    pub(super) fn take_back(&mut self, file: FileNode, rows: Rows) {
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

impl Merge for Activity {
    fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.bytes += other.bytes;
        self.is_sought |= other.is_sought;
        other.rows.into_iter().for_each(|(file, rows)| self.add_rows(file, rows));
    }
}

/// Picks out one transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sought {
    /// Its own xid, or a subtransaction's.
    Xid(Xid),
    /// A position in one of its records.
    Lsn(Lsn),
}

pub(crate) struct Collector {
    pub(crate) sought: Option<Sought>,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(super) events: Vec<Event>,
    pub(super) open: Tracker<Activity>,
}

pub(super) enum Event {
    Ended {
        xid: Xid,
        top: Option<Xid>,
        subxids: Vec<Xid>,
        ending: Ending,
        part: Open<Activity>,
    },
    /// It comes with all that was open before it, so that the ordered stage can judge that.
    Landmark {
        lsn: Lsn,
        landmark: Landmark,
        running: Vec<Xid>,
        open: Tracker<Activity>,
    },
}

impl Reducer for Collector {
    type Batch = Batch;

    fn begin(&self) -> Batch {
        Batch::default()
    }

    #[inline]
    fn visit(&self, batch: &mut Batch, record: &Record<'_>) -> Result<(), Malformed> {
        let mut changed = None;
        match record.rmgr() {
            RmgrId::HEAP => changed = heap_rows(&Heap::parse(record)?),
            RmgrId::HEAP2 => {
                if let Heap2::MultiInsert(insert) = Heap2::parse(record)? {
                    changed = Some((insert.file, Rows { inserted: insert.count.into(), ..NONE }));
                }
            }
            RmgrId::XACT => match Xact::parse(record)? {
                Xact::Commit(end) => return self.end(batch, record, &end, Outcome::Committed),
                Xact::Abort(end) => return self.end(batch, record, &end, Outcome::Aborted),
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
    fn count<'a>(&self, batch: &'a mut Batch, xid: Xid, record: &Record<'_>) -> &'a mut Activity {
        if let Some(top) = record.top_xid() {
            batch.open.assign(xid, top);
        }
        let activity = batch.open.work(xid, record.lsn());
        activity.records += 1;
        activity.bytes += u64::from(record.total_len());
        activity.is_sought |= match self.sought {
            Some(Sought::Xid(sought)) => sought == xid,
            Some(Sought::Lsn(sought)) => (record.lsn()..record.end()).contains(&sought),
            None => false,
        };
        activity
    }

    fn end(
        &self,
        batch: &mut Batch,
        record: &Record<'_>,
        end: &Completion<'_>,
        outcome: Outcome,
    ) -> Result<(), Malformed> {
        let subxids: Vec<Xid> = end.subxids.iter().collect();
        let is_sought = matches!(self.sought, Some(Sought::Xid(xid)) if subxids.contains(&xid));
        self.count(batch, end.xid, record).is_sought |= is_sought;
        let top = batch.open.top_of(end.xid);
        let gid = end.gid.or_else(|| Some(&batch.open.prepared(end.xid)?.gid)).map(<[u8]>::to_vec);
        let part = batch.open.finish(end.xid, subxids.iter().copied()).unwrap_or_default();
        let ending = Ending {
            outcome,
            lsn: record.lsn(),
            time: end.time,
            database: end.database.filter(|database| database.is_valid()),
            origin: record.origin(),
            origin_lsn: end.origin.map(|remote| remote.lsn),
            gid,
        };
        batch.events.push(Event::Ended { xid: end.xid, top, subxids, ending, part });
        Ok(())
    }
}

impl Batch {
    #[inline]
    fn note_landmark(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        let Some(landmark) = Landmark::of(record)? else { return Ok(()) };
        let running = match landmark.running().map(|_| Standby::parse(record)).transpose()? {
            Some(Standby::RunningXacts(xacts)) => xacts.xids.iter().collect(),
            _ => Vec::new(),
        };
        let open = std::mem::take(&mut self.open);
        self.events.push(Event::Landmark { lsn: record.lsn(), landmark, running, open });
        Ok(())
    }
}

const NONE: Rows = Rows { inserted: 0, updated: 0, deleted: 0 };

/// A speculative insert counts only when it is confirmed.
#[inline]
fn heap_rows(heap: &Heap<'_>) -> Option<(FileNode, Rows)> {
    Some(match heap {
        Heap::Insert(row) if !row.flags.is_speculative() => {
            (row.file, Rows { inserted: 1, ..NONE })
        }
        Heap::Confirm(row) => (row.file, Rows { inserted: 1, ..NONE }),
        Heap::Update(row) => (row.file, Rows { updated: 1, ..NONE }),
        Heap::Delete(row) if !row.flags.is_super() => (row.file, Rows { deleted: 1, ..NONE }),
        _ => return None,
    })
}
