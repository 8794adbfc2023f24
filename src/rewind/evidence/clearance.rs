//! Which targets deliver no change from before some position.

use super::summary::Delivered;
use crate::pg::Lsn;
use crate::rewind::cleared::Cleared;

/// Groups of changes in the order of their first, each with the targets that deliver neither it nor
/// an earlier one.
pub(super) struct Clearance(Vec<(Lsn, Cleared)>);

impl Clearance {
    /// Every delivered change must be in some group.
    pub(super) fn of(groups: impl Iterator<Item = (Lsn, Delivered)>) -> Self {
        let mut groups: Vec<_> = groups.map(|(first, it)| (first, Cleared::from(it))).collect();
        groups.sort_unstable();
        let mut latest = Cleared::Always;
        for (_, cleared) in &mut groups {
            latest = latest.max(*cleared);
            *cleared = latest;
        }
        Self(groups)
    }

    /// Earlier targets may do as well, if a group has changes on both sides of `lsn`.
    pub(super) fn before(&self, lsn: Lsn) -> Cleared {
        let earlier = self.0.partition_point(|&(first, _)| first < lsn);
        self.0[..earlier].last().map_or(Cleared::Always, |&(_, cleared)| cleared)
    }
}
