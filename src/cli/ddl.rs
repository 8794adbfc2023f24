//! `walscan ddl`: which table was truncated, rewritten, altered or dropped, and when.

use std::io::Write;
use std::ops::Range;

use clap::Args;
use serde::{Serialize, Serializer};

use super::args::{
    CatalogArgs, OutputArgs, RangeArgs, ReadTableArgs, ReportFormat, SourceArgs, given_inputs,
};
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use super::text;
use crate::catalog::{Base, Choice};
use crate::inspect::ddl::{DdlEntry, DdlList};
use crate::report::{Remedies, Remedy};

const EXAMPLES: &str = "\
Examples:
  # When was this table dropped, and where do I recover to?
  walscan ddl --table public.orders /backups/wal

  # What was done to the published tables since yesterday?
  walscan ddl --publication shop_pub --since '2026-03-01 09:00' /var/lib/postgresql/data

  # All DDL, without the nightly job's tables
  walscan ddl --all --exclude-table 'staging.*' /var/lib/postgresql/data

  # An archive, with names from a base backup
  walscan ddl --pgdata /backups/base --format json /backups/wal";

/// List the TRUNCATE, DROP, VACUUM FULL, CLUSTER and ALTER TABLE operations
///
/// An operation is listed where its transaction commits; rolled-back ones are not. Each comes with
/// the recovery_target_lsn that stops a recovery just before that commit. Promote the server
/// there: while it is only paused, it still holds the operation's lock. Under each TRUNCATE and
/// DROP stands the command that gets the table's rows back.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Ddl {
    #[command(flatten)]
    source: SourceArgs,

    /// Also list CREATE, GRANT, REVOKE and REFRESH, and DDL on indexes, views, types, publications,
    /// schemas, functions and roles
    #[arg(long)]
    all: bool,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    tables: ReadTableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    #[command(flatten)]
    output: OutputArgs,
}

impl Ddl {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let out = self.output.open(console)?;
        let choice = self.tables.choice()?;
        let survey = Survey::open(&self.source, &self.range, &self.catalog, console)?;
        let catalogs = self.catalog.open(&survey.archive, console)?;
        let list = read(&survey, catalogs.base(), &choice)?;
        let list = if self.all { list.with_all_ddl() } else { list };

        let inputs = given_inputs(&self.source, &self.catalog, &survey.archive);
        let remedies = Remedies {
            history: &list.names.history,
            base: catalogs.base(),
            inputs,
            has_paths_in_arguments: false,
        };
        let entries = list.entries().into_iter();
        let lines: Vec<_> = entries
            .map(|entry| DdlLine {
                remedy: entry.source.and_then(|it| remedies.extract(it)),
                entry,
            })
            .collect();
        out.write_report(|out| match self.output.format {
            ReportFormat::Json => lines.iter().try_for_each(|line| out.json_line(line)),
            ReportFormat::Text if lines.is_empty() => Ok(()),
            ReportFormat::Text => write_table(out, &lines),
        })?;
        if self.output.format == ReportFormat::Text {
            explain(&lines, console);
        }

        report_doubts(&survey, lines.iter().filter(|line| !line.entry.certain).count() as u64);
        if lines.is_empty() {
            let Range { start, end } = list.covered();
            console.note(format_args!("no operation on these tables from {start} to {end}"));
        }
        Ok(survey.status())
    }
}

/// Reads the catalog's history, and warns of what it lacks.
pub(super) fn read(survey: &Survey<'_>, base: Base<'_>, choice: &Choice) -> Result<DdlList, Error> {
    survey.check_reaches(survey.range.start)?;
    let list = DdlList::read(&survey.wal, survey.range.clone(), base, choice, &survey.options)?;
    survey.warn_of_unresolved(&list.names);
    list.breaks().for_each(|broken| survey.report_break(broken));
    Ok(list)
}

pub(super) fn report_doubts(survey: &Survey<'_>, operations: u64) {
    if operations > 0 {
        survey.report_incomplete(format_args!(
            "the WAL does not show what {} did, or to which table; add older WAL, or a base backup \
             from before as --pgdata",
            text::count_of(operations, "operation")
        ));
    }
}

/// A line of `--format json`.
#[derive(Serialize)]
struct DdlLine<'a> {
    #[serde(flatten)]
    entry: DdlEntry<'a>,
    #[serde(rename = "extract_command", serialize_with = "command_only")]
    remedy: Option<Remedy>,
}

fn command_only<S: Serializer>(remedy: &Option<Remedy>, serializer: S) -> Result<S::Ok, S::Error> {
    remedy.as_ref().map(|remedy| &remedy.command).serialize(serializer)
}

fn explain(lines: &[DdlLine<'_>], console: &Console) {
    if lines.iter().any(|line| line.remedy.as_ref().is_some_and(|remedy| remedy.needs_backup)) {
        console.note("for `walscan extract`, set BACKUP to a base backup from before that commit");
    }
    if lines.iter().any(|line| line.entry.recovery_target_lsn.is_some()) {
        console.note(
            "set recovery_target_lsn to \"recover to\", and promote there: a recovery that is only \
             paused still holds the operation's lock",
        );
    }
}

fn description(entry: &DdlEntry<'_>) -> String {
    let files = match (entry.old_file, entry.new_file) {
        (Some(old), Some(new)) if old != new => format!(", file {old} -> {new}"),
        (Some(old), _) => format!(", file {old}"),
        (None, Some(new)) => format!(", file ? -> {new}"),
        (None, None) => String::new(),
    };
    entry.statement() + &files
}

fn write_table(out: &mut impl Write, lines: &[DdlLine<'_>]) -> std::io::Result<()> {
    let cells = |DdlLine { entry, .. }: &DdlLine<'_>| {
        let by_oid = || entry.database_oid.is_valid().then(|| entry.database_oid.to_string());
        vec![
            entry.time.map_or_else(|| format!("still {}", entry.outcome), |time| time.to_string()),
            entry.lsn.to_string(),
            entry.xid.to_string(),
            text::or_dash(entry.recovery_target_lsn),
            text::or_dash(entry.database.clone().or_else(by_oid)),
            text::or_dash(entry.relation_label()) + if entry.certain { "" } else { " ?" },
            description(entry),
        ]
    };
    let headings = ["committed", "LSN", ">xid", "recover to", "database", "table", "operation"];
    let remedies = [None].into_iter().chain(lines.iter().map(|line| line.remedy.as_ref()));
    text::long_table(&headings, lines.iter().map(cells)).zip(remedies).try_for_each(
        |(row, remedy)| {
            writeln!(out, "{row}")?;
            remedy.iter().try_for_each(|remedy| writeln!(out, "    {}", remedy.command))
        },
    )
}
