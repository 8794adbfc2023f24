//! The workers' lines for the transactions that they have drafted.

use super::collector::{XactBatch, XactCollector};
use super::listed::ListedXact;
use crate::inspect::names::NameCache;
use crate::pg::Malformed;
use crate::wal::{Record, Reducer, Spares};

/// Appends a transaction's line, unless it is not to be listed.
pub(super) type Print<'a> = &'a (dyn Fn(&ListedXact, &mut NameCache, &mut Vec<u8>) + Sync);

pub(super) struct LinePrinter<'a> {
    collector: XactCollector,
    /// `None` leaves every line to the ordered stage.
    print: Option<Print<'a>>,
    spares: Spares<u8>,
}

#[derive(Default)]
pub(super) struct Lines {
    text: Vec<u8>,
    /// Where each draft's line ends.
    ends: Vec<usize>,
}

impl Lines {
    /// Empty for a transaction that is not listed. `None` if the worker has not decided.
    #[inline]
    pub(super) fn of_draft(&self, index: usize) -> Option<&[u8]> {
        let end = *self.ends.get(index)?;
        Some(&self.text[index.checked_sub(1).map_or(0, |before| self.ends[before])..end])
    }
}

impl<'a> LinePrinter<'a> {
    pub(super) fn new(collector: XactCollector, print: Option<Print<'a>>) -> Self {
        Self { collector, print, spares: Spares::default() }
    }

    pub(super) fn recycle(&self, batch: XactBatch, lines: Lines) {
        self.collector.recycle(batch);
        self.spares.give_back(lines.text);
    }
}

impl Reducer for LinePrinter<'_> {
    type Batch = (XactBatch, Lines);

    fn begin(&self) -> Self::Batch {
        (self.collector.begin(), Lines::default())
    }

    #[inline(always)]
    fn visit(&self, (batch, _): &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        self.collector.visit(batch, record)
    }

    fn finish(&self, (batch, lines): &mut Self::Batch) {
        let Some(print) = self.print else { return };
        let mut cache = NameCache::default();
        lines.text = self.spares.take();
        for draft in &batch.drafts {
            print(draft, &mut cache, &mut lines.text);
            // Only the ordered stage knows whether this draft stands, and so whether the doubt does.
            if cache.doubtful.is_some() {
                break;
            }
            lines.ends.push(lines.text.len());
        }
    }
}
