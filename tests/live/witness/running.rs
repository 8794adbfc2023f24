//! Rewinds that a script cannot tell: a streaming standby, and the server's own background work.

use super::stream::{WITNESS, read_streams};
use crate::support::{Server, Verdict, for_each_major, majors, walscan};

const SCHEMA: &str = "CREATE TABLE t (id int PRIMARY KEY); CREATE PUBLICATION pub FOR TABLE t";
const CHOICE: &str = "--database postgres --publication pub";

/// Judges the running server, then stops it, writes the slot `rewound` and starts it.
fn rewind(server: &mut Server, target: walscan::Lsn) {
    let find_restart = walscan(&format!("find-restart --format json --lsn {target} {CHOICE}"));
    find_restart.arg(server.data_dir()).run().report().is(Verdict::Safe);
    server.stop();
    let create = walscan(&format!("slot create rewound --plugin pgoutput --lsn {target} {CHOICE}"));
    create.arg(server.data_dir()).run().exits(0);
    server.start();
}

#[test]
fn a_slot_lost_in_a_failover_is_written_on_the_promoted_standby() {
    for_each_major(|major| {
        let mut primary = Server::started(major);
        primary.sql(SCHEMA);
        let mut standby = primary.standby();
        primary.sql(&format!(
            "SELECT pg_create_logical_replication_slot('{WITNESS}', 'test_decoding')"
        ));
        primary.sql("INSERT INTO t VALUES (1)");
        let target = primary.lsn();
        primary.sql(&format!("SELECT pg_replication_slot_advance('{WITNESS}', '{target}')"));
        primary.sql("INSERT INTO t VALUES (2)");
        standby.catch_up_with(&primary);
        standby.promote();
        // The old primary, which has the witness, goes on exactly as the new one does.
        for server in [&primary, &standby] {
            server.each(&["UPDATE t SET id = 3 WHERE id = 1", "VACUUM FREEZE"]);
        }

        rewind(&mut standby, target);
        let streams = read_streams(&mut standby, "rewound");
        assert_eq!(streams, read_streams(&mut primary, WITNESS));
        assert_eq!(streams.map(|stream| stream.unwrap().len()), [6, 4]);
    });
}

#[test]
fn autovacuum_leaves_a_rewind_safe() {
    const ROWS: usize = 2000;
    for_each_major(|major| {
        let mut server = Server::started_with(major, "autovacuum = on\nautovacuum_naptime = 1");
        server.each(&[SCHEMA, "CHECKPOINT"]);
        let target = server.lsn();
        server.session().sql(&format!(
            "INSERT INTO t SELECT generate_series(1, {ROWS}); COMMIT; DELETE FROM t"
        ));
        server.wait_until(
            "SELECT autovacuum_count > 0 AND autoanalyze_count > 0 FROM pg_stat_user_tables",
        );

        rewind(&mut server, target);
        let lengths = read_streams(&mut server, "rewound").map(|stream| stream.unwrap().len());
        assert_eq!(lengths, [2 * (ROWS + 2), 2 * (ROWS + 1)]);
    });
}

#[test]
fn a_database_that_has_moved_cannot_decode_its_earlier_changes() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        let place = server.make_dir("elsewhere");
        server.sql(&format!("CREATE TABLESPACE elsewhere LOCATION '{}'", place.display()));
        server.each(&[SCHEMA, "CHECKPOINT"]);
        let target = server.lsn();
        server.sql("INSERT INTO t VALUES (1)");
        server.use_database("template1");
        server.sql("ALTER DATABASE postgres SET TABLESPACE elsewhere");
        server.use_database("postgres");
        server.sql("INSERT INTO t VALUES (2)");

        let find_restart = walscan(&format!("find-restart --format json --lsn {target} {CHOICE}"));
        let report = find_restart.arg(server.data_dir()).run().report();
        rewind(&mut server, report.earliest_safe_lsn.unwrap());
        let lengths = read_streams(&mut server, "rewound").map(|stream| stream.map(|s| s.len()));
        assert_eq!(lengths, [Ok(3), Ok(2)], "{report}");
        let report = report.is(Verdict::Unsafe);
        assert!(report.finding("restricted-operation").message.contains("another tablespace"));

        server.stop();
        let create =
            format!("slot create forced --force --plugin pgoutput --lsn {target} {CHOICE}");
        walscan(&create).arg(server.data_dir()).run().exits(0);
        server.start();
        for stream in read_streams(&mut server, "forced") {
            assert!(stream.unwrap_err().0.contains("could not map filen"));
        }
    });
}

#[test]
fn a_standbys_slot_keeps_no_catalog_row() {
    let primary = Server::started(18);
    primary.sql(SCHEMA);
    let standby = primary.standby();
    let mut creating = standby.session();
    creating.send("SELECT pg_create_logical_replication_slot('local', 'pgoutput')").unwrap();
    standby.wait_until("SELECT restart_lsn IS NOT NULL FROM pg_replication_slots");
    primary.sql("CHECKPOINT");
    creating.finish().unwrap();
    let target = primary.lsn();
    primary.each(&["INSERT INTO t VALUES (1)", "GRANT SELECT ON t TO PUBLIC"]);
    standby.catch_up_with(&primary);

    let find_restart = walscan(&format!("find-restart --format json --lsn {target} {CHOICE}"));
    let report = find_restart.arg(standby.data_dir()).run().report().is(Verdict::Unknown);
    assert!(report.has("catalog-exposed"), "{report}");
    primary.each(&["VACUUM pg_class", "INSERT INTO t VALUES (2)"]);
    standby.wait_until("SELECT conflicting FROM pg_replication_slots");
}

