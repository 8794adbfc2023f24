//! The route that stops the server and writes a new slot with `walscan slot create`.

use std::path::{Path, PathBuf};

use super::guard::{Guard, remaining_slots};
use super::model::{Plan, PlanKind};
use super::planner::{Planner, segment_span};
use super::steps::PlanSteps;
use crate::pg::Lsn;
use crate::rewind::command::{ShellCommand, absolute_path};

pub(super) fn plan(planner: &Planner<'_>, restart: Lsn) -> Plan {
    let mut steps = PlanSteps::default();
    let is_running = !planner.is_stopped();
    let guard = if is_running { Guard::of(planner) } else { Guard::existing(planner) };
    let early_guard = guard.as_ref().filter(|guard| is_running && guard.takes_the_last_place);
    if is_running {
        planner.protect(&mut steps, |steps| guard.iter().for_each(|it| it.create(planner, steps)));
        if !planner.facts.can_stopping_settle_it {
            steps.manual(
                "Settle the doubts in the report as their hints say, and judge again before you go \
                 on. Stopping the server will not settle them, and slot create would refuse.",
            );
        }
        early_guard.inspect(|guard| guard.remove(&mut steps));
        steps.shell(
            "Stop the server cleanly, with its service manager if it has one.",
            format!("pg_ctl stop -D {} -m fast", planner.pgdata(absolute_path)),
        );
    }
    let missing = planner.missing_segments();
    let description = match missing.as_slice() {
        [] => "Judge again, and write the slot.".to_owned(),
        names => format!("Judge again, restore {}, and write the slot.", segment_span(names)),
    };
    steps.shell(description, slot_create(planner));
    planner.start_server(&mut steps, absolute_path);
    planner.check_and_resume(&mut steps);
    guard.as_ref().filter(|_| early_guard.is_none()).inspect(|guard| guard.remove(&mut steps));
    if is_running || planner.keeps_all_wal() {
        planner.release_wal(&mut steps);
    }

    let summary = "write a new slot while the server is stopped.".to_owned();
    let mut plan = planner.plan(PlanKind::WriteSlot, summary, steps);
    plan.warnings
        .extend(planner.new_slot_warnings(&remaining_slots(planner, early_guard), restart));
    plan.warnings.extend(planner.unkeepable_wal().filter(|_| is_running));
    if !missing.is_empty()
        && archives(planner).next().is_none()
        && planner.facts.inputs.restore.is_none()
    {
        plan.warnings.push("no archive was given; add --restore-from with one".to_owned());
    }
    Plan { segments_to_restore: missing, ..plan }
}

fn slot_create(planner: &Planner<'_>) -> ShellCommand {
    let facts = planner.facts;
    let command = ShellCommand::walscan("slot create").word(planner.slot_name());
    let command = command.option("--plugin", planner.plugin());
    let command = match facts.database {
        Some(oid) => command.database(oid, facts.database_name),
        None => command.word("--database \"${PGDATABASE:?}\""),
    };
    let command = (command.option("--lsn", facts.target))
        .options("--table", facts.tables)
        .options("--publication", facts.publications)
        .restoring(facts.inputs.restore);
    archives(planner)
        .fold(command, |command, path| command.word("--restore-from").word(absolute_path(path)))
        .word(planner.pgdata(absolute_path))
}

fn archives<'a>(planner: &'a Planner<'_>) -> impl Iterator<Item = &'a PathBuf> {
    planner.facts.inputs.paths.iter().filter(|path| !is_in_data_directory(planner, path))
}

/// `pg_wal` is often a link to another disk, so both real places are compared.
fn is_in_data_directory(planner: &Planner<'_>, path: &Path) -> bool {
    let (Some(directory), Ok(path)) = (planner.directory, path.canonicalize()) else {
        return false;
    };
    directory.path().canonicalize().is_ok_and(|root| path == root)
        || directory.wal_path().canonicalize().is_ok_and(|pg_wal| path.starts_with(pg_wal))
}
