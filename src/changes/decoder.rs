//! The parallel stage: turns a stretch of WAL into finished lines, sorted by nothing but LSN.
//!
//! It models PostgreSQL's `decode.c`, and goes on to do the output plugin's work as well. Two
//! kinds of row are passed on unformatted: one whose TOAST chunks may be in an earlier batch, and
//! those that would make this batch too large, since a compressed value can grow a hundredfold.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Options;
use super::entry::{Entries, Kind};
use super::filter::Operation;
use super::format::RowWriter;
use super::output::Commit;
use super::row::{Change, OwnedChange};
use super::schema::{Cache, Schemas};
use super::store::BLOCK_LEN;
use super::table::{Table, Target};
use super::toast::Chunks;
use crate::catalog::Moment;
use crate::pg::tuple::Tuple;
use crate::pg::{FileNode, Layout, Lsn, Malformed, Xid};
use crate::rmgr::heap::{Heap, NewRow, Truncate};
use crate::rmgr::heap2::{Heap2, MultiInsert};
use crate::rmgr::message::Message;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

/// What the ordered stage must do, in LSN order. A range is of [`Batch::packed`].
pub(super) enum Event {
    Entries(Xid, Range<usize>),
    /// A row to format, with the chunks that this batch had for it.
    Row(Xid, Box<(Arc<Table>, OwnedChange, Chunks)>),
    /// The transaction's next row is a speculative insert, which counts only if it is confirmed.
    Speculate(Xid),
    Confirm(Xid),
    Retract(Xid),
    /// A row that is not output has used up the transaction's chunks.
    ForgetChunks(Xid),
    /// The entries of a message outside any transaction.
    Message(Range<usize>),
    /// The commit of a transaction that the filters admit, and its subtransactions.
    Deliver(Commit, Box<[Xid]>),
    /// An abort, or any other commit.
    Discard(Xid, Box<[Xid]>),
    Prepare(Box<Prepared>),
    Landmark(Box<Landmark>),
    /// A commit in the range asked for, written below `wal_level = logical`.
    NotLogical(Lsn),
    /// A catalog change of the kind that only `logical` logs.
    Logical,
}

pub(super) struct Batch {
    pub(super) events: Vec<Event>,
    pub(super) packed: Vec<u8>,
    /// The chunks whose row has not come yet.
    pub(super) chunks: FxHashMap<Xid, Chunks>,
    /// Transactions known to have no chunks waiting in an earlier batch. An update logs a row lock
    /// before it writes or keeps any TOASTed value, and that record is the proof.
    settled: FxHashSet<Xid>,
    targets: Cache,
    writer: RowWriter,
}

pub(super) struct Decoder<'a> {
    pub(super) options: &'a Options,
    pub(super) layout: &'static Layout,
    pub(super) schemas: &'a Schemas<'a>,
    /// A batch with more text than this formats no more rows.
    pub(super) text_limit: usize,
    pub(super) spares: Spares<u8>,
}

impl Reducer for Decoder<'_> {
    type Batch = Batch;

    fn begin(&self) -> Batch {
        Batch {
            events: Vec::new(),
            packed: self.spares.take(),
            chunks: FxHashMap::default(),
            settled: FxHashSet::default(),
            targets: Cache::default(),
            writer: RowWriter::new(self.options.format, self.layout),
        }
    }

    #[inline]
    fn visit(&self, batch: &mut Batch, record: &Record<'_>) -> Result<(), Malformed> {
        let at = Moment { lsn: record.lsn(), xid: record.xid() };
        let is_wanted = !self.options.filter.only_local || record.origin().is_none();
        match record.rmgr() {
            RmgrId::HEAP if is_wanted => self.heap(batch, at, Heap::parse(record)?),
            RmgrId::HEAP2 if is_wanted => match Heap2::parse(record)? {
                Heap2::MultiInsert(insert) => self.multi_insert(batch, at, &insert),
                Heap2::NewCid(_) if !matches!(batch.events.last(), Some(Event::Logical)) => {
                    batch.events.push(Event::Logical);
                    Ok(())
                }
                _ => Ok(()),
            },
            RmgrId::MESSAGE if is_wanted => {
                self.message(batch, at, &Message::parse(record)?);
                Ok(())
            }
            RmgrId::XACT => {
                self.outcome(batch, record, Xact::parse(record)?, is_wanted);
                Ok(())
            }
            _ => {
                batch.events.extend(Landmark::of(record)?.map(Box::new).map(Event::Landmark));
                Ok(())
            }
        }
    }

    fn finish(&self, batch: &mut Batch) {
        batch.targets = Cache::default();
        batch.writer = RowWriter::new(self.options.format, self.layout);
    }
}

