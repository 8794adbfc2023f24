//! A worker's way from one logged row to its entries.
//!
//! Two kinds of row are passed on as they are: one whose TOAST chunks may be in an earlier batch, and
//! those that would make this batch too large, since a compressed value can grow a hundredfold.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::batch::{Batch, BatchEvent, DeferredRow, WritingXact};
use super::chooser::Chooser;
use super::tables::{EncodedTable, WorkerCache};
use super::tuple::RowBuffers;
use crate::catalog::Moment;
use crate::changes::format::entry::{Entries, EntryKind};
use crate::changes::model::change::{Change, LoggedRow, OwnedChange};
use crate::changes::model::table::{Column, Table};
use crate::changes::old_rows::complete::{NewBuffers, shape};
use crate::changes::old_rows::finder::{Cursors, Finder};
use crate::changes::schema::lookup::RelationUse;
use crate::pg::{Malformed, Xid};
use crate::rmgr::heap::OldRow;
use crate::wal::Record;

const LACKS_PAGE: &str = "the WAL lacks an image of an old row's page; add WAL from the checkpoint \
    before it or, if full_page_writes was off, give a base backup from before it as --pgdata";
const LACKS_CHUNKS: &str = "the WAL lacks the chunks of an old TOASTed value; give the data \
    directory or a base backup as --pgdata, with the WAL between it and the change";

pub(super) struct RowDecoder<'a> {
    pub(super) chooser: &'a Chooser<'a>,
    /// `None` if only what `wal_level = logical` logs will do.
    pub(super) finder: Option<&'a Finder<'a>>,
    /// A batch with more output than this encodes no more rows.
    pub(super) output_limit: usize,
}

/// A batch, and what its worker keeps while it fills it.
#[derive(Default)]
pub(crate) struct RowWork {
    pub(crate) output: DecodeOutput,
    cache: WorkerCache,
    cursors: Cursors,
    new: NewBuffers,
    shaped: Vec<u8>,
}

#[derive(Default)]
pub(crate) struct DecodeOutput {
    pub(crate) batch: Batch,
    /// Transactions known to have no chunks waiting in an earlier batch. An update logs a row lock
    /// before it writes or keeps any TOASTed value, and that record is the proof.
    pub(super) without_earlier_chunks: FxHashSet<Xid>,
    /// The size of the old TOASTed values that were brought in.
    pub(super) fetched_len: usize,
    rows: RowBuffers,
}

