//! Seeded damage to containers. It may be harmless, but is never a crash or a silent loss.

use super::*;

/// Set `WALSCAN_ROUNDS` for a longer run.
fn rounds() -> u64 {
    std::env::var("WALSCAN_ROUNDS").map_or(12, |rounds| rounds.parse().unwrap())
}

/// Flips, zeroes, cuts, repeats or removes some of the first `len` bytes.
fn mangle(bytes: &[u8], len: usize, seed: u64) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut bytes = bytes.to_vec();
    let reach = if random.bool() { len } else { len.min(40) };
    let start = random.usize(..reach);
    let part = start..random.usize(start + 1..=len.min(start + 2000));
    match random.u8(..5) {
        0 => bytes[start] ^= 1 << random.u8(..8),
        1 => bytes[part].fill(0),
        2 => bytes.truncate(start),
        3 => drop(bytes.splice(start..start, bytes[part].to_vec())),
        _ => drop(bytes.drain(part)),
    }
    bytes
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
        for seed in 0..rounds() {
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
    for seed in 0..rounds() {
        assert_no_silent_loss(&sample, &sample.write("wal.tar", &mangle(&tar, 4096, seed)), seed);
        let path = sample.write("wal.tgz", &mangle(&packed, packed.len(), seed));
        assert_no_silent_loss(&sample, &path, seed);
    }
}
