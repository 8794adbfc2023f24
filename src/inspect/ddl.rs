//! The operations on the chosen tables that commit in a range.

use std::ops::Range;

use serde::Serialize;

use super::names::{NameSearch, Names};
use crate::catalog::{self, Base, Choice, Coverage, Operation, OperationKind, Outcome, Reach};
use crate::pg::{Lsn, Oid, Timestamp, Xid};
use crate::source::Wal;
use crate::wal::{Break, ScanOptions};
use crate::xact;

pub(crate) struct DdlList {
    pub(crate) names: Names,
    range: Range<Lsn>,
    /// Where the oldest transaction that is open at the start of the range began.
    read_from: Lsn,
}

impl DdlList {
    pub(crate) fn read(
        wal: &Wal,
        range: Range<Lsn>,
        base: Base<'_>,
        choice: &Choice,
        options: &ScanOptions,
    ) -> Result<Self, catalog::Error> {
        let read_from = xact::lookback(wal, range.start, options)?.start;
        let search = NameSearch {
            wal,
            range: read_from..range.end,
            base,
            reads_on_to_base: true,
            reach: Reach::AsNeeded { max_segments: None },
            choice,
            since: range.start,
            options,
        };
        Ok(Self { names: search.run()?, range, read_from })
    }

    /// Operations that have not committed are listed only if the range has no end.
    pub(crate) fn entries(&self) -> impl Iterator<Item = DdlEntry<'_>> {
        let is_in_range = |operation: &&Operation| match operation.outcome.commit() {
            Some(commit) => self.range.contains(&commit.lsn),
            None => self.range.end == Lsn::MAX,
        };
        let operations = self.names.history.operations().iter().filter(is_in_range);
        operations.filter_map(|operation| DdlEntry::new(operation, &self.names))
    }

    /// The gaps and damage that may hide an operation.
    pub(crate) fn breaks(&self) -> impl Iterator<Item = &Break> {
        self.names.history.breaks().iter().filter(|broken| {
            broken.start < self.range.end
                && broken.resume.is_none_or(|resume| resume >= self.read_from)
        })
    }

    /// The part of the range that the WAL holds.
    pub(crate) fn covered(&self) -> Range<Lsn> {
        let history = &self.names.history;
        self.range.start.max(history.start())..self.range.end.min(history.end().lsn)
    }
}

/// One operation, under the keys of `ddl --format json`.
#[derive(Serialize)]
pub(crate) struct DdlEntry<'a> {
    pub(crate) time: Option<Timestamp>,
    /// The record that shows the operation.
    pub(crate) lsn: Lsn,
    pub(crate) xid: Xid,
    pub(crate) outcome: &'static str,
    pub(crate) commit_lsn: Option<Lsn>,
    pub(crate) recovery_target_lsn: Option<Lsn>,
    pub(crate) database: Option<String>,
    pub(crate) database_oid: Oid,
    pub(crate) relation: Option<String>,
    pub(crate) relation_oid: Option<Oid>,
    pub(crate) operation: String,
    pub(crate) detail: Option<&'a str>,
    pub(crate) old_file: Option<Oid>,
    pub(crate) new_file: Option<Oid>,
    /// False if the kind of operation is not known, or whether it hit a chosen table.
    pub(crate) certain: bool,
}

impl<'a> DdlEntry<'a> {
    /// `None` if the operation is known to be on no chosen table.
    fn new(operation: &'a Operation, names: &Names) -> Option<Self> {
        let &Operation { kind, database, relation, lsn, xid, outcome, .. } = operation;
        let Names { history, selection, .. } = names;
        let coverage = selection.covers_operation(history, operation);
        let commit = outcome.commit();
        (coverage != Coverage::No).then(|| Self {
            time: commit.map(|commit| commit.time),
            lsn,
            xid,
            outcome: match outcome {
                Outcome::Committed(_) => "committed",
                Outcome::Prepared => "prepared",
                Outcome::Open => "open",
            },
            commit_lsn: commit.map(|commit| commit.lsn),
            recovery_target_lsn: commit.map(|commit| commit.prev),
            database: names.database(database, lsn),
            database_oid: database,
            relation: operation.name.as_ref().map(ToString::to_string),
            relation_oid: relation,
            operation: kind.to_string(),
            detail: operation.detail.as_deref(),
            old_file: operation.old_file,
            new_file: operation.new_file,
            certain: coverage != Coverage::Unknown && kind != OperationKind::Unidentified,
        })
    }
}
