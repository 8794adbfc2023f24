//! The verdict for a person: it leads with the best way back, and fits a screen.

use std::io::{self, Write};

use anstyle::AnsiColor;

use super::findings::write_findings;
use crate::cli::output::Output;
use crate::cli::text::{count, count_of, size};
use crate::pg::quote::terminal;
use crate::rewind::{Report, ReportedTable, Route, RouteVerdict, Rules, Verdict};

/// The JSON report has the rest.
const MOST_TABLES: usize = 5;

pub(in crate::cli) fn write_verdict(out: &mut Output<'_>, report: &Report) -> io::Result<()> {
    write_headline(out, report)?;
    writeln!(out)?;
    report.routes.iter().try_for_each(|route| write_route(out, report, route))?;
    write_findings(out, &report.findings)?;
    writeln!(out)?;
    write_figures(out, report)?;
    let notes: Vec<_> = report.notes.iter().cloned().chain(undecodable_tables(report)).collect();
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "  Note: {}", terminal(note)))
}

fn write_headline(out: &mut Output<'_>, report: &Report) -> io::Result<()> {
    let (target, best) = (report.target_lsn, report.routes.best());
    write_word(out, report.verdict)?;
    match report.route {
        Route::CopySlot => write!(out, "  to copy a slot and advance it to {target}")?,
        Route::Replay => write!(out, "  to replay from {target}")?,
        Route::WriteSlot => write!(out, "  to write a slot at {target}")?,
    }
    if best.verdict == Verdict::Safe && best.route != report.route {
        write!(out, ", {} ", if report.verdict == Verdict::Safe { "and" } else { "but" })?;
        write_word(out, best.verdict)?;
        match best.route {
            Route::CopySlot => write!(out, " to copy a slot that is still behind it")?,
            Route::Replay => write!(out, " to replay from there")?,
            Route::WriteSlot => write!(out, " to write a slot there")?,
        }
    }
    if best.verdict == Verdict::Safe && report.is_past_a_fork() {
        write!(out, ", provided that this position is not from before a failover")?;
    }
    write!(out, " (PostgreSQL {}", report.postgres_version)?;
    match (&report.database, report.database_oid) {
        (Some(name), _) => writeln!(out, ", database {})", terminal(name)),
        (None, Some(oid)) => writeln!(out, ", database {oid})"),
        (None, None) => writeln!(out, ")"),
    }
}

fn write_word(out: &mut Output<'_>, verdict: Verdict) -> io::Result<()> {
    let (color, word) = match verdict {
        Verdict::Safe => (AnsiColor::Green, "SAFE"),
        Verdict::Unsafe => (AnsiColor::Red, "UNSAFE"),
        Verdict::Unknown => (AnsiColor::Yellow, "UNKNOWN"),
    };
    write!(out, "{}", out.palette().paint(color, word))
}

fn write_route(out: &mut Output<'_>, report: &Report, route: &RouteVerdict) -> io::Result<()> {
    let verdict = match route.verdict {
        Verdict::Safe => "safe",
        Verdict::Unsafe => "unsafe",
        Verdict::Unknown => "unknown",
    };
    let is_listed = |message: &str| report.findings.iter().any(|it| it.message() == message);
    let reason = match (route.objections().next(), route.route) {
        (Some(finding), _) if is_listed(finding.message()) => {
            format!("see below [{}]", finding.code())
        }
        (Some(finding), _) => format!("{} [{}]", terminal(finding.message()), finding.code()),
        (None, Route::WriteSlot) if report.rules == Rules::Stock => "with a restart".to_owned(),
        (None, _) => "with no restart".to_owned(),
    };
    writeln!(out, "  {:<12}{verdict:<9}{reason}", route.route)
}

fn undecodable_tables(report: &Report) -> Vec<String> {
    let mut tables = report.tables.iter().filter_map(|table| table.undecodable.as_ref());
    let note = |reason| format!("walscan changes could not decode every row: {reason}");
    let mut notes: Vec<_> = tables.by_ref().take(MOST_TABLES).map(note).collect();
    if let more @ 1.. = tables.count() as u64 {
        notes.push(format!(
            "nor those of {}; --format json lists them all",
            count_of(more, "more table")
        ));
    }
    notes
}