impl RowDecoder<'_> {
    /// Whether rows like this one are read at all, if only as TOAST chunks.
    pub(super) fn is_read(&self, work: &mut RowWork, at: Moment, row: &LoggedRow<'_>) -> bool {
        !matches!(self.chooser.tables.of_file(row.file, at, &mut work.cache), RelationUse::Ignored)
    }

    #[inline]
    pub(super) fn decode(
        &self,
        work: &mut RowWork,
        record: &Record<'_>,
        row: &LoggedRow<'_>,
    ) -> Result<(), Malformed> {
        let RowWork { output, cache, cursors, new, shaped } = work;
        let at = Moment { lsn: record.lsn(), xid: record.xid() };
        let writer = WritingXact { xid: at.xid, database: row.file.database };
        let found = self.chooser.tables.of_file(row.file, at, cache);
        // At `logical`, such a row is a catalog's or a rewrite's.
        let is_unmarked = !row.is_logical && row.new.is_some();
        match (found, self.finder) {
            (RelationUse::Table(_), None) if is_unmarked => {
                output.batch.write(writer, at.lsn, |out| out.push(EntryKind::NotLogical, |_| {}));
            }
            (_, None) if is_unmarked => {}
            (RelationUse::Toast, _) => {
                if let Some(chunk) = new.version(record, row, None)? {
                    output.batch.chunks.entry(at.xid).or_default().add(chunk)?;
                }
            }
            (RelationUse::Table(target), finder) if self.chooser.reads(target, row.operation) => {
                let table = &target.table;
                let finder = finder.filter(|finder| finder.wanted.detail.needs_old(row, table));
                let old = finder.and_then(|finder| finder.version(row, at.lsn, cursors));
                let change = Change {
                    operation: row.operation,
                    old: old.map(OldRow::Full).or(row.old),
                    new: new.version(record, row, old)?,
                };
                match finder {
                    None => self.encode(output, target, at, change),
                    Some(_) if !self.chooser.may_match(table, change, at) => {
                        forget_chunks(&mut output.batch, at.xid, row);
                    }
                    Some(_) if old.is_none() || change.new.is_some() != row.new.is_some() => {
                        self.encode_without_old(output, target, at, row, change);
                    }
                    Some(finder) => {
                        let change = complete(finder, output, table, at, change, shaped);
                        self.encode(output, target, at, change);
                    }
                }
            }
            (RelationUse::Unknown(reason) | RelationUse::Refused(reason), _)
                if self.chooser.filter.operations.has(row.operation) =>
            {
                let change = Change { new: new.version(record, row, None)?, ..row.change() };
                let (start, batch) = (output.batch.packed.len(), &mut output.batch);
                let mut entries = Entries { lsn: at.lsn, packed: &mut batch.packed };
                self.chooser.printer.write_undecoded(reason, change, &mut entries);
                if is_unmarked {
                    batch.events.push(BatchEvent::UnlessLogical(writer, start..batch.packed.len()));
                } else {
                    batch.add_entries(writer, start);
                }
                forget_chunks(batch, at.xid, row);
            }
            _ => forget_chunks(&mut output.batch, at.xid, row),
        }
        Ok(())
    }

    #[inline]
    fn encode(
        &self,
        output: &mut DecodeOutput,
        target: &Arc<EncodedTable>,
        at: Moment,
        change: Change<'_>,
    ) {
        let DecodeOutput { batch, without_earlier_chunks, rows, .. } = output;
        let with_pointers = change.new.filter(|tuple| tuple.has_toast_pointers());
        let mut chunks =
            with_pointers.and_then(|_| batch.chunks.remove(&at.xid)).unwrap_or_default();
        let may_lack_chunks = with_pointers.is_some_and(|tuple| {
            !without_earlier_chunks.contains(&at.xid) && !chunks.has_all_for(&target.table, tuple)
        });
        if may_lack_chunks || batch.packed.len() > self.output_limit {
            let (target, change) = (Arc::clone(target), OwnedChange::new(change));
            let row = DeferredRow { lsn: at.lsn, target, change, chunks };
            return batch.events.push(BatchEvent::Row(at.xid, Box::new(row)));
        }
        batch.write(writer(&target.table, at), at.lsn, |entries| {
            self.chooser.printer.write(target, at.xid, change, &mut chunks, rows, entries);
        });
        if !chunks.is_empty() {
            batch.chunks.insert(at.xid, chunks);
        }
    }

    /// Below `logical` not even the key is known then, so the change cannot be given as one.
    #[cold]
    fn encode_without_old(
        &self,
        output: &mut DecodeOutput,
        target: &Arc<EncodedTable>,
        at: Moment,
        row: &LoggedRow<'_>,
        change: Change<'_>,
    ) {
        let reason = format!("{}: {LACKS_PAGE}", target.table.name());
        output.batch.write(writer(&target.table, at), at.lsn, |entries| {
            entries.warning(&reason, "");
            if !row.is_logical {
                self.chooser.printer.encoder.undecoded(&reason, change, entries);
            }
        });
        if row.is_logical {
            self.encode(output, target, at, change);
        } else {
            forget_chunks(&mut output.batch, at.xid, row);
        }
    }
}

fn writer(table: &Table, at: Moment) -> WritingXact {
    WritingXact { xid: at.xid, database: table.database }
}

#[inline]
fn complete<'b>(
    finder: &Finder<'_>,
    output: &mut DecodeOutput,
    table: &Table,
    at: Moment,
    change: Change<'b>,
    buffer: &'b mut Vec<u8>,
) -> Change<'b> {
    let fetch = |column: &Column, pointer| {
        let chunks = finder.chunks(table.database, pointer);
        output.fetched_len += chunks.as_ref().map_or(0, Vec::len);
        if chunks.is_none() && column.is_shown {
            let cause = format!("{}, column {column}: {LACKS_CHUNKS}", table.name());
            output.batch.write(writer(table, at), at.lsn, |entries| entries.warning(cause, ""));
        }
        chunks
    };
    shape(finder.wanted.detail, table, change, fetch, buffer)
}

/// A row that is not output has used up its transaction's chunks.
fn forget_chunks(batch: &mut Batch, xid: Xid, row: &LoggedRow<'_>) {
    if row.may_have_chunks() {
        batch.chunks.remove(&xid);
        batch.events.push(BatchEvent::ForgetChunks(xid));
    }
}
