//! Shares the finished pages out among threads, and takes what they make of them in order.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::sync_channel;
use std::thread;

use super::error::Error;
use super::origins::FileOrigin;
use super::outcomes::{OutcomeView, XactOutcomes};
use super::tables::MemberTable;
use crate::heap::redo::{FinalPage, PageId, Shard};
use crate::heap::{BaseFiles, BaseReader};
use crate::pg::page::Item;
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, Lsn};

const PAGES_PER_RUN: u32 = 64;
/// How many pieces a thread may be ahead. This is what bounds memory.
const PIECES_AHEAD: usize = 8;

/// The stores' pages as they were at the point.
pub(super) struct FinalPages<'a> {
    pub(super) stores: &'a [MemberTable],
    pub(super) origins: &'a [FileOrigin],
    pub(super) shards: &'a [Shard<'a>],
    pub(super) base: Option<&'a BaseFiles<'a>>,
    pub(super) outcomes: &'a XactOutcomes,
    pub(super) at: Lsn,
    pub(super) jobs: usize,
}

/// What one thread makes of rows.
pub(super) trait RowCollector {
    type Piece: Send;

    /// Takes a visible row of the store with this index.
    fn row(&mut self, store: usize, tuple: Tuple<'_>) -> Result<(), Error>;

    /// Hears of rows of that store that may be missing.
    fn lack(&mut self, _store: usize, _lack: RowLack) {}

    /// Whether the piece should be passed on before its run of pages ends.
    fn is_full(&self) -> bool {
        false
    }

    fn take_piece(&mut self) -> Self::Piece;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum RowLack {
    Page,
    Outcome,
    DamagedRow,
}

/// Neighbouring pages of the store with this index.
type PageRun = (usize, Range<u32>);

impl FinalPages<'_> {
    /// Gives `take` the collectors' pieces, in the order of the rows.
    pub(super) fn collect<C: RowCollector>(
        &self,
        new_collector: impl Fn() -> C + Sync,
        mut take: impl FnMut(C::Piece) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (runs, new_collector) = (&self.runs(), &new_collector);
        thread::scope(|scope| {
            let spawn = |nth| {
                // With each piece comes whether it is its run's last.
                let (sender, pieces) = sync_channel(PIECES_AHEAD);
                scope.spawn(move || {
                    let mut reader = self.reader(new_collector());
                    let send = |piece, is_last| match sender.send(Ok((piece, is_last))) {
                        Ok(()) => ControlFlow::Continue(()),
                        Err(_) => ControlFlow::Break(()),
                    };
                    for run in runs.iter().skip(nth).step_by(self.jobs) {
                        match reader.read(run.clone(), &send) {
                            Ok(ControlFlow::Continue(())) => {}
                            Ok(ControlFlow::Break(())) => break,
                            Err(error) => return drop(sender.send(Err(error))),
                        }
                    }
                });
                pieces
            };
            let threads: Vec<_> = (0..self.jobs).map(spawn).collect();
            for pieces in threads.iter().cycle().take(runs.len()) {
                for piece in pieces {
                    let (piece, is_last) = piece?;
                    take(piece)?;
                    if is_last {
                        break;
                    }
                }
            }
            Ok(())
        })
    }

    fn runs(&self) -> Vec<PageRun> {
        let stores = self.stores.iter().zip(self.origins).enumerate();
        let known = stores.filter(|(_, (_, origin))| **origin != FileOrigin::Missing);
        let runs = known.flat_map(|(index, (store, &origin))| {
            let ends = self.shards.iter().map(|shard| shard.end_of(store.file));
            let BlockNumber(end) = ends.fold(base_len(origin), BlockNumber::max);
            let starts = (0..end).step_by(PAGES_PER_RUN as usize);
            starts.map(move |start| (index, start..end.min(start.saturating_add(PAGES_PER_RUN))))
        });
        runs.collect()
    }

    fn reader<C>(&self, collector: C) -> RowReader<'_, C> {
        let snapshot = self.outcomes.snapshot(self.base.map(|base| base.directory));
        RowReader { pages: self, base: self.base.map(BaseFiles::reader), snapshot, collector }
    }
}

fn base_len(origin: FileOrigin) -> BlockNumber {
    if let FileOrigin::Base(len) = origin { len } else { BlockNumber(0) }
}

struct RowReader<'a, C> {
    pages: &'a FinalPages<'a>,
    base: Option<BaseReader<'a>>,
    snapshot: OutcomeView<'a>,
    collector: C,
}

impl<C: RowCollector> RowReader<'_, C> {
    fn read(
        &mut self,
        (store, blocks): PageRun,
        send: &impl Fn(C::Piece, bool) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>, Error> {
        let Self { pages, base, snapshot, collector } = self;
        let (file, base_len) = (pages.stores[store].file, base_len(pages.origins[store]));
        let mut visit = |page: FinalPage<'_>| -> Result<_, Error> {
            if matches!(page, FinalPage::Partial(_) | FinalPage::Unknown) {
                collector.lack(store, RowLack::Page);
            }
            let (FinalPage::Whole(page) | FinalPage::Partial(page)) = page else {
                return Ok(ControlFlow::Continue(()));
            };
            for item in page.items() {
                let tuple = match item {
                    Ok((_, Item::Tuple(tuple))) => tuple,
                    Ok(_) => continue,
                    Err(_) => {
                        collector.lack(store, RowLack::DamagedRow);
                        continue;
                    }
                };
                match (snapshot.sees(&tuple)?, tuple.row()) {
                    (Some(false), _) => {}
                    (Some(true), Ok(row)) => collector.row(store, row)?,
                    (Some(true), Err(_)) => collector.lack(store, RowLack::DamagedRow),
                    (None, _) => collector.lack(store, RowLack::Outcome),
                }
                if collector.is_full() && send(collector.take_piece(), false).is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        };
        for id in blocks.map(|block| PageId { file, block: BlockNumber(block) }) {
            let shard = &pages.shards[id.shard(pages.shards.len())];
            if shard
                .with_final_page(id, pages.at, (base.as_mut(), base_len), &mut visit)??
                .is_break()
            {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(send(collector.take_piece(), true))
    }
}
