//! The route that copies a slot which is still behind the target, and advances the copy.
//!
//! It makes no guard slot, because the slot to be copied is one.

use super::guard::Guard;
use super::model::{Plan, PlanKind};
use super::planner::Planner;
use super::steps::PlanSteps;
use crate::cluster::Slot;
use crate::pg::quote::literal;
use crate::rewind::command::absolute_path;
use crate::rewind::finding::Verdict;

pub(super) fn plan(planner: &Planner<'_>, source: &Slot) -> Plan {
    let (name, target) = (planner.slot_name(), planner.facts.target);
    let mut steps = PlanSteps::default();
    if planner.is_stopped() {
        planner.start_server(&mut steps, absolute_path);
    }
    // The server does not compare the two databases, and the slot's file lags its real position.
    let copy = format!(
        "SELECT pg_copy_logical_replication_slot(slot_name, '{name}', false, {plugin}) \
         FROM pg_replication_slots WHERE slot_name = {source} \
         AND database = current_database() AND confirmed_flush_lsn <= '{target}';",
        plugin = literal(planner.plugin()),
        source = literal(&source.name),
    );
    steps.sql(
        format!(
            "Copy the slot at once, {}. No row means that its consumer has since passed the target.",
            planner.in_database()
        ),
        [copy],
    );
    let advance = format!("SELECT pg_replication_slot_advance('{name}', '{target}');");
    steps.sql("Advance the copy to the target.", [advance]);
    planner.check_and_resume(&mut steps);
    Guard::existing(planner).inspect(|guard| guard.remove(&mut steps));
    if planner.keeps_all_wal() {
        planner.release_wal(&mut steps);
    }

    let assurance = match (planner.verdict, planner.facts.is_write_safe) {
        (Verdict::Safe, false) => {
            " It has kept its WAL and catalog rows, so this works even where writing a new slot \
             would not."
        }
        _ => "",
    };
    let summary = format!(
        "copy slot {}, which had not passed the target when it was saved. No restart is \
         needed.{assurance}",
        source.name
    );
    let mut plan = planner.plan(PlanKind::CopySlot, summary, steps);
    let restart = source.restart_lsn.unwrap_or(target);
    plan.warnings.extend(planner.new_slot_warnings(&planner.slots, restart));
    Plan { source_slot: Some(source.name.clone()), ..plan }
}
