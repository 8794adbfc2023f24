//! `walscan dump`: records as text or JSON Lines.

use std::io::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use clap::Args;

use super::args::{FilterArgs, Format, OutputArgs, RangeArgs, SourceArgs};
use super::output::Output;
use super::survey::Survey;
use super::{Console, Error, Status};
use crate::inspect::Filter;
use crate::inspect::dump::{self, Lines, Style};
use crate::pg::Lsn;
use crate::wal::{self, End};

const FOLLOW_INTERVAL: Duration = Duration::from_millis(500);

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
    output: OutputArgs,
}

impl Dump {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let out = self.output.open(console)?;
        let mut survey = Survey::open(&self.source, &self.range, console)?;
        survey.options.batch_len = dump::BATCH_LEN;
        let filter = self.filter.filter(survey.wal.identity().layout)?;
        let style = match self.output.format {
            Format::Json => Style::Json,
            Format::Text if self.bkp_details => Style::TextWithImages,
            Format::Text => Style::Text,
        };
        let mut printer = Printer {
            out,
            filter,
            style,
            remaining: self.limit.unwrap_or(u64::MAX),
            last_read: None,
        };
        if self.follow {
            survey.options.progress = None;
            self.follow(&mut survey, &mut printer)?;
        } else {
            let end = printer.print(&survey)?;
            survey.check_start(&end)?;
        }
        printer.out.finish()?;
        Ok(survey.status())
    }

    fn follow(&self, survey: &mut Survey<'_>, printer: &mut Printer<'_>) -> Result<(), Error> {
        let stop = survey.range.end;
        loop {
            let is_last_round = stop != Lsn::MAX && survey.has_record_from(stop)?;
            let end = printer.print(survey)?;
            let is_done = is_last_round || end.lsn >= stop || printer.remaining == 0;
            if is_done || printer.out.flush().is_err() {
                return Ok(());
            }
            std::thread::sleep(FOLLOW_INTERVAL);
            survey.wal = self.source.archive()?.follow(self.source.timeline)?;
        }
    }
}

struct Printer<'a> {
    out: Output<'a>,
    filter: Filter,
    style: Style,
    remaining: u64,
    /// The last record of an earlier round of `--follow`.
    last_read: Option<Lsn>,
}

impl Printer<'_> {
    fn print(&mut self, survey: &Survey<'_>) -> Result<End, Error> {
        // Reading the last record again checks the link to it, and shows if it was a switch.
        let start = self.last_read.unwrap_or(survey.range.start);
        self.filter.after = self.last_read.unwrap_or(Lsn::MIN);
        let dump = dump::Dump::new(&self.filter, self.style, survey.wal.identity().layout);
        // To the scan, WAL that was removed since the last round was never there.
        let mut removed = self.last_read.filter(|&last| last < wal::extent(&survey.wal).start);
        let end = survey.scan_part(start..survey.range.end, &dump, |mut lines: Lines| {
            if let Some(last) = removed.take().filter(|&last| lines.follows != Some(last)) {
                survey.report_damage(format_args!(
                    "the WAL after {last} was removed before it could be read; add the archive as a PATH"
                ));
            }
            lines.truncate(self.remaining);
            self.remaining -= lines.count;
            if self.out.send(&lines.text).is_break() {
                self.remaining = 0;
            }
            if let Some((lsn, cause)) = lines.malformed {
                survey.report_damage(format_args!("the record at {lsn} is malformed: {cause}"));
            }
            dump.recycle(lines);
            if self.remaining == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        self.last_read = end.last_record.or(self.last_read);
        Ok(end)
    }
}
