//! `walscan changes`: the rows that committed transactions changed.

use clap::{Args, ValueEnum};

use super::args::{
    CatalogArgs, Destination, RangeArgs, ReadTableArgs, SourceArgs, SpillArgs, parse_xid,
};
use super::atomic_file::OutputKind;
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use super::text::count;
use crate::changes::session::{ChangeFormat, Notice, Options, Session};
use crate::changes::{ChangeKind, Condition, Conditions, DecodeReport, Filter};
use crate::pg::Xid;

const EXAMPLES: &str = "\
Examples:
  # Make a script of the changes that a subscriber missed
  walscan changes --strict --start 8/B0814AC0 --end 8/B0824300 --table public.orders /var/lib/postgresql/data

  # Take back one transaction
  walscan changes --strict --xid 17284 --format undo /var/lib/postgresql/data

  # One row's history, before and after each change
  walscan changes --table public.orders --where id=42 --format json /var/lib/postgresql/data

  # What was deleted this afternoon?
  walscan changes --since '2026-03-02 12:00' --operation delete --full-rows --format json --pgdata data/ archive/";

#[derive(Clone, Copy, ValueEnum)]
enum ChangeFormatArg {
    /// A script for psql that repeats the changes
    Sql,
    /// A script for psql that takes them back, newest first
    Undo,
    /// JSON Lines, shaped like wal2json's format 2
    Json,
    /// What the server's test_decoding plugin prints
    TestDecoding,
}

#[derive(Clone, Copy, ValueEnum)]
enum OperationArg {
    Insert,
    Update,
    Delete,
    Truncate,
    Message,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum OriginArg {
    Any,
    None,
}

/// Decode the rows that changed, with no server
///
/// Prints whole committed transactions in commit order, reading each row with the schema of its own
/// moment. The range applies to commits. What a record does not hold of its row, as at the default
/// wal_level, is taken from page images. What cannot be given exactly is reported, with exit status 3.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ChangesCommand {
    #[command(flatten)]
    source: SourceArgs,

    #[command(flatten)]
    spill: SpillArgs,

    #[command(flatten)]
    range: RangeArgs,

    /// Only this transaction, or the one that this subtransaction is part of. Takes a comma list
    #[arg(short, long = "xid", value_name = "XID", value_delimiter = ',')]
    #[arg(value_parser = parse_xid, help_heading = "Filters")]
    xids: Vec<Xid>,

    /// Only these kinds of change [default: all; no messages once tables are chosen]
    #[arg(long = "operation", value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    #[arg(help_heading = "Filters")]
    operations: Vec<OperationArg>,

    /// Only rows that had or got this value, such as id=42. Implies --full-rows
    ///
    /// Write the value as walscan prints it. Repeat the option to allow several values of one column,
    /// or to test several columns at once.
    #[arg(long = "where", value_name = "COLUMN=VALUE", help_heading = "Filters")]
    conditions: Vec<Condition>,

    /// With none, leave out what was replicated from another server
    #[arg(long, value_enum, default_value_t = OriginArg::Any, help_heading = "Filters")]
    origin: OriginArg,

    #[command(flatten)]
    tables: ReadTableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    /// The form of the result
    #[arg(long, value_enum, default_value_t = ChangeFormatArg::Sql, help_heading = "Output")]
    format: ChangeFormatArg,

    /// Give every old and new value, as under REPLICA IDENTITY FULL
    #[arg(long, help_heading = "Output")]
    full_rows: bool,

    /// End the output before the first transaction that cannot be given exactly. A script then ends
    /// by failing in psql. An undo script also fails, and changes nothing, if a row has changed since
    #[arg(long, help_heading = "Output")]
    strict: bool,

    #[command(flatten)]
    destination: Destination,
}

