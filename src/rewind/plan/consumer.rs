//! Setting a subscription or Debezium back to the target, and resuming it.
//!
//! Neither a slot nor the relay sends what lies before the position that a consumer asks for.

use super::model::Consumers;
use super::steps::PlanSteps;
use crate::pg::Lsn;

/// A worker that still runs could move the origin again.
const WAIT_FOR_WORKER: &str = "DO $$ BEGIN WHILE EXISTS (SELECT FROM pg_stat_subscription s \
    JOIN pg_subscription p ON p.oid = s.subid WHERE s.pid IS NOT NULL AND NOT p.subenabled) \
    LOOP PERFORM pg_sleep(0.1); END LOOP; END $$;";
const ENABLE: &str = r#"ALTER SUBSCRIPTION :"sub" ENABLE;"#;

/// Debezium resumes by all the fields of its offset together.
const DEBEZIUM_OFFSET: &str = "Stop the connector. If its offset is past the target, put back the \
    whole of its last good offset. Setting back lsn_commit alone loses rows, and deleting the \
    offset repeats some.";
const DEBEZIUM_NO_OFFSET: &str = "If no good offset was kept, set lsn, lsn_proc and lsn_commit to \
    the LSN of the first lost row, in decimal, and messageType to COMMIT, without which that row is skipped.";

/// For a slot that is itself at the target.
pub(super) fn on_a_slot(slot: &str, target: Lsn) -> Consumers {
    let mut subscription = set_subscription_back(slot, target);
    subscription.sql("Resume it.", [ENABLE]);
    follow_ddl(&mut subscription);

    let mut debezium = set_debezium_back();
    debezium.manual(format!("Start it with slot.name={slot}."));
    Consumers { subscription, debezium }
}

/// For a slot at the present, with `walscan replay` listening at `host` and `port`.
pub(super) fn through_the_relay(slot: &str, target: Lsn, host: &str, port: u16) -> Consumers {
    let mut subscription = set_subscription_back(slot, target);
    subscription.sql(
        format!(
            "Resume it through walscan. Set the variable relay to its connection string, with \
             host={host} port={port}. Its options binary and two_phase must be off."
        ),
        [r#"ALTER SUBSCRIPTION :"sub" CONNECTION :'relay';"#, ENABLE],
    );
    follow_ddl(&mut subscription);
    subscription.sql(
        "When walscan says so, point it back. Set the variable server to its own connection string.",
        [r#"ALTER SUBSCRIPTION :"sub" CONNECTION :'server';"#],
    );

    let mut debezium = set_debezium_back();
    debezium.manual(format!(
        "Start it with slot.name={slot}, database.hostname={host}, database.port={port} and \
         internal.log.position.check.enable=false, without which it refuses an offset that is \
         older than the slot."
    ));
    debezium.manual("When walscan says so, put back the host, the port and that check.");
    Consumers { subscription, debezium }
}

fn set_subscription_back(slot: &str, target: Lsn) -> PlanSteps {
    let mut steps = PlanSteps::default();
    steps.sql(
        "In psql, set the variable sub to the subscription's name. Stop it, and set it back.",
        [
            r#"ALTER SUBSCRIPTION :"sub" DISABLE;"#.to_owned(),
            WAIT_FOR_WORKER.to_owned(),
            move_origin(target),
            format!(r#"ALTER SUBSCRIPTION :"sub" SET (slot_name = '{slot}');"#),
        ],
    );
    steps
}

/// A worker leaves `pg_stat_subscription` just before it lets go of the origin, so this tries
/// until it can. psql puts no variable into a DO block, hence `\gexec`.
fn move_origin(target: Lsn) -> String {
    format!(
        "SELECT format('DO $$ BEGIN LOOP BEGIN PERFORM pg_replication_origin_advance(%L, %L); \
         EXIT; EXCEPTION WHEN object_in_use THEN PERFORM pg_sleep(0.1); END; END LOOP; END $$', \
         'pg_' || s.oid, '{target}') FROM pg_subscription s JOIN pg_database d ON d.oid = s.subdbid \
         WHERE subname = :'sub' AND datname = current_database() \\gexec"
    )
}

fn follow_ddl(steps: &mut PlanSteps) {
    steps.manual(
        "Its tables must be as they were at the target. Whenever it stops for want of a table or \
         column, run the DDL on the way, in order, until it goes on. Once it has caught up, run the \
         rest, and REFRESH PUBLICATION to copy any new table.",
    );
}

fn set_debezium_back() -> PlanSteps {
    let mut steps = PlanSteps::default();
    steps.manual(DEBEZIUM_OFFSET);
    steps.manual(DEBEZIUM_NO_OFFSET);
    steps
}
