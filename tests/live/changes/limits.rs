//! Histories that random ones do not reach, and what cannot be decoded.

use std::fs;

use super::changes;
use crate::support::{
    CREATE_OPAQUE_TYPE, Server, Witness, assert_same_text, for_each_major, majors, walscan,
};

#[test]
fn rare_histories_match_the_witness() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        server.sql(
            "CREATE TABLE t (id int PRIMARY KEY, body text); CREATE TABLE no_columns ();
             CREATE TYPE size AS ENUM ('small'); CREATE SCHEMA s; CREATE TABLE s.sized (size size);
             CREATE MATERIALIZED VIEW m AS SELECT id FROM t; CREATE UNIQUE INDEX ON m (id);
             CREATE TABLE catalog_like (id int) WITH (user_catalog_table);
             CREATE TABLE documents (doc jsonb); CREATE UNLOGGED TABLE unlogged AS SELECT 1 AS id",
        );
        let start = Witness::new(&server).advance();
        lose_an_insert_race(&server);
        server.each(&[
            "INSERT INTO no_columns DEFAULT VALUES; INSERT INTO catalog_like VALUES (1); DELETE FROM catalog_like",
            "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
            "REFRESH MATERIALIZED VIEW m",
            "INSERT INTO s.sized VALUES ('small')",
            "ALTER TYPE size RENAME VALUE 'small' TO 'tiny'; INSERT INTO s.sized VALUES ('tiny')",
            "ALTER SCHEMA s RENAME TO z; ALTER TYPE size RENAME TO bulk; INSERT INTO z.sized VALUES ('tiny')",
            "TRUNCATE unlogged; ALTER TABLE unlogged SET LOGGED; INSERT INTO unlogged VALUES (2)",
            "INSERT INTO documents SELECT (repeat('[', 3000) || repeat(']', 3000))::jsonb",
            "INSERT INTO t SELECT 10, string_agg(md5(n::text), '') FROM generate_series(1, 80000) n",
            "INSERT INTO t SELECT n, repeat('x', 150000) FROM generate_series(100, 200) n",
            "CLUSTER t USING t_pkey; UPDATE t SET id = 11 WHERE id = 10",
            "DO $$ BEGIN FOR n IN 1000..1300 LOOP
                 INSERT INTO t VALUES (-n);
                 BEGIN INSERT INTO t VALUES (n, (1 / (n % 3))::text); EXCEPTION WHEN OTHERS THEN END;
             END LOOP; END $$",
            "VACUUM FULL pg_class, pg_attribute, pg_type, pg_namespace",
            "BEGIN; INSERT INTO t VALUES (20); PREPARE TRANSACTION 'survivor'",
            "BEGIN; INSERT INTO t VALUES (21); CHECKPOINT",
        ]);
        server.crash();
        server.start();
        server.each(&["INSERT INTO t VALUES (22)", "COMMIT PREPARED 'survivor'"]);
        let expected = Witness::existing(&server).stream("");
        for jobs in ["1", "16"] {
            let found = changes(&server, start, "--format test-decoding --jobs").arg(jobs).run();
            assert_same_text(&found.exits(0).stdout, &expected);
        }
    });
}

/// An index's expression holds one session between its speculative insert and the check of it.
fn lose_an_insert_race(server: &Server) {
    server.sql(
        "CREATE FUNCTION pause(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN
             IF current_setting('application_name') = 'loser' THEN PERFORM pg_advisory_xact_lock(1); END IF;
             RETURN id;
         END $$;
         CREATE TABLE raced (id int, body text);
         CREATE INDEX ON raced (pause(id)); CREATE UNIQUE INDEX ON raced (id);
         INSERT INTO t VALUES (1); SELECT pg_advisory_lock(1)",
    );
    let mut loser = server.session();
    loser.sql("SET application_name = loser");
    let insert =
        "INSERT INTO raced SELECT 1, string_agg(md5(n::text), '') FROM generate_series(1, 200) n
                  ON CONFLICT (id) DO UPDATE SET id = 2";
    loser.send(insert).unwrap();
    server.wait_until("SELECT count(*) = 1 FROM pg_locks WHERE NOT granted");
    server.each(&["INSERT INTO raced VALUES (1, 'winner')", "SELECT pg_advisory_unlock(1)"]);
    loser.finish().unwrap();
}

