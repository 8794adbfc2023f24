//! Records that sum up the state of the cluster, and the search backwards through the WAL for them.

use std::collections::VecDeque;
use std::num::NonZeroU64;
use std::ops::ControlFlow;

use crate::pg::{Lsn, Malformed, WalLevel, Xid};
use crate::rmgr::standby::Standby;
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Break, Pick, Record, RmgrId, ScanOptions, Step};

/// A running-xacts record. Ids from `next` on were assigned after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Running {
    pub(crate) lsn: Lsn,
    pub(crate) oldest: Xid,
    pub(crate) next: Xid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Landmark {
    Running(Running),
    Checkpoint {
        lsn: Lsn,
        redo: Lsn,
        next: Xid,
        is_shutdown: bool,
        wal_level: Option<WalLevel>,
    },
    Promotion {
        lsn: Lsn,
    },
    /// The server started with other settings than it last ran with.
    Parameters {
        lsn: Lsn,
        wal_level: WalLevel,
    },
}

impl Landmark {
    #[inline]
    pub(crate) fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        let lsn = record.lsn();
        Ok(match record.rmgr() {
            RmgrId::STANDBY => match Standby::parse(record)? {
                Standby::RunningXacts(xacts) => {
                    let (oldest, next) = (xacts.oldest_running_xid, xacts.next_xid);
                    Some(Self::Running(Running { lsn, oldest, next }))
                }
                _ => None,
            },
            RmgrId::XLOG => match Xlog::parse(record)? {
                Xlog::Checkpoint(checkpoint) => Some(Self::Checkpoint {
                    lsn,
                    redo: checkpoint.redo,
                    next: checkpoint.next_xid,
                    is_shutdown: checkpoint.is_shutdown,
                    wal_level: checkpoint.wal_level,
                }),
                Xlog::EndOfRecovery(_) => Some(Self::Promotion { lsn }),
                Xlog::ParameterChange(new) => {
                    Some(Self::Parameters { lsn, wal_level: new.wal_level })
                }
                _ => None,
            },
            _ => None,
        })
    }

    pub(crate) fn running(&self) -> Option<Running> {
        match *self {
            Self::Running(running) => Some(running),
            _ => None,
        }
    }

    /// Whether every transaction that was open and not prepared is dead from here on.
    pub(crate) fn ends_all_sessions(&self) -> bool {
        matches!(self, Self::Checkpoint { is_shutdown: true, .. } | Self::Promotion { .. })
    }
}

/// Why a search cannot go further back.
#[derive(Clone, Debug)]
pub(crate) enum Blocked {
    StartOfWal,
    Break(Break),
    SegmentLimit,
}

/// What a search backwards picks out of the WAL.
pub(crate) trait Sought: Copy + Send {
    fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed>;

    /// Whether this adds nothing to the one picked just before it, and need not be kept.
    fn repeats(&self, _earlier: &Self) -> bool {
        false
    }
}

impl Sought for Landmark {
    #[inline]
    fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        Self::of(record)
    }
}

/// What is sought before some LSN, read a segment at a time and only as far as it is asked for.
pub(crate) struct Backward<'a, T> {
    wal: &'a Wal,
    options: ScanOptions,
    /// In LSN order.
    found: VecDeque<T>,
    from: Lsn,
    reached: Lsn,
    limit: Lsn,
    blocked: Option<Blocked>,
}

impl<'a, T: Sought> Backward<'a, T> {
    /// Searches the records before `end`, in at most `max_segments` segments.
    pub(crate) fn new(
        wal: &'a Wal,
        end: Lsn,
        max_segments: Option<NonZeroU64>,
        options: &ScanOptions,
    ) -> Self {
        let segment_size = wal.identity().segment_size;
        let span = max_segments.map_or(u64::MAX, |count| count.get().saturating_mul(segment_size));
        let from = end.min(wal::extent(wal).end);
        Self {
            wal,
            options: ScanOptions { progress: None, ..options.clone() },
            found: VecDeque::new(),
            from,
            reached: from,
            limit: Lsn(from.round_up(segment_size).0.saturating_sub(span)),
            blocked: None,
        }
    }

    /// The one that is `nth` from the end, counting from 0. `None` once the search is blocked.
    pub(crate) fn nth(&mut self, nth: usize) -> Result<Option<T>, wal::Error> {
        while self.found.len() <= nth {
            if self.blocked.is_some() {
                return Ok(None);
            }
            self.read_earlier()?;
        }
        Ok(Some(self.found[self.found.len() - 1 - nth]))
    }

    /// Goes back until `pick` takes one.
    pub(crate) fn find<U>(
        &mut self,
        mut pick: impl FnMut(T) -> Option<U>,
    ) -> Result<Option<U>, wal::Error> {
        for nth in 0.. {
            let Some(item) = self.nth(nth)? else { break };
            if let Some(picked) = pick(item) {
                return Ok(Some(picked));
            }
        }
        Ok(None)
    }

    /// The WAL is unbroken from here to where the search began.
    pub(crate) fn reached(&self) -> Lsn {
        self.reached
    }

    pub(crate) fn blocked(&self) -> Option<&Blocked> {
        self.blocked.as_ref()
    }

    fn read_earlier(&mut self) -> Result<(), wal::Error> {
        let wal_start = wal::extent(self.wal).start;
        if self.reached <= wal_start.max(self.limit) {
            let is_start = self.reached <= wal_start;
            self.blocked = Some(if is_start { Blocked::StartOfWal } else { Blocked::SegmentLimit });
            return Ok(());
        }
        let start = wal::step_back(self.wal, self.from, self.reached).max(self.limit);
        let (mut found, mut last_break) = (Vec::new(), None);
        wal::scan(self.wal, start..self.reached, &self.options, &Pick(T::of), |step| {
            match step {
                Step::Batch(mut items) => {
                    items.dedup_by(|item, earlier| item.repeats(earlier));
                    found.extend(items);
                }
                Step::Break(broken) => {
                    found.clear();
                    last_break = Some(broken);
                }
            }
            ControlFlow::Continue(())
        })?;
        found.into_iter().rev().for_each(|item| self.found.push_front(item));
        self.reached = match &last_break {
            Some(broken) => broken.resume.unwrap_or(Lsn::MAX).min(self.reached),
            None => start,
        };
        self.blocked = last_break.map(Blocked::Break);
        Ok(())
    }
}

/// Where to start reading so as to see the transactions that are open at some LSN whole.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lookback {
    pub(crate) start: Lsn,
    /// False if the WAL given does not reach back far enough to prove that.
    pub(crate) is_proven: bool,
}

/// Finds a point before the first record of every transaction that is open at `lsn`.
pub(crate) fn lookback(wal: &Wal, lsn: Lsn, options: &ScanOptions) -> Result<Lookback, wal::Error> {
    let mut backward = Backward::new(wal, lsn + 1, None, options);
    let mut oldest_open = None;
    let start = backward.find(|landmark| {
        let (start, next) = match landmark {
            Landmark::Running(running) => {
                oldest_open.get_or_insert(running.oldest);
                (running.lsn, running.next)
            }
            Landmark::Checkpoint { lsn, next, is_shutdown: true, .. } => (lsn, next),
            _ => return None,
        };
        (!oldest_open?.precedes(next)).then_some(start)
    })?;
    Ok(Lookback { start: start.unwrap_or(backward.reached().min(lsn)), is_proven: start.is_some() })
}
