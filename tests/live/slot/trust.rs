//! A slot protects only the catalog rows that still existed when it was made.

use walscan::Lsn;

use super::{inserted_ids, peek};
use crate::support::{Report, Server, Verdict, Walscan, majors, walscan};

/// Row filters need 15 or later.
fn server() -> Server {
    let server = Server::started(15.max(*majors().last().unwrap()));
    server.sql(
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE u (id int PRIMARY KEY);
         CREATE PUBLICATION pub FOR TABLE t; CREATE PUBLICATION other FOR TABLE u",
    );
    server
}

fn judge(server: &Server, target: Lsn, route: &str) -> Report {
    let words =
        format!("find-restart --format json --lsn {target} --publication pub --route {route}");
    walscan(&words).arg(server.data_dir()).run().report()
}

fn create(server: &Server, target: Lsn, words: &str) -> Walscan {
    let words = format!("slot create {words} --plugin pgoutput --database postgres --lsn {target}");
    walscan(&words).arg(server.data_dir())
}

#[test]
fn a_written_slot_and_its_copy_are_not_offered_for_rows_that_were_gone() {
    let mut server = server();
    server.sql("CHECKPOINT");
    let target = server.lsn();
    server.each(&["INSERT INTO t VALUES (1)", "ALTER PUBLICATION pub DROP TABLE t", "VACUUM"]);
    server.stop();
    create(&server, target, "written --publication other").run().exits(0);
    server.start();
    assert!(judge(&server, target, "copy-slot").is(Verdict::Unsafe).has("catalog-removed"));

    server.each(&[
        "SELECT pg_copy_logical_replication_slot('written', 'copied')",
        "SELECT pg_drop_replication_slot('written')",
    ]);
    judge(&server, target, "copy-slot").is(Verdict::Unsafe);
    let text = walscan(&format!("find-restart --lsn {target} --publication pub"));
    let text = text.arg(server.data_dir()).run().exits(1).stdout;
    assert!(!text.contains("pg_copy_logical_replication_slot"), "{text}");
    let options = "'proto_version', '1', 'publication_names', 'pub'";
    let stream = format!("pg_logical_slot_peek_binary_changes('copied', NULL, NULL, {options})");
    let inserts = format!("SELECT count(*) FROM {stream} WHERE get_byte(data, 0) = ascii('I')");
    assert_eq!(server.value(&inserts), "0");
}

#[test]
fn a_forced_slot_makes_no_later_verdict_safe() {
    let mut server = server();
    let list = server.value(
        "SELECT string_agg(quote_literal(md5(n::text)), ',') FROM generate_series(1, 200) n",
    );
    let filter = format!("ALTER PUBLICATION pub SET TABLE t WHERE (id = 1 OR 'a' IN ({list}))");
    server.each(&[&filter, "VACUUM", "CHECKPOINT"]);
    let target = server.lsn();
    server.each(&[
        "INSERT INTO t VALUES (1)",
        "ALTER PUBLICATION pub SET TABLE t",
        "VACUUM pg_toast.pg_toast_6106",
    ]);
    server.stop();
    assert_ne!(create(&server, target, "refused --publication pub").run().status, 0);
    create(&server, target, "forced --publication pub --force").run().exits(0);
    assert_ne!(create(&server, target, "second --publication pub").run().status, 0);
    server.start();
    for route in ["write-slot", "copy-slot"] {
        assert_ne!(judge(&server, target, route).verdict, Verdict::Safe, "{route}");
    }
}

#[test]
fn a_spare_slot_is_the_best_route_also_after_a_restart() {
    let mut server = server();
    server.sql("SELECT pg_create_logical_replication_slot('spare', 'test_decoding')");
    let target = server.lsn();
    server.each(&[
        "INSERT INTO t VALUES (1)",
        "TRUNCATE t",
        "INSERT INTO t VALUES (2)",
        "VACUUM FREEZE",
    ]);
    for _ in 0..2 {
        let report = judge(&server, target, "any").is(Verdict::Safe);
        report.by("copy-slot").is(Verdict::Safe);
        report.by("write-slot").is(Verdict::Unsafe);
        server.restart();
    }
    assert_eq!(inserted_ids(&server.column(&peek("spare"))), [1, 2]);
}

#[test]
fn only_a_valid_slot_of_the_database_that_is_not_past_the_target_is_copied() {
    let server = server();
    server.each(&[
        "CREATE DATABASE other",
        "SELECT pg_create_physical_replication_slot('standby', true)",
    ]);
    let create =
        |name| format!("SELECT lsn FROM pg_create_logical_replication_slot('{name}', 'pgoutput')");
    server.connect("other").unwrap().sql(&create("elsewhere"));
    server.sql("SELECT pg_create_logical_replication_slot('temporary', 'pgoutput', true)");
    let target = server.lsn();
    server.sql("INSERT INTO t VALUES (1)");
    let ahead: Lsn = server.value(&create("ahead")).parse().unwrap();
    server.sql("INSERT INTO t VALUES (2)");
    let report = judge(&server, target, "copy-slot").is(Verdict::Unsafe);
    assert!(report.has("no-slot-to-copy"), "{report}");
    assert_eq!(report.earliest_safe_lsn, Some(ahead));
}
