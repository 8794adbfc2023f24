//! Turns a stretch of WAL into encoded rows, sorted by nothing but LSN.
//!
//! It models PostgreSQL's `decode.c`, and goes on to do the output plugin's work as well. Two
//! kinds of row are passed on as they are: one whose TOAST chunks may be in an earlier batch, and
//! those that would make this batch too large, since a compressed value can grow a hundredfold.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::batch::{Batch, BatchEvent, DeferredRow};
use super::tables::{TableCache, WorkerCache};
use super::trace::Tracer;
use super::tuple::{ChangePrinter, RowBuffers, warn_if_unsure};
use crate::catalog::Moment;
use crate::changes::filter::Filter;
use crate::changes::format::entry::{Entries, EntryKind};
use crate::changes::model::change::{Change, OwnedChange};
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::transaction::{CommittedXact, Replicated};
use crate::changes::schema::lookup::{Found, Schemas};
use crate::pg::tuple::Tuple;
use crate::pg::{FileNode, Malformed, Oid, Xid};
use crate::rmgr::heap::{Heap, NewRow, Truncate};
use crate::rmgr::heap2::{Heap2, MultiInsert};
use crate::rmgr::message::Message;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

pub(crate) struct ChangeDecoder<'a> {
    pub(crate) filter: &'a Filter,
    pub(crate) schemas: &'a Schemas<'a>,
    pub(crate) tables: TableCache<'a>,
    pub(crate) printer: ChangePrinter<'a>,
    /// The database of the slot whose reorder buffer is to be traced, if any.
    pub(crate) traced: Option<Oid>,
    /// A batch with more output than this encodes no more rows.
    pub(crate) output_limit: usize,
    pub(crate) spares: Spares<u8>,
}

/// A batch, and what its worker keeps while it fills it.
#[derive(Default)]
pub(crate) struct Work {
    pub(crate) batch: Batch,
    /// Transactions known to have no chunks waiting in an earlier batch. An update logs a row lock
    /// before it writes or keeps any TOASTed value, and that record is the proof.
    without_earlier_chunks: FxHashSet<Xid>,
    cache: WorkerCache,
    rows: RowBuffers,
    tracer: Option<Tracer>,
}

impl Reducer for ChangeDecoder<'_> {
    type Batch = Work;

    fn begin(&self) -> Work {
        Work {
            batch: Batch { packed: self.spares.take(), ..Batch::default() },
            tracer: self.traced.map(|database| Tracer::new(database, self.filter.only_local)),
            ..Work::default()
        }
    }

    #[inline]
    fn visit(&self, work: &mut Work, record: &Record<'_>) -> Result<(), Malformed> {
        let events = &mut work.batch.events;
        if let Some(tracer) = &mut work.tracer {
            tracer.visit(record, |trace| events.push(BatchEvent::Trace(trace)))?;
        }
        let at = Moment { lsn: record.lsn(), xid: record.xid() };
        let is_wanted = !self.filter.only_local || record.origin().is_none();
        match record.rmgr() {
            RmgrId::HEAP if is_wanted => self.heap(work, at, Heap::parse(record)?)?,
            RmgrId::HEAP2 if is_wanted => match Heap2::parse(record)? {
                Heap2::MultiInsert(insert) => self.multi_insert(work, at, &insert)?,
                Heap2::NewCid(_) if !matches!(events.last(), Some(BatchEvent::Logical)) => {
                    events.push(BatchEvent::Logical);
                }
                _ => {}
            },
            RmgrId::MESSAGE if is_wanted => {
                self.message(&mut work.batch, record, &Message::parse(record)?);
            }
            RmgrId::XACT => self.outcome(&mut work.batch, record, Xact::parse(record)?, is_wanted),
            _ => events.extend(Landmark::of(record)?.map(Box::new).map(BatchEvent::Landmark)),
        }
        work.batch.end = record.end();
        Ok(())
    }

    /// Frees the rest in the thread that made it.
    fn finish(&self, work: &mut Work) {
        *work = Work { batch: std::mem::take(&mut work.batch), ..Work::default() };
    }
}

