//! The scan that feeds the shards.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::sync_channel;
use std::thread;

use super::step::{RedoStep, RedoSteps};
use super::wanted::WantedPages;
use crate::heap::error::Error;
use crate::pg::{Lsn, Malformed};
use crate::source::Wal;
use crate::wal::{self, Break, End, Record, Reducer, ScanOptions, Step};

/// A batch's steps take about as much memory as its WAL, and many batches are under way.
const BATCH_LEN: u64 = 256 << 10;
/// Compressed images can make it much more.
const MAX_BATCH_SIZE: usize = 2 * BATCH_LEN as usize;
const BATCHES_PER_SHARD: usize = 8;
/// More would only share out the same memory more thinly.
const MAX_SHARDS: usize = 8;

pub(crate) fn shard_count(options: &ScanOptions) -> usize {
    options.jobs.get().min(MAX_SHARDS)
}

pub(crate) struct RedoScan<'a> {
    pub(crate) wal: &'a Wal,
    pub(crate) range: Range<Lsn>,
    pub(crate) options: &'a ScanOptions,
    pub(crate) wanted: &'a WantedPages,
}

impl RedoScan<'_> {
    /// Gives each shard its steps, in a thread of its own, until the range ends or has a break.
    /// `other` reads the same records, and its batches go to `consume`.
    pub(crate) fn run<S: Send, R: Reducer>(
        &self,
        shards: &mut [S],
        apply: impl Fn(&mut S, RedoStep) -> Result<(), Error> + Sync,
        (other, mut consume): (&R, impl FnMut(R::Batch)),
    ) -> Result<Result<End, Break>, Error> {
        let splitter = Splitter { wanted: self.wanted, shards: shards.len(), other };
        let options = ScanOptions { batch_len: BATCH_LEN, ..self.options.clone() };
        thread::scope(|scope| {
            let apply = &apply;
            let spawned = shards.iter_mut().map(|shard| {
                let (sender, batches) = sync_channel::<Vec<RedoStep>>(BATCHES_PER_SHARD);
                let mut steps = batches.into_iter().flatten();
                (sender, scope.spawn(move || steps.try_for_each(|step| apply(shard, step))))
            });
            let (senders, threads): (Vec<_>, Vec<_>) = spawned.unzip();
            let mut broken = None;
            let end = wal::scan(self.wal, self.range.clone(), &options, &splitter, |step| {
                let (steps, batch) = match step {
                    Step::Batch(both) => both,
                    Step::Break(found) => {
                        broken = Some(found);
                        return ControlFlow::Break(());
                    }
                };
                consume(batch);
                // A shard hangs up when it has failed.
                let mut parts = steps.by_shard.into_iter().zip(&senders);
                let is_taken = parts.all(|(part, to)| part.is_empty() || to.send(part).is_ok());
                if is_taken { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            });
            drop(senders);
            for thread in threads {
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            }
            Ok(broken.map_or(Ok(end?), Err))
        })
    }
}

struct Splitter<'a, R> {
    wanted: &'a WantedPages,
    shards: usize,
    other: &'a R,
}

impl<R: Reducer> Reducer for Splitter<'_, R> {
    type Batch = (RedoSteps, R::Batch);

    fn begin(&self) -> Self::Batch {
        (RedoSteps::new(self.shards), self.other.begin())
    }

    #[inline]
    fn visit(&self, batch: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        batch.0.add(record, self.wanted)?;
        self.other.visit(&mut batch.1, record)
    }

    fn is_full(&self, (steps, _): &Self::Batch) -> bool {
        steps.size > MAX_BATCH_SIZE
    }
}