fn write_figures(out: &mut Output<'_>, report: &Report) -> io::Result<()> {
    let mut line = |label: &str, value: String| writeln!(out, "  {label:<24}{value}");
    if let Some(time) = report.target_time {
        line("target", format!("{}   first commit {time}", report.target_lsn))?;
    }
    let nearest =
        report.nearest_running_xacts_lsn.map(|lsn| match report.nearest_skipped_transactions {
            _ if report.restart_lsn == Some(lsn) => lsn.to_string(),
            Some(0) | None => format!("{lsn}   a slot cannot rely on starting here"),
            Some(skipped) => {
                format!("{lsn}   starting here would skip {}", count_of(skipped, "transaction"))
            }
        });
    line("nearest running-xacts", nearest.unwrap_or("none".to_owned()))?;
    let restart = report.restart_lsn.zip(report.consistent_lsn);
    let restart =
        restart.map(|(restart, consistent)| format!("{restart}   consistent at {consistent}"));
    line("restart point", restart.unwrap_or("none".to_owned()))?;
    let wal_len = report.end_lsn.bytes_since(report.restart_lsn.unwrap_or(report.target_lsn));
    let transactions = count_of(report.replayed_transactions, "transaction");
    line("would replay", format!("{transactions}, {} of WAL", size(wal_len)))?;
    let mut changed: Vec<_> = report.tables.iter().filter(|table| changes(table) > 0).collect();
    changed.sort_by_key(|table| (table.chosen != Some(true), std::cmp::Reverse(changes(table))));
    for table in changed.iter().take(MOST_TABLES) {
        line("", describe(table))?;
    }
    if changed.len() > MOST_TABLES {
        line("", format!("and {}", count_of((changed.len() - MOST_TABLES) as u64, "more table")))?;
    }
    let last_commit =
        report.end_time.map_or(String::new(), |time| format!("   last commit {time}"));
    line("holds up to", format!("{}{last_commit}", report.end_lsn))?;
    if report.verdict != Verdict::Safe {
        let earliest = report.earliest_safe_lsn.map(|lsn| lsn.to_string());
        line("earliest safe target", earliest.unwrap_or("none in this WAL".to_owned()))?;
    }
    Ok(())
}

fn changes(table: &ReportedTable) -> u64 {
    table.rows.inserts + table.rows.updates + table.rows.deletes + table.rows.truncates
}

fn describe(table: &ReportedTable) -> String {
    let rows = table.rows;
    let kinds = [(rows.inserts, "inserted"), (rows.updates, "updated"), (rows.deletes, "deleted")];
    let mut parts: Vec<_> = kinds
        .iter()
        .filter(|(rows, _)| *rows > 0)
        .map(|(rows, verb)| format!("{} {verb}", count(*rows)))
        .collect();
    parts.extend((table.rows.truncates > 0).then(|| count_of(table.rows.truncates, "truncate")));
    format!("{}: {}", terminal(&table.to_string()), parts.join(", "))
}

/// The plan, and where the route that was asked about will not do, the other way to the rows.
pub(super) fn write_next_steps(
    out: &mut Output<'_>,
    report: &Report,
    with_consumers: bool,
) -> io::Result<()> {
    let best = report.routes.best();
    let plans = [&report.plan, &best.plan].into_iter().flatten();
    let plan = plans.min_by_key(|plan| plan.verdict != Verdict::Safe);
    let plan = plan.filter(|plan| report.plan.is_some() || plan.verdict == Verdict::Safe);
    if let Some(plan) = plan {
        write!(out, "\n{plan}")?;
        if with_consumers {
            write!(out, "\n{}", plan.consumer_steps())?;
        } else {
            writeln!(
                out,
                "  --route any gives the best route's steps for a subscription and for Debezium."
            )?;
        }
    }
    if report.verdict != Verdict::Unsafe {
        return Ok(());
    }
    let lead = if plan.is_some() { "Or" } else { "Next" };
    let rows = &report.recovery;
    match report.earliest_safe_lsn {
        Some(lsn) if rows.is_empty() => writeln!(
            out,
            "\n  {lead}: rewind to {lsn}. The WAL given has no row to recover before it."
        ),
        Some(lsn) => {
            write!(out, "\n  {lead}: rewind to {lsn}, and recover the rows before it with\n{rows}")
        }
        None if rows.is_empty() => Ok(()),
        None => write!(out, "\n  {lead}: recover the rows that the WAL still has with\n{rows}"),
    }
}
