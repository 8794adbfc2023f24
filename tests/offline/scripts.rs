//! The scripts that `walscan changes` writes, against those in `fixtures/scripts`, which the live
//! tests have every major apply; and where `--strict` ends its output.

use std::fs;

use crate::support::{Fixture, MAJORS, Outcome, assert_same_text, fixtures_dir, walscan};

const FAILURE: &str = "DO $$BEGIN RAISE EXCEPTION 'this script is incomplete'";

fn changes(fixture: &Fixture, words: &str) -> Outcome {
    walscan("changes").arg(fixture.path("data")).words(words).run()
}

/// The rows that a script inserts into `keyed` or deletes from it, and whether it ends by failing.
fn keyed_rows(script: &Outcome) -> (Vec<u32>, bool) {
    let id = |line: &str| {
        let rest = line.strip_prefix("INSERT INTO public.keyed (id, note) VALUES (");
        let rest = rest.or(line.split("DELETE FROM ONLY public.keyed WHERE id = ").nth(1))?;
        rest.chars().next()?.to_digit(10)
    };
    let text = &script.stdout;
    assert_eq!(text.matches("\nBEGIN;").count(), text.matches("\nCOMMIT;").count(), "{script}");
    (text.lines().filter_map(id).collect(), text.lines().last().unwrap().starts_with(FAILURE))
}

#[test]
fn scripts_are_the_ones_that_servers_have_applied() {
    for major in MAJORS {
        let fixture = Fixture::open(major, "scripts/history");
        let range = format!("--start {} --end {}", fixture.lsn("start"), fixture.lsn("end"));
        for (name, flags) in [
            ("sql", "--format sql"),
            ("sql", "--format sql --strict"),
            ("undo", "--format undo"),
            ("strict-undo", "--format undo --strict"),
        ] {
            let script = changes(&fixture, &format!("{range} {flags}")).exits(0);
            let lines = script.stdout.lines().map(|line| line.split("-- xid ").next().unwrap());
            // Positions differ between majors.
            let lines = lines.map(|line| match line.split_once(" since ") {
                Some((start, rest)) => format!("{start}{}", &rest[rest.find('\'').unwrap()..]),
                None => line.trim_end().to_owned(),
            });
            let found: String =
                lines.filter(|line| !line.is_empty()).map(|line| line + "\n").collect();
            let expected = fs::read_to_string(fixtures_dir().join(format!("scripts/{name}.sql")));
            assert_same_text(&found, &expected.unwrap());
        }
    }
}

#[test]
fn strict_output_ends_before_the_first_inexact_transaction() {
    let fixture = Fixture::open(17, "scripts/history");
    let run =
        |words| changes(&fixture, &format!("--start {} {words}", fixture.lsn("end"))).exits(3);
    assert_eq!(keyed_rows(&run("--format sql")), (vec![3, 4, 5], false));
    assert_eq!(keyed_rows(&run("--format undo")), (vec![5, 4, 3], false));
    assert_eq!(keyed_rows(&run("--format undo --strict")), (vec![5], true));
    let strict = run("--format sql --strict");
    assert_eq!(keyed_rows(&strict), (vec![3], true));
    assert!(strict.stderr.contains("public.trees"), "{strict}");
    assert!(!strict.stderr.contains("is a comment"), "{strict}");
}

#[test]
fn a_strict_script_fails_if_the_wal_lacks_part_of_the_range() {
    let fixture = Fixture::open(17, "scripts/history");
    let run = |range: &str, format| {
        let words = format!("{range} --strict --table keyed --format {format}");
        keyed_rows(&changes(&fixture, &words).exits(3))
    };
    let too_far = format!("--start {} --end FF/0", fixture.lsn("end"));
    assert_eq!(run(&too_far, "sql"), (vec![3, 4, 5], true));
    assert_eq!(run(&too_far, "undo"), (vec![], true));
    assert_eq!(run("--start 0/1", "sql"), (vec![], true));
    assert_eq!(run("--start 0/1", "undo"), (vec![5, 4, 3, 1], true));
}

#[test]
fn strict_output_has_no_row_whose_table_is_unknown() {
    let fixture = Fixture::open(17, "scripts/history").private_copy();
    let wal = fixture.path("wal");
    fs::rename(fixture.path("data/pg_wal"), &wal).unwrap();
    for format in ["json", "test-decoding"] {
        let words = format!("changes --strict --format {format} --start {}", fixture.lsn("start"));
        assert_eq!(walscan(&words).arg(&wal).run().exits(3).stdout, "");
    }
}

#[test]
fn an_xid_may_have_its_epoch() {
    let fixture = Fixture::open(17, "scripts/history");
    let words = format!("--format json --start {}", fixture.lsn("start"));
    let xid = changes(&fixture, &words).exits(0).json_lines()[0]["xid"].as_u64().unwrap();
    let chosen = changes(&fixture, &format!("{words} --xid {}", xid + (3 << 32))).exits(0);
    assert!(chosen.json_lines().iter().all(|line| line["xid"] == xid) && !chosen.stdout.is_empty());
}
