//! `walscan ddl`: which table was truncated, rewritten, altered or dropped, and when.

use std::io::Write;

use clap::Args;
use serde::Serialize;

use super::args::{CatalogArgs, Format, OutputArgs, RangeArgs, SourceArgs, TableArgs};
use super::survey::Survey;
use super::{Console, Error, Status, text};
use crate::catalog::{Coverage, Moment, Operation, OperationKind, Outcome, Reach};
use crate::inspect::Names;
use crate::pg::{Lsn, Oid, Timestamp, Xid};
use crate::xact;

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
/// the recovery_target_lsn that stops a recovery just before that commit.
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
        let survey = Survey::open(&self.source, &self.range, console)?;
        let range = survey.range.clone();
        survey.check_reaches(range.start)?;
        let start = xact::lookback(&survey.wal, range.start, &survey.options)?.start;
        let reach = Reach::AsNeeded { max_segments: None };
        let names = survey.load_names(&self.catalog, &choice, start..range.end, reach)?;
        for broken in names.history.breaks() {
            if broken.start < range.end && broken.resume.is_none_or(|resume| resume >= start) {
                survey.report_break(broken);
            }
        }

        let is_in_range = |operation: &&Operation| match operation.outcome.commit() {
            Some(commit) => range.contains(&commit.lsn),
            None => range.end == Lsn::MAX,
        };
        let operations = names.history.operations().iter().filter(is_in_range);
        let lines: Vec<_> =
            operations.filter_map(|operation| Line::new(operation, &names)).collect();
        out.write_report(|out| match self.output.format {
            Format::Json => lines.iter().try_for_each(|line| out.json_line(line)),
            Format::Text if lines.is_empty() => Ok(()),
            Format::Text => write_table(out, &lines),
        })?;

        let in_doubt = lines.iter().filter(|line| !line.certain).count() as u64;
        if in_doubt > 0 {
            survey.report_incomplete(format_args!(
                "the WAL does not show what {} did, or to which table; add older WAL, or a base \
                 backup from before as --pgdata",
                text::count_of(in_doubt, "operation")
            ));
        } else if lines.is_empty() {
            let end = names.history.end().lsn.min(range.end);
            let start = range.start.max(names.history.start());
            console.note(format_args!("no operation on these tables from {start} to {end}"));
        }
        Ok(survey.status())
    }
}

#[derive(Serialize)]
struct Line<'a> {
    time: Option<Timestamp>,
    /// The record that shows the operation.
    lsn: Lsn,
    xid: Xid,
    outcome: &'static str,
    commit_lsn: Option<Lsn>,
    recovery_target_lsn: Option<Lsn>,
    database: Option<String>,
    database_oid: Oid,
    relation: Option<String>,
    relation_oid: Option<Oid>,
    operation: String,
    detail: Option<&'a str>,
    old_file: Option<Oid>,
    new_file: Option<Oid>,
    /// False if the kind of operation is not known, or whether it hit a chosen table.
    certain: bool,
}

impl<'a> Line<'a> {
    /// `None` if the operation is known to be on no chosen table.
    fn new(operation: &'a Operation, names: &Names) -> Option<Self> {
        let &Operation { kind, database, relation, lsn, xid, outcome, .. } = operation;
        let Names { history, selection, .. } = names;
        let coverage = match relation {
            Some(relation) => selection.covers(history, database, relation, Moment { lsn, xid }),
            None if !selection.has_database(database) => Coverage::No,
            None if selection.is_everything() && !selection.is_database_unresolved() => {
                Coverage::Itself
            }
            None if selection.holding_databases().contains(&database) => Coverage::Itself,
            None => Coverage::Unknown,
        };
        let commit = outcome.commit();
        (coverage != Coverage::No).then(|| Self {
            time: commit.map(|commit| commit.time),
            lsn,
            xid,
            outcome: match outcome {
                Outcome::Committed(_) => "committed",
                Outcome::Prepared => "prepared",
                Outcome::Open => "open",
            },
            commit_lsn: commit.map(|commit| commit.lsn),
            recovery_target_lsn: commit.map(|commit| commit.prev),
            database: names.database(database, lsn),
            database_oid: database,
            relation: operation.name.as_ref().map(ToString::to_string),
            relation_oid: relation,
            operation: kind.to_string(),
            detail: operation.detail.as_deref(),
            old_file: operation.old_file,
            new_file: operation.new_file,
            certain: coverage != Coverage::Unknown && kind != OperationKind::Unidentified,
        })
    }

    fn description(&self) -> String {
        let mut text =
            [self.operation.as_str()].into_iter().chain(self.detail).collect::<Vec<_>>().join(" ");
        match (self.old_file, self.new_file) {
            (Some(old), Some(new)) if old != new => text += &format!(", file {old} -> {new}"),
            (Some(old), _) => text += &format!(", file {old}"),
            (None, Some(new)) => text += &format!(", file ? -> {new}"),
            (None, None) => {}
        }
        text
    }
}

fn write_table(out: &mut impl Write, lines: &[Line<'_>]) -> std::io::Result<()> {
    let cells = |line: &Line<'_>| {
        let by_oid = || line.relation_oid.map(|oid| format!("OID {oid}"));
        vec![
            line.time.map_or_else(|| format!("still {}", line.outcome), |time| time.to_string()),
            line.lsn.to_string(),
            line.xid.to_string(),
            text::or_dash(line.recovery_target_lsn),
            line.database.clone().unwrap_or_else(|| line.database_oid.to_string()),
            text::or_dash(line.relation.clone().or_else(by_oid))
                + if line.certain { "" } else { " ?" },
            line.description(),
        ]
    };
    let headings = ["committed", "LSN", ">xid", "recover to", "database", "table", "operation"];
    text::write_table(out, &headings, lines.iter().map(cells))
}
