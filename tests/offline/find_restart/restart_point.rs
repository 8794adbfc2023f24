//! Targets, and the running-xacts record from which decoding can really restart.

use walscan::Lsn;

use super::{ANY_MAJOR, Facts, find_restart, judge, remove_wal_before, segment_of};
use crate::support::{Fixture, Verdict, for_each_major};

fn servers_restart_point(fixture: &Fixture) -> Option<Lsn> {
    Some(fixture.facts()["slot"]["restart_lsn"].as_str().unwrap().parse().unwrap())
}

#[test]
fn on_a_busy_server_the_restart_point_is_the_servers_own_and_not_the_nearest_record() {
    for_each_major(|major| {
        for (name, path) in
            [("operations/busy", "data"), ("operations/busy", "wal"), ("framing/wraparound", "wal")]
        {
            let fixture = Fixture::open(major, name);
            let (facts, target) = (Facts::of(&fixture), fixture.lsn("target"));
            let report = judge(&fixture, path, target, "").is(Verdict::Safe);
            assert_eq!(report.restart_lsn, servers_restart_point(&fixture), "{name}");
            let nearest = facts.running_xacts.iter().copied().rfind(|&lsn| lsn < target);
            assert_eq!([report.nearest_running_xacts_lsn, report.consistent_lsn], [nearest; 2]);
            assert!(report.restart_lsn < nearest);
            assert_eq!(report.replayed_transactions, Some(facts.commits_from(target).len() as u64));
            assert!(report.end_lsn > Some(facts.last_record));
        }
    });
}

#[test]
fn catalog_xmin_is_the_oldest_xid_running_at_the_restart_point_across_wraparound() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "framing/wraparound");
        let xmin = judge(&fixture, "wal", fixture.lsn("target"), "").catalog_xmin.unwrap();
        let dump = fixture.text("waldump.txt");
        let restart_record =
            dump.lines().filter(|line| line.contains("RUNNING_XACTS")).nth(1).unwrap();
        assert!(
            restart_record.contains(&format!("oldestRunningXid {xmin};")),
            "{xmin}: {restart_record}"
        );
    });
}

#[test]
fn on_a_quiet_server_the_nearest_record_serves() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/busy");
        let report = judge(&fixture, "data", fixture.lsn("quiet_target"), "").is(Verdict::Safe);
        let last = Facts::of(&fixture).running_xacts.pop();
        assert_eq!(
            [report.nearest_running_xacts_lsn, report.restart_lsn, report.consistent_lsn],
            [last; 3]
        );
        assert!(report.findings.is_empty(), "{report}");
    });
}

#[test]
fn a_target_with_no_restart_point_is_unsafe_and_the_earliest_with_one_is_named() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/busy");
        let report = judge(&fixture, "data", fixture.lsn("too_early"), "").is(Verdict::Unsafe);
        assert!(report.finding("no-restart-point").hint.is_some());
        assert_eq!(report.restart_lsn, None);
        let earliest = report.earliest_safe_lsn.unwrap();
        assert!(earliest <= fixture.lsn("target"), "{earliest}");
        judge(&fixture, "data", earliest, "").is(Verdict::Safe);
    });
}

#[test]
fn a_target_older_than_the_wal_is_unsafe() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy");
    let report = judge(&fixture, "data", Lsn(0x10_0028), "").is(Verdict::Unsafe);
    assert!(report.has("no-restart-point"), "{report}");
}

#[test]
fn the_segment_of_the_restart_point_is_needed_and_no_older_one_is_read() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let (target, restart) = (fixture.lsn("target"), servers_restart_point(&fixture).unwrap());
    let oldest = segment_of(&fixture, Facts::of(&fixture).first_record);
    super::damage::flip_byte(&oldest, 100);
    assert!(judge(&fixture, "wal", target, "").is(Verdict::Safe).findings.is_empty());
    remove_wal_before(&fixture, restart);
    assert_eq!(judge(&fixture, "wal", target, "").is(Verdict::Safe).restart_lsn, Some(restart));
    remove_wal_before(&fixture, restart + super::SEGMENT_SIZE);
    assert!(judge(&fixture, "wal", target, "").has("no-restart-point"));
}

#[test]
fn max_segments_bounds_the_search() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy");
    let bounded =
        |limit| judge(&fixture, "data", fixture.lsn("target"), &format!("--max-segments {limit}"));
    for enough in [0, 5, 1000] {
        assert_eq!(bounded(enough).is(Verdict::Safe).restart_lsn, servers_restart_point(&fixture));
    }
    let report = bounded(2).is(Verdict::Unsafe);
    let finding = report.finding("no-restart-point");
    assert!(finding.hint.as_ref().unwrap().contains("--max-segments"), "{finding:#?}");
}

#[test]
fn an_lsn_may_be_spelt_in_several_ways() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy");
    let target = fixture.lsn("target");
    for spelling in [target.0.to_string(), format!("00000000/{:08x}", target.0)] {
        let report = find_restart(&fixture, "wal", &format!("--lsn {spelling}")).run().report();
        assert_eq!(report.target_lsn, target);
    }
}

#[test]
fn a_time_or_an_xid_targets_a_commit() {
    for_each_major(|major| {
        for name in ["operations/busy", "framing/wraparound"] {
            let fixture = Fixture::open(major, name);
            let facts = Facts::of(&fixture);
            let wanted = facts.commits_from(fixture.lsn("target"));
            for args in [format!("--xid {}", wanted[0].xid), format!("--time {}", wanted[0].time)] {
                let report = find_restart(&fixture, "wal", &args).run().report().is(Verdict::Safe);
                assert_eq!(facts.commits_from(report.target_lsn).len(), wanted.len(), "{args}");
            }
        }
    });
}

#[test]
fn a_time_with_no_zone_is_local_and_the_report_says_so() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy");
    let facts = Facts::of(&fixture);
    let wanted = facts.commits_from(fixture.lsn("target"));
    let utc: jiff::Timestamp = wanted[0].time.parse().unwrap();
    let local = jiff::tz::offset(9).to_datetime(utc).to_string().replace('T', " ");
    let outcome =
        find_restart(&fixture, "wal", "").arg("--time").arg(local).env("TZ", "JST-9").run();
    assert_eq!(facts.commits_from(outcome.report().target_lsn).len(), wanted.len());
    assert!(outcome.to_string().contains("local"), "{outcome}");
}
