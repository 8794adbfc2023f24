//! One reason why a rewind is, or may be, unsafe.

use std::fmt;

use serde::Serialize;

use super::cleared::Cleared;
use crate::catalog::{Operation, OperationKind, Outcome};
use crate::pg::{Lsn, Oid, Timestamp, Xid};

/// Whether the consumer gets exactly what a slot that had always been there would have given it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// It does.
    Safe,
    /// It does not, or the rules forbid the rewind.
    Unsafe,
    /// The evidence proves neither.
    Unknown,
}

/// What a finding does to the verdict. The gravest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Makes it [`Verdict::Unsafe`].
    Blocker,
    /// Makes it [`Verdict::Unknown`], unless there is a blocker.
    Doubt,
    /// Leaves it as it is.
    Warning,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Code {
    NoSlotToCopy,
    NoRestartPoint,
    TransactionStartMissing,
    WalGap,
    WalCorrupt,
    WalLevel,
    RestrictedOperation,
    PendingOperation,
    UnresolvedRelation,
    WalIncomplete,
    CatalogRewritten,
    PublicationMissing,
    CatalogRemoved,
    CatalogExposed,
    CommitLogTruncated,
    PreparedDdl,
    Undecodable,
    UnsupportedSlot,
    TargetPastFork,
    TimelineDiverged,
}

impl Code {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::NoSlotToCopy => "no-slot-to-copy",
            Self::NoRestartPoint => "no-restart-point",
            Self::TransactionStartMissing => "transaction-start-missing",
            Self::WalGap => "wal-gap",
            Self::WalCorrupt => "wal-corrupt",
            Self::WalLevel => "wal-level",
            Self::RestrictedOperation => "restricted-operation",
            Self::PendingOperation => "pending-operation",
            Self::UnresolvedRelation => "unresolved-relation",
            Self::WalIncomplete => "wal-incomplete",
            Self::CatalogRewritten => "catalog-rewritten",
            Self::PublicationMissing => "publication-missing",
            Self::CatalogRemoved => "catalog-removed",
            Self::CatalogExposed => "catalog-exposed",
            Self::CommitLogTruncated => "commit-log-truncated",
            Self::PreparedDdl => "prepared-ddl",
            Self::Undecodable => "undecodable",
            Self::UnsupportedSlot => "unsupported-slot",
            Self::TargetPastFork => "target-past-fork",
            Self::TimelineDiverged => "timeline-diverged",
        }
    }
}

impl Serialize for Code {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// A commit that only the parent timeline has.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct LostCommit {
    pub(crate) lsn: Lsn,
    #[serde(skip)]
    pub(crate) end: Lsn,
    pub(crate) xid: Xid,
    pub(crate) time: Timestamp,
}

/// Something that a rule found. It serializes as an entry of the JSON report's `findings`.
#[derive(Clone, Debug, Serialize)]
pub struct Finding {
    pub(crate) code: Code,
    pub(crate) severity: Severity,
    pub(crate) lsn: Option<Lsn>,
    pub(crate) commit_lsn: Option<Lsn>,
    pub(crate) xid: Option<Xid>,
    pub(crate) time: Option<Timestamp>,
    pub(crate) database_oid: Option<Oid>,
    pub(crate) relation: Option<String>,
    pub(crate) relation_oid: Option<Oid>,
    pub(crate) operation: Option<String>,
    pub(crate) detail: Option<String>,
    pub(crate) old_relfilenode: Option<Oid>,
    pub(crate) new_relfilenode: Option<Oid>,
    pub(crate) transactions: Option<Vec<LostCommit>>,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    /// Which later targets escape it.
    #[serde(skip)]
    pub(super) cleared: Cleared,
    /// Whether it is a doubt only because the server is running, or may be.
    #[serde(skip)]
    pub(super) is_settled_by_stopping: bool,
}

impl Finding {
    /// The rule's name, such as `restricted-operation`.
    pub fn code(&self) -> &'static str {
        self.code.as_str()
    }

    /// What it does to the verdict.
    pub fn severity(&self) -> Severity {
        self.severity
    }

    /// The record that it is about.
    pub fn lsn(&self) -> Option<Lsn> {
        self.lsn
    }

    /// One sentence for a person. Names in it come from the WAL, and may hold control characters.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// Whether it is about what some statement did to a catalog row, rather than the statement.
    pub(crate) fn is_about_a_catalog_row(&self) -> bool {
        matches!(self.code, Code::CatalogRemoved | Code::CatalogExposed | Code::UnresolvedRelation)
    }

    /// For a `restricted-operation`: DROP DATABASE, or its move to another tablespace.
    pub(super) fn is_about_a_whole_database(&self) -> bool {
        self.relation_oid.is_none()
    }

    pub(super) fn is_about_a_dropped_database(&self) -> bool {
        self.operation == Some(OperationKind::DropDatabase.to_string())
    }

    pub(super) fn new(code: Code, severity: Severity, message: impl Into<String>) -> Self {
        Self {
            code,
            severity,
            lsn: None,
            commit_lsn: None,
            xid: None,
            time: None,
            database_oid: None,
            relation: None,
            relation_oid: None,
            operation: None,
            detail: None,
            old_relfilenode: None,
            new_relfilenode: None,
            transactions: None,
            message: message.into(),
            hint: None,
            cleared: Cleared::Never,
            is_settled_by_stopping: false,
        }
    }

    pub(super) fn at(self, lsn: Lsn) -> Self {
        Self { lsn: Some(lsn), ..self }
    }

    pub(super) fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub(super) fn cleared_from(self, cleared: impl Into<Cleared>) -> Self {
        Self { cleared: cleared.into(), ..self }
    }

    pub(super) fn by(self, xid: Xid, outcome: Outcome) -> Self {
        let commit = outcome.commit();
        Self {
            xid: Some(xid),
            commit_lsn: commit.map(|c| c.lsn),
            time: commit.map(|c| c.time),
            ..self
        }
    }

    pub(super) fn about(self, operation: &Operation) -> Self {
        Self {
            database_oid: Some(operation.database),
            relation: operation.name.as_ref().map(ToString::to_string),
            relation_oid: operation.relation,
            operation: Some(operation.kind.to_string()),
            detail: operation.detail.clone(),
            old_relfilenode: operation.old_file,
            new_relfilenode: operation.new_file,
            ..self.at(operation.lsn).by(operation.xid, operation.outcome)
        }
    }
}

/// `at 8/B0821598 (2026-03-02 15:23:05 UTC, xid 17285)`
pub(super) fn when(lsn: Lsn, xid: Xid, outcome: Outcome) -> impl fmt::Display {
    fmt::from_fn(move |f| match outcome {
        Outcome::Committed(commit) => write!(f, "at {lsn} ({}, xid {xid})", commit.time),
        Outcome::Prepared => write!(f, "at {lsn} (xid {xid}, prepared)"),
        Outcome::Open => write!(f, "at {lsn} (xid {xid}, still open)"),
    })
}

impl Verdict {
    pub(super) fn of(findings: &[Finding]) -> Self {
        match findings.iter().map(|finding| finding.severity).min() {
            Some(Severity::Blocker) => Self::Unsafe,
            Some(Severity::Doubt) => Self::Unknown,
            Some(Severity::Warning) | None => Self::Safe,
        }
    }
}
