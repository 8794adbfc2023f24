//! Is this WAL whole? Checks every record on every timeline.
//!
//! Each timeline is scanned on its own path, from a little before it left its parent, so the link
//! across every fork is checked too. What two scans both pass is counted and reported once.

mod backup;
mod course;
mod tally;

use std::ops::{ControlFlow, Range};

pub(crate) use backup::{Backup, BackupReport, BackupStatus};
use course::Course;
use tally::Counter;
pub(crate) use tally::Tally;

use crate::cluster::ControlFile;
use crate::pg::{Lsn, TimelineId};
use crate::source::{self, Archive, BadCopy, Branch, Identity, Timeline, Wal};
use crate::wal::{self, Break, BreakKind, Cause, FileOffset, ScanOptions, Step};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(transparent)]
    Scan(#[from] wal::Error),
}

pub(crate) struct VerifyReport {
    pub(crate) identity: Identity,
    /// A parent comes before its children.
    pub(crate) timelines: Vec<TimelineReport>,
    /// By timeline, and then by LSN.
    pub(crate) problems: Vec<WalProblem>,
    /// In order of their starts.
    pub(crate) backups: Vec<BackupReport>,
    /// The records that start in it were checked.
    pub(crate) range: Range<Lsn>,
    /// One for each timeline that was scanned.
    courses: Vec<Course>,
    /// Copies that a running server's archiver has not finished. They are no problem.
    pub(crate) being_archived: Vec<BadCopy>,
    /// These join the problems at the end, since they hide none of the WAL.
    bad_copies: Vec<BadCopy>,
}

pub(crate) struct TimelineReport {
    pub(crate) id: TimelineId,
    pub(crate) branch: Option<Branch>,
    /// Not counting files past the end of its WAL.
    pub(crate) segments: usize,
    /// `None` if no record of it was found.
    pub(crate) tally: Option<Tally>,
    /// Why what follows its last record is not one, unless that is simply blank.
    pub(crate) torn_tail: Option<String>,
}

/// A stretch of WAL that is missing or damaged.
pub(crate) struct WalProblem {
    pub(crate) kind: BreakKind,
    pub(crate) timeline: TimelineId,
    pub(crate) start: Lsn,
    /// Where the WAL can be read again. `None` if nothing follows.
    pub(crate) resume: Option<Lsn>,
    pub(crate) place: FileOffset,
    pub(crate) cause: String,
    pub(crate) remedy: &'static str,
    /// The files were there, but a running server took them away before they were read.
    pub(crate) has_vanished: bool,
}

impl WalProblem {
    fn new(wal: &Wal, found: Break) -> Self {
        let remedy = found.remedy();
        let Break { kind, start, resume, place, cause } = found;
        let timeline = wal.timeline_at(start);
        let has_vanished = cause == Cause::Vanished;
        Self {
            kind,
            timeline,
            start,
            resume,
            place,
            cause: cause.to_string(),
            remedy,
            has_vanished,
        }
    }

    /// Whether another scan came upon the same thing.
    fn repeats(&self, known: &Self) -> bool {
        let end = |problem: &Self| problem.resume.unwrap_or(Lsn::MAX);
        let overlaps = self.start < end(known) && known.start < end(self);
        let is_in_the_same_files = match self.kind {
            BreakKind::Gap => end(self) <= end(known),
            BreakKind::Damage => self.place.file == known.place.file,
        };
        (self.kind, self.timeline) == (known.kind, known.timeline)
            && overlaps
            && is_in_the_same_files
    }
}

/// What is known of the server whose pg_wal is among the paths.
pub(crate) enum SourceServer {
    Unknown,
    /// Its archiver may be in the middle of a copy.
    Running,
    /// Its control file tells how far the WAL has to go.
    Stopped(Box<ControlFile>),
}

/// What to check.
pub(crate) struct VerifyRequest<'a> {
    /// The path to this timeline, or with `None` every timeline.
    pub(crate) only: Option<TimelineId>,
    pub(crate) range: Range<Lsn>,
    /// The two ends of the range, where the user gave them as positions. The WAL must reach those.
    pub(crate) bounds: [Option<Lsn>; 2],
    pub(crate) server: &'a SourceServer,
    pub(crate) backups: &'a [Backup],
}

