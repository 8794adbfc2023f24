//! `walscan report`: one HTML page for a post-mortem.

use std::io::Write;

use clap::Args;

use super::args::{CatalogArgs, Destination, RangeArgs, ReadTableArgs, SourceArgs, given_inputs};
use super::atomic_file::OutputKind;
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use crate::report::{self, Investigation};

const EXAMPLES: &str = "\
Examples:
  # What happened this afternoon?
  walscan report --since '2026-03-02 12:00+01' --output incident.html \\
      /var/lib/postgresql/data /backups/wal

  # From the archive and a base backup, without the nightly job's tables
  walscan report --pgdata /backups/base --exclude-table 'staging.*' --output incident.html /backups/wal";

/// Write one self-contained HTML page about a range, for a post-mortem
///
/// It has a few sentences on what happened, a timeline of the WAL rate by table, the largest and
/// longest transactions, the tables and the timelines. Beside each TRUNCATE, DROP and mass DELETE or
/// UPDATE stands the command that takes it back. It holds no row values, and loads nothing.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct ReportCommand {
    #[command(flatten)]
    source: SourceArgs,

    /// A transaction that deletes or updates this many rows is a mass change
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u64).range(1..))]
    min_rows: u64,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    tables: ReadTableArgs,

    #[command(flatten)]
    catalog: CatalogArgs,

    #[command(flatten)]
    destination: Destination,
}

impl ReportCommand {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let out = self.destination.open(console, OutputKind::Report)?;
        if out.is_terminal() {
            return Err("the report is an HTML page; name its file with --output".into());
        }
        let choice = self.tables.choice()?;
        let survey = Survey::open(&self.source, &self.range, &self.catalog, console)?;
        let catalogs = self.catalog.open(&survey.archive, console)?;
        let ddl = super::ddl::read(&survey, catalogs.base(), &choice)?.with_all_ddl();
        let investigation = Investigation {
            archive: &survey.archive,
            wal: &survey.wal,
            ddl: &ddl,
            base: catalogs.base(),
            directory: catalogs.directory.as_ref(),
            range: survey.range.clone(),
            min_rows: self.min_rows,
            inputs: given_inputs(&self.source, &self.catalog, &survey.archive),
            options: &survey.options,
        };
        let incident = investigation.run()?;
        survey.report_doubt(incident.doubtful());
        super::ddl::report_doubts(&survey, incident.operations_in_doubt());
        out.write_report(|out| out.write_all(report::render(&incident).as_bytes()))?;
        Ok(survey.status())
    }
}
