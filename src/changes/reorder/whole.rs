//! Which transactions are known to have begun after the scan did, so that none of their changes
//! can have been missed.

use crate::pg::Xid;
use crate::xact::Landmark;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Whole {
    None,
    From(Xid),
    All,
}

impl Whole {
    #[inline]
    pub(super) fn includes(self, xid: Xid) -> bool {
        match self {
            Self::None => false,
            Self::From(first) => !xid.precedes(first),
            Self::All => true,
        }
    }

    pub(super) fn after(self, landmark: Landmark) -> Self {
        match (self, landmark) {
            (Self::None, Landmark::Running(running)) => Self::From(running.next),
            (Self::None, Landmark::Checkpoint { is_shutdown: true, next, .. }) => Self::From(next),
            (Self::From(first), Landmark::Running(running)) if !running.oldest.precedes(first) => {
                Self::All
            }
            (same, _) => same,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Lsn;
    use crate::xact::Running;

    fn running(oldest: u32, next: u32) -> Landmark {
        Landmark::Running(Running { lsn: Lsn(1), oldest: Xid(oldest), next: Xid(next) })
    }

    #[test]
    fn a_transaction_that_was_running_at_the_first_record_is_never_whole() {
        let whole = Whole::None.after(running(10, 20)).after(running(19, 30));
        assert!(!whole.includes(Xid(19)) && whole.includes(Xid(20)));
        assert_eq!(whole.after(running(20, 40)), Whole::All);
    }
}
