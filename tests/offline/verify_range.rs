//! `walscan verify` on a part of the WAL, and the last commit that it gives.

use std::fs;

use serde_json::{Value, json};
use walscan::Lsn;

use crate::support::{Fixture, Outcome, files_in, for_each_major, walscan};
use crate::waldump;

fn verify(fixture: &Fixture, flags: &str) -> Outcome {
    walscan("verify --format json").words(flags).arg(fixture.path("wal")).run()
}

#[test]
fn the_last_commit_is_the_servers() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "framing/records");
        let (facts, report) = (fixture.facts(), verify(&fixture, "").exits(0).json());
        let (last, timeline) =
            (facts["commits"].as_array().unwrap().last().unwrap(), &report["timelines"][0]);
        assert_eq!(
            (&timeline["last_commit_lsn"], &timeline["last_commit_time"]),
            (&last["lsn"], &last["time"])
        );
    });
}

#[test]
fn a_range_holds_pg_waldumps_records_on_every_timeline() {
    let fixture = Fixture::open(17, "framing/timelines");
    let records = waldump::parse(&fixture.text("waldump.txt"));
    let (start, end) = (records[2].lsn, records[records.len() - 2].lsn);
    let report =
        verify(&fixture, &format!("--timeline 2 --start {start} --end {end}")).exits(0).json();
    assert_eq!(report["records"], records.len() - 4);
    let [all, later] = [String::new(), format!("--start {start}")]
        .map(|flags| verify(&fixture, &flags).exits(0).json());
    assert_eq!(later["records"].as_u64().unwrap() + 2, all["records"]);
}

#[test]
fn only_damage_in_the_range_counts() {
    let fixture = Fixture::open(17, "operations/busy").private_copy();
    let commits: Vec<Value> = serde_json::from_value(fixture.facts()["commits"].take()).unwrap();
    let second = files_in(&fixture.path("wal")).remove(1);
    let number = &second.file_name().unwrap().to_str().unwrap()[16..];
    let missing = Lsn(u64::from_str_radix(number, 16).unwrap() << 20);
    fs::remove_file(second).unwrap();
    let is_after =
        |commit: &Value| commit["lsn"].as_str().unwrap().parse::<Lsn>().unwrap() > missing;
    let first_after = commits.iter().position(is_after).unwrap();
    let time = |index: usize| commits[index]["time"].as_str().unwrap();

    verify(&fixture, "").exits(1);
    verify(&fixture, &format!("--start {}", missing + (1 << 20))).exits(0);
    verify(&fixture, &format!("--start {}", missing + 8192)).exits(1);
    verify(&fixture, &format!("--since {}", time(commits.len() - 1))).exits(0);
    // The missing WAL may have been written after that time.
    verify(&fixture, &format!("--since {}", time(first_after))).exits(1);
    // A night with no commit is no failure.
    assert_eq!(verify(&fixture, "--since 2999-01-01T00:00Z").exits(0).json()["status"], "whole");
}

#[test]
fn the_wal_must_reach_the_positions_given() {
    let fixture = Fixture::open(17, "framing/records");
    let end = verify(&fixture, "").json()["timelines"][0]["end_lsn"].as_str().unwrap().to_owned();
    verify(&fixture, &format!("--end {end}")).exits(0);
    for flags in ["--start 0/28", "--end FF/0"] {
        let report = verify(&fixture, flags).exits(1).json();
        assert_eq!(report["problems"][0]["kind"], json!("gap"), "{report:#}");
    }
    verify(&fixture, "--start FF/0").exits(3);
    verify(&fixture, "--start 2/0 --end 1/0").refuses(&["swap them"]);
}
