//! `walscan ddl`, against the statements that wrote the fixtures and the server's own numbers.

use serde_json::{Value, json};
use walscan::Lsn;

use crate::support::{Fixture, Outcome, for_each_major, walscan};

fn ddl(fixture: &Fixture, folder: &str, flags: &str) -> Outcome {
    walscan("ddl --format json").words(flags).arg(fixture.path(folder)).run()
}

fn lsn(value: &Value) -> Lsn {
    value.as_str().unwrap().parse().unwrap()
}

fn column(lines: &[Value], key: &str) -> Value {
    lines.iter().map(|line| line[key].clone()).collect()
}

#[test]
fn an_operation_has_the_servers_files_commit_and_time() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let (facts, lines) = (fixture.facts(), ddl(&fixture, "data", "").exits(0).json_lines());
        for (case, operation) in [
            ("truncate", "TRUNCATE"),
            ("vacuum_full", "VACUUM FULL"),
            ("cluster", "CLUSTER"),
            ("drop", "DROP"),
            ("alter_type", "ALTER TABLE"),
        ] {
            let (table, case) = (format!("public.t_{case}"), &facts["cases"][case]);
            let (before, after) = (&case["tables_before"][&table], &case["tables_after"][&table]);
            let found: Vec<_> = lines.iter().filter(|line| line["relation"] == table).collect();
            let [line] = found[..] else { panic!("{table}: {found:?}") };
            let keys = ["operation", "database", "relation_oid", "old_file", "new_file"];
            let expected = json!([
                operation,
                "shop",
                before["oid"],
                before["relfilenode"],
                after["relfilenode"]
            ]);
            assert_eq!(json!(keys.map(|key| &line[key])), expected);

            let commit =
                json!({"lsn": line["commit_lsn"], "time": line["time"], "xid": line["xid"]});
            assert!(facts["commits"].as_array().unwrap().contains(&commit), "{line}");
            let positions = ["lsn", "recovery_target_lsn", "commit_lsn"].map(|key| lsn(&line[key]));
            assert!(lsn(&case["before"]) <= positions[0] && positions.is_sorted(), "{line}");
            assert!(positions[1] < positions[2] && positions[2] < lsn(&case["after"]), "{line}");
        }
    });
}

#[test]
fn the_archive_alone_tells_when_a_table_was_dropped() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let [with_names, alone] =
            ["data", "wal"].map(|folder| ddl(&fixture, folder, "--table t_drop").json_lines());
        let certain: Vec<_> = alone.into_iter().filter(|line| line["certain"] == true).collect();
        assert_eq!(column(&certain, "operation"), json!(["DROP"]));
        assert_eq!(
            column(&certain, "recovery_target_lsn"),
            column(&with_names, "recovery_target_lsn")
        );
    });
}

#[test]
fn a_name_follows_its_table_and_its_partitions() {
    let fixture = Fixture::open(17, "operations/cases");
    let lives = ddl(&fixture, "data", "--table t_many_lives__second").exits(0).json_lines();
    let alter = "ALTER TABLE";
    let expected = json!(["TRUNCATE", alter, "VACUUM FULL", alter, alter, "CLUSTER", "DROP"]);
    assert_eq!(column(&lives, "operation"), expected);

    let leaf = ddl(&fixture, "data", "--table t_truncate_leaf").exits(0).json();
    assert_eq!(leaf["relation"], "public.t_truncate_leaf__low");
    let nothing = ddl(&fixture, "data", "--table t_rolled_back,t_grant,t_vacuum_tail").exits(0);
    assert!(nothing.stdout.is_empty() && nothing.stderr.contains("no operation"), "{nothing}");
    ddl(&fixture, "data", "--table t_truncat").refuses(&["did you mean public.t_truncate"]);
}

