//! Choosing changes by publication and by origin, against the server's own filters.

use std::collections::HashMap;

use super::changes;
use crate::support::{Server, Witness, assert_same_text, for_each_major};

/// What pgoutput sends for each row: the action, the table and, for an insert, the column count.
fn published(server: &Server, publications: &str) -> Vec<String> {
    let messages = server.column(&format!(
        "SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes('subscriber', NULL, NULL,
         'proto_version', '1', 'publication_names', '{publications}')"
    ));
    let names: HashMap<_, _> = server
        .sql("SELECT lpad(to_hex(oid::int8), 8, '0'), relname FROM pg_class")
        .into_iter()
        .map(|row| (hex::decode(row[0].as_ref().unwrap()).unwrap(), row[1].clone().unwrap()))
        .collect();
    let mut rows = Vec::new();
    for message in messages.iter().map(|message| hex::decode(message).unwrap()) {
        match message[0] {
            b'I' => rows.push(format!("I {} {}", names[&message[1..5]], message[7])),
            b'U' | b'D' => {
                rows.push(format!("{} {}", char::from(message[0]), names[&message[1..5]]))
            }
            b'T' => rows.extend(message[6..].chunks(4).map(|oid| format!("T {}", names[oid]))),
            _ => {}
        }
    }
    rows
}

const TABLES: &str = "
CREATE SCHEMA s;
CREATE TABLE a (id int PRIMARY KEY, x int, y int);
CREATE TABLE b (LIKE a INCLUDING ALL);
CREATE TABLE s.c (LIKE a INCLUDING ALL);
CREATE TABLE computed (LIKE a INCLUDING ALL, twice int GENERATED ALWAYS AS (id * 2) STORED);
CREATE TABLE root (LIKE a INCLUDING ALL) PARTITION BY LIST (id);
CREATE TABLE middle PARTITION OF root DEFAULT PARTITION BY LIST (id);
CREATE TABLE leaf PARTITION OF middle DEFAULT;
CREATE PUBLICATION everything FOR ALL TABLES;
CREATE PUBLICATION everything_by_root FOR ALL TABLES WITH (publish_via_partition_root);
CREATE PUBLICATION changing FOR TABLE a;
CREATE PUBLICATION inserts FOR TABLE a, b WITH (publish = 'insert');
CREATE PUBLICATION leaves FOR TABLE root;
CREATE PUBLICATION by_middle FOR TABLE middle WITH (publish_via_partition_root);
CREATE PUBLICATION by_root FOR TABLE root, leaf WITH (publish_via_partition_root);
";

const SINCE_15: &str = "
CREATE PUBLICATION by_schema FOR TABLES IN SCHEMA s;
CREATE PUBLICATION columns FOR TABLE a (id, y), root (id) WITH (publish_via_partition_root);
CREATE PUBLICATION filtered FOR TABLE a WHERE (id > 5);
";

const SWAP_NAMES: &str = "
ALTER PUBLICATION inserts RENAME TO retired;
CREATE PUBLICATION inserts FOR TABLE b WITH (publish = 'insert, delete');
";

#[test]
fn a_publication_chooses_what_pgoutput_sends() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.each(&[TABLES, if major >= 15 { SINCE_15 } else { "" }]);
        server.sql("SELECT pg_create_logical_replication_slot('subscriber', 'pgoutput')");
        let start = server.lsn();
        for between in ["ALTER PUBLICATION changing SET TABLE b", SWAP_NAMES, "TRUNCATE leaf"] {
            for table in ["a", "b", "s.c", "computed", "root"] {
                server.sql(&format!(
                    "INSERT INTO {table} VALUES (1, 2, 3); UPDATE {table} SET y = 4;
                     DELETE FROM {table}; TRUNCATE {table}"
                ));
            }
            server.sql(between);
        }
        let mut choices = vec!["everything", "everything_by_root", "changing", "inserts", "leaves"];
        choices.extend(["by_middle", "by_root", "inserts,changing"]);
        if major >= 15 {
            choices.extend([
                "by_schema",
                "columns",
                "by_middle,by_root",
                "filtered",
                "filtered,inserts,everything",
            ]);
        }
        for choice in choices {
            let options = format!("--format json --publication {choice}");
            let lines = changes(&server, start, &options).run().exits(0).json_lines();
            let found = lines.iter().filter_map(|line| {
                let row = format!("{} {}", line["action"].as_str()?, line["table"].as_str()?);
                let columns = line["columns"].as_array().filter(|_| line["action"] == "I");
                Some(columns.map_or(row.clone(), |columns| format!("{row} {}", columns.len())))
            });
            assert_eq!(found.collect::<Vec<_>>(), published(&server, choice), "{choice}");
        }
    });
}

#[test]
fn origin_none_leaves_out_what_was_replicated() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql("CREATE TABLE t (id int); SELECT pg_replication_origin_create('upstream')");
        let witness = Witness::new(&server);
        let start = witness.advance();
        server.each(&[
            "INSERT INTO t VALUES (1)",
            "SELECT pg_replication_origin_session_setup('upstream')",
            "INSERT INTO t VALUES (2); TRUNCATE t; SELECT pg_logical_emit_message(false, 'a', 'b')",
            "SELECT pg_replication_origin_session_reset()",
            "INSERT INTO t VALUES (3)",
        ]);
        for (origin, options) in [("any", ""), ("none", ", 'only-local', 'on'")] {
            let expected = witness.stream(options);
            let found =
                changes(&server, start, "--format test-decoding --origin").arg(origin).run();
            assert_same_text(&found.exits(0).stdout, &expected);
        }
    });
}

#[test]
fn a_databases_name_covers_every_one_that_bore_it() {
    let server = Server::started(17);
    let start = server.lsn();
    for (id, database) in [(1, "shop"), (2, "other"), (3, "next")] {
        server.sql(&format!("CREATE DATABASE {database}"));
        server.connect(database).unwrap().sql(&format!("CREATE TABLE t AS SELECT {id} AS id"));
    }
    server.each(&[
        "DROP DATABASE shop WITH (FORCE)",
        "ALTER DATABASE next RENAME TO shop",
        "CHECKPOINT",
    ]);
    let lines =
        changes(&server, start, "--format json --database shop").run().exits(0).json_lines();
    let ids: Vec<_> =
        lines.iter().filter_map(|line| line["columns"][0]["value"].as_u64()).collect();
    assert_eq!(ids, [1, 3]);
}

#[test]
fn a_table_may_be_chosen_by_a_name_from_after_the_range() {
    let server = Server::started(17);
    server.sql("CREATE TABLE t (id int)");
    let (backup, start) = (server.base_backup(&["--wal-method=none"]), server.lsn());
    server.sql("INSERT INTO t VALUES (1)");
    let end = server.lsn();
    server.sql("INSERT INTO t VALUES (2); ALTER TABLE t RENAME TO renamed");
    for name in ["t", "renamed"] {
        let words = format!("--format test-decoding --end {end} --table {name} --pgdata");
        let stream = changes(&server, start, &words).arg(backup.data_dir()).run().exits(0).stdout;
        assert_eq!(
            stream.lines().filter(|line| line.starts_with("table")).collect::<Vec<_>>(),
            ["table public.t: INSERT: id[integer]:1"]
        );
    }
}
