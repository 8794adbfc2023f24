//! `walscan stats`: what fills the WAL, and how fast.

use std::io::{self, Write};
use std::num::NonZeroU32;

use clap::{Args, ValueEnum};
use jiff::SignedDuration;

use super::args::{FilterArgs, NamingArgs, OutputArgs, RangeArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::output::Output;
use super::status::{Error, Status};
use super::survey::Survey;
use super::text;
use crate::catalog::Choice;
use crate::inspect::stats::{Group, GroupTotals, Grouper, Grouping, RecordTotals, StatsQuery};
use crate::pg::Oid;

/// The longest bar of the chart, in characters.
const BAR_WIDTH: u64 = 40;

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
    by: Vec<GroupingArg>,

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum GroupingArg {
    /// Resource manager
    Rmgr,
    /// Record type
    Type,
    /// The database of the record's first block
    Database,
    /// The table or index of the record's first block
    Relation,
    /// The time of the next commit or abort
    Time,
}

impl From<GroupingArg> for Grouping {
    fn from(grouping: GroupingArg) -> Self {
        match grouping {
            GroupingArg::Rmgr => Self::Rmgr,
            GroupingArg::Type => Self::Type,
            GroupingArg::Database => Self::Database,
            GroupingArg::Relation => Self::Relation,
            GroupingArg::Time => Self::Time,
        }
    }
}

impl Stats {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let mut by: Vec<Grouping> = self.by.iter().map(|&grouping| grouping.into()).collect();
        if by.is_empty() {
            by.push(Grouping::Rmgr);
            by.extend((self.output.format == ReportFormat::Text).then_some(Grouping::Time));
        }
        let out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let survey = Survey::open(&self.source, &self.range, &self.naming.catalog, console)?;
        let (layout, range) = (survey.wal.identity().layout, survey.range.clone());
        let filter = &self.filter.filter(layout)?;
        survey.check_reaches(range.start)?;
        let by_file = by.contains(&Grouping::Database) || by.contains(&Grouping::Relation);
        let needs_names = by_file || choice != Choice::default();
        let names = if needs_names {
            survey.names(&survey.wal, &self.naming, &choice, range.clone())?
        } else {
            None
        };
        let names = names.as_ref();
        let by_time = by.contains(&Grouping::Time);
        let query = StatsQuery { filter, names, by_file, by_time, interval: self.interval };
        let (stats, end) =
            query.run(&survey.wal, range, &survey.options, |broken| survey.report_break(broken))?;
        survey.report_doubt(stats.doubtful);

        out.write_report(|out| {
            if self.output.format == ReportFormat::Text {
                let (major, first) = (layout.major, end.first_record.unwrap_or(end.lsn));
                writeln!(out, "PostgreSQL {major}, WAL from {first} to {}", end.lsn)?;
            }
            let grouper = Grouper { stats: &stats, layout, names };
            by.iter().try_for_each(|&grouping| self.write(out, grouping, grouper))
        })?;
        Ok(survey.status())
    }

    fn write(
        &self,
        out: &mut Output<'_>,
        grouping: Grouping,
        grouper: Grouper<'_>,
    ) -> io::Result<()> {
        let mut rows = grouper.rows(grouping, self.limit);
        if self.output.format == ReportFormat::Json {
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
        write_table(out, heading, rows, grouper.stats.total(), grouping == Grouping::Relation)
    }
}

fn label(group: &Group) -> String {
    let database_label = |oid: &Option<Oid>, name: &Option<String>| match (oid, name) {
        (_, Some(name)) => name.clone(),
        (Some(Oid::INVALID), _) => "(shared)".to_owned(),
        (Some(oid), _) => oid.to_string(),
        (None, _) => "(no block)".to_owned(),
    };
    match group {
        Group::Rmgr { rmgr } => rmgr.clone(),
        Group::Type { rmgr, r#type } => format!("{rmgr}/{type}"),
        Group::Relation { relation: Some(relation), database_oid, database, .. } => {
            format!("{relation} in {}", database_label(database_oid, database))
        }
        Group::Relation { file: Some(file), .. } => file.clone(),
        Group::Database { database_oid, database }
        | Group::Relation { database_oid, database, .. } => database_label(database_oid, database),
        Group::Time { time, .. } => time.to_string(),
    }
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn write_table(
    out: &mut Output<'_>,
    heading: &str,
    rows: impl Iterator<Item = GroupTotals> + Clone,
    total: RecordTotals,
    is_long: bool,
) -> io::Result<()> {
    let listed: RecordTotals = rows.clone().map(|row| row.totals).sum();
    let others = (listed != total).then(|| ("(others)".to_owned(), total - listed));
    let rows = rows.map(|row| (label(&row.group), row.totals));
    let lines = rows.chain(others).chain([("total".to_owned(), total)]).map(|(label, totals)| {
        let RecordTotals { records, bytes, image_bytes } = totals;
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
    if is_long {
        text::write_long_table(out, &headings, lines)
    } else {
        text::write_table(out, &headings, lines)
    }
}

fn write_chart(out: &mut Output<'_>, rows: &[GroupTotals]) -> io::Result<()> {
    let Some(&Group::Time { seconds, .. }) = rows.first().map(|row| &row.group) else {
        return writeln!(out, "No record here holds a time, so the rate is not known.");
    };
    let highest = rows.iter().map(|row| row.totals.bytes).max().unwrap_or(0);
    let lines = rows.iter().map(|GroupTotals { group, totals }| {
        let rate = text::size(totals.bytes / seconds) + "/s";
        vec![label(group), text::size(totals.bytes), rate, bar(totals.bytes, highest)]
    });
    let heading = format!("every {:#}", SignedDuration::from_secs(seconds.cast_signed()));
    text::write_table(out, &[&heading, ">written", ">rate", ""], lines)
}

/// Anything above zero shows.
fn bar(value: u64, highest: u64) -> String {
    let eighths = (value * BAR_WIDTH * 8).div_ceil(highest.max(1)) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
