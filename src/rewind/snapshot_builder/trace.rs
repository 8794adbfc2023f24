//! The records that the snapshot builder acts on, gathered from the target backwards.
//!
//! A transaction counts as changing the catalog by the server's own signs: a NEW_CID record for each
//! row that it writes, and invalidations in its commit. So every catalog of every database counts.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::phases::{Build, simulate};
use crate::pg::{Lsn, Malformed, Xid};
use crate::rmgr::heap2::{self, Heap2};
use crate::rmgr::xact::{PlainCommit, Xact};
use crate::wal::{Record, RmgrId};
use crate::xact::{Landmark, Running, Sought};

#[derive(Clone, Copy, Debug)]
pub(crate) enum BuilderEvent {
    Running(Running),
    /// A shutdown checkpoint or an end-of-recovery record.
    Shutdown(Lsn),
    /// `xid` is `top` itself or one of its subtransactions.
    CatalogWrite {
        lsn: Lsn,
        xid: Xid,
        top: Xid,
    },
    CatalogCommit {
        lsn: Lsn,
        xid: Xid,
    },
}

impl Sought for BuilderEvent {
    #[inline]
    fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        let lsn = record.lsn();
        Ok(match record.rmgr() {
            RmgrId::HEAP2 if !heap2::is_maintenance(record) => match Heap2::parse(record)? {
                Heap2::NewCid(cid) => {
                    Some(Self::CatalogWrite { lsn, xid: record.xid(), top: cid.top_xid })
                }
                _ => None,
            },
            RmgrId::XACT if PlainCommit::of(record).is_none() => match Xact::parse(record)? {
                Xact::Commit(commit) if !commit.invalidations.is_empty() => {
                    Some(Self::CatalogCommit { lsn, xid: commit.xid })
                }
                _ => None,
            },
            _ => Landmark::of(record)?.and_then(|landmark| match landmark {
                Landmark::Running(running) => Some(Self::Running(running)),
                _ => landmark.ends_all_sessions().then_some(Self::Shutdown(lsn)),
            }),
        })
    }

    fn repeats(&self, earlier: &Self) -> bool {
        use BuilderEvent::CatalogWrite;
        matches!((self, earlier), (CatalogWrite { xid: a, .. }, CatalogWrite { xid: b, .. }) if a == b)
    }
}

/// A record at which a consistent builder saves its state, and any other looks for a saved one.
#[derive(Clone, Copy, Debug)]
pub(super) struct SerializationPoint {
    pub(super) lsn: Lsn,
    pub(super) is_shutdown: bool,
}

/// A transaction that committed catalog changes before the target.
#[derive(Debug)]
pub(super) struct DdlXact {
    pub(super) xid: Xid,
    pub(super) commit: Lsn,
    /// Where it and its subtransactions wrote catalog rows, as far as traced. The latest is first.
    pub(super) writes: Vec<(Xid, Lsn)>,
}

impl DdlXact {
    pub(super) fn first_write(&self) -> Option<Lsn> {
        self.writes.last().map(|&(_, lsn)| lsn)
    }
}

pub(crate) struct Trace {
    target: Lsn,
    running: VecDeque<Running>,
    points: VecDeque<SerializationPoint>,
    /// The latest commit is first.
    committed: Vec<DdlXact>,
    index_of: FxHashMap<Xid, usize>,
    /// The first catalog write of the transactions that may still be open at the target.
    pub(super) first_open_write: Option<Lsn>,
}

impl Trace {
    /// `after` are the records past the target that come before anything to be delivered.
    pub(crate) fn new(target: Lsn, after: Vec<Running>) -> Self {
        Self {
            target,
            running: after.into(),
            points: VecDeque::new(),
            committed: Vec::new(),
            index_of: FxHashMap::default(),
            first_open_write: None,
        }
    }

    /// Adds the event that comes before all those added so far.
    pub(crate) fn prepend(&mut self, event: BuilderEvent) {
        match event {
            BuilderEvent::Running(running) => {
                self.running.push_front(running);
                self.points.push_front(SerializationPoint { lsn: running.lsn, is_shutdown: false });
            }
            BuilderEvent::Shutdown(lsn) => {
                self.points.push_front(SerializationPoint { lsn, is_shutdown: true });
            }
            BuilderEvent::CatalogCommit { lsn, xid } if lsn < self.target => {
                self.index_of.insert(xid, self.committed.len());
                self.committed.push(DdlXact { xid, commit: lsn, writes: Vec::new() });
            }
            BuilderEvent::CatalogCommit { .. } => {}
            BuilderEvent::CatalogWrite { lsn, xid, top } => match self.index_of.get(&top) {
                Some(&index) => self.committed[index].writes.push((xid, lsn)),
                None if self.running.back().is_some_and(|last| top.precedes(last.oldest)) => {}
                None => self.first_open_write = Some(lsn),
            },
        }
    }

    /// The running-xacts records, in order.
    pub(crate) fn running(&self) -> impl Iterator<Item = Running> {
        self.running.iter().copied()
    }

    /// How a builder that restarts at the earliest record becomes consistent, if it does in time.
    pub(crate) fn build(&self) -> Option<Build> {
        simulate(self.running())
    }

    /// In order.
    pub(super) fn points_from(&self, lsn: Lsn) -> impl Iterator<Item = SerializationPoint> {
        self.points.range(self.points.partition_point(|point| point.lsn < lsn)..).copied()
    }

    /// In commit order.
    pub(super) fn committed_after(&self, lsn: Lsn) -> impl Iterator<Item = &DdlXact> {
        self.committed[..self.committed.partition_point(|xact| xact.commit > lsn)].iter().rev()
    }

    /// Those that commit while the builder works its way to a consistent state.
    pub(super) fn committed_during(&self, build: Build) -> impl Iterator<Item = &DdlXact> {
        let later = self.committed_after(build.restart.lsn);
        later.take_while(move |xact| xact.commit < build.consistent)
    }
}

#[cfg(test)]
impl Trace {
    /// Traces events such as `running 10 12, write 12, write 13 12, commit 12, shutdown`, which lie
    /// at LSNs 0, 1, 2 and so on. A write's second number is its top-level xid. The target follows.
    pub(super) fn of(events: &str) -> Self {
        let events: Vec<_> = events.split(',').collect();
        let mut trace = Self::new(Lsn(events.len() as u64), Vec::new());
        for (position, event) in events.iter().enumerate().rev() {
            let (lsn, mut words) = (Lsn(position as u64), event.split_whitespace());
            let kind = words.next().unwrap();
            let xids: Vec<_> = words.map(|word| Xid(word.parse().unwrap())).collect();
            trace.prepend(match (kind, &xids[..]) {
                ("running", &[oldest, next]) => {
                    BuilderEvent::Running(Running { lsn, oldest, next })
                }
                ("shutdown", []) => BuilderEvent::Shutdown(lsn),
                ("write", &[xid]) => BuilderEvent::CatalogWrite { lsn, xid, top: xid },
                ("write", &[xid, top]) => BuilderEvent::CatalogWrite { lsn, xid, top },
                ("commit", &[xid]) => BuilderEvent::CatalogCommit { lsn, xid },
                _ => panic!("no such event: {event}"),
            });
        }
        trace
    }
}
