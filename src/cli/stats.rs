//! `walscan stats`: what fills the WAL, and how fast.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::num::NonZeroU32;
use std::ops::ControlFlow;

use clap::{Args, ValueEnum};
use jiff::SignedDuration;
use serde::Serialize;

use super::args::{FilterArgs, Format, NamingArgs, OutputArgs, RangeArgs, SourceArgs};
use super::output::Output;
use super::survey::Survey;
use super::{Console, Error, Status, text};
use crate::catalog::Choice;
use crate::inspect::stats::{self, Counter, Totals};
use crate::inspect::{NameCache, Names};
use crate::pg::{FileNode, Layout, Lsn, Oid, Timestamp};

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

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum Grouping {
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

fn parse_interval(text: &str) -> Result<NonZeroU32, &'static str> {
    let duration = text.parse::<SignedDuration>().ok().filter(|time| time.subsec_nanos() == 0);
    let seconds = duration.and_then(|duration| u32::try_from(duration.as_secs()).ok());
    seconds.and_then(NonZeroU32::new).ok_or("write whole seconds, minutes or hours: 10s, 5m, 24h")
}

/// What the records of one row have in common.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(tag = "by", rename_all = "lowercase")]
enum Group {
    Rmgr {
        rmgr: String,
    },
    Type {
        rmgr: String,
        r#type: String,
    },
    Database {
        database_oid: Option<Oid>,
        database: Option<String>,
    },
    Relation {
        database_oid: Option<Oid>,
        database: Option<String>,
        relation_oid: Option<Oid>,
        relation: Option<String>,
        /// Given only when the relation is not known.
        file: Option<String>,
    },
    Time {
        time: Timestamp,
        seconds: u64,
    },
}

impl Group {
    /// A relation and its database go by their last names, so that all of their files share a row.
    fn of_file(
        grouping: Grouping,
        place: Option<(FileNode, Lsn)>,
        names: Option<&Names>,
        cache: &mut NameCache,
    ) -> Self {
        let file = place.map(|(file, _)| file);
        let database_oid = file.map(|file| file.database);
        let database =
            names.zip(database_oid).and_then(|(names, oid)| names.database(oid, Lsn::MAX));
        if grouping == Grouping::Database {
            return Self::Database { database_oid, database };
        }
        let known = names.zip(place).and_then(|(names, (file, first))| {
            let oid = names.relation(cache, file, first)?.oid;
            Some((oid, names.history.relation_name(file.database, oid, Lsn::MAX)?.to_string()))
        });
        let file = file.filter(|_| known.is_none()).map(|file| file.to_string());
        let (relation_oid, relation) = known.unzip();
        Self::Relation { database_oid, database, relation_oid, relation, file }
    }

