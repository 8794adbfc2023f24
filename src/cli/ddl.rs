//! `walscan ddl`: which table was truncated, rewritten, altered or dropped, and when.

use std::io::Write;
use std::ops::Range;

use clap::Args;

use super::args::{CatalogArgs, OutputArgs, RangeArgs, ReportFormat, SourceArgs, TableArgs};
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use super::text;
use crate::inspect::ddl::{DdlEntry, DdlList};

const EXAMPLES: &str = "\
Examples:
  # When was this table dropped, and where do I recover to?
  walscan ddl --table public.orders /backups/wal

  # What was done to the published tables since yesterday?
  walscan ddl --publication shop_pub --since '2026-03-01 09:00' /var/lib/postgresql/data

  # An archive, with names from a base backup
  walscan ddl --pgdata /backups/base --format json /backups/wal";

/// List the TRUNCATE, DROP, VACUUM FULL, CLUSTER and ALTER TABLE operations
///
/// An operation is listed where its transaction commits; rolled-back ones are not. Each comes with
/// the recovery_target_lsn that stops a recovery just before that commit. Promote the server
/// there: while it is only paused, it still holds the operation's lock.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Ddl {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    tables: TableArgs,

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
        survey.check_reaches(survey.range.start)?;
        let catalogs = self.catalog.open(&survey.archive, console)?;
        let range = survey.range.clone();
        let list = DdlList::read(&survey.wal, range, catalogs.base(), &choice, &survey.options)?;
        survey.warn_of_unresolved(&list.names);
        list.breaks().for_each(|broken| survey.report_break(broken));

        let lines: Vec<_> = list.entries().collect();
        out.write_report(|out| match self.output.format {
            ReportFormat::Json => lines.iter().try_for_each(|line| out.json_line(line)),
            ReportFormat::Text if lines.is_empty() => Ok(()),
            ReportFormat::Text => write_table(out, &lines),
        })?;
        let has_target = lines.iter().any(|line| line.recovery_target_lsn.is_some());
        if has_target && matches!(self.output.format, ReportFormat::Text) {
            console.note(
                "set recovery_target_lsn to \"recover to\", and promote there: a recovery that is \
                 only paused still holds the operation's lock",
            );
        }

        let in_doubt = lines.iter().filter(|line| !line.certain).count() as u64;
        if in_doubt > 0 {
            survey.report_incomplete(format_args!(
                "the WAL does not show what {} did, or to which table; add older WAL, or a base \
                 backup from before as --pgdata",
                text::count_of(in_doubt, "operation")
            ));
        } else if lines.is_empty() {
            let Range { start, end } = list.covered();
            console.note(format_args!("no operation on these tables from {start} to {end}"));
        }
        Ok(survey.status())
    }
}

fn description(entry: &DdlEntry<'_>) -> String {
    let words: Vec<_> = [entry.operation.as_str()].into_iter().chain(entry.detail).collect();
    let files = match (entry.old_file, entry.new_file) {
        (Some(old), Some(new)) if old != new => format!(", file {old} -> {new}"),
        (Some(old), _) => format!(", file {old}"),
        (None, Some(new)) => format!(", file ? -> {new}"),
        (None, None) => String::new(),
    };
    words.join(" ") + &files
}

fn write_table(out: &mut impl Write, lines: &[DdlEntry<'_>]) -> std::io::Result<()> {
    let cells = |line: &DdlEntry<'_>| {
        let by_oid = || line.relation_oid.map(|oid| format!("OID {oid}"));
        vec![
            line.time.map_or_else(|| format!("still {}", line.outcome), |time| time.to_string()),
            line.lsn.to_string(),
            line.xid.to_string(),
            text::or_dash(line.recovery_target_lsn),
            line.database.clone().unwrap_or_else(|| line.database_oid.to_string()),
            text::or_dash(line.relation.clone().or_else(by_oid))
                + if line.certain { "" } else { " ?" },
            description(line),
        ]
    };
    let headings = ["committed", "LSN", ">xid", "recover to", "database", "table", "operation"];
    text::write_long_table(out, &headings, lines.iter().map(cells))
}
