//! The ways back, and what keeps one from going further.

use std::fmt;

use serde::{Serialize, Serializer};

use crate::pg::Lsn;
use crate::rewind::{Cleared, Finding, Route};
use crate::wal::{Break, BreakKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Way {
    Route(Route),
    /// Taking back a DELETE or an UPDATE.
    OldRows,
}

impl Way {
    /// The routes come from the least disruptive to the most.
    pub(super) const ALL: [Self; 4] = [
        Self::Route(Route::CopySlot),
        Self::Route(Route::Replay),
        Self::Route(Route::WriteSlot),
        Self::OldRows,
    ];
}

impl fmt::Display for Way {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Route(route) => route.fmt(f),
            Self::OldRows => f.pad("old-rows"),
        }
    }
}

impl Serialize for Way {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Limit {
    pub(crate) code: &'static str,
    pub(crate) lsn: Option<Lsn>,
    pub(crate) message: String,
    pub(crate) hint: Option<String>,
    /// False if going further is only not proved to work.
    pub(crate) certain: bool,
}

impl Limit {
    const THRESHOLD: &str = "threshold";

    pub(super) fn new(code: &'static str, lsn: Lsn, message: String, hint: &str) -> Self {
        Self { code, lsn: Some(lsn), message, hint: Some(hint.to_owned()), certain: true }
    }

    pub(super) fn threshold() -> Self {
        let message = "older WAL was not read, since the thresholds are met".to_owned();
        Self { code: Self::THRESHOLD, lsn: None, message, hint: None, certain: false }
    }

    pub(crate) fn is_threshold(&self) -> bool {
        self.code == Self::THRESHOLD
    }

    pub(super) fn start_of_wal(start: Lsn) -> Self {
        let message = format!("the WAL given starts at {start}");
        Self::new("wal-start", start, message, "keep more WAL, or add the archive as a PATH")
    }

    pub(super) fn of_break(broken: &Break) -> Self {
        let code = if broken.kind == BreakKind::Gap { "wal-gap" } else { "wal-corrupt" };
        Self::new(code, broken.start, broken.to_string(), broken.remedy())
    }

    pub(super) fn of_finding(finding: &Finding) -> Self {
        // Their own messages speak of a target, which nobody gave here, and of replay alone.
        let message = match finding.cleared() {
            _ if finding.wants_a_catalog() => "the catalog is not all known".to_owned(),
            _ if !finding.wants_an_older_slot() => finding.message.clone(),
            Cleared::From(lsn) => format!("the database's oldest slot stands at {lsn}"),
            _ => "the database has no valid slot".to_owned(),
        };
        Self {
            code: finding.code(),
            lsn: finding.lsn,
            message,
            hint: finding.hint.clone(),
            certain: !finding.is_doubt(),
        }
    }
}

/// The earliest target of one way, and why it is not earlier.
#[derive(Clone, Debug)]
pub(super) struct Floor {
    /// `None` if there is no target at all.
    pub(super) target: Option<Lsn>,
    pub(super) limit: Limit,
}
