//! `walscan xacts`: transactions, with their sizes and the rows that they changed.

use std::io::{self, Write};
use std::ops::ControlFlow;

use clap::{Args, ValueEnum};

use super::args::{self, NamingArgs, OutputArgs, RangeArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use super::text;
use crate::inspect::xacts::{RowCounts, TableRows, XactKey, XactOrder, XactQuery, XactSummary};
use crate::pg::{Lsn, Xid, quote};
use crate::xact;

/// A line of text names this many tables.
const TABLES_IN_TEXT: usize = 4;

const EXAMPLES: &str = "\
Examples:
  # Which transactions wrote the most WAL?
  walscan xacts --sort size --limit 10 /var/lib/postgresql/data

  # Which are still open or prepared?
  walscan xacts --open /var/lib/postgresql/data

  # A subscriber's log says 'finished at 8/B0821598'. What did that transaction do?
  walscan xacts --lsn 8/B0821598 /var/lib/postgresql/data";

/// List transactions, with their sizes and the rows that they changed
///
/// They are listed as they end, and those that have not ended come last. One that began before the
/// range is read from its start. Each commit comes with the recovery_target_lsn that stops a
/// recovery just before it.
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Xacts {
    #[command(flatten)]
    source: SourceArgs,

    /// Find the transaction with this xid, or with a subtransaction that has it
    #[arg(short, long, value_parser = args::parse_xid)]
    xid: Option<Xid>,

    /// Find the transaction that wrote the record at this position
    #[arg(long, conflicts_with_all = ["xid", "start", "since"])]
    lsn: Option<Lsn>,

    /// Only those that are open or prepared where the range ends
    #[arg(long)]
    open: bool,

    /// The order of the list
    #[arg(long, value_enum, default_value_t = OrderArg::End)]
    sort: OrderArg,

    /// Stop after this many transactions [default: 20 by size, otherwise all]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<std::num::NonZeroUsize>,

    #[command(flatten)]
    range: RangeArgs,

    #[command(flatten)]
    naming: NamingArgs,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
enum OrderArg {
    /// As they end
    End,
    /// The most WAL first
    Size,
}

impl Xacts {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let mut out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let survey = Survey::open(&self.source, &self.range, &self.naming.catalog, console)?;
        let (wal, from) = (&survey.wal, self.lsn.unwrap_or(survey.range.start));
        survey.check_reaches(from)?;
        let read = xact::lookback(wal, from, &survey.options)?.start..survey.range.end;
        let names = survey.names(wal, &self.naming, &choice, read.clone())?;
        let query = XactQuery {
            names: names.as_ref(),
            from,
            sought: self.xid.map(XactKey::Xid).or(self.lsn.map(XactKey::Lsn)),
            is_open_only: self.open,
            order: match self.sort {
                OrderArg::End => XactOrder::AsTheyEnd,
                OrderArg::Size => XactOrder::LargestFirst,
            },
            limit: self.limit.map(usize::from),
        };

        let (mut is_empty, mut has_partial) = (true, false);
        let print = |xact: XactSummary| {
            has_partial |= !xact.whole;
            let is_first = std::mem::take(&mut is_empty);
            // `out` remembers a failure, and reports it when it is finished.
            let written = match self.output.format {
                ReportFormat::Json => out.json_line(&xact),
                ReportFormat::Text => write_line(&mut out, &xact, is_first),
            };
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        };
        let doubtful =
            query.run(wal, read, &survey.options, |it| survey.report_break(it), print)?;
        survey.report_doubt(doubtful);

        let is_surely_absent = is_empty && !self.open && survey.status() == Status::Yes;
        if let Some(sought) = query.sought.filter(|_| is_surely_absent) {
            return Err(not_found(sought).into());
        }
        out.finish()?;
        if is_empty {
            console.note("no transaction in this range of the WAL matches");
        } else if has_partial && self.output.format == ReportFormat::Text {
            console
                .note("+ marks a transaction that may have written more than the WAL given shows");
        }
        Ok(survey.status())
    }
}

fn not_found(sought: XactKey) -> String {
    match sought {
        XactKey::Xid(xid) => format!("transaction {xid} wrote nothing in this range of the WAL"),
        XactKey::Lsn(lsn) => format!(
            "no transaction wrote a record at {lsn}; `walscan dump --start {lsn}` shows what is there"
        ),
    }
}

fn write_line(out: &mut impl Write, xact: &XactSummary, is_first: bool) -> io::Result<()> {
    let mut columns = |[time, xid, outcome, first, finish, target, size, rest]: [&str; 8]| {
        let line = format!(
            "{time:23}  {xid:>10}  {outcome:9}  {first:13}  {finish:13}  {target:13}  {size:>8}  {rest}"
        );
        writeln!(out, "{}", quote::terminal(line.trim_end()))
    };
    if is_first {
        columns([
            "time",
            "xid",
            "outcome",
            "first LSN",
            "finish LSN",
            "recover to",
            "size ",
            "rows",
        ])?;
    }
    columns([
        &text::or_dash(xact.time),
        &xact.xid.to_string(),
        xact.outcome,
        &text::or_dash(xact.first_lsn),
        &text::or_dash(xact.finish_lsn),
        &text::or_dash(xact.recovery_target_lsn),
        &(text::size(xact.bytes) + if xact.whole { " " } else { "+" }),
        &contents(xact).join(", "),
    ])
}

/// As in `public.orders +3 ~1 -2, catalogs, origin 1`.
fn contents(xact: &XactSummary) -> Vec<String> {
    let (catalogs, tables): (Vec<_>, Vec<_>) = xact.tables.iter().partition(|t| t.is_catalog);
    let counts = |table: &&TableRows| {
        let RowCounts { inserted, updated, deleted } = table.rows;
        let counts = [('+', inserted), ('~', updated), ('-', deleted)].into_iter();
        let counts = counts.filter(|(_, count)| *count > 0);
        let name = table.relation.as_ref().unwrap_or(&table.file).clone();
        counts.fold(name, |text, (sign, count)| format!("{text} {sign}{count}"))
    };
    let more = tables.len().saturating_sub(TABLES_IN_TEXT) as u64;
    let mut parts: Vec<_> = tables.iter().take(TABLES_IN_TEXT).map(counts).collect();
    parts.extend((more > 0).then(|| text::count_of(more, "more table")));
    parts.extend((!catalogs.is_empty()).then(|| "catalogs".to_owned()));
    parts.extend(xact.origin.map(|origin| format!("origin {origin}")));
    parts.extend(xact.gid.as_ref().map(|gid| format!("gid {}", quote::literal(gid))));
    parts
}
