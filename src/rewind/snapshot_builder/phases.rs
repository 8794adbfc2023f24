//! The builder's states, which decide from where on a restarted slot delivers commits.
//!
//! A slot must know which transactions were running before it can read the catalog as they saw it.
//! It learns that from running-xacts records (`SnapBuildFindSnapshot` in snapbuild.c), and until it
//! is consistent it skips every commit, with no error.
//!
//! ```text
//! START --first record--> BUILDING --all that ran then has ended--> FULL --likewise--> CONSISTENT
//!   any state --a record with nothing running--> CONSISTENT
//! ```

use crate::pg::Lsn;
use crate::xact::Running;

/// How a builder that starts at `restart` becomes consistent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Build {
    pub(crate) restart: Running,
    /// The record that gave it a full snapshot, if it went through that state.
    pub(super) full: Option<Running>,
    pub(crate) consistent: Lsn,
}

/// Feeds the builder running-xacts records, the first being the one that it restarts at.
pub(crate) fn simulate(records: impl IntoIterator<Item = Running>) -> Option<Build> {
    let (mut restart, mut full) = (None::<Running>, None::<Running>);
    for record in records {
        let has_outlived = |earlier: Running| !record.oldest.precedes(earlier.next);
        if record.oldest == record.next || full.is_some_and(has_outlived) {
            return Some(Build {
                restart: restart.unwrap_or(record),
                full,
                consistent: record.lsn,
            });
        }
        match restart {
            None => restart = Some(record),
            Some(first) if full.is_none() && has_outlived(first) => full = Some(record),
            Some(_) => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Xid;

    fn consistent(records: &[(u32, u32)]) -> Option<u64> {
        let records = (0..).zip(records).map(|(lsn, &(oldest, next))| Running {
            lsn: Lsn(lsn),
            oldest: Xid(oldest),
            next: Xid(next),
        });
        simulate(records).map(|build| build.consistent.0)
    }

    #[test]
    fn a_record_with_nothing_running_is_enough_in_any_state() {
        assert_eq!(consistent(&[(10, 10)]), Some(0));
        assert_eq!(consistent(&[(10, 12), (20, 20)]), Some(1));
    }

    #[test]
    fn a_busy_server_takes_two_generations_of_transactions() {
        assert_eq!(consistent(&[(10, 12), (12, 15)]), None);
        assert_eq!(consistent(&[(10, 12), (11, 14), (12, 15), (14, 17), (15, 19)]), Some(4));
    }

    #[test]
    fn generations_are_compared_across_wraparound() {
        let last = u32::MAX;
        assert_eq!(consistent(&[(last - 4, last - 1), (last, 5), (4, 7), (5, 9)]), Some(3));
    }
}
