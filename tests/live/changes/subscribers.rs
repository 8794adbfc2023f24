//! Scripts for schemas where the obvious statement would fail, or change the wrong rows.

use super::{apply, changes, contents, copy_database};
use crate::support::{Server, assert_same_text, for_each_major};

/// Runs `work`, then the script for it on a copy from before, which `adapt` has altered.
fn check(major: u8, schema: &str, adapt: &str, work: &str, flags: &str) {
    let server = Server::started(major);
    server.sql(schema);
    copy_database(&server, "subscriber");
    server.connect("subscriber").unwrap().sql(adapt);
    server.sql("CHECKPOINT");
    let start = server.lsn();
    server.sql(work);
    apply(&server, "subscriber", &changes(&server, start, flags).run().exits(0));
    assert_same_text(&contents(&server, "subscriber"), &contents(&server, "postgres"));
}

#[test]
fn a_published_generated_column_is_copied() {
    let schema = "
        CREATE TABLE t (id int PRIMARY KEY, twice int GENERATED ALWAYS AS (id * 2) STORED);
        CREATE PUBLICATION p FOR TABLE t WITH (publish_generated_columns = stored)";
    let work = "INSERT INTO t VALUES (1), (2); UPDATE t SET id = 3 WHERE id = 2";
    check(18, schema, "ALTER TABLE t ALTER twice DROP EXPRESSION", work, "--publication p");
}

#[test]
fn a_roots_identity_column_gets_its_partitions_values() {
    let schema = "
        CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int) PARTITION BY RANGE (id);
        CREATE TABLE part PARTITION OF t DEFAULT;
        CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)";
    let work = "INSERT INTO t (v) VALUES (1), (1); UPDATE t SET v = 2; DELETE FROM t WHERE id = 1";
    for_each_major(|major| check(major, schema, "SELECT", work, "--publication p"));
}

#[test]
fn a_key_that_is_stricter_than_its_column_finds_one_row() {
    let schema = r#"
        CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
        CREATE TABLE t (name text COLLATE any_case NOT NULL);
        CREATE UNIQUE INDEX exact ON t (name COLLATE "C");
        ALTER TABLE t REPLICA IDENTITY USING INDEX exact;
        INSERT INTO t VALUES ('a'), ('A')"#;
    check(18, schema, "SELECT", r#"DELETE FROM t WHERE name COLLATE "C" = 'a'"#, "");
}
