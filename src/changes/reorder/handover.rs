//! Hands one committed transaction to the sink.

use std::sync::Arc;

use super::distributed::InvalidationsAt;
use super::traced::TracedCommit;
use crate::changes::error::Error;
use crate::changes::format::entry::{Entry, EntryKind};
use crate::changes::format::traits::{BeginsAt, Opening, TransactionSink};
use crate::changes::model::operation::ChangeKind;
use crate::changes::model::transaction::CommittedXact;
use crate::changes::report::DecodeReport;
use crate::spill::Block;

pub(super) struct Handover<'a> {
    sink: &'a mut dyn TransactionSink,
    report: &'a mut DecodeReport,
    commit: &'a CommittedXact,
    opening: Opening,
    has_begun: bool,
    /// The invalidations that are yet to be passed on: its own, and those of others.
    due: [&'a [InvalidationsAt]; 2],
}

impl<'a> Handover<'a> {
    #[inline]
    pub(super) fn open(
        sink: &'a mut dyn TransactionSink,
        report: &'a mut DecodeReport,
        commit: &'a CommittedXact,
        traced: &'a TracedCommit<'a>,
    ) -> Result<Self, Error> {
        let opening = sink.opening();
        let start = traced.start.filter(|_| opening == Opening::Always);
        if let Some(lsn) = start {
            sink.begin(commit, BeginsAt::FirstRecord(lsn))?;
        }
        let (has_begun, due) = (start.is_some(), [&traced.own[..], traced.of_others]);
        Ok(Self { sink, report, commit, opening, has_begun, due })
    }

    #[inline(always)]
    pub(super) fn entry(&mut self, entry: Entry<'_>) -> Result<(), Error> {
        let Some(operation) = account(entry, self.report)? else { return Ok(()) };
        for due in &mut self.due {
            if due.first().is_some_and(|(lsn, _)| *lsn < entry.lsn) {
                let passed;
                (passed, *due) = due.split_at(due.partition_point(|it| it.0 < entry.lsn));
                invalidate(self.sink, passed);
            }
        }
        let begins =
            operation != ChangeKind::Message || self.opening != Opening::AtFirstTableChange;
        if !self.has_begun && begins {
            self.has_begun = true;
            self.sink.begin(self.commit, BeginsAt::Change(entry))?;
        }
        self.sink.change(entry)
    }

    /// For a sink with a stack: changes that follow those given so far.
    pub(super) fn blocks(&mut self, mut blocks: impl Iterator<Item = Block>) -> Result<(), Error> {
        self.sink.stack().map_or(Ok(()), |stack| blocks.try_for_each(|block| stack.adopt(block)))
    }

    /// `doubt` says why its changes may not be all.
    #[inline]
    pub(super) fn close(self, doubt: Option<&str>) -> Result<(), Error> {
        if !self.has_begun {
            return Ok(());
        }
        if let Some(reason) = doubt {
            self.sink.doubt(reason)?;
        }
        self.report.transactions += 1;
        self.sink.commit(self.commit)
    }
}

/// Reports an entry that is not output. For one that is, returns its operation.
#[inline]
pub(super) fn account(
    entry: Entry<'_>,
    report: &mut DecodeReport,
) -> Result<Option<ChangeKind>, Error> {
    match entry.kind {
        EntryKind::Change(operation) => Ok(Some(operation)),
        EntryKind::NotLogical => Err(Error::NotLogical(entry.lsn)),
        EntryKind::Warning => {
            let (cause, outcome) = entry.warning();
            report.warn(cause, outcome, entry.lsn);
            Ok(None)
        }
    }
}

fn invalidate(sink: &mut dyn TransactionSink, invalidations: &[InvalidationsAt]) {
    // In 13 each of a transaction's commands repeats the same long list.
    for repeats in invalidations.chunk_by(|a, b| Arc::ptr_eq(&a.1, &b.1)) {
        sink.invalidate(&repeats[0].1);
    }
}
