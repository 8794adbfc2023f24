//! Turns a stretch of WAL into encoded rows, sorted by nothing but LSN.
//!
//! It models PostgreSQL's `decode.c`, and goes on to do the output plugin's work as well.

use super::batch::{Batch, BatchEvent, WritingXact};
use super::chooser::Chooser;
use super::rows::{RowDecoder, RowWork};
use super::trace::Tracer;
use super::truncate::write_truncate;
use crate::catalog::Moment;
use crate::changes::format::entry::Entries;
use crate::changes::model::change::LoggedRow;
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::transaction::{CommittedXact, Replicated};
use crate::changes::old_rows::complete::ImageBuffer;
use crate::changes::old_rows::finder::Finder;
use crate::changes::schema::below_logical::Truncations;
use crate::pg::{Malformed, Oid, Xid};
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::{Heap2, MultiInsert};
use crate::rmgr::message::Message;
use crate::rmgr::smgr::Smgr;
use crate::rmgr::xact::{Completion, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

pub(crate) struct ChangeDecoder<'a> {
    chooser: &'a Chooser<'a>,
    rows: RowDecoder<'a>,
    /// `None` if only `logical` will do, or no TRUNCATE is wanted.
    truncations: Option<Truncations<'a>>,
    /// The database of the slot whose reorder buffer is to be traced, if any.
    traced: Option<Oid>,
    spares: Spares<u8>,
}

/// A batch, and what its worker keeps while it fills it.
#[derive(Default)]
pub(crate) struct Work {
    rows: RowWork,
    image: ImageBuffer,
    tracer: Option<Tracer>,
}

impl Work {
    pub(crate) fn batch(&mut self) -> &mut Batch {
        &mut self.rows.output.batch
    }

    fn of(batch: Batch) -> Self {
        let mut work = Self::default();
        *work.batch() = batch;
        work
    }
}

impl Reducer for ChangeDecoder<'_> {
    type Batch = Work;

    fn begin(&self) -> Work {
        let only_local = self.chooser.filter.only_local;
        let tracer = self.traced.map(|database| Tracer::new(database, only_local));
        Work { tracer, ..Work::of(Batch { packed: self.spares.take(), ..Batch::default() }) }
    }

    #[inline]
    fn visit(&self, work: &mut Work, record: &Record<'_>) -> Result<(), Malformed> {
        let events = &mut work.rows.output.batch.events;
        if let Some(tracer) = &mut work.tracer {
            tracer.visit(record, |trace| events.push(BatchEvent::Trace(trace)))?;
        }
        let is_wanted = self.chooser.admits(record);
        match record.rmgr() {
            RmgrId::HEAP if is_wanted => self.heap(work, record, Heap::parse(record)?)?,
            RmgrId::HEAP2 if is_wanted => match Heap2::parse(record)? {
                Heap2::MultiInsert(insert) => self.multi_insert(work, record, &insert)?,
                Heap2::NewCid(_) if !matches!(events.last(), Some(BatchEvent::Logical)) => {
                    events.push(BatchEvent::Logical);
                }
                _ => {}
            },
            RmgrId::SMGR if is_wanted => {
                if let Some(truncations) = &self.truncations
                    && let Smgr::Truncate { file, blocks_kept: 0, .. } = Smgr::parse(record)?
                {
                    let truncation = truncations.by_emptying(file, moment(record));
                    events.extend(truncation.map(BatchEvent::Truncation));
                }
            }
            RmgrId::MESSAGE if is_wanted => {
                self.message(work.batch(), record, &Message::parse(record)?);
            }
            RmgrId::XACT => self.outcome(work.batch(), record, Xact::parse(record)?),
            _ => events.extend(Landmark::of(record)?.map(Box::new).map(BatchEvent::Landmark)),
        }
        work.batch().end = record.end();
        Ok(())
    }

    /// An old TOASTed value takes up no WAL, so nothing else bounds them.
    fn is_full(&self, work: &Work) -> bool {
        work.rows.output.fetched_len > self.rows.output_limit / 8
    }

    /// Frees the rest in the thread that made it.
    fn finish(&self, work: &mut Work) {
        *work = Work::of(std::mem::take(work.batch()));
    }
}

impl<'a> ChangeDecoder<'a> {
    /// Without a `finder`, the WAL must be `logical`. A batch with more output than `output_limit`
    /// encodes no more rows.
    pub(crate) fn new(
        chooser: &'a Chooser<'a>,
        finder: Option<&'a Finder<'a>>,
        traced: Option<Oid>,
        output_limit: usize,
    ) -> Self {
        let has_truncates = finder.is_some() && chooser.filter.operations.has(ChangeKind::Truncate);
        Self {
            chooser,
            rows: RowDecoder { chooser, finder, output_limit },
            truncations: has_truncates.then(|| Truncations::new(chooser.schemas.history)),
            traced,
            spares: Spares::default(),
        }
    }

