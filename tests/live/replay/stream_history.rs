//! A history with each thing that changes what an output plugin sends.

use walscan::Lsn;

use crate::support::Server;

const TABLES: &str = "
CREATE SCHEMA s;
CREATE TYPE mood AS ENUM ('calm', 'tense');
CREATE DOMAIN s.positive AS int CHECK (VALUE > 0);
CREATE TABLE a (id int PRIMARY KEY, x int, y text);
CREATE TABLE s.c (LIKE a INCLUDING ALL);
CREATE TABLE whole (id int, x int, y text);
ALTER TABLE whole REPLICA IDENTITY FULL, ALTER y SET STORAGE EXTERNAL;
CREATE TABLE indexed (id int NOT NULL, x int, y text);
CREATE UNIQUE INDEX by_id ON indexed (id) INCLUDE (x);
ALTER TABLE indexed REPLICA IDENTITY USING INDEX by_id, ALTER y SET STORAGE EXTERNAL;
CREATE TABLE computed (LIKE a INCLUDING ALL, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE typed (
    id s.positive PRIMARY KEY, m mood, ms mood[], at timestamptz, day date, span interval,
    ratio float8, raw bytea, price numeric(8, 2), code varchar(5), named regclass
);
CREATE TABLE root (LIKE a INCLUDING ALL) PARTITION BY LIST (id);
CREATE TABLE middle PARTITION OF root DEFAULT PARTITION BY LIST (id);
CREATE TABLE leaf PARTITION OF middle DEFAULT;
CREATE TABLE shuffled (gone int, y text, x int, id int PRIMARY KEY);
ALTER TABLE shuffled DROP gone, REPLICA IDENTITY FULL;
ALTER TABLE root ATTACH PARTITION shuffled FOR VALUES IN (2);
CREATE UNLOGGED TABLE scratch (id int);
CREATE MATERIALIZED VIEW summary AS SELECT id FROM a;
CREATE UNIQUE INDEX ON summary (id);
SELECT pg_replication_origin_create('upstream');
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE PUBLICATION by_root FOR ALL TABLES WITH (publish_via_partition_root);
CREATE PUBLICATION changing FOR TABLE a;
CREATE PUBLICATION inserts FOR TABLE whole, root WITH (publish = 'insert');
CREATE PUBLICATION by_middle FOR TABLE middle WITH (publish_via_partition_root);
";

const SINCE_15: &str = "
CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA s;
CREATE PUBLICATION columns FOR TABLE a (id, y), root (id, y), computed (id, x, y)
    WITH (publish_via_partition_root, publish = 'insert, truncate');
CREATE PUBLICATION filtered FOR TABLE a WHERE (id > 1), whole WHERE (x < 5), root WHERE (id <> 2)
    WITH (publish_via_partition_root);
";

const SINCE_18: &str = "
CREATE PUBLICATION generated FOR TABLE computed WITH (publish_generated_columns = stored);
CREATE PUBLICATION listed FOR TABLE computed (id, twice);
ALTER TABLE computed ADD next int GENERATED ALWAYS AS (id + 1) VIRTUAL;
";

/// Each is followed by changes to every table.
const EVENTS: &[&str] = &[
    "ANALYZE a",
    "VACUUM a, whole",
    "GRANT SELECT ON indexed TO PUBLIC",
    "ALTER PUBLICATION changing ADD TABLE indexed",
    "ALTER PUBLICATION inserts SET (publish = 'insert, truncate')",
    "ALTER TABLE a ADD z int DEFAULT 7",
    "ALTER TABLE s.c ALTER x TYPE bigint",
    "ALTER SCHEMA s RENAME TO t; ALTER SCHEMA t RENAME TO s",
    "VACUUM FULL whole",
    "VACUUM FULL pg_namespace",
    "TRUNCATE root, a RESTART IDENTITY CASCADE",
    "TRUNCATE leaf",
    "BEGIN; INSERT INTO a VALUES (8); ALTER TABLE a DROP z; INSERT INTO a VALUES (9); COMMIT",
    "BEGIN; SAVEPOINT s; ALTER TABLE a ADD never int; ROLLBACK TO s; INSERT INTO a VALUES (10); COMMIT",
];

/// Transactions that send little or nothing, and the rarer messages.
const ODDITIES: &[&str] = &[
    "SELECT txid_current()",
    "SELECT FROM a FOR UPDATE",
    "BEGIN; SELECT FROM a FOR UPDATE; INSERT INTO a VALUES (20); COMMIT",
    "BEGIN; SAVEPOINT s; INSERT INTO a VALUES (21); ROLLBACK TO s; COMMIT",
    "BEGIN; SELECT FROM a FOR UPDATE; SAVEPOINT s; INSERT INTO a VALUES (22); ROLLBACK TO s; COMMIT",
    "BEGIN; SAVEPOINT s; SAVEPOINT t; INSERT INTO a VALUES (23); COMMIT",
    "BEGIN; INSERT INTO a VALUES (24); ROLLBACK",
    "INSERT INTO a VALUES (20), (25) ON CONFLICT (id) DO UPDATE SET x = 0",
    "INSERT INTO scratch VALUES (1)",
    "CREATE TEMP TABLE passing (id int) ON COMMIT DROP; INSERT INTO passing VALUES (1)",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY summary",
    "REFRESH MATERIALIZED VIEW summary",
    "BEGIN; INSERT INTO a VALUES (26); PREPARE TRANSACTION 'p'",
    "SELECT pg_logical_emit_message(false, 'alone', '\\x00ff'::bytea)",
    "COMMIT PREPARED 'p'",
    "SELECT pg_logical_emit_message(true, 'é', 'only')",
    "SELECT pg_logical_emit_message(true, 'first', ''); INSERT INTO a VALUES (27)",
    "INSERT INTO typed VALUES (1, 'calm', '{tense}', '2026-03-02 15:23:04.5+01', '2026-03-02',
        '1 year -3 days 04:05', 0.1 + 0.2::float8, '\\x00415c', 3.5, 'é', 'a')",
    "ALTER TYPE mood RENAME TO temper",
    "UPDATE typed SET id = 2",
    "SELECT pg_replication_origin_session_setup('upstream')",
    "INSERT INTO a VALUES (30)",
    "SELECT pg_replication_origin_xact_setup('1/2345', '2020-01-01'); INSERT INTO a VALUES (31)",
    "CREATE TABLE replicated (id int)",
    "SELECT pg_replication_origin_session_reset()",
];

