//! Logical decoding with no server: the rows that committed transactions changed, in commit order.
//!
//! The catalog's history is built first, and this is a second scan that shares it. Workers
//! (`decoder`) look up each row's table as of the row's own LSN (`schema`) and format it at once
//! (`row`, `types`, `format`). So the ordered stage (`reorder`) has only finished lines to keep
//! (`store`) until their transaction ends, and to write out (`output`) if it commits.

mod decoder;
mod entry;
mod filter;
mod format;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
mod output;
mod reorder;
mod report;
mod row;
mod schema;
mod store;
mod table;
mod toast;
mod types;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

pub(crate) use filter::{Filter, Operation};
pub(crate) use format::Format;
pub(crate) use report::Report;
pub(crate) use schema::Schemas;

use crate::pg::{Lsn, Oid, WalLevel};
use crate::source::Wal;
use crate::wal::{self, ScanOptions, Step};
use crate::xact::{Backward, Landmark, Lookback};
use decoder::Decoder;
use format::RowWriter;
use output::Output;
use reorder::{Reorder, Whole};
use store::Store;

/// The WAL in one batch of each worker, all together. Its text is several times as large, and
/// each worker runs some batches ahead, so this is what bounds memory.
const BATCHES_LEN: u64 = 512 << 10;
const MIN_BATCH_LEN: u64 = 32 << 10;
/// How many times larger than its WAL a batch's text may grow in a worker.
const MAX_GROWTH: usize = 16;

const NOT_LOGICAL: &str =
    "was written with wal_level below logical, so it does not hold whole rows";

pub(crate) struct Options {
    pub(crate) format: Format,
    pub(crate) filter: Filter,
    /// The bytes of output that may wait in memory.
    pub(crate) work_mem: usize,
    /// Where the rest waits.
    pub(crate) spill_directory: PathBuf,
    /// Whether control characters must be escaped in every format.
    pub(crate) is_terminal: bool,
}

impl Options {
    /// `undo` has two stores, which share the memory.
    fn store(&self) -> Store {
        let stores = if self.format == Format::Undo { 2 } else { 1 };
        Store::new(self.work_mem / stores, self.spill_directory.clone())
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the WAL at {0} {NOT_LOGICAL}; choose a range that was written at logical")]
    NotLogical(Lsn),
    #[error("the WAL at {lsn} {NOT_LOGICAL}; it is logical from --start {logical_from} on")]
    LogicalOnlyLater { lsn: Lsn, logical_from: Lsn },
    #[error(
        "cannot keep a large transaction in a temporary file in {}: {cause}; \
         free some space there, choose another place with --temp-dir, or raise --work-mem",
        .directory.display()
    )]
    Spill { directory: PathBuf, cause: io::Error },
    #[error(
        "a script is for one database, but there are changes in those with OIDs {0} and {1}; \
         choose one with --database"
    )]
    SeveralDatabases(Oid, Oid),
    #[error(transparent)]
    Scan(#[from] wal::Error),
    #[error("{0}")]
    Write(#[source] io::Error),
}

/// Writes the changes that commit in the filter's range, reading from `lookback` on.
pub(crate) fn decode(
    wal: &Wal,
    scan_options: &ScanOptions,
    lookback: Lookback,
    schemas: &Schemas<'_>,
    options: &Options,
    writer: &mut dyn Write,
) -> Result<Report, Error> {
    let layout = wal.identity().layout;
    let jobs = scan_options.jobs.get().next_power_of_two() as u64;
    let batch_len = (BATCHES_LEN / jobs).max(MIN_BATCH_LEN);
    let text_limit = batch_len as usize * MAX_GROWTH;
    let decoder = Decoder { options, layout, schemas, text_limit, spares: <_>::default() };
    let mut reorder = Reorder::new(
        schemas,
        if lookback.is_proven { Whole::All } else { Whole::None },
        options.store(),
        RowWriter::new(options.format, layout),
        Output::new(options, layout, writer),
    );
    let range = lookback.start..options.filter.commits.end;
    let scan_options = ScanOptions { batch_len, ..scan_options.clone() };
    let (mut outcome, mut stopped_at) = (Ok(()), None);
    wal::scan(wal, range, &scan_options, &decoder, |step| {
        match step {
            Step::Batch(batch) => {
                outcome = reorder.take(batch).map(|buffer| decoder.recycle(buffer))
            }
            // Past a break, any transaction may lack changes and any table may have been altered.
            Step::Break(broken) => stopped_at = Some(broken),
        }
        let goes_on = outcome.is_ok() && stopped_at.is_none();
        if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    if let Err(Error::NotLogical(lsn)) = outcome
        && let Some(logical_from) = last_raised_to_logical(wal, lsn, &scan_options)?
    {
        return Err(Error::LogicalOnlyLater { lsn, logical_from });
    }
    outcome?;
    Ok(Report { stopped_at, ..reorder.finish()? })
}

/// Where `wal_level` became `logical` for the rest of the WAL, if that is after `lsn`.
fn last_raised_to_logical(
    wal: &Wal,
    lsn: Lsn,
    options: &ScanOptions,
) -> Result<Option<Lsn>, Error> {
    let mut raised = None;
    Backward::new(wal, Lsn::MAX, None, options).find(|landmark| match landmark {
        Landmark::Parameters { lsn: changed, wal_level: WalLevel::Logical } if changed > lsn => {
            raised = Some(changed);
            None
        }
        Landmark::Parameters { .. } => Some(()),
        Landmark::Running(running) if running.lsn < lsn => Some(()),
        _ => None,
    })?;
    Ok(raised)
}
