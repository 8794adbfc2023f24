//! What the workers note about the records they check: how many, from where to where, and when.

use smallvec::SmallVec;

use crate::pg::{Lsn, Malformed, Timestamp, WalLevel};
use crate::rmgr::xact;
use crate::rmgr::xlog::Xlog;
use crate::wal::{Record, Reducer, RmgrId};

/// A summary of one or more records.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tally {
    pub(crate) records: u64,
    pub(crate) first: Lsn,
    pub(crate) last: Lsn,
    pub(crate) end: Lsn,
    /// The earliest and the latest time of a commit, a rollback or a checkpoint.
    pub(crate) times: Option<(Timestamp, Timestamp)>,
    pub(crate) last_commit: Option<TimedCommit>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TimedCommit {
    pub(crate) lsn: Lsn,
    pub(crate) time: Timestamp,
}

/// A record that decides how far a base backup can be recovered.
#[derive(Clone, Copy, Debug)]
pub(super) enum Milestone {
    /// The backup that starts at `start` is consistent from `end` on.
    BackupEnd { start: Lsn, end: Lsn },
    /// No recovery from an archive goes past it.
    MinimalWalLevel(Lsn),
}

impl Tally {
    pub(super) fn append(&mut self, later: Self) {
        self.records += later.records;
        (self.last, self.end) = (later.last, later.end);
        self.last_commit = later.last_commit.or(self.last_commit);
        later.times.into_iter().for_each(|times| self.cover(times));
    }

    #[inline]
    fn cover(&mut self, (from, to): (Timestamp, Timestamp)) {
        let (earliest, latest) = self.times.unwrap_or((from, to));
        self.times = Some((earliest.min(from), latest.max(to)));
    }
}

/// Starts a new tally at each of `cuts`, so that none spans two timelines.
pub(super) struct Counter {
    pub(super) cuts: Vec<Lsn>,
}

pub(super) struct Tallies {
    finished: SmallVec<[Tally; 1]>,
    open: Tally,
    next_cut: Lsn,
    /// Each is the last record of a tally.
    pub(super) milestones: Vec<Milestone>,
}

impl Tallies {
    /// Returns a checkpoint's time.
    fn note_xlog(&mut self, record: &Record<'_>) -> Option<Timestamp> {
        let milestone = match Xlog::parse(record).ok()? {
            Xlog::Checkpoint(checkpoint) => return Some(checkpoint.time),
            Xlog::BackupEnd { start } => Milestone::BackupEnd { start, end: record.end() },
            Xlog::ParameterChange(new) if new.wal_level == WalLevel::Minimal => {
                Milestone::MinimalWalLevel(record.lsn())
            }
            _ => return None,
        };
        self.milestones.push(milestone);
        self.next_cut = Lsn::MIN;
        None
    }

    pub(super) fn into_iter(self) -> impl Iterator<Item = Tally> {
        self.finished.into_iter().chain([self.open]).filter(|tally| tally.records > 0)
    }
}

const NOTHING: Tally = Tally {
    records: 0,
    first: Lsn::MIN,
    last: Lsn::MIN,
    end: Lsn::MIN,
    times: None,
    last_commit: None,
};

impl Counter {
    #[cold]
    fn start_tally(&self, batch: &mut Tallies, first: Lsn) {
        batch.finished.push(std::mem::replace(&mut batch.open, Tally { first, ..NOTHING }));
        let later_cuts = self.cuts.iter().copied().filter(|&cut| cut > first);
        batch.next_cut = later_cuts.min().unwrap_or(Lsn::MAX);
    }
}

impl Reducer for Counter {
    type Batch = Tallies;
    const IS_SEARCH: bool = false;

    fn begin(&self) -> Tallies {
        Tallies {
            finished: SmallVec::new(),
            open: NOTHING,
            next_cut: Lsn::MIN,
            milestones: Vec::new(),
        }
    }

    #[inline(always)]
    fn visit(&self, batch: &mut Tallies, record: &Record<'_>) -> Result<(), Malformed> {
        if record.lsn() >= batch.next_cut {
            self.start_tally(batch, record.lsn());
        }
        let tally = &mut batch.open;
        tally.records += 1;
        (tally.last, tally.end) = (record.lsn(), record.end());
        let time = match record.rmgr() {
            RmgrId::XACT => xact::completion_time(record).inspect(|&time| {
                if is_commit(record) {
                    tally.last_commit = Some(TimedCommit { lsn: record.lsn(), time });
                }
            }),
            RmgrId::XLOG => batch.note_xlog(record),
            _ => None,
        };
        if let Some(time) = time {
            batch.open.cover((time, time));
        }
        Ok(())
    }
}

/// Of the records that end a transaction, COMMIT and COMMIT_PREPARED.
#[inline(always)]
fn is_commit(completion: &Record<'_>) -> bool {
    matches!(completion.info() & 0x70, 0x00 | 0x30)
}
