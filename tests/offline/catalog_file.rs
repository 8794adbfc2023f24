//! `--catalog` and `catalog export`, on files that servers wrote.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::Value;

use crate::support::{Fixture, Outcome, files_in, for_each_major, scratch_dir, walscan};

fn ddl(catalog: &Path, wal: &Path) -> Outcome {
    walscan("ddl --format json --catalog").arg(catalog).arg(wal).run()
}

#[test]
fn format_1_stays_readable() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "catalog-format-1/psql");
        let lines = ddl(&fixture.path("shop.catalog"), &fixture.path("wal")).exits(0).json_lines();
        let tables: Value = lines.iter().map(|line| line["relation"].clone()).collect();
        assert_eq!(tables, fixture.facts()["truncated"]);
    });
}

#[test]
fn a_file_from_another_cluster_or_cut_off_is_refused() {
    let [ours, theirs] = [17, 16].map(|major| Fixture::open(major, "catalog-format-1/psql"));
    ddl(&theirs.path("shop.catalog"), &ours.path("wal")).refuses(&["belongs to cluster"]);

    let (dir, text) = (scratch_dir(), ours.text("shop.catalog"));
    let cut = dir.path().join("cut.catalog");
    fs::write(&cut, &text[..text.trim_end().rfind('\n').unwrap()]).unwrap();
    ddl(&cut, &ours.path("wal")).refuses(&["cut.catalog", "cut off"]);
}

#[test]
fn a_database_that_the_file_omits_is_unknown_not_empty() {
    let fixture = Fixture::open(17, "catalog-format-1/psql");
    let run = |options| {
        let command = walscan("ddl --table lost").words(options).arg("--catalog");
        command.arg(fixture.path("shop.catalog")).arg(fixture.path("wal")).run()
    };
    run("--database postgres").refuses(&["there is no table public.lost"]);
    assert_ne!(run("--database template1").status, 2);
}

#[test]
fn an_exported_file_tells_the_operations_that_its_directory_does() {
    let dir = scratch_dir();
    let file = dir.path().join("exported");
    for name in ["cases", "rewritten-catalogs", "running"] {
        let fixture = Fixture::open(17, &format!("operations/{name}"));
        walscan("catalog export --output").arg(&file).arg(fixture.path("data")).run().exits(0);
        let expected = walscan("ddl --format json").arg(fixture.path("data")).run().json_lines();
        assert!(!expected.is_empty());
        let found = ddl(&file, &fixture.path("wal")).json_lines();
        let brief = |lines: &[Value]| -> Vec<_> {
            let keys = ["lsn", "database", "relation", "operation", "outcome"];
            lines.iter().map(|line| keys.map(|key| line[key].to_string()).join(" ")).collect()
        };
        assert_eq!(brief(&found), brief(&expected), "{name}");
    }
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn export_refuses_what_it_cannot_make_whole() {
    let fixture = Fixture::open(17, "operations/busy").private_copy();
    let export =
        |options, path| walscan("catalog export").words(options).arg(fixture.path(path)).run();
    export("", "wal").refuses(&["no PATH is a data directory"]);
    export("--database shpo", "data").refuses(&["did you mean shop?"]);
    for segment in &files_in(&fixture.path("data/pg_wal"))[1..] {
        fs::remove_file(segment).unwrap();
    }
    export("", "data").refuses(&["PATH"]);
}
