//! `walscan stats`, against `pg_waldump --stats` on the same WAL.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::support::{Fixture, for_each_major, walscan};
use crate::waldump;

/// Records, image bytes and all bytes.
type Totals = [u64; 3];

fn totals(row: &Value) -> Totals {
    ["records", "image_bytes", "bytes"].map(|key| row[key].as_u64().unwrap())
}

fn sum(totals: impl IntoIterator<Item = Totals>) -> Totals {
    totals.into_iter().fold([0; 3], |sum, part| [0, 1, 2].map(|index| sum[index] + part[index]))
}

/// The rows of `pg_waldump --stats` that count anything. Before 15 it splits a type of transaction
/// record in two.
fn waldump_rows(report: &str) -> BTreeMap<String, Totals> {
    let mut rows = BTreeMap::<String, Totals>::new();
    for line in report.lines() {
        let (name, rest) = line.split_once(' ').unwrap_or_default();
        let numbers: Vec<u64> = rest.split(' ').filter_map(|word| word.parse().ok()).collect();
        if let &[records @ (1..), _, image_bytes, bytes] = numbers.as_slice() {
            let row = rows.entry(name.to_owned()).or_default();
            *row = sum([*row, [records, image_bytes, bytes]]);
        }
    }
    rows
}

#[test]
fn totals_equal_pg_waldumps() {
    for_each_major(|major| {
        for name in waldump::FIXTURES {
            let fixture = Fixture::open(major, name);
            let command = walscan("stats --format json --by rmgr,type,database,relation,time");
            let rows = command.arg(fixture.path("wal")).run().exits(0).json_lines();
            let by = |grouping: &'static str| rows.iter().filter(move |row| row["by"] == grouping);
            let label = |row: &Value| {
                let parts = ["rmgr", "type"].into_iter().filter_map(|key| row[key].as_str());
                parts.collect::<Vec<_>>().join("/")
            };
            for (grouping, report) in [("rmgr", "stats.txt"), ("type", "stats-record.txt")] {
                let mut found: BTreeMap<_, _> =
                    by(grouping).map(|row| (label(row), totals(row))).collect();
                found.insert("Total".to_owned(), sum(by(grouping).map(totals)));
                assert_eq!(found, waldump_rows(&fixture.text(report)), "{name}");
            }
            for grouping in ["database", "relation", "time"] {
                assert_eq!(sum(by(grouping).map(totals)), sum(by("rmgr").map(totals)), "{name}");
            }
        }
    });
}

#[test]
fn filters_apply() {
    let fixture = Fixture::open(17, "framing/images");
    let with_images = waldump::records(&fixture).into_iter().filter(|r| r.image_length > 0);
    let expected = sum(with_images.map(|record| [1, record.image_length, record.length]));
    let outcome = walscan("stats --format json --fullpage").arg(fixture.path("wal")).run().exits(0);
    assert_eq!(sum(outcome.json_lines().iter().map(totals)), expected);
}

#[test]
fn text_has_the_largest_groups_a_total_and_a_chart() {
    let fixture = Fixture::open(17, "framing/records");
    let outcome = walscan("stats --limit 2").arg(fixture.path("wal")).run().exits(0);
    let mut expected: Vec<_> = waldump_rows(&fixture.text("stats.txt")).into_iter().collect();
    expected.sort_by_key(|(_, [.., bytes])| std::cmp::Reverse(*bytes));
    let labels: Vec<_> = outcome.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(labels[3..7], [&expected[1].0, &expected[2].0, "(others)", "total"], "{outcome}");
    assert!(outcome.stdout.contains(&"█".repeat(40)), "{outcome}");
}
