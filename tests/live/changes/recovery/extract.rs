//! A wrong TRUNCATE or DROP, taken back with `extract`.

use std::fs;
use std::os::unix::fs::FileExt;

use super::super::{apply, copy_database};
use super::{REPLICA, archive, commit, copy_out, flush, forget_wal};
use crate::support::{Server, Walscan, assert_same_text, for_each_major, majors, walscan};

const ORDERS: &str = r#"
CREATE TYPE state AS ENUM ('new', 'paid');
CREATE TABLE orders (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    gone int,
    "the state" state NOT NULL DEFAULT 'new',
    twice int GENERATED ALWAYS AS (id * 2) STORED,
    note varchar(9000)
);
INSERT INTO orders (note) SELECT
    (SELECT string_agg(md5(n || '.' || i), E'\t,"\\\n') FROM generate_series(0, n % 3 * 100) i)
FROM generate_series(1, 300) n;
ALTER TABLE orders DROP gone, ADD total numeric(10, 2) DEFAULT 1.5"#;

fn extract(table: &str, xid: u32) -> Walscan {
    walscan(&format!("extract --table {table} --xid {xid}"))
}

fn newest(initdb_args: &[&str]) -> Server {
    let mut server = Server::new(*majors().last().unwrap(), initdb_args);
    server.configure(REPLICA);
    server.start();
    server
}

#[test]
fn a_dropped_table_comes_back_from_a_tar_with_its_tablespace() {
    for_each_major(|major| {
        let server = Server::started_with(major, REPLICA);
        let (space, tars) = (server.make_dir("space"), server.make_dir("tars"));
        server.sql(&format!("CREATE TABLESPACE space LOCATION '{}'", space.display()));
        server.sql(&format!("SET default_tablespace = space; {ORDERS}; RESET default_tablespace"));
        forget_wal(&server);
        server.run(
            "pg_basebackup",
            &["-Ft", "-z", "-Xnone", "-cfast", "-ND", tars.to_str().unwrap()],
        );
        server.each(&[
            r#"UPDATE orders SET "the state" = 'paid', total = NULL WHERE id % 2 = 0"#,
            "DELETE FROM orders WHERE id % 7 = 0",
            "ALTER TABLE orders RENAME TO sales",
            "CREATE TABLE kept AS TABLE sales",
        ]);
        let (copy, csv) =
            (copy_out(&server, "sales", ""), copy_out(&server, "sales", "CSV HEADER"));
        let json = server.column("SELECT to_json(sales) FROM sales");
        let xid = commit(&server, "DROP TABLE sales; CREATE TABLE sales ()");
        server.sql("CHECKPOINT");

        let wal = archive(&server);
        let run = |words: &str| {
            let command = extract("sales", xid).words(words).arg("--pgdata");
            command.arg(tars.join("base.tar.gz")).arg(&wal).run().exits(0)
        };
        assert_same_text(&run("").stdout, &copy);
        assert_same_text(&run("--format csv --header").stdout, &csv);
        let objects = json.iter().map(|row| serde_json::from_str(row).unwrap());
        assert!(run("--format json").json_lines() == objects.collect::<Vec<serde_json::Value>>());
        let columns = |table| {
            server.column(&format!(
                "SELECT attname || format_type(atttypid, atttypmod) FROM pg_attribute
                 WHERE attrelid = '{table}'::regclass AND attnum > 0 ORDER BY attnum"
            ))
        };
        for format in ["copy", "sql"] {
            server.sql("DROP TABLE sales");
            apply(&server, "postgres", &run(&format!("--create-table --format {format}")));
            assert_same_text(&copy_out(&server, "sales", ""), &copy_out(&server, "kept", ""));
            assert_eq!(columns("sales"), columns("kept"));
            assert!(server.try_sql("INSERT INTO sales TABLE kept").is_err());
        }

        let without_backup = extract("sales", xid).arg(server.data_dir()).run();
        assert!(without_backup.stderr.contains("base backup"), "{without_backup}");
        assert!(without_backup.status != 0 && without_backup.stdout.is_empty(), "{without_backup}");
    });
}

#[test]
fn a_table_that_was_made_within_the_wal_needs_no_backup() {
    let server = newest(&[]);
    server.each(&[ORDERS, "VACUUM FULL orders", "UPDATE orders SET total = id WHERE id < 50"]);
    let before = copy_out(&server, "orders", "");
    let time = server.value("SELECT clock_timestamp()");
    let xid = commit(&server, "TRUNCATE orders");
    let by_time = walscan("extract --table orders --time").arg(&time).arg(archive(&server));
    assert_same_text(&by_time.run().exits(0).stdout, &before);

    server.sql("CREATE TABLE \"Spare\" (LIKE orders INCLUDING ALL)");
    for (words, table) in [("--format sql", "orders"), ("--into \"Spare\"", "\"Spare\"")] {
        apply(
            &server,
            "postgres",
            &extract("orders", xid).words(words).arg(server.data_dir()).run().exits(0),
        );
        assert_same_text(&copy_out(&server, table, ""), &before);
    }
    extract("\"Spare\"", xid).arg(server.data_dir()).run().refuses(&["did not exist"]);
    extract("orders", xid + 1000).arg(server.data_dir()).run().refuses(&["has no commit"]);
}

