//! Checkpoints: where page images begin, and whether a data directory's is in this WAL.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use super::landmarks::{Backward, Landmark};
use crate::cluster::ControlFile;
use crate::pg::{Lsn, PAGE_SIZE};
use crate::source::Wal;
use crate::wal::{self, Pick, Record, ScanOptions, Step};

/// The redo point of the last checkpoint before `lsn`, after which each page's first change logs an
/// image of it. With none, the start of the unbroken WAL.
pub(crate) fn redo_before(wal: &Wal, lsn: Lsn, options: &ScanOptions) -> Result<Lsn, wal::Error> {
    let mut backward = Backward::new(wal, lsn, None, options);
    let redo = backward.find(|landmark| match landmark {
        Landmark::Checkpoint { redo, .. } => Some(redo),
        _ => None,
    })?;
    Ok(redo.unwrap_or(backward.reached().min(lsn)).max(wal::extent(wal).start))
}

/// Whether the WAL has something else where a control file has its checkpoint. A copy of a cluster
/// that is started with no recovery keeps its id and its timeline, and nothing else tells it apart.
pub(crate) fn contradicts(wal: &Wal, control: &ControlFile) -> Result<bool, wal::Error> {
    let &ControlFile { checkpoint, redo, next_xid, .. } = control;
    if wal.segment_at(checkpoint).is_none() {
        return Ok(false);
    }
    let is_another = Pick(|record: &Record<'_>| {
        let is_same = matches!(Landmark::of(record)?, Some(Landmark::Checkpoint { lsn, redo: its, next, .. })
            if (lsn, its, next) == (checkpoint, redo, next_xid));
        Ok(Some(!is_same))
    });
    let probe =
        ScanOptions { jobs: NonZeroUsize::MIN, batch_len: PAGE_SIZE as u64, progress: None };
    let mut found = None;
    wal::scan(wal, checkpoint..Lsn::MAX, &probe, &is_another, |step| {
        found = if let Step::Batch(records) = step { records.first().copied() } else { None };
        ControlFlow::Break(())
    })?;
    Ok(found == Some(true))
}
