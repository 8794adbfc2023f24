//! States of the cluster that decide a verdict: running, rewritten catalogs, a lower `wal_level`.

use super::{ANY_MAJOR, Facts, find_restart, judge, remove_wal_before};
use crate::support::{Fixture, Severity, Verdict, for_each_major};

#[test]
fn names_that_a_running_server_has_not_yet_written_come_from_its_wal() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/running");
        let facts = Facts::of(&fixture);
        let args = "--rules pangolin --table t_new,t_rename__renamed";
        let report = judge(&fixture, "data", facts.cases["untouched"].before, args);
        let truncations =
            report.objections().filter(|finding| finding.operation.as_deref() == Some("TRUNCATE"));
        let truncated: Vec<_> =
            truncations.filter_map(|finding| finding.relation.as_deref()).collect();
        assert_eq!(truncated, ["public.t_new", "public.t_rename__renamed"], "{report}");
    });
}

#[test]
fn an_operation_that_is_still_open_or_prepared_leaves_the_verdict_unknown() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/running");
        let target = Facts::of(&fixture).cases["prepared"].before;
        for table in ["public.t_prepared", "public.t_open"] {
            let report =
                judge(&fixture, "data", target, &format!("--table {table}")).is(Verdict::Unknown);
            let finding = report.finding("pending-operation");
            assert_eq!(
                (finding.relation.as_deref(), finding.operation.as_deref()),
                (Some(table), Some("TRUNCATE"))
            );
        }
        judge(&fixture, "data", target, "--table t_untouched").is(Verdict::Safe);
    });
}

#[test]
fn tables_are_followed_through_rewrites_of_the_catalogs() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/rewritten-catalogs");
        let target = Facts::of(&fixture).cases["before"].before;
        let report =
            judge(&fixture, "data", target, "--rules pangolin --table t_before,t_between,t_after");
        let operations: Vec<_> =
            report.objections().map(|finding| finding.operation.as_deref()).collect();
        assert_eq!(operations, ["TRUNCATE", "ALTER TABLE", "TRUNCATE"].map(Some), "{report}");
        assert_eq!(report.objections().last().unwrap().relation.as_deref(), Some("public.t_after"));
    });
}

#[test]
fn a_rewritten_catalog_blocks_stock_postgresql_only() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/rewritten-catalogs");
        let target = Facts::of(&fixture).cases["before"].before;
        let judge =
            |rules| judge(&fixture, "data", target, &format!("--table heartbeat --rules {rules}"));
        assert!(judge("stock").is(Verdict::Unsafe).has("catalog-rewritten"));
        assert_eq!(
            judge("pangolin").is(Verdict::Safe).finding("catalog-rewritten").severity,
            Severity::Warning
        );
    });
}

#[test]
fn wal_that_begins_after_pg_class_moved_still_shows_a_truncation() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/rewritten-catalogs").private_copy();
        let case = &Facts::of(&fixture).cases["after"];
        remove_wal_before(&fixture, case.before);
        let oid = case.tables_before["public.t_after"].oid;
        let report = judge(&fixture, "wal", case.before, &format!("--table {oid}"));
        assert!(report.has("restricted-operation"), "{report}");
    });
}

#[test]
fn wal_written_below_logical_is_unsafe() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/wal-level");
        let cases = Facts::of(&fixture).cases;
        for stretch in ["logical", "replica"] {
            let report = judge(&fixture, "data", cases[stretch].before, "--table heartbeat")
                .is(Verdict::Unsafe);
            assert!(report.has("wal-level"), "{report}");
            assert!(report.earliest_safe_lsn > Some(cases["minimal"].after), "{stretch}");
        }
        judge(&fixture, "data", cases["logical_again"].before, "--table heartbeat")
            .is(Verdict::Safe);
    });
}

#[test]
fn a_truncation_is_seen_at_every_wal_level() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/wal-level");
        let report = judge(&fixture, "data", Facts::of(&fixture).cases["logical"].before, "");
        let operations =
            report.objections().filter(|finding| finding.code == "restricted-operation");
        let tables: Vec<_> = operations
            .map(|finding| (finding.operation.as_deref(), finding.relation.as_deref()))
            .collect();
        assert_eq!(
            tables,
            ["public.t_replica", "public.t_minimal"].map(|table| (Some("TRUNCATE"), Some(table)))
        );
    });
}

#[test]
fn a_level_that_the_wal_does_not_show_is_never_taken_for_logical() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/wal-level").private_copy();
        let case = &Facts::of(&fixture).cases["replica"];
        let only = super::segment_of(&fixture, case.before);
        let report =
            find_restart(&fixture, only.to_str().unwrap(), &format!("--lsn {}", case.after))
                .run()
                .report();
        assert!(report.has("wal-level"), "{report}");
    });
}

#[test]
fn the_earliest_safe_target_follows_the_last_operation() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/cases");
    let facts = Facts::of(&fixture);
    let case = &facts.cases["truncate"];
    let args = "--rules pangolin --table t_truncate";
    let earliest = judge(&fixture, "data", case.before, args).earliest_safe_lsn.unwrap();
    let commit = facts.commits_from(case.before)[0].lsn;
    assert!(commit < earliest && earliest <= case.after, "{earliest}");
    judge(&fixture, "data", commit, args).is(Verdict::Unsafe);
    judge(&fixture, "data", earliest, args).is(Verdict::Safe);
}
