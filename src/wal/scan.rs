//! The one scan. Workers check and reduce records in parallel; the caller gets batches and breaks
//! in LSN order, and the same ones at any number of workers.

use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use super::chain::{Chain, End};
use super::fault::{Break, Cause, Error};
use super::pipeline::WorkerPool;
use super::record::Record;
use super::worker::{Reducer, WorkerOutput};
use crate::pg::{Lsn, Malformed};
use crate::source::Wal;

/// Told the bytes done and the bytes in all, each time a scan has moved on.
pub(crate) type Progress = Arc<dyn Fn(u64, u64) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct ScanOptions {
    pub(crate) jobs: NonZeroUsize,
    /// The WAL that goes into one batch: a power of two, at least a page. A consumer whose batches
    /// are as large as their WAL should lower it.
    pub(crate) batch_len: u64,
    pub(crate) progress: Option<Progress>,
}

impl ScanOptions {
    pub(crate) const BATCH_LEN: u64 = 4 << 20;
}

impl Default for ScanOptions {
    fn default() -> Self {
        let jobs = std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN);
        Self { jobs, batch_len: Self::BATCH_LEN, progress: None }
    }
}

/// What the ordered stage of a consumer receives.
pub(crate) enum Step<B> {
    Batch(B),
    Break(Break),
}

/// From the start of the first segment to the end of the last, written or not.
pub(crate) fn extent(wal: &Wal) -> Range<Lsn> {
    let segments = wal.segments();
    let start = segments.first().map_or(Lsn::MIN, |segment| segment.start());
    start..segments.last().map_or(Lsn::MIN, |segment| segment.end())
}

/// Scans the records that start in `range`, which need not begin or end at a record and is cut to
/// the segments given. Stops early when `consume` breaks.
pub(crate) fn scan<R: Reducer>(
    wal: &Wal,
    range: Range<Lsn>,
    options: &ScanOptions,
    reducer: &R,
    mut consume: impl FnMut(Step<R::Batch>) -> ControlFlow<()>,
) -> Result<End, Error> {
    let whole = extent(wal);
    let range = range.start.max(whole.start)..range.end.min(whole.end);
    let mut scan = Scan {
        pipeline: WorkerPool::new(wal, options.jobs.get(), options.batch_len)?,
        chain: Chain::new(wal, range.start),
        reread_from: None,
        is_live: wal.is_live(),
        progress: options.progress.as_ref(),
        beyond: range.end..whole.end,
        range,
    };
    loop {
        match scan.pass(reducer, &mut consume) {
            ControlFlow::Break(ScanStop::Reread) => scan.chain.forget_faults(),
            ControlFlow::Break(ScanStop::Failed(error)) => return Err(error),
            ControlFlow::Break(ScanStop::Done) | ControlFlow::Continue(()) => {
                return Ok(scan.chain.end());
            }
        }
    }
}

enum ScanStop {
    Done,
    Reread,
    Failed(Error),
}

struct Scan<'a> {
    pipeline: WorkerPool<'a>,
    chain: Chain<'a>,
    range: Range<Lsn>,
    /// The WAL given that lies after the range.
    beyond: Range<Lsn>,
    is_live: bool,
    /// Set while a fault in live WAL is being read a second time.
    reread_from: Option<Lsn>,
    progress: Option<&'a Progress>,
}

impl Scan<'_> {
    fn pass<R: Reducer>(
        &mut self,
        reducer: &R,
        consume: &mut impl FnMut(Step<R::Batch>) -> ControlFlow<()>,
    ) -> ControlFlow<ScanStop> {
        let Self { pipeline, chain, range, beyond, is_live, reread_from, progress } = self;
        let mut emit = |step| consume(step).map_break(|()| ScanStop::Done);
        // In live WAL a page read before it was written, followed by one read after, looks like
        // damage. Real damage is still there when it is read again.
        let confirm = |chain: &Chain<'_>, reread_from: &mut Option<Lsn>| {
            if *is_live && reread_from.take().is_none() {
                *reread_from = Some(chain.next());
                return ControlFlow::Break(ScanStop::Reread);
            }
            ControlFlow::Continue(())
        };

        pipeline.run(chain.next()..range.end, reducer, |piece| match piece {
            WorkerOutput::Fault(fault) => {
                let added = chain.add_fault(fault);
                added.map_or_else(
                    |error| ControlFlow::Break(ScanStop::Failed(error)),
                    |()| {
                        // The second reading got further, so the server is writing here: this is the end.
                        let has_caught_up = reread_from.is_some_and(|from| from < chain.next());
                        if has_caught_up && chain.has_faults() {
                            return ControlFlow::Break(ScanStop::Done);
                        }
                        ControlFlow::Continue(())
                    },
                )
            }
            WorkerOutput::Overwrite(page) => {
                chain.overwrite(page);
                ControlFlow::Continue(())
            }
            WorkerOutput::Run(run, batch) => {
                if !chain.links_to(&run) {
                    confirm(chain, reread_from)?;
                    let breaks = chain.take_breaks(Some(run.first));
                    breaks.into_iter().map(Step::Break).try_for_each(&mut emit)?;
                }
                chain.append(run);
                if let Some(progress) = progress {
                    progress(run.end.bytes_since(range.start), range.end.bytes_since(range.start));
                }
                emit(Step::Batch(batch))
            }
        })?;

        let resume = match chain.has_faults().then(|| first_record(pipeline, beyond.clone())) {
            Some(Err(error)) => return ControlFlow::Break(ScanStop::Failed(error)),
            Some(Ok(found)) => found,
            None => None,
        };
        if resume.is_some() || chain.ends_in_a_break() {
            confirm(chain, reread_from)?;
        }
        let breaks = match resume {
            Some(_) => chain.take_breaks(resume),
            None => chain.take_trailing_breaks(),
        };
        breaks.into_iter().map(Step::Break).try_for_each(emit)
    }
}

/// A file that cannot be read may have one, so it is an error here too.
fn first_record(pipeline: &WorkerPool<'_>, range: Range<Lsn>) -> Result<Option<Lsn>, Error> {
    let found = pipeline.run(range, &CheckOnly, |piece| match piece {
        WorkerOutput::Run(run, ()) => ControlFlow::Break(Ok(run.first)),
        WorkerOutput::Fault(fault)
            if matches!(fault.cause, Cause::Unreadable(_))
                && let Err(error) = Error::check(pipeline.wal, &fault) =>
        {
            ControlFlow::Break(Err(error))
        }
        WorkerOutput::Fault(_) | WorkerOutput::Overwrite(_) => ControlFlow::Continue(()),
    });
    found.break_value().transpose()
}

/// Wants nothing from the records but that they are checked.
pub(crate) struct CheckOnly;

impl Reducer for CheckOnly {
    type Batch = ();

    fn begin(&self) {}

    #[inline]
    fn visit(&self, (): &mut (), _: &Record<'_>) -> Result<(), Malformed> {
        Ok(())
    }
}
