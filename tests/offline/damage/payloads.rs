//! Records that are malformed under a correct CRC, and so reach every decoder.

use std::collections::BTreeMap;

use fastrand::Rng;

use super::wal::{RECORD_HEADER, Record, Wal, records_in};
use super::{for_each_seed, run, run_some_readers};
use crate::support::Fixture;

/// Changes the xid, the type, a few bytes, or what may be a length or an OID.
fn spoil(record: &mut [u8], random: &mut Rng) {
    // Block headers come first, and a change to them seldom gets as far as a decoder.
    let start = if random.u8(..8) == 0 { RECORD_HEADER } else { record.len().min(80) * 2 / 3 };
    let body = start.max(RECORD_HEADER)..record.len();
    let place = if body.is_empty() { 4 } else { random.usize(body) };
    let word = place..record.len().min(place + 4);
    match random.u8(..10) {
        0 => record[4] = record[4].wrapping_add(random.choice([1, 2, 255, 254]).unwrap()),
        1 => record[16] ^= 0x10 << random.u8(..4),
        2 => record[word].fill(0),
        3 => record[word].fill(0xFF),
        4 | 5 => record[place] = record[place].wrapping_add(random.choice([1, 255]).unwrap()),
        6 | 7 => record[place] ^= 1 << random.u8(..8),
        _ => record[place] = random.u8(..),
    }
}

fn check(major: u8, name: &str, path: &str, folder: &str, random: &mut Rng) {
    let fixture = Fixture::open(major, name).private_copy();
    let (path, folder) = (fixture.path(path), fixture.path(folder));
    let records = records_in(&folder);
    let mut by_type: BTreeMap<_, Vec<&Record>> = BTreeMap::new();
    for record in &records {
        by_type.entry((&record.rmgr, &record.kind)).or_default().push(record);
    }
    let sound = Wal::read(&folder);
    let mut wal = sound.clone();
    for _ in 0..random.choice([3, 30, 300]).unwrap() {
        let record = match random.bool() {
            true => random.choice(&records).unwrap(),
            false => random.choice(by_type.values()).and_then(|all| random.choice(all)).unwrap(),
        };
        wal.forge(record, |bytes| spoil(bytes, random));
    }
    wal.write_over(&sound);

    let verified = run("verify", &path);
    assert!(!verified.stdout.contains("CRC-32C does not match"), "{verified}");
    let target = records[random.usize(..records.len())].lsn;
    run(&format!("find-restart --lsn {target}"), &path);
    run_some_readers(3, &path, random);
}

#[test]
fn of_every_type() {
    for_each_seed(6, |major, random| check(major, "framing/records", "wal", "wal", random));
}

#[test]
fn of_catalog_changes() {
    for_each_seed(3, |major, random| {
        check(major, "operations/cases", "data", "data/pg_wal", random)
    });
}

#[test]
fn of_rows() {
    for_each_seed(3, |major, random| {
        check(major, "changes/history", "data", "data/pg_wal", random)
    });
}
