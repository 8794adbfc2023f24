//! Damage to a data directory's files, and to a catalog file.

use std::fs;
use std::path::Path;

use fastrand::Rng;

use super::wal::PAGE;
use super::{for_each_seed, replace, run, run_some_readers};
use crate::support::{Fixture, files_in, mangle, walscan};

/// Damages the file within one page, and only up to its last byte that is not zero. Returns
/// whether any of those bytes is now different.
fn damage(path: &Path, random: &mut Rng) -> bool {
    let sound = fs::read(path).unwrap();
    let Some(last) = sound.iter().rposition(|&byte| byte != 0) else { return false };
    let page = random.usize(..=last / PAGE) * PAGE;
    let mut bytes = mangle(&sound, page..(last + 1).min(page + PAGE), random);
    if random.bool() {
        bytes.resize(sound.len(), 0);
    }
    replace(path, &bytes);
    bytes.get(..=last) != Some(&sound[..=last])
}

#[test]
fn the_control_file() {
    for_each_seed(12, |major, random| {
        let fixture = Fixture::open(major, "operations/running").private_copy();
        let data = fixture.path("data");
        let is_damaged = damage(&data.join("global/pg_control"), random);
        let verdict = run(&format!("find-restart --lsn {}", fixture.lsn("last_record")), &data);
        assert!(!is_damaged || verdict.stderr.contains("pg_control"), "{verdict}");
        assert!(verdict.status != 0, "{verdict}");
        run("slot list", &data);
        run("verify", &data);
        run_some_readers(1, &data, random);
    });
}

#[test]
fn a_slot_file() {
    for_each_seed(30, |major, random| {
        let fixture = Fixture::open(major, "cluster/files").private_copy();
        let slot = random.choice(["plain", "physical", "lost", "unused"]).unwrap();
        let is_damaged = damage(&fixture.path(&format!("data/pg_replslot/{slot}/state")), random);
        let listed = run("slot list", &fixture.path("data"));
        assert!(!is_damaged || (listed.status != 0 && listed.stderr.contains(slot)), "{listed}");
    });
}

#[test]
fn catalog_pages_maps_and_the_commit_log() {
    for_each_seed(12, |major, random| {
        let fixture = Fixture::open(major, "operations/running").private_copy();
        let (data, facts) = (fixture.path("data"), fixture.facts());
        let shop = data.join(format!("base/{}", facts["databases"]["shop"]));
        let mut files =
            [&shop, &data.join("global"), &data.join("pg_xact")].map(|dir| files_in(dir));
        files[1].retain(|file| !file.ends_with("pg_control"));
        for _ in 0..random.usize(1..5) {
            let main_catalog = shop.join(random.choice(["1259", "1249", "1247"]).unwrap());
            let any_file = random.choice(files.concat()).unwrap();
            damage(&if random.bool() { main_catalog } else { any_file }, random);
        }
        // The WAL alone shows that a TRUNCATE is still open.
        let verdict = run(&format!("find-restart --lsn {}", fixture.lsn("last_record")), &data);
        assert!(verdict.status != 0, "{verdict}");
        run("catalog export", &data);
        run_some_readers(2, &data, random);
    });
}

/// Puts one of a row's numbers in place of another, so that types and tables come to hold themselves.
fn cross_numbers(line: &str, random: &mut Rng) -> String {
    let mut line: serde_json::Value = serde_json::from_str(line).unwrap();
    let row = line["row"].as_object_mut().unwrap().values_mut().next().unwrap();
    let mut numbers: Vec<_> =
        row.as_object_mut().unwrap().values_mut().filter(|value| value.is_number()).collect();
    let count = numbers.len();
    let (from, to) = (random.usize(..count), random.usize(..count));
    let fits_any_field = |number: i64| (0..1 << 15).contains(&number);
    if numbers[from].as_i64().is_some_and(fits_any_field) {
        *numbers[to] = numbers[from].clone();
    }
    line.to_string()
}

#[test]
fn rows_of_a_catalog_file() {
    for_each_seed(2, |major, random| {
        let fixture = Fixture::open(major, "changes/history").private_copy();
        let sound = walscan("catalog export").arg(fixture.path("data")).run().exits(0).stdout;
        let odds = random.choice([3, 30]).unwrap();
        let cross = |(index, line): (usize, &str)| match index > 0 && random.u8(..odds) == 0 {
            true => cross_numbers(line, random) + "\n",
            false => format!("{line}\n"),
        };
        let (file, wal) = (fixture.path("crossed.catalog"), fixture.path("wal"));
        fs::write(&file, sound.lines().enumerate().map(cross).collect::<String>()).unwrap();
        fs::rename(fixture.path("data/pg_wal"), &wal).unwrap();
        let find_restart = format!("find-restart --lsn {}", fixture.lsn("start"));
        for words in [&find_restart, "changes --format sql", "ddl"] {
            let outcome = run(&format!("{words} --catalog {}", file.display()), &wal);
            assert!(!outcome.stderr.contains("cannot use the catalog file"), "{outcome}");
        }
    });
}