#[test]
fn partitions_are_followed_by_their_columns_names() {
    let server = newest(&[]);
    server.sql(
        "CREATE TABLE log (id int, line text) PARTITION BY RANGE (id);
         CREATE TABLE low PARTITION OF log FOR VALUES FROM (0) TO (100) PARTITION BY HASH (id);
         CREATE TABLE low_all PARTITION OF low FOR VALUES WITH (MODULUS 1, REMAINDER 0);
         CREATE TABLE high (line text, id int);
         ALTER TABLE log ATTACH PARTITION high DEFAULT;
         INSERT INTO log SELECT n, 'line ' || n FROM generate_series(1, 200) n",
    );
    forget_wal(&server);
    let backup = server.base_backup(&["--wal-method=none"]);
    server.sql("UPDATE log SET id = id + 500 WHERE id % 10 = 0");
    let [before, low] = ["(TABLE log)", "low_all"].map(|rows| copy_out(&server, rows, ""));
    let xid = commit(&server, "ALTER TABLE log DETACH PARTITION high; TRUNCATE log");
    let found = extract("log", xid).arg("--pgdata").arg(backup.data_dir()).arg(archive(&server));
    assert_same_text(&found.run().exits(0).stdout, &before);
    let part = extract("log", xid).words("--exclude-table hi* --pgdata").arg(backup.data_dir());
    assert_same_text(&part.arg(archive(&server)).run().exits(0).stdout, &low);
}

#[test]
fn a_running_server_gives_the_past_while_it_has_the_file() {
    for_each_major(|major| {
        let server = Server::started_with(major, REPLICA);
        server.sql("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t SELECT generate_series(1, 5000)");
        // A row that one transaction locks while another updates it gets a multixact as its xmax.
        let (mut locker, mut open) = (server.session(), server.session());
        locker.sql("BEGIN; SELECT FROM t WHERE id < 9 FOR KEY SHARE");
        server.sql(
            "UPDATE t SET n = 1 WHERE id = 1; BEGIN; UPDATE t SET n = 2 WHERE id = 2; ROLLBACK",
        );
        locker.sql("COMMIT");
        forget_wal(&server);
        locker.sql("BEGIN; SELECT FROM t WHERE id < 9 FOR KEY SHARE");
        server.sql("UPDATE t SET n = 3 WHERE id = 3");
        open.sql(
            "BEGIN; UPDATE t SET n = 4 WHERE id = 4; DELETE FROM t WHERE id BETWEEN 1000 AND 2000",
        );
        server.each(&["CHECKPOINT", "UPDATE t SET n = 5 WHERE id = 5"]);
        let before = copy_out(&server, "t", "");
        let xid = commit(&server, "DELETE FROM t WHERE id > 3000");
        [locker, open].into_iter().for_each(|mut session| drop(session.sql("COMMIT")));
        server.each(&[
            "CHECKPOINT",
            "VACUUM FREEZE t",
            "INSERT INTO t VALUES (1500)",
            "CHECKPOINT",
        ]);
        assert_same_text(&extract("t", xid).arg(server.data_dir()).run().exits(0).stdout, &before);
    });
}

#[test]
fn a_page_that_fails_its_checksum_is_named() {
    let server = newest(&["--data-checksums"]);
    server.sql(ORDERS);
    forget_wal(&server);
    let backup = server.base_backup(&["--wal-method=none"]);
    let file = server.value("SELECT pg_relation_filepath('orders')");
    let xid = commit(&server, "TRUNCATE orders");
    let damaged = fs::File::options().write(true).open(backup.data_dir().join(&file)).unwrap();
    damaged.write_all_at(b"damage", 2 * 8192 - 20).unwrap();
    let found = extract("orders", xid).arg("--pgdata").arg(backup.data_dir()).arg(archive(&server));
    found.run().refuses(&[&file, "block 1", "checksum"]);
}

#[test]
fn a_table_may_have_several_files() {
    let server = newest(&[]);
    // Each row takes a page.
    server.sql(
        "CREATE TABLE wide (id int, filler char(500)) WITH (fillfactor = 10);
         INSERT INTO wide SELECT n, '' FROM generate_series(1, 131200) n",
    );
    let second = server.value("SELECT pg_relation_filepath('wide') || '.1'");
    forget_wal(&server);
    assert!(server.data_dir().join(second).exists());
    let xid = commit(&server, "DELETE FROM wide WHERE ctid = '(131100,1)'");
    flush(&server);
    let found = extract("wide", xid).arg(server.data_dir()).run().exits(0).stdout;
    let ids = found.lines().map(|line| line.split('\t').next().unwrap().parse::<u32>().unwrap());
    assert!(ids.eq(1..=131_200));
}

#[test]
fn a_database_that_was_copied_has_its_templates_rows() {
    for_each_major(|major| {
        let mut server = Server::started_with(major, REPLICA);
        server.sql("CREATE TABLE t AS SELECT generate_series(1, 1000) AS id");
        copy_database(&server, "copied");
        server.use_database("copied");
        let (before, xid) =
            (copy_out(&server, "t", ""), commit(&server, "DELETE FROM t WHERE id = 1"));
        let found = extract("t", xid).words("--database copied").arg(server.data_dir()).run();
        assert_same_text(&found.exits(0).stdout, &before);
    });
}

#[test]
fn a_backup_that_has_run_as_a_server_is_refused() {
    let server = newest(&[]);
    server.sql(ORDERS);
    let mut clone = server.base_backup(&["--wal-method=fetch"]);
    clone.start();
    clone.sql("UPDATE orders SET note = 'only in the clone' WHERE id = 1");
    clone.stop();
    server.each(&[
        "UPDATE orders SET total = 2",
        "CREATE TABLE more AS SELECT generate_series(1, 99999)",
    ]);
    let xid = commit(&server, "TRUNCATE orders");
    let found = extract("orders", xid).arg("--pgdata").arg(clone.data_dir()).arg(archive(&server));
    found.run().refuses(&["started as a server of its own"]);
}
