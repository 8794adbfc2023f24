//! What a recovery would meet on its way along one path through the timelines.

use std::ops::Range;

use super::tally::{Milestone, Tally, TimedCommit};
use crate::pg::{Lsn, TimelineId};
use crate::source::{Branch, Wal};
use crate::wal::{Break, BreakKind};

/// A stretch that no recovery gets through.
#[derive(Clone, Debug)]
pub(super) struct RecoveryObstacle {
    pub(super) range: Range<Lsn>,
    pub(super) cause: String,
}

#[derive(Clone, Debug)]
pub(super) struct Course {
    pub(super) timeline: TimelineId,
    forks: Vec<Branch>,
    /// From the first record to the end of the last.
    pub(super) records: Option<Range<Lsn>>,
    /// Where the next record would start, which is further on after a segment switch.
    pub(super) next: Lsn,
    /// In order.
    obstacles: Vec<RecoveryObstacle>,
    /// In order: the last one before each obstacle, each fork and the end.
    commits: Vec<TimedCommit>,
    /// Each backup's start, and where it is consistent.
    backup_ends: Vec<(Lsn, Lsn)>,
}

impl Course {
    /// For a scan from `start`. What comes before that is taken from the course of an ancestor.
    pub(super) fn new(wal: &Wal, start: Lsn, scanned: &[Self]) -> Self {
        let mut course = Self {
            timeline: wal.timeline(),
            forks: wal.forks().to_vec(),
            records: None,
            next: start,
            obstacles: Vec::new(),
            commits: Vec::new(),
            backup_ends: Vec::new(),
        };
        let of_parent = |fork: &Branch| {
            Some((fork.lsn, scanned.iter().find(|known| known.timeline == fork.parent)?))
        };
        if let Some((fork, ancestor)) = wal.forks().iter().rev().find_map(of_parent) {
            let records = ancestor.records.clone().filter(|records| records.start < fork);
            course.records = records.map(|records| records.start..records.end.min(fork));
            course
                .obstacles
                .extend(ancestor.obstacles.iter().filter(|it| it.range.start < start).cloned());
            course.commits.extend(ancestor.commits.iter().filter(|commit| commit.lsn < fork));
            course.backup_ends.extend(ancestor.backup_ends.iter().filter(|(_, end)| *end <= fork));
        }
        course
    }

    /// `forks` are those of every timeline, on this path or not.
    pub(super) fn add(&mut self, tally: &Tally, forks: &[Lsn]) {
        let records = self.records.get_or_insert(tally.first..tally.end);
        *records = records.start.min(tally.first)..records.end.max(tally.end);
        let Some(commit) = tally.last_commit else { return };
        let place = self.commits.partition_point(|known| known.lsn <= commit.lsn);
        let stops = self.obstacles.iter().map(|it| it.range.start).chain(forks.iter().copied());
        let last_stop = stops.filter(|&stop| stop <= commit.lsn).max();
        match self.commits[..place].last_mut() {
            Some(known) if Some(known.lsn) >= last_stop => *known = commit,
            _ => self.commits.insert(place, commit),
        }
    }

    pub(super) fn pass(&mut self, milestone: Milestone) {
        match milestone {
            Milestone::BackupEnd { start, end } => self.backup_ends.push((start, end)),
            Milestone::MinimalWalLevel(lsn) => self.block(RecoveryObstacle {
                range: lsn..lsn + 1,
                cause: format!("the server ran at wal_level = minimal from {lsn}"),
            }),
        }
    }

    pub(super) fn meet(&mut self, found: &Break) {
        let state = if found.kind == BreakKind::Gap { "missing" } else { "damaged" };
        let cause = format!("the WAL is {state} from {} ({})", found.start, found.place.file);
        self.block(RecoveryObstacle {
            range: found.start..found.resume.unwrap_or(Lsn::MAX),
            cause,
        });
    }

    fn block(&mut self, obstacle: RecoveryObstacle) {
        let place = self.obstacles.partition_point(|it| it.range.start <= obstacle.range.start);
        self.obstacles.insert(place, obstacle);
    }

    pub(super) fn ending_at(self, next: Lsn) -> Self {
        Self { next, ..self }
    }

    pub(super) fn timeline_at(&self, lsn: Lsn) -> TimelineId {
        self.forks.iter().find(|fork| lsn < fork.lsn).map_or(self.timeline, |fork| fork.parent)
    }

    pub(super) fn end_of_backup(&self, start: Lsn) -> Option<Lsn> {
        self.backup_ends.iter().find(|(found, _)| *found == start).map(|&(_, end)| end)
    }

    pub(super) fn first_obstacle_from(&self, lsn: Lsn) -> Option<&RecoveryObstacle> {
        self.obstacles.iter().find(|obstacle| obstacle.range.end > lsn)
    }

    /// `end` is where an obstacle starts, or the end of the records.
    pub(super) fn last_commit_before(&self, end: Lsn) -> Option<TimedCommit> {
        self.commits.iter().rfind(|commit| commit.lsn < end).copied()
    }
}
