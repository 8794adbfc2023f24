//! Whether a version at risk can still be read, and whether it will stay so until the slot exists.

use super::Risk;
use super::needs::Relevance;
use crate::catalog::{IndexEntries, Reachable};
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, Xid};
use crate::rewind::Error;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::Severity;

/// From the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Pruned(Lsn),
    Frozen(Lsn),
    /// The row is on its page, but a scan has marked its index entry dead. No WAL records that.
    Unindexed,
    Exposed,
    /// The server is stopped, but the catalog's index is not there to be checked.
    Unchecked,
    /// The row is intact, but has a value in a TOAST table, which is pruned by itself.
    Toasted,
    KeptBySlot,
    KeptByShutdown,
}

impl State {
    pub(super) fn is_lost(self) -> bool {
        matches!(self, Self::Pruned(_) | Self::Frozen(_) | Self::Unindexed)
    }

    pub(super) fn severity(self, risk: &Risk<'_>) -> Severity {
        match self {
            Self::KeptBySlot | Self::KeptByShutdown => Severity::Warning,
            _ if self.is_lost() && risk.is_certain => Severity::Blocker,
            _ => Severity::Doubt,
        }
    }
}

pub(super) struct Survival<'a> {
    /// Only a directory that is as new as the WAL says anything about the present.
    present: Option<Present<'a>>,
}

struct Present<'a> {
    directory: &'a DataDirectory,
    is_stopped: bool,
    /// The `catalog_xmin` of every valid logical slot. A physical slot's moves on before its file does.
    horizons: Vec<Xid>,
    indexes: IndexEntries<'a>,
}

impl<'a> Survival<'a> {
    pub(super) fn new(evidence: &'a Evidence<'_>) -> Self {
        let last_checkpoint = evidence.activity.last_checkpoint;
        let is_present = |directory: &&DataDirectory| {
            !directory.is_base_backup()
                && (directory.is_running()
                    || last_checkpoint <= Some(directory.control().checkpoint))
        };
        let present = evidence.directory().filter(is_present).map(|directory| {
            // A slot that cannot be read holds nothing that can be relied on.
            let slots = directory.each_slot().unwrap_or_default().into_iter().flatten();
            // A standby replays its primary's pruning, and gives up the slots that are in the way.
            let can_hold = !directory.is_standby();
            let holding = slots.filter(|slot| can_hold && slot.is_valid() && slot.is_persistent);
            Present {
                directory,
                is_stopped: directory.is_cleanly_stopped()
                    && evidence.history.end().last_record == Some(directory.control().checkpoint),
                horizons: holding.filter_map(|slot| slot.database.and(slot.catalog_xmin)).collect(),
                indexes: IndexEntries::new(directory, &evidence.history),
            }
        });
        Self { present }
    }

    pub(super) fn state(&mut self, risk: &Risk<'_>) -> Result<State, Error> {
        let life = risk.version.life();
        match (risk.relevance, life.removed, life.frozen) {
            (Relevance::Needed, Some(lsn), _) => return Ok(State::Pruned(lsn)),
            (Relevance::TooNew, _, Some(lsn)) => return Ok(State::Frozen(lsn)),
            _ => {}
        }
        let Some(present) = &mut self.present else { return Ok(State::Exposed) };
        let cause = risk.cause().xid;
        let is_held = present.horizons.iter().any(|&horizon| !cause.precedes(horizon));
        // A running server's index files lack the entries made since the last checkpoint.
        let is_flushed =
            present.is_stopped || risk.version.born.commit < present.directory.replay_start();
        let reachable = match risk.relevance {
            Relevance::Needed if is_flushed => present.indexes.reach(risk.version)?,
            Relevance::Needed => Reachable::Unknown,
            Relevance::TooNew => Reachable::Yes,
        };
        let needs_toast = risk.relevance == Relevance::Needed && risk.version.has_toast_pointers;
        Ok(match reachable {
            Reachable::No if present.is_stopped => State::Unindexed,
            Reachable::No => State::Exposed,
            _ if is_held => State::KeptBySlot,
            Reachable::Yes if present.is_stopped && needs_toast => State::Toasted,
            Reachable::Yes if present.is_stopped => State::KeptByShutdown,
            Reachable::Unknown if present.is_stopped => State::Unchecked,
            _ => State::Exposed,
        })
    }
}
