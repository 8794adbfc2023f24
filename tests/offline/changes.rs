//! `walscan changes` on a committed history, against what its witness slot delivered.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::{
    Fixture, MAJORS, Walscan, assert_same_text, copy_tree, files_in, scratch_dir, walscan,
};

fn history(major: u8) -> Fixture {
    Fixture::open(major, "changes/history")
}

fn changes(fixture: &Fixture, words: &str) -> Walscan {
    let start = fixture.lsn("start");
    walscan(&format!("changes --start {start}")).arg(fixture.path("data")).words(words)
}

/// The commits that the witness delivered, as `pg_waldump` describes them.
fn delivered(fixture: &Fixture) -> Vec<Value> {
    let witness = fixture.text("witness.txt");
    let mut commits = fixture.facts()["commits"].as_array().unwrap().clone();
    commits.retain(|commit| witness.contains(&format!("\nCOMMIT {}\n", commit["xid"])));
    commits
}

fn xids<'a>(lines: impl IntoIterator<Item = &'a Value>) -> Vec<u64> {
    lines.into_iter().map(|line| line["xid"].as_u64().unwrap()).collect()
}

fn committed(fixture: &Fixture, words: &str) -> Vec<Value> {
    let command = walscan("changes --format json").arg(fixture.path("data")).words(words);
    let mut lines = command.run().exits(0).json_lines();
    lines.retain(|line| line["action"] == "C");
    lines
}

#[test]
fn the_stream_is_the_witnesses_at_any_jobs_and_memory() {
    for major in MAJORS {
        let fixture = history(major);
        for options in ["--jobs 1", "--jobs 32 --work-mem 64kB"] {
            let found = changes(&fixture, "--format test-decoding").words(options).run().exits(0);
            assert_same_text(&found.stdout, &fixture.text("witness.txt"));
        }
    }
}

#[test]
fn a_catalog_file_serves_in_place_of_the_data_directory() {
    let (fixture, scratch) = (history(17), scratch_dir());
    let (catalog, wal) = (scratch.path().join("catalog.json"), scratch.path().join("wal"));
    walscan("catalog export --output").arg(&catalog).arg(fixture.path("data")).run().exits(0);
    copy_tree(&fixture.path("data/pg_wal"), &wal);
    let command =
        format!("changes --format test-decoding --start {} --catalog", fixture.lsn("start"));
    let found = walscan(&command).arg(catalog).arg(wal).run().exits(0);
    assert_same_text(&found.stdout, &fixture.text("witness.txt"));
}

#[test]
fn a_script_notes_the_ddl_that_it_leaves_out() {
    let outcome = changes(&history(18), "--operation insert").run().exits(0);
    assert!(outcome.stderr.contains("holds no DDL, and ALTER TABLE on "), "{outcome}");
}

#[test]
fn json_has_each_commits_position_and_time() {
    let fixture = history(18);
    let found = committed(&fixture, &format!("--start {}", fixture.lsn("start")));
    let expected = delivered(&fixture);
    assert_eq!(xids(&found), xids(&expected));
    let time = |time: &Value| time.as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    for (found, expected) in found.iter().zip(&expected) {
        assert_eq!(found["lsn"], expected["lsn"]);
        assert_eq!(time(&found["timestamp"]), time(&expected["time"]));
    }
}

#[test]
fn transactions_are_chosen_by_position_time_and_xid() {
    let fixture = history(17);
    let commits = delivered(&fixture);
    let fact = |index: usize, key: &str| commits[index][key].as_str().unwrap();
    let cases = [
        (format!("--start {} --end {}", fact(1, "lsn"), fact(5, "lsn")), 1..5),
        (format!("--since {} --until {}", fact(3, "time"), fact(7, "time")), 3..8),
        (format!("--xid {},{}", commits[4]["xid"], commits[5]["xid"]), 4..6),
    ];
    for (options, chosen) in cases {
        assert_eq!(xids(&committed(&fixture, &options)), xids(&commits[chosen]), "{options}");
    }
}