impl ChangesCommand {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let choice = self.tables.choice()?;
        let mut out = self.destination.open(console, OutputKind::RowData)?;
        let survey = Survey::open(&self.source, &self.range, &self.catalog, console)?;
        let options = self.options(&survey, choice.has_all_tables(), out.is_terminal())?;
        let catalogs = self.catalog.open(&survey.archive, console)?;
        let (base, directory) = (catalogs.base(), catalogs.directory.as_ref());
        let session =
            Session::open(&survey.wal, base, directory, &survey.options, &choice, options)?;
        let report = session.write(&mut out, &mut |notice| match notice {
            Notice::Incomplete(reason) => survey.report_incomplete(reason),
            Notice::Warning(warning) => console.warn(warning),
            Notice::Note(note) => console.note(note),
        })?;
        summarize(&report, self.strict, &survey);
        out.finish()?;
        Ok(survey.status())
    }

    fn options(
        &self,
        survey: &Survey<'_>,
        has_all_tables: bool,
        is_terminal: bool,
    ) -> Result<Options, Error> {
        let has_all_rows = has_all_tables && self.conditions.is_empty();
        let is_default = |&operation: &ChangeKind| has_all_rows || operation != ChangeKind::Message;
        let operations = match self.operations.as_slice() {
            [] => ChangeKind::ALL.into_iter().filter(is_default).collect(),
            chosen => chosen.iter().copied().map(ChangeKind::from).collect(),
        };
        let filter = Filter {
            commits: survey.range.clone(),
            xids: self.xids.clone(),
            operations,
            only_local: self.origin == OriginArg::None,
        };
        Ok(Options {
            format: self.format.into(),
            filter,
            conditions: Conditions::new(self.conditions.clone()),
            has_full_rows: self.full_rows,
            limits: self.spill.limits()?,
            is_strict: self.strict,
            is_terminal,
        })
    }
}

fn summarize(report: &DecodeReport, is_strict: bool, survey: &Survey<'_>) {
    for warning in &report.warnings {
        let (mut message, first) = (warning.cause.clone(), warning.first);
        if !is_strict && !warning.outcome.is_empty() {
            message = format!("{message}; {}", warning.outcome);
        }
        survey.report_incomplete(match warning.count {
            1 => format!("{message} (at {first})"),
            many => format!("{message} ({} times, first at {first})", count(many)),
        });
    }
    if report.unlisted_warnings > 0 {
        let more = count(report.unlisted_warnings);
        survey.report_incomplete(format_args!("{more} more warnings are not listed"));
    }
    if let Some(lsn) = report.refused {
        survey.report_incomplete(format_args!(
            "the output ends before the transaction that commits at {lsn}, which cannot be given \
             exactly; without --strict it is given as far as it is known"
        ));
    }
    for xid in report.xids_not_found.iter().filter(|_| report.refused.is_none()) {
        survey.report_incomplete(format_args!("transaction {xid} has no commit in the range"));
    }
    if let Some(broken) = &report.stopped_at {
        survey.report_damage(format_args!("{broken}; the output ends there; {}", broken.remedy()));
    } else if report.transactions == 0
        && report.warnings.is_empty()
        && !(is_strict && survey.status() == Status::Unknown)
    {
        survey.console.note("no transaction in the range has a change that was asked for");
    }
}

impl From<ChangeFormatArg> for ChangeFormat {
    fn from(format: ChangeFormatArg) -> Self {
        match format {
            ChangeFormatArg::Sql => Self::Sql,
            ChangeFormatArg::Undo => Self::Undo,
            ChangeFormatArg::Json => Self::Json,
            ChangeFormatArg::TestDecoding => Self::TestDecoding,
        }
    }
}

impl From<OperationArg> for ChangeKind {
    fn from(operation: OperationArg) -> Self {
        match operation {
            OperationArg::Insert => Self::Insert,
            OperationArg::Update => Self::Update,
            OperationArg::Delete => Self::Delete,
            OperationArg::Truncate => Self::Truncate,
            OperationArg::Message => Self::Message,
        }
    }
}
