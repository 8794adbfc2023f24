//! A wrong DELETE or UPDATE, taken back with `changes`.

use std::fs;

use super::super::{apply, changes, contents};
use super::{REPLICA, archive, commit, flush, forget_wal};
use crate::support::{Outcome, Server, Walscan, assert_same_text, for_each_major, majors, walscan};

/// Every third note is TOASTed.
const SHOP: &str = "
CREATE TABLE orders (id int PRIMARY KEY, total numeric(10, 2), note text);
CREATE TABLE items (order_id int REFERENCES orders ON DELETE CASCADE, name text);
INSERT INTO orders SELECT n, n * 1.5,
    (SELECT string_agg(md5(n || '.' || i), '') FROM generate_series(0, (n % 3 = 0)::int * 200) i)
FROM generate_series(1, 300) n;
INSERT INTO items SELECT n % 300 + 1, 'item ' || n % 7 FROM generate_series(1, 1000) n";

fn shop(major: u8, settings: &str) -> Server {
    let server = Server::started_with(major, &format!("{REPLICA}\n{settings}"));
    server.each(&[SHOP, "VACUUM"]);
    forget_wal(&server);
    server
}

fn newest_shop(settings: &str) -> Server {
    shop(*majors().last().unwrap(), settings)
}

fn undo(xid: u32) -> Walscan {
    walscan(&format!("changes --format undo --xid {xid}"))
}

#[track_caller]
fn assert_incomplete(outcome: Outcome, phrases: &[&str]) -> Outcome {
    assert!(phrases.iter().all(|phrase| outcome.stderr.contains(phrase)), "{phrases:?}\n{outcome}");
    outcome.exits(3)
}

#[test]
fn a_delete_is_undone_with_its_cascades_even_after_vacuum() {
    for_each_major(|major| {
        let server = shop(major, "");
        let before = contents(&server, "postgres");
        let xid = commit(&server, "UPDATE orders SET total = 0; DELETE FROM orders WHERE id > 20");
        server.each(&["VACUUM FULL orders", "VACUUM items", "CHECKPOINT"]);
        apply(&server, "postgres", &undo(xid).arg(server.data_dir()).run().exits(0));
        assert_same_text(&contents(&server, "postgres"), &before);
    });
}

#[test]
fn a_strict_undo_changes_nothing_if_a_row_has_changed_since() {
    let server = newest_shop("");
    server.sql("ALTER TABLE orders ADD found text DEFAULT '$check$'");
    let first = commit(&server, "UPDATE orders SET total = 0 WHERE id = 3");
    let second = commit(&server, "DELETE FROM items WHERE order_id = 9");
    let script = undo(first).words(&format!("--xid {second} --strict")).arg(server.data_dir());
    let file = server.dir().join("undo.sql");
    fs::write(&file, script.run().exits(0).stdout).unwrap();
    let psql = || server.command("psql").args(["-Xqf"]).arg(&file).output().unwrap();

    // The mistake did not touch this value, and nor does its undo.
    server.sql("UPDATE orders SET note = note || '!' WHERE id = 3");
    let before = contents(&server, "postgres");
    let said = String::from_utf8(psql().stderr).unwrap();
    assert!(said.contains("a row of public.orders has been changed since"), "{said}");
    assert_same_text(&contents(&server, "postgres"), &before);

    server.sql("UPDATE orders SET note = rtrim(note, '!') WHERE id = 3");
    assert!(psql().status.success());
    assert_eq!(server.value("SELECT total FROM orders WHERE id = 3"), "4.50");
    assert_eq!(server.value("SELECT count(*) FROM items"), "1000");
}

