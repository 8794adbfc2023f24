//! The ordered stage: keeps each transaction's lines until it ends, and delivers those that commit.
//!
//! It has the job of PostgreSQL's `reorderbuffer.c`, but what it holds is already text.

use rustc_hash::FxHashMap;

use super::Error;
use super::decoder::{Batch, Event};
use super::entry::{Entries, Entry};
use super::format::RowWriter;
use super::output::{Commit, Output};
use super::report::Report;
use super::row::OwnedChange;
use super::schema::Schemas;
use super::store::{Store, Stream};
use super::table::Table;
use super::toast::Chunks;
use crate::pg::{WalLevel, Xid};
use crate::xact::{Landmark, Tracker};

const START_IS_MISSING: &str = "a transaction that commits here may lack changes, as nothing proves \
    that it began within the WAL given; add earlier segments";

/// Which transactions are known to have begun after the scan did.
#[derive(Clone, Copy)]
pub(super) enum Whole {
    None,
    From(Xid),
    All,
}

pub(super) struct Reorder<'a> {
    schemas: &'a Schemas<'a>,
    whole: Whole,
    /// Whether a catalog change was logged as at `logical`, and the level has not fallen since.
    has_logical_ddl: bool,
    tracker: Tracker<Stream>,
    store: Store,
    /// Chunks from earlier batches whose row has not come yet.
    chunks: FxHashMap<Xid, Chunks>,
    /// The entries of inserts that wait to be confirmed.
    speculative: FxHashMap<Xid, Vec<u8>>,
    writer: RowWriter,
    output: Output<'a>,
}

impl<'a> Reorder<'a> {
    pub(super) fn new(
        schemas: &'a Schemas<'a>,
        whole: Whole,
        store: Store,
        writer: RowWriter,
        output: Output<'a>,
    ) -> Self {
        let (tracker, chunks, speculative) = Default::default();
        Self {
            schemas,
            whole,
            has_logical_ddl: false,
            tracker,
            store,
            chunks,
            speculative,
            writer,
            output,
        }
    }

    /// Returns the batch's buffer, for another batch to use.
    pub(super) fn take(&mut self, batch: Batch) -> Result<Vec<u8>, Error> {
        for event in batch.events {
            self.event(event, &batch.packed)?;
        }
        for (xid, chunks) in batch.chunks {
            self.chunks.entry(xid).or_default().absorb(chunks);
        }
        Ok(batch.packed)
    }

    #[inline]
    fn event(&mut self, event: Event, packed: &[u8]) -> Result<(), Error> {
        match event {
            Event::Entries(xid, range) => self.append(xid, &packed[range])?,
            Event::Row(xid, row) => self.format_row(xid, &row.0, &row.1, row.2)?,
            Event::Speculate(xid) => drop(self.speculative.insert(xid, Vec::new())),
            Event::Confirm(xid) => {
                let confirmed = self.speculative.remove(&xid).unwrap_or_default();
                self.append(xid, &confirmed)?;
            }
            Event::Retract(xid) => drop(self.speculative.remove(&xid)),
            Event::ForgetChunks(xid) => drop(self.chunks.remove(&xid)),
            Event::Message(range) => {
                self.output.open(None);
                Entry::all(&packed[range]).try_for_each(|entry| self.output.entry(entry))?;
            }
            Event::Deliver(commit, subxids) => self.deliver(commit, &subxids)?,
            Event::Discard(xid, subxids) => {
                let stream = self.end(xid, &subxids);
                self.store.discard(stream);
            }
            Event::Prepare(prepared) => self.tracker.prepare(*prepared),
            Event::Landmark(landmark) => self.pass(*landmark),
            Event::Logical => self.has_logical_ddl = true,
            Event::NotLogical(lsn) => return Err(Error::NotLogical(lsn)),
        }
        Ok(())
    }

    fn append(&mut self, xid: Xid, packed: &[u8]) -> Result<(), Error> {
        if let Some(unconfirmed) = self.speculative.get_mut(&xid) {
            unconfirmed.extend_from_slice(packed);
            return Ok(());
        }
        let Some(first) = Entry::first(packed) else { return Ok(()) };
        self.store.append(self.tracker.work(xid, first.lsn), packed)
    }

    fn format_row(
        &mut self,
        xid: Xid,
        table: &Table,
        change: &OwnedChange,
        later_chunks: Chunks,
    ) -> Result<(), Error> {
        let mut chunks = self.chunks.remove(&xid).unwrap_or_default();
        chunks.absorb(later_chunks);
        let mut packed = Vec::new();
        let mut entries = Entries { lsn: change.lsn, packed: &mut packed };
        self.writer.write(table, change.borrow(), &mut chunks, &mut entries);
        if !chunks.is_empty() {
            self.chunks.insert(xid, chunks);
        }
        self.append(xid, &packed)
    }

    fn end(&mut self, xid: Xid, subxids: &[Xid]) -> Stream {
        if !self.chunks.is_empty() || !self.speculative.is_empty() {
            for xid in subxids.iter().chain([&xid]) {
                self.chunks.remove(xid);
                self.speculative.remove(xid);
            }
        }
        self.tracker.finish(xid, subxids.iter().copied()).map(|open| open.work).unwrap_or_default()
    }

    fn deliver(&mut self, commit: Commit, subxids: &[Xid]) -> Result<(), Error> {
        let is_whole = match self.whole {
            Whole::None => false,
            Whole::From(first) => !commit.xid.precedes(first),
            Whole::All => true,
        };
        // Below `logical`, a TRUNCATE leaves nothing but catalog changes.
        if is_whole && !self.has_logical_ddl && self.schemas.changes_catalog(commit.xid) {
            return Err(Error::NotLogical(commit.lsn));
        }
        let stream = self.end(commit.xid, subxids);
        self.output
            .report
            .xids_not_found
            .retain(|xid| *xid != commit.xid && !subxids.contains(xid));
        self.output.open(Some(commit));
        self.store.drain(stream, |entry| self.output.entry(entry))?;
        if !is_whole && self.schemas.covers(commit.database) {
            self.output.doubt(START_IS_MISSING, commit.lsn)?;
        }
        self.output.close()
    }

    /// Learns which transactions are whole, and frees those that died in a crash.
    fn pass(&mut self, landmark: Landmark) {
        if let Landmark::Parameters { wal_level, .. } = landmark {
            self.has_logical_ddl &= wal_level == WalLevel::Logical;
        }
        self.whole = match (self.whole, landmark) {
            (Whole::None, Landmark::Running(running)) => Whole::From(running.next),
            (Whole::None, Landmark::Checkpoint { is_shutdown: true, next, .. }) => {
                Whole::From(next)
            }
            (Whole::From(first), Landmark::Running(running)) if !running.oldest.precedes(first) => {
                Whole::All
            }
            (same, _) => same,
        };
        // A transaction prepared before the scan began has nothing here that this could drop.
        let dead = match landmark.running() {
            Some(running) => self.tracker.abandon_before(running.oldest),
            None if landmark.ends_all_sessions() => self.tracker.abandon_unprepared(),
            None => Vec::new(),
        };
        for (xid, open) in dead {
            self.chunks.remove(&xid);
            self.speculative.remove(&xid);
            self.store.discard(open.work);
        }
    }

    pub(super) fn finish(self) -> Result<Report, Error> {
        self.output.finish()
    }
}
