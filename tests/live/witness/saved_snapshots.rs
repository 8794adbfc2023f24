//! Named histories in which the snapshots that slots save decide where one can restart.

use super::named::Expected::{Refused, Works};
use super::named::{cases, check, play};
use super::trial::Trial;
use crate::support::{Server, Verdict, for_each_major, walscan};

const SCHEMA: &str = "
    CREATE TABLE t (id int PRIMARY KEY, v text);
    CREATE TABLE u (id int PRIMARY KEY, v text);
    CREATE PUBLICATION pub FOR TABLE t";
const PUBLICATION: &str = "--publication pub";

/// `ddl` is open at `first_record` and at the next, and the builder is consistent in time only
/// from the first. If it restores a snapshot there, it saves one at the next that lacks the DDL.
fn ddl_across_two_records(first_record: &str, session: &str, ddl: &str, insert: &str) -> String {
    format!(
        "CHECKPOINT
         {session}: BEGIN; {ddl}
         {first_record}
         2: BEGIN; INSERT INTO u VALUES (2)
         CHECKPOINT
         3: BEGIN; INSERT INTO u VALUES (3)
         {session}: COMMIT
         CHECKPOINT
         4: BEGIN; INSERT INTO u VALUES (4)
         2: COMMIT
         CHECKPOINT
         3: COMMIT
         CHECKPOINT
         target
         {insert}
         INSERT INTO t VALUES (2)
         4: COMMIT"
    )
}

/// A builder that restores a snapshot at the shutdown checkpoint has not read the prepared DDL.
fn prepared_ddl_across_a_shutdown(first_record: &str) -> String {
    format!(
        "1: BEGIN; INSERT INTO u VALUES (1); PREPARE TRANSACTION 'a'
         {first_record}
         1: BEGIN; ALTER TABLE t RENAME v TO w; PREPARE TRANSACTION 'ddl'
         1: BEGIN; INSERT INTO u VALUES (2); PREPARE TRANSACTION 'b'
         restart
         COMMIT PREPARED 'a'
         COMMIT PREPARED 'ddl'
         3: BEGIN; INSERT INTO u VALUES (3)
         CHECKPOINT
         consume old
         COMMIT PREPARED 'b'
         4: BEGIN; INSERT INTO u VALUES (4)
         CHECKPOINT
         3: COMMIT
         CHECKPOINT
         target
         INSERT INTO t VALUES (1, 'a')
         4: COMMIT
         consume old"
    )
}

cases! {
    SCHEMA, PUBLICATION;
    a_slot_in_another_database_keeps_its_columns: format!(
        "elsewhere: CREATE TABLE notes (id int)\nslot other elsewhere\n{}",
        ddl_across_two_records("CHECKPOINT", "elsewhere", "ALTER TABLE notes ADD n int", "elsewhere: INSERT INTO notes VALUES (1, 1)")
    ) => Works;
    a_slot_in_the_same_database_keeps_its_columns: format!(
        "slot other\n{}",
        ddl_across_two_records("CHECKPOINT", "1", "ALTER TABLE t ADD n int", "INSERT INTO t VALUES (1, 'a', 1)")
    ) => Works;
    an_origin_made_while_the_builder_starts_is_named: "
        1: BEGIN; INSERT INTO u VALUES (1)
        CHECKPOINT
        2: BEGIN; INSERT INTO u VALUES (2)
        SELECT pg_replication_origin_create('upstream')
        1: COMMIT
        CHECKPOINT
        3: BEGIN; INSERT INTO u VALUES (3)
        2: COMMIT
        CHECKPOINT
        target
        4: SELECT pg_replication_origin_session_setup('upstream')
        4: SELECT pg_replication_origin_xact_setup('0/1', now()); INSERT INTO t VALUES (1)
        3: COMMIT" => Works;
}

/// Before 16 a reconnect could still lose it, so then the verdict is unknown.
#[test]
fn prepared_ddl_is_not_lost_at_a_shutdown() {
    let script = format!("slot old\nCHECKPOINT\n{}", prepared_ddl_across_a_shutdown("CHECKPOINT"));
    for_each_major(|major| {
        let mut player = play(major, SCHEMA, &script);
        for rewind in Trial::choosing(PUBLICATION).hold(&mut player) {
            let is_doubted = major < 16 && !rewind.is_suggested;
            let verdict = if is_doubted { Verdict::Unknown } else { Verdict::Safe };
            assert!(rewind.works() && rewind.harm.is_empty(), "{rewind}");
            assert_eq!(
                (rewind.report.verdict, rewind.report.has("prepared-ddl")),
                (verdict, is_doubted)
            );
        }
    });
}

