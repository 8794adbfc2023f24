//! The operations on the chosen tables that commit in a range.

use std::ops::Range;

use serde::Serialize;

use super::names::{NameSearch, Names};
use crate::catalog::{
    self, Base, Choice, Coverage, Moment, ObjectChange, Operation, OperationKind, Outcome, Reach,
};
use crate::pg::{Lsn, Oid, Timestamp, Xid};
use crate::source::Wal;
use crate::wal::{Break, ScanOptions};
use crate::xact;

pub(crate) struct DdlList {
    pub(crate) names: Names,
    object_changes: Vec<ObjectChange>,
    range: Range<Lsn>,
    /// Where the oldest transaction that is open at the start of the range began.
    pub(crate) read_from: Lsn,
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
        Ok(Self { names: search.run()?, object_changes: Vec::new(), range, read_from })
    }

    /// Also lists CREATE, GRANT and the DDL on what is no table.
    pub(crate) fn with_all_ddl(self) -> Self {
        Self { object_changes: self.names.history.object_changes(), ..self }
    }

    /// In commit order. Those that have not committed are listed only if the range has no end.
    pub(crate) fn entries(&self) -> Vec<DdlEntry<'_>> {
        let is_in_range = |outcome: Outcome| match outcome.commit() {
            Some(commit) => self.range.contains(&commit.lsn),
            None => self.range.end == Lsn::MAX,
        };
        let operations = self.names.history.operations().iter();
        let operations = operations.filter(|operation| is_in_range(operation.outcome));
        let changes = self.object_changes.iter().filter(|change| is_in_range(change.outcome));
        let mut entries: Vec<_> = (operations
            .filter_map(|it| DdlEntry::of_operation(it, &self.names)))
        .chain(changes.filter_map(|it| DdlEntry::of_change(it, &self.names)))
        .collect();
        if !self.object_changes.is_empty() {
            entries.sort_by_key(|entry| (entry.commit_lsn.unwrap_or(Lsn::MAX), entry.lsn));
        }
        entries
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
    /// The index, type, publication or other object that is no table.
    pub(crate) object: Option<&'a str>,
    pub(crate) detail: Option<&'a str>,
    pub(crate) old_file: Option<Oid>,
    pub(crate) new_file: Option<Oid>,
    /// False if the kind of operation is not known, or whether it hit a chosen table.
    pub(crate) certain: bool,
    /// `None` for what only `--all` lists.
    #[serde(skip)]
    pub(crate) source: Option<&'a Operation>,
}

impl<'a> DdlEntry<'a> {
    /// `None` if the operation is known to be on no chosen table.
    fn of_operation(operation: &'a Operation, names: &Names) -> Option<Self> {
        let &Operation { kind, database, lsn, xid, outcome, .. } = operation;
        let coverage = names.selection.covers_operation(&names.history, operation);
        (coverage != Coverage::No).then(|| Self {
            relation: operation.name.as_ref().map(ToString::to_string),
            relation_oid: operation.relation,
            operation: kind.to_string(),
            detail: operation.detail.as_deref(),
            old_file: operation.old_file,
            new_file: operation.new_file,
            certain: coverage != Coverage::Unknown && kind != OperationKind::Unidentified,
            source: Some(operation),
            ..Self::unknown(database, Moment { lsn, xid }, outcome, names)
        })
    }

    fn of_change(change: &'a ObjectChange, names: &Names) -> Option<Self> {
        let &ObjectChange { database, lsn, xid, outcome, .. } = change;
        let coverage = names.selection.covers_change(&names.history, change);
        (coverage != Coverage::No).then(|| {
            let unknown = Self::unknown(database, Moment { lsn, xid }, outcome, names);
            let Some(command) = &change.command else { return unknown };
            Self {
                relation: change.name.as_ref().map(ToString::to_string),
                relation_oid: change.relation,
                operation: command.clone(),
                object: change.object.as_deref(),
                detail: change.detail.as_deref(),
                certain: coverage != Coverage::Unknown,
                ..unknown
            }
        })
    }

    fn unknown(
        database: Oid,
        Moment { lsn, xid }: Moment,
        outcome: Outcome,
        names: &Names,
    ) -> Self {
        let commit = outcome.commit();
        Self {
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
            relation: None,
            relation_oid: None,
            operation: OperationKind::Unidentified.to_string(),
            object: None,
            detail: None,
            old_file: None,
            new_file: None,
            certain: false,
            source: None,
        }
    }

    /// Such as `ALTER INDEX public.a RENAME TO b`.
    pub(crate) fn statement(&self) -> String {
        let words = [self.operation.as_str()].into_iter().chain(self.object).chain(self.detail);
        words.collect::<Vec<_>>().join(" ")
    }

    /// The relation's name, or else its OID.
    pub(crate) fn relation_label(&self) -> Option<String> {
        self.relation.clone().or_else(|| self.relation_oid.map(|oid| format!("OID {oid}")))
    }
}
