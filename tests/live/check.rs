//! `walscan check` on running servers.

use std::fs;

use serde_json::{Value, json};

use crate::archiving::{archive_segment, archiving_server};
use crate::support::{CREATE_OPAQUE_TYPE, Outcome, Server, for_oldest_and_newest, majors, walscan};

fn check(server: &Server, flags: &str) -> Outcome {
    walscan("check --format json").words(flags).arg(server.data_dir()).run()
}

fn way(outcome: &Outcome, route: &str) -> Value {
    let ways = outcome.json()["databases"][0]["routes"].take();
    ways.as_array().unwrap().iter().find(|way| way["route"] == route).unwrap().clone()
}

fn warnings(outcome: Outcome) -> Value {
    let report = outcome.json();
    let codes: Vec<_> =
        report["warnings"].as_array().unwrap().iter().map(|it| &it["code"]).collect();
    outcome.exits((!codes.is_empty()).into());
    json!(codes)
}

fn lsn(way: &Value) -> walscan::Lsn {
    way["lsn"].as_str().unwrap_or_else(|| panic!("{way:#}")).parse().unwrap()
}

#[test]
fn a_slot_a_type_and_a_truncate_each_set_their_limit() {
    for_oldest_and_newest(|major| {
        let server = Server::started(major);
        server.each(&[CREATE_OPAQUE_TYPE, "CREATE TABLE t (id int); CREATE TABLE odd (v opaque)"]);
        let slot = server
            .value("SELECT lsn FROM pg_create_logical_replication_slot('s', 'test_decoding')");
        server.each(&["CHECKPOINT", "INSERT INTO t VALUES (1)", "INSERT INTO odd VALUES ('7')"]);
        let after_type = server.lsn();
        server.each(&[
            "INSERT INTO t VALUES (2)",
            "TRUNCATE t",
            "CHECKPOINT",
            "INSERT INTO t VALUES (3)",
        ]);

        let outcome = check(&server, "").exits(0);
        let [copy, replay, write, old_rows] =
            ["copy-slot", "replay", "write-slot", "old-rows"].map(|route| way(&outcome, route));
        let limits = [&copy, &replay, &write, &old_rows].map(|way| &way["limit"]["code"]);
        assert_eq!(
            limits,
            ["no-slot-to-copy", "undecodable", "restricted-operation", "undecodable"],
            "{outcome}"
        );
        assert_eq!((copy["lsn"].as_str(), lsn(&replay)), (Some(&*slot), after_type));

        let rows_from = |way: &Value| {
            let changes =
                walscan(&format!("changes --strict --start {}", lsn(way))).arg(server.data_dir());
            changes.run().exits(0).stdout.matches("INSERT INTO").count()
        };
        assert_eq!([&replay, &write].map(rows_from), [2, 1]);
        let peek =
            "SELECT data FROM pg_logical_slot_peek_changes('s', NULL, NULL) WHERE data ~ 'INSERT'";
        assert_eq!(server.column(peek).len(), 4);
        assert_eq!(way(&check(&server, "--table t"), "replay")["limit"]["code"], "wal-level");

        // A young cluster cannot go back an hour, but an idle one is fine.
        check(&server, "--critical 1h").exits(2);
        server.sql("SELECT pg_sleep(2.1)");
        assert_eq!(
            way(&check(&server, "-w 2s -c 1s").exits(0), "write-slot")["limit"]["code"],
            "threshold"
        );
    });
}