impl Decoder<'_> {
    /// Takes back a batch's `packed`, unless some huge row has blown it up.
    pub(super) fn recycle(&self, packed: Vec<u8>) {
        if packed.capacity() <= self.text_limit {
            self.spares.give_back(packed);
        }
    }

    fn outcome(&self, batch: &mut Batch, record: &Record<'_>, xact: Xact<'_>, is_wanted: bool) {
        let (lsn, end, filter) = (record.lsn(), record.end(), &self.options.filter);
        let (ending, is_wanted) = match xact {
            Xact::Commit(commit) => (commit, is_wanted),
            Xact::Abort(abort) => (abort, false),
            Xact::Prepare(prepare) => {
                return batch.events.push(Event::Prepare(Box::new(Prepared::new(lsn, &prepare))));
            }
            Xact::Assignment { .. } | Xact::Invalidations(_) => return,
        };
        let Completion { xid, time, subxids, database, .. } = ending;
        if !batch.chunks.is_empty() {
            subxids.iter().chain([xid]).for_each(|xid| drop(batch.chunks.remove(&xid)));
        }
        let commit = Commit { xid, lsn, end, time, database: database.unwrap_or_default() };
        batch.events.push(if !is_wanted || !filter.admits(&commit, subxids.iter()) {
            Event::Discard(xid, subxids.iter().collect())
        } else if database.is_none() {
            // At `logical` every commit names its database; below it, only one that ran DDL does.
            Event::NotLogical(lsn)
        } else {
            Event::Deliver(commit, subxids.iter().collect())
        });
    }

    fn heap(&self, batch: &mut Batch, at: Moment, heap: Heap<'_>) -> Result<(), Malformed> {
        match heap {
            Heap::Insert(insert) => {
                if insert.flags.is_speculative() {
                    batch.events.push(Event::Speculate(at.xid));
                }
                match insert.tuple.filter(|_| insert.flags.contains_new_tuple()) {
                    Some(tuple) => return self.row(batch, at, insert.file, Change::insert(tuple)),
                    None => self.unlogged_row(batch, at, insert.file),
                }
            }
            Heap::Update(update) => match update.new_row {
                NewRow::Whole(new) if update.flags.contains_new_tuple() => {
                    let change = Change {
                        operation: Operation::Update,
                        old: update.old_row,
                        new: Some(new),
                    };
                    return self.row(batch, at, update.file, change);
                }
                _ => self.unlogged_row(batch, at, update.file),
            },
            Heap::Delete(delete) if delete.flags.is_super() => {
                batch.events.push(Event::Retract(at.xid));
            }
            Heap::Delete(delete) => {
                let change =
                    Change { operation: Operation::Delete, old: delete.old_row, new: None };
                return self.row(batch, at, delete.file, change);
            }
            Heap::Confirm(_) => batch.events.push(Event::Confirm(at.xid)),
            Heap::Truncate(truncate) => self.truncate(batch, at, &truncate),
            Heap::Lock(_) => {
                batch.settled.insert(at.xid);
            }
            Heap::Inplace(_) => {}
        }
        Ok(())
    }

    fn multi_insert(
        &self,
        batch: &mut Batch,
        at: Moment,
        insert: &MultiInsert<'_>,
    ) -> Result<(), Malformed> {
        match insert.rows().filter(|_| insert.flags.contains_new_tuple()) {
            Some(mut rows) => {
                rows.try_for_each(|row| self.row(batch, at, insert.file, Change::insert(row?.1)))
            }
            None => {
                self.unlogged_row(batch, at, insert.file);
                Ok(())
            }
        }
    }

    #[inline]
    fn row(
        &self,
        batch: &mut Batch,
        at: Moment,
        file: FileNode,
        change: Change<'_>,
    ) -> Result<(), Malformed> {
        let is_wanted = self.options.filter.operations.contains(change.operation);
        let start = batch.packed.len();
        let mut entries = Entries { lsn: at.lsn, packed: &mut batch.packed };
        let with_pointers = change.new.filter(|tuple| tuple.has_toast_pointers());
        match self.schemas.of_file(file, at, &mut batch.targets) {
            Target::Chunks => {
                let add = |tuple: Tuple<'_>| batch.chunks.entry(at.xid).or_default().add(tuple);
                return change.new.map_or(Ok(()), add);
            }
            Target::Table(table) if table.operations.contains(change.operation) => {
                let mut chunks =
                    with_pointers.and_then(|_| batch.chunks.remove(&at.xid)).unwrap_or_default();
                let may_lack_chunks = with_pointers.is_some_and(|tuple| {
                    !batch.settled.contains(&at.xid) && !chunks.has_all_for(table, tuple)
                });
                if may_lack_chunks || start > self.text_limit {
                    let row = (Arc::clone(table), OwnedChange::new(at.lsn, change), chunks);
                    batch.events.push(Event::Row(at.xid, Box::new(row)));
                    return Ok(());
                }
                batch.writer.write(table, change, &mut chunks, &mut entries);
                if !chunks.is_empty() {
                    batch.chunks.insert(at.xid, chunks);
                }
            }
            target => {
                if let Target::Unknown(reason) = target
                    && is_wanted
                {
                    self.options.format.raw_change(reason, change, &mut entries);
                }
                if with_pointers.is_some() {
                    batch.chunks.remove(&at.xid);
                    batch.events.push(Event::ForgetChunks(at.xid));
                }
            }
        }
        batch.add_entries(at.xid, start);
        Ok(())
    }

    /// A row logged without its tuple is a catalog's or a rewrite's, or else below `logical`.
    fn unlogged_row(&self, batch: &mut Batch, at: Moment, file: FileNode) {
        if let Target::Table(_) = self.schemas.of_file(file, at, &mut batch.targets) {
            batch.write(at, |entries| entries.push(Kind::NotLogical, |_| {}));
        }
    }

    fn truncate(&self, batch: &mut Batch, at: Moment, truncate: &Truncate<'_>) {
        if !self.options.filter.operations.contains(Operation::Truncate) {
            return;
        }
        let format = self.options.format;
        batch.write(at, |entries| {
            let mut tables = Vec::new();
            for oid in truncate.relations.iter() {
                match self.schemas.of_truncated(truncate.database, oid, at) {
                    Target::Table(table) if table.operations.contains(Operation::Truncate) => {
                        table.warn_if_unsure(Operation::Truncate, entries);
                        tables.push(table);
                    }
                    Target::Unknown(reason) => {
                        let change =
                            Change { operation: Operation::Truncate, old: None, new: None };
                        format.raw_change(&reason, change, entries);
                    }
                    _ => {}
                }
            }
            if !tables.is_empty() {
                format.truncate(&tables, truncate, entries);
            }
        });
    }

    fn message(&self, batch: &mut Batch, at: Moment, message: &Message<'_>) {
        let Options { format, filter, .. } = self.options;
        if !filter.operations.contains(Operation::Message) || !self.schemas.covers(message.database)
        {
            return;
        }
        let encoding = self.schemas.encoding(message.database, at);
        if message.transactional {
            batch.write(at, |entries| format.message(message, encoding, entries));
        } else if filter.commits.contains(&at.lsn) && filter.xids.is_empty() {
            let start = batch.packed.len();
            format.message(
                message,
                encoding,
                &mut Entries { lsn: at.lsn, packed: &mut batch.packed },
            );
            batch.events.push(Event::Message(start..batch.packed.len()));
        }
    }
}

impl Batch {
    fn write(&mut self, at: Moment, write: impl FnOnce(&mut Entries<'_>)) {
        let start = self.packed.len();
        write(&mut Entries { lsn: at.lsn, packed: &mut self.packed });
        self.add_entries(at.xid, start);
    }

    /// Gives the entries from `start` on to a transaction, joining them to its last if it can.
    #[inline]
    fn add_entries(&mut self, xid: Xid, start: usize) {
        let end = self.packed.len();
        match self.events.last_mut() {
            _ if start == end => {}
            Some(Event::Entries(last, range)) if *last == xid && end - range.start <= BLOCK_LEN => {
                range.end = end;
            }
            _ => self.events.push(Event::Entries(xid, start..end)),
        }
    }
}