    fn label(&self) -> String {
        let database_label = |oid: &Option<Oid>, name: &Option<String>| match (oid, name) {
            (_, Some(name)) => name.clone(),
            (Some(Oid::INVALID), _) => "(shared)".to_owned(),
            (Some(oid), _) => oid.to_string(),
            (None, _) => "(no block)".to_owned(),
        };
        match self {
            Self::Rmgr { rmgr } => rmgr.clone(),
            Self::Type { rmgr, r#type } => format!("{rmgr}/{type}"),
            Self::Relation { relation: Some(relation), database_oid, database, .. } => {
                format!("{relation} in {}", database_label(database_oid, database))
            }
            Self::Relation { file: Some(file), .. } => file.clone(),
            Self::Database { database_oid, database }
            | Self::Relation { database_oid, database, .. } => {
                database_label(database_oid, database)
            }
            Self::Time { time, .. } => time.to_string(),
        }
    }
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
        let survey = Survey::open(&self.source, &self.range, console)?;
        let (layout, range) = (survey.wal.identity().layout, survey.range.clone());
        let filter = &self.filter.filter(layout)?;
        survey.check_reaches(range.start)?;
        let by_file =
            self.by.contains(&Grouping::Database) || self.by.contains(&Grouping::Relation);
        let needs_names = by_file || choice != Choice::default();
        let names =
            if needs_names { survey.names(&self.naming, &choice, range.clone())? } else { None };
        let names = names.as_ref();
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
            self.by.iter().try_for_each(|&grouping| {
                self.write(out, grouping, rows(&stats, grouping, layout, names), stats.total())
            })
        })?;
        Ok(survey.status())
    }

    fn write(
        &self,
        out: &mut Output<'_>,
        grouping: Grouping,
        mut rows: Vec<Row>,
        total: Totals,
    ) -> io::Result<()> {
        if grouping != Grouping::Time {
            rows.sort_by_key(|row| Reverse(row.totals.bytes));
            rows.truncate(self.limit.unwrap_or(usize::MAX));
        }
        let heading = match (self.output.format, grouping) {
            (Format::Json, _) => return rows.iter().try_for_each(|row| out.json_line(row)),
            (_, Grouping::Time) => return write!(out, "\n{}", chart(&rows)),
            (_, Grouping::Rmgr) => "resource manager",
            (_, Grouping::Type) => "type",
            (_, Grouping::Database) => "database",
            (_, Grouping::Relation) => "relation",
        };
        write!(out, "\n{}", table(heading, &rows, total))
    }
}

fn rows(
    stats: &stats::Stats,
    grouping: Grouping,
    layout: &Layout,
    names: Option<&Names>,
) -> Vec<Row> {
    let mut groups = BTreeMap::<Group, Totals>::new();
    let mut add = |group, totals| *groups.entry(group).or_default() += totals;
    match grouping {
        Grouping::Rmgr => stats.by_type().for_each(|(kind, totals)| {
            add(Group::Rmgr { rmgr: kind.rmgr().name().into() }, totals);
        }),
        Grouping::Type => stats.by_type().for_each(|(kind, totals)| {
            let rmgr = kind.rmgr().name().into();
            add(Group::Type { rmgr, r#type: kind.name(layout).into() }, totals);
        }),
        Grouping::Database | Grouping::Relation => {
            let mut cache = NameCache::default();
            for (place, totals) in stats.by_file() {
                add(Group::of_file(grouping, place, names, &mut cache), totals);
            }
        }
        Grouping::Time => stats.rate.intervals().into_iter().for_each(|(time, totals)| {
            add(Group::Time { time, seconds: stats.rate.interval_seconds() }, totals);
        }),
    }
    groups.into_iter().map(|(group, totals)| Row { group, totals }).collect()
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn table(heading: &str, rows: &[Row], total: Totals) -> String {
    let listed: Totals = rows.iter().map(|row| row.totals).sum();
    let others = (listed != total).then(|| ("(others)".to_owned(), total - listed));
    let rows = rows.iter().map(|row| (row.group.label(), row.totals));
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
    text::table(&[heading, ">records", ">bytes", ">of all", ">image bytes", ">images"], lines)
}

fn chart(rows: &[Row]) -> String {
    let Some(&Group::Time { seconds, .. }) = rows.first().map(|row| &row.group) else {
        return "No record here holds a time, so the rate is not known.\n".to_owned();
    };
    let highest = rows.iter().map(|row| row.totals.bytes).max().unwrap_or(0);
    let lines = rows.iter().map(|Row { group, totals }| {
        let rate = text::size(totals.bytes / seconds) + "/s";
        vec![group.label(), text::size(totals.bytes), rate, bar(totals.bytes, highest)]
    });
    let heading = format!("every {:#}", SignedDuration::from_secs(seconds.cast_signed()));
    text::table(&[&heading, ">written", ">rate", ""], lines)
}

/// Anything above zero shows.
fn bar(value: u64, highest: u64) -> String {
    let eighths = (value * BAR_WIDTH * 8).div_ceil(highest.max(1)) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
