//! Whether a version at risk can still be read, and whether it will stay so until the slot exists.

use super::risk::{Certainty, Danger, Risk};
use crate::catalog::Reachable;
use crate::cluster::Protection;
use crate::pg::Lsn;
use crate::rewind::evidence::Server;
use crate::rewind::finding::Severity;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Survival {
    Pruned(Lsn),
    Frozen(Lsn),
    /// The row is on its page, but a scan has marked its index entry dead. No WAL records that.
    Unindexed,
    Exposed,
    /// The server is stopped, but the catalog's index is not there to be checked.
    Unchecked,
    KeptBySlot,
    KeptByShutdown,
}

impl Survival {
    /// `None` if the danger has passed.
    pub(super) fn of(risk: &Risk<'_>, server: Option<&Server<'_>>) -> Option<Self> {
        let version = risk.version;
        match (risk.danger, version.pruned(), version.frozen()) {
            (Danger::Lost, Some(lsn), _) => return Some(Self::Pruned(lsn)),
            (Danger::Frozen, _, Some(lsn)) => return Some(Self::Frozen(lsn)),
            _ => {}
        }
        let (Some(server), Some(cause)) = (server, risk.cause()) else {
            return Some(Self::Exposed);
        };
        let entries = server.index_entries.of(version);
        let reachable = match risk.danger {
            Danger::Lost => match entries.by_name {
                Some(by_name) if is_found_by_name(risk) => entries.by_key.min(by_name),
                _ => entries.by_key,
            },
            Danger::HalfLost if entries.by_name == Some(Reachable::No) => return None,
            Danger::HalfLost => entries.by_key,
            Danger::Frozen => Reachable::Yes,
        };
        let protection = server.protection.of(cause.xid, cause.commit().lsn());
        Some(Self::decide(reachable, protection, server.is_stopped))
    }

    fn decide(reachable: Reachable, protection: Protection, is_stopped: bool) -> Self {
        match (reachable, protection) {
            (Reachable::No, _) if is_stopped => Self::Unindexed,
            (Reachable::No, _) => Self::Exposed,
            (_, Protection::Unbroken) | (Reachable::Yes, Protection::FromNowOn) => Self::KeptBySlot,
            (Reachable::Yes, Protection::None) if is_stopped => Self::KeptByShutdown,
            (Reachable::Unknown, _) if is_stopped => Self::Unchecked,
            _ => Self::Exposed,
        }
    }

    pub(super) fn is_lost(self) -> bool {
        matches!(self, Self::Pruned(_) | Self::Frozen(_) | Self::Unindexed)
    }

    pub(super) fn severity(self, risk: &Risk<'_>) -> Severity {
        match self {
            Self::KeptBySlot | Self::KeptByShutdown => Severity::Warning,
            _ if self.is_lost() && risk.certainty == Certainty::Certain => Severity::Blocker,
            _ => Severity::Doubt,
        }
    }
}

/// The walk finds rows by their keys. What else reads one may search for its name.
fn is_found_by_name(risk: &Risk<'_>) -> bool {
    matches!(risk.certainty, Certainty::Possible(_))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slot_that_may_have_been_written_keeps_only_a_row_that_is_shown_to_be_there() {
        let running = |reachable| Survival::decide(reachable, Protection::FromNowOn, false);
        assert_eq!(running(Reachable::Yes), Survival::KeptBySlot);
        assert_eq!(running(Reachable::Unknown), Survival::Exposed);
        assert_eq!(running(Reachable::No), Survival::Exposed);
        assert_eq!(
            Survival::decide(Reachable::Unknown, Protection::Unbroken, false),
            Survival::KeptBySlot
        );
    }

    #[test]
    fn with_no_slot_only_a_stopped_server_keeps_a_row() {
        let stopped = |reachable| Survival::decide(reachable, Protection::None, true);
        assert_eq!(stopped(Reachable::Yes), Survival::KeptByShutdown);
        assert_eq!(stopped(Reachable::Unknown), Survival::Unchecked);
        assert_eq!(stopped(Reachable::No), Survival::Unindexed);
        assert_eq!(Survival::decide(Reachable::Yes, Protection::None, false), Survival::Exposed);
    }
}
