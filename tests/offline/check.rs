//! `walscan check`, against `find-restart` and the conventions of its three formats.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::{
    Fixture, Outcome, files_in, fixtures_dir, for_each_major, scratch_dir, walscan,
};

fn check(flags: &str, path: &Path) -> Outcome {
    walscan("check").words(flags).arg(path).run()
}

fn ways(flags: &str, path: &Path) -> Value {
    check(&format!("--format json -d shop {flags}"), path).json()["databases"][0]["routes"].take()
}

fn limits(ways: &Value) -> Value {
    ways.as_array().unwrap().iter().map(|way| way["limit"]["code"].clone()).collect()
}

/// The seconds since a time in a fixture.
fn age(time: &Value) -> i64 {
    let time: jiff::Timestamp = time.as_str().unwrap().parse().unwrap();
    jiff::Timestamp::now().duration_since(time).as_secs()
}

#[test]
fn each_route_goes_as_far_back_as_find_restart_allows() {
    for_each_major(|major| {
        let last_case = if major < 16 { "prepared-ddl" } else { "restricted-operation" };
        for (name, expected) in [
            ("cases", ["wal-start", last_case, "wal-start"]),
            ("busy", ["wal-start"; 3]),
            ("wal-level", ["wal-level"; 3]),
            ("running", ["wal-start", "pending-operation", "wal-start"]),
        ] {
            let fixture = Fixture::open(major, &format!("operations/{name}"));
            let (data, facts) = (fixture.path("data"), fixture.facts());
            let ways = ways("", &data);
            assert_eq!(limits(&ways).as_array().unwrap()[1..], expected, "{name}: {ways:#}");
            for way in &ways.as_array().unwrap()[..3] {
                let judge = |lsn: &str| {
                    let route = way["route"].as_str().unwrap();
                    let words =
                        format!("find-restart --format json -d shop --route {route} --lsn {lsn}");
                    walscan(&words).arg(&data).run().json()
                };
                assert_eq!(judge("0/1")["earliest_safe_lsn"], way["lsn"], "{name}: {way:#}");
                let Some(lsn) = way["lsn"].as_str() else { continue };
                assert_eq!(judge(lsn)["verdict"], "safe", "{name}: {way:#}");
                // No commit that the time promises lies before the position.
                let parse = |text: &str| text.parse::<walscan::Lsn>().unwrap();
                for commit in facts["commits"].as_array().unwrap() {
                    let is_promised = commit["time"].as_str() >= way["time"].as_str();
                    let is_delivered = parse(commit["lsn"].as_str().unwrap()) >= parse(lsn);
                    assert!(is_delivered || !is_promised, "{name}: {commit} {way:#}");
                }
                assert!((0..60).contains(&(age(&way["time"]) - way["seconds"].as_i64().unwrap())));
            }
        }
    });
}

#[test]
fn thresholds_grade_the_best_route_or_the_one_named() {
    let demo = fixtures_dir().join("demo");
    let reach = ways("", &demo)[1]["seconds"].as_i64().unwrap();
    let beyond = reach + 3600;
    for (flags, status, state) in [
        ("--warning 1h --critical 1m".to_owned(), 0, "OK"),
        (format!("--warning {beyond} --critical 1h"), 1, "WARNING"),
        (format!("--critical {beyond}s"), 2, "CRITICAL"),
        ("--warning 1h --route old-rows".to_owned(), 0, "OK"),
        ("--warning 1h --route copy-slot".to_owned(), 2, "CRITICAL"),
    ] {
        let outcome = check(&flags, &demo).exits(status);
        assert!(outcome.stdout.starts_with(&format!("WALSCAN {state} - shop ")), "{outcome}");
        assert_eq!(outcome.stdout.matches('|').count(), 1, "{outcome}");
    }
    let idle = check("-w 6h -c 1h", &demo).exits(0).stdout;
    let (_, data) = idle.lines().next().unwrap().split_once(" | ").unwrap();
    assert!(data.starts_with("rewindable=21600s;21600:;3600:;0 shop.copy-slot=0s;;;0 "), "{data}");
}

#[test]
fn every_failure_is_unknown_and_says_so_on_stdout() {
    let demo = fixtures_dir().join("demo");
    for (flags, cause) in [
        ("--bogus", "unexpected argument"),
        ("--warning soon", "not a length of time"),
        ("--warning 1h --critical 6h", "swap them"),
        ("--table ordres", "did you mean public.orders"),
        ("--output /no/such/folder/file", "cannot write"),
        ("/no/such|path", r"/no/such\x7cpath"),
    ] {
        let outcome = check(flags, &demo).exits(3);
        let [line] = outcome.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{outcome}") };
        assert!(line.starts_with("WALSCAN UNKNOWN - ") && line.contains(cause), "{outcome}");
    }
    assert!(walscan("check").run().exits(3).stdout.contains("<PATH>"));
    walscan("check --help").run().exits(0);
    let failure = check("--format json", Path::new("/no/such")).exits(3).json();
    assert!(failure["status"] == "unknown" && failure["error"].is_string(), "{failure}");
}

#[test]
fn a_file_of_metrics_never_keeps_the_last_good_values() {
    let folder = scratch_dir();
    let file = folder.path().join("walscan.prom");
    let flags = format!("--warning 6h --format prometheus --output {}", file.display());
    check(&flags, &fixtures_dir().join("demo")).exits(0);
    let metrics = fs::read_to_string(&file).unwrap();
    for line in [
        "walscan_check_status 0",
        "# TYPE walscan_rewindable_seconds gauge",
        r#"walscan_rewindable_seconds{database="shop",route="replay"} 21600"#,
        r#"walscan_rewindable_seconds{database="shop",route="copy-slot"} 0"#,
        r#"walscan_old_rows_seconds{database="shop"} 21600"#,
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line}\n{metrics}");
    }
    check(&flags, Path::new("/no/such")).exits(3);
    let metrics = fs::read_to_string(&file).unwrap();
    assert!(metrics.contains("\nwalscan_check_status 3\n") && !metrics.contains("rewindable"));
}

#[test]
fn a_gap_counts_only_if_the_thresholds_reach_it() {
    let fixture = Fixture::open(17, "operations/wal-level").private_copy();
    let data = fixture.path("data");
    let segments = files_in(&data.join("pg_wal"));
    fs::remove_file(&segments[segments.len() - 2]).unwrap();
    let report = check("--format json -d shop --route old-rows", &data).exits(1).json();
    assert_eq!(report["warnings"][0]["code"], "wal-gap", "{report:#}");
    assert_eq!(report["databases"][0]["routes"][3]["limit"]["code"], "wal-gap", "{report:#}");

    let recent =
        check("--format json -d shop --route old-rows --warning 1h", &data).exits(0).json();
    let expected = json!(["no-slot-to-copy", "threshold", "threshold", "threshold"]);
    assert_eq!(limits(&recent["databases"][0]["routes"]), expected);
}

#[test]
fn an_archive_alone_cannot_tell_an_idle_server_from_a_stopped_archiver() {
    let fixture = Fixture::open(17, "operations/busy");
    let report = check("--format json --warning 1h", &fixture.path("wal")).exits(1).json();
    assert_eq!(report["warnings"][0]["code"], "wal-stale", "{report:#}");
    let replay = &report["databases"][0]["routes"][1];
    assert_eq!((&replay["lsn"], &replay["limit"]["certain"]), (&Value::Null, &json!(false)));
    check("--route replay", &fixture.path("wal")).exits(3);
    check("--warning 1h", &fixture.path("data")).exits(0);
}
