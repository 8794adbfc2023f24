//! Finding a time in the WAL by bisection, reading only a little at each probe.

use std::num::NonZeroUsize;
use std::ops::{ControlFlow, Range};

use super::fault::Error;
use super::pages::PAGE;
use super::record::Record;
use super::scan::{CheckOnly, ScanOptions, Step, extent, scan};
use super::worker::Pick;
use crate::pg::{Lsn, Timestamp};
use crate::source::Wal;

/// Gives the time at which a record was written, for the kinds of record that say.
pub(crate) type RecordTime = fn(&Record<'_>) -> Option<Timestamp>;

/// Bisection stops at this much WAL. Commits are not logged in exactly the order of their times,
/// so the result is also moved back by as much.
const RESOLUTION: u64 = 1 << 20;

/// An LSN shortly before the first record whose time is `time` or later. The caller scans on from
/// there for the exact record.
pub(crate) fn seek(wal: &Wal, time: Timestamp, clock: RecordTime) -> Result<Lsn, Error> {
    let Range { start, end } = extent(wal);
    let probe = ScanOptions { jobs: NonZeroUsize::MIN, batch_len: 16 * PAGE, progress: None };
    let (mut low, mut high) = (start, end);
    // Each probe of a remote archive fetches a segment. The time is most often recent, so there they
    // go back from the end in steps that double, over WAL that is likely to be read anyway.
    let mut step = if wal.fetch_width() > 0 { wal.identity().segment_size } else { u64::MAX };
    while high.bytes_since(low) > RESOLUTION {
        let middle = Lsn(high.0 - step.min(high.bytes_since(low).div_ceil(2))).round_down(PAGE);
        step = step.saturating_mul(2);
        match find(wal, middle..high, &probe, |record| Some(record.lsn()).zip(clock(record)))? {
            Some((lsn, found)) if found < time => low = lsn,
            _ => high = middle,
        }
    }
    Ok(Lsn(low.0.saturating_sub(RESOLUTION)).max(start))
}

/// Where the next step of a backward search should start, when it began at `from` and has got to
/// `reached`. Steps are whole segments, and grow with the distance so as to keep every worker busy.
pub(crate) fn step_back(wal: &Wal, from: Lsn, reached: Lsn) -> Lsn {
    let step = (from.bytes_since(reached) / 4).max(1);
    Lsn(reached.0.saturating_sub(step))
        .round_down(wal.identity().segment_size)
        .max(extent(wal).start)
}

/// Where the WAL ends, found from its last segments.
pub(crate) fn last_record_end(wal: &Wal, options: &ScanOptions) -> Result<Option<Lsn>, Error> {
    let whole = extent(wal);
    let mut reached = whole.end;
    while reached > whole.start {
        let start = step_back(wal, whole.end, reached);
        let end = scan(wal, start..reached, options, &CheckOnly, |_| ControlFlow::Continue(()))?;
        if end.last_record.is_some() {
            return Ok(Some(end.lsn));
        }
        reached = start;
    }
    Ok(None)
}

pub(crate) fn has_record_from(wal: &Wal, start: Lsn, options: &ScanOptions) -> Result<bool, Error> {
    Ok(find(wal, start..Lsn::MAX, options, |_| Some(()))?.is_some())
}

/// The first thing that `pick` makes of a record in `range`.
pub(crate) fn find<T: Send>(
    wal: &Wal,
    range: Range<Lsn>,
    options: &ScanOptions,
    pick: impl Fn(&Record<'_>) -> Option<T> + Sync,
) -> Result<Option<T>, Error> {
    let mut first = None;
    scan(wal, range, options, &Pick(|record: &Record<'_>| Ok(pick(record))), |step| {
        if let Step::Batch(picked) = step {
            first = picked.into_iter().next();
        }
        if first.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(first)
}
