//! What a format implements.

use std::ops::ControlFlow;

use super::entry::{Entries, Entry};
use crate::changes::error::Error;
use crate::changes::model::change::Change;
use crate::changes::model::row::Decoded;
use crate::changes::model::table::Table;
use crate::changes::model::transaction::{CommittedXact, Invalidated};
use crate::pg::{Encoding, Lsn};
use crate::rmgr::heap::Truncate;
use crate::rmgr::message::Message;
use crate::spill::Block;

/// The half of a format that runs in the workers.
pub(crate) trait Encoder: Sync {
    /// Called whenever a table's definition may have changed. `None` leaves its rows unread, and
    /// an error says why they cannot be given.
    fn rows_of(&self, table: &Table) -> Result<Option<Box<dyn RowEncoder>>, String>;

    fn truncate(&self, tables: &[Table], truncate: &Truncate<'_>, entries: &mut Entries<'_>);

    /// `end` is where the message's record ends, and `encoding` is its database's.
    fn message(&self, message: &Message<'_>, end: Lsn, encoding: Encoding, out: &mut Entries<'_>);

    /// A change whose table is not known, or does not fit it. The warning has been added already.
    fn undecoded(&self, reason: &str, change: Change<'_>, entries: &mut Entries<'_>);
}

/// Encodes the inserts, updates and deletes of one table.
pub(crate) trait RowEncoder: Send + Sync {
    fn encode(&self, change: Decoded<'_>, entries: &mut Entries<'_>);
}

/// When a sink is told that a transaction begins. One that never begins is not committed either.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Opening {
    /// Even if it has no change.
    Always,
    AtFirstChange,
    /// The same, but a message does not count.
    AtFirstTableChange,
}

/// What made a transaction begin.
#[derive(Clone, Copy)]
pub(crate) enum BeginsAt<'a> {
    /// For [`Opening::Always`], the transaction's first record.
    FirstRecord(Lsn),
    /// The change that follows.
    Change(Entry<'a>),
}

/// Holds more lines than fit in memory, and gives them back last first.
pub(crate) trait LineStack {
    fn push(&mut self, line: &[u8]) -> Result<(), Error>;
    /// Pushes the bytes of each of a block's entries.
    fn adopt(&mut self, block: Block) -> Result<(), Error>;
    fn clear(&mut self);
    fn drain(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error>;
}

/// The half of a format that runs in the ordered stage, and is given transactions in commit order.
pub(crate) trait TransactionSink {
    fn opening(&self) -> Opening {
        Opening::AtFirstChange
    }

    fn begin(&mut self, commit: &CommittedXact, start: BeginsAt<'_>) -> Result<(), Error>;

    /// What the encoder made of one change. A message may come outside any transaction.
    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error>;

    /// If [`Self::change`] does nothing but push onto a stack, that stack. A large transaction then
    /// goes there as it lies, and is not spilled a second time.
    fn stack(&mut self) -> Option<&mut dyn LineStack> {
        None
    }

    /// Says why the transaction that has begun may lack changes.
    fn doubt(&mut self, _reason: &str) -> Result<(), Error> {
        Ok(())
    }

    fn commit(&mut self, commit: &CommittedXact) -> Result<(), Error>;

    /// The server would have told its plugin of these here. Only a traced scan has any.
    fn invalidate(&mut self, _invalidated: &[Invalidated]) {}

    /// Every transaction that commits before `lsn` has been given.
    fn progress(&mut self, _lsn: Lsn) -> Result<(), Error> {
        Ok(())
    }

    /// Strict output lacks something here, so whatever would follow it in the output must not be
    /// written. Breaks unless later transactions come earlier in the output.
    fn cut(&mut self) -> ControlFlow<()> {
        ControlFlow::Break(())
    }

    /// `failure` says why strict output is not complete.
    fn finish(&mut self, _failure: Option<&str>) -> Result<(), Error> {
        Ok(())
    }
}
