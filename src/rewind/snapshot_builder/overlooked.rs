//! Catalog changes that are missing from the builder's first snapshot.
//!
//! No record is decoded before the state FULL. The snapshot built then takes every transaction from
//! its oldest running one on to be in progress, unless the builder has seen it write the catalog and
//! commit. Becoming consistent does not replace that snapshot; only the next commit of a catalog
//! change does (`SnapBuildCommitTxn`). Until then every change is read with it, even one that is
//! yet to be made.

use super::phases::Build;
use super::trace::{DdlXact, Trace};
use crate::pg::Lsn;

/// A transaction whose catalog rows a change from `first_change` on may fail to see.
pub(super) fn find(trace: &Trace, build: Build, first_change: Lsn) -> Option<&DdlXact> {
    let full = build.full?;
    // A transaction takes its snapshot at its first write, and 13 and 14 name its origin with that.
    let first_use = trace.first_open_write.map_or(first_change, |write| write.min(first_change));
    let replacement = trace.committed_after(build.consistent).find(|xact| !xact.writes.is_empty());
    if replacement.is_some_and(|xact| xact.commit < first_use) {
        return None;
    }
    // Visibility goes by the id in each row, so a subtransaction is missed though its parent is older.
    trace.committed_during(build).find(|xact| {
        xact.writes.iter().any(|&(xid, lsn)| lsn < full.lsn && !xid.precedes(full.oldest))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlooked(events: &str, first_change: u64) -> Option<u32> {
        let trace = Trace::of(events);
        find(&trace, trace.build().unwrap(), Lsn(first_change)).map(|xact| xact.xid.0)
    }

    const MISSED: &str = "running 10 11, write 12, commit 12, running 11 13, running 13 14";

    #[test]
    fn a_write_before_the_full_snapshot_is_missed_wherever_it_commits() {
        assert_eq!(overlooked(MISSED, 5), Some(12));
        let later = "running 10 11, write 12, running 11 13, commit 12, running 13 14";
        assert_eq!(overlooked(later, 5), Some(12));
    }

    #[test]
    fn a_write_after_the_full_snapshot_is_seen() {
        let events = "running 10 11, running 11 13, write 12, commit 12, running 13 14";
        assert_eq!(overlooked(events, 5), None);
    }

    #[test]
    fn an_older_transaction_is_looked_up_in_the_commit_log_but_not_its_subtransaction() {
        let events =
            |write| format!("running 10 11, {write}, commit 10, running 11 13, running 13 14");
        assert_eq!(overlooked(&events("write 10"), 5), None);
        assert_eq!(overlooked(&events("write 12 10"), 5), Some(10));
    }

    #[test]
    fn a_rolled_back_write_does_not_count() {
        assert_eq!(overlooked("running 10 11, write 12, running 11 13, running 13 14", 4), None);
    }

    #[test]
    fn a_later_catalog_change_helps_only_the_changes_after_its_commit() {
        let events = format!("{MISSED}, write 14, commit 14");
        assert_eq!(overlooked(&events, 7), None);
        assert_eq!(overlooked(&events, 5), Some(12));
        assert_eq!(overlooked(&format!("{MISSED}, write 13, write 14, commit 14"), 8), Some(12));
    }
}
