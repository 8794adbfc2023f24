//! Each restricted operation is reported, and nothing that only looks like one.
//!
//! A test is named after its case in `fixtures/maker/sql/cases.sql`, whose table is `@` here.
//! Each major's history is judged twice, with its data directory and without, for all tables.

use std::sync::OnceLock;

use super::{Case, Facts, judge};
use crate::support::{Finding, Fixture, MAJORS, Report, Severity, for_each_major};

const TRUNCATE: &str = "TRUNCATE";
const VACUUM_FULL: &str = "VACUUM FULL";
const CLUSTER: &str = "CLUSTER";
const DROP: &str = "DROP";
const ALTER: &str = "ALTER TABLE";

struct Judged {
    facts: Facts,
    with_data_directory: Report,
    from_wal_alone: Report,
}

fn judged(major: u8) -> &'static Judged {
    static JUDGED: [OnceLock<Judged>; MAJORS.len()] = [const { OnceLock::new() }; MAJORS.len()];
    JUDGED[usize::from(major - MAJORS[0])].get_or_init(|| {
        let fixture = Fixture::open(major, "operations/cases");
        let facts = Facts::of(&fixture);
        let report =
            |path| judge(&fixture, path, facts.cases["truncate"].before, "--rules pangolin");
        Judged { with_data_directory: report("data"), from_wal_alone: report("wal"), facts }
    })
}

fn findings_in<'a>(report: &'a Report, case: &Case, code: &str) -> Vec<&'a Finding> {
    let is_in_case = |finding: &&Finding| finding.lsn.is_some_and(|lsn| case.contains(lsn));
    report.findings.iter().filter(is_in_case).filter(|finding| finding.code == code).collect()
}

/// The OID of a table that bore `name` during the case. The first to bear it, if there were two.
fn oid_of(case: &Case, name: &str) -> u32 {
    let states = case.steps.iter().flat_map(|step| [&step.tables_before, &step.tables_after]);
    let mut tables = states.flatten().filter(|(qualified, _)| qualified.ends_with(name));
    tables.next().unwrap_or_else(|| panic!("the case has no table {name}")).1.oid
}

/// `expected` has an operation and a table for each finding, in any order.
fn check(name: &str, expected: &[(&str, &str)]) {
    for_each_major(|major| {
        let Judged { facts, with_data_directory, from_wal_alone } = judged(major);
        let Some(case) = facts.cases.get(name) else {
            return assert_eq!((name, major), ("detach_concurrently", 13), "no such case");
        };
        let oid = |table: &str| match table {
            "@ again" => case.tables_after[&format!("public.t_{name}")].oid,
            _ => oid_of(case, &table.replace('@', &format!("t_{name}"))),
        };
        let mut expected: Vec<_> = expected
            .iter()
            .map(|&(operation, table)| (Some(operation), Some(oid(table))))
            .collect();
        expected.sort();

        let findings = findings_in(with_data_directory, case, "restricted-operation");
        let mut found: Vec<_> =
            findings.iter().map(|f| (f.operation.as_deref(), f.relation_oid)).collect();
        found.sort();
        found.dedup();
        assert_eq!(found, expected, "{findings:#?}");
        for finding in findings {
            check_details(finding, case, facts);
        }
        for code in ["unresolved-relation", "pending-operation"] {
            let doubts = findings_in(with_data_directory, case, code);
            assert!(doubts.is_empty(), "{doubts:#?}");
        }

        // The WAL alone may not tell the table, but it neither misses an operation nor invents one.
        let certain = findings_in(from_wal_alone, case, "restricted-operation");
        let doubts = findings_in(from_wal_alone, case, "unresolved-relation");
        assert!(
            expected.is_empty() || !certain.is_empty() || !doubts.is_empty(),
            "missed from the WAL alone"
        );
        for finding in certain {
            let is_real = |&(operation, oid): &(Option<&str>, Option<u32>)| {
                finding.operation.as_deref() == operation
                    && (finding.relation_oid.is_none() || finding.relation_oid == oid)
            };
            assert!(expected.iter().any(is_real), "invented from the WAL alone: {finding:#?}");
        }
    });
}

fn check_details(finding: &Finding, case: &Case, facts: &Facts) {
    assert_eq!(finding.severity, Severity::Blocker, "{finding:#?}");
    let commit = &facts
        .commits_from(finding.lsn.unwrap())
        .iter()
        .find(|commit| Some(commit.xid) == finding.xid);
    let commit = commit.unwrap_or_else(|| panic!("no such transaction committed: {finding:#?}"));
    assert!(case.contains(commit.lsn) && finding.commit_lsn == Some(commit.lsn), "{finding:#?}");
    let instant = |time: &str| time.parse::<jiff::Timestamp>().unwrap();
    assert_eq!(finding.time.as_deref().map(instant), Some(instant(&commit.time)));

    let step = case.steps.iter().find(|step| step.contains(commit.lsn)).unwrap();
    let [before, after] = [&step.tables_before, &step.tables_after]
        .map(|tables| tables.iter().find(|(_, table)| Some(table.oid) == finding.relation_oid));
    let names = [before, after].map(|table| table.map(|(name, _)| name));
    assert!(
        names.contains(&finding.relation.as_ref()) && finding.relation.is_some(),
        "{names:?}: {finding:#?}"
    );

    let [old, new] = [before, after].map(|table| table.and_then(|(_, table)| table.relfilenode));
    // A second truncation in one transaction keeps the file that the first one made.
    if old.is_some() && old != new && (new.is_none() || finding.old_relfilenode != new) {
        assert_eq!((finding.old_relfilenode, finding.new_relfilenode), (old, new), "{finding:#?}");
    }
}

