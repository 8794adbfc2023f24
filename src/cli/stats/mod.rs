//! `walscan stats`: what fills the WAL, and how fast.

mod group;

use std::cmp::Reverse;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::ops::ControlFlow;

use clap::Args;
use jiff::SignedDuration;
use serde::Serialize;

use super::args::{FilterArgs, Format, NamingArgs, OutputArgs, RangeArgs, SourceArgs};
use super::output::Output;
use super::survey::Survey;
use super::{Console, Error, Status, text};
use crate::catalog::Choice;
use crate::inspect::stats::{self, Counter, Totals};
use group::{Group, Grouper, Grouping};

/// The longest bar of the chart, in characters.
const BAR_WIDTH: u64 = 40;

/// A batch then has an entry for each file, beside a catalog that may itself be large.
const BATCH_LEN_BY_FILE: u64 = 1 << 20;

const EXAMPLES: &str = "\
Examples:
  # Which tables and indexes write the most WAL?
  walscan stats --by relation --limit 10 /var/lib/postgresql/data

  # When did the WAL rate jump?
  walscan stats --by time --interval 5m --since 2026-03-02 /backups/wal

  # The numbers of pg_waldump --stats=record
  walscan stats --by type --format json pg_wal/";

/// Count records, bytes and page images, and chart the WAL rate
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Stats {
    #[command(flatten)]
    source: SourceArgs,

    /// How to group the records. Several give a table each [default: rmgr, and in text also time]
    #[arg(long, value_enum, value_name = "GROUP", value_delimiter = ',')]
    by: Vec<Grouping>,

    /// The length of each bar of the chart, such as 10s, 5m or 1h [default: chosen to fit a screen]
    #[arg(long, value_name = "DURATION", value_parser = parse_interval)]
    interval: Option<NonZeroU32>,

    /// List only this many of the largest groups
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<usize>,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    naming: NamingArgs,

    #[command(flatten)]
    output: OutputArgs,
}

fn parse_interval(text: &str) -> Result<NonZeroU32, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(|time| time.subsec_nanos() == 0);
    let seconds = duration.and_then(|duration| u32::try_from(duration.as_secs()).ok());
    seconds.and_then(NonZeroU32::new).ok_or("write whole seconds, minutes or hours: 10s, 5m, 24h")
}

#[derive(Serialize)]
struct Row {
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    totals: Totals,
}

impl Stats {
    pub(super) fn run(mut self, console: &Console) -> Result<Status, Error> {
        if self.by.is_empty() {
            self.by.push(Grouping::Rmgr);
            self.by.extend((self.output.format == Format::Text).then_some(Grouping::Time));
        }
        let out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let mut survey = Survey::open(&self.source, &self.range, console)?;
        let (layout, range) = (survey.wal.identity().layout, survey.range.clone());
        let filter = &self.filter.filter(layout)?;
        survey.check_reaches(range.start)?;
        let by_file =
            self.by.contains(&Grouping::Database) || self.by.contains(&Grouping::Relation);
        let needs_names = by_file || choice != Choice::default();
        let names =
            if needs_names { survey.names(&self.naming, &choice, range.clone())? } else { None };
        let names = names.as_ref();
        if by_file {
            survey.options.batch_len = BATCH_LEN_BY_FILE;
        }
        let counter =
            Counter { filter, names, by_file, by_time: self.by.contains(&Grouping::Time) };
        let mut stats = stats::Stats::new(self.interval);
        let end = survey.scan(range, &counter, |counts| {
            stats.add(counts);
            ControlFlow::Continue(())
        })?;
        stats.finish();
        survey.report_doubt(stats.doubtful);

        out.write_report(|out| {
            if self.output.format == Format::Text {
                let (major, first) = (layout.major, end.first_record.unwrap_or(end.lsn));
                writeln!(out, "PostgreSQL {major}, WAL from {first} to {}", end.lsn)?;
            }
            let grouper = Grouper { stats: &stats, layout, names };
            self.by.iter().try_for_each(|&grouping| self.write(out, grouping, grouper))
        })?;
        Ok(survey.status())
    }

    fn write(
        &self,
        out: &mut Output<'_>,
        grouping: Grouping,
        grouper: Grouper<'_>,
    ) -> io::Result<()> {
        let mut rows = grouper.rows(grouping);
        if grouping != Grouping::Time {
            rows.sort_unstable_by_key(|&(key, totals)| (Reverse(totals.bytes), key));
            rows.truncate(self.limit.unwrap_or(usize::MAX));
        }
        let mut rows =
            rows.iter().map(|&(key, totals)| Row { group: grouper.describe(key), totals });
        if self.output.format == Format::Json {
            return rows.try_for_each(|row| out.json_line(&row));
        }
        writeln!(out)?;
        let heading = match grouping {
            Grouping::Time => return write_chart(out, &rows.collect::<Vec<_>>()),
            Grouping::Rmgr => "resource manager",
            Grouping::Type => "type",
            Grouping::Database => "database",
            Grouping::Relation => "relation",
        };
        write_table(out, heading, rows, grouper.stats.total())
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn write_table(
    out: &mut Output<'_>,
    heading: &str,
    rows: impl Iterator<Item = Row> + Clone,
    total: Totals,
) -> io::Result<()> {
    let listed: Totals = rows.clone().map(|row| row.totals).sum();
    let others = (listed != total).then(|| ("(others)".to_owned(), total - listed));
    let rows = rows.map(|row| (row.group.label(), row.totals));
    let lines = rows.chain(others).chain([("total".to_owned(), total)]).map(|(label, totals)| {
        let Totals { records, bytes, image_bytes } = totals;
        vec![
            label,
            text::count(records),
            text::count(bytes),
            percent(bytes, total.bytes),
            text::count(image_bytes),
            percent(image_bytes, bytes),
        ]
    });
    let headings = [heading, ">records", ">bytes", ">of all", ">image bytes", ">images"];
    text::write_table(out, &headings, lines)
}

fn write_chart(out: &mut Output<'_>, rows: &[Row]) -> io::Result<()> {
    let Some(&Group::Time { seconds, .. }) = rows.first().map(|row| &row.group) else {
        return writeln!(out, "No record here holds a time, so the rate is not known.");
    };
    let highest = rows.iter().map(|row| row.totals.bytes).max().unwrap_or(0);
    let lines = rows.iter().map(|Row { group, totals }| {
        let rate = text::size(totals.bytes / seconds) + "/s";
        vec![group.label(), text::size(totals.bytes), rate, bar(totals.bytes, highest)]
    });
    let heading = format!("every {:#}", SignedDuration::from_secs(seconds.cast_signed()));
    text::write_table(out, &[&heading, ">written", ">rate", ""], lines)
}

/// Anything above zero shows.
fn bar(value: u64, highest: u64) -> String {
    let eighths = (value * BAR_WIDTH * 8).div_ceil(highest.max(1)) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
