//! `walscan xacts`: transactions, with their sizes and the rows that they changed.

mod line;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;
use std::ops::ControlFlow;

use clap::{Args, ValueEnum};

use super::args::{self, Format, NamingArgs, OutputArgs, RangeArgs, SourceArgs};
use super::output::Output;
use super::survey::Survey;
use super::{Console, Error, Status};
use crate::inspect::xacts::{Collector, Ledger, Sought, Transaction};
use crate::inspect::{NameCache, Names};
use crate::pg::{Lsn, Xid};
use crate::wal::Step;
use crate::xact;
use line::Line;

/// Sorting keeps this many, unless `--limit` says otherwise, so that memory stays flat.
const DEFAULT_LARGEST: usize = 20;

/// Every transaction of a batch waits in memory, which for tiny ones is more than their WAL.
const BATCH_LEN: u64 = 512 << 10;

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
/// range is read from its start.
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
    #[arg(long, value_enum, default_value_t = Order::End)]
    sort: Order,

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
enum Order {
    /// As they end
    End,
    /// The most WAL first
    Size,
}

impl Xacts {
    pub(super) fn run(self, console: &Console) -> Result<Status, Error> {
        let out = self.output.open(console)?;
        let choice = self.naming.tables.choice()?;
        let mut survey = Survey::open(&self.source, &self.range, console)?;
        let from = self.lsn.unwrap_or(survey.range.start);
        survey.check_reaches(from)?;
        let read = xact::lookback(&survey.wal, from, &survey.options)?.start..survey.range.end;
        let names = survey.names(&self.naming, &choice, read.clone())?;
        survey.options.batch_len = BATCH_LEN;

        let sought = self.xid.map(Sought::Xid).or(self.lsn.map(Sought::Lsn));
        let mut list = List::new(&self, out, names.as_ref(), from, sought.is_some());
        let mut ledger = Ledger::default();
        survey.scan_steps(read, &Collector { sought }, |step| match step {
            Step::Batch(batch) => {
                ledger.add(batch).into_iter().try_for_each(|ended| list.add(ended))
            }
            Step::Break(broken) => {
                ledger.note_break(broken.start);
                ControlFlow::Continue(())
            }
        })?;
        let _ = ledger.finish(sought).into_iter().try_for_each(|open| list.add(open));
        list.finish(&survey, sought)?;
        Ok(survey.status())
    }
}

/// Chooses, orders and prints transactions.
struct List<'a> {
    args: &'a Xacts,
    out: Output<'a>,
    names: Option<&'a Names>,
    cache: NameCache,
    from: Lsn,
    is_search: bool,
    limit: usize,
    printed: usize,
    has_partial: bool,
    is_stopped: bool,
    /// With `--sort size`, by size and then by order of arrival.
    largest: BTreeMap<(Reverse<u64>, u64), Transaction>,
    arrivals: u64,
}

impl<'a> List<'a> {
    fn new(
        args: &'a Xacts,
        out: Output<'a>,
        names: Option<&'a Names>,
        from: Lsn,
        is_search: bool,
    ) -> Self {
        let default_limit = match args.sort {
            _ if is_search => 1,
            Order::Size => DEFAULT_LARGEST,
            Order::End => usize::MAX,
        };
        Self {
            args,
            out,
            names,
            cache: NameCache::default(),
            from,
            is_search,
            limit: args.limit.map_or(default_limit, usize::from),
            printed: 0,
            has_partial: false,
            is_stopped: false,
            largest: BTreeMap::new(),
            arrivals: 0,
        }
    }

    /// Breaks when no more are wanted.
    fn add(&mut self, transaction: Transaction) -> ControlFlow<()> {
        if !self.is_stopped && self.takes(&transaction) {
            if self.args.sort == Order::Size {
                self.arrivals += 1;
                self.largest
                    .insert((Reverse(transaction.activity.bytes), self.arrivals), transaction);
                if self.largest.len() > self.limit {
                    self.largest.pop_last();
                }
            } else {
                self.is_stopped = self.print(&transaction).is_err() || self.printed == self.limit;
            }
        }
        if self.is_stopped { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn takes(&mut self, transaction: &Transaction) -> bool {
        if self.args.open && transaction.over_at.is_some() {
            return false;
        }
        let is_wanted = if self.is_search {
            transaction.is_sought()
        } else {
            transaction.over_at.is_none_or(|end| end >= self.from)
        };
        let Some(names) = self.names.filter(|names| is_wanted && names.is_anything_chosen()) else {
            return is_wanted;
        };
        let lsn = transaction.first.unwrap_or_default();
        transaction
            .activity
            .rows
            .iter()
            .any(|(file, _)| names.takes_file(&mut self.cache, *file, lsn))
    }

    fn print(&mut self, transaction: &Transaction) -> io::Result<()> {
        self.printed += 1;
        self.has_partial |= !transaction.is_whole;
        let line = Line::new(transaction, self.names, &mut self.cache);
        match self.args.output.format {
            Format::Json => self.out.json_line(&line),
            Format::Text => line.write_text(&mut self.out, self.printed == 1),
        }
    }

    fn finish(mut self, survey: &Survey<'_>, sought: Option<Sought>) -> Result<(), Error> {
        let largest = std::mem::take(&mut self.largest);
        // `Output` remembers a failure, and reports it below.
        let _ = largest.values().try_for_each(|transaction| self.print(transaction));
        survey.report_doubt(self.cache.doubtful);
        match sought
            .filter(|_| self.printed == 0 && !self.args.open && survey.status() == Status::Yes)
        {
            Some(Sought::Xid(xid)) => {
                return Err(
                    format!("transaction {xid} wrote nothing in this range of the WAL").into()
                );
            }
            Some(Sought::Lsn(lsn)) => {
                let cause = format!("no transaction wrote a record at {lsn}");
                return Err(
                    format!("{cause}; `walscan dump --start {lsn}` shows what is there").into()
                );
            }
            None => self.out.finish()?,
        }
        if self.printed == 0 {
            survey.console.note("no transaction in this range of the WAL matches");
        } else if self.has_partial && self.args.output.format == Format::Text {
            survey
                .console
                .note("+ marks a transaction that may have written more than the WAL given shows");
        }
        Ok(())
    }
}
