//! From a time to the exact position of a commit.

use std::ops::ControlFlow;

use crate::pg::{Lsn, Malformed, Timestamp};
use crate::rmgr::xact;
use crate::source::Wal;
use crate::wal::{self, Record, Reducer, ScanOptions, Step};

/// The first commit or abort at `time` or later. Little of the WAL before it is read.
pub(crate) fn first_completion_at(
    wal: &Wal,
    time: Timestamp,
    options: &ScanOptions,
) -> Result<Option<Lsn>, wal::Error> {
    let near = wal::seek(wal, time, xact::completion_time)?;
    let mut found = None;
    wal::scan(wal, near..Lsn::MAX, options, &FirstAt(time), |step| {
        if let Step::Batch(first) = step {
            found = first;
        }
        if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(found)
}

struct FirstAt(Timestamp);

impl Reducer for FirstAt {
    type Batch = Option<Lsn>;

    fn begin(&self) -> Option<Lsn> {
        None
    }

    #[inline]
    fn visit(&self, first: &mut Option<Lsn>, record: &Record<'_>) -> Result<(), Malformed> {
        if first.is_none() && xact::completion_time(record) >= Some(self.0) {
            *first = Some(record.lsn());
        }
        Ok(())
    }
}