#[test]
fn a_range_holds_the_operations_that_commit_in_it() {
    let fixture = Fixture::open(17, "operations/cases");
    let all = ddl(&fixture, "data", "").json_lines();
    let index = all.iter().position(|line| line["relation"] == "public.t_drop").unwrap();
    let (commit, time) = (lsn(&all[index]["commit_lsn"]), all[index]["time"].as_str().unwrap());
    assert_eq!(
        ddl(&fixture, "data", &format!("--start {commit}")).exits(0).json_lines(),
        all[index..]
    );
    assert_eq!(
        ddl(&fixture, "data", &format!("--end {commit}")).exits(0).json_lines(),
        all[..index]
    );
    assert_eq!(ddl(&fixture, "data", &format!("--since {time} --until {time}")).json(), all[index]);
}

#[test]
fn unfinished_operations_have_no_recovery_target() {
    let fixture = Fixture::open(17, "operations/running");
    let mut lines = ddl(&fixture, "data", "").exits(0).json_lines();
    lines.retain(|line| line["recovery_target_lsn"].is_null());
    lines.sort_by_key(|line| line["outcome"].to_string());
    assert_eq!(column(&lines, "outcome"), json!(["open", "prepared"]));
    let text = walscan("ddl").arg(fixture.path("data")).run().exits(0);
    assert!(text.stdout.contains("still prepared"), "{text}");
}

#[test]
fn the_text_says_to_promote_at_the_recovery_target() {
    let demo = crate::support::fixtures_dir().join("demo");
    let listed = walscan("ddl --table public.orders").arg(demo).run().exits(0);
    assert!(listed.stdout.contains("recover to") && listed.stderr.contains("promote"), "{listed}");
}

#[test]
fn all_adds_the_look_alikes_and_changes_no_other_line() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let [all, usual] =
            ["--all", ""].map(|flags| ddl(&fixture, "data", flags).exits(0).json_lines());
        assert!(all.iter().filter(|line| usual.contains(line)).eq(&usual));
        for (table, expected) in [
            ("t_create_index", json!(["CREATE INDEX", "CREATE INDEX"])),
            ("t_reindex", json!(["REINDEX"])),
            ("t_drop_index", json!(["DROP INDEX"])),
            ("t_grant", json!(["GRANT", "GRANT"])),
            ("t_refresh", json!(["REFRESH MATERIALIZED VIEW"])),
            ("t_refresh_concurrently", json!(["REFRESH MATERIALIZED VIEW"])),
            ("t_drop", json!(["DROP"])),
            ("t_vacuum_full", json!(["VACUUM FULL"])),
            ("t_owner", json!(["ALTER TABLE"])),
            ("t_analyze", json!([])),
            ("t_temporary", json!([])),
        ] {
            let of_table = all.iter().filter(|line| line["relation"] == format!("public.{table}"));
            assert_eq!(
                column(&of_table.cloned().collect::<Vec<_>>(), "operation"),
                expected,
                "{table}"
            );
        }
    });
}

#[test]
fn each_truncate_and_drop_of_rows_that_were_logged_has_its_extract_command() {
    let fixture = Fixture::open(17, "operations/cases");
    let lines = ddl(&fixture, "data", "").exits(0).json_lines();
    let command = |table: &str| {
        let line = lines.iter().rfind(|line| line["relation"] == table).unwrap();
        let xid = format!("--xid {} ", line["xid"]);
        let path = format!(" {}", fixture.path("data").display());
        Some(line["extract_command"].as_str()?.replace(&xid, "").replace(&path, ""))
    };
    assert_eq!(
        command("public.t_drop").unwrap(),
        r#"walscan extract --table public.t_drop --format sql --create-table --database shop --pgdata "${BACKUP:?}""#
    );
    assert_eq!(
        command("public.t_name_reused").unwrap(),
        "walscan extract --table public.t_name_reused --format sql --database shop"
    );
    for table in ["t_truncate_unlogged", "t_truncate_created", "t_vacuum_full"] {
        assert_eq!(command(&format!("public.{table}")), None, "{table}");
    }
}

#[test]
fn system_catalogs_have_their_names_from_the_wal_alone() {
    let wal = Fixture::open(17, "operations/cases").path("wal");
    let stats = walscan("stats --by relation --format json").arg(wal).run().exits(0).json_lines();
    let depend = stats.iter().find(|line| line["relation_oid"] == 2608).unwrap();
    assert_eq!(depend["relation"], "pg_catalog.pg_depend");
}
