//! `walscan verify`: the timeline tree, and every gap and damaged range.

use std::io::{self, Write};

use anstyle::AnsiColor;
use clap::Args;
use serde::Serialize;

use super::args::{OutputArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};
use super::text;
use crate::cluster::DataDirectory;
use crate::inspect::verify::{self, SourceServer, TimelineReport, VerifyReport, WalProblem};
use crate::pg::{Lsn, Major, TimelineId, Timestamp, quote};
use crate::source::Archive;
use crate::wal::BreakKind;

const FORMAT_VERSION: u32 = 1;

const AFTER_HELP: &str = "\
Examples:
  # Is this pgBackRest archive whole?
  walscan verify /var/lib/pgbackrest/archive/main/17-1

  # Do the archive and pg_wal join up, and agree where they overlap?
  walscan verify /backups/wal /var/lib/postgresql/data

  # Only the WAL that a recovery to timeline 3 would read
  walscan verify --timeline 3 --format json /backups/wal

Exit status:
  0  whole
  1  a gap or damage was found
  2  could not run
  3  there is no record to check, or a running server removed segments before they were read";

/// Check that WAL is whole, record by record, on every timeline
///
/// Checks each page header, each record's CRC-32C and link to the one before, each compressed
/// file's own checksum, and the SHA-1 in pgBackRest's file names. Copies of a segment must agree.
/// It goes on after damage, to report all of it. A torn record at the very end is not damage.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("timeline", |arg| arg.help("Check only the history that leads to this timeline")))]
pub(super) struct Verify {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Verify {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let output = self.output.open(console)?;
        let archive = self.source.archive(console)?;
        archive.notes().iter().for_each(|note| console.note(note));
        let server = server(&archive, console);
        let options = self.source.scan_options(console);
        let report = verify::verify(&archive, self.source.timeline, &server, &options)?;
        for copy in &report.being_archived {
            console.warn(format_args!("{copy}; the server is still archiving it"));
        }
        output.write_report(|out| match self.output.format {
            ReportFormat::Text => write_text(out, &report),
            ReportFormat::Json => out.json_document(&JsonReport::new(&report)),
        })?;
        Ok(Integrity::of(&report).status())
    }
}