#[test]
fn what_cannot_be_given_exactly_is_reported() {
    let server = Server::started(*majors().last().unwrap());
    server.sql(CREATE_OPAQUE_TYPE);
    server.sql("CREATE TABLE t (id int PRIMARY KEY, n int, query opaque)");
    let case = |sql, format, phrases: [&str; 2]| {
        let start = server.lsn();
        server.sql(sql);
        let outcome = changes(&server, start, "--format").arg(format).run().exits(3);
        assert!(
            outcome.stdout.contains(phrases[0]) && outcome.stderr.contains(phrases[1]),
            "{outcome}"
        );
    };
    case(
        "INSERT INTO t VALUES (1, 1, '1')",
        "test-decoding",
        ["query[opaque]:raw-bytes'\\x", "opaque"],
    );
    case("INSERT INTO t VALUES (2, 1, '1')", "json", [r#""type":"opaque","raw":"01"#, "raw bytes"]);
    case("INSERT INTO t VALUES (3, 1, '1')", "sql", ["\n-- INCOMPLETE", "no text for query"]);
    case("DELETE FROM t WHERE id = 1", "undo", ["VALUES (1, 1, <raw", "no text for query"]);
    case("TRUNCATE t", "undo", ["\n-- INCOMPLETE", "TRUNCATE on public.t"]);

    let start = server.lsn();
    server.each(&["BEGIN; INSERT INTO t VALUES (4, 1, '1'); ROLLBACK", "INSERT INTO t VALUES (5)"]);
    changes(&server, start, "").run().exits(0);
    changes(&server, start, "--table absent").run().refuses(&["absent"]);
    changes(&server, start, "--xid 3").run().exits(3);

    server.sql("CREATE DATABASE other");
    server.connect("other").unwrap().sql("CREATE TABLE t AS SELECT 1 AS id");
    changes(&server, start, "").run().refuses(&["--database"]);
}

#[test]
fn a_transaction_whose_start_is_gone_is_reported() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        server.sql("CREATE TABLE t (id int)");
        let mut early = server.session();
        early.sql("BEGIN; INSERT INTO t VALUES (1)");
        let last_lost = server.value("SELECT pg_walfile_name(pg_switch_wal())");
        server.sql("CHECKPOINT");
        let start = server.lsn();
        early.sql("INSERT INTO t VALUES (2); COMMIT");
        server.sql("INSERT INTO t VALUES (3)");
        server.stop();
        let whole = changes(&server, start, "").run().exits(0);
        assert_eq!(whole.stdout.matches("INSERT").count(), 3, "{whole}");

        for file in crate::support::files_in(&server.wal_dir()) {
            if file.file_name().unwrap() <= last_lost.as_str() {
                fs::remove_file(file).unwrap();
            }
        }
        let cut = changes(&server, start, "--format test-decoding").run().exits(3);
        assert_eq!(cut.stdout.matches("INSERT").count(), 2, "{cut}");
        assert!(cut.stderr.contains("may lack changes"), "{cut}");
    });
}

#[test]
fn a_user_catalog_table_is_not_taken_for_a_system_catalog() {
    let server = Server::started(*majors().last().unwrap());
    server.sql("CREATE TABLE settings (id int PRIMARY KEY) WITH (user_catalog_table)");
    server.each(&["VACUUM", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    let start = server.lsn();
    server.each(&["INSERT INTO settings VALUES (1)", "DELETE FROM settings"]);
    let name = server.value(&format!("SELECT pg_walfile_name('{start}')"));
    let segment = server.dir().join(&name);
    fs::copy(server.wal_dir().join(name), &segment).unwrap();

    let found = walscan(&format!("changes --format json --start {start}")).arg(segment).run();
    assert_eq!(found.exits(3).stdout.matches("\"undecoded\":").count(), 2);
}
