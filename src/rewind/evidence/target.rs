//! From what the user asked for to an LSN, and what lies just after that LSN.

use std::ops::ControlFlow;

use crate::pg::{Lsn, Timestamp, Xid};
use crate::rewind::error::Error;
use crate::rewind::request::{Request, Target};
use crate::rmgr::message::Message;
use crate::rmgr::xact::Xact;
use crate::source::Wal;
use crate::wal::{self, Pick, Record, RmgrId, ScanOptions, Step};
use crate::xact::{self, FirstCommit, Landmark, Running};

/// A search that usually ends within a few pages, and so shows no progress.
fn nearby(options: &ScanOptions) -> ScanOptions {
    ScanOptions { progress: None, ..options.clone() }
}

pub(crate) fn target_lsn(request: &Request<'_>) -> Result<Lsn, Error> {
    match request.target {
        Target::Lsn(lsn) => Ok(lsn),
        Target::Time(time) => first_commit_since(request.wal, time, request.options),
        Target::Xid(xid) => commit_of(request.wal, xid, request.options),
    }
}

fn first_commit_since(wal: &Wal, time: Timestamp, options: &ScanOptions) -> Result<Lsn, Error> {
    match xact::first_commit_since(wal, time, options)? {
        FirstCommit::At(lsn) | FirstCommit::MayBeInBreak(lsn) => Ok(lsn),
        FirstCommit::MayPrecedeTheWal { .. } => Ok(Lsn(wal::extent(wal).start.0 - 1)),
        FirstCommit::None { latest } => Err(Error::NoCommitSince { time, latest }),
    }
}

/// Searches from the end backwards, so an id that has wrapped around means its latest use.
fn commit_of(wal: &Wal, xid: Xid, options: &ScanOptions) -> Result<Lsn, Error> {
    let ending = Pick(|record: &Record<'_>| {
        if record.rmgr() != RmgrId::XACT {
            return Ok(None);
        }
        let (ending, is_commit) = match Xact::parse(record)? {
            Xact::Commit(commit) => (commit, true),
            Xact::Abort(abort) => (abort, false),
            _ => return Ok(None),
        };
        let is_wanted = ending.xid == xid || ending.subxids.iter().any(|subxid| subxid == xid);
        Ok(is_wanted.then_some((record.lsn(), is_commit)))
    });
    let whole = wal::extent(wal);
    let mut end = whole.end;
    while end > whole.start {
        let start = wal::step_back(wal, whole.end, end);
        let mut last = None;
        wal::scan(wal, start..end, options, &ending, |step| {
            if let Step::Batch(mut endings) = step {
                last = endings.pop().or(last);
            }
            ControlFlow::Continue(())
        })?;
        match last {
            Some((lsn, true)) => return Ok(lsn),
            Some((lsn, false)) => return Err(Error::RolledBack { xid, lsn }),
            None => end = start,
        }
    }
    Err(Error::NoSuchCommit(xid))
}

/// The WAL from the target up to the first thing that a slot must deliver.
#[derive(Default)]
pub(super) struct AfterTarget {
    /// The running-xacts records in it, at which the builder may still become consistent in time.
    pub(super) running: Vec<Running>,
    /// The time of the commit that ends it.
    pub(super) time: Option<Timestamp>,
}

impl AfterTarget {
    pub(super) fn read(wal: &Wal, target: Lsn, options: &ScanOptions) -> Result<Self, wal::Error> {
        enum Seen {
            Running(Running),
            Delivery(Option<Timestamp>),
        }
        let seen = Pick(|record: &Record<'_>| {
            Ok(match record.rmgr() {
                RmgrId::XACT => match Xact::parse(record)? {
                    Xact::Commit(commit) => Some(Seen::Delivery(Some(commit.time))),
                    // A two-phase slot delivers these too.
                    Xact::Prepare(prepare) => Some(Seen::Delivery(Some(prepare.time))),
                    Xact::Abort(abort) if abort.was_prepared => {
                        Some(Seen::Delivery(Some(abort.time)))
                    }
                    _ => None,
                },
                RmgrId::MESSAGE => {
                    (!Message::parse(record)?.transactional).then_some(Seen::Delivery(None))
                }
                _ => Landmark::of(record)?.and_then(|mark| mark.running()).map(Seen::Running),
            })
        });
        let mut after = Self::default();
        wal::scan(wal, target..Lsn::MAX, &nearby(options), &seen, |step| {
            let Step::Batch(seen) = step else { return ControlFlow::Break(()) };
            for seen in seen {
                match seen {
                    Seen::Running(running) if running.lsn > target => after.running.push(running),
                    Seen::Running(_) => {}
                    Seen::Delivery(time) => {
                        after.time = time;
                        return ControlFlow::Break(());
                    }
                }
            }
            ControlFlow::Continue(())
        })?;
        Ok(after)
    }
}