pub(crate) fn verify(
    archive: &Archive,
    request: &VerifyRequest<'_>,
    options: &ScanOptions,
) -> Result<VerifyReport, Error> {
    let &VerifyRequest { only, ref range, bounds, server, backups } = request;
    let start = backups.iter().map(|backup| backup.start).fold(range.start, Lsn::min);
    let mut report = VerifyReport {
        identity: archive.identity(),
        timelines: Vec::new(),
        problems: Vec::new(),
        backups: Vec::new(),
        range: start..range.end,
        courses: Vec::new(),
        being_archived: Vec::new(),
        bad_copies: Vec::new(),
    };
    let check = |report: &mut VerifyReport, wal: Wal| -> Result<(), Error> {
        let wal = wal.checking_names();
        report.scan(&wal, options)?;
        if let SourceServer::Stopped(control) = server {
            report.check_checkpoint(&wal, control);
        }
        for copy in archive.bad_copies().take() {
            report.add_bad_copy(copy, &wal, archive, server);
        }
        Ok(())
    };
    if only.is_some() {
        let wal = archive.follow(only)?;
        let is_on_path = |timeline: &&Timeline| {
            timeline.id == wal.timeline()
                || wal.forks().iter().any(|fork| fork.parent == timeline.id)
        };
        report.timelines.extend(archive.timelines().iter().filter(is_on_path).map(unread));
        check(&mut report, wal)?;
    } else {
        report.timelines.extend(archive.timelines().iter().map(unread));
        for timeline in archive.timelines().iter().filter(|timeline| timeline.has_segments()) {
            check(&mut report, archive.follow(Some(timeline.id))?)?;
        }
        report.check_histories();
    }
    report.check_bounds(archive, bounds)?;
    report.report_bad_copies();
    let cluster = archive.identity().system_id;
    let backups = Backup::list(backups, archive, &report.range).into_iter();
    report.backups = backups.map(|it| it.judge(&report.courses, cluster, range.end)).collect();
    report.problems.sort_by_key(|problem| (problem.timeline, problem.start));
    Ok(report)
}

fn unread(timeline: &Timeline) -> TimelineReport {
    let Timeline { id, branch, .. } = *timeline;
    TimelineReport { id, branch, segments: 0, tally: None, torn_tail: None }
}

impl VerifyReport {
    pub(crate) fn records(&self) -> u64 {
        self.timelines.iter().filter_map(|timeline| timeline.tally).map(|tally| tally.records).sum()
    }

    pub(crate) fn segments(&self) -> usize {
        self.timelines.iter().map(|timeline| timeline.segments).sum()
    }

    fn timeline(&mut self, id: TimelineId) -> Option<&mut TimelineReport> {
        self.timelines.iter_mut().find(|timeline| timeline.id == id)
    }

    fn scan(&mut self, wal: &Wal, options: &ScanOptions) -> Result<(), wal::Error> {
        let mut start = self.range.start;
        let forks: Vec<_> = self.timelines.iter().filter_map(|it| Some(it.branch?.lsn)).collect();
        let mut cuts = forks.clone();
        for fork in wal.forks() {
            cuts.push(fork.lsn);
            if let Some(checked) = self.timeline(fork.parent).and_then(|parent| parent.tally) {
                let size = wal.identity().segment_size;
                start = checked.last.min(Lsn(fork.lsn.round_down(size).0.saturating_sub(size)));
                start = start.max(self.range.start);
                cuts.push(checked.end);
            }
        }
        let known_problems = self.problems.len();
        let mut course = Course::new(wal, start, &self.courses);
        let range = start..self.range.end.max(start);
        let end = wal::scan(wal, range, options, &Counter { cuts }, |step| {
            match step {
                Step::Batch(mut tallies) => {
                    tallies.milestones.drain(..).for_each(|milestone| course.pass(milestone));
                    for tally in tallies.into_iter() {
                        course.add(&tally, &forks);
                        self.count(wal, tally);
                    }
                }
                Step::Break(found) => {
                    course.meet(&found);
                    let problem = WalProblem::new(wal, found);
                    if !self.problems[..known_problems].iter().any(|known| problem.repeats(known)) {
                        self.problems.push(problem);
                    }
                }
            }
            ControlFlow::Continue(())
        })?;

        self.courses.push(course.ending_at(end.next));

        for timeline in &mut self.timelines {
            let used = wal.segments().iter().take_while(|segment| segment.start() < end.lsn);
            let used = used.filter(|segment| segment.end() > self.range.start);
            let own = used.filter(|segment| segment.timeline() == timeline.id).count();
            timeline.segments = timeline.segments.max(own);
        }
        let ends_in_a_break =
            self.problems[known_problems..].iter().any(|last| last.resume.is_none());
        if let Some(newest) = self.timeline(wal.timeline()).filter(|_| !ends_in_a_break) {
            newest.torn_tail = end.torn.map(|fault| fault.cause.to_string());
        }
        Ok(())
    }

    fn count(&mut self, wal: &Wal, tally: Tally) {
        match self.timeline(wal.timeline_at(tally.first)).map(|timeline| &mut timeline.tally) {
            Some(Some(known)) if tally.first >= known.end => known.append(tally),
            Some(unread @ None) => *unread = Some(tally),
            _ => {}
        }
    }

    /// A copy that was being written as it was read is given a second reading.
    fn add_bad_copy(&mut self, copy: BadCopy, wal: &Wal, archive: &Archive, server: &SourceServer) {
        if self.bad_copies.iter().chain(&self.being_archived).any(|known| known.file == copy.file) {
            return;
        }
        let Some(segment) = copy.segment_start.and_then(|start| wal.segment_at(start)) else {
            return self.bad_copies.push(copy);
        };
        if matches!(server, SourceServer::Running)
            && segment.awaits_archiving()
            && !copy.is_in_pg_wal
        {
            return self.being_archived.push(copy);
        }
        let reread = segment.open(0..self.identity.segment_size).and_then(|mut reader| {
            while reader.advance()? {}
            Ok(())
        });
        let is_still_bad = archive.bad_copies().take().iter().any(|bad| bad.file == copy.file);
        if is_still_bad || reread.is_err() {
            self.bad_copies.push(copy);
        }
    }

