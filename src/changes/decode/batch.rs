//! What a worker hands to the ordered stage.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::tables::EncodedTable;
use super::toast::UnclaimedChunks;
use super::trace::TracedRecord;
use crate::changes::format::entry::{BLOCK_LEN, Entries};
use crate::changes::model::change::OwnedChange;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::schema::below_logical::Truncation;
use crate::pg::{Lsn, Oid, Xid};
use crate::xact::{Landmark, Prepared};

/// What the ordered stage must do, in LSN order. A range is of [`Batch::packed`].
pub(crate) enum BatchEvent {
    Entries(WritingXact, Range<usize>),
    /// Entries about a row of an unknown file, which at `logical` is a catalog's or a rewrite's.
    UnlessLogical(WritingXact, Range<usize>),
    /// A TRUNCATE that the catalog shows. At `logical` it has a record of its own.
    Truncation(Truncation),
    Row(Xid, Box<DeferredRow>),
    /// The transaction's next row is a speculative insert, which counts only if it is confirmed.
    Speculate(Xid),
    Confirm(Xid),
    Retract(Xid),
    /// A row that is not output has used up the transaction's chunks.
    ForgetChunks(Xid),
    /// The entries of a message outside any transaction.
    Message(Range<usize>),
    /// The commit of a transaction that the filters admit, and its subtransactions.
    Deliver(CommittedXact, Box<[Xid]>),
    /// Any other commit, and where it is.
    Skip(Xid, Box<[Xid]>, Lsn),
    Abort(Xid, Box<[Xid]>),
    Prepare(Box<Prepared>),
    Landmark(Box<Landmark>),
    /// A commit in the range asked for, written below `wal_level = logical` where that will not do.
    NotLogical(Lsn),
    /// A catalog change of the kind that only `logical` logs.
    Logical,
    Trace(TracedRecord),
}

/// A transaction or subtransaction, and its database.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct WritingXact {
    pub(crate) xid: Xid,
    pub(crate) database: Oid,
}

/// A row that is left for the ordered stage to encode.
pub(crate) struct DeferredRow {
    pub(crate) lsn: Lsn,
    pub(crate) target: Arc<EncodedTable>,
    pub(crate) change: OwnedChange,
    /// The chunks that the row's own batch had for it.
    pub(crate) chunks: UnclaimedChunks,
}

#[derive(Default)]
pub(crate) struct Batch {
    pub(crate) events: Vec<BatchEvent>,
    pub(crate) packed: Vec<u8>,
    /// The chunks whose row has not come yet.
    pub(crate) chunks: FxHashMap<Xid, UnclaimedChunks>,
    /// The end of its last record.
    pub(crate) end: Lsn,
}

impl Batch {
    /// Gives a transaction the entries of its record at `lsn`.
    pub(super) fn write(
        &mut self,
        writer: WritingXact,
        lsn: Lsn,
        write: impl FnOnce(&mut Entries<'_>),
    ) {
        let start = self.packed.len();
        write(&mut Entries { lsn, packed: &mut self.packed });
        self.add_entries(writer, start);
    }

    /// Gives the entries from `start` on to a transaction, joining them to its last if it can.
    #[inline]
    pub(super) fn add_entries(&mut self, writer: WritingXact, start: usize) {
        let end = self.packed.len();
        match self.events.last_mut() {
            _ if start == end => {}
            Some(BatchEvent::Entries(last, range))
                if *last == writer && end - range.start <= BLOCK_LEN =>
            {
                range.end = end;
            }
            _ => self.events.push(BatchEvent::Entries(writer, start..end)),
        }
    }
}
