//! Sorts the workers' entries by transaction, and delivers the transactions that commit.
//!
//! It has the job of PostgreSQL's `reorderbuffer.c`, but what it holds is already encoded.

use std::ops::ControlFlow;

use rustc_hash::FxHashMap;

use super::handover::{Handover, account, invalidate};
use super::store::{EntryList, EntryStore, Limits};
use super::traced::{TraceBuffer, TracedCommit};
use super::whole::Whole;
use crate::changes::decode::batch::{Batch, BatchEvent, DeferredRow};
use crate::changes::decode::toast::Chunks;
use crate::changes::decode::tuple::{ChangePrinter, RowBuffers};
use crate::changes::error::Error;
use crate::changes::format::entry::{Entries, Entry, EntryKind};
use crate::changes::format::traits::TransactionSink;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::report::DecodeReport;
use crate::changes::schema::lookup::Schemas;
use crate::pg::{Lsn, WalLevel, Xid};
use crate::xact::{Landmark, Merge, Tracker};

const START_IS_MISSING: &str = "a transaction that commits here may lack changes, as nothing proves \
    that it began within the WAL given; add earlier segments";

/// What one transaction has waiting.
#[derive(Default)]
struct Waiting {
    queue: EntryList,
    /// Whether any entry is not a change. Kept only for strict output.
    is_inexact: bool,
}

impl Merge for Waiting {
    fn merge(&mut self, other: Self) {
        self.queue.merge(other.queue);
        self.is_inexact |= other.is_inexact;
    }
}

pub(crate) struct ReorderBuffer<'a> {
    schemas: &'a Schemas<'a>,
    printer: ChangePrinter<'a>,
    sink: &'a mut dyn TransactionSink,
    /// Whether the output ends before a transaction that cannot be given exactly.
    pub(crate) is_strict: bool,
    pub(crate) report: DecodeReport,
    has_ended: bool,
    whole: Whole,
    /// Whether a catalog change was logged as at `logical`, and the level has not fallen since.
    has_logical_ddl: bool,
    tracker: Tracker<Waiting>,
    traced: TraceBuffer,
    store: EntryStore,
    /// Chunks from earlier batches whose row has not come yet.
    chunks: FxHashMap<Xid, Chunks>,
    /// The entries of inserts that wait to be confirmed.
    speculative: FxHashMap<Xid, Vec<u8>>,
    rows: RowBuffers,
}

impl<'a> ReorderBuffer<'a> {
    /// `sees_all_starts` says that every transaction to be delivered begins within the scan.
    pub(crate) fn new(
        schemas: &'a Schemas<'a>,
        printer: ChangePrinter<'a>,
        sink: &'a mut dyn TransactionSink,
        limits: &Limits,
        sees_all_starts: bool,
    ) -> Self {
        Self {
            schemas,
            printer,
            sink,
            is_strict: false,
            report: DecodeReport::default(),
            has_ended: false,
            whole: if sees_all_starts { Whole::All } else { Whole::None },
            has_logical_ddl: false,
            tracker: Tracker::default(),
            traced: TraceBuffer::new(schemas.layout),
            store: EntryStore::new(limits),
            chunks: FxHashMap::default(),
            speculative: FxHashMap::default(),
            rows: RowBuffers::default(),
        }
    }

    /// Leaves the batch nothing but its buffer. Breaks once strict output has ended.
    pub(crate) fn take(&mut self, batch: &mut Batch) -> Result<ControlFlow<()>, Error> {
        for event in batch.events.drain(..) {
            self.event(event, &batch.packed)?;
            if self.has_ended {
                return Ok(ControlFlow::Break(()));
            }
        }
        for (xid, chunks) in batch.chunks.drain() {
            self.chunks.entry(xid).or_default().absorb(chunks);
        }
        self.sink.progress(batch.end).map(ControlFlow::Continue)
    }

    #[inline]
    fn event(&mut self, event: BatchEvent, packed: &[u8]) -> Result<(), Error> {
        match event {
            BatchEvent::Entries(xid, range) => self.append(xid, &packed[range])?,
            BatchEvent::Row(xid, row) => self.encode(xid, *row)?,
            BatchEvent::Speculate(xid) => drop(self.speculative.insert(xid, Vec::new())),
            BatchEvent::Confirm(xid) => {
                let confirmed = self.speculative.remove(&xid).unwrap_or_default();
                self.append(xid, &confirmed)?;
            }
            BatchEvent::Retract(xid) => drop(self.speculative.remove(&xid)),
            BatchEvent::ForgetChunks(xid) => drop(self.chunks.remove(&xid)),
            BatchEvent::Message(range) => self.deliver_message(&packed[range])?,
            BatchEvent::Deliver(commit, subxids) => self.deliver(&commit, &subxids)?,
            BatchEvent::Skip(xid, subxids, lsn) => {
                self.discard(xid, &subxids);
                invalidate(self.sink, &self.traced.commit(xid, &subxids, lsn).invalidations);
            }
            BatchEvent::Abort(xid, subxids) => {
                self.discard(xid, &subxids);
                self.traced.abort(xid, &subxids);
            }
            BatchEvent::Prepare(prepared) => {
                self.traced.open.prepare((*prepared).clone());
                self.tracker.prepare(*prepared);
            }
            BatchEvent::Landmark(landmark) => self.pass(*landmark),
            BatchEvent::Logical => self.has_logical_ddl = true,
            BatchEvent::NotLogical(lsn) => return Err(Error::NotLogical(lsn)),
            BatchEvent::Trace(trace) => {
                if let Some(invalidated) = self.traced.note(trace) {
                    self.sink.invalidate(&invalidated);
                }
            }
        }
        Ok(())
    }

