//! The verdict for a person: it leads with the answer, and fits a screen.

use std::io::{self, Write};
use std::path::Path;

use anstyle::AnsiColor;

use crate::cli::output::Output;
use crate::cli::text::{count, count_of, size};
use crate::pg::quote::{shell, terminal};
use crate::rewind::{Finding, Report, Severity, Table, Verdict};

/// The JSON report has the rest.
const MOST_FINDINGS: usize = 6;
const MOST_TABLES: usize = 5;

pub(in crate::cli) fn write_verdict(out: &mut Output<'_>, report: &Report) -> io::Result<()> {
    let (color, word) = match report.verdict {
        Verdict::Safe => (AnsiColor::Green, "SAFE"),
        Verdict::Unsafe => (AnsiColor::Red, "UNSAFE"),
        Verdict::Unknown => (AnsiColor::Yellow, "UNKNOWN"),
    };
    write!(out, "{}  rewind to {}", out.palette().paint(color, word), report.target_lsn)?;
    if let Some(time) = report.target_time {
        write!(out, " ({time})")?;
    }
    write!(out, ", PostgreSQL {}", report.postgres_version)?;
    match (&report.database, report.database_oid) {
        (Some(name), _) => writeln!(out, ", database {}", terminal(name))?,
        (None, Some(oid)) => writeln!(out, ", database {oid}")?,
        (None, None) => writeln!(out)?,
    }
    write_findings(out, &report.findings)?;
    writeln!(out)?;
    write_figures(out, report)?;
    if !report.notes.is_empty() {
        writeln!(out)?;
    }
    report.notes.iter().try_for_each(|note| writeln!(out, "  Note: {}", terminal(note)))
}

fn write_findings(out: &mut Output<'_>, findings: &[Finding]) -> io::Result<()> {
    if !findings.is_empty() {
        writeln!(out)?;
    }
    // What follows from an operation that is already shown would only bury the other reasons.
    let mut shown: Vec<&Finding> = Vec::new();
    for finding in findings {
        let is_explained = |cause: &&Finding| cause.operation.is_some() && cause.xid == finding.xid;
        let is_consequence =
            finding.code().starts_with("catalog-") && shown.iter().any(is_explained);
        if shown.len() < MOST_FINDINGS && !is_consequence {
            shown.push(finding);
        }
    }
    for (index, finding) in shown.iter().enumerate() {
        let label = match finding.severity {
            Severity::Blocker => "",
            Severity::Doubt => "doubt: ",
            Severity::Warning => "warning: ",
        };
        writeln!(out, "  {label}{} [{}]", terminal(&finding.message), finding.code())?;
        let is_repeated = shown.get(index + 1).is_some_and(|next| next.hint == finding.hint);
        if let Some(hint) = finding.hint.as_ref().filter(|_| !is_repeated) {
            writeln!(out, "    hint: {}", terminal(hint))?;
        }
    }
    match findings.len() - shown.len() {
        0 => Ok(()),
        more => writeln!(
            out,
            "  and {}; --format json lists them all",
            count_of(more as u64, "more finding")
        ),
    }
}

fn write_figures(out: &mut Output<'_>, report: &Report) -> io::Result<()> {
    let mut line = |label: &str, value: String| writeln!(out, "  {label:<24}{value}");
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

fn changes(table: &Table) -> u64 {
    table.rows.inserts + table.rows.updates + table.rows.deletes + table.truncates
}

fn describe(table: &Table) -> String {
    let name = match (&table.name, table.oid, table.relfilenode) {
        (Some(name), ..) => terminal(name).into_owned(),
        (None, Some(oid), _) => format!("relation {oid}"),
        (None, None, file) => format!("file {}", file.unwrap_or_default()),
    };
    let rows = table.rows;
    let kinds = [(rows.inserts, "inserted"), (rows.updates, "updated"), (rows.deletes, "deleted")];
    let mut parts: Vec<_> = kinds
        .iter()
        .filter(|(rows, _)| *rows > 0)
        .map(|(rows, verb)| format!("{} {verb}", count(*rows)))
        .collect();
    parts.extend((table.truncates > 0).then(|| count_of(table.truncates, "truncate")));
    format!("{name}: {}", parts.join(", "))
}

/// The plan, and where a new slot will not do, the other way to get the rows back.
pub(super) fn write_next_steps(
    out: &mut Output<'_>,
    report: &Report,
    arguments: &[String],
) -> io::Result<()> {
    if let Some(plan) = &report.plan {
        write!(out, "\n{plan}")?;
    }
    if report.verdict != Verdict::Unsafe {
        return Ok(());
    }
    let lead = if report.plan.is_some() { "Or" } else { "Next" };
    let mut command = format!("walscan changes --start {}", report.target_lsn);
    if let Some(earliest) = report.earliest_safe_lsn {
        writeln!(out, "\n  {lead}: rewind to {earliest}, and recover the rows before it with")?;
        command += &format!(" --end {earliest}");
    } else {
        writeln!(out, "\n  {lead}: recover the rows that the WAL still has with")?;
    }
    let arguments: Vec<_> = arguments.iter().map(|argument| shell(argument)).collect();
    writeln!(out, "        {command} {}", arguments.join(" "))
}

/// A path that cannot be taken for an option.
pub(super) fn path_argument(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.starts_with('-') { format!("./{path}") } else { path.into_owned() }
}
