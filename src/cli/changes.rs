//! `walscan changes`: the rows that committed transactions changed.

use std::ops::Range;
use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::args::{CatalogArgs, Destination, RangeArgs, SourceArgs, TableArgs};
use super::atomic_file::Contents;
use super::survey::Survey;
use super::text::count;
use super::{Console, Error, Status};
use crate::catalog::{History, Reach, Sources};
use crate::changes::{self, Filter, Format, Operation, Options, Report, Schemas};
use crate::pg::{Lsn, Xid};
use crate::wal::LONGEST_PAGE_HEADER;
use crate::xact;

/// The least that the server's own `logical_decoding_work_mem` can be.
const MIN_WORK_MEM: usize = 64 << 10;

const EXAMPLES: &str = "\
Examples:
  # Make a script of the changes that a subscriber missed
  walscan changes --start 8/B0814AC0 --end 8/B0824300 --table public.orders /var/lib/postgresql/data

  # Take back one transaction
  walscan changes --xid 17284 --format undo /var/lib/postgresql/data

  # What was deleted this afternoon?
  walscan changes --since '2026-03-02 12:00' --operation delete --format json --pgdata data/ archive/";

#[derive(Clone, Copy, ValueEnum)]
enum FormatArg {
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
enum Origin {
    Any,
    None,
}

/// Decode the rows that changed, with no server
///
/// Prints whole committed transactions in commit order, reading each row with the schema of its own
/// moment. The range applies to commits. It needs WAL written at wal_level = logical. What cannot
/// be given exactly is reported, with exit status 3.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Changes {
    #[command(flatten)]
    source: SourceArgs,

    /// Keep this much waiting output in memory, and the rest in a temporary file
    #[arg(long, value_name = "SIZE", default_value = "64MB", value_parser = parse_work_mem)]
    #[arg(help_heading = "Reading")]
    work_mem: usize,

    /// Where that file goes [default: $TMPDIR, or /tmp]
    #[arg(long, value_name = "DIR", help_heading = "Reading")]
    temp_dir: Option<PathBuf>,

    #[command(flatten)]
    range: RangeArgs,

    /// Only this transaction, or the one that this subtransaction is part of. Takes a comma list
    #[arg(
        short,
        long = "xid",
        value_name = "XID",
        value_delimiter = ',',
        help_heading = "Filters"
    )]
    xids: Vec<u32>,

    /// Only these kinds of change [default: all; no messages once tables are chosen]
    #[arg(long = "operation", value_name = "KIND", value_delimiter = ',', ignore_case = true)]
    #[arg(help_heading = "Filters")]
    operations: Vec<OperationArg>,

    /// With none, leave out what was replicated from another server
    #[arg(long, value_enum, default_value_t = Origin::Any, help_heading = "Filters")]
    origin: Origin,

    #[command(flatten)]
    tables: TableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    /// The form of the result
    #[arg(long, value_enum, default_value_t = FormatArg::Sql, help_heading = "Output")]
    format: FormatArg,

    #[command(flatten)]
    destination: Destination,
}

impl Changes {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let choice = self.tables.choice()?;
        let mut out = self.destination.open(console, Contents::RowData)?;
        let survey = Survey::open(&self.source, &self.range, console)?;
        let mut options = self.options(&survey, choice.has_all_tables(), out.is_terminal())?;
        let lookback = xact::lookback(&survey.wal, survey.range.start, &survey.options)?;
        let catalogs = self.catalog.open(&survey.archive, console)?;
        let history = History::build(&Sources {
            wal: &survey.wal,
            range: lookback.start..Lsn::MAX,
            base: catalogs.base(),
            database: choice.database.as_ref(),
            reach: Reach::AsNeeded { max_segments: None },
            options: &survey.options,
        })?;
        check_range(&survey, &history)?;
        // A running server may write more before the second scan, and the history would lack it.
        if history.breaks().iter().all(|broken| broken.resume.is_some()) {
            options.filter.commits.end = survey.range.end.min(history.end().lsn);
        }
        let layout = survey.wal.identity().layout;
        let schemas = Schemas::new(&history, &choice, lookback.start, &options, layout)?;
        introduce(&schemas, options.format, &survey);
        let report =
            changes::decode(&survey.wal, &survey.options, lookback, &schemas, &options, &mut out)?;
        summarize(&report, &survey);
        out.finish()?;
        Ok(survey.status())
    }

    fn options(
        &self,
        survey: &Survey<'_>,
        has_all_tables: bool,
        is_terminal: bool,
    ) -> Result<Options, Error> {
        if let Some(path) = self.temp_dir.as_ref().filter(|path| !path.is_dir()) {
            return Err(format!("--temp-dir {} is not a directory", path.display()).into());
        }
        let is_default = |&operation: &Operation| has_all_tables || operation != Operation::Message;
        let operations = match self.operations.as_slice() {
            [] => Operation::ALL.into_iter().filter(is_default).collect(),
            chosen => chosen.iter().map(|&operation| operation.into()).collect(),
        };
        let filter = Filter {
            commits: survey.range.clone(),
            xids: self.xids.iter().copied().map(Xid).collect(),
            operations,
            only_local: self.origin == Origin::None,
        };
        Ok(Options {
            format: self.format.into(),
            filter,
            work_mem: self.work_mem,
            spill_directory: self.temp_dir.clone().unwrap_or_else(std::env::temp_dir),
            is_terminal,
        })
    }
}

