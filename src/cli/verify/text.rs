//! The report as a person reads it.

use std::io::{self, Write};

use anstyle::AnsiColor;

use super::integrity::{WalIntegrity, kind_name};
use crate::cli::output::Output;
use crate::cli::text::{self, or_dash};
use crate::inspect::verify::{
    BackupReport, BackupStatus, TimelineReport, VerifyReport, WalProblem,
};
use crate::pg::{TimelineId, quote};
use crate::wal::BreakKind;

pub(super) fn write(out: &mut Output<'_>, report: &VerifyReport) -> io::Result<()> {
    let (color, word) = match WalIntegrity::of(report) {
        WalIntegrity::Whole => (AnsiColor::Green, "WHOLE"),
        WalIntegrity::Broken => (AnsiColor::Red, "BROKEN"),
        WalIntegrity::Empty => (AnsiColor::Yellow, "EMPTY"),
        WalIntegrity::Incomplete => (AnsiColor::Yellow, "INCOMPLETE"),
    };
    write!(out, "{}  ", out.palette().paint(color, word))?;
    for (kind, noun) in [(BreakKind::Gap, "gap"), (BreakKind::Damage, "damaged range")] {
        match report.problems.iter().filter(|problem| problem.kind == kind).count() {
            0 => {}
            count => write!(out, "{}, ", text::count_of(count as u64, noun))?,
        }
    }
    let is_lost = |it: &&BackupReport| it.backup.is_given && it.status == BackupStatus::NotCovered;
    match report.backups.iter().filter(is_lost).count() {
        0 => {}
        count => write!(out, "{} not covered, ", text::count_of(count as u64, "backup"))?,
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
    report.backups.iter().try_for_each(|backup| write_backup(out, backup))?;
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
    let headings = [
        "timeline",
        "forked at",
        "first record",
        "end",
        ">records",
        "earliest",
        "latest",
        "last commit",
    ];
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
    let (tally, times) = (timeline.tally, timeline.tally.and_then(|tally| tally.times));
    let fork = match timeline.branch {
        None if timeline.id != TimelineId(1) => "no history".to_owned(),
        branch => or_dash(branch.map(|branch| branch.lsn)),
    };
    vec![
        format!("{twig}{}", timeline.id),
        fork,
        or_dash(tally.map(|tally| tally.first)),
        or_dash(tally.map(|tally| tally.end)),
        text::count(tally.map_or(0, |tally| tally.records)),
        or_dash(times.map(|(earliest, _)| earliest)),
        or_dash(times.map(|(_, latest)| latest)),
        or_dash(tally.and_then(|tally| tally.last_commit).map(|commit| commit.time)),
    ]
}

fn write_backup(out: &mut Output<'_>, report: &BackupReport) -> io::Result<()> {
    let BackupReport { backup, status, recovery, cause } = report;
    let (color, words) = match status {
        BackupStatus::Covered => (AnsiColor::Green, "covered"),
        BackupStatus::NotCovered => (AnsiColor::Red, "not covered"),
        BackupStatus::Unchecked => (AnsiColor::Yellow, "not checked"),
    };
    let noun = if backup.is_given { "backup" } else { "backup with the label" };
    writeln!(out, "\n  {noun} {}: {}", backup.name, out.palette().paint(color, words))?;
    if let Some(recovery) = recovery {
        let (consistent, timeline) = (recovery.consistent, recovery.timeline);
        let end = match recovery.last_commit {
            Some(commit) => format!("the commit at {}, {:#}", commit.lsn, commit.time),
            None => format!("{}, with no commit in between", recovery.end),
        };
        writeln!(out, "    recoverable from {consistent} to {end}, on timeline {timeline}")?;
    }
    let lead = if recovery.is_some() { "and no further, because " } else { "" };
    cause.iter().try_for_each(|cause| writeln!(out, "    {lead}{}", quote::terminal(cause)))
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
