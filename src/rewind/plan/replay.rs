//! The route that puts `walscan replay` between the consumer and the server.
//!
//! The consumer needs a slot at the present, and that one is the guard slot too.

use super::consumer;
use super::guard::Guard;
use super::model::{Plan, PlanKind};
use super::planner::Planner;
use super::steps::PlanSteps;
use crate::cluster::{DEFAULT_PORT, Slot};
use crate::pg::quote::{literal, shell_path};
use crate::rewind::command::ShellCommand;

const LISTEN_HOST: &str = "127.0.0.1";

pub(super) fn plan(planner: &Planner<'_>) -> Plan {
    let (facts, name) = (planner.facts, planner.slot_name());
    let is_the_consumers = |slot: &&Slot| slot.name == name && slot.is_usable_for_decoding();
    let existing = planner.database_slots().find(is_the_consumers);
    let address = planner.settings.as_ref().and_then(|settings| settings.address().ok());
    let listen_port = match &address {
        Some((_, port)) if *port == DEFAULT_PORT + 1 => DEFAULT_PORT + 2,
        _ => DEFAULT_PORT + 1,
    };

    let mut steps = PlanSteps::default();
    if planner.is_stopped() {
        planner.start_server(&mut steps, shell_path);
    }
    planner.protect(&mut steps, |steps| {
        if existing.is_none() {
            create_slot(planner, steps);
        }
    });
    let command =
        ShellCommand::walscan("replay").option("--slot", &name).option("--lsn", facts.target);
    let command = match &address {
        Some((host, port)) => {
            command.option("--upstream", format_args!("host={} port={port}", conninfo_value(host)))
        }
        None => command.word("--upstream \"host=${PGHOST:-localhost} port=${PGPORT:-5432}\""),
    };
    steps.shell(
        "Start the relay, and leave it running. A consumer with no password needs --allow-passwordless.",
        command.option("--listen", format_args!("{LISTEN_HOST}:{listen_port}")).reading(facts.inputs),
    );
    steps.manual(format!(
        "Resume the consumer on slot {name} at {LISTEN_HOST}:{listen_port}. If it stores a position \
         after {}, set that back first.",
        facts.target
    ));
    steps.manual("When walscan says so, point the consumer back at the server, and stop walscan.");
    if existing.is_none() {
        planner.drop_old_slot(&mut steps);
    }
    Guard::existing(planner).inspect(|guard| guard.remove(&mut steps));
    planner.release_wal(&mut steps);

    let summary = "let walscan replay the lost range to the consumer. No restart is needed.";
    let mut plan = planner.plan(PlanKind::Replay, summary.to_owned(), steps);
    match existing {
        Some(slot) => plan.plugin.clone_from(&slot.plugin),
        None => plan.warnings.extend(planner.new_slot_warnings(&planner.slots, facts.end_lsn)),
    }
    plan.warnings.extend(planner.unkeepable_wal());
    if cfg!(not(feature = "replay")) {
        plan.warnings.push("this walscan was built without replay; use a default build".to_owned());
    }
    let consumers = consumer::through_the_relay(&name, facts.target, LISTEN_HOST, listen_port);
    Plan { consumers, ..plan }
}

fn create_slot(planner: &Planner<'_>, steps: &mut PlanSteps) {
    let (name, plugin) = (planner.slot_name(), literal(planner.plugin()));
    steps.sql(
        format!(
            "Create a guard slot at once, {}. The consumer will go on from it.",
            planner.in_database()
        ),
        [format!("SELECT pg_create_logical_replication_slot('{name}', {plugin});")],
    );
}

/// A value in a libpq connection string.
fn conninfo_value(value: &str) -> String {
    if value.contains([' ', '\'', '\\']) {
        format!("'{}'", value.replace('\\', r"\\").replace('\'', r"\'"))
    } else {
        value.to_owned()
    }
}