    fn append(&mut self, xid: Xid, packed: &[u8]) -> Result<(), Error> {
        if let Some(unconfirmed) = self.speculative.get_mut(&xid) {
            unconfirmed.extend_from_slice(packed);
            return Ok(());
        }
        let Some(first) = Entry::first(packed) else { return Ok(()) };
        let waiting = self.tracker.work(xid, first.lsn);
        waiting.is_inexact |= self.is_strict && is_inexact(packed);
        self.store.append(&mut waiting.queue, packed)
    }

    fn encode(&mut self, xid: Xid, row: DeferredRow) -> Result<(), Error> {
        let mut chunks = self.chunks.remove(&xid).unwrap_or_default();
        chunks.absorb(row.chunks);
        let mut packed = Vec::new();
        let mut entries = Entries { lsn: row.lsn, packed: &mut packed };
        let change = row.change.borrow();
        self.printer.write(&row.target, xid, change, &mut chunks, &mut self.rows, &mut entries);
        if !chunks.is_empty() {
            self.chunks.insert(xid, chunks);
        }
        self.append(xid, &packed)
    }

    fn end(&mut self, xid: Xid, subxids: &[Xid]) -> Waiting {
        if !self.chunks.is_empty() || !self.speculative.is_empty() {
            for xid in subxids.iter().chain([&xid]) {
                self.chunks.remove(xid);
                self.speculative.remove(xid);
            }
        }
        self.tracker.finish(xid, subxids.iter().copied()).map(|open| open.work).unwrap_or_default()
    }

    fn discard(&mut self, xid: Xid, subxids: &[Xid]) {
        let waiting = self.end(xid, subxids);
        self.store.discard(waiting.queue);
    }

    fn deliver(&mut self, commit: &CommittedXact, subxids: &[Xid]) -> Result<(), Error> {
        let is_whole = self.whole.includes(commit.xid);
        // Below `logical`, a TRUNCATE leaves nothing but catalog changes.
        let changes_catalog = || self.schemas.history.transaction_of(commit.xid).is_some();
        if is_whole && !self.has_logical_ddl && changes_catalog() {
            return Err(Error::NotLogical(commit.lsn));
        }
        self.report.xids_not_found.retain(|xid| *xid != commit.xid && !subxids.contains(xid));
        let Waiting { queue, is_inexact } = self.end(commit.xid, subxids);
        let is_covered = self.schemas.covers(commit.database);
        let doubt = (is_covered && !is_whole).then_some(START_IS_MISSING);
        let TracedCommit { start, invalidations } =
            self.traced.commit(commit.xid, subxids, commit.lsn);
        let traced = TracedCommit { start: start.filter(|_| is_covered), invalidations };

        if self.is_strict && (is_inexact || doubt.is_some()) {
            self.refuse(commit.lsn);
            self.store.drain(queue, |entry| account(entry, &mut self.report).map(drop))?;
        } else {
            let mut handover = Handover::open(self.sink, &mut self.report, commit, &traced)?;
            self.store.drain(queue, |entry| handover.entry(entry))?;
            handover.close(doubt)?;
        }
        if let Some(doubt) = doubt {
            self.report.warn(doubt, "", commit.lsn);
        }
        invalidate(self.sink, &traced.invalidations);
        Ok(())
    }

    fn deliver_message(&mut self, packed: &[u8]) -> Result<(), Error> {
        let is_refused = self.is_strict && is_inexact(packed);
        if let Some(first) = Entry::first(packed).filter(|_| is_refused) {
            self.refuse(first.lsn);
        }
        for entry in Entry::all(packed) {
            if account(entry, &mut self.report)?.is_some() && !is_refused {
                self.sink.change(entry)?;
            }
        }
        Ok(())
    }

    fn refuse(&mut self, lsn: Lsn) {
        self.report.refused = Some(lsn);
        // Only `undo` goes on, and for it the last refusal is the one that counts.
        (self.report.warnings, self.report.unlisted_warnings) = (Vec::new(), 0);
        self.has_ended = self.sink.cut().is_break();
    }

    /// Learns which transactions are whole, and frees those that died in a crash.
    fn pass(&mut self, landmark: Landmark) {
        if let Landmark::Parameters { wal_level, .. } = landmark {
            self.has_logical_ddl &= wal_level == WalLevel::Logical;
        }
        self.whole = self.whole.after(landmark);
        self.traced.open.abandon_at(landmark);
        // A transaction prepared before the scan began has nothing here that this could drop.
        for (xid, open) in self.tracker.abandon_at(landmark) {
            self.chunks.remove(&xid);
            self.speculative.remove(&xid);
            self.store.discard(open.work.queue);
        }
    }
}

fn is_inexact(packed: &[u8]) -> bool {
    Entry::all(packed).any(|entry| !matches!(entry.kind, EntryKind::Change(_)))
}
