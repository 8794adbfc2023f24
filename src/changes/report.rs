//! What a run has to say besides its output.

use super::error::Error;
use crate::pg::{Lsn, Xid};
use crate::wal::Break;

/// Warnings past this many different ones are only counted.
const MAX_WARNINGS: usize = 50;

#[derive(Debug, Default)]
pub(crate) struct DecodeReport {
    pub(crate) transactions: u64,
    /// Those of the xids asked for that did not commit in the range.
    pub(crate) xids_not_found: Vec<Xid>,
    /// The ways in which the output is incomplete, in order of first appearance.
    pub(crate) warnings: Vec<Warning>,
    pub(crate) unlisted_warnings: u64,
    /// The gap or damage at which the output ends.
    pub(crate) stopped_at: Option<Break>,
    /// Where strict output ends: the commit of a transaction that cannot be given exactly.
    /// The warnings are then that transaction's.
    pub(crate) refused: Option<Lsn>,
}

#[derive(Debug)]
pub(crate) struct Warning {
    pub(crate) cause: String,
    /// What output that is not strict has in place of the exact thing. May be empty.
    pub(crate) outcome: String,
    pub(crate) first: Lsn,
    pub(crate) count: u64,
}

impl DecodeReport {
    /// Why strict output ended where it did.
    pub(super) fn refusal(&self) -> Option<Error> {
        let cause = self.warnings.first().map(|warning| warning.cause.clone()).unwrap_or_default();
        self.refused.map(|lsn| Error::Inexact { lsn, cause })
    }

    pub(super) fn warn(&mut self, cause: &str, outcome: &str, lsn: Lsn) {
        let is_same = |known: &&mut Warning| known.cause == cause && known.outcome == outcome;
        if let Some(known) = self.warnings.iter_mut().find(is_same) {
            known.count += 1;
        } else if self.warnings.len() < MAX_WARNINGS {
            let (cause, outcome) = (cause.to_owned(), outcome.to_owned());
            self.warnings.push(Warning { cause, outcome, first: lsn, count: 1 });
        } else {
            self.unlisted_warnings += 1;
        }
    }
}