/// Makes the tables, and returns the lists of publications that are worth reading.
pub(super) fn publications(server: &Server) -> Vec<&'static str> {
    server.sql(TABLES);
    let mut lists = vec!["everything", "by_root", "changing, inserts", "by_middle"];
    if server.major() >= 15 {
        server.sql(SINCE_15);
        lists.extend(["by_schema, columns", "filtered, inserts"]);
    }
    if server.major() >= 18 {
        server.sql(SINCE_18);
        lists.extend(["generated", "listed"]);
    }
    lists
}

fn change_every_table(server: &Server) {
    let statements = ["a", "s.c", "whole", "indexed", "computed", "root"].map(|table| {
        format!(
            "INSERT INTO {table} (id, x, y) VALUES (1, 2, 'é'), (2, NULL, repeat('long', 700));
             UPDATE {table} SET x = 6 WHERE id = 1; UPDATE {table} SET x = 3 WHERE id = 2;
             UPDATE {table} SET id = 3 WHERE id = 1; DELETE FROM {table} WHERE id < 4;"
        )
    });
    server.sql(&statements.concat());
}

/// Returns a position at which a transaction is open, for the consumers to start from.
pub(super) fn named_history(server: &Server) -> Lsn {
    let mut long = server.session();
    long.sql("BEGIN; INSERT INTO typed (id) VALUES (100)");
    change_every_table(server);
    let from = server.lsn();
    for event in EVENTS {
        server.sql(event);
        change_every_table(server);
        long.sql("UPDATE typed SET id = id + 1");
    }
    long.sql("DELETE FROM typed; COMMIT");
    server.each(ODDITIES);
    let mut elsewhere = server.connect("template1").unwrap();
    elsewhere.sql(
        "CREATE TABLE elsewhere AS SELECT 1; SELECT pg_logical_emit_message(false, 'other', '')",
    );
    // Neither of these is always sent, and both are open across DDL.
    elsewhere.sql("BEGIN; INSERT INTO elsewhere VALUES (2)");
    long.sql("SELECT pg_replication_origin_session_setup('upstream')");
    long.sql("BEGIN; INSERT INTO typed (id) VALUES (200)");
    server.sql("ALTER TABLE a ADD last int");
    for session in [&mut elsewhere, &mut long] {
        change_every_table(server);
        session.sql("COMMIT");
    }
    change_every_table(server);
    from
}
