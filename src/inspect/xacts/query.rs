//! Choosing and ordering the transactions to list.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use super::collector::{XactCollector, XactKey};
use super::ledger::{EndedXact, Ledger};
use super::lines::{LinePrinter, Print};
use super::listed::ListedXact;
use super::summary::XactSummary;
use crate::inspect::names::{NameCache, Names};
use crate::pg::{FileNode, Lsn};
use crate::source::Wal;
use crate::wal::{self, Break, ScanOptions, Step};

/// Sorting keeps this many unless a limit is given, so that memory stays flat.
const DEFAULT_LARGEST: usize = 20;

const USUAL_LINE_LEN: usize = 256;

/// Every transaction of a batch waits in memory, which for tiny ones is more than their WAL.
pub(crate) const BATCH_LEN: u64 = 512 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum XactOrder {
    AsTheyEnd,
    LargestFirst,
}

pub(crate) struct XactQuery<'a> {
    pub(crate) names: Option<&'a Names>,
    /// Transactions that ended before this are left out.
    pub(crate) from: Lsn,
    pub(crate) sought: Option<XactKey>,
    pub(crate) is_open_only: bool,
    pub(crate) order: XactOrder,
    pub(crate) limit: Option<usize>,
    /// Appends one transaction's line. The workers call it.
    pub(crate) render: fn(&XactSummary<'_>, &mut Vec<u8>),
}

/// What a list has to say besides its lines.
#[derive(Default)]
pub(crate) struct ListNotes {
    /// Whether some transaction in it may have written more than the WAL given shows.
    pub(crate) has_partial: bool,
    /// A file that was left out, though it may belong to a chosen table.
    pub(crate) doubtful: Option<FileNode>,
}

/// The ordered stage's part of the output.
struct ListWriter<'a, E> {
    query: &'a XactQuery<'a>,
    emit: E,
    remaining: usize,
    has_partial: bool,
    cache: NameCache,
    /// By size, and then by order of arrival.
    largest: BTreeMap<(Reverse<u64>, u64), ListedXact>,
    arrivals: u64,
}

impl<E: FnMut(&[u8]) -> ControlFlow<()>> ListWriter<'_, E> {
    #[inline]
    fn add_line(&mut self, line: &[u8]) -> ControlFlow<()> {
        if !line.is_empty() && self.remaining > 0 {
            self.remaining = if (self.emit)(line).is_break() { 0 } else { self.remaining - 1 };
        }
        if self.remaining == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }

    fn add(&mut self, transaction: &ListedXact) -> ControlFlow<()> {
        if self.remaining == 0 || !self.query.takes(transaction, &mut self.cache) {
            return self.add_line(&[]);
        } else if self.query.order == XactOrder::AsTheyEnd {
            return self.print(transaction);
        }
        self.arrivals += 1;
        let rank = (Reverse(transaction.activity.bytes), self.arrivals);
        if self.largest.len() == self.remaining {
            match self.largest.last_entry().filter(|smallest| rank < *smallest.key()) {
                Some(smallest) => drop(smallest.remove()),
                None => return ControlFlow::Continue(()),
            }
        }
        self.largest.insert(rank, transaction.clone());
        ControlFlow::Continue(())
    }

    fn print(&mut self, transaction: &ListedXact) -> ControlFlow<()> {
        self.has_partial |= !transaction.is_whole;
        let mut line = Vec::with_capacity(USUAL_LINE_LEN);
        self.query.print(transaction, &mut self.cache, &mut line);
        self.add_line(&line)
    }
}

impl XactQuery<'_> {
    /// Hands each transaction's line to `emit`, until that breaks.
    pub(crate) fn run(
        &self,
        wal: &Wal,
        range: Range<Lsn>,
        options: &ScanOptions,
        mut on_break: impl FnMut(&Break),
        emit: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<ListNotes, wal::Error> {
        let (has_partial, cache, largest, arrivals) = Default::default();
        let remaining = self.limit();
        let mut lister =
            ListWriter { query: self, emit, remaining, has_partial, cache, largest, arrivals };
        let print: Print<'_> = &|draft, cache, out| {
            if self.takes(draft, cache) {
                self.print(draft, cache, out);
            }
        };
        let is_printed_at_once = self.order == XactOrder::AsTheyEnd;
        let printer =
            LinePrinter::new(XactCollector::new(self.sought), is_printed_at_once.then_some(print));
        let mut ledger = Ledger::default();
        let options = ScanOptions { batch_len: BATCH_LEN, ..options.clone() };
        wal::scan(wal, range, &options, &printer, |step| match step {
            Step::Batch((mut batch, lines)) => {
                let flow = ledger.add(&mut batch, |settled| match settled {
                    EndedXact::AsDrafted(index, _) if let Some(line) = lines.of_draft(index) => {
                        lister.add_line(line)
                    }
                    EndedXact::AsDrafted(_, listed) | EndedXact::Revised(listed) => {
                        lister.add(listed)
                    }
                });
                printer.recycle(batch, lines);
                flow
            }
            Step::Break(broken) => {
                on_break(&broken);
                ledger.note_break(broken.start);
                ControlFlow::Continue(())
            }
        })?;
        let _ = ledger.finish(self.sought).iter().try_for_each(|open| lister.add(open));
        let _ = std::mem::take(&mut lister.largest).values().try_for_each(|it| lister.print(it));
        Ok(ListNotes { has_partial: lister.has_partial, doubtful: lister.cache.doubtful })
    }

    #[inline]
    fn print(&self, transaction: &ListedXact, cache: &mut NameCache, out: &mut Vec<u8>) {
        (self.render)(&XactSummary::new(transaction, self.names, cache), out);
    }

    fn limit(&self) -> usize {
        self.limit.unwrap_or(match self.order {
            _ if self.sought.is_some() => 1,
            XactOrder::LargestFirst => DEFAULT_LARGEST,
            XactOrder::AsTheyEnd => usize::MAX,
        })
    }

    fn takes(&self, transaction: &ListedXact, cache: &mut NameCache) -> bool {
        let is_wanted = match self.sought {
            _ if self.is_open_only && transaction.over_at.is_some() => false,
            Some(_) => transaction.is_sought(),
            None => transaction.over_at.is_none_or(|end| end >= self.from),
        };
        is_wanted && self.names.is_none_or(|names| transaction.is_chosen(names, cache))
    }
}
