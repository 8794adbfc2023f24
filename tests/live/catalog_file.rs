//! Catalog files from psql and from `catalog export`, against the server that they describe.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Server, for_each_major, stdout_of, walscan};

/// Something for every kind of row, and names that are awkward in JSON, CSV or another encoding.
const SCHEMA: &str = r#"
    CREATE SCHEMA "café";
    CREATE TYPE mood AS ENUM ('sad', '{"a\b", |}', 'größer');
    CREATE TYPE span AS RANGE (subtype = float8);
    CREATE TABLE orders (id int, mood mood DEFAULT 'sad', gone int, note varchar(9) CHECK (note <> ''),
                         PRIMARY KEY (id) INCLUDE (note));
    ALTER TABLE orders DROP gone;
    CREATE INDEX ON orders ((id + 1), mood);
    CREATE TABLE "café".parts (id int PRIMARY KEY) PARTITION BY LIST (id);
    CREATE TABLE "part
one" PARTITION OF "café".parts FOR VALUES IN (1);
    CREATE VIEW recent AS SELECT id FROM orders;
    CREATE FUNCTION pass() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NEW; END';
    CREATE TRIGGER pass BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION pass();
    CREATE PUBLICATION feed FOR TABLE orders;
    CREATE ROLE reader LOGIN;
"#;

fn from_psql(server: &Server, name: &str, options: &[&str]) -> PathBuf {
    let (query, path) = (server.dir().join("query.sql"), server.dir().join(name));
    fs::write(&query, walscan("catalog sql").run().exits(0).stdout).unwrap();
    let mut psql = server.command("psql");
    psql.args(["-X", "--set=ON_ERROR_STOP=1"]).args(options).arg("--file").arg(query);
    psql.env("PGOPTIONS", "-c default_transaction_read_only=on").env("PGCLIENTENCODING", "LATIN1");
    fs::write(&path, stdout_of(&mut psql)).unwrap();
    path
}

fn exported(server: &Server, name: &str) -> PathBuf {
    let path = server.dir().join(name);
    walscan("catalog export --database postgres --output")
        .arg(&path)
        .arg(server.data_dir())
        .run()
        .exits(0);
    path
}

/// The rows, with every name as a string.
fn rows(path: &Path) -> BTreeSet<String> {
    let normalize = |line: &str| {
        let mut stored: Value = serde_json::from_str(line).unwrap();
        let fields = stored["row"].as_object_mut().unwrap().values_mut().next().unwrap();
        for key in ["name", "label"] {
            if let Ok(bytes) = serde_json::from_value(fields.get(key).cloned().unwrap_or_default())
            {
                fields[key] = String::from_utf8(bytes).unwrap().into();
            }
        }
        // The server gives a subtransaction's id, and export that of its top-level transaction.
        stored["xmax"] = stored["xmax"].is_number().into();
        stored.to_string()
    };
    fs::read_to_string(path).unwrap().lines().skip(1).map(normalize).collect()
}

/// Each operation in the server's WAL since `start`, as `operation table`.
fn history(server: &Server, catalog: &Path, options: &str) -> Vec<String> {
    let wal = tempfile::tempdir().unwrap();
    for file in crate::support::files_in(&server.wal_dir()) {
        fs::copy(&file, wal.path().join(file.file_name().unwrap())).unwrap();
    }
    let ddl = walscan("ddl --format json").words(options).arg("--catalog").arg(catalog);
    let lines = ddl.arg(wal.path()).run().exits(0).json_lines();
    let text = |line: &Value, key| line[key].as_str().unwrap_or("?").to_owned();
    lines
        .iter()
        .map(|line| format!("{} {}", text(line, "operation"), text(line, "relation")))
        .collect()
}

#[test]
fn a_database_whose_files_are_not_yet_written_is_read_from_the_wal() {
    for_each_major(|major| {
        let mut server = Server::started(major);
        server.sql("CREATE DATABASE fresh");
        server.use_database("fresh");
        server.sql("CREATE TABLE notes (about regclass)");
        let start = server.lsn();
        server.sql("INSERT INTO notes VALUES ('notes')");
        let changes = walscan(&format!("changes --strict --format test-decoding --start {start}"));
        let output = changes.arg(server.data_dir()).run().exits(0).stdout;
        assert!(output.contains("about[regclass]:'notes'"), "{output}");
    });
}