#[test]
fn where_gives_one_rows_history() {
    let server = newest_shop("");
    let (start, note) = (server.lsn(), server.value("SELECT note FROM orders WHERE id = 42"));
    server.each(&[
        "DELETE FROM items",
        "UPDATE orders SET total = total + 1",
        "UPDATE orders SET id = 1042 WHERE id = 42",
        "INSERT INTO orders VALUES (42, 7, 'again')",
        "DELETE FROM orders",
    ]);
    let history = |conditions: &str| -> Vec<String> {
        let lines = changes(&server, start, "--format json").words(conditions).run().exits(0);
        let version = |line: &serde_json::Value, key: &str| {
            let values = line[key].as_array().into_iter().flatten();
            values
                .map(|it| it["value"].to_string().replace(&note, "long"))
                .collect::<Vec<_>>()
                .join(" ")
        };
        let rows = lines.json_lines().into_iter().filter(|line| line["table"].is_string());
        rows.map(|line| format!("{} > {}", version(&line, "identity"), version(&line, "columns")))
            .collect()
    };
    let all = [
        r#"42 63.0 "long" > 42 64.0 "long""#,
        r#"42 64.0 "long" > 1042 64.0 "long""#,
        r#" > 42 7.0 "again""#,
        r#"42 7.0 "again" > "#,
    ];
    assert_eq!(history("--where id=42"), all);
    assert_eq!(history("--where ID=42 --where total=7"), all[2..]);
    assert_eq!(
        history(&format!("--where note={note} --where total=64 --operation update")),
        all[..2]
    );
    assert_eq!(history("--where id=42 --where id=1042").len(), 5);
    changes(&server, start, "--table items --where id=42").run().refuses(&["column id"]);
    changes(&server, start, "--where id=one").run().refuses(&["holds numbers"]);
}

