//! Sorts the workers' entries by transaction, and delivers the transactions that commit.
//!
//! It has the job of PostgreSQL's `reorderbuffer.c`, but what it holds is already encoded.

use std::ops::{ControlFlow, Range};

use rustc_hash::{FxHashMap, FxHashSet};

use super::handover::{Handover, account};
use super::store::{EntryList, EntryStore};
use super::traced::TraceBuffer;
use super::whole::Whole;
use crate::changes::decode::batch::{Batch, BatchEvent, DeferredRow, WritingXact};
use crate::changes::decode::toast::UnclaimedChunks;
use crate::changes::decode::truncate::write_truncate;
use crate::changes::decode::tuple::{ChangePrinter, RowBuffers};
use crate::changes::error::Error;
use crate::changes::format::entry::{Entries, Entry, EntryKind};
use crate::changes::format::traits::TransactionSink;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::report::DecodeReport;
use crate::changes::schema::below_logical::{self, Truncation};
use crate::changes::schema::lookup::Schemas;
use crate::pg::{Lsn, Oid, WalLevel, Xid};
use crate::rmgr::List;
use crate::rmgr::heap::Truncate;
use crate::spill::Limits;
use crate::xact::{Landmark, Merge, Tracker};

const START_IS_MISSING: &str = "a transaction that commits here may lack changes, as nothing proves \
    that it began within the WAL given; add earlier segments";

/// Enough for the transactions that a busy server has open at once, and few enough to search.
const MOST_RECENT: usize = 64;

/// What one transaction has waiting.
#[derive(Default)]
struct Waiting {
    queue: EntryList,
    database: Option<Oid>,
    /// Whether any entry is not a change. Kept only for strict output, and for a stack.
    is_inexact: bool,
}

impl Merge for Waiting {
    fn merge(&mut self, other: Self) {
        self.queue.merge(other.queue);
        self.database = self.database.or(other.database);
        self.is_inexact |= other.is_inexact;
    }
}

