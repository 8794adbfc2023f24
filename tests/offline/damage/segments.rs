//! Damage to WAL that would be safe to rewind through.

use fastrand::Rng;
use walscan::Lsn;

use super::wal::{PAGE, Record, SEGMENT, Wal, records_in};
use super::{for_each_seed, replace, run, run_some_readers};
use crate::support::{Fixture, mangle};

/// Damages the bytes, the page or the file that `record` starts in.
fn damage(wal: &mut Wal, record: &Record, random: &mut Rng) {
    let (index, offset) = wal.place(record.lsn);
    let (page, other_page) = (offset - offset % PAGE, random.usize(..8) * PAGE);
    let other_index = random.usize(..wal.files.len());
    let other_file = wal.files[other_index].1.clone();
    let file = &mut wal.files[index].1;
    match random.u8(..12) {
        0 => file.clear(),
        1 => file[random.choice([0, page, offset]).unwrap()..].fill(0),
        2 => file[page..][..PAGE].fill(0),
        3 => file.copy_within(other_page..other_page + PAGE, page),
        4 => file[page..][..PAGE].copy_from_slice(&other_file[page..][..PAGE]),
        5 => wal.files[other_index].1 = std::mem::replace(file, other_file),
        choice => {
            let start = if choice == 6 { page } else { offset };
            *file = mangle(file, start..SEGMENT.min(offset + record.length), random);
            if random.bool() {
                file.resize(SEGMENT, 0);
            }
        }
    }
}

/// Checks one kind of damage to the WAL in `folder` of the fixture, given to walscan as `path`.
fn check(major: u8, path: &str, folder: &str, random: &mut Rng) {
    let fixture = Fixture::open(major, "operations/busy").private_copy();
    let (path, folder) = (fixture.path(path), fixture.path(folder));
    let restart: Lsn =
        serde_json::from_value(fixture.facts()["slot"]["restart_lsn"].take()).unwrap();
    let find_restart = format!("find-restart --format json --lsn {}", fixture.lsn("target"));
    let mut records = records_in(&folder);
    records.retain(|record| record.lsn >= restart);
    let sound = Wal::read(&folder);
    let mut wal = sound.clone();
    let among = if random.bool() { 0 } else { records.len() - 5 };
    damage(&mut wal, &records[random.usize(among..records.len())], random);
    if wal.files == sound.files {
        run(&find_restart, &path).exits(0);
    }
    wal.write_over(&sound);

    let is_intact = |record: &Record| wal.bytes_of(record) == sound.bytes_of(record);
    let (verdict, verified) = (run(&find_restart, &path), run("verify", &path));
    if let Some(first) = records.iter().position(|record| !is_intact(record)) {
        // A crash can leave any end, so only the control file or later WAL can show it to be damage.
        let is_readable = |record: &Record| {
            is_intact(record) && wal.page_headers_of(record) == sound.page_headers_of(record)
        };
        let may_be_the_end = path == folder && !records[first..].iter().any(is_readable);
        assert!(may_be_the_end || verified.status != 0, "{:?}\n{verified}", records[first]);
        if verdict.status == 0 {
            let end: Lsn = serde_json::from_value(verdict.json()["end_lsn"].take()).unwrap();
            assert!(may_be_the_end && end <= records[first].lsn, "{:?}\n{verdict}", records[first]);
        }
    }
    run_some_readers(2, &path, random);
}

#[test]
fn in_a_bare_folder() {
    for_each_seed(18, |major, random| check(major, "wal", "wal", random));
}

#[test]
fn in_a_data_directory() {
    for_each_seed(12, |major, random| check(major, "data", "data/pg_wal", random));
}

#[test]
fn in_a_history_file() {
    for_each_seed(12, |major, random| {
        let fixture = Fixture::open(major, "framing/timelines").private_copy();
        let folder = fixture.path("wal");
        let file = folder.join("00000002.history");
        let sound = std::fs::read(&file).unwrap();
        replace(&file, &mangle(&sound, 0..sound.len(), random));

        let dump = run("dump --no-names --timeline 2", &folder);
        let count = |text: &str| text.lines().count();
        let find_restart =
            format!("find-restart --timeline 2 --lsn {}", fixture.lsn("before_fork"));
        let verdict = run(&find_restart, &folder);
        // A file that names no fork leaves the child's own segments, which are sound.
        if verdict.status == 0 {
            assert_eq!(count(&dump.stdout), count(&fixture.text("waldump.txt")), "{verdict}");
        }
        run("verify", &folder);
        run_some_readers(1, &folder, random);
    });
}
