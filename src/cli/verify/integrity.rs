//! The one word that sums up a report.

use serde::Serialize;

use crate::cli::status::Status;
use crate::inspect::verify::{BackupStatus, VerifyReport};
use crate::wal::BreakKind;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum WalIntegrity {
    Whole,
    Broken,
    Empty,
    Incomplete,
}

impl WalIntegrity {
    pub(super) fn of(report: &VerifyReport) -> Self {
        let given = || report.backups.iter().filter(|it| it.backup.is_given);
        let has_backup = |status| given().any(|backup| backup.status == status);
        match (&*report.problems, report.records()) {
            _ if has_backup(BackupStatus::NotCovered) => Self::Broken,
            ([], 0) => Self::Empty,
            ([], _) if !has_backup(BackupStatus::Unchecked) => Self::Whole,
            (problems, _) if problems.iter().all(|problem| problem.has_vanished) => {
                Self::Incomplete
            }
            _ => Self::Broken,
        }
    }

    pub(super) fn status(self) -> Status {
        match self {
            Self::Whole => Status::Yes,
            Self::Broken => Status::No,
            Self::Empty | Self::Incomplete => Status::Unknown,
        }
    }
}

pub(super) fn kind_name(kind: BreakKind) -> &'static str {
    match kind {
        BreakKind::Gap => "gap",
        BreakKind::Damage => "damage",
    }
}
