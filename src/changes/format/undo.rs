//! A script for psql that takes the changes back, newest first.

use std::ops::ControlFlow;

use super::entry::Entry;
use super::sql::script::{COMMIT, SqlScript, incomplete_comment, write_heading};
use super::traits::{BeginsAt, TransactionSink};
use crate::changes::error::Error;
use crate::changes::model::transaction::CommittedXact;

/// Holds more lines than fit in memory, and gives them back last first.
pub(crate) trait LineStack {
    fn push(&mut self, line: &[u8]) -> Result<(), Error>;
    fn clear(&mut self);
    fn drain(&mut self, visit: &mut dyn FnMut(&[u8]) -> Result<(), Error>) -> Result<(), Error>;
}

/// Makes the script backwards, and writes it out at the end.
pub(crate) struct UndoScript<'a, 'w> {
    pub(crate) script: SqlScript<'a, 'w>,
    pub(crate) stack: Box<dyn LineStack>,
    /// Whether it is all one transaction, so that a failure leaves everything as it was.
    pub(crate) is_atomic: bool,
}

impl TransactionSink for UndoScript<'_, '_> {
    fn begin(&mut self, commit: &CommittedXact, _: BeginsAt<'_>) -> Result<(), Error> {
        self.script.check_database(commit)?;
        if self.is_atomic { Ok(()) } else { self.stack.push(COMMIT) }
    }

    fn change(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        self.stack.push(entry.bytes)
    }

    fn doubt(&mut self, reason: &str) -> Result<(), Error> {
        self.stack.push(&incomplete_comment(reason))
    }

    fn commit(&mut self, commit: &CommittedXact) -> Result<(), Error> {
        let mut line = if self.is_atomic { Vec::new() } else { b"BEGIN; ".to_vec() };
        write_heading(commit, &mut line);
        self.stack.push(&line)
    }

    /// No transaction may be undone while a newer one stands.
    fn cut(&mut self) -> ControlFlow<()> {
        self.stack.clear();
        ControlFlow::Continue(())
    }

    fn finish(&mut self, failure: Option<&str>) -> Result<(), Error> {
        let (lines, mut is_open) = (&mut *self.script.lines, false);
        self.stack.drain(&mut |line| {
            if self.is_atomic && !std::mem::replace(&mut is_open, true) {
                lines.start().extend(b"BEGIN; ");
            }
            lines.push(line)
        })?;
        if is_open {
            lines.push(COMMIT)?;
        }
        self.script.finish(failure)
    }
}
