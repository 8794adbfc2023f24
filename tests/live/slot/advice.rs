//! What `find-restart` advises is true: each command that it prints runs, and gives the rows.

use std::fs;

use walscan::Lsn;

use super::{inserted_ids, peek};
use crate::support::{
    CREATE_OPAQUE_TYPE, Outcome, Server, Severity, Verdict, for_each_major, majors, pasted, walscan,
};

fn newest() -> u8 {
    *majors().last().unwrap()
}

fn find_restart(server: &Server, words: &str) -> Outcome {
    walscan("find-restart").words(words).arg(server.data_dir()).run()
}

/// The rows of one column that the printed commands insert, each of which must exit 0.
fn recovered(report: &Outcome) -> Vec<u32> {
    let scripts = report.run_printed_commands().into_iter().map(|script| script.exits(0).stdout);
    let id = |line: &str| line.split_once(" VALUES (")?.1.strip_suffix(");")?.parse().ok();
    scripts.collect::<String>().lines().filter_map(id).collect()
}

fn insert(server: &Server, ids: impl IntoIterator<Item = u32>) {
    for id in ids {
        server.sql(&format!("INSERT INTO t VALUES ({id})"));
    }
}

#[test]
fn no_route_cures_a_missing_publication_and_the_command_gives_the_rows() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.each(&[
            "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE unpublished (id int)",
            "SELECT pg_create_logical_replication_slot('app', 'pgoutput')",
        ]);
        let target = server.lsn();
        server.each(&[
            "INSERT INTO t VALUES (1); INSERT INTO unpublished VALUES (9)",
            "CREATE PUBLICATION pub FOR TABLE t",
            "INSERT INTO t VALUES (2)",
        ]);
        let words = format!("--lsn {target} --publication pub --route any");
        let json = find_restart(&server, &format!("{words} --format json"));
        for route in ["copy-slot", "replay", "write-slot"] {
            assert!(json.report().by(route).is(Verdict::Unsafe).has("publication-missing"));
        }
        assert!(json.json()["plan"].is_null());
        assert_eq!(recovered(&find_restart(&server, &words)), [1]);

        server.sql("DROP PUBLICATION pub");
        assert_eq!(recovered(&find_restart(&server, &words)), [1, 2]);
    });
}

#[test]
fn a_target_past_a_fork_is_reported_from_the_history_file_alone() {
    let mut old = Server::started(newest());
    old.sql("CREATE TABLE t (id int PRIMARY KEY)");
    let mut new = old.standby();
    old.sql("CHECKPOINT");
    new.catch_up_with(&old);
    new.each(&["ALTER SYSTEM SET primary_conninfo = ''", "SELECT pg_reload_conf()"]);
    new.wait_until("SELECT NOT EXISTS (SELECT FROM pg_stat_wal_receiver)");
    old.sql("SELECT pg_create_logical_replication_slot('consumer', 'test_decoding')");
    insert(&old, 0..20);
    let last = "SELECT lsn FROM pg_logical_slot_peek_changes('consumer', NULL, NULL) ORDER BY lsn DESC LIMIT 1";
    let position: Lsn = old.value(last).parse().unwrap();
    old.crash();
    new.promote();
    let history = fs::read_to_string(new.wal_dir().join("00000002.history")).unwrap();
    let fork: Lsn = history.split_whitespace().nth(1).unwrap().parse().unwrap();
    find_restart(&new, "--lsn 1/0").refuses(&["past the end", &format!("--lsn {fork}")]);
    insert(&new, 100..200);
    // The new timeline must reach the old one's position, whatever page images that logged.
    new.sql("SELECT pg_logical_emit_message(true, 'padding', repeat('x', 200000))");
    new.stop();

    let report = find_restart(&new, &format!("--lsn {position} --table t --format json")).report();
    for route in ["copy-slot", "replay", "write-slot"] {
        let finding = report.by(route).finding("target-past-fork").clone();
        assert_eq!((finding.severity, finding.lsn), (Severity::Warning, Some(fork)));
    }
    let text = find_restart(&new, &format!("--lsn {position} --table t")).stdout;
    assert!(text.lines().next().unwrap().contains("not from before a failover"), "{text}");

    let with_both = |format| {
        let words = format!("find-restart --lsn {position} --table t --format {format}");
        walscan(&words)
            .arg(new.data_dir())
            .arg(old.wal_dir())
            .arg("--pgdata")
            .arg(new.data_dir())
            .run()
    };
    assert!(with_both("json").report().is(Verdict::Unknown).has("target-past-fork"));
    let lost = with_both("text").run_printed_commands().remove(0);
    assert_eq!(lost.stdout.matches("commit").count(), 20, "{lost}");
    let rows =
        walscan(&format!("changes --strict --start {fork}")).arg(old.data_dir()).run().exits(0);
    assert_eq!(rows.stdout.matches("INSERT INTO").count(), 20, "{rows}");

    let words = format!("slot create r --plugin test_decoding --database postgres --lsn {fork}");
    walscan(&words).arg(new.data_dir()).run().exits(0);
    new.start();
    assert_eq!(inserted_ids(&new.column(&peek("r"))), Vec::from_iter(100..200));
}

