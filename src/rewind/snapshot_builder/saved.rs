//! Catalog changes that are lost by restoring a snapshot from `pg_logical/snapshots`.
//!
//! All slots of a cluster share that folder, whatever their database. At each serialization point a
//! consistent builder saves its state there unless a file exists (`SnapBuildSerialize`), and any
//! other builder loads the file and is consistent at once (`SnapBuildRestore`). Any slot may add a
//! file at any time, so a restart point has to be right whichever of them exist.
//!
//! A saved state lists the transactions that have committed. The danger is one that is still open,
//! and wrote catalog rows in records that the restoring builder did not decode:
//!
//! - From 16 the file also lists those (`catchange`), so the builder knows the commit when it comes.
//!   But it leaves them out of the files that it saves meanwhile. Whoever restarts from one of those,
//!   this slot or another, takes the commit for an ordinary one.
//! - Before 16 the builder notes all that the running-xacts record names (`InitialRunningXacts`). A
//!   shutdown checkpoint names none, so there it misses the commit of a prepared transaction, and so
//!   do the files that it saves afterwards.
//!
//! An ordinary slot saves no such file: when it restarts at a point, it has already saved the later
//! ones. The same holds for a rewound slot that reconnects after its `restart_lsn` has moved. That
//! cannot pass a transaction with a record after the restart point until the slot has read its commit,
//! and the rule below covers the transactions that have none. Before 16 it may still move to a
//! shutdown checkpoint from before that commit, which is `rules::prepared_ddl`.

use super::phases::Build;
use super::trace::{DdlXact, Trace};
use crate::pg::{Layout, Lsn};

/// A transaction that a builder may lose, and the point at which it would have restored.
pub(super) fn lost_by_restoring<'a>(
    trace: &'a Trace,
    build: Build,
    layout: &Layout,
) -> Option<(&'a DdlXact, Lsn)> {
    let decoded_from = build.full.map_or(build.consistent, |full| full.lsn);
    trace.committed_during(build).find_map(|xact| {
        // What it wrote before the restart point is not traced, so assume that it did.
        let is_older = xact.xid.precedes(build.restart.next);
        let first_write = if is_older { build.restart.lsn } else { xact.first_write()? };
        if first_write >= decoded_from {
            return None;
        }
        let mut spanned =
            trace.points_from(first_write).take_while(|point| point.lsn < xact.commit);
        let restored = if layout.saved_snapshots_list_open_ddl {
            // One point to restore at, and a later one to save at.
            spanned.next().filter(|_| spanned.next().is_some())
        } else {
            spanned.find(|point| point.is_shutdown)
        };
        Some((xact, restored?.lsn))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Where a restore loses a transaction, on 15 and on 16.
    fn lost_at(events: &str) -> [Option<u64>; 2] {
        let trace = Trace::of(events);
        [15, 16].map(|major| {
            let layout = Layout::for_major(major).unwrap();
            lost_by_restoring(&trace, trace.build().unwrap(), layout).map(|(_, at)| at.0)
        })
    }

    #[test]
    fn ddl_that_is_open_at_one_running_xacts_record_is_recognised() {
        assert_eq!(lost_at("running 10 11, commit 10, running 11 11"), [None, None]);
    }

    #[test]
    fn ddl_that_is_open_at_two_is_left_out_of_the_second_file_from_16() {
        let events = "running 10 11, running 10 12, commit 10, running 12 12";
        assert_eq!(lost_at(events), [None, Some(0)]);
        let events =
            "running 10 11, write 11, running 10 12, running 11 13, commit 11, running 13 13";
        assert_eq!(lost_at(events), [None, Some(2)]);
    }

    #[test]
    fn prepared_ddl_is_lost_at_a_shutdown_before_16() {
        let events = "running 10 11, write 11, shutdown, commit 11, running 12 12";
        assert_eq!(lost_at(events), [Some(2), None]);
    }

    #[test]
    fn ddl_that_the_builder_decodes_is_never_lost() {
        let events = "running 10 11, running 11 12, write 11, shutdown, running 11 13, commit 11, \
                      running 13 14";
        assert_eq!(lost_at(events), [None, None]);
    }

    #[test]
    fn a_builder_that_is_consistent_restores_nothing() {
        let events = "running 10 10, write 10, running 10 11, shutdown, commit 10, running 11 11";
        assert_eq!(lost_at(events), [None, None]);
    }
}