#[test]
fn rows_are_chosen_by_table_and_operation() {
    let fixture = history(16);
    let witness = fixture.text("witness.txt");
    let expected = ["low", "high"].map(|part| format!("table public.parted_{part}: INSERT:"));
    let expected: usize = expected.iter().map(|start| witness.matches(start).count()).sum();
    let options = "--format json --table parted --operation insert";
    let mut lines = changes(&fixture, options).run().exits(0).json_lines();
    lines.retain(|line| line["action"] != "B" && line["action"] != "C");
    assert!(expected > 0 && lines.iter().all(|line| line["action"] == "I"));
    assert_eq!(lines.len(), expected);
}

#[test]
fn undo_has_the_same_transactions_newest_first() {
    let fixture = history(15);
    let frames = |format| -> Vec<String> {
        let script = changes(&fixture, "--operation insert --format").arg(format).run().exits(0);
        script.stdout.lines().filter(|line| line.starts_with("BEGIN;")).map(str::to_owned).collect()
    };
    let mut undone = frames("undo");
    undone.reverse();
    assert!(undone.len() > 5);
    assert_eq!(undone, frames("sql"));
}

#[test]
fn rows_without_a_schema_are_kept_and_counted() {
    let fixture = Fixture::open(17, "operations/busy");
    let inserts = |path, status| {
        let command = walscan(&format!("changes --format json --start {}", fixture.lsn("target")));
        let outcome = command.arg(fixture.path(path)).run().exits(status);
        (outcome.json_lines().iter().filter(|line| line["action"] == "I").count(), outcome.stderr)
    };
    let ((known, _), (unknown, warnings)) = (inserts("data", 0), inserts("wal", 3));
    assert!(known > 0 && unknown >= known, "{known} rows, and {unknown} without the catalog");
    assert!(warnings.contains("--pgdata"), "{warnings}");
}

#[test]
fn a_truncate_is_told_at_every_wal_level() {
    for major in MAJORS {
        let fixture = Fixture::open(major, "operations/wal-level");
        for (level, status) in [("replica", 0), ("minimal", 3)] {
            let truncate = &fixture.facts()["cases"][level];
            let [start, end] = ["before", "after"].map(|key| truncate[key].as_str().unwrap());
            let command = walscan(&format!("changes --format json --start {start} --end {end}"));
            let outcome = command.arg(fixture.path("data")).run().exits(status);
            assert!(outcome.json_lines().iter().any(|line| line["action"] == "T"), "{outcome}");
            assert_eq!(
                outcome.stderr.contains("wal_level = minimal"),
                level == "minimal",
                "{outcome}"
            );
        }
    }
}

#[test]
fn output_ends_with_the_last_commit_before_damage() {
    let fixture = history(14).private_copy();
    let commits = delivered(&fixture);
    let damaged: walscan::Lsn = commits[9]["lsn"].as_str().unwrap().parse().unwrap();
    let name = format!("{:08X}", damaged.0 >> 20);
    let files = files_in(&fixture.path("data/pg_wal"));
    let file = files.iter().find(|file| file.to_str().unwrap().ends_with(&name)).unwrap();
    let mut bytes = fs::read(file).unwrap();
    bytes[damaged.0 as usize % (1 << 20) + 4] ^= 1;
    fs::write(file, bytes).unwrap();

    let outcome = changes(&fixture, "--format json").run().exits(1);
    let lines = outcome.json_lines();
    assert_eq!(xids(lines.iter().filter(|line| line["action"] == "C")), xids(&commits[..9]));
    assert!(outcome.stderr.contains(&format!("damaged from {damaged}")), "{outcome}");
}

#[test]
fn files_with_rows_are_private_and_temporary_ones_go() {
    let (fixture, scratch) = (history(13), scratch_dir());
    let file = scratch.path().join("rows.json");
    let options = format!("--format json --work-mem 64kB --temp-dir {}", scratch.path().display());
    changes(&fixture, &options).arg("--output").arg(&file).run().exits(0);
    assert_eq!(fs::metadata(&file).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(files_in(scratch.path()), [file]);
    changes(&fixture, "--output /dev/full").run().refuses(&["No space left"]);
}

#[test]
fn impossible_ranges_are_refused() {
    let fixture = history(18);
    changes(&fixture, "--end 0/1").run().refuses(&["--end"]);
    walscan("changes --start FF/0").arg(fixture.path("data")).run().refuses(&["FF/0"]);
    changes(&fixture, "--work-mem lots").run().refuses(&["--work-mem"]);
}