fn server(archive: &Archive, console: &Console) -> SourceServer {
    match archive.data_directory().map(DataDirectory::open) {
        Some(Ok(directory)) if directory.is_running() => SourceServer::Running,
        Some(Ok(directory)) if directory.control().system_id == archive.identity().system_id => {
            SourceServer::Stopped(Box::new(directory.control().clone()))
        }
        Some(Err(error)) => {
            console.warn(format_args!("the control file is not used: {error}"));
            SourceServer::Unknown
        }
        _ => SourceServer::Unknown,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Integrity {
    Whole,
    Broken,
    Empty,
    Incomplete,
}

impl Integrity {
    fn of(report: &VerifyReport) -> Self {
        match (&*report.problems, report.records()) {
            ([], 0) => Self::Empty,
            ([], _) => Self::Whole,
            (problems, _) if problems.iter().all(|problem| problem.has_vanished) => {
                Self::Incomplete
            }
            _ => Self::Broken,
        }
    }

    fn status(self) -> Status {
        match self {
            Self::Whole => Status::Yes,
            Self::Broken => Status::No,
            Self::Empty | Self::Incomplete => Status::Unknown,
        }
    }
}

fn write_text(out: &mut Output<'_>, report: &VerifyReport) -> io::Result<()> {
    let (color, word) = match Integrity::of(report) {
        Integrity::Whole => (AnsiColor::Green, "WHOLE"),
        Integrity::Broken => (AnsiColor::Red, "BROKEN"),
        Integrity::Empty => (AnsiColor::Yellow, "EMPTY"),
        Integrity::Incomplete => (AnsiColor::Yellow, "INCOMPLETE"),
    };
    write!(out, "{}  ", out.palette().paint(color, word))?;
    for (kind, noun) in [(BreakKind::Gap, "gap"), (BreakKind::Damage, "damaged range")] {
        match report.problems.iter().filter(|problem| problem.kind == kind).count() {
            0 => {}
            count => write!(out, "{}, ", text::count_of(count as u64, noun))?,
        }
    }
    writeln!(
        out,
        "{} in {} of {}, PostgreSQL {}, cluster {}\n",
        text::count_of(report.records(), "sound record"),
        text::count_of(report.segments() as u64, "segment"),
        text::size(report.identity.segment_size),
        report.identity.layout.major,
        report.identity.system_id,
    )?;
    write_tree(out, &report.timelines)?;
    write_problems(out, &report.problems)
}

fn write_tree(out: &mut Output<'_>, timelines: &[TimelineReport]) -> io::Result<()> {
    const MAX_INDENT: usize = 8;
    let children = |parent: Option<TimelineId>, depth: usize| {
        let is_listed = |id: &TimelineId| timelines.binary_search_by_key(id, |one| one.id).is_ok();
        let is_child = move |one: &&TimelineReport| {
            one.branch.map(|branch| branch.parent).filter(is_listed) == parent
        };
        timelines.iter().rev().filter(is_child).map(move |child| (child, depth))
    };
    let mut rows = Vec::new();
    let mut pending: Vec<_> = children(None, 0).collect();
    while let Some((timeline, depth)) = pending.pop() {
        let twig = depth.checked_sub(1).map(|above| "  ".repeat(above.min(MAX_INDENT)) + "└ ");
        rows.push(timeline_row(timeline, &twig.unwrap_or_default()));
        pending.extend(children(Some(timeline.id), depth + 1));
    }
    let headings =
        ["timeline", "forked at", "first record", "end", ">records", "earliest", "latest"];
    text::table(&headings, rows.into_iter())
        .iter()
        .try_for_each(|line| writeln!(out, "  {line}"))?;

    for TimelineReport { id, torn_tail, .. } in timelines {
        if let Some(cause) = torn_tail {
            writeln!(
                out,
                "\n  Timeline {id} ends in an unfinished record, as after a crash: {cause}."
            )?;
        }
    }
    Ok(())
}

fn timeline_row(timeline: &TimelineReport, twig: &str) -> Vec<String> {
    fn cell(value: Option<impl ToString>) -> String {
        value.map_or_else(|| "-".to_owned(), |value| value.to_string())
    }
    let (tally, times) = (timeline.tally, timeline.tally.and_then(|tally| tally.times));
    let fork = match timeline.branch {
        None if timeline.id != TimelineId(1) => "no history".to_owned(),
        branch => cell(branch.map(|branch| branch.lsn)),
    };
    vec![
        format!("{twig}{}", timeline.id),
        fork,
        cell(tally.map(|tally| tally.first)),
        cell(tally.map(|tally| tally.end)),
        text::count(tally.map_or(0, |tally| tally.records)),
        cell(times.map(|(earliest, _)| earliest)),
        cell(times.map(|(_, latest)| latest)),
    ]
}

fn write_problems(out: &mut Output<'_>, problems: &[WalProblem]) -> io::Result<()> {
    let mut remedies = Vec::new();
    for WalProblem { kind, timeline, start, resume, place, cause, remedy, .. } in problems {
        let end = resume.map_or_else(|| "the end".to_owned(), |resume| resume.to_string());
        let label = out.palette().paint(AnsiColor::Red, kind_name(*kind));
        writeln!(out, "\n  {label} on timeline {timeline}, from {start} to {end}")?;
        writeln!(out, "    {}, offset {}: {}", place.file, place.offset, quote::terminal(cause))?;
        if !remedies.contains(remedy) {
            remedies.push(*remedy);
        }
    }
    if !remedies.is_empty() {
        writeln!(out, "\n  Next: {}", remedies.join(";\n        "))?;
    }
    Ok(())
}

fn kind_name(kind: BreakKind) -> &'static str {
    match kind {
        BreakKind::Gap => "gap",
        BreakKind::Damage => "damage",
    }
}

#[derive(Serialize)]
struct JsonReport<'a> {
    format_version: u32,
    status: Integrity,
    major: Major,
    /// A string, because it does not fit a double.
    system_id: String,
    segment_size: u64,
    segments: usize,
    records: u64,
    timelines: Vec<JsonTimeline<'a>>,
    problems: Vec<JsonProblem<'a>>,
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
    torn_tail: Option<&'a str>,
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

impl<'a> JsonReport<'a> {
    fn new(report: &'a VerifyReport) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            status: Integrity::of(report),
            major: report.identity.layout.major,
            system_id: report.identity.system_id.to_string(),
            segment_size: report.identity.segment_size,
            segments: report.segments(),
            records: report.records(),
            timelines: report.timelines.iter().map(JsonTimeline::new).collect(),
            problems: report.problems.iter().map(JsonProblem::new).collect(),
        }
    }
}

impl<'a> JsonTimeline<'a> {
    fn new(timeline: &'a TimelineReport) -> Self {
        let TimelineReport { id, branch, segments, tally, ref torn_tail } = *timeline;
        let (earliest_time, latest_time) = tally.and_then(|tally| tally.times).unzip();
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
