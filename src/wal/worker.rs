//! One worker's part of the scan: read a range, reduce its records, and send the batches on.

use std::ops::{ControlFlow, Range};
use std::sync::mpsc::SyncSender;

use super::chain::RecordRun;
use super::fault::Fault;
use super::reader::{RecordReader, RecordSink};
use super::record::Record;
use crate::pg::{Lsn, Malformed};
use crate::source::Wal;

/// The parallel half of a consumer: it reduces consecutive records to a batch.
///
/// Where batches begin and end depends on the files, never on the number of workers.
pub(crate) trait Reducer: Sync {
    type Batch: Send;

    /// Whether its scans may stop long before the end of their range.
    const IS_SEARCH: bool = true;

    fn begin(&self) -> Self::Batch;

    /// An error marks the record as damaged, and the scan goes on after it.
    fn visit(&self, batch: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed>;

    /// Whether a batch takes so much memory that it should end before its share of the WAL does.
    fn is_full(&self, _batch: &Self::Batch) -> bool {
        false
    }

    /// Runs in the worker after the batch's last record.
    fn finish(&self, _batch: &mut Self::Batch) {}
}

/// Keeps what a function picks out of the records.
pub(crate) struct Pick<F>(pub(crate) F);

impl<T: Send, F: Fn(&Record<'_>) -> Result<Option<T>, Malformed> + Sync> Reducer for Pick<F> {
    type Batch = Vec<T>;

    fn begin(&self) -> Vec<T> {
        Vec::new()
    }

    #[inline]
    fn visit(&self, picked: &mut Vec<T>, record: &Record<'_>) -> Result<(), Malformed> {
        if let Some(item) = self.0(record)? {
            picked.push(item);
        }
        Ok(())
    }
}

/// What a worker sends to the ordered stage.
pub(super) enum WorkerOutput<B> {
    Run(RecordRun, B),
    Fault(Fault),
    Overwrite(Lsn),
}

struct Batcher<'scan, R: Reducer> {
    reducer: &'scan R,
    sender: SyncSender<WorkerOutput<R::Batch>>,
    batch_len: u64,
    batch: R::Batch,
    run: Option<RecordRun>,
    /// The last fault sent, unless a record has come since.
    last_fault: Option<Fault>,
    is_abandoned: bool,
}

impl<R: Reducer> Batcher<'_, R> {
    fn send(&mut self, piece: WorkerOutput<R::Batch>) {
        self.is_abandoned |= self.sender.send(piece).is_err();
    }

    fn flush(&mut self) {
        if let Some(run) = self.run.take() {
            let mut batch = std::mem::replace(&mut self.batch, self.reducer.begin());
            self.reducer.finish(&mut batch);
            self.send(WorkerOutput::Run(run, batch));
            self.last_fault = None;
        }
    }
}

impl<R: Reducer> RecordSink for Batcher<'_, R> {
    #[inline(always)]
    fn record(&mut self, record: &Record<'_>) -> Result<(), Malformed> {
        self.reducer.visit(&mut self.batch, record)?;
        let (last, end, ends_with_switch) = (record.lsn(), record.end(), record.header.is_switch());
        match &mut self.run {
            Some(run) => (run.last, run.end, run.ends_with_switch) = (last, end, ends_with_switch),
            None => {
                let first_prev = record.prev();
                self.run = Some(RecordRun { first: last, first_prev, last, end, ends_with_switch });
            }
        }
        Ok(())
    }

    fn fault(&mut self, fault: Fault) {
        self.flush();
        // A recycled or zeroed file fails in the same way on every page; once is enough.
        let kind = |fault: &Fault| std::mem::discriminant(&fault.cause);
        let is_repeat = |last: &Fault| kind(last) == kind(&fault) && last.lsn == last.found_at;
        if !self.last_fault.as_ref().is_some_and(is_repeat) {
            self.last_fault = Some(fault.clone());
            self.send(WorkerOutput::Fault(fault));
        }
    }

    fn overwrite(&mut self, lsn: Lsn) {
        self.flush();
        self.send(WorkerOutput::Overwrite(lsn));
    }

    #[inline]
    fn proceed(&mut self, position: Lsn) -> ControlFlow<()> {
        let is_long = self.run.is_some_and(|run| position.bytes_since(run.first) >= self.batch_len);
        if is_long || self.reducer.is_full(&self.batch) {
            self.flush();
        }
        if self.is_abandoned { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

pub(super) fn reduce_range<R: Reducer>(
    wal: &Wal,
    range: Range<Lsn>,
    reducer: &R,
    batch_len: u64,
    sender: SyncSender<WorkerOutput<R::Batch>>,
) {
    let mut batcher = Batcher {
        reducer,
        sender,
        batch_len,
        batch: reducer.begin(),
        run: None,
        last_fault: None,
        is_abandoned: false,
    };
    RecordReader::new(wal, range, &mut batcher).run();
    batcher.flush();
}
