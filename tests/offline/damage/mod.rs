//! Seeded damage to all that walscan reads. No run may crash, hang or use more than 512 MiB, and
//! damage inside the window is never called safe. `WALSCAN_SEEDS=0..1000` gives a longer run.

mod cluster_files;
mod limits;
mod payloads;
mod segments;
mod wal;

use std::fs;
use std::path::Path;

use fastrand::Rng;

use crate::support::{Outcome, majors, seeds, walscan};

/// The commands that read WAL, but for `find-restart` and `verify`, which every case runs.
const READERS: [&str; 8] = [
    "dump",
    "changes --format json",
    "stats --by relation",
    "xacts",
    "ddl",
    "changes --format sql",
    "dump --format json",
    "changes --format undo",
];

/// Runs `test` with a major and a random source for each seed, and names the seeds that fail.
fn for_each_seed(usual: u64, test: impl Fn(u8, &mut Rng) + Sync) {
    let majors = majors();
    let fails = |&seed: &u64| {
        let major = majors[seed as usize % majors.len()];
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().name(format!("seed {seed}, major {major}"));
            let case = || test(major, &mut Rng::with_seed(seed));
            thread.spawn_scoped(scope, case).unwrap().join().is_err()
        })
    };
    let failed: Vec<u64> = seeds(usual).filter(fails).collect();
    assert!(failed.is_empty(), "failed with the seeds {failed:?}");
}

#[track_caller]
fn run(words: &str, path: &Path) -> Outcome {
    let outcome = walscan(words).arg(path).capped().run();
    assert!(outcome.status != 2 || !outcome.stderr.is_empty(), "no cause is given\n{outcome}");
    let is_usage = outcome.stderr.contains("For more information, try");
    assert!(!is_usage, "the test's command line is wrong\n{outcome}");
    outcome
}

fn run_some_readers(count: usize, path: &Path, random: &mut Rng) {
    for words in random.choose_multiple(READERS, count) {
        run(words, path);
    }
}

/// Equal files of a fixture are links to each other, so none is changed in place.
fn replace(path: &Path, bytes: &[u8]) {
    fs::remove_file(path).unwrap();
    fs::write(path, bytes).unwrap();
}
