//! `walscan dump`: records as text or JSON Lines.

use std::io::Write;
use std::ops::{ControlFlow, Range};
use std::time::Duration;

use clap::Args;

use super::args::{FilterArgs, Format, NamingArgs, OutputArgs, RangeArgs, SourceArgs};
use super::output::Output;
use super::survey::Survey;
use super::{Console, Error, Status};
use crate::catalog::Choice;
use crate::inspect::dump::{self, Style};
use crate::inspect::{Filter, Names, TypeSet};
use crate::pg::{FileNode, Lsn};
use crate::rmgr::RecordType;
use crate::wal::{self, End, RmgrId, Step};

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
    naming: NamingArgs,

    /// Look for names in the WAL alone even in a range of over 256 MB, which delays the first line
    #[arg(long, conflicts_with = "no_names", help_heading = "Names")]
    names: bool,

    #[command(flatten)]
    output: OutputArgs,
}

impl Dump {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let mut survey = Survey::open(&self.source, &self.range, console)?;
        let mut printer = Printer {
            out,
            filter: self.filter.filter(survey.wal.identity().layout)?,
            names: None,
            style: match self.output.format {
                Format::Json => Style::Json,
                Format::Text if self.bkp_details => Style::TextWithImages,
                Format::Text => Style::Text,
            },
            remaining: self.limit.unwrap_or(u64::MAX),
            doubtful: None,
        };
        survey.options.batch_len = printer.style.batch_len();
        if self.follow {
            self.follow(&mut survey, &choice, &mut printer)?;
        } else {
            survey.check_reaches(survey.range.start)?;
            let mut range = survey.range.clone();
            if let Some(limit) = self.limit.filter(|_| choice == Choice::default()) {
                // Names for the first few records must not cost a pass over all the WAL.
                let last = nth_taken(&survey, range.clone(), &printer.filter, limit)?;
                range.end = last.map_or(range.end, |last| last + 1);
            }
            if self.names || !survey.are_names_a_long_shot(&self.naming, &choice, &range) {
                printer.names = survey.names(&self.naming, &choice, range.clone())?;
            } else {
                console.note("relations are shown by number; add --pgdata, --catalog or --names");
            }
            printer.print(&survey, range)?;
        }
        printer.out.finish()?;
        Ok(survey.status())
    }

    /// Each round starts at the last record of the one before, which checks the link to it.
    fn follow(
        &self,
        survey: &mut Survey<'_>,
        choice: &Choice,
        printer: &mut Printer<'_>,
    ) -> Result<(), Error> {
        survey.options.progress = None;
        let Range { mut start, end: stop } = survey.range;
        let is_storage = |kind: RecordType| kind.rmgr() == RmgrId::SMGR;
        let mut new_files = Filter { types: Some(TypeSet::of(is_storage)), ..Filter::default() };
        loop {
            let is_last_round = stop != Lsn::MAX && survey.has_record_from(stop)?;
            let mut has_new_files = printer.names.is_none();
            let seen = survey.scan(start..stop, &new_files, |taken| {
                has_new_files |= !taken.is_empty();
                ControlFlow::Continue(())
            })?;
            if has_new_files {
                printer.names = survey.names(&self.naming, choice, survey.range.start..stop)?;
            }
            // What was written since that scan may need names too, so it waits for the next round.
            let end = printer.print(survey, start..seen.lsn.min(stop))?;
            let is_done = is_last_round || end.lsn >= stop;
            if is_done || printer.remaining == 0 || printer.out.flush().is_err() {
                return Ok(());
            }
            if let Some(last) = end.last_record {
                (start, printer.filter.after, new_files.after) = (last, last, last);
            }
            std::thread::sleep(FOLLOW_INTERVAL);
            survey.wal = self.source.archive()?.follow(self.source.timeline)?;
            // To a scan, WAL that has been removed from the front was never there.
            let first = wal::extent(&survey.wal).start;
            if end.last_record.is_some() && first > end.next {
                survey.report_damage(format_args!(
                    "WAL is missing from {} to {first}: it was removed before it could be read; \
                     add the archive as a PATH",
                    end.next
                ));
            }
        }
    }
}

/// The position of the `nth` record that `filter` takes, counting from 1.
fn nth_taken(
    survey: &Survey<'_>,
    range: Range<Lsn>,
    filter: &Filter,
    nth: u64,
) -> Result<Option<Lsn>, Error> {
    let (mut to_skip, mut found) = (nth as usize - 1, None);
    wal::scan(&survey.wal, range, &survey.options, filter, |step| {
        if let Step::Batch(taken) = step {
            found = taken.get(to_skip).copied();
            to_skip = to_skip.saturating_sub(taken.len());
        }
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}

struct Printer<'a> {
    out: Output<'a>,
    filter: Filter,
    names: Option<Names>,
    style: Style,
    remaining: u64,
    /// The file that the user has been warned about.
    doubtful: Option<FileNode>,
}

impl Printer<'_> {
    fn print(&mut self, survey: &Survey<'_>, range: Range<Lsn>) -> Result<End, Error> {
        let layout = survey.wal.identity().layout;
        let dump = dump::Dump::new(&self.filter, self.names.as_ref(), self.style, layout);
        survey.scan(range, &dump, |mut lines| {
            lines.truncate(self.remaining);
            self.remaining -= lines.count;
            if self.out.send(&lines.text).is_break() {
                self.remaining = 0;
            }
            if let Some((lsn, cause)) = lines.malformed {
                survey.report_damage(format_args!("the record at {lsn} is malformed: {cause}"));
            }
            if self.doubtful.is_none() {
                self.doubtful = lines.cache.doubtful;
                survey.report_doubt(self.doubtful);
            }
            dump.recycle(lines);
            if self.remaining == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })
    }
}
