//! Relation names and `--table` in `dump` and `stats`, against the server's file numbers.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::support::{Fixture, fixtures_dir, for_each_major, scratch_dir, walscan};

fn file_number(block: &Value) -> u64 {
    block["file"].as_str().unwrap().rsplit('/').next().unwrap().parse().unwrap()
}

fn blocks(lines: &[Value]) -> impl Iterator<Item = &Value> {
    lines.iter().flat_map(|line| line["blocks"].as_array().unwrap())
}

#[test]
fn a_table_is_followed_from_file_to_file() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let command = walscan("dump --format json --table t_many_lives");
        let lines = command.arg(fixture.path("data")).run().exits(0).json_lines();
        let facts = fixture.facts();
        let steps = facts["cases"]["many_lives"]["steps"].as_array().unwrap().iter();
        let tables = steps.flat_map(|step| step["tables_after"].as_object().unwrap().values());
        let oid = &tables.clone().next().unwrap()["oid"];
        let expected: BTreeSet<_> =
            tables.map(|table| table["relfilenode"].as_u64().unwrap()).collect();
        let own = blocks(&lines).filter(|block| block["relation_oid"] == *oid);
        assert_eq!(own.map(file_number).collect::<BTreeSet<_>>(), expected);

        let names: BTreeSet<_> = blocks(&lines).map(|b| b["relation"].as_str().unwrap()).collect();
        assert!(names.contains("public.t_many_lives_pkey"), "{names:?}");
        let is_its_own =
            |name: &&str| name.contains("t_many_lives") || name.starts_with("pg_toast.");
        assert!(names.iter().all(is_its_own), "{names:?}");
        assert!(lines.iter().any(|line| line["rmgr"] == "Heap" && line["type"] == "TRUNCATE"));
    });
}

#[test]
fn stats_by_relation_add_up_the_records_that_dump_names() {
    let data = Fixture::open(17, "operations/cases").path("data");
    let tables = scratch_dir();
    let file = tables.path().join("tables");
    fs::write(&file, "\u{FEFF} regclass\r\n----------\r\n t_untouched\r\n(1 row)\r\n").unwrap();
    let run = |words| walscan(words).arg(&file).arg(&data).run().exits(0).json_lines();
    let records = run("dump --format json --tables-file");
    let rows = run("stats --format json --by relation --tables-file");
    assert_eq!(rows.len(), 2, "the table and its key");
    for row in rows {
        let own = records.iter().filter(|line| line["blocks"][0]["relation"] == row["relation"]);
        assert_eq!(row["bytes"], own.map(|line| line["length"].as_u64().unwrap()).sum::<u64>());
        assert_eq!(row["database"], "shop");
    }
}

#[test]
fn text_names_relations_unless_told_not_to() {
    let fixture = Fixture::open(17, "operations/cases");
    let facts = fixture.facts();
    let start = facts["cases"]["untouched"]["before"].as_str().unwrap();
    let dump = |flags| {
        let command = walscan("dump --rmgr Heap --limit 1 --start").arg(start).words(flags);
        command.arg(fixture.path("data")).run().exits(0).stdout
    };
    assert!(dump("").contains(" public.t_untouched block="));
    assert_eq!(dump("--no-names"), dump("").replace(" public.t_untouched", ""));
}

#[test]
fn files_that_cannot_be_named_make_a_choice_incomplete() {
    let fixture = Fixture::open(17, "framing/wraparound");
    for command in ["dump", "stats", "xacts"] {
        let outcome =
            walscan(command).words("--table absent").arg(fixture.path("wal")).run().exits(3);
        assert!(outcome.stderr.contains("--pgdata"), "{outcome}");
    }
}

#[test]
fn a_long_dump_with_no_catalog_looks_for_names_only_if_asked() {
    let archive = scratch_dir();
    let segment = "000000010000000800000B08";
    fs::copy(fixtures_dir().join("demo/pg_wal").join(segment), archive.path().join(segment))
        .unwrap();
    let dump = |flags| walscan("dump").words(flags).arg(archive.path()).run().exits(0);
    let named = dump("");
    assert!(named.stdout.contains(" public.orders block=") && named.stderr.is_empty(), "{named}");

    // A preallocated file, 512 MB further on.
    fs::write(archive.path().join("000000010000000800000D08"), vec![0; 1 << 20]).unwrap();
    let numbered = dump("");
    assert_eq!(numbered.stdout, dump("--no-names").stdout);
    assert!(numbered.stderr.contains("--names"), "{numbered}");
    assert_eq!(dump("--names").stdout, named.stdout);
}
