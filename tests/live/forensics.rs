//! `ddl`, `xacts` and `dump --follow`, with a real server as the judge.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Server, for_each_major, walscan};

#[test]
fn recovery_to_the_target_brings_a_dropped_table_back() {
    for_each_major(|major| {
        let mut server = Server::started_with(major, "wal_keep_size = 64MB");
        server.sql("CREATE TABLE orders AS SELECT 1 AS id");
        server.stop();
        let mut restored = server.copy();
        server.start();
        let mut dropping = server.session();
        server.sql("INSERT INTO orders VALUES (2)");
        dropping.sql("BEGIN; DROP TABLE orders");
        server.sql("CREATE TABLE meanwhile AS SELECT 3 AS id");
        dropping.sql("COMMIT");
        server.stop();

        let ddl = walscan("ddl --format json --table orders").arg(server.data_dir()).run();
        let line = ddl.exits(0).json();
        assert_eq!(line["operation"], "DROP");
        restored.configure(&format!(
            "restore_command = 'cp {}/%f %p'\nrecovery_target_action = promote\nrecovery_target_lsn = '{}'",
            server.wal_dir().display(),
            line["recovery_target_lsn"].as_str().unwrap(),
        ));
        std::fs::write(restored.data_dir().join("recovery.signal"), "").unwrap();
        restored.start();
        restored.wait_until("SELECT NOT pg_is_in_recovery()");
        assert_eq!(
            restored.column("TABLE orders UNION TABLE meanwhile ORDER BY 1"),
            ["1", "2", "3"]
        );
    });
}

/// The savepoints span several batches of the scan, and a checkpoint.
#[test]
fn rows_rolled_back_to_a_savepoint_do_not_count() {
    for_each_major(|major| {
        for level in ["logical", "replica"] {
            let server =
                Server::started_with(major, &format!("wal_level = {level}\nwal_keep_size = 64MB"));
            server.sql("CREATE TABLE kept (v text); CREATE TABLE lost (v text)");
            let mut session = server.session();
            session.sql("BEGIN");
            let xid = session.xid();
            let fill = |table: &str| {
                format!(
                    "DO $$ BEGIN FOR n IN 1..700 LOOP BEGIN INSERT INTO {table} VALUES (repeat('x', 1900)); \
                     IF n % 7 = 0 THEN RAISE no_data_found; END IF; \
                     EXCEPTION WHEN no_data_found THEN END; END LOOP; END $$"
                )
            };
            let (kept, lost) = (fill("kept"), fill("lost"));
            session.sql(&format!("SAVEPOINT a; {kept}; SAVEPOINT b; {lost}; {kept}; CHECKPOINT"));
            session.sql(&format!("ROLLBACK TO b; {kept}; COMMIT; CHECKPOINT"));

            let xacts = walscan(&format!("xacts --format json --xid {xid}")).arg(server.data_dir());
            let line = xacts.run().exits(0).json();
            let tables = line["tables"].as_array().unwrap().iter();
            let found: Value =
                tables.map(|table| json!([table["relation"], table["inserted"]])).collect();
            let count: u64 = server.value("SELECT count(*) FROM kept").parse().unwrap();
            assert_eq!(found, json!([["public.kept", count]]), "{level}");
        }
    });
}

#[test]
fn follow_keeps_up_with_a_table_through_switches_and_truncates() {
    const ROUNDS: usize = 4;
    let server =
        Server::started_with(*crate::support::majors().last().unwrap(), "wal_keep_size = 64MB");
    server.sql("CREATE TABLE watched (id int); CREATE TABLE other (id int)");
    let words =
        format!("dump --follow --format json --type Heap/INSERT --table watched -n {ROUNDS}");
    let mut command = walscan(&words).arg(server.data_dir());
    let mut child = command.0.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for _ in 0..ROUNDS {
        server.each(&["INSERT INTO other VALUES (1)", "INSERT INTO watched VALUES (1)"]);
        let file = server.value("SELECT pg_relation_filenode('watched')");
        let line: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert!(
            line["blocks"][0]["file"].as_str().unwrap().ends_with(&format!("/{file}")),
            "{line}"
        );
        server.each(&["TRUNCATE watched", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    }
    assert_eq!(child.wait().unwrap().code(), Some(0));
}

#[test]
fn every_command_turns_a_time_into_the_same_commit() {
    // With smaller segments, initdb removes its first ones.
    let mut server = Server::new(17, &["--wal-segsize=16"]);
    server.start();
    server.each(&["CREATE TABLE t (id int)", "CHECKPOINT"]);
    let time = server.value("SELECT clock_timestamp()");
    server.sql("BEGIN; INSERT INTO t VALUES (1); ROLLBACK");
    let xid = server.value("INSERT INTO t VALUES (2) RETURNING pg_current_xact_id()");
    server.stop();
    let run = |words: &str, value: &str| walscan(words).arg(value).arg(server.data_dir()).run();
    let target = |words, value| run(&format!("find-restart --format json {words}"), value).json();
    let first = |time| run("dump --format json -n 1 --since", time).exits(0);

    let commit = &target("--xid", &xid)["target_lsn"];
    assert_eq!(&target("--time", &time)["target_lsn"], commit);
    assert_eq!(&first(&time).json()["lsn"], commit);
    let until =
        run("dump --format json --no-names --type COMMIT,ABORT --until", &time).json_lines();
    assert!(until.iter().all(|record| &record["lsn"] != commit));

    // No WAL can be missing before that of initdb.
    let (report, dumped) = (target("--time", "2001-01-01 UTC"), first("2001-01-01 UTC"));
    assert_eq!((&report["target_lsn"], &*dumped.stderr), (&dumped.json()["lsn"], ""));
    assert!(!report.to_string().contains("000000010000000000000000"), "{report:#}");
}
