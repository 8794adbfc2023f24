//! Choosing and ordering the transactions to list.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use super::activity::{Collector, XactKey};
use super::ledger::{Ledger, ListedXact};
use super::summary::XactSummary;
use crate::inspect::names::{NameCache, Names};
use crate::pg::{FileNode, Lsn};
use crate::source::Wal;
use crate::wal::{self, Break, ScanOptions, Step};

/// Sorting keeps this many unless a limit is given, so that memory stays flat.
const DEFAULT_LARGEST: usize = 20;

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
}

impl XactQuery<'_> {
    /// Hands each transaction to `emit`, until that breaks. Returns a file that was left out though
    /// it may belong to a chosen table, if there is one.
    pub(crate) fn run(
        &self,
        wal: &Wal,
        range: Range<Lsn>,
        options: &ScanOptions,
        mut on_break: impl FnMut(&Break),
        mut emit: impl FnMut(XactSummary) -> ControlFlow<()>,
    ) -> Result<Option<FileNode>, wal::Error> {
        let (mut cache, mut remaining) = (NameCache::default(), self.limit());
        // By size, and then by order of arrival.
        let (mut largest, mut arrivals) = (BTreeMap::new(), 0u64);
        let mut add = |transaction: ListedXact| {
            if remaining > 0 && self.takes(&transaction, &mut cache) {
                if self.order == XactOrder::LargestFirst {
                    arrivals += 1;
                    largest.insert((Reverse(transaction.activity.bytes), arrivals), transaction);
                    if largest.len() > remaining {
                        largest.pop_last();
                    }
                } else {
                    let flow = emit(XactSummary::new(&transaction, self.names, &mut cache));
                    remaining = if flow.is_break() { 0 } else { remaining - 1 };
                }
            }
            if remaining == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let (mut ledger, collector) = (Ledger::default(), Collector { sought: self.sought });
        let options = ScanOptions { batch_len: BATCH_LEN, ..options.clone() };
        wal::scan(wal, range, &options, &collector, |step| match step {
            Step::Batch(batch) => ledger.add(batch).into_iter().try_for_each(&mut add),
            Step::Break(broken) => {
                on_break(&broken);
                ledger.note_break(broken.start);
                ControlFlow::Continue(())
            }
        })?;
        let _ = ledger.finish(self.sought).into_iter().try_for_each(add);
        let _ = (largest.values()).try_for_each(|transaction| {
            emit(XactSummary::new(transaction, self.names, &mut cache))
        });
        Ok(cache.doubtful)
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
