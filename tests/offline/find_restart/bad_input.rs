//! Whatever keeps `find-restart` from running is exit status 2, with the cause and the remedy.

use std::fs;

use super::{ANY_MAJOR, Facts, SEGMENT_SIZE, find_restart};
use crate::support::{Fixture, Outcome, files_in, scratch_dir, walscan};

fn busy() -> Fixture {
    Fixture::open(ANY_MAJOR, "operations/busy")
}

fn at_target(fixture: &Fixture, path: &str, args: &str) -> Outcome {
    find_restart(fixture, path, &format!("--lsn {} {args}", fixture.lsn("target"))).run()
}

#[test]
fn a_malformed_target() {
    for lsn in ["8/XYZ", "B0814AC0", "1/2/3", "1/100000000"] {
        find_restart(&busy(), "wal", &format!("--lsn {lsn}")).run().refuses(&[lsn, "8/B0814AC0"]);
    }
    find_restart(&busy(), "wal", "--time teatime").run().refuses(&["teatime"]);
    find_restart(&busy(), "wal", "--xid ten").run().refuses(&["ten"]);
}

#[test]
fn no_target_or_two() {
    find_restart(&busy(), "wal", "").run().refuses(&["--lsn"]);
    at_target(&busy(), "wal", "--xid 5").refuses(&["--xid"]);
}

#[test]
fn a_target_past_the_end() {
    let fixture = busy();
    let last = Facts::of(&fixture).last_record;
    for lsn in [last + 4096, last + 10 * SEGMENT_SIZE, walscan::Lsn(u64::MAX)] {
        find_restart(&fixture, "wal", &format!("--lsn {lsn}"))
            .run()
            .refuses(&[&lsn.to_string(), "end"]);
    }
    find_restart(&fixture, "wal", "--time 2999-01-01T00:00:00Z").run().refuses(&["2999"]);
    find_restart(&fixture, "wal", "--xid 123456").run().refuses(&["123456"]);
}

#[test]
fn an_empty_folder_or_none() {
    let empty = scratch_dir();
    for path in [empty.path().to_owned(), empty.path().join("absent")] {
        walscan("find-restart --lsn 0/1000000").arg(&path).run().refuses(&[path.to_str().unwrap()]);
    }
}

#[test]
fn an_unreadable_segment() {
    let fixture = busy().private_copy();
    // Permissions do not stop root, and a link that leads to itself stops everyone.
    let segment = super::segment_of(&fixture, fixture.lsn("quiet_target"));
    fs::remove_file(&segment).unwrap();
    std::os::unix::fs::symlink(&segment, &segment).unwrap();
    at_target(&fixture, "wal", "").refuses(&[segment.to_str().unwrap()]);
}

#[test]
fn segments_of_two_clusters() {
    let (fixture, other) = (busy(), Fixture::open(ANY_MAJOR, "framing/large-segments"));
    let args = format!("--lsn {}", fixture.lsn("target"));
    find_restart(&fixture, "wal", &args).arg(other.path("wal")).run().refuses(&["cluster"]);
}

#[test]
fn a_data_directory_of_another_cluster() {
    let (fixture, other) = (busy(), Fixture::open(ANY_MAJOR + 1, "operations/running"));
    let args = format!("--lsn {}", fixture.lsn("target"));
    find_restart(&fixture, "wal", &args)
        .arg("--pgdata")
        .arg(other.path("data"))
        .run()
        .refuses(&["cluster"]);
    find_restart(&fixture, "wal", &args)
        .arg("--pgdata")
        .arg(other.path("wal"))
        .run()
        .refuses(&["data directory"]);
}

#[test]
fn an_unsupported_version() {
    let fixture = busy().private_copy();
    for (magic, phrase) in [(0xD101_u16, "12"), (0xD1FE, "D1FE")] {
        for segment in files_in(&fixture.path("wal")) {
            let mut bytes = fs::read(&segment).unwrap();
            bytes[..2].copy_from_slice(&magic.to_le_bytes());
            fs::write(segment, bytes).unwrap();
        }
        at_target(&fixture, "wal", "").refuses(&[phrase, "13", "18"]);
    }
}

#[test]
fn a_misspelt_name_gets_a_suggestion() {
    at_target(&busy(), "data", "--table ordres").refuses(&["ordres", "public.orders"]);
    at_target(&busy(), "data", "--database shopp").refuses(&["shopp"]);
    at_target(&busy(), "data", "--table \"orders").refuses(&["orders"]);
}

#[test]
fn a_list_of_tables_that_is_missing_or_empty() {
    let dir = scratch_dir();
    let file = dir.path().join("tables");
    let args = format!("--tables-file {}", file.display());
    at_target(&busy(), "data", &args).refuses(&[file.to_str().unwrap()]);
    fs::write(&file, "\n").unwrap();
    at_target(&busy(), "data", &args).refuses(&[file.to_str().unwrap()]);
}

#[test]
fn an_unknown_timeline_or_rule_list() {
    at_target(&busy(), "wal", "--timeline 9").refuses(&["timeline 9"]);
    at_target(&busy(), "wal", "--rules lax").refuses(&["stock", "pangolin"]);
}

#[test]
fn an_output_file_that_cannot_be_written() {
    let dir = scratch_dir();
    let file = dir.path().join("absent/report");
    at_target(&busy(), "wal", &format!("--output {}", file.display())).refuses(&["absent"]);
}