    /// Takes back a batch's `packed`, unless some huge row has blown it up.
    pub(crate) fn recycle(&self, packed: Vec<u8>) {
        if packed.capacity() <= self.rows.output_limit {
            self.spares.give_back(packed);
        }
    }

    fn outcome(&self, batch: &mut Batch, record: &Record<'_>, xact: Xact<'_>) {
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
        let is_wanted =
            self.chooser.has_origin(record) && self.chooser.filter.admits(lsn, xid, &subxids);
        batch.events.push(match database {
            _ if matches!(xact, Xact::Abort(_)) => BatchEvent::Abort(xid, subxids),
            _ if !is_wanted => BatchEvent::Skip(xid, subxids, lsn),
            // At `logical` every commit names its database; below it, only one that ran DDL does.
            None if self.rows.finder.is_none() => BatchEvent::NotLogical(lsn),
            _ => {
                let origin = record.origin().zip(origin);
                let origin = origin.map(|(id, commit)| Box::new(Replicated { id, commit }));
                let database = database.unwrap_or(Oid::INVALID);
                BatchEvent::Deliver(
                    CommittedXact { xid, lsn, end, time, database, origin },
                    subxids,
                )
            }
        });
    }

    #[inline]
    fn heap(&self, work: &mut Work, record: &Record<'_>, heap: Heap<'_>) -> Result<(), Malformed> {
        let (at, output) = (moment(record), &mut work.rows.output);
        let events = &mut output.batch.events;
        match heap {
            Heap::Insert(insert) if insert.flags.is_speculative() => {
                events.push(BatchEvent::Speculate(at.xid));
            }
            Heap::Update(update) if !update.flags.contains_new_tuple() => {
                let truncation = self.truncations.as_ref().and_then(|all| all.by_update(at));
                events.extend(truncation.map(BatchEvent::Truncation));
            }
            Heap::Delete(delete) if delete.flags.is_super() => {
                events.push(BatchEvent::Retract(at.xid));
            }
            Heap::Confirm(_) => events.push(BatchEvent::Confirm(at.xid)),
            Heap::Truncate(truncate)
                if self.chooser.filter.operations.has(ChangeKind::Truncate) =>
            {
                let Chooser { schemas, printer, .. } = self.chooser;
                let relations = truncate.relations.iter().map(|oid| (oid, at));
                let writer = WritingXact { xid: at.xid, database: truncate.database };
                output.batch.write(writer, at.lsn, |entries| {
                    write_truncate(schemas, printer, &truncate, relations, entries);
                });
            }
            Heap::Lock(_) => drop(output.without_earlier_chunks.insert(at.xid)),
            _ => {}
        }
        LoggedRow::of(heap).map_or(Ok(()), |row| self.rows.decode(&mut work.rows, record, &row))
    }

    fn multi_insert(
        &self,
        Work { rows: work, image, .. }: &mut Work,
        record: &Record<'_>,
        insert: &MultiInsert<'_>,
    ) -> Result<(), Malformed> {
        let is_logical = insert.flags.contains_new_tuple();
        let row = |tid, tuple| LoggedRow::insert(insert.file, tid, tuple, is_logical);
        if let Some(mut rows) = insert.rows() {
            return rows.try_for_each(|logged| {
                let (tid, tuple) = logged?;
                self.rows.decode(work, record, &row(tid, Some(tuple)))
            });
        }
        let Some(first) = insert.tids().next().map(|tid| row(tid, None)) else { return Ok(()) };
        if !self.rows.is_read(work, moment(record), &first) {
            return self.rows.decode(work, record, &first);
        }
        let page = image.restore(record)?;
        let mut tids = insert.tids();
        tids.try_for_each(|tid| self.rows.decode(work, record, &row(tid, Some(page.row(tid)?))))
    }

    fn message(&self, batch: &mut Batch, record: &Record<'_>, message: &Message<'_>) {
        let (Chooser { filter, schemas, printer, .. }, lsn) = (self.chooser, record.lsn());
        if !filter.operations.has(ChangeKind::Message) || !schemas.covers(message.database) {
            return;
        }
        let encoding = schemas.history.encoding(message.database, lsn);
        let write = |entries: &mut Entries<'_>| {
            printer.encoder.message(message, record.end(), encoding, entries);
        };
        if message.transactional {
            batch.write(WritingXact { xid: record.xid(), database: message.database }, lsn, write);
        } else if filter.commits.contains(&lsn) && filter.xids.is_empty() {
            let start = batch.packed.len();
            write(&mut Entries { lsn, packed: &mut batch.packed });
            batch.events.push(BatchEvent::Message(start..batch.packed.len()));
        }
    }
}

#[inline]
fn moment(record: &Record<'_>) -> Moment {
    Moment { lsn: record.lsn(), xid: record.xid() }
}
