//! Whether the WAL covers a base backup, and how far that can be recovered.

use std::ops::Range;

use serde::Serialize;

use super::course::Course;
use super::tally::TimedCommit;
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, SystemId, TimelineId, quote};
use crate::source::Archive;

#[derive(Clone, Debug)]
pub(crate) struct Backup {
    /// Its path, or the name of its label in the archive.
    pub(crate) name: String,
    pub(crate) is_given: bool,
    pub(crate) start: Lsn,
    /// A position in its history, and the timeline there.
    anchor: (Lsn, TimelineId),
    /// Only for one of a standby, whose end no record marks.
    end: Option<Lsn>,
    system_id: Option<SystemId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum BackupStatus {
    /// The WAL is whole from its start to where it is consistent.
    Covered,
    NotCovered,
    /// The range that was checked ends before that.
    Unchecked,
}

pub(crate) struct BackupReport {
    pub(crate) backup: Backup,
    pub(crate) status: BackupStatus,
    /// How far a recovery gets, if it is covered.
    pub(crate) recovery: Option<BackupRecovery>,
    /// Why it is not covered, or why a recovery stops before the end of the WAL.
    pub(crate) cause: Option<String>,
}

#[derive(Clone, Copy)]
pub(crate) struct BackupRecovery {
    pub(crate) timeline: TimelineId,
    pub(crate) consistent: Lsn,
    pub(crate) end: Lsn,
    /// `None` if there is none after `consistent`.
    pub(crate) last_commit: Option<TimedCommit>,
}

impl Backup {
    pub(crate) fn given(directory: &DataDirectory) -> Self {
        let control = directory.control();
        Self {
            name: quote::terminal(&directory.path().to_string_lossy()).into_owned(),
            is_given: true,
            start: directory.replay_start(),
            anchor: (control.checkpoint, control.timeline),
            end: control.min_recovery_point,
            system_id: Some(control.system_id),
        }
    }

    pub(crate) fn timeline(&self) -> TimelineId {
        self.anchor.1
    }

    /// Those that were given, and those whose labels say that they start in `range`.
    pub(super) fn list(given: &[Self], archive: &Archive, range: &Range<Lsn>) -> Vec<Self> {
        let labelled = archive.backup_labels().iter().map(|label| Self {
            name: label.name.clone(),
            is_given: false,
            start: label.start,
            anchor: (label.start, label.timeline),
            end: None,
            system_id: None,
        });
        let is_other = |backup: &Self| {
            let key = |backup: &Self| (backup.start, backup.timeline());
            range.contains(&backup.start) && !given.iter().any(|given| key(given) == key(backup))
        };
        let mut backups: Vec<_> = given.iter().cloned().chain(labelled.filter(is_other)).collect();
        backups.sort_by_key(|backup| backup.start);
        backups
    }

    /// Follows the newest timeline that descends from the backup, as a recovery does by default.
    pub(super) fn judge(
        self,
        courses: &[Course],
        cluster: SystemId,
        range_end: Lsn,
    ) -> BackupReport {
        let (lsn, timeline) = self.anchor;
        let mut on_path = courses.iter().filter(|course| course.timeline_at(lsn) == timeline);
        // A timeline that forked in the middle of the backup lacks its end.
        let has_the_end = |course: &&Course| match self.end {
            Some(end) => {
                course.timeline == timeline || course.timeline_at(Lsn(end.0 - 1)) == timeline
            }
            None => course.end_of_backup(self.start).is_some(),
        };
        let course = on_path.clone().rfind(has_the_end).or_else(|| on_path.next());
        let outcome =
            match (self.system_id.filter(|id| id.is_another_cluster_than(cluster)), course) {
                (Some(other), _) => Err(not_covered(format!("it is a backup of cluster {other}"))),
                (None, None) => Err(not_covered(format!(
                    "the WAL checked is not on timeline {timeline} at {lsn}"
                ))),
                (None, Some(course)) => self.follow(course, range_end),
            };
        let (status, recovery, cause) = match outcome {
            Ok((recovery, cause)) => (BackupStatus::Covered, Some(recovery), cause),
            Err((status, cause)) => (status, None, Some(cause)),
        };
        BackupReport { backup: self, status, recovery, cause }
    }

    fn follow(
        &self,
        course: &Course,
        range_end: Lsn,
    ) -> Result<(BackupRecovery, Option<String>), (BackupStatus, String)> {
        let start = self.start;
        let unchecked = || (BackupStatus::Unchecked, format!("the range ends at {range_end}"));
        let records = match &course.records {
            _ if start >= range_end => return Err(unchecked()),
            Some(records) if records.contains(&start) => records,
            _ => return Err(not_covered(format!("the WAL at its start, {start}, is missing"))),
        };
        let obstacle = course.first_obstacle_from(start);
        let end = obstacle.map_or(records.end.max(course.next), |obstacle| obstacle.range.start);
        let cause = obstacle.map(|obstacle| obstacle.cause.clone());
        match self.end.or(course.end_of_backup(start)).filter(|&consistent| consistent <= end) {
            Some(consistent) => {
                let last_commit = course.last_commit_before(end).filter(|it| it.lsn >= consistent);
                Ok((
                    BackupRecovery {
                        timeline: course.timeline_at(end),
                        consistent,
                        end,
                        last_commit,
                    },
                    cause,
                ))
            }
            None if cause.is_none() && end >= range_end => Err(unchecked()),
            None => Err(not_covered(
                cause.unwrap_or_else(|| format!("the WAL ends at {end}, before the backup did")),
            )),
        }
    }
}

fn not_covered(cause: String) -> (BackupStatus, String) {
    (BackupStatus::NotCovered, cause)
}
