//! Two copies of one segment.

use super::*;

/// An offset in the middle of a page, with written pages after it in the first segment.
const MIDDLE: usize = 5 * PAGE + 1000;

fn archive(sample: &Sample) -> PathBuf {
    for file in &sample.files {
        let path = format!("archive/{}.gz", file.pgbackrest_path());
        sample.write(&path, &pack("gz", &file.bytes));
    }
    sample.path("archive")
}

#[test]
fn equal_copies_are_read_once() {
    let sample = Sample::finished();
    sample.assert_whole(&[&sample.store("pg_wal"), &archive(&sample), &sample.store("plain")]);
}

#[test]
fn a_difference_is_reported_with_both_files_and_its_offset() {
    let mut sample = Sample::finished();
    let (archive, plain) = (archive(&sample), sample.store("plain"));
    sample.files[0].bytes[MIDDLE] ^= 1;
    for (good, bad) in [(&archive, "pg_wal"), (&archive, "other"), (&plain, "other")] {
        let bad = sample.store(bad);
        let problems = problems(&[&bad, good]);
        let cause = problems[0]["cause"].as_str().unwrap();
        for part in [good.to_str().unwrap(), bad.to_str().unwrap(), &format!("offset {MIDDLE}")] {
            assert!(cause.contains(part), "{cause}");
        }
    }
}

#[test]
fn a_copy_may_stop_early() {
    let sample = Sample::finished();
    let (first, stale) = (&sample.files[0], &sample.files[1].bytes);
    let zeroed = [&first.bytes[..MIDDLE], &vec![0; SEGMENT - MIDDLE]].concat();
    let recycled = [&first.bytes[..MIDDLE], &stale[MIDDLE..]].concat();
    let lagging = [
        sample.write(&format!("copied/{}", first.name), &zeroed),
        sample.write(&format!("standby/pg_wal/{}", first.name), &recycled),
        sample.write(&format!("unused/pg_wal/{}", first.name), stale),
        sample.write(&format!("padded/{}.partial", first.name), &zeroed),
        sample.write(&format!("short/{}.gz.partial", first.name), &pack("gz", &zeroed[..MIDDLE])),
        sample.write(&format!("empty/{}.partial", first.name), b""),
    ];
    for whole in [archive(&sample), sample.store("plain"), sample.store("pg_wal")] {
        for copy in &lagging {
            sample.assert_whole(&[copy, &whole]);
        }
    }
}

#[test]
fn the_longer_of_two_last_pages_is_used() {
    let mut sample = Sample::of("recycled");
    let live = sample.store("pg_wal");
    let last = sample.fixture.lsn("last_record");
    let file = sample.files.iter_mut().rfind(|file| file.start() <= last).unwrap();
    file.bytes[last.0 as usize % SEGMENT..].fill(0);
    sample.assert_whole(&[&sample.store("earlier"), &live]);
}

#[test]
fn a_hole_in_a_finished_copy_is_not_a_tail() {
    let mut sample = Sample::finished();
    let good = sample.store("good");
    sample.files[0].bytes[2 * PAGE..5 * PAGE].fill(0);
    let cause = format!("differ at offset {}", 2 * PAGE);
    assert_damage(&[&good, &sample.store("bad")], &sample.files[0].name, &cause);
}

#[test]
fn a_damaged_copy_is_not_hidden_by_a_sound_one() {
    let sample = Sample::of("records");
    let file = &sample.files[0];
    let short = sample.write(&format!("short/{}", file.name), &file.bytes[..MIDDLE]);
    assert_damage(&[&archive(&sample), &short], &file.name, short.to_str().unwrap());
}