/// Output that ends early must not pass for all that happened.
fn check_range(survey: &Survey<'_>, history: &History) -> Result<(), Error> {
    let (Range { start, end }, reached) = (survey.range.clone(), history.end());
    // The server's own position for the end of the WAL may lie past a page header.
    let ends_before = |lsn| reached.next + LONGEST_PAGE_HEADER < lsn;
    let cause = |lsn| format!("the WAL given ends at {}, before {lsn}", reached.lsn);
    if ends_before(start) {
        return Err(
            format!("{}; check the position, or add newer WAL as a PATH", cause(start)).into()
        );
    }
    if end != Lsn::MAX && ends_before(end) {
        survey.report_incomplete(format_args!("{}; add newer WAL as a PATH", cause(end)));
    } else if let Some(ahead) = history.base_is_ahead().filter(|_| end == Lsn::MAX) {
        survey.console.note(format_args!("{}, which the cluster has reached", cause(ahead)));
    }
    if let Some(torn) = reached.torn.as_ref().filter(|torn| torn.lsn < end) {
        let (lsn, cause) = (torn.lsn, &torn.cause);
        survey
            .console
            .note(format_args!("the last record, at {lsn}, is unfinished or damaged: {cause}"));
    }
    Ok(())
}

fn introduce(schemas: &Schemas<'_>, format: Format, survey: &Survey<'_>) {
    for object in schemas.unresolved() {
        survey.report_incomplete(format_args!(
            "{object} is not in what the WAL shows of the catalog; give --pgdata or --catalog"
        ));
    }
    if let Some(operation) = schemas.first_alteration().filter(|_| format.is_script()) {
        let table = operation.name.as_ref().map_or("a table".to_owned(), ToString::to_string);
        survey.console.note(format_args!(
            "the script holds no DDL, and {} on {table} commits at {}; `walscan ddl` lists it all",
            operation.kind,
            operation.outcome.lsn()
        ));
    }
}

fn summarize(report: &Report, survey: &Survey<'_>) {
    for warning in &report.warnings {
        let (message, first) = (&warning.message, warning.first);
        survey.report_incomplete(match warning.count {
            1 => format!("{message} (at {first})"),
            many => format!("{message} ({} times, first at {first})", count(many)),
        });
    }
    if report.unlisted_warnings > 0 {
        let more = count(report.unlisted_warnings);
        survey.report_incomplete(format_args!("{more} more warnings are not listed"));
    }
    for xid in &report.xids_not_found {
        survey.report_incomplete(format_args!("transaction {xid} has no commit in the range"));
    }
    if let Some(broken) = &report.stopped_at {
        survey.report_damage(format_args!("{broken}; the output ends there; {}", broken.remedy()));
    } else if report.transactions == 0 {
        survey.console.note("no transaction in the range has a change that was asked for");
    }
}

impl From<FormatArg> for Format {
    fn from(format: FormatArg) -> Self {
        match format {
            FormatArg::Sql => Self::Sql,
            FormatArg::Undo => Self::Undo,
            FormatArg::Json => Self::Json,
            FormatArg::TestDecoding => Self::TestDecoding,
        }
    }
}

impl From<OperationArg> for Operation {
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

/// Reads a size as `postgresql.conf` has it. As there, a bare number is in kilobytes.
fn parse_work_mem(text: &str) -> Result<usize, String> {
    let unit = text.trim().trim_start_matches(|character: char| character.is_ascii_digit());
    let number = text.trim().strip_suffix(unit).and_then(|digits| digits.parse::<usize>().ok());
    let shift = match unit.trim().to_ascii_lowercase().as_str() {
        "b" => Some(0),
        "" | "k" | "kb" | "kib" => Some(10),
        "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    match number.zip(shift).and_then(|(number, shift)| number.checked_mul(1 << shift)) {
        Some(bytes @ MIN_WORK_MEM..) => Ok(bytes),
        Some(_) => Err("the least is 64kB".to_owned()),
        None => Err("not a size; write it like 64MB".to_owned()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_sizes_as_the_server_does() {
        assert_eq!(
            ["64MB", "1 gb", "128"].map(parse_work_mem),
            [64 << 20, 1 << 30, 128 << 10].map(Ok)
        );
        for text in ["", "MB", "-1MB", "1.5GB", "63kB", "99999999999999999GB"] {
            assert!(parse_work_mem(text).is_err(), "{text}");
        }
    }
}