impl ChangeDecoder<'_> {
    /// Takes back a batch's `packed`, unless some huge row has blown it up.
    pub(crate) fn recycle(&self, packed: Vec<u8>) {
        if packed.capacity() <= self.output_limit {
            self.spares.give_back(packed);
        }
    }

    fn outcome(&self, batch: &mut Batch, record: &Record<'_>, xact: Xact<'_>, is_wanted: bool) {
        let (lsn, end) = (record.lsn(), record.end());
        let Completion { xid, time, subxids, database, origin, .. } = match xact {
            Xact::Commit(ending) | Xact::Abort(ending) => ending,
            Xact::Prepare(prepare) => {
                return batch
                    .events
                    .push(BatchEvent::Prepare(Box::new(Prepared::new(lsn, &prepare))));
            }
            Xact::Assignment { .. } | Xact::Invalidations(_) => return,
        };
        if !batch.chunks.is_empty() {
            subxids.iter().chain([xid]).for_each(|xid| drop(batch.chunks.remove(&xid)));
        }
        let subxids: Box<[Xid]> = subxids.iter().collect();
        batch.events.push(match database {
            _ if matches!(xact, Xact::Abort(_)) => BatchEvent::Abort(xid, subxids),
            _ if !is_wanted || !self.filter.admits(lsn, xid, &subxids) => {
                BatchEvent::Skip(xid, subxids, lsn)
            }
            // At `logical` every commit names its database; below it, only one that ran DDL does.
            None => BatchEvent::NotLogical(lsn),
            Some(database) => {
                let origin = record.origin().zip(origin);
                let origin = origin.map(|(id, commit)| Box::new(Replicated { id, commit }));
                BatchEvent::Deliver(
                    CommittedXact { xid, lsn, end, time, database, origin },
                    subxids,
                )
            }
        });
    }

    fn heap(&self, work: &mut Work, at: Moment, heap: Heap<'_>) -> Result<(), Malformed> {
        let events = &mut work.batch.events;
        match heap {
            Heap::Insert(insert) => {
                if insert.flags.is_speculative() {
                    events.push(BatchEvent::Speculate(at.xid));
                }
                match insert.tuple.filter(|_| insert.flags.contains_new_tuple()) {
                    Some(tuple) => return self.row(work, at, insert.file, Change::insert(tuple)),
                    None => self.row_without_tuple(work, at, insert.file),
                }
            }
            Heap::Update(update) => match update.new_row {
                NewRow::Whole(new) if update.flags.contains_new_tuple() => {
                    let (old, new) = (update.old_row, Some(new));
                    let change = Change { operation: ChangeKind::Update, old, new };
                    return self.row(work, at, update.file, change);
                }
                _ => self.row_without_tuple(work, at, update.file),
            },
            Heap::Delete(delete) if delete.flags.is_super() => {
                events.push(BatchEvent::Retract(at.xid))
            }
            Heap::Delete(delete) => {
                let change =
                    Change { operation: ChangeKind::Delete, old: delete.old_row, new: None };
                return self.row(work, at, delete.file, change);
            }
            Heap::Confirm(_) => events.push(BatchEvent::Confirm(at.xid)),
            Heap::Truncate(truncate) => self.truncate(&mut work.batch, at, &truncate),
            Heap::Lock(_) => drop(work.without_earlier_chunks.insert(at.xid)),
            Heap::Inplace(_) => {}
        }
        Ok(())
    }

    fn multi_insert(
        &self,
        work: &mut Work,
        at: Moment,
        insert: &MultiInsert<'_>,
    ) -> Result<(), Malformed> {
        match insert.rows().filter(|_| insert.flags.contains_new_tuple()) {
            Some(mut rows) => {
                rows.try_for_each(|row| self.row(work, at, insert.file, Change::insert(row?.1)))
            }
            None => {
                self.row_without_tuple(work, at, insert.file);
                Ok(())
            }
        }
    }

    #[inline]
    fn row(
        &self,
        work: &mut Work,
        at: Moment,
        file: FileNode,
        change: Change<'_>,
    ) -> Result<(), Malformed> {
        let Work { batch, without_earlier_chunks, cache, rows, .. } = work;
        let is_wanted = self.filter.operations.has(change.operation);
        let start = batch.packed.len();
        let mut entries = Entries { lsn: at.lsn, packed: &mut batch.packed };
        let with_pointers = change.new.filter(|tuple| tuple.has_toast_pointers());
        match self.tables.of_file(file, at, cache) {
            Found::Toast => {
                let add = |tuple: Tuple<'_>| batch.chunks.entry(at.xid).or_default().add(tuple);
                return change.new.map_or(Ok(()), add);
            }
            Found::Table(target)
                if target.reads(change.operation)
                    && (is_wanted
                        || self.printer.wanted.may_become(&target.table, change.operation)) =>
            {
                let mut chunks =
                    with_pointers.and_then(|_| batch.chunks.remove(&at.xid)).unwrap_or_default();
                let may_lack_chunks = with_pointers.is_some_and(|tuple| {
                    !without_earlier_chunks.contains(&at.xid)
                        && !chunks.has_all_for(&target.table, tuple)
                });
                if may_lack_chunks || start > self.output_limit {
                    let (target, change) = (Arc::clone(target), OwnedChange::new(change));
                    let row = DeferredRow { lsn: at.lsn, target, change, chunks };
                    batch.events.push(BatchEvent::Row(at.xid, Box::new(row)));
                    return Ok(());
                }
                self.printer.write(target, at.xid, change, &mut chunks, rows, &mut entries);
                if !chunks.is_empty() {
                    batch.chunks.insert(at.xid, chunks);
                }
            }
            found => {
                if let Found::Unknown(reason) | Found::Refused(reason) = found
                    && is_wanted
                {
                    self.printer.write_undecoded(reason, change, &mut entries);
                }
                if with_pointers.is_some() {
                    batch.chunks.remove(&at.xid);
                    batch.events.push(BatchEvent::ForgetChunks(at.xid));
                }
            }
        }
        batch.add_entries(at.xid, start);
        Ok(())
    }

    /// Such a row is a catalog's or a rewrite's, or else was written below `logical`.
    fn row_without_tuple(&self, work: &mut Work, at: Moment, file: FileNode) {
        if let Found::Table(_) = self.tables.of_file(file, at, &mut work.cache) {
            work.batch.write(at.xid, at.lsn, |entries| entries.push(EntryKind::NotLogical, |_| {}));
        }
    }

    fn truncate(&self, batch: &mut Batch, at: Moment, truncate: &Truncate<'_>) {
        let operation = ChangeKind::Truncate;
        if !self.filter.operations.has(operation) {
            return;
        }
        batch.write(at.xid, at.lsn, |entries| {
            let mut tables = Vec::new();
            for oid in truncate.relations.iter() {
                match self.schemas.of_oid(truncate.database, oid, at) {
                    Found::Table(table) if table.operations.has(operation) => {
                        warn_if_unsure(&table, entries);
                        tables.push(table);
                    }
                    Found::Unknown(reason) | Found::Refused(reason) => {
                        let change = Change { operation, old: None, new: None };
                        self.printer.write_undecoded(&reason, change, entries);
                    }
                    _ => {}
                }
            }
            if !tables.is_empty() {
                self.printer.encoder.truncate(&tables, truncate, entries);
            }
        });
    }

    fn message(&self, batch: &mut Batch, record: &Record<'_>, message: &Message<'_>) {
        let (filter, lsn) = (self.filter, record.lsn());
        if !filter.operations.has(ChangeKind::Message) || !self.schemas.covers(message.database) {
            return;
        }
        let encoding = self.schemas.history.encoding(message.database, lsn);
        let write = |entries: &mut Entries<'_>| {
            self.printer.encoder.message(message, record.end(), encoding, entries);
        };
        if message.transactional {
            batch.write(record.xid(), lsn, write);
        } else if filter.commits.contains(&lsn) && filter.xids.is_empty() {
            let start = batch.packed.len();
            write(&mut Entries { lsn, packed: &mut batch.packed });
            batch.events.push(BatchEvent::Message(start..batch.packed.len()));
        }
    }
}
