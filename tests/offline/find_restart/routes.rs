//! The three routes, and the commands that a report prints.

use std::fs;

use walscan::Lsn;

use super::{ANY_MAJOR, Facts, find_restart, judge, remove_wal_before, segment_of};
use crate::support::{Fixture, Outcome, Verdict, fixtures_dir, for_each_major, walscan};

fn demo(args: &str) -> Outcome {
    let command = walscan("find-restart --lsn 8/B0814AC0 --table public.orders").words(args);
    command.arg(fixtures_dir().join("demo")).run()
}

fn text(fixture: &Fixture, path: &str, target: Lsn) -> Outcome {
    walscan(&format!("find-restart --lsn {target}")).arg(fixture.path(path)).run()
}

#[test]
fn the_route_decides_the_verdict_the_exit_status_and_the_plan() {
    let all_routes = demo("--format json").json()["routes"].take();
    for (flag, route, verdict, plan) in [
        ("", "write-slot", Verdict::Unsafe, None),
        ("--route write-slot", "write-slot", Verdict::Unsafe, None),
        ("--route copy-slot", "copy-slot", Verdict::Unsafe, None),
        ("--route replay", "replay", Verdict::Safe, Some("replay")),
        ("--route any", "replay", Verdict::Safe, Some("replay")),
    ] {
        let outcome = demo(&format!("--format json {flag}"));
        outcome.report().is(verdict).by(route).is(verdict);
        let json = outcome.json();
        assert_eq!((json["route"].as_str(), json["plan"]["route"].as_str()), (Some(route), plan));
        assert_eq!(json["routes"], all_routes);
    }
}

#[test]
fn the_text_leads_with_the_best_way_back() {
    let text = demo("").exits(1).stdout;
    let headline = "UNSAFE  to write a slot at 8/B0814AC0, but SAFE to replay from there \
                    (PostgreSQL 17, database shop)\n";
    assert!(text.starts_with(headline) && text.contains("walscan replay --slot rewound"), "{text}");
    let text = demo("--route any").exits(0).stdout;
    for phrase in ["SAFE  to replay", "ALTER SUBSCRIPTION", "whole of its last good offset"] {
        assert!(text.contains(phrase), "no {phrase:?} in\n{text}");
    }
}

#[test]
fn no_operation_on_a_table_stands_in_the_way_of_replay() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let target = Facts::of(&fixture).cases["truncate"].before;
        let report = judge(&fixture, "data", target, "").is(Verdict::Unsafe);
        report.by("replay").is(Verdict::Safe);
    });
}

#[test]
fn with_no_catalog_replay_is_not_proved_and_the_slots_are_not_seen() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy");
    let report = judge(&fixture, "wal", fixture.lsn("target"), "").is(Verdict::Safe);
    assert!(report.by("replay").is(Verdict::Unknown).has("undecodable"));
    assert!(report.by("copy-slot").is(Verdict::Unknown).has("no-slot-to-copy"));
}

#[test]
fn no_route_crosses_a_gap_and_the_commands_go_round_it() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let facts = Facts::of(&fixture);
    let target = facts.running_xacts[0];
    fs::remove_file(segment_of(&fixture, Lsn(target.0.midpoint(facts.last_record.0)))).unwrap();
    let report = judge(&fixture, "wal", target, "--route any").is(Verdict::Unsafe);
    assert!(report.routes.iter().all(|route| report.by(&route.route).has("wal-gap")));
    let scripts = text(&fixture, "wal", target).run_printed_commands();
    assert!(scripts.len() >= 2 && scripts.iter().all(|script| script.status != 1), "{scripts:?}");
}

#[test]
fn replay_needs_the_beginning_of_each_transaction() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let target = fixture.lsn("target");
    remove_wal_before(&fixture, target);
    let first = Lsn(target.0 - target.0 % super::SEGMENT_SIZE);
    let replay = |target| judge(&fixture, "wal", target, "").by("replay");
    assert!(replay(first).has("transaction-start-missing"));
    assert!(replay(Lsn(first.0 - 1)).is(Verdict::Unsafe).has("no-restart-point"));

    let report = text(&fixture, "wal", Lsn(8));
    assert!(report.stdout.contains("back to 000000010000000000000001"), "{report}");
    assert!(!report.run_printed_commands().is_empty(), "{report}");
}

#[test]
fn a_target_that_was_looked_up_in_this_history_is_not_in_doubt_after_a_fork() {
    let fixture = Fixture::open(ANY_MAJOR, "framing/timelines");
    let last = Facts::of(&fixture).commits.pop().unwrap();
    let warns = |target: String| {
        let report = find_restart(&fixture, "wal", &target).run().report();
        report.findings.iter().any(|finding| finding.code == "target-past-fork")
    };
    assert!(warns(format!("--lsn {}", last.lsn)) && !warns(format!("--xid {}", last.xid)));
    assert_eq!(text(&fixture, "wal", fixture.lsn("before_fork")).run_printed_commands().len(), 1);
}
