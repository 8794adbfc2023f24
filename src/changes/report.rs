//! What a run has to say besides its output.

use crate::pg::{Lsn, Xid};
use crate::wal::Break;

/// Warnings past this many different ones are only counted.
const MAX_WARNINGS: usize = 50;

#[derive(Debug, Default)]
pub(crate) struct Report {
    pub(crate) transactions: u64,
    /// Those of the xids asked for that did not commit in the range.
    pub(crate) xids_not_found: Vec<Xid>,
    /// The ways in which the output is incomplete, in order of first appearance.
    pub(crate) warnings: Vec<Warning>,
    pub(crate) unlisted_warnings: u64,
    /// The gap or damage at which the output ends.
    pub(crate) stopped_at: Option<Break>,
}

#[derive(Debug)]
pub(crate) struct Warning {
    pub(crate) message: String,
    pub(crate) first: Lsn,
    pub(crate) count: u64,
}

impl Report {
    pub(super) fn warn(&mut self, message: &str, lsn: Lsn) {
        if let Some(known) = self.warnings.iter_mut().find(|known| known.message == message) {
            known.count += 1;
        } else if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(Warning { message: message.to_owned(), first: lsn, count: 1 });
        } else {
            self.unlisted_warnings += 1;
        }
    }
}
