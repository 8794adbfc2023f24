//! The steps that `find-restart` prints, pasted into a shell and into psql.

use serde_json::Value;

use super::Incident;
use super::terminal::Terminal;
use crate::support::{for_each_major, majors, walscan};

fn plan(incident: &Incident) -> Value {
    let command = walscan(&format!("find-restart --format json --lsn {}", incident.target));
    let command = command.arg("--table").arg(r#"t,"it's $odd""#).arg(&incident.archive);
    command.arg(incident.server.data_dir()).run().json()["plan"].take()
}

#[test]
fn the_steps_that_write_a_slot_keep_and_restore_the_wal() {
    for_each_major(|major| {
        let incident = Incident::begin(major);
        incident.insert(1..=2);
        incident.lose_wal();
        incident.insert(3..=4);
        let plan = plan(&incident);
        assert_eq!(plan["route"], "write-slot");
        let missing = plan["segments_to_restore"].as_array().unwrap();

        let terminal = Terminal::open(&incident.server);
        let printed = terminal.follow_all(&plan);
        assert!(printed.contains(&format!("{}|reserved", incident.target)), "{printed}");
        // Had the shutdown removed any more, they would have been restored as well.
        assert!(printed.contains(&format!("restored {} ", missing.len())), "{plan:#}\n{printed}");
        assert_eq!(terminal.paste("sql", "CHECKPOINT; SHOW wal_keep_size;"), "0\n");
        assert_eq!(terminal.delivered(), [1, 2, 3, 4]);
        assert_eq!(
            terminal.paste("sql", "SELECT slot_name FROM pg_replication_slots;"),
            "rewound\n"
        );

        let status = incident.server.wal_dir().join("archive_status");
        for name in missing {
            assert!(status.join(format!("{}.done", name.as_str().unwrap())).exists());
        }
    });
}

#[test]
fn the_steps_that_copy_a_slot_work_where_a_new_slot_would_not() {
    for_each_major(|major| {
        let mut incident = Incident::begin(major);
        incident.server.each(&[
            "CREATE DATABASE other",
            "SELECT pg_create_physical_replication_slot('a_standby', true)",
        ]);
        let create =
            |name| format!("SELECT pg_create_logical_replication_slot('{name}', 'pgoutput')");
        incident.server.connect("other").unwrap().sql(&create("another_database"));
        incident.server.each(&[&create("behind"), "INSERT INTO t VALUES (100)"]);
        incident.target = incident.server.lsn();
        incident.insert([1]);
        incident.server.each(&[&create("ahead"), "TRUNCATE t", "VACUUM FREEZE"]);
        incident.server.each(&["VACUUM FULL pg_class", "VACUUM FREEZE"]);
        incident.insert([2]);

        let plan = plan(&incident);
        assert_eq!([&plan["route"], &plan["source_slot"]], ["copy-slot", "behind"]);
        assert!(plan["summary"].as_str().unwrap().contains("even where writing a new slot"));
        let terminal = Terminal::open(&incident.server);
        terminal.follow_all(&plan);
        assert_eq!(terminal.delivered(), [1, 2]);
    });
}

#[test]
fn a_slot_that_is_ahead_of_its_file_is_not_copied() {
    for_each_major(|major| {
        let incident = Incident::begin(major);
        let server = &incident.server;
        server.sql("SELECT pg_create_logical_replication_slot('consumer', 'test_decoding')");
        let incident = Incident { target: server.lsn(), ..incident };
        incident.insert([1]);
        let plan = plan(&incident);
        incident.server.sql("SELECT pg_replication_slot_advance('consumer', pg_current_wal_lsn())");

        let terminal = Terminal::open(&incident.server);
        assert_eq!(terminal.follow(&plan["steps"][0]), "");
        terminal.follow_all(&plan["fallback"]);
        assert_eq!(terminal.delivered(), [1]);
    });
}

#[test]
fn the_guard_slot_keeps_a_rewind_safe_through_later_ddl() {
    let incident = Incident::begin(*majors().last().unwrap());
    incident.insert([1]);
    let plan = plan(&incident);
    let steps = plan["steps"].as_array().unwrap();
    let terminal = Terminal::open(&incident.server);
    assert!(terminal.follow(&steps[0]).contains("rewind_guard"), "{plan:#}");
    incident.server.each(&["GRANT SELECT ON t TO PUBLIC", "VACUUM FREEZE"]);
    incident.insert([2]);
    for step in &steps[1..] {
        terminal.follow(step);
    }
    assert_eq!(terminal.delivered(), [1, 2]);
}

#[test]
fn the_steps_work_with_room_for_only_one_slot() {
    let mut incident = Incident::begin(*majors().last().unwrap());
    incident.server.configure("max_replication_slots = 1");
    incident.server.restart();
    incident.insert([1]);
    let terminal = Terminal::open(&incident.server);
    let printed = terminal.follow_all(&plan(&incident));
    assert!(printed.contains(&format!("{}|reserved", incident.target)), "{printed}");
}
