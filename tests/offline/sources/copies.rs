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

/// `verify` must report the bad copy and nothing else, and `dump` must only warn of it.
#[track_caller]
fn assert_passed_over(sample: &Sample, sound: &Path, bad: &Path) {
    let (records, bad_name) = (sample.record_lsns().len(), bad.to_str().unwrap());
    let report = verify(&[sound, bad]).exits(1).json();
    let [problem] = &report["problems"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!((&problem["file"], &report["records"]), (&bad_name.into(), &records.into()));

    let stats = walscan("stats --by rmgr --format json").arg(bad).arg(sound).run().exits(0);
    let counted = stats.json_lines().into_iter().map(|row| row["records"].as_u64().unwrap());
    assert_eq!(counted.sum::<u64>(), records as u64, "{stats}");
    assert!(stats.stderr.contains(&format!("in place of {bad_name}")), "{stats}");
}

#[test]
fn an_unfinished_copy_is_passed_over_in_every_codec() {
    let sample = Sample::of("records");
    let file = &sample.files[0];
    let sound = [archive_of_first(&sample), sample.store("plain"), sample.store("pg_wal")];
    let mut turn = sound.iter().cycle();
    for suffix in CODECS.into_iter().chain(["plain"]) {
        let whole = if suffix == "plain" { file.bytes.clone() } else { pack(suffix, &file.bytes) };
        let name = format!("{}.{suffix}", file.name).replace(".plain", "");
        for len in [0, 2, whole.len() / 2, whole.len() - 5] {
            let bad = sample.write(&format!("bad/{name}"), &whole[..len]);
            assert_passed_over(&sample, turn.next().unwrap(), &bad);
        }
    }
}

/// The first segment is in an archive's layout, and the last, which is unfinished, beside it.
fn archive_of_first(sample: &Sample) -> PathBuf {
    let [first, last] = &sample.files[..] else { panic!("two files") };
    sample.write(&format!("store/wal_005/{}.lz4", first.name), &pack("lz4", &first.bytes));
    sample.write(&format!("store/{}", last.name), &last.bytes);
    sample.path("store")
}

#[test]
fn a_half_written_or_damaged_copy_is_passed_over() {
    let sample = Sample::of("records");
    let (file, sound) = (&sample.files[0], sample.store("pg_wal"));
    let with = |mut bytes: Vec<u8>, change: fn(&mut [u8])| {
        change(&mut bytes);
        bytes
    };
    let packed = pack("gz", &file.bytes);
    let copies = [
        ("wal_005/", "", with(file.bytes.clone(), |bytes| bytes[MIDDLE..].fill(0))),
        ("wal_005/", "", vec![0; SEGMENT]),
        ("parts/", "", with(file.bytes.clone(), |bytes| bytes[MIDDLE..9 * PAGE + 512].fill(0))),
        ("reserved/", ".gz", with(packed.clone(), |bytes| bytes[3000..].fill(0))),
        ("flipped/", ".gz", with(packed, |bytes| bytes[3000] ^= 4)),
    ];
    for (folder, suffix, bytes) in copies {
        let bad = sample.write(&format!("{folder}{}{suffix}", file.name), &bytes);
        assert_passed_over(&sample, &sound, &bad);
    }
}

#[test]
fn a_bad_copy_is_not_replaced_by_one_that_holds_less() {
    let mut sample = Sample::of("records");
    sample.files.truncate(1);
    let file = &sample.files[0];
    let cut = sample.write(&format!("cut/{}", file.name), &file.bytes[..20 * PAGE]);
    let zeroed = [&file.bytes[..MIDDLE], &vec![0; SEGMENT - MIDDLE]].concat();
    let others = [
        sample.write(&format!("pg_wal/{}", file.name), &zeroed),
        sample.write(&format!("shorter/{}", file.name), &file.bytes[..MIDDLE]),
        sample.write(&format!("streaming/{}.partial", file.name), &file.bytes[..MIDDLE]),
    ];
    for other in others {
        let stats = walscan("stats").arg(&cut).arg(other).run().exits(1);
        assert!(stats.stderr.contains("WAL is damaged"), "{stats}");
    }
}

#[test]
fn an_unfinished_copy_of_a_history_file_is_passed_over() {
    let sample = Sample::of("timelines");
    let (sound, name) = (sample.store("wal"), "00000002.history");
    let text = fs::read(sound.join(name)).unwrap();
    for (suffix, bytes) in [("", &[][..]), ("", &text[..6]), (".gz", &pack("gz", &text)[..15])] {
        let bad = sample.write(&format!("bad/{name}{suffix}"), bytes);
        let dump = walscan("dump --no-names").arg(&bad).arg(&sound).run().exits(0);
        assert_eq!(dump.stdout.lines().count(), sample.record_lsns().len());
        assert!(dump.stderr.contains("in place of"), "{}", dump.stderr);
        assert_damage(&[&bad, &sound], bad.to_str().unwrap(), "cut short");
    }
}