#[test]
fn the_query_and_export_give_the_same_rows() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.sql(SCHEMA);
        if major >= 15 {
            server.sql(
                r#"CREATE PUBLICATION part FOR TABLE orders (id) WHERE (id > 1);
                          CREATE PUBLICATION whole FOR TABLES IN SCHEMA "café""#,
            );
        }
        server.each(&["VACUUM FULL pg_class", "VACUUM FULL pg_namespace", "CHECKPOINT"]);
        server.sql("ALTER TABLE orders RENAME note TO remark");
        let mut open = server.session();
        open.sql("BEGIN; SAVEPOINT inner_work; ALTER VIEW recent RENAME TO latest");
        server.sql("BEGIN; ALTER TYPE mood RENAME TO temper; ROLLBACK; CREATE TABLE flushed ()");

        let queried = rows(&from_psql(&server, "queried", &["-qAt"]));
        let unprivileged = rows(&from_psql(&server, "reader", &["-qAt", "--username=reader"]));
        let no_roles = queried.iter().filter(|row| !row.contains(r#"{"role":{"#));
        assert!(no_roles.eq(&unprivileged) && unprivileged.len() < queried.len());
        let exported = rows(&exported(&server, "exported"));
        let differing: Vec<_> = queried.symmetric_difference(&exported).take(6).collect();
        assert!(differing.is_empty(), "{differing:#?}");
        let classes = queried.iter().filter(|row| row.contains(r#""class":"#)).count();
        assert_eq!(classes.to_string(), server.value("SELECT count(*) FROM pg_class"));
        assert!(
            queried.iter().any(|row| row.contains(r#""recent""#) && row.contains(r#""xmax":true"#))
        );
    });
}

#[test]
fn a_file_names_tables_on_either_side_of_its_lsn() {
    for_each_major(|major| {
        let server = Server::started(major);
        server.each(&["CREATE TABLE a (n int)", "CREATE TABLE b (n int)", "CHECKPOINT"]);
        let start = format!("--start {}", server.lsn());
        let mut files = vec![from_psql(&server, "before", &[])];
        server.each(&["TRUNCATE a", "ALTER TABLE a RENAME TO c"]);
        files.extend([from_psql(&server, "between", &["--expanded"]), exported(&server, "export")]);
        server.each(&["TRUNCATE c", "DROP TABLE b"]);
        files.push(from_psql(&server, "after", &["--csv"]));
        server.sql("CHECKPOINT");
        for file in files {
            assert_eq!(
                history(&server, &file, &start),
                ["TRUNCATE public.a", "ALTER TABLE public.a", "TRUNCATE public.c", "DROP public.b"],
                "{}",
                file.display()
            );
        }
    });
}

#[test]
fn a_transaction_that_was_open_is_not_lost() {
    let server = Server::started(17);
    server.each(&["CREATE TABLE a (n int)", "CREATE PUBLICATION feed", "CHECKPOINT"]);
    let mut open = server.session();
    open.sql("BEGIN; ALTER PUBLICATION feed ADD TABLE a");
    server.each(&["CREATE TABLE other ()", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    let files = [from_psql(&server, "queried", &[]), exported(&server, "exported")];
    open.sql("COMMIT");
    let options = format!("--publication feed --start {}", server.lsn());
    server.each(&["TRUNCATE a", "TRUNCATE other"]);
    for file in files {
        assert_eq!(history(&server, &file, &options), ["TRUNCATE public.a"], "{}", file.display());
    }
}

#[test]
fn a_standby_can_make_one_and_a_former_primary_is_refused() {
    let primary = Server::started(16);
    primary.sql("CREATE TABLE a (n int)");
    let standby = primary.standby();
    standby.catch_up_with(&primary);
    let (on_standby, at_fork) =
        (from_psql(&standby, "standby", &[]), from_psql(&primary, "fork", &[]));
    standby.promote();
    let start = format!("--start {}", standby.lsn());
    standby.sql("TRUNCATE a");
    for file in [on_standby, at_fork] {
        assert_eq!(history(&standby, &file, &start), ["TRUNCATE public.a"]);
    }
    primary.sql("ALTER TABLE a RENAME TO b");
    let diverged = walscan("ddl --catalog").arg(from_psql(&primary, "diverged", &[]));
    diverged.arg(standby.wal_dir()).run().refuses(&["the catalog file was on timeline 1"]);
}
