//! The parallel scan as an ordinary iterator.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{self, JoinHandle};

use super::error::Error;
use crate::pg::{Layout, Lsn, Xid};
use crate::rmgr::RecordType;
use crate::source;
use crate::wal::{self, Pick, ScanOptions, Step};

/// The header of a WAL record.
#[derive(Clone, Copy)]
pub struct Record {
    lsn: Lsn,
    prev: Lsn,
    xid: Xid,
    total_len: u32,
    record_type: RecordType,
    layout: &'static Layout,
}

impl Record {
    /// Where it starts.
    pub fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// Where the record before it starts.
    pub fn prev_lsn(&self) -> Lsn {
        self.prev
    }

    /// The transaction or subtransaction that wrote it, if any did.
    pub fn xid(&self) -> Option<Xid> {
        self.xid.is_valid().then_some(self.xid)
    }

    /// Its size in bytes, header and page images included.
    pub fn total_len(&self) -> u32 {
        self.total_len
    }

    /// As `pg_waldump` names it, such as `Heap`.
    pub fn resource_manager(&self) -> Cow<'static, str> {
        self.record_type.rmgr().name()
    }

    /// As `pg_waldump` names it, such as `HOT_UPDATE`.
    pub fn record_type(&self) -> Cow<'static, str> {
        self.record_type.name(self.layout)
    }
}

impl std::fmt::Debug for Record {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}/{} at {}", self.resource_manager(), self.record_type(), self.lsn)
    }
}

/// The iterator that [`Wal::records`](super::Wal::records) returns. Background threads read a
/// bounded way ahead of it, and stop when it is dropped.
#[derive(Debug)]
pub struct Records {
    batch: std::vec::IntoIter<Record>,
    batches: Receiver<Result<Vec<Record>, Error>>,
    scan: Option<JoinHandle<()>>,
}

impl Records {
    pub(super) fn start(wal: Arc<source::Wal>, range: Range<Lsn>) -> Self {
        let (sender, batches) = sync_channel(1);
        let scan = thread::spawn(move || {
            let headers = Pick(|record: &wal::Record<'_>| {
                Ok(Some(Record {
                    lsn: record.lsn(),
                    prev: record.prev(),
                    xid: record.xid(),
                    total_len: record.total_len(),
                    record_type: RecordType::of(record),
                    layout: record.layout(),
                }))
            });
            let scanned = wal::scan(&wal, range, &ScanOptions::default(), &headers, |step| {
                let item = match step {
                    Step::Batch(batch) => Ok(batch),
                    Step::Break(broken) => Err(Error::broken(&broken)),
                };
                sender.send(item).map_or(ControlFlow::Break(()), ControlFlow::Continue)
            });
            if let Err(error) = scanned {
                // Nobody is left to tell if the iterator has been dropped.
                let _ = sender.send(Err(Error::input(error)));
            }
        });
        Self { batch: Vec::new().into_iter(), batches, scan: Some(scan) }
    }
}

impl Iterator for Records {
    type Item = Result<Record, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(record) = self.batch.next() {
                return Some(Ok(record));
            }
            match self.batches.recv() {
                Ok(Ok(batch)) => self.batch = batch.into_iter(),
                Ok(Err(error)) => return Some(Err(error)),
                // A scan that died must not pass for the end of the WAL.
                Err(_) => {
                    return self
                        .scan
                        .take()?
                        .join()
                        .err()
                        .map(|panic| std::panic::resume_unwind(panic));
                }
            }
        }
    }
}
