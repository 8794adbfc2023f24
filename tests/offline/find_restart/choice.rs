//! Choosing tables by name, OID, file, publication and database.

use std::collections::BTreeSet;

use super::{ANY_MAJOR, Facts, find_restart, judge};
use crate::support::{Finding, Fixture, Report, Severity, Verdict, for_each_major, scratch_dir};

/// Judges the whole history of operations by the rules that look at chosen tables only.
fn choose(major: u8, args: &[&str]) -> Report {
    let fixture = Fixture::open(major, "operations/cases");
    let target = Facts::of(&fixture).running_xacts[0] + 1;
    let mut command = find_restart(&fixture, "data", &format!("--rules pangolin --lsn {target}"));
    command.0.args(args);
    command.run().report()
}

/// The history has DDL that was prepared across a restart, which is a doubt whatever is chosen.
fn objections(report: &Report) -> impl Iterator<Item = &Finding> {
    report.objections().filter(|finding| finding.code != "prepared-ddl")
}

#[track_caller]
fn assert_blocked_by(report: &Report, tables: &[&str]) {
    let blockers: BTreeSet<_> =
        objections(report).map(|finding| finding.relation.as_deref()).collect();
    assert!(
        blockers == tables.iter().copied().map(Some).collect(),
        "expected {tables:?}\n{report}"
    );
}

#[test]
fn an_operation_on_another_table_is_a_warning() {
    for_each_major(|major| {
        let lookalikes = "t_untouched,t_grant,t_reindex,t_vacuum_tail,t_crashed,t_attach,t_detach,t_add_foreign_key__referenced";
        let verdict = if major < 16 { Verdict::Unknown } else { Verdict::Safe };
        let report = choose(major, &["--table", lookalikes]).is(verdict);
        assert_blocked_by(&report, &[]);
        assert_eq!(report.finding("restricted-operation").severity, Severity::Warning);
    });
}

#[test]
fn names_follow_sql() {
    let report = choose(
        ANY_MAJOR,
        &["--table", "T_TRUNCATE,public.t_drop", "--table", r#""public"."t_owner""#],
    );
    assert_blocked_by(&report, &["public.t_truncate", "public.t_drop", "public.t_owner"]);
    let quoted = r#""Sales"."t_quoted Order, ""Lines""""#;
    assert_blocked_by(&choose(ANY_MAJOR, &["--table", quoted]), &[quoted]);
}

#[test]
fn an_oid_chooses_a_table_even_from_the_wal_alone() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/cases");
        let case = &Facts::of(&fixture).cases["truncate"];
        let oid = case.tables_before["public.t_truncate"].oid;
        let report =
            judge(&fixture, "wal", case.before, &format!("--table {oid} --rules pangolin"));
        assert_eq!(
            report.is(Verdict::Unsafe).finding("restricted-operation").relation_oid,
            Some(oid)
        );
    });
}

#[test]
fn a_file_lists_tables() {
    let dir = scratch_dir();
    let file = dir.path().join("tables");
    std::fs::write(&file, "t_cluster\n\npublic.t_untouched\r\nt_fillfactor\n").unwrap();
    let report = choose(ANY_MAJOR, &["--tables-file", file.to_str().unwrap()]);
    assert_blocked_by(&report, &["public.t_cluster", "public.t_fillfactor"]);
}

#[test]
fn a_first_line_is_a_heading_only_if_no_table_has_its_name() {
    let (fixture, dir) = (Fixture::open(ANY_MAJOR, "operations/cases"), scratch_dir());
    let (file, target) = (dir.path().join("tables"), Facts::of(&fixture).running_xacts[0] + 1);
    let judge = |folder, first_line| {
        std::fs::write(&file, format!(" {first_line}\n t_untouched\n(1 row)\n")).unwrap();
        let options = format!("--rules pangolin --lsn {target}");
        find_restart(&fixture, folder, &options).arg("--tables-file").arg(&file).run()
    };
    judge("data", "oid").exits(0);
    for folder in ["data", "wal"] {
        judge(folder, "t_truncate").refuses(&["line 1", "a heading", "public.t_truncate"]);
    }
}

#[test]
fn any_name_that_a_table_bore_covers_its_whole_life() {
    for_each_major(|major| {
        let report = choose(major, &["--table", "t_many_lives__second"]);
        let operations: Vec<_> =
            report.objections().filter_map(|finding| finding.operation.as_deref()).collect();
        let alter = "ALTER TABLE";
        assert_eq!(operations, ["TRUNCATE", alter, "VACUUM FULL", alter, alter, "CLUSTER", "DROP"]);
    });
}

#[test]
fn a_name_covers_every_table_that_bore_it() {
    let report = choose(ANY_MAJOR, &["--table", "t_name_reused"]);
    assert_eq!(
        report.objections().map(|finding| finding.relation_oid).collect::<BTreeSet<_>>().len(),
        2
    );
}

#[test]
fn a_partitioned_table_covers_its_partitions_even_dropped_ones() {
    for_each_major(|major| {
        let report = choose(
            major,
            &["--table", "t_truncate_leaf,t_drop_partition,t_truncate_parent__high,t_detach__low"],
        );
        let partitions = [
            "public.t_truncate_leaf__low",
            "public.t_drop_partition__low",
            "public.t_truncate_parent__high",
            "public.t_detach__low",
        ];
        assert_blocked_by(&report, &partitions);
    });
}

#[test]
fn a_publication_chooses_its_tables() {
    for_each_major(|major| {
        let report = choose(major, &["--publication", "eventful", "--publication", "parted"]);
        assert_blocked_by(&report, &["public.t_truncate", "public.t_truncate_leaf__low"]);
    });
    choose(ANY_MAJOR, &["--publication", "quiet"]).is(Verdict::Safe);
    assert_blocked_by(&choose(ANY_MAJOR, &["--publication", "everything"]), &["public.t_twin"]);
}

#[test]
fn a_database_tells_tables_of_one_name_apart() {
    let postgres =
        Fixture::open(ANY_MAJOR, "operations/cases").facts()["databases"]["postgres"].to_string();
    choose(ANY_MAJOR, &["--table", "t_twin", "--database", "shop"]).is(Verdict::Safe);
    assert_blocked_by(&choose(ANY_MAJOR, &["--table", "t_twin"]), &["public.t_twin"]);
    assert_blocked_by(&choose(ANY_MAJOR, &["--database", &postgres]), &["public.t_twin"]);
}

#[test]
fn the_data_directory_is_found_from_its_pg_wal_or_given_apart() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/running");
    let args = format!("--table t_new --lsn {}", Facts::of(&fixture).cases["new"].before);
    let given = find_restart(&fixture, "wal", &args).arg("--pgdata").arg(fixture.path("data"));
    for command in [find_restart(&fixture, "data/pg_wal", &args), given] {
        let report = command.run().report();
        assert_eq!(
            report.finding("restricted-operation").relation.as_deref(),
            Some("public.t_new")
        );
    }
}