/// No slot restarts at the shutdown unless a transaction that began just after it outlasts the DDL.
#[test]
fn prepared_ddl_that_no_early_transaction_outlasts_is_safe() {
    const SCRIPT: &str = "
        CHECKPOINT
        target
        1: BEGIN; ALTER TABLE u RENAME id TO key; PREPARE TRANSACTION 'ddl'
        restart
        2: BEGIN; INSERT INTO t VALUES (1, 'a')
        CHECKPOINT
        3: BEGIN; INSERT INTO t VALUES (2, 'b')
        2: COMMIT
        COMMIT PREPARED 'ddl'
        CHECKPOINT
        INSERT INTO u VALUES (1)
        CHECKPOINT
        3: COMMIT
        CHECKPOINT
        INSERT INTO u VALUES (2)";
    for_each_major(|major| {
        let trial = Trial { reconnects: true, ..Trial::choosing("--table t") };
        check(trial, &mut play(major, SCHEMA, SCRIPT), Works);
    });
}

/// The server's own slot does this too. 13 gets this case right, but no test shows that it always does.
#[test]
fn on_14_and_15_a_slot_that_restarts_at_the_shutdown_misses_prepared_ddl() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        server.each(&[SCHEMA, "SELECT pg_create_logical_replication_slot('own', 'test_decoding')"]);
        let target = server.lsn();
        server.sql("BEGIN; ALTER TABLE t RENAME v TO w; PREPARE TRANSACTION 'ddl'");
        server.restart();
        let mut open = server.session();
        open.sql("BEGIN; INSERT INTO u VALUES (1)");
        server.each(&["COMMIT PREPARED 'ddl'", "CHECKPOINT"]);
        let read = || {
            server
                .session()
                .column("SELECT data FROM pg_logical_slot_get_changes('own', NULL, NULL)")
        };
        // A slot has one candidate for its `restart_lsn` at a time, so the move takes two reads.
        read();
        read();
        server.sql("INSERT INTO t VALUES (1, 'a')");
        let has_old_name = read().concat().contains(" v[text]:'a'");
        let report =
            walscan(&format!("find-restart --lsn {target} --table u")).arg(server.data_dir()).run();
        assert_eq!(
            [has_old_name, report.stdout.contains("[prepared-ddl]")],
            [(14..16).contains(&major), major < 16],
            "{report}"
        );
    });
}

/// The other slot may not exist yet, so the refusal does not depend on there being one.
#[test]
fn a_slot_that_could_save_a_wrong_snapshot_cannot_be_forced() {
    for_each_major(|major| {
        let script = match major {
            ..=15 => prepared_ddl_across_a_shutdown("forget").replace("consume old", ""),
            _ => ddl_across_two_records("forget", "1", "ALTER TABLE t ADD n int", ""),
        };
        let mut player = play(major, SCHEMA, &script);
        let target = player.played.iter().find(|step| step.line == "target").unwrap().lsn;
        check(Trial::choosing(PUBLICATION), &mut player, Refused("no-restart-point"));
        player.stop();
        let create =
            format!("slot create s --force --plugin pgoutput --database postgres --lsn {target}");
        let refused = walscan(&create).arg(player.server.data_dir()).run().exits(1);
        assert!(refused.stdout.contains("save wrong snapshots"), "{refused}");
    });
}

/// Below `logical` the WAL does not mark the transactions that change the catalog.
#[test]
fn a_slot_is_not_forced_across_a_lower_wal_level_beside_another() {
    let mut server = Server::started(17);
    server.each(&[SCHEMA, "CHECKPOINT"]);
    let target = server.lsn();
    for level in ["replica", "logical"] {
        server.sql(&format!("ALTER TABLE t ADD before_{level} int"));
        server.configure(&format!("wal_level = {level}"));
        server.restart();
    }
    server.sql("SELECT pg_create_logical_replication_slot('other', 'test_decoding')");
    let force = |server: &mut Server| {
        server.stop();
        let create =
            format!("slot create s --force --plugin pgoutput --database postgres --lsn {target}");
        walscan(&create).arg(server.data_dir()).run()
    };
    force(&mut server).refuses(&["slot other could silently get wrong columns"]);
    server.start();
    server.each(&["CHECKPOINT", "SELECT pg_logical_slot_get_changes('other', NULL, NULL)"]);
    force(&mut server).exits(0);
}
