//! `walscan dump`: records as text or JSON Lines.

use std::io::Write;
use std::ops::{ControlFlow, Range};

use clap::Args;

use super::args::{FilterArgs, NamingArgs, OutputArgs, RangeArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};
use super::survey::Survey;
use crate::catalog::Choice;
use crate::inspect::dump::{DumpEvent, LineStyle, RecordPrinter};
use crate::source::Wal;

const EXAMPLES: &str = "\
Examples:
  # What happened around this position?
  walscan dump --start 8/B0814AC0 --limit 20 pg_wal/

  # What touched one table in one minute?
  walscan dump --table public.orders --since '2026-03-02 15:23' --until '2026-03-02 15:24' pg_wal/

  # Watch the commits of a running server
  walscan dump --follow --type COMMIT --format json /var/lib/postgresql/data";

/// Print WAL records, one on each line
///
/// It goes on past gaps and damage with a warning, and then exits with status 1.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Dump {
    #[command(flatten)]
    source: SourceArgs,

    /// Stop after this many records
    #[arg(short = 'n', long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    limit: Option<u64>,

    /// At the end of the WAL, wait for more
    #[arg(short, long, conflicts_with_all = ["until", "output"])]
    follow: bool,

    /// In text, also give each page image's hole and compression
    #[arg(short, long)]
    bkp_details: bool,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    naming: NamingArgs,

    /// Look for names in the WAL alone even in a range of over 256 MB, which delays the first line
    #[arg(long, conflicts_with = "no_names", help_heading = "Names")]
    names: bool,

    #[command(flatten)]
    output: OutputArgs,
}

impl Dump {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let mut out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let mut survey = Survey::open(&self.source, &self.range, &self.naming.catalog, console)?;
        survey.options.progress.take_if(|_| self.follow);
        let (wal, mut range) = (&survey.wal, survey.range.clone());
        let style = match self.output.format {
            ReportFormat::Json => LineStyle::Json,
            ReportFormat::Text if self.bkp_details => LineStyle::TextWithImages,
            ReportFormat::Text => LineStyle::Text,
        };
        let filter = self.filter.filter(wal.identity().layout)?;
        let mut printer = RecordPrinter::new(filter, style, self.limit, &survey.options);
        let tell = &mut |event: DumpEvent<'_>| show(event, &mut out, &survey);
        if self.follow {
            let reopen = || Ok(self.source.archive(console)?.follow(self.source.timeline)?);
            let names = |wal: &Wal| survey.names(wal, &self.naming, &choice, range.clone());
            printer.follow(wal, range.clone(), reopen, names, tell)?;
        } else {
            survey.check_reaches(range.start)?;
            if self.limit.is_some() && choice == Choice::default() {
                // Names for the first few records must not cost a pass over all the WAL.
                range.end = printer.end_of_limit(wal, range.clone())?;
            }
            let names = if self.names || !survey.are_names_too_costly(&self.naming, &choice, &range)
            {
                survey.names(wal, &self.naming, &choice, range.clone())?
            } else {
                console.note("relations are shown by number; add --pgdata, --catalog or --names");
                None
            };
            printer.print(wal, range, names.as_ref(), tell)?;
        }
        out.finish()?;
        Ok(survey.status())
    }
}

fn show(event: DumpEvent<'_>, out: &mut Output<'_>, survey: &Survey<'_>) -> ControlFlow<()> {
    match event {
        DumpEvent::Lines(text) => return out.send(text),
        DumpEvent::Break(broken) => survey.report_break(broken),
        DumpEvent::Malformed(lsn, cause) => {
            survey.report_damage(format_args!("the record at {lsn} is malformed: {cause}"));
        }
        DumpEvent::Doubtful(file) => survey.report_doubt(Some(file)),
        DumpEvent::Removed(Range { start, end }) => survey.report_damage(format_args!(
            "WAL is missing from {start} to {end}: it was removed before it could be read; add the \
             archive as a PATH"
        )),
        DumpEvent::CaughtUp if out.flush().is_err() => return ControlFlow::Break(()),
        DumpEvent::CaughtUp => {}
    }
    ControlFlow::Continue(())
}