#[test]
fn before_a_young_clusters_first_record_no_older_wal_is_asked_for() {
    let mut server = Server::new(newest(), &["--wal-segsize=16"]);
    server.start();
    server.each(&["CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1)", "CHECKPOINT"]);
    insert(&server, [2]);
    for target in ["--time 2001-01-01T00:00:00Z", "--lsn 0/10"] {
        let report = find_restart(&server, target).exits(1);
        assert!(report.stdout.contains("this cluster has no older WAL"), "{report}");
        assert!(!report.stdout.contains("000000010000000000000000"), "{report}");
        assert_eq!(recovered(&report), [1]);
    }
}

#[test]
fn the_commands_cover_each_database_and_any_name() {
    let mut server = Server::started(newest());
    let odd = "\"a\x1b[2J'$(b)\"";
    server.each(&["CREATE DATABASE other", &format!("CREATE TABLE {odd} (id int PRIMARY KEY)")]);
    let mut other = server.connect("other").unwrap();
    other.sql("CREATE TABLE t (id int PRIMARY KEY)");
    server.sql("CHECKPOINT");
    let target = server.lsn();
    other.sql("INSERT INTO t VALUES (2)");
    server.each(&[&format!("INSERT INTO {odd} VALUES (1)"), &format!("TRUNCATE {odd}")]);
    let later = server.lsn();
    server.sql(&format!("INSERT INTO {odd} VALUES (3)"));
    assert_eq!(recovered(&find_restart(&server, &format!("--lsn {target}"))), [1, 2]);

    server.stop();
    let of_odd = |target: Lsn| {
        let command = walscan(&format!("find-restart --lsn {target} --table")).arg(odd);
        let report = command.arg(server.data_dir()).run();
        assert!(!report.stdout.contains('\x1b'), "{report:?}");
        report
    };
    assert_eq!(recovered(&of_odd(target)), [1]);
    let plan = of_odd(later).exits(0).stdout;
    let create = plan.lines().find(|line| line.contains("walscan slot create")).unwrap();
    pasted(&format!("{create} --dry-run")).run().exits(0);
}

#[test]
fn a_routine_job_is_one_entry_and_the_server_is_not_to_be_stopped_in_vain() {
    let server = Server::started(newest());
    server.sql(
        "CREATE TABLE t (id int PRIMARY KEY, v text); CREATE TABLE staging (LIKE t INCLUDING ALL)",
    );
    server
        .each(&["CREATE MATERIALIZED VIEW totals AS TABLE staging", "CREATE INDEX ON totals (id)"]);
    server.sql("CHECKPOINT");
    let target = server.lsn();
    for id in 0..10 {
        server.each(&[
            &format!("INSERT INTO staging VALUES ({id})"),
            "REFRESH MATERIALIZED VIEW totals",
            "TRUNCATE staging",
        ]);
    }
    server.each(&["INSERT INTO t VALUES (1)", "TRUNCATE t"]);
    let text = find_restart(&server, &format!("--lsn {target} --table t")).exits(1).stdout;
    assert_eq!(text.matches("public.staging was truncated").count(), 1, "{text}");
    assert_eq!(text.matches("REFRESH MATERIALIZED VIEW").count(), 1, "{text}");
    assert!(!text.contains("pg_temp") && !text.contains("lists them all"), "{text}");
    assert!(text.contains("from 10 transactions that did this"), "{text}");
    assert!(!text.to_lowercase().contains("stop the server"), "{text}");
}

