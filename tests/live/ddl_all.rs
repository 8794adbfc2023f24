//! `ddl --all`: each statement that a server ran comes back as its lines, and no others.

use serde_json::Value;

use crate::support::{Server, for_each_major, walscan};

/// A line's operation, object, detail and table, joined by spaces.
const CASES: &[(&str, &[&str])] = &[
    ("CREATE ROLE clerk", &["CREATE ROLE clerk"]),
    ("GRANT pg_monitor TO clerk", &["GRANT pg_monitor TO clerk"]),
    ("REVOKE pg_monitor FROM clerk", &["REVOKE pg_monitor FROM clerk"]),
    ("CREATE SCHEMA s", &["CREATE SCHEMA s"]),
    ("GRANT USAGE ON SCHEMA s TO clerk", &["ALTER SCHEMA s (definition, owner or privileges)"]),
    (
        "CREATE TABLE t (id int PRIMARY KEY, v text)",
        &["CREATE TABLE public.t", "CREATE INDEX public.t_pkey public.t"],
    ),
    ("CREATE TABLE u (id int REFERENCES t)", &["CREATE TABLE public.u"]),
    ("REVOKE DELETE ON u FROM postgres", &["REVOKE public.u"]),
    ("GRANT SELECT, UPDATE ON t TO clerk", &["GRANT public.t"]),
    ("REVOKE UPDATE ON t FROM clerk", &["REVOKE public.t"]),
    ("GRANT INSERT (v) ON t TO clerk", &["GRANT on column v public.t"]),
    ("REVOKE INSERT (v) ON t FROM clerk", &["REVOKE on column v public.t"]),
    ("CREATE INDEX i ON t (v)", &["CREATE INDEX public.i public.t"]),
    ("ALTER INDEX i RENAME TO j", &["ALTER INDEX public.i RENAME TO j public.t"]),
    ("ALTER INDEX j SET (fillfactor = 50)", &["ALTER INDEX public.j SET (options) public.t"]),
    ("REINDEX INDEX j", &["REINDEX public.j public.t"]),
    ("DROP INDEX j", &["DROP INDEX public.j public.t"]),
    ("CREATE SEQUENCE q", &["CREATE SEQUENCE public.q"]),
    ("GRANT USAGE ON q TO clerk", &["GRANT public.q"]),
    ("ALTER SEQUENCE q RESTART", &["ALTER SEQUENCE (restart or options) public.q"]),
    ("CREATE VIEW v AS SELECT 1 AS n", &["CREATE VIEW public.v"]),
    ("CREATE OR REPLACE VIEW v AS SELECT 2 AS n", &["CREATE OR REPLACE VIEW public.v"]),
    ("ALTER VIEW v SET SCHEMA s", &["ALTER VIEW SET SCHEMA s public.v"]),
    ("DROP VIEW s.v", &["DROP VIEW s.v"]),
    ("CREATE MATERIALIZED VIEW m AS TABLE t", &["CREATE MATERIALIZED VIEW public.m"]),
    ("CREATE UNIQUE INDEX k ON m (id)", &["CREATE INDEX public.k public.m"]),
    ("GRANT SELECT ON m TO clerk", &["GRANT public.m"]),
    ("GRANT SELECT ON m TO clerk", &[]),
    ("REFRESH MATERIALIZED VIEW m", &["REFRESH MATERIALIZED VIEW public.m"]),
    (
        "REFRESH MATERIALIZED VIEW CONCURRENTLY m",
        &["REFRESH MATERIALIZED VIEW CONCURRENTLY public.m"],
    ),
    ("DROP MATERIALIZED VIEW m", &["DROP MATERIALIZED VIEW public.m"]),
    ("CREATE TYPE e AS ENUM ('a')", &["CREATE TYPE public.e"]),
    ("ALTER TYPE e ADD VALUE 'it''s'", &["ALTER TYPE public.e ADD VALUE 'it''s'"]),
    ("ALTER TYPE e RENAME VALUE 'a' TO 'b'", &["ALTER TYPE public.e RENAME VALUE 'a' TO 'b'"]),
    ("ALTER TYPE e RENAME TO f", &["ALTER TYPE public.e RENAME TO f"]),
    ("DROP TYPE f", &["DROP TYPE public.f"]),
    ("CREATE TYPE c AS (a int)", &["CREATE TYPE public.c"]),
    ("ALTER TYPE c ADD ATTRIBUTE b text", &["ALTER TYPE public.c ADD ATTRIBUTE b"]),
    ("ALTER TYPE c DROP ATTRIBUTE a", &["ALTER TYPE public.c DROP ATTRIBUTE a"]),
    ("CREATE DOMAIN d AS int CHECK (VALUE > 0)", &["CREATE DOMAIN public.d"]),
    ("ALTER DOMAIN d DROP CONSTRAINT d_check", &["ALTER DOMAIN DROP CONSTRAINT d_check"]),
    (
        "CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN END'",
        &["CREATE FUNCTION public.g"],
    ),
    ("CREATE TRIGGER h AFTER INSERT ON t EXECUTE FUNCTION g()", &["CREATE TRIGGER h public.t"]),
    ("ALTER TABLE t DISABLE TRIGGER h", &["ALTER TABLE DISABLE TRIGGER h public.t"]),
    (
        "CREATE PUBLICATION p FOR TABLE t",
        &["CREATE PUBLICATION p", "ALTER PUBLICATION p ADD TABLE public.t"],
    ),
    (
        "ALTER PUBLICATION p SET (publish = 'insert, delete')",
        &["ALTER PUBLICATION p SET (publish = 'insert, delete')"],
    ),
    (
        "ALTER PUBLICATION p SET TABLE u",
        &["ALTER PUBLICATION p DROP TABLE public.t", "ALTER PUBLICATION p ADD TABLE public.u"],
    ),
    ("DROP TABLE u", &["DROP public.u"]),
    ("ALTER TABLE t OWNER TO clerk", &["ALTER TABLE OWNER TO role 16384 public.t"]),
    ("TRUNCATE t", &["TRUNCATE public.t"]),
    ("DROP PUBLICATION p", &["DROP PUBLICATION p"]),
    ("CREATE TEMPORARY TABLE scratch (id serial PRIMARY KEY, v text)", &[]),
    ("BEGIN; CREATE TABLE never (); ROLLBACK", &[]),
    ("ANALYZE t", &[]),
    ("CREATE DATABASE other", &["CREATE DATABASE other"]),
    ("VACUUM FULL pg_depend", &["VACUUM FULL pg_catalog.pg_depend"]),
];

