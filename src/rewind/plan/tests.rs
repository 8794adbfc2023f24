//! Which route is chosen, and the exact lines. The live tests paste them into real servers.

use super::*;
use crate::testing::for_each_major;

const REQUEST: Request<'static> = Request {
    target: Lsn(0x8_B081_4AC0),
    restart_lsn: Some(Lsn(0x8_B079_0028)),
    end_lsn: Lsn(0x8_B2E0_0A10),
    verdict: Verdict::Safe,
    rules: Rules::Stock,
    database: Some(Oid(16384)),
    database_name: Some("shop"),
    tables: &[],
    publications: &[],
    required_segments: &[],
    paths: &[],
    directory: None,
    slot: None,
    plugin: None,
};

fn text(request: &Request<'_>) -> String {
    plan(request).unwrap().to_string()
}

#[track_caller]
fn assert_has(text: &str, phrase: &str) {
    assert!(text.contains(phrase), "expected {phrase}\n{text}");
}

#[test]
fn there_is_no_plan_for_what_cannot_work() {
    assert_eq!(plan(&Request { verdict: Verdict::Unsafe, ..REQUEST }), None);
    assert_eq!(plan(&Request { restart_lsn: None, ..REQUEST }), None);
    assert_has(&text(&Request { verdict: Verdict::Unknown, ..REQUEST }), "not yet proved safe");
}

#[test]
fn names_stay_text_in_the_shell() {
    let text = text(&Request {
        database_name: Some("$(shop)"),
        tables: &[r#"public."it's; `x`""#.to_owned()],
        paths: &["/my wal".into()],
        plugin: Some("-p"),
        ..REQUEST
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
    let text = text(&Request { rules: Rules::Pangolin, tables: &tables, ..REQUEST });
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
fn only_a_valid_logical_slot_of_the_database_that_is_not_past_the_target_is_copied() {
    for_each_major("cluster/files", |fixture| {
        let directory = DataDirectory::open(&fixture.path("data")).unwrap();
        let plain =
            directory.slots().unwrap().into_iter().find(|slot| slot.name == "plain").unwrap();
        let source = |target, database| {
            plan(&Request { target, database, directory: Some(&directory), ..REQUEST })?.source_slot
        };
        // The lost slot and the physical one are further behind.
        let position = plain.confirmed_flush.unwrap();
        assert_eq!(source(position, plain.database).as_deref(), Some("plain"));
        assert_eq!(source(Lsn(position.0 - 1), plain.database), None);
        assert_eq!(source(position, Some(Oid(1))), None);
        assert_eq!(source(position, None), None);
    });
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
            plan(&Request { database: None, required_segments, paths, directory, ..REQUEST })
                .unwrap()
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
