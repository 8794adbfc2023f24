//! The exact lines of the plans. The live tests paste them into real servers.

use std::cmp::Ordering;

use super::facts::Facts;
use super::routes::plan;
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, Oid};
use crate::rewind::command::GivenInputs;
use crate::rewind::finding::Verdict;
use crate::rewind::request::Rules;
use crate::rewind::route::Route;
use crate::testing::for_each_major;

const FACTS: Facts<'static> = Facts {
    target: Lsn(0x8_B081_4AC0),
    restart_lsn: Some(Lsn(0x8_B079_0028)),
    end_lsn: Lsn(0x8_B2E0_0A10),
    rules: Rules::Stock,
    database: Some(Oid(16384)),
    database_name: Some("shop"),
    tables: &[],
    publications: &[],
    required_segments: &[],
    inputs: GivenInputs { paths: &[], restore: None, catalog: None, timeline: None },
    source_slot: None,
    is_write_safe: true,
    can_stopping_settle_it: true,
    subscriber_ddl: &[],
    directory: None,
    slot: None,
    plugin: None,
};

fn text(facts: &Facts<'_>) -> String {
    plan(facts, Route::WriteSlot, Verdict::Safe).unwrap().to_string()
}

#[track_caller]
fn assert_has(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "expected {phrase}\n{text}");
}

#[test]
fn there_is_no_plan_for_what_cannot_work() {
    assert_eq!(plan(&FACTS, Route::Replay, Verdict::Unsafe), None);
    assert_eq!(plan(&FACTS, Route::CopySlot, Verdict::Unknown), None);
    assert_eq!(plan(&Facts { restart_lsn: None, ..FACTS }, Route::WriteSlot, Verdict::Safe), None);
    let unproved = plan(&FACTS, Route::WriteSlot, Verdict::Unknown).unwrap();
    assert_has(&unproved.to_string(), "not yet proved safe");
    let facts = Facts { can_stopping_settle_it: false, ..FACTS };
    let in_vain = plan(&facts, Route::WriteSlot, Verdict::Unknown).unwrap();
    assert_has(&in_vain.to_string(), "3. Settle the doubts in the report");
}

#[test]
fn the_first_step_on_a_running_server_creates_a_guard_slot() {
    let pangolin = Facts { rules: Rules::Pangolin, ..FACTS };
    for (facts, route) in
        [(&FACTS, Route::WriteSlot), (&FACTS, Route::Replay), (&pangolin, Route::WriteSlot)]
    {
        let text = plan(facts, route, Verdict::Safe).unwrap().to_string();
        assert_has(&text, "1. Create a guard slot at once, in database shop.");
    }
}

#[test]
fn names_stay_text_in_the_shell() {
    let text = text(&Facts {
        database_name: Some("$(shop)"),
        tables: &[r#"public."it's; `x`""#.to_owned()],
        inputs: GivenInputs { paths: &["/my wal".into()], ..GivenInputs::default() },
        plugin: Some("-p"),
        ..FACTS
    });
    assert_has(
        &text,
        "walscan slot create rewound --plugin=-p --database 16384 --lsn 8/B0814AC0 \
         --table 'public.\"it'\\''s; `x`\"' --restore-from '/my wal' \"${PGDATA:?}\"\n",
    );
    assert_has(&text, "the server's settings were not seen");
}

#[test]
fn pangolin_registers_each_table_and_needs_no_restart() {
    let tables = ["public.orders".to_owned(), r#"public."it's""#.to_owned()];
    let text = text(&Facts { rules: Rules::Pangolin, tables: &tables, ..FACTS });
    for line in [
        "SELECT psql_logical_slot_rewind_schema.add_replicated_table('rewound', 'public.orders');",
        r#"add_replicated_table('rewound', 'public."it''s"');"#,
        "pg_create_logical_replication_slot_lsn('rewound', 'pgoutput', false, pg_lsn('8/B0814AC0'));",
    ] {
        assert_has(&text, line);
    }
    assert!(!text.contains("pg_ctl"), "{text}");
}

#[test]
fn the_steps_fit_the_server_as_it_is() {
    for_each_major("cluster/files", |fixture| {
        let data = fixture.path("data");
        fixture.put("data/pg_wal/B", "");
        fixture
            .put("data/postgresql.conf", "max_replication_slots = 3\nmax_slot_wal_keep_size = 9");
        fixture.put("data/postgresql.auto.conf", "wal_keep_size = '1GB'");
        fixture.put("data/postmaster.opts", r#"postgres "-D" "x" "-c" "cluster_name=a b""#);
        let plan = || {
            let directory = DataDirectory::open(&data).unwrap();
            let (required_segments, paths) =
                (&["A", "B"].map(String::from), &[data.join("pg_wal")]);
            let directory = Some(&directory);
            let inputs = GivenInputs { paths, ..GivenInputs::default() };
            let facts = Facts { database: None, required_segments, inputs, directory, ..FACTS };
            plan(&facts, Route::WriteSlot, Verdict::Safe).unwrap()
        };

        let stopped = plan();
        assert_eq!(stopped.segments_to_restore, ["A"]);
        let text = stopped.to_string();
        assert_has(&text, "1. Judge again, restore segment A");
        assert_has(&text, r#" -o '-c '\''cluster_name=a b'\'''"#);
        for warning in
            ["wal_level is replica", "slots is 3", "size is 9 MB", "no archive was given"]
        {
            assert_has(&text, warning);
        }
        assert!(!text.contains("ALTER SYSTEM") && !text.contains("--restore-from /"), "{text}");

        fixture.put("data/postmaster.pid", std::process::id().to_string());
        let running = plan().to_string();
        assert_has(&running, "ALTER SYSTEM SET wal_keep_size = '100TB';");
        assert_has(&running, "ALTER SYSTEM SET wal_keep_size = '1GB';");
    });
}

#[test]
fn the_guard_slot_never_takes_the_rewound_slots_place() {
    for_each_major("cluster/files", |fixture| {
        fixture.put("data/postmaster.pid", std::process::id().to_string());
        let directory = DataDirectory::open(&fixture.path("data")).unwrap();
        let order = |free: usize| {
            let limit = directory.slots().unwrap().len() + free;
            fixture.put("data/postgresql.conf", format!("max_replication_slots = {limit}"));
            let text = text(&Facts { directory: Some(&directory), ..FACTS });
            let drop = text.find("pg_drop_replication_slot('rewind_guard')")?;
            Some(drop.cmp(&text.find("walscan slot create")?))
        };
        assert_eq!([0, 1, 2].map(order), [None, Some(Ordering::Less), Some(Ordering::Greater)]);
    });
}

#[test]
fn the_relay_reaches_the_server_where_it_listens() {
    for_each_major("cluster/files", |fixture| {
        fixture.put("data/postgresql.conf", "");
        let command = |options: &str| {
            fixture.put("data/postmaster.opts", format!("postgres {options}"));
            let directory = DataDirectory::open(&fixture.path("data")).unwrap();
            let facts = Facts { directory: Some(&directory), ..FACTS };
            plan(&facts, Route::Replay, Verdict::Safe).unwrap().to_string()
        };
        let on_tcp = command(r#""-h" "*" "-p" "5433""#);
        assert_has(&on_tcp, "--upstream 'host=localhost port=5433' --listen 127.0.0.1:5434");
        let on_a_socket = command(r#""-c" "listen_addresses=" "-k" "/run/pg" "-p" "7""#);
        assert_has(&on_a_socket, "--upstream 'host=/run/pg port=7' --listen 127.0.0.1:5433");
    });
}