/// Its file says so only from the next checkpoint on.
#[test]
fn a_physical_slot_lets_go_of_catalog_rows_unseen() {
    let primary = Server::started(18);
    primary.each(&[SCHEMA, "SELECT pg_create_physical_replication_slot('standby', true)"]);
    let mut standby = primary.base_backup(&["--write-recovery-conf", "--slot=standby"]);
    standby.configure("hot_standby_feedback = on\nwal_receiver_status_interval = 1");
    standby.start();
    primary.wait_until("SELECT xmin IS NOT NULL FROM pg_replication_slots");
    primary.sql("CHECKPOINT");
    let target = primary.lsn();
    primary.each(&["INSERT INTO t VALUES (1)", "GRANT SELECT ON t TO PUBLIC"]);
    primary.wait_until("SELECT age(xmin) <= 0 FROM pg_replication_slots");

    let judge = || {
        let find_restart = walscan(&format!("find-restart --format json --lsn {target} {CHOICE}"));
        find_restart.arg(primary.data_dir()).run().report()
    };
    judge().is(Verdict::Unknown);
    primary.each(&["VACUUM pg_class", "INSERT INTO t VALUES (2)"]);
    assert!(judge().is(Verdict::Unsafe).has("catalog-removed"));
}

#[test]
fn a_two_phase_slot_delivers_a_rollback_that_comes_first() {
    let mut server = Server::started(18);
    server.each(&[
        SCHEMA,
        "CHECKPOINT",
        "BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION 'p'",
        "CHECKPOINT",
    ]);
    let target = server.lsn();
    server.each(&["ROLLBACK PREPARED 'p'", "CHECKPOINT"]);
    server.stop();
    let create =
        format!("slot create s --two-phase --plugin test_decoding --lsn {target} {CHOICE}");
    let created = walscan(&create).arg(server.data_dir()).run().exits(0);
    assert!(created.stderr.contains("xacts --open"), "{created}");
    server.start();
    let stream =
        "SELECT data FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'include-xids', '0')";
    assert_eq!(server.column(stream), ["ROLLBACK PREPARED 'p'"]);
}

#[test]
fn a_late_publication_is_noticed_in_any_encoding() {
    let mut server = Server::new(18, &["--encoding=LATIN1"]);
    server.start();
    server.each(&[SCHEMA, "CHECKPOINT"]);
    let target = server.lsn();
    server.each(&["INSERT INTO t VALUES (1)", r#"CREATE PUBLICATION U&"caf\00E9" FOR TABLE t"#]);
    let find_restart =
        walscan(&format!("find-restart --format json --lsn {target} --publication café"));
    let report = find_restart.arg(server.data_dir()).run().report().is(Verdict::Unsafe);
    assert!(report.has("publication-missing"), "{report}");
}

/// With this many sums, walscan joins those of neighbouring stretches of WAL.
#[test]
fn many_tables_between_much_ddl_are_counted_and_judged() {
    const TABLES: u64 = 200;
    const ROUNDS: u64 = 300;
    let mut server = Server::started(*majors().last().unwrap());
    let for_each_table =
        |sql| format!("FOR i IN 1..{TABLES} LOOP EXECUTE format('{sql}', i); END LOOP;");
    server.sql(&format!("DO $$BEGIN {} END$$", for_each_table("CREATE TABLE t%s (n int)")));
    server.each(&["CREATE TYPE mood AS ENUM ('calm')", "CREATE TABLE t (m mood)", "CHECKPOINT"]);
    let target = server.lsn();
    server
        .each(&["INSERT INTO t VALUES ('calm')", "ALTER TYPE mood RENAME VALUE 'calm' TO 'quiet'"]);
    let renamed = server.lsn();
    server.sql(&format!(
        "DO $$BEGIN FOR n IN 1..{ROUNDS} LOOP
             {} COMMIT; EXECUTE format('CREATE SCHEMA s%s', n); COMMIT;
         END LOOP; END$$",
        for_each_table("INSERT INTO t%s VALUES (1)")
    ));
    server.sql("VACUUM pg_enum");
    server.stop();

    let judge = |lsn| walscan(&format!("find-restart --format json --lsn {lsn}"));
    let outcome = judge(target).arg(server.data_dir()).run();
    let json = outcome.json();
    let inserts = json["tables"].as_array().unwrap().iter().map(|it| it["inserts"].as_u64());
    assert_eq!(inserts.sum::<Option<u64>>(), Some(TABLES * ROUNDS + 1));
    let report = outcome.report().is(Verdict::Unsafe);
    assert!(report.finding("catalog-removed").message.contains("mood"));
    let earliest = report.earliest_safe_lsn.filter(|&lsn| lsn <= renamed).unwrap();
    judge(earliest).arg(server.data_dir()).run().report().is(Verdict::Safe);
}
