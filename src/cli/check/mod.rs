//! `walscan check`: how far back one could go right now, for a monitoring system.

mod nagios;
mod prometheus;

use std::io;

use clap::{Args, ValueEnum};
use serde::Serialize;

use super::args::{CatalogArgs, Destination, SourceArgs, TableArgs, given_inputs, parse_age};
use super::atomic_file::OutputKind;
use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};
use crate::check::{Check, CheckReport, Health, Thresholds, Way};
use crate::inspect::units::Age;
use crate::pg::Timestamp;
use crate::rewind::Route;

const FORMAT_VERSION: u32 = 1;

const AFTER_HELP: &str = "\
Examples:
  # How far back could I go right now, and what sets that limit?
  walscan check /var/lib/postgresql/data /backups/wal

  # As a Nagios or Icinga plugin
  walscan check --warning 6h --critical 1h --publication cdc /var/lib/postgresql/data /backups/wal

  # For node_exporter's textfile collector, every minute
  walscan check --warning 6h --format prometheus --output /var/lib/node_exporter/walscan.prom \\
      /var/lib/postgresql/data /backups/wal

Exit status:
  0  OK
  1  WARNING: less than --warning, or something would defeat a recovery
  2  CRITICAL: less than --critical, or there is no way back
  3  UNKNOWN: could not run, or nothing could be proved";

/// Say how far back one could go right now, for monitoring
///
/// For each of the three routes of find-restart, and for getting old rows back, it gives the
/// earliest position, its time and age, and what sets that limit. It reads no further back than the
/// thresholds need. It also warns of a stalled archive, a lost slot and the like.
#[derive(Args)]
#[command(after_help = AFTER_HELP)]
#[command(mut_arg("database", |arg| arg.help(
    "A database's name or OID [default: each that has a logical slot, or else each but the templates]"
)))]
pub(super) struct CheckCommand {
    /// WARNING if the way back is shorter than this, such as 6h, 30m or 2d
    #[arg(short, long, value_name = "AGE", value_parser = parse_age)]
    warning: Option<Age>,

    /// CRITICAL if it is shorter than this
    #[arg(short, long, value_name = "AGE", value_parser = parse_age)]
    critical: Option<Age>,

    /// The way back that the thresholds apply to
    #[arg(long, value_enum, default_value_t = WayArg::Any)]
    route: WayArg,

    /// WARNING if a finished segment has not been archived for this long
    #[arg(long, value_name = "AGE", value_parser = parse_age, default_value = "1m")]
    max_archive_lag: Age,

    #[command(flatten)]
    tables: TableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    #[command(flatten)]
    source: SourceArgs,

    /// The form of the result
    #[arg(long, value_enum, default_value_t = CheckFormatArg::Text, help_heading = "Output")]
    format: CheckFormatArg,

    #[command(flatten)]
    destination: Destination,
}

#[derive(Clone, Copy, ValueEnum)]
enum WayArg {
    /// The best of the three routes for a consumer
    Any,
    CopySlot,
    Replay,
    WriteSlot,
    /// Taking back a DELETE or an UPDATE, which also works at wal_level = replica
    OldRows,
}

#[derive(Clone, Copy, ValueEnum)]
enum CheckFormatArg {
    /// As a Nagios plugin prints
    Text,
    Json,
    /// Prometheus' text format
    Prometheus,
}

#[derive(Serialize)]
struct CheckJson<T> {
    format_version: u32,
    #[serde(flatten)]
    report: T,
}

#[derive(Serialize)]
struct JsonFailure {
    status: Health,
    time: Timestamp,
    error: String,
}

impl From<Health> for Status {
    /// Only the numbers are the same.
    fn from(health: Health) -> Self {
        match health {
            Health::Ok => Self::Yes,
            Health::Warning => Self::No,
            Health::Critical => Self::CouldNotRun,
            Health::Unknown => Self::Unknown,
        }
    }
}

impl CheckCommand {
    /// A failure is a result too, so that a file of metrics never keeps the last good values.
    pub(super) fn run(self, console: &Console) -> Status {
        let now = jiff::Timestamp::now().into();
        let written = self.destination.open(console, OutputKind::Report).and_then(|out| {
            let outcome = self.check(now, console).inspect_err(|error| console.error(error));
            out.write_report(|out| self.write(out, &outcome, now))?;
            Ok(outcome.map_or(Health::Unknown, |report| report.status))
        });
        written.map_or_else(|error| fail(&error.to_string(), console), Status::from)
    }

    fn check(&self, now: Timestamp, console: &Console) -> Result<CheckReport, Error> {
        let thresholds = Thresholds { warning: self.warning, critical: self.critical };
        if let Some((warning, critical)) = self.warning.zip(self.critical).filter(|(w, c)| w < c) {
            return Err(format!(
                "--warning {warning} is less than --critical {critical}; swap them"
            )
            .into());
        }
        let choice = self.tables.choice()?;
        let (archive, wal) = self.source.open_near(None, Some(&self.catalog), console)?;
        let catalogs = self.catalog.open(&archive, console)?;
        let check = Check {
            archive: &archive,
            wal: &wal,
            base: catalogs.base(),
            directory: catalogs.directory.as_ref(),
            choice: &choice,
            way: match self.route {
                WayArg::Any => None,
                WayArg::CopySlot => Some(Way::Route(Route::CopySlot)),
                WayArg::Replay => Some(Way::Route(Route::Replay)),
                WayArg::WriteSlot => Some(Way::Route(Route::WriteSlot)),
                WayArg::OldRows => Some(Way::OldRows),
            },
            thresholds,
            max_archive_lag: self.max_archive_lag,
            now,
            inputs: given_inputs(&self.source, &self.catalog, &archive),
            options: &self.source.scan_options(console),
        };
        Ok(check.run()?)
    }

    fn write(
        &self,
        out: &mut Output<'_>,
        outcome: &Result<CheckReport, Error>,
        time: Timestamp,
    ) -> io::Result<()> {
        let format_version = FORMAT_VERSION;
        match (self.format, outcome) {
            (CheckFormatArg::Text, Ok(report)) => nagios::write(out, report),
            (CheckFormatArg::Text, Err(error)) => nagios::write_failure(out, &error.to_string()),
            (CheckFormatArg::Json, Ok(report)) => {
                out.json_document(&CheckJson { format_version, report })
            }
            (CheckFormatArg::Json, Err(error)) => {
                let report =
                    JsonFailure { status: Health::Unknown, time, error: error.to_string() };
                out.json_document(&CheckJson { format_version, report })
            }
            (CheckFormatArg::Prometheus, outcome) => {
                prometheus::write(out, outcome.as_ref().ok(), time)
            }
        }
    }
}

/// For an error that comes before there is a format or a place to write to. A monitoring system
/// shows only stdout.
pub(super) fn fail(message: &str, console: &Console) -> Status {
    // The exit status is the same if this fails too.
    let _ = Output::stdout(console).write_report(|out| nagios::write_failure(out, message));
    Health::Unknown.into()
}
