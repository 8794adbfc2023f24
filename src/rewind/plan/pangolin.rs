//! Creating the slot on Pangolin, with its `psql_logical_slot_rewind` extension.

use super::guard::{Guard, remaining_slots};
use super::model::{Plan, PlanKind};
use super::planner::{Planner, segment_span};
use super::steps::PlanSteps;
use crate::pg::Lsn;
use crate::pg::quote::literal;
use crate::rewind::command::absolute_path;

const SCHEMA: &str = "psql_logical_slot_rewind_schema";

pub(super) fn plan(planner: &Planner<'_>, restart: Lsn) -> Plan {
    let (name, target) = (literal(&planner.slot_name()), planner.facts.target);
    let mut steps = PlanSteps::default();
    if planner.is_stopped() {
        planner.start_server(&mut steps, absolute_path);
    }
    let guard = Guard::of(planner);
    guard.iter().for_each(|guard| guard.create(planner, &mut steps));
    let missing = planner.missing_segments();
    if !missing.is_empty() {
        steps.manual(format!("Restore {} into pg_wal, unpacked.", segment_span(&missing)));
    }

    let register = |table: &str| format!("SELECT {SCHEMA}.add_replicated_table({name}, {table})");
    let statements = match planner.facts.tables {
        [] => vec![format!("{} FROM {};", register(QUALIFIED_NAME), tables_view(planner))],
        tables => tables.iter().map(|table| register(&literal(table)) + ";").collect(),
    };
    steps.sql(format!("Register the tables, {}.", planner.in_database()), statements);

    let create = format!(
        "SELECT pg_create_logical_replication_slot_lsn({name}, {}, false, \
         pg_lsn('{target}'));",
        literal(planner.plugin())
    );
    let (early, late) = guard.iter().partition::<Vec<_>, _>(|guard| guard.takes_the_last_place);
    early.iter().for_each(|guard| guard.remove(&mut steps));
    steps.sql("Create the slot at the target.", [create]);
    planner.check_and_resume(&mut steps);
    late.iter().for_each(|guard| guard.remove(&mut steps));

    let summary = "create the slot with the psql_logical_slot_rewind extension.".to_owned();
    let mut plan = planner.plan(PlanKind::Pangolin, summary, steps);
    plan.warnings
        .extend(planner.new_slot_warnings(&remaining_slots(planner, guard.as_ref()), restart));
    Plan { segments_to_restore: missing, ..plan }
}

const QUALIFIED_NAME: &str = "format('%I.%I', schemaname, tablename)";

/// Where the server lists the tables, when the user named none.
fn tables_view(planner: &Planner<'_>) -> String {
    let names: Vec<_> = planner.facts.publications.iter().map(|name| literal(name)).collect();
    if names.is_empty() {
        return "pg_tables WHERE schemaname !~ '^(pg_|information_schema$|psql_logical_slot_rewind)'"
            .to_owned();
    }
    format!(
        "pg_publication_tables WHERE pubname IN \
         (SELECT (parse_ident(name))[1] FROM unnest(ARRAY[{}]) AS name) \
         GROUP BY schemaname, tablename",
        names.join(", ")
    )
}