pub(crate) struct ReorderBuffer<'a> {
    schemas: &'a Schemas<'a>,
    printer: ChangePrinter<'a>,
    sink: &'a mut dyn TransactionSink,
    /// Whether the output ends before a transaction that cannot be given exactly.
    pub(crate) is_strict: bool,
    pub(crate) needs_logical: bool,
    pub(crate) report: DecodeReport,
    has_stack: bool,
    has_ended: bool,
    whole: Whole,
    /// Whether a catalog change was logged as at `logical`, and the level has not fallen since.
    has_logical_ddl: bool,
    tracker: Tracker<Waiting>,
    traced: TraceBuffer,
    store: EntryStore,
    /// The latest entries of this batch, which are not in the store yet. Most commit before they are.
    recent: Vec<(WritingXact, Range<usize>)>,
    /// Chunks from earlier batches whose row has not come yet.
    chunks: FxHashMap<Xid, UnclaimedChunks>,
    /// The database and the entries of inserts that wait to be confirmed.
    speculative: FxHashMap<Xid, (Oid, Vec<u8>)>,
    /// By top-level transaction, the tables that it has truncated since its last row. They are given
    /// as one statement, since a foreign key allows no other.
    truncated: FxHashMap<Xid, Vec<Truncation>>,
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
            has_stack: sink.stack().is_some(),
            sink,
            is_strict: false,
            needs_logical: false,
            report: DecodeReport::default(),
            has_ended: false,
            whole: if sees_all_starts { Whole::All } else { Whole::None },
            has_logical_ddl: false,
            tracker: Tracker::default(),
            traced: TraceBuffer::new(schemas.layout),
            store: EntryStore::new(limits),
            recent: Vec::new(),
            chunks: FxHashMap::default(),
            speculative: FxHashMap::default(),
            truncated: FxHashMap::default(),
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
        self.store_recent(&batch.packed)?;
        for (xid, chunks) in batch.chunks.drain() {
            self.chunks.entry(xid).or_default().absorb(chunks);
        }
        self.sink.progress(batch.end).map(ControlFlow::Continue)
    }

    #[inline]
    fn event(&mut self, event: BatchEvent, packed: &[u8]) -> Result<(), Error> {
        let is_plain = self.speculative.is_empty() && self.truncated.is_empty();
        let may_wait = is_plain && !self.is_strict && !self.has_stack;
        match event {
            BatchEvent::Entries(writer, range) if may_wait && self.recent.len() < MOST_RECENT => {
                self.recent.push((writer, range));
                return Ok(());
            }
            BatchEvent::Deliver(CommittedXact { xid, .. }, ref subxids)
                if is_plain && subxids.is_empty() && !self.tracker.has_work(xid) => {}
            BatchEvent::Trace(_) => {}
            _ => self.store_recent(packed)?,
        }
        match event {
            BatchEvent::UnlessLogical(..) | BatchEvent::Truncation(_) if self.has_logical_ddl => {}
            BatchEvent::Entries(writer, range) | BatchEvent::UnlessLogical(writer, range) => {
                self.append(writer, &packed[range])?;
            }
            BatchEvent::Truncation(truncation) => {
                if let Some(top) = self.schemas.history.catalog_writer(truncation.at.xid) {
                    self.truncated.entry(top).or_default().push(truncation);
                }
            }
            BatchEvent::Row(xid, row) => self.encode(xid, *row)?,
            BatchEvent::Speculate(xid) => drop(self.speculative.insert(xid, <_>::default())),
            BatchEvent::Confirm(xid) => {
                let (database, confirmed) = self.speculative.remove(&xid).unwrap_or_default();
                self.append(WritingXact { xid, database }, &confirmed)?;
            }
            BatchEvent::Retract(xid) => drop(self.speculative.remove(&xid)),
            BatchEvent::ForgetChunks(xid) => drop(self.chunks.remove(&xid)),
            BatchEvent::Message(range) => self.deliver_message(&packed[range])?,
            BatchEvent::Deliver(commit, subxids) => self.deliver(commit, &subxids, packed)?,
            BatchEvent::Skip(xid, subxids, lsn) => {
                self.discard(xid, &subxids);
                self.sink.invalidate(&self.traced.commit(xid, &subxids, lsn).forgotten().at_end);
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

    fn store_recent(&mut self, packed: &[u8]) -> Result<(), Error> {
        let mut recent = std::mem::take(&mut self.recent);
        recent.drain(..).try_for_each(|(writer, range)| self.keep(writer, &packed[range]))?;
        self.recent = recent;
        Ok(())
    }

    fn append(&mut self, writer: WritingXact, packed: &[u8]) -> Result<(), Error> {
        if let Some((database, unconfirmed)) = self.speculative.get_mut(&writer.xid) {
            *database = writer.database;
            unconfirmed.extend_from_slice(packed);
            return Ok(());
        }
        self.end_truncate(writer.xid)?;
        self.keep(writer, packed)
    }

    #[inline]
    fn keep(
        &mut self,
        WritingXact { xid, database }: WritingXact,
        packed: &[u8],
    ) -> Result<(), Error> {
        let Some(first) = Entry::first(packed) else { return Ok(()) };
        let waiting = self.tracker.work(xid, first.lsn);
        waiting.database = Some(database);
        waiting.is_inexact |= (self.is_strict || self.has_stack) && is_inexact(packed);
        self.store.append(&mut waiting.queue, packed)
    }

    /// Encodes what the transaction has truncated, as something else now follows.
    #[inline]
    fn end_truncate(&mut self, xid: Xid) -> Result<(), Error> {
        let top = (!self.truncated.is_empty()).then(|| self.schemas.history.catalog_writer(xid));
        let ended = top.flatten().and_then(|top| self.truncated.remove_entry(&top));
        let Some((xid, truncations)) = ended else { return Ok(()) };
        let Truncation { at, database, .. } = truncations[0];
        let truncate =
            Truncate { database, cascade: false, restart_sequences: false, relations: List::EMPTY };
        let (mut packed, mut seen) = (Vec::new(), FxHashSet::default());
        let distinct = truncations.iter().filter(|it| seen.insert(it.relation));
        let relations = distinct.map(|it| (it.relation, it.at));
        let entries = &mut Entries { lsn: at.lsn, packed: &mut packed };
        write_truncate(self.schemas, &self.printer, &truncate, relations, entries);
        self.keep(WritingXact { xid, database }, &packed)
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
        self.append(WritingXact { xid, database: row.target.table.database }, &packed)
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
        self.truncated.remove(&xid);
        let waiting = self.end(xid, subxids);
        self.store.discard(waiting.queue);
    }

    /// Its entries are either all in the store, or all among the recent ones of `packed`.
    fn deliver(
        &mut self,
        mut commit: CommittedXact,
        subxids: &[Xid],
        packed: &[u8],
    ) -> Result<(), Error> {
        let (xid, lsn) = (commit.xid, commit.lsn);
        let is_whole = self.whole.includes(xid);
        // Below `logical`, a TRUNCATE leaves nothing but catalog changes.
        let is_below_logical =
            is_whole && !self.has_logical_ddl && self.schemas.history.catalog_writer(xid).is_some();
        if is_below_logical && self.needs_logical {
            return Err(Error::NotLogical(lsn));
        }
        self.end_truncate(xid)?;
        self.report.xids_not_found.retain(|named| *named != xid && !subxids.contains(named));
        let Waiting { mut queue, database, is_inexact } = self.end(xid, subxids);
        let recent = self.recent.iter().find(|(writer, _)| writer.xid == xid);
        commit.database = database.or(recent.map(|it| it.0.database)).unwrap_or(commit.database);
        let commit = &commit;
        let is_covered = !commit.database.is_valid() || self.schemas.covers(commit.database);
        let lack = is_below_logical.then(|| below_logical::doubt(self.schemas, xid, lsn)).flatten();
        let doubt = (is_covered && !is_whole).then_some(START_IS_MISSING).or(lack.as_deref());
        let is_refused = self.is_strict && (is_inexact || doubt.is_some());
        if is_refused {
            self.refuse(commit.lsn);
        }
        let traced = self.traced.commit(commit.xid, subxids, commit.lsn);
        let traced = if is_covered { traced } else { traced.forgotten() };
        if is_refused {
            self.store.drain(queue, |entry| account(entry, &mut self.report).map(drop))?;
        } else {
            let mut handover = Handover::open(self.sink, &mut self.report, commit, &traced)?;
            let unread = (self.has_stack && !is_inexact).then(|| queue.split_off_rest());
            self.store.drain(queue, |entry| handover.entry(entry))?;
            for (_, range) in self.recent.extract_if(.., |(writer, _)| writer.xid == xid) {
                Entry::all(&packed[range]).try_for_each(|entry| handover.entry(entry))?;
            }
            unread.map_or(Ok(()), |unread| handover.blocks(self.store.blocks(unread)))?;
            handover.close(doubt)?;
        }
        if let Some(doubt) = doubt {
            self.report.warn(doubt, "", commit.lsn);
        }
        self.sink.invalidate(&traced.at_end);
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