#[test]
fn old_rows_need_page_images_and_not_logical_wal() {
    for_oldest_and_newest(|major| {
        let server = Server::started_with(major, "wal_level = replica");
        let set_images = |value: &str| {
            server.each(&[
                &format!("ALTER SYSTEM SET full_page_writes = {value}"),
                "SELECT pg_reload_conf()",
            ]);
            // The checkpointer reads the setting between two checkpoints.
            crate::support::wait_for("the setting", || {
                server.sql("CHECKPOINT");
                server.value(&format!(
                    "SELECT full_page_writes = '{value}' FROM pg_control_checkpoint()"
                )) == "t"
            });
        };
        server.sql("CREATE TABLE t AS SELECT generate_series(1, 500) AS id");
        set_images("off");
        let off = check(&server, "-d postgres --route old-rows").exits(2);
        assert_eq!(way(&off, "old-rows")["limit"]["code"], "full-page-writes");

        let mut older = server.session();
        older.sql("BEGIN; DELETE FROM t WHERE id = 1");
        set_images("on");
        check(&server, "-d postgres --route old-rows").exits(2);
        older.sql("COMMIT");
        let whole_from = server.lsn();
        server.each(&["CHECKPOINT", "DELETE FROM t WHERE id > 100"]);
        let on = check(&server, "-d postgres --route old-rows").exits(0);
        let earliest = lsn(&way(&on, "old-rows"));
        assert!(earliest >= whole_from, "{on}");
        let undo = walscan(&format!("changes --format undo --strict --start {earliest}"));
        let script = undo.arg(server.data_dir()).run().exits(0).stdout;
        fs::write(server.dir().join("undo.sql"), script).unwrap();
        server.run("psql", &["-Xq", "-f", server.dir().join("undo.sql").to_str().unwrap()]);
        assert_eq!(server.value("SELECT count(DISTINCT id) FROM t"), "499");
        server.each(&[
            CREATE_OPAQUE_TYPE,
            "CREATE TABLE odd AS SELECT '7'::opaque",
            "DELETE FROM odd",
        ]);
        let limited = way(&check(&server, "-d postgres --route old-rows"), "old-rows");
        assert_eq!(
            (&limited["limit"]["code"], lsn(&limited)),
            (&json!("undecodable"), server.lsn())
        );
        assert_eq!(
            way(&check(&server, "-d postgres").exits(2), "replay")["limit"]["code"],
            "wal-level"
        );
    });
}

#[test]
fn it_warns_of_what_would_defeat_a_recovery() {
    let settings = "wal_keep_size = 0\nmax_slot_wal_keep_size = 1MB\nmax_replication_slots = 2";
    let (server, archive) = archiving_server(*majors().last().unwrap(), settings);
    let with_archive = || {
        let flags = format!("-d postgres --max-archive-lag 0 {}", archive.display());
        warnings(check(&server, &flags))
    };
    let alter = |setting: &str| {
        server.each(&[
            &format!("ALTER SYSTEM {setting}"),
            "SELECT pg_reload_conf()",
            "SELECT pg_sleep(0.3)",
        ]);
    };
    server.each(&["CREATE TABLE t (id int)", "CHECKPOINT"]);
    archive_segment(&server);
    assert_eq!(with_archive(), json!([]));

    alter("SET archive_command = 'false'");
    server.each(&["INSERT INTO t VALUES (1)", "SELECT pg_switch_wal()"]);
    assert_eq!(
        warnings(check(&server, "-d postgres --max-archive-lag 0")),
        json!(["archive-stalled"])
    );
    assert_eq!(warnings(check(&server, "-d postgres")), json!([]));
    // Now it succeeds, and stores nothing.
    alter("SET archive_command = 'true'");
    server.sql("INSERT INTO t VALUES (2)");
    archive_segment(&server);
    assert_eq!(with_archive(), json!(["archive-stalled"]));

    server.sql("SELECT pg_create_logical_replication_slot('slow', 'pgoutput')");
    server.sql("INSERT INTO t SELECT generate_series(1, 60000); CHECKPOINT");
    server.wait_until("SELECT wal_status = 'lost' FROM pg_replication_slots");
    server.each(&[
        "CHECKPOINT",
        "SELECT pg_create_physical_replication_slot('last')",
        "ALTER SYSTEM SET wal_level = replica",
    ]);
    assert_eq!(
        warnings(check(&server, "")),
        json!(["slot-lost", "wal-level-lowered", "no-free-slot"])
    );
}

#[test]
fn a_databases_name_stays_text() {
    let server = Server::started(*majors().last().unwrap());
    server.each(&["CREATE DATABASE \"a|b=\"\"c\\\n\"", "CHECKPOINT", "CREATE TABLE t ()"]);
    let run = |flags| walscan("check").words(flags).arg(server.data_dir()).run().exits(0).stdout;
    let (text, metrics) = (run(""), run("--format prometheus"));
    assert!(text.matches('|').count() == 1 && text.contains(" a_b__c__.replay="), "{text}");
    assert!(
        metrics.contains(r#"walscan_rewindable_seconds{database="a|b=\"c\\\\n",route="replay"} "#),
        "{metrics}"
    );
    assert!(
        metrics.contains(r#"database="postgres""#) && !metrics.contains("template"),
        "{metrics}"
    );
}