#[test]
fn a_failover_slot_is_not_to_be_made_again_under_its_name() {
    let mut server = Server::started(newest().max(17));
    server.each(&["CREATE TABLE t (id int PRIMARY KEY)", "CHECKPOINT"]);
    let target = server.lsn();
    insert(&server, [1]);
    server.sql("SELECT pg_create_logical_replication_slot('app', 'pgoutput', failover => true)");
    let text = find_restart(&server, &format!("--lsn {target} --table t")).exits(0).stdout;
    assert!(text.contains("slot app is a failover slot"), "{text}");
    server.stop();
    let words =
        format!("slot create s --plugin pgoutput --failover --database postgres --lsn {target}");
    let created = walscan(&words).arg(server.data_dir()).run().exits(0);
    assert!(created.stderr.contains("keeps that slot's position"), "{created}");
}

#[test]
fn a_table_that_cannot_be_decoded_is_named_beforehand_and_leaves_a_spare_slot() {
    let server = Server::started(newest());
    server.each(&[
        CREATE_OPAQUE_TYPE,
        "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE odd (v opaque)",
        "CREATE PUBLICATION plain FOR TABLE t; CREATE PUBLICATION everything FOR ALL TABLES",
        "SELECT pg_create_logical_replication_slot('spare', 'pgoutput')",
    ]);
    let target = server.lsn();
    server.each(&["INSERT INTO odd VALUES ('1')", "INSERT INTO t VALUES (1)", "TRUNCATE t"]);
    let judge = |choice| find_restart(&server, &format!("--lsn {target} {choice}"));
    let replay = |choice| judge(format!("{choice} --route replay --format json")).report();

    let refused = replay("--publication everything").is(Verdict::Unsafe);
    assert_eq!(refused.finding("undecodable").relation.as_deref(), Some("public.odd"));
    replay("--publication plain").is(Verdict::Safe);
    assert_eq!(replay("--table t").finding("undecodable").severity, Severity::Warning);
    judge("--publication everything --route any".to_owned()).exits(0);

    let text = judge("--publication everything".to_owned()).exits(1);
    for phrase in ["could not decode every row: public.odd", "--strict would end the script"] {
        assert!(text.stdout.contains(phrase), "{text}");
    }
    let script = text.run_printed_commands().remove(0).exits(3);
    assert!(script.stdout.contains("VALUES (1)"), "{script}");
    let text = judge("--publication plain".to_owned());
    assert!(text.stdout.contains(" --strict --publication plain"), "{text}");
    assert_eq!(recovered(&text), [1]);
}

#[test]
fn replay_uses_the_consumers_own_slot_unless_it_is_two_phase() {
    let server = Server::started(newest().max(14));
    server.each(&["CREATE TABLE t (id int PRIMARY KEY)", "CHECKPOINT"]);
    let target = server.lsn();
    insert(&server, [1]);
    server.each(&[
        "SELECT pg_create_logical_replication_slot('own', 'test_decoding')",
        "SELECT pg_create_logical_replication_slot('prepares', 'pgoutput', false, true)",
    ]);
    let replay =
        |slot| find_restart(&server, &format!("--lsn {target} --route replay --slot {slot}"));
    let text = replay("own").exits(0).stdout;
    assert!(text.contains("replay --slot own") && !text.contains("pg_create_logical"), "{text}");
    assert!(replay("prepares").exits(1).stdout.contains("[unsupported-slot]"));
}

#[test]
fn a_table_is_undecodable_only_while_its_definition_makes_it_so() {
    let server = Server::started(newest());
    server.each(&[
        CREATE_OPAQUE_TYPE,
        "CREATE TYPE pair AS (a int); CREATE TABLE nested (v pair); CREATE TABLE widened (a int)",
        "CREATE TABLE published_later (v opaque); CREATE PUBLICATION pub FOR TABLE nested, widened",
        "CHECKPOINT",
    ]);
    let target = server.lsn();
    for ddl in [
        "ALTER TYPE pair ADD ATTRIBUTE b opaque",
        "ALTER TYPE pair DROP ATTRIBUTE b; ALTER TABLE widened ADD b opaque",
        "ALTER TABLE widened DROP b; ALTER PUBLICATION pub ADD TABLE published_later",
        "ALTER PUBLICATION pub DROP TABLE published_later",
        "SELECT",
    ] {
        for table in ["nested", "widened", "published_later"] {
            server.sql(&format!("INSERT INTO {table} DEFAULT VALUES"));
        }
        server.sql(ddl);
    }
    let words = format!("--lsn {target} --publication pub --route replay --format json");
    let report = find_restart(&server, &words).report().is(Verdict::Unsafe);
    let tables: Vec<_> = report.objections().filter_map(|it| it.relation.as_deref()).collect();
    assert_eq!(tables, ["public.nested", "public.widened", "public.published_later"]);
    assert!(report.earliest_safe_lsn.is_some(), "{report}");
}
