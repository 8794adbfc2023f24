//! The two scans: one builds the catalog's history, and the other connects workers and sink.

use std::ops::ControlFlow;

use super::decode::chooser::Chooser;
use super::decode::tables::TableCache;
use super::decode::tuple::ChangePrinter;
use super::decode::worker::ChangeDecoder;
use super::error::Error;
use super::filter::Filter;
use super::format::traits::TransactionSink;
use super::named::{NamedCommits, NamedXacts};
use super::old_rows::finder::{Finder, OldRowsWanted};
use super::reorder::buffer::ReorderBuffer;
use super::report::DecodeReport;
use super::schema::lookup::Schemas;
use crate::catalog::{Base, CoReducer, DatabaseName, History, Reach, Sources};
use crate::pg::bit_set::BitSet;
use crate::pg::{Lsn, Oid};
use crate::source::Wal;
use crate::spill::Limits;
use crate::wal::{self, CheckOnly, End, ScanOptions, Step};
use crate::xact::{self, Lookback};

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
        Self::run_with(wal, base, options, database, start, &CheckOnly).map(|(scan, ())| scan)
    }

    /// Also finds the transactions that the filter names, if it names any.
    pub(super) fn for_filter(
        wal: &Wal,
        base: Base<'_>,
        options: &ScanOptions,
        database: Option<&DatabaseName>,
        filter: &Filter,
    ) -> Result<(Self, Option<NamedXacts>), Error> {
        let start = filter.commits.start;
        if filter.xids.is_empty() {
            return Ok((Self::run(wal, base, options, database, start)?, None));
        }
        let (scan, named) =
            Self::run_with(wal, base, options, database, start, &NamedCommits(filter))?;
        Ok((scan, Some(named)))
    }

    fn run_with<C: CoReducer>(
        wal: &Wal,
        base: Base<'_>,
        options: &ScanOptions,
        database: Option<&DatabaseName>,
        start: Lsn,
        co_reducer: &C,
    ) -> Result<(Self, C::State), Error> {
        let lookback = xact::lookback(wal, start, options)?;
        let (range, reach) = (lookback.start..Lsn::MAX, Reach::AsNeeded { max_segments: None });
        let sources = Sources { wal, range, base, database, reach, options };
        let (history, state) = History::build_with(&sources, co_reducer)?;
        Ok((Self { lookback, history }, state))
    }
}

/// Fails if a scan ended before `wanted`.
pub(super) fn check_reaches(end: &End, wanted: Lsn) -> Result<(), Error> {
    end.reaches(wanted).then_some(()).ok_or(Error::EndsEarly { reached: end.lsn, wanted })
}

pub(super) struct SecondScan<'a> {
    pub(super) wal: &'a Wal,
    pub(super) scan: &'a ScanOptions,
    pub(super) lookback: Lookback,
    pub(super) schemas: &'a Schemas<'a>,
    pub(super) filter: &'a Filter,
    /// If the filter names transactions, their ids and those of their subtransactions.
    pub(super) xids: Option<&'a BitSet>,
    pub(super) printer: ChangePrinter<'a>,
    /// `None` refuses WAL below `logical`, and gives no more of an old row than its record has.
    pub(super) old_rows: Option<OldRowsWanted<'a>>,
    pub(super) limits: &'a Limits,
    pub(super) is_strict: bool,
    /// The database of a slot, if the sink needs to know what its reorder buffer would have.
    pub(super) traced: Option<Oid>,
}

impl SecondScan<'_> {
    /// Gives the sink the transactions that the filter admits, but does not finish it.
    pub(super) fn run(&self, sink: &mut dyn TransactionSink) -> Result<(DecodeReport, End), Error> {
        let &Self { wal, lookback, schemas, filter, xids, printer, limits, .. } = self;
        let jobs = self.scan.jobs.get().next_power_of_two() as u64;
        let batch_len = (BATCHES_LEN / jobs).max(MIN_BATCH_LEN);
        let range = lookback.start..filter.commits.end;
        let tables = TableCache::new(schemas, printer.encoder);
        let chooser = &Chooser { filter, xids, schemas, tables, printer };
        let finder = self.old_rows.map(|wanted| {
            let (options, range) = (self.scan, range.clone());
            Finder { wanted, wal, options, range, chooser, limits, state: <_>::default() }
        });
        let output_limit = batch_len as usize * MAX_GROWTH;
        let decoder = ChangeDecoder::new(chooser, finder.as_ref(), self.traced, output_limit);
        let mut buffer = ReorderBuffer::new(schemas, printer, sink, limits, lookback.is_proven);
        buffer.is_strict = self.is_strict;
        buffer.needs_logical = finder.is_none();
        buffer.report.xids_not_found.clone_from(&filter.xids);

        let options = ScanOptions { batch_len, ..self.scan.clone() };
        let mut failure = None;
        let end = wal::scan(wal, range, &options, &decoder, |step| match step {
            Step::Batch(mut work) => {
                let checked = finder.as_ref().map_or(Ok(()), Finder::check);
                let flow =
                    checked.and_then(|()| buffer.take(work.batch())).unwrap_or_else(|error| {
                        failure = Some(error);
                        ControlFlow::Break(())
                    });
                decoder.recycle(std::mem::take(&mut work.batch().packed));
                flow
            }
            // Past a break, any transaction may lack changes and any table may have been altered.
            Step::Break(broken) => {
                buffer.report.stopped_at = Some(broken);
                ControlFlow::Break(())
            }
        })?;
        failure.map_or(Ok((buffer.report, end)), Err)
    }
}
