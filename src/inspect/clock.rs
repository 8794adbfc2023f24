//! From a time to the exact position of a commit.

use crate::pg::{Lsn, Timestamp};
use crate::rmgr::xact;
use crate::source::Wal;
use crate::wal::{self, ScanOptions};

/// The first commit or abort at `time` or later. Little of the WAL before it is read.
pub(crate) fn first_completion_at(
    wal: &Wal,
    time: Timestamp,
    options: &ScanOptions,
) -> Result<Option<Lsn>, wal::Error> {
    let near = wal::seek(wal, time, xact::completion_time)?;
    wal::find(wal, near..Lsn::MAX, options, |record| {
        (xact::completion_time(record) >= Some(time)).then_some(record.lsn())
    })
}
