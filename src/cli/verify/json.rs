//! The report under the keys of `verify --format json`.

use serde::Serialize;

use super::integrity::{WalIntegrity, kind_name};
use crate::inspect::verify::{
    BackupReport, BackupStatus, TimelineReport, VerifyReport, WalProblem,
};
use crate::pg::{Lsn, Major, TimelineId, Timestamp};

const FORMAT_VERSION: u32 = 1;

#[derive(Serialize)]
pub(super) struct VerifyJson<'a> {
    format_version: u32,
    status: WalIntegrity,
    major: Major,
    /// A string, because it does not fit a double.
    system_id: String,
    segment_size: u64,
    segments: usize,
    records: u64,
    timelines: Vec<JsonTimeline<'a>>,
    problems: Vec<JsonProblem<'a>>,
    backups: Vec<JsonBackup<'a>>,
}

#[derive(Serialize)]
struct JsonTimeline<'a> {
    timeline: TimelineId,
    parent: Option<TimelineId>,
    fork_lsn: Option<Lsn>,
    segments: usize,
    records: u64,
    first_lsn: Option<Lsn>,
    last_lsn: Option<Lsn>,
    end_lsn: Option<Lsn>,
    earliest_time: Option<Timestamp>,
    latest_time: Option<Timestamp>,
    last_commit_lsn: Option<Lsn>,
    last_commit_time: Option<Timestamp>,
    torn_tail: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonBackup<'a> {
    name: &'a str,
    given: bool,
    status: BackupStatus,
    timeline: TimelineId,
    start_lsn: Lsn,
    consistent_lsn: Option<Lsn>,
    end_lsn: Option<Lsn>,
    end_timeline: Option<TimelineId>,
    last_commit_lsn: Option<Lsn>,
    last_commit_time: Option<Timestamp>,
    cause: Option<&'a str>,
}

#[derive(Serialize)]
struct JsonProblem<'a> {
    kind: &'static str,
    timeline: TimelineId,
    lsn: Lsn,
    resume_lsn: Option<Lsn>,
    file: &'a str,
    offset: u64,
    cause: &'a str,
    hint: &'a str,
}

impl<'a> VerifyJson<'a> {
    pub(super) fn new(report: &'a VerifyReport) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            status: WalIntegrity::of(report),
            major: report.identity.layout.major,
            system_id: report.identity.system_id.to_string(),
            segment_size: report.identity.segment_size,
            segments: report.segments(),
            records: report.records(),
            timelines: report.timelines.iter().map(JsonTimeline::new).collect(),
            problems: report.problems.iter().map(JsonProblem::new).collect(),
            backups: report.backups.iter().map(JsonBackup::new).collect(),
        }
    }
}

impl<'a> JsonTimeline<'a> {
    fn new(timeline: &'a TimelineReport) -> Self {
        let TimelineReport { id, branch, segments, tally, ref torn_tail } = *timeline;
        let (earliest_time, latest_time) = tally.and_then(|tally| tally.times).unzip();
        let last_commit = tally.and_then(|tally| tally.last_commit);
        Self {
            timeline: id,
            parent: branch.map(|branch| branch.parent),
            fork_lsn: branch.map(|branch| branch.lsn),
            segments,
            records: tally.map_or(0, |tally| tally.records),
            first_lsn: tally.map(|tally| tally.first),
            last_lsn: tally.map(|tally| tally.last),
            end_lsn: tally.map(|tally| tally.end),
            earliest_time,
            latest_time,
            last_commit_lsn: last_commit.map(|commit| commit.lsn),
            last_commit_time: last_commit.map(|commit| commit.time),
            torn_tail: torn_tail.as_deref(),
        }
    }
}

impl<'a> JsonProblem<'a> {
    fn new(problem: &'a WalProblem) -> Self {
        Self {
            kind: kind_name(problem.kind),
            timeline: problem.timeline,
            lsn: problem.start,
            resume_lsn: problem.resume,
            file: &problem.place.file,
            offset: problem.place.offset,
            cause: &problem.cause,
            hint: problem.remedy,
        }
    }
}

impl<'a> JsonBackup<'a> {
    fn new(BackupReport { backup, status, recovery, cause }: &'a BackupReport) -> Self {
        let last_commit = recovery.and_then(|recovery| recovery.last_commit);
        Self {
            name: &backup.name,
            given: backup.is_given,
            status: *status,
            timeline: backup.timeline(),
            start_lsn: backup.start,
            consistent_lsn: recovery.map(|recovery| recovery.consistent),
            end_lsn: recovery.map(|recovery| recovery.end),
            end_timeline: recovery.map(|recovery| recovery.timeline),
            last_commit_lsn: last_commit.map(|commit| commit.lsn),
            last_commit_time: last_commit.map(|commit| commit.time),
            cause: cause.as_deref(),
        }
    }
}
