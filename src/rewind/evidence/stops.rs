//! The restarts of the server that some DDL was prepared across.
//!
//! A slot's `restart_lsn` moves to the last snapshot that was saved before its oldest open
//! transaction began. So it moves to a shutdown checkpoint only while a transaction is open that
//! began between there and the next running-xacts record.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;

use crate::catalog::{CommitPoint, History};
use crate::pg::{Lsn, Malformed, Xid};
use crate::rewind::request::Request;
use crate::rmgr::xact::Xact;
use crate::wal::{self, Record, Reducer, RmgrId, ScanOptions, Step};
use crate::xact::Landmark;

/// A shutdown checkpoint or an end of recovery.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ServerStop {
    pub(crate) lsn: Lsn,
    /// Where the last of the transactions that began just after it ends.
    pub(crate) followers_end: CommitPoint,
}

/// Those of `stops` at which a transaction that changes the catalog was open.
pub(super) fn across_ddl(
    request: &Request<'_>,
    history: &History,
    stops: &[Lsn],
) -> Result<Vec<ServerStop>, wal::Error> {
    let stop = |lsn| Ok(ServerStop { lsn, followers_end: followers_end(request, lsn)? });
    stops.iter().copied().filter(|&lsn| history.has_open_ddl_at(lsn)).map(stop).collect()
}

/// One that is lost in a crash never ends, since a slot keeps it while older ones are open.
fn followers_end(request: &Request<'_>, stop: Lsn) -> Result<CommitPoint, wal::Error> {
    let options = ScanOptions { progress: None, ..request.options.clone() };
    let (mut open, mut is_just_after, mut end) = (FxHashSet::default(), true, stop);
    let mut is_cut_short = false;
    wal::scan(request.wal, stop..Lsn::MAX, &options, &XidWatcher, |step| {
        let Step::Batch(events) = step else {
            is_cut_short = true;
            return ControlFlow::Break(());
        };
        for event in events {
            match event {
                XidEvent::Wrote(xid) if is_just_after => _ = open.insert(xid),
                XidEvent::Ended(xid, lsn) if open.remove(&xid) => end = lsn,
                XidEvent::Running => is_just_after = false,
                XidEvent::Wrote(_) | XidEvent::Ended(..) => {}
            }
        }
        if is_just_after || !open.is_empty() {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    })?;
    // Any transaction may have begun in WAL that is missing.
    Ok(if open.is_empty() && !is_cut_short { CommitPoint::At(end) } else { CommitPoint::Pending })
}

#[derive(PartialEq, Eq)]
enum XidEvent {
    Wrote(Xid),
    Ended(Xid, Lsn),
    Running,
}

struct XidWatcher;

impl Reducer for XidWatcher {
    type Batch = Vec<XidEvent>;

    fn begin(&self) -> Self::Batch {
        Vec::new()
    }

    fn visit(&self, events: &mut Self::Batch, record: &Record<'_>) -> Result<(), Malformed> {
        let writers = [record.xid()].into_iter().chain(record.top_xid());
        for wrote in writers.filter(|xid| xid.is_normal()).map(XidEvent::Wrote) {
            events.extend((events.last() != Some(&wrote)).then_some(wrote));
        }
        if record.rmgr() == RmgrId::XACT {
            match Xact::parse(record)? {
                Xact::Commit(end) | Xact::Abort(end) => {
                    let xids = end.subxids.iter().chain([end.xid]);
                    events.extend(xids.map(|xid| XidEvent::Ended(xid, record.lsn())));
                }
                Xact::Assignment { top_xid, .. } => events.push(XidEvent::Wrote(top_xid)),
                Xact::Prepare(_) | Xact::Invalidations(_) => {}
            }
        } else if let Some(Landmark::Running(_)) = Landmark::of(record)? {
            events.push(XidEvent::Running);
        }
        Ok(())
    }
}
