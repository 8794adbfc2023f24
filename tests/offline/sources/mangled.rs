//! Seeded damage to containers. It may be harmless, but is never a crash or a silent loss.

use super::*;
use crate::support::{self, seeds};

fn mangle(bytes: &[u8], len: usize, seed: u64) -> Vec<u8> {
    support::mangle(bytes, 0..len, &mut fastrand::Rng::with_seed(seed))
}

#[track_caller]
fn assert_no_silent_loss(sample: &Sample, path: &Path, seed: u64) {
    let outcome = verify(&[path]);
    if outcome.status == 0 {
        assert_eq!(outcome.json()["records"], sample.record_lsns().len(), "seed {seed}\n{outcome}");
    }
}

#[test]
fn compressed_segments() {
    let sample = Sample::of("records");
    let [first, last] = &sample.files[..] else { panic!("two files") };
    for suffix in CODECS {
        sample.write(&format!("{suffix}/{}", last.name), &last.bytes);
        let packed = pack(suffix, &first.bytes);
        for seed in seeds(12) {
            sample.write(
                &format!("{suffix}/{}.{suffix}", first.name),
                &mangle(&packed, packed.len(), seed),
            );
            assert_no_silent_loss(&sample, &sample.path(suffix), seed);
        }
    }
}

#[test]
fn tar_files() {
    let sample = Sample::of("records");
    let tar = tars::tar_of(&"long/".repeat(40), &sample.files);
    let packed = pack("gz", &tar);
    for seed in seeds(12) {
        assert_no_silent_loss(&sample, &sample.write("wal.tar", &mangle(&tar, 4096, seed)), seed);
        let path = sample.write("wal.tgz", &mangle(&packed, packed.len(), seed));
        assert_no_silent_loss(&sample, &path, seed);
    }
}
