//! The route that copies a slot which is still behind the target, and advances the copy.

use super::site::Site;
use super::step::Steps;
use super::{Plan, Route, Verdict};
use crate::cluster::Slot;
use crate::pg::quote::literal;

pub(super) fn plan(site: &Site<'_>, donor: &Slot, new_slot: Option<Plan>) -> Plan {
    let target = site.request.target;
    let name = literal(&site.slot_name());
    let mut steps = Steps::default();
    if site.is_stopped() {
        site.start_server(&mut steps);
    }
    // The server does not compare the two databases, and the slot's file lags its real position.
    let copy = format!(
        "SELECT pg_copy_logical_replication_slot(slot_name, {name}, false, {plugin}) \
         FROM pg_replication_slots WHERE slot_name = {donor} \
         AND database = current_database() AND confirmed_flush_lsn <= '{target}';",
        plugin = literal(site.plugin()),
        donor = literal(&donor.name),
    );
    steps.sql(
        format!(
            "Copy the slot, {}. No row means that its consumer has since passed the target.",
            site.in_database()
        ),
        vec![copy],
    );
    let advance = format!("SELECT pg_replication_slot_advance({name}, '{target}');");
    steps.sql("Advance the copy to the target.", vec![advance]);
    site.check_and_resume(&mut steps);

    let assurance = match site.request.verdict {
        Verdict::Safe => "",
        _ => ", so this works even where writing a new slot would not",
    };
    let summary = format!(
        "copy slot {}, which had not passed the target when it was saved. No restart is needed, and it has \
         protected its WAL and catalog rows{assurance}.",
        donor.name
    );
    Plan {
        source_slot: Some(donor.name.clone()),
        fallback: new_slot.filter(|_| !site.is_stopped()).map(Box::new),
        ..site.plan(Route::CopySlot, summary, steps, donor.restart_lsn.unwrap_or(target))
    }
}
