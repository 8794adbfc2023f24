//! A model of PostgreSQL's snapshot builder (snapbuild.c), which decides where a slot can restart.
//!
//! A slot reads the catalog through a snapshot that lists the committed transactions that changed
//! it. After a restart the builder has to work that list out again, and it decodes no record until
//! it is well under way. A restart point is usable if three things hold:
//!
//! | File | The builder |
//! |---|---|
//! | [`phases`] | is consistent before the first commit to be delivered |
//! | [`overlooked`] | reads no delivered change with a snapshot that lacks a catalog change |
//! | [`saved`] | loses no catalog change by restoring a saved snapshot, and so saves no wrong one |
//!
//! [`trace`] holds the few records that these depend on.

mod overlooked;
mod phases;
mod saved;
mod trace;

pub(crate) use phases::{Build, simulate};
pub(crate) use trace::{BuilderEvent, Trace};

use trace::DdlXact;

use crate::pg::{Layout, Lsn, Xid};

/// Why a slot cannot restart at a record from which it is consistent in time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flaw {
    pub(crate) kind: FlawKind,
    pub(crate) restart: Lsn,
    /// The transaction whose catalog changes would be lost, and its commit record.
    pub(crate) xid: Xid,
    pub(crate) commit: Lsn,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FlawKind {
    /// The slot itself would read the catalog without them.
    Overlooked,
    /// After restoring a snapshot saved at this record, it would save some that lack them.
    LostByRestoring(Lsn),
}

/// `trace` reaches back to the restart point. `first_change` is where the delivered changes begin.
pub(crate) fn flaw(
    trace: &Trace,
    build: Build,
    first_change: Lsn,
    layout: &Layout,
) -> Option<Flaw> {
    let flaw = |kind, xact: &DdlXact| Flaw {
        kind,
        restart: build.restart.lsn,
        xid: xact.xid,
        commit: xact.commit,
    };
    match saved::lost_by_restoring(trace, build, layout) {
        Some((xact, restored)) => Some(flaw(FlawKind::LostByRestoring(restored), xact)),
        None => Some(flaw(FlawKind::Overlooked, overlooked::find(trace, build, first_change)?)),
    }
}