#[test]
fn the_rows_of_a_transient_relation_are_blamed_on_the_refresh_that_made_it() {
    for_each_major(|major| {
        let Judged { facts, with_data_directory, .. } = judged(major);
        let case = &facts.cases["refresh"];
        let codes = ["catalog-removed", "catalog-exposed"];
        let findings = codes.map(|code| findings_in(with_data_directory, case, code)).concat();
        let [finding] = findings[..] else { panic!("{findings:#?}") };
        assert_eq!(finding.operation.as_deref(), Some("REFRESH MATERIALIZED VIEW"));
        assert_eq!(finding.relation.as_deref(), Some("public.t_refresh"));
    });
}

macro_rules! cases {
    ($($name:ident: $expected:expr;)*) => {$(
        #[test]
        fn $name() {
            check(stringify!($name), &$expected);
        }
    )*};
}

cases! {
    truncate: [(TRUNCATE, "@")];
    truncate_cascade: [(TRUNCATE, "@"), (TRUNCATE, "@__child")];
    truncate_created: [(TRUNCATE, "@")];
    truncate_twice: [(TRUNCATE, "@")];
    truncate_parent: [(TRUNCATE, "@"), (TRUNCATE, "@__low"), (TRUNCATE, "@__high"), (TRUNCATE, "@__rest")];
    truncate_leaf: [(TRUNCATE, "@__low")];
    truncate_unlogged: [(TRUNCATE, "@")];
    vacuum_full: [(VACUUM_FULL, "@")];
    vacuum_full_empty: [(VACUUM_FULL, "@")];
    vacuum_full_parent: [(VACUUM_FULL, "@__low"), (VACUUM_FULL, "@__high"), (VACUUM_FULL, "@__rest")];
    cluster: [(CLUSTER, "@")];
    cluster_again: [(CLUSTER, "@")];
    drop: [(DROP, "@")];
    drop_partition: [(DROP, "@__low")];
    alter_type: [(ALTER, "@")];
    volatile_default: [(ALTER, "@")];
    set_tablespace: [(ALTER, "@")];
    set_unlogged: [(ALTER, "@")];
    set_logged: [(ALTER, "@")];
    add_column: [(ALTER, "@")];
    drop_column: [(ALTER, "@")];
    rename_column: [(ALTER, "@")];
    widen_column: [(ALTER, "@")];
    rename: [(ALTER, "@")];
    set_schema: [(ALTER, "@")];
    owner: [(ALTER, "@")];
    replica_identity: [(ALTER, "@")];
    replica_identity_index: [(ALTER, "@")];
    set_default: [(ALTER, "@")];
    set_not_null: [(ALTER, "@")];
    row_security: [(ALTER, "@")];
    fillfactor: [(ALTER, "@")];
    set_statistics: [(ALTER, "@")];
    add_check: [(ALTER, "@")];
    add_unique: [(ALTER, "@")];
    add_foreign_key: [(ALTER, "@")];
    validate_constraint: [(ALTER, "@")];
    disable_trigger: [(ALTER, "@")];
    cluster_on: [(ALTER, "@")];
    savepoint_released: [(TRUNCATE, "@")];
    prepared_committed: [(TRUNCATE, "@")];
    prepared_across_crash: [(TRUNCATE, "@")];
    many_lives: [(TRUNCATE, "@"), (ALTER, "@"), (VACUUM_FULL, "@"), (CLUSTER, "@"), (DROP, "@")];
    name_reused: [(ALTER, "@"), (TRUNCATE, "@ again")];
    quoted: [(TRUNCATE, "@ Order, \"\"Lines\"\"\"")];
}

// Attaching is exempt. Detaching counts only for the partition itself, which is chosen here.
cases! {
    attach: [];
    attach_and_alter: [(ALTER, "@__new")];
    detach: [(ALTER, "@__low")];
    detach_concurrently: [(ALTER, "@__low")];
}

// The look-alikes.
cases! {
    vacuum_tail: [];
    vacuum_emptied: [];
    analyze: [];
    create_index: [];
    reindex: [];
    reindex_concurrently: [];
    drop_index: [];
    create_policy: [];
    create_partition: [];
    grant: [];
    comment: [];
    create_trigger: [];
    lock: [];
    refresh: [];
    refresh_concurrently: [];
    temporary: [];
    rolled_back: [];
    savepoint_rolled_back: [];
    prepared_rolled_back: [];
    crashed: [];
    untouched: [];
}
