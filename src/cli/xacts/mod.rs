//! `walscan xacts`: transactions, with their sizes and the rows that they changed.

mod line;

use clap::{Args, ValueEnum};

use super::args::{self, NamingArgs, OutputArgs, RangeArgs, ReportFormat, SourceArgs};
use super::console::Console;
use super::status::{Error, Status};
use super::survey::Survey;
use crate::inspect::xacts::{XactKey, XactOrder, XactQuery};
use crate::pg::{Lsn, Xid};
use crate::xact;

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
            render: match self.output.format {
                ReportFormat::Json => line::json,
                ReportFormat::Text => line::text,
            },
        };

        let mut is_empty = true;
        // `out` remembers a failure, and reports it when it is finished.
        let print = |line: &[u8]| {
            if std::mem::take(&mut is_empty) && self.output.format == ReportFormat::Text {
                out.send(&line::heading())?;
            }
            out.send(line)
        };
        let listing = query.run(wal, read, &survey.options, |it| survey.report_break(it), print)?;
        survey.report_doubt(listing.doubtful);

        let is_surely_absent = is_empty && !self.open && survey.status() == Status::Yes;
        if let Some(sought) = query.sought.filter(|_| is_surely_absent) {
            return Err(not_found(sought).into());
        }
        out.finish()?;
        if is_empty {
            console.note("no transaction in this range of the WAL matches");
        } else if listing.has_partial && self.output.format == ReportFormat::Text {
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
