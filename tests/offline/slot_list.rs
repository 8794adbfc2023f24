//! `walscan slot list` against what `pg_replication_slots` said of the same slots.

use std::fs;

use serde_json::{Value, json};
use walscan::Lsn;

use crate::support::{Fixture, for_each_major, walscan};

/// The server prints OIDs and xids as strings.
fn as_text(value: &Value) -> Value {
    if value.is_number() { json!(value.to_string()) } else { value.clone() }
}

#[test]
fn every_column_is_the_servers() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "cluster/files");
        let facts = fixture.facts();
        let lsn = |value: &Value| value.as_str().map(|text| text.parse::<Lsn>().unwrap().0);
        let end = lsn(&facts["control"]["Latest checkpoint location"]).unwrap();
        let listed = walscan("slot list --format json").arg(fixture.path("data")).run().exits(0);
        let (listed, expected) = (listed.json_lines(), facts["slots"].as_array().unwrap());
        assert_eq!(listed.len(), expected.len());
        for (listed, expected) in listed.iter().zip(expected) {
            for (column, value) in listed.as_object().unwrap() {
                if let Some(servers) = expected.get(column) {
                    assert_eq!(&as_text(value), servers, "{column} of {listed}");
                }
            }
            let is_lost = expected["wal_status"] == "lost";
            assert_eq!(listed["invalidation_reason"].is_string(), is_lost, "{listed}");
            let retained =
                lsn(&expected["restart_lsn"]).filter(|_| !is_lost).map(|from| end - from);
            assert_eq!(listed["retained_bytes"], json!(retained));
        }
    });
}

#[test]
fn the_table_has_a_line_for_each_slot() {
    let fixture = Fixture::open(18, "cluster/files");
    let table = walscan("slot list").arg(fixture.path("data")).run().exits(0).stdout;
    let line = |slot| table.lines().find(|line| line.starts_with(slot)).unwrap();
    assert!(line("plain").contains("test_decoding  postgres") && line("plain").ends_with(" valid"));
    assert!(line("idle").ends_with("invalid: idle_timeout"));
    assert!(line("failover").ends_with("valid, failover"));
    assert!(line("unused").contains("(physical)") && line("unused").ends_with("unused"));
}

#[test]
fn a_damaged_slot_is_named_and_hides_no_other() {
    let fixture = Fixture::open(17, "cluster/files").private_copy();
    let list = || walscan("slot list").arg(fixture.path("data")).run();
    let state = fixture.path("data/pg_replslot/plain/state");
    let whole = fs::read(&state).unwrap();
    let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
    for damaged in [flipped(0), flipped(8), flipped(100), whole[..150].to_vec(), Vec::new()] {
        fs::write(&state, damaged).unwrap();
        let outcome = list().exits(1);
        assert!(outcome.stderr.contains("plain/state is damaged"), "{outcome}");
        assert!(outcome.stdout.contains("two_phase"), "{outcome}");
    }

    fs::rename(state.parent().unwrap(), fixture.path("data/pg_replslot/plain.tmp")).unwrap();
    assert!(!list().exits(0).stdout.contains("plain"));
    fs::remove_dir_all(fixture.path("data/pg_replslot")).unwrap();
    assert_eq!(list().exits(0).stdout, "no replication slots\n");
}

#[test]
fn another_folder_is_refused() {
    let fixture = Fixture::open(17, "cluster/files");
    walscan("slot list").arg(fixture.path("data/base")).run().refuses(&["not a data directory"]);
}