#[test]
fn a_toasted_value_that_was_not_touched_comes_from_the_data_directory() {
    let server = newest_shop("");
    let catalog = server.dir().join("catalog.json");
    walscan("catalog export").arg(server.data_dir()).arg("--output").arg(&catalog).run().exits(0);
    let note = server.value("SELECT note FROM orders WHERE id = 3");
    let xid = commit(&server, "UPDATE orders SET total = 0 WHERE id = 3");
    let full_rows = || walscan(&format!("changes --xid {xid} --full-rows --format json"));

    let without = full_rows().arg("--catalog").arg(&catalog).arg(archive(&server)).run();
    let without = assert_incomplete(without, &["column note", "--pgdata"]);
    assert!(without.stdout.contains(r#""unchanged":[{"name":"note""#), "{without}");
    undo(xid).arg("--catalog").arg(&catalog).arg(archive(&server)).run().exits(0);
    for later in ["SELECT", "VACUUM FULL orders", "DELETE FROM orders", "VACUUM orders"] {
        server.each(&[later, "CHECKPOINT"]);
        let found = full_rows().arg(server.data_dir()).run().exits(0);
        assert_eq!(found.stdout.matches(&note).count(), 2, "after {later}");
    }
}

#[test]
fn without_page_images_it_takes_a_backup_or_a_page_that_still_has_the_row() {
    let server = newest_shop("full_page_writes = off");
    let backup = server.base_backup(&["--wal-method=none"]);
    server.each(&["UPDATE orders SET total = total + 1 WHERE id < 9", "CHECKPOINT"]);
    let before = contents(&server, "postgres");
    let xid = commit(
        &server,
        "UPDATE orders SET total = 0 WHERE id = 5; DELETE FROM orders WHERE id > 280",
    );
    server.sql("CHECKPOINT");
    let unpruned = undo(xid).arg(server.data_dir()).run().exits(0);

    server.each(&["VACUUM", "CHECKPOINT"]);
    let lacking = undo(xid).arg(server.data_dir()).run();
    let lacking = assert_incomplete(lacking, &["full_page_writes", "--pgdata", "times"]);
    assert!(!lacking.stdout.contains("\nINSERT INTO public.orders"), "{lacking}");
    let script =
        undo(xid).arg("--pgdata").arg(backup.data_dir()).arg(archive(&server)).run().exits(0);
    assert_same_text(&unpruned.stdout, &script.stdout);
    apply(&server, "postgres", &script);
    assert_same_text(&contents(&server, "postgres"), &before);
}

#[test]
fn truncate_is_told_from_the_catalog() {
    for_each_major(|major| {
        let server = shop(major, "");
        let start = server.lsn();
        server.sql(
            "TRUNCATE orders CASCADE; INSERT INTO orders VALUES (1); TRUNCATE orders, items;
             BEGIN; SAVEPOINT s; TRUNCATE items; ROLLBACK TO s; INSERT INTO orders VALUES (2); COMMIT",
        );
        server.each(&["DELETE FROM orders", "VACUUM orders", "VACUUM FULL items"]);
        let stream = changes(&server, start, "--format test-decoding").run().exits(0).stdout;
        let truncate = "table public.orders, public.items: TRUNCATE: (no-flags)";
        let insert = |id| {
            format!(
                "table public.orders: INSERT: id[integer]:{id} total[numeric]:null note[text]:null"
            )
        };
        let lines: Vec<_> = stream.lines().filter(|line| line.starts_with("table")).collect();
        let delete = "table public.orders: DELETE: id[integer]:2";
        assert_eq!(lines, [truncate, &insert(1), truncate, &insert(2), delete]);

        let xid = commit(&server, "ALTER TABLE items ALTER order_id TYPE bigint; TRUNCATE items");
        let after_rewrite = walscan(&format!("changes --xid {xid}")).arg(server.data_dir()).run();
        assert!(after_rewrite.exits(0).stdout.contains("\nTRUNCATE ONLY public.items;"));
    });
}

#[test]
fn rows_that_were_never_logged_are_reported() {
    let mut server = newest_shop("");
    server.sql("CREATE UNLOGGED TABLE scratch AS SELECT 1 AS id");
    let unlogged = walscan("changes --table scratch").arg(server.data_dir()).run();
    assert_incomplete(unlogged, &["public.scratch is unlogged"]);

    server.configure("wal_level = minimal\nmax_wal_senders = 0");
    server.restart();
    let before = contents(&server, "postgres");
    let xid = commit(&server, "DELETE FROM orders");
    apply(&server, "postgres", &undo(xid).arg(server.data_dir()).run().exits(0));
    assert_same_text(&contents(&server, "postgres"), &before);

    let xid = commit(&server, "CREATE TABLE loaded AS SELECT generate_series(1, 100000) AS id");
    let dropped = commit(&server, "DROP TABLE loaded");
    flush(&server);
    let minimal = walscan(&format!("changes --xid {xid}")).arg(server.data_dir()).run();
    assert_incomplete(minimal, &["public.loaded", "wal_level = minimal"]);
    let extract = |table| walscan(&format!("extract --xid {dropped} --table {table}"));
    assert_incomplete(extract("loaded").arg(server.data_dir()).run(), &["wal_level = minimal"]);
    assert_incomplete(extract("scratch").arg(server.data_dir()).run(), &["is not logged"]);
}

#[test]
fn a_rewrite_may_compress_a_toasted_value_under_its_old_id() {
    let server = newest_shop("");
    let value = "string_agg(repeat(md5(n::text), 4), '') FROM generate_series(1, 900) n";
    server.sql(&format!(
        "CREATE TABLE t (n int, body text); ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
         INSERT INTO t SELECT 0, {value}; ALTER TABLE t ALTER body SET STORAGE EXTENDED"
    ));
    let (start, before) = (server.lsn(), contents(&server, "postgres"));
    server.each(&["UPDATE t SET n = 1", "VACUUM FULL t", "DELETE FROM t"]);
    let script = changes(&server, start, "--format undo --strict").run().exits(0);
    apply(&server, "postgres", &script);
    assert_same_text(&contents(&server, "postgres"), &before);
}

#[test]
fn a_server_that_was_just_promoted_has_its_own_history() {
    let primary = newest_shop("");
    let standby = primary.standby();
    primary.sql("UPDATE items SET name = 'many dirty pages make the next checkpoint slow'");
    standby.catch_up_with(&primary);
    standby.promote();
    let xid = commit(&standby, "UPDATE orders SET total = 0 WHERE id = 3");
    assert_eq!(standby.value("SELECT timeline_id FROM pg_control_checkpoint()"), "1");
    undo(xid).words("--strict").arg(standby.data_dir()).run().exits(0);
}
