//! The guard slot: an unused logical slot that is made before anything else is done.
//!
//! With no slot, any DDL or autovacuum can remove a catalog row that a rewind needs, and a safe
//! verdict is lost within minutes. The guard keeps every row that is superseded from then on.

use super::planner::{GUARD_SLOT, Planner};
use super::steps::PlanSteps;
use crate::cluster::Slot;

pub(super) struct Guard {
    name: String,
    exists: bool,
    /// Whether `max_replication_slots` leaves no room for the rewound slot beside it.
    pub(super) takes_the_last_place: bool,
}

impl Guard {
    /// The guard that an earlier plan or the runbook has made.
    pub(super) fn existing(planner: &Planner<'_>) -> Option<Self> {
        let is_guard = |slot: &&Slot| slot.name.starts_with(GUARD_SLOT);
        let name = planner.database_slots().find(is_guard)?.name.clone();
        let takes_the_last_place = free_places(planner) == Some(0);
        (name != planner.slot_name()).then_some(Self { name, exists: true, takes_the_last_place })
    }

    /// That one, or else a new one if there is room for it.
    pub(super) fn of(planner: &Planner<'_>) -> Option<Self> {
        let free = free_places(planner);
        Self::existing(planner).or_else(|| {
            let name = planner.free_name(GUARD_SLOT);
            (free != Some(0)).then_some(Self {
                name,
                exists: false,
                takes_the_last_place: free == Some(1),
            })
        })
    }

    pub(super) fn create(&self, planner: &Planner<'_>, steps: &mut PlanSteps) {
        if self.exists {
            return;
        }
        steps.sql(
            format!(
                "Create a guard slot at once, {}. It keeps the catalog rows that are still there.",
                planner.in_database()
            ),
            [format!("SELECT pg_create_logical_replication_slot('{}', 'pgoutput');", self.name)],
        );
    }

    pub(super) fn remove(&self, steps: &mut PlanSteps) {
        let description = if self.takes_the_last_place {
            "Drop the guard slot, since max_replication_slots has no room for another."
        } else {
            "Drop the guard slot, which would keep WAL for ever."
        };
        steps.sql(description, [format!("SELECT pg_drop_replication_slot('{}');", self.name)]);
    }
}

/// The slots that will be there beside the rewound one.
pub(super) fn remaining_slots(planner: &Planner<'_>, guard: Option<&Guard>) -> Vec<Slot> {
    let dropped = guard.filter(|guard| guard.takes_the_last_place).map(|guard| &guard.name);
    planner.slots.iter().filter(|slot| Some(&slot.name) != dropped).cloned().collect()
}

fn free_places(planner: &Planner<'_>) -> Option<usize> {
    let limit = planner.settings.as_ref()?.max_replication_slots().ok()?;
    Some(limit.saturating_sub(planner.slots.len()))
}