    fn report_bad_copies(&mut self) {
        for copy in std::mem::take(&mut self.bad_copies) {
            let BadCopy { file, timeline, segment_start, offset, cause, replacement, .. } = copy;
            let (start, resume) = match segment_start {
                Some(start) => (start + offset, start + self.identity.segment_size),
                None => {
                    let branch = self.timeline(timeline).and_then(|report| report.branch);
                    let fork = branch.map_or(Lsn::MIN, |branch| branch.lsn);
                    (fork, fork)
                }
            };
            self.problems.push(WalProblem {
                kind: BreakKind::Damage,
                timeline,
                start,
                resume: Some(resume),
                cause: format!("{cause}; {replacement} was read in place of {file}"),
                place: FileOffset { file, offset },
                remedy: "replace the bad copy with the one that was read in its place",
                has_vanished: false,
            });
        }
    }

    /// The end of the WAL looks like a torn write or an unused page, unless more is known to exist.
    fn check_checkpoint(&mut self, wal: &Wal, control: &ControlFile) {
        let is_reported = |problem: &WalProblem| problem.resume.is_none();
        if wal.timeline() != control.timeline
            || !self.range.contains(&control.checkpoint)
            || self.problems.iter().any(is_reported)
        {
            return;
        }
        let Some(timeline) = self.timeline(wal.timeline()) else { return };
        let start = timeline.tally.map_or(wal::extent(wal).start, |tally| tally.end);
        if start > control.checkpoint {
            return;
        }
        timeline.torn_tail = None;
        let extent = wal::extent(wal);
        let (kind, found_at, remedy) = if extent.contains(&control.checkpoint) {
            (BreakKind::Damage, start, "use another copy of that segment")
        } else {
            (BreakKind::Gap, extent.end, "add the newest segments as a PATH")
        };
        let cause =
            format!("the WAL ends before pg_control's checkpoint at {}", control.checkpoint);
        let (timeline, place) = (wal.timeline(), FileOffset::of(wal, found_at));
        self.problems.push(WalProblem {
            kind,
            timeline,
            start,
            resume: None,
            place,
            cause,
            remedy,
            has_vanished: false,
        });
    }

    /// WAL that is missing at either end is a gap only if the user asked for it by position.
    fn check_bounds(
        &mut self,
        archive: &Archive,
        [start, end]: [Option<Lsn>; 2],
    ) -> Result<(), Error> {
        let with_records = || self.courses.iter().filter_map(|it| Some((it, it.records.clone()?)));
        let first = with_records().min_by_key(|(_, records)| records.start);
        let last = with_records().max_by_key(|(_, records)| records.end);
        let mut missing = Vec::new();
        if let (Some(start), Some((course, records))) = (start.and_then(Lsn::if_valid), first) {
            let wal = archive.follow(Some(course.timeline))?;
            if start < wal::extent(&wal).start {
                missing.push((
                    wal,
                    start,
                    Some(records.start),
                    "the range begins before the WAL given",
                ));
            }
        }
        if let (Some(end), Some((course, records))) = (end, last)
            && course.first_obstacle_from(records.end).is_none()
        {
            let wal = archive.follow(Some(course.timeline))?;
            if course.next + wal::LONGEST_PAGE_HEADER < end {
                missing.push((wal, course.next, None, "the WAL given ends before the range does"));
            }
        }
        self.problems.extend(missing.into_iter().map(|(wal, start, resume, cause)| WalProblem {
            kind: BreakKind::Gap,
            timeline: wal.timeline_at(start),
            start,
            resume,
            place: FileOffset::of(&wal, start),
            cause: cause.to_owned(),
            remedy: "check the range, or add the missing segments as a PATH",
            has_vanished: false,
        }));
        Ok(())
    }

    /// A timeline that carries on from lower ones cannot be recovered to without its history.
    fn check_histories(&mut self) {
        let mut reach = None;
        for timeline in &self.timelines {
            let Some(tally) = timeline.tally else { continue };
            let end = tally.end.round_up(self.identity.segment_size);
            if timeline.branch.is_none() && reach.is_some_and(|reach| end >= reach) {
                self.problems.push(WalProblem {
                    kind: BreakKind::Gap,
                    timeline: timeline.id,
                    start: tally.first,
                    resume: Some(tally.first),
                    place: FileOffset { file: source::history_name(timeline.id), offset: 0 },
                    cause: "the history file is missing, so the timeline's parent is unknown"
                        .to_owned(),
                    remedy: "add the archive or pg_wal that has the history file as a PATH",
                    has_vanished: false,
                });
            }
            reach = reach.max(Some(end));
        }
    }
}