fn words(line: &Value) -> String {
    let parts = ["operation", "object", "detail", "relation"].map(|key| line[key].as_str());
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn each_statement_has_its_lines() {
    for_each_major(|major| {
        let server = Server::started_with(major, "wal_level = replica");
        let mut starts = vec![server.lsn()];
        for (statement, _) in CASES {
            server.sql(statement);
            starts.push(server.lsn());
        }
        let ddl = |flags: &str, path| {
            walscan(&format!("ddl --format json --start {} {flags}", starts[0]))
                .arg(path)
                .run()
                .exits(0)
                .json_lines()
        };
        let lines = ddl("--all", server.data_dir());
        let mut wrong = Vec::new();
        for ((statement, expected), range) in CASES.iter().zip(starts.windows(2)) {
            let lsn = |line: &Value| line["lsn"].as_str().unwrap().parse::<walscan::Lsn>().unwrap();
            let own = lines.iter().filter(|line| (range[0]..range[1]).contains(&lsn(line)));
            let found: Vec<_> = own.map(words).collect();
            wrong.extend((found != *expected).then_some((statement, found)));
        }
        assert!(wrong.is_empty(), "{wrong:#?}");

        let of_publication = ddl("--all --publication p", server.data_dir());
        let has = |text: &str| of_publication.iter().any(|line| words(line) == text);
        assert!(
            has("DROP PUBLICATION p") && has("TRUNCATE public.t") && !has("CREATE TYPE public.e")
        );

        // Without its pg_class row, the catalog is known by its OID.
        let alone = server.make_dir("alone").join("wal");
        crate::support::copy_tree(&server.wal_dir(), &alone);
        let last =
            walscan(&format!("ddl --format json --start {}", starts[CASES.len() - 1])).arg(alone);
        assert_eq!(words(&last.run().exits(0).json()), "VACUUM FULL pg_catalog.pg_depend");
    });
}
