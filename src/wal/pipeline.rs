//! Spreads ranges over the workers and brings their results back in LSN order.

use std::collections::VecDeque;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};

use rayon::{ThreadPool, ThreadPoolBuilder};

use super::fault::{Cause, Error, Fault};
use super::read_ahead::ReadAhead;
use super::worker::{Reducer, WorkerOutput, reduce_range};
use crate::pg::Lsn;
use crate::source::Wal;

/// How many batches each worker may be ahead of the ordered stage. This is what bounds memory.
const BATCHES_AHEAD: usize = 6;
const FIRST_TASK_LEN: u64 = 64 << 10;

pub(super) struct WorkerPool<'wal> {
    pub(super) wal: &'wal Wal,
    pool: ThreadPool,
    batch_len: u64,
}

/// A range that a worker has been given.
struct Task<B> {
    range: Range<Lsn>,
    pieces: Receiver<WorkerOutput<B>>,
}

impl<'wal> WorkerPool<'wal> {
    pub(super) fn new(wal: &'wal Wal, jobs: usize, batch_len: u64) -> Result<Self, Error> {
        Ok(Self { wal, pool: ThreadPoolBuilder::new().num_threads(jobs).build()?, batch_len })
    }

    /// Cuts `range` into tasks: a batch each, or a whole file where it can only be read in order.
    fn split(&self, range: Range<Lsn>) -> impl Iterator<Item = Range<Lsn>> {
        let mut segments = self.wal.segments().within(range.clone()).peekable();
        let (mut start, batch_len) = (range.start, self.batch_len);
        std::iter::from_fn(move || {
            let segment = *segments.peek()?;
            start = start.max(segment.start());
            if start >= range.end {
                return None;
            }
            let mut end = segment.end();
            if segment.is_seekable() {
                // Many scans are searches that end within a few pages, so tasks start short.
                let len = (start.bytes_since(range.start) / 8).next_power_of_two();
                end = end.min((start + 1).round_up(len.max(FIRST_TASK_LEN).min(batch_len)));
            }
            segments.next_if(|segment| segment.end() == end);
            Some(std::mem::replace(&mut start, end)..end.min(range.end))
        })
        .filter(|task| !task.is_empty())
    }

    /// Calls `take` with each piece in order, until it breaks.
    pub(super) fn run<R: Reducer, Stop>(
        &self,
        range: Range<Lsn>,
        reducer: &R,
        take: impl FnMut(WorkerOutput<R::Batch>) -> ControlFlow<Stop>,
    ) -> ControlFlow<Stop> {
        std::thread::scope(|fetchers| {
            let segments = self.wal.segments().within(range.clone());
            let mut read_ahead =
                ReadAhead::new(fetchers, segments, self.wal.fetch_width(), R::IS_SEARCH);
            self.run_behind(|position| read_ahead.advance(position), range, reducer, take)
        })
    }

    /// `horizon` is told how far the pieces have been taken, and says how far tasks may be started.
    fn run_behind<R: Reducer, Stop>(
        &self,
        mut horizon: impl FnMut(Lsn) -> Lsn,
        range: Range<Lsn>,
        reducer: &R,
        mut take: impl FnMut(WorkerOutput<R::Batch>) -> ControlFlow<Stop>,
    ) -> ControlFlow<Stop> {
        let (wal, batch_len) = (self.wal, self.batch_len);
        let jobs = self.pool.current_num_threads();
        let budget = (jobs * BATCHES_AHEAD) as u64 * batch_len;
        let is_cancelled = &AtomicBool::new(false);
        let mut ranges = self.split(range.clone()).peekable();
        // Tasks start in order, so the one being waited for is never stuck behind a blocked one.
        self.pool.in_place_scope_fifo(|scope| {
            let mut tasks = VecDeque::<Task<R::Batch>>::new();
            let mut read_to = range.start;
            let flow = (|| loop {
                let horizon = horizon(read_to);
                while tasks.len() <= jobs
                    || (tasks.len() < jobs * BATCHES_AHEAD && bytes_in(&tasks) < budget)
                {
                    let Some(range) = ranges.next_if(|range| range.start < horizon) else { break };
                    let (sender, pieces) = sync_channel(BATCHES_AHEAD);
                    tasks.push_back(Task { range: range.clone(), pieces });
                    scope.spawn_fifo(move |_| {
                        if !is_cancelled.load(Ordering::Relaxed) {
                            reduce_range(wal, range, reducer, batch_len, sender);
                        }
                    });
                }
                let task = tasks.pop_front();
                let next_start = task.as_ref().map_or(range.end, |task| task.range.start);
                if read_to < next_start {
                    take(WorkerOutput::Fault(Fault::at(read_to, Cause::MissingSegment)))?;
                }
                let Some(task) = task else { return ControlFlow::Continue(()) };
                task.pieces.into_iter().try_for_each(&mut take)?;
                read_to = task.range.end;
            })();
            is_cancelled.store(true, Ordering::Relaxed);
            flow
        })
    }
}

fn bytes_in<B>(tasks: &VecDeque<Task<B>>) -> u64 {
    tasks.iter().map(|task| task.range.end.bytes_since(task.range.start)).sum()
}
