//! The two scans: one builds the catalog's history, and the other connects workers and sink.

use std::ops::ControlFlow;

use super::decode::tables::TableCache;
use super::decode::tuple::ChangePrinter;
use super::decode::worker::{ChangeDecoder, Work};
use super::error::Error;
use super::filter::Filter;
use super::format::traits::TransactionSink;
use super::reorder::buffer::ReorderBuffer;
use super::reorder::store::Limits;
use super::report::DecodeReport;
use super::schema::lookup::Schemas;
use crate::catalog::{Base, DatabaseName, History, Reach, Sources};
use crate::pg::{Lsn, Oid, PAGE_SIZE, WalLevel};
use crate::source::Wal;
use crate::wal::{self, End, LONGEST_PAGE_HEADER, ScanOptions, Step};
use crate::xact::{self, Backward, Landmark, Lookback};

/// The WAL in one batch of each worker, all together. Its output is several times as large, and
/// each worker runs some batches ahead, so this is what bounds memory.
const BATCHES_LEN: u64 = 512 << 10;
const MIN_BATCH_LEN: u64 = 32 << 10;
/// How many times larger than its WAL a batch's output may grow in a worker.
const MAX_GROWTH: usize = 16;

/// What must be known before the transactions that commit from some LSN on can be decoded.
pub(super) struct FirstScan {
    /// Where the oldest of them began.
    pub(super) lookback: Lookback,
    pub(super) history: History,
}

impl FirstScan {
    pub(super) fn run(
        wal: &Wal,
        base: Base<'_>,
        options: &ScanOptions,
        database: Option<&DatabaseName>,
        start: Lsn,
    ) -> Result<Self, Error> {
        let lookback = xact::lookback(wal, start, options)?;
        let (range, reach) = (lookback.start..Lsn::MAX, Reach::AsNeeded { max_segments: None });
        let history = History::build(&Sources { wal, range, base, database, reach, options })?;
        Ok(Self { lookback, history })
    }
}

/// Fails if a scan ended before `wanted`.
pub(super) fn check_reaches(end: &End, wanted: Lsn) -> Result<(), Error> {
    // The server's own position for the end of the WAL may lie past a page header.
    let reached = match end.next.round_down(PAGE_SIZE as u64) {
        page if page == end.next => page + LONGEST_PAGE_HEADER,
        _ => end.next,
    };
    if reached < wanted { Err(Error::EndsEarly { reached: end.lsn, wanted }) } else { Ok(()) }
}

pub(super) struct SecondScan<'a> {
    pub(super) wal: &'a Wal,
    pub(super) scan: &'a ScanOptions,
    pub(super) lookback: Lookback,
    pub(super) schemas: &'a Schemas<'a>,
    pub(super) filter: &'a Filter,
    pub(super) printer: ChangePrinter<'a>,
    pub(super) limits: &'a Limits,
    pub(super) is_strict: bool,
    /// The database of a slot, if the sink needs to know what its reorder buffer would have.
    pub(super) traced: Option<Oid>,
}

impl SecondScan<'_> {
    /// Gives the sink the transactions that the filter admits, but does not finish it.
    pub(super) fn run(&self, sink: &mut dyn TransactionSink) -> Result<(DecodeReport, End), Error> {
        let &Self { wal, lookback, schemas, filter, printer, traced, .. } = self;
        let jobs = self.scan.jobs.get().next_power_of_two() as u64;
        let batch_len = (BATCHES_LEN / jobs).max(MIN_BATCH_LEN);
        let decoder = ChangeDecoder {
            filter,
            schemas,
            tables: TableCache::new(schemas, printer.encoder),
            printer,
            traced,
            output_limit: batch_len as usize * MAX_GROWTH,
            spares: <_>::default(),
        };
        let mut buffer =
            ReorderBuffer::new(schemas, printer, sink, self.limits, lookback.is_proven);
        buffer.is_strict = self.is_strict;
        buffer.report.xids_not_found.clone_from(&filter.xids);

        let range = lookback.start..filter.commits.end;
        let options = ScanOptions { batch_len, ..self.scan.clone() };
        let mut failure = None;
        let end = wal::scan(wal, range, &options, &decoder, |step| match step {
            Step::Batch(Work { mut batch, .. }) => {
                let flow = buffer.take(&mut batch).unwrap_or_else(|error| {
                    failure = Some(error);
                    ControlFlow::Break(())
                });
                decoder.recycle(batch.packed);
                flow
            }
            // Past a break, any transaction may lack changes and any table may have been altered.
            Step::Break(broken) => {
                buffer.report.stopped_at = Some(broken);
                ControlFlow::Break(())
            }
        })?;
        match failure {
            None => Ok((buffer.report, end)),
            Some(Error::NotLogical(lsn)) => Err(match self.last_raised_to_logical(lsn)? {
                Some(logical_from) => Error::LogicalOnlyLater { lsn, logical_from },
                None => Error::NotLogical(lsn),
            }),
            Some(error) => Err(error),
        }
    }

    /// Where `wal_level` became `logical` for the rest of the WAL, if that is after `lsn`.
    fn last_raised_to_logical(&self, lsn: Lsn) -> Result<Option<Lsn>, Error> {
        let mut raised = None;
        Backward::new(self.wal, Lsn::MAX, None, self.scan).find(|landmark| match landmark {
            Landmark::Parameters { lsn: changed, wal_level: WalLevel::Logical }
                if changed > lsn =>
            {
                raised = Some(changed);
                None
            }
            Landmark::Parameters { .. } => Some(()),
            Landmark::Running(running) if running.lsn < lsn => Some(()),
            _ => None,
        })?;
        Ok(raised)
    }
}
