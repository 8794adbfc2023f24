//! Following the right timeline, and checking them all.

use super::*;

const HISTORY: &str = "00000002.history";

fn dump(options: &str, paths: &[&Path]) -> Outcome {
    let command = walscan("dump --format json").words(options);
    paths.iter().fold(command, |command, path| command.arg(path)).run()
}

fn lsns(dump: Outcome) -> Vec<Lsn> {
    let lines = dump.exits(0).json_lines();
    lines.iter().map(|line| line["lsn"].as_str().unwrap().parse().unwrap()).collect()
}

fn parent_lsns(sample: &Sample) -> Vec<Lsn> {
    record_lsns(&sample.fixture.text("waldump-parent.txt"))
}

#[test]
fn verify_counts_each_record_once_on_its_own_timeline() {
    let sample = Sample::of("timelines");
    let fork = sample.fixture.lsn("fork");
    let report = verify(&[&sample.store("wal")]).exits(0).json();
    let [parent, child] = &report["timelines"].as_array().unwrap()[..] else { panic!("{report}") };
    let (shared, own): (Vec<_>, Vec<_>) = sample.record_lsns().iter().partition(|&&lsn| lsn < fork);
    let diverged = parent_lsns(&sample).into_iter().filter(|&lsn| lsn >= fork).count();
    assert_eq!(parent["records"], shared.len() + diverged);
    assert_eq!(child["records"], own.len());
    assert_eq!((&child["parent"], &child["fork_lsn"]), (&1.into(), &fork.to_string().into()));
    assert_eq!(child["first_lsn"], own.first().map(Lsn::to_string).unwrap());

    let path = walscan("verify --format json --timeline 2").arg(sample.path("wal")).run();
    assert_eq!(path.exits(0).json()["records"], sample.record_lsns().len());
}

#[test]
fn the_childs_first_file_stands_in_for_the_parents_last() {
    let mut sample = Sample::of("timelines");
    let fork_segment = sample.fixture.lsn("fork").0 / SEGMENT as u64 * SEGMENT as u64;
    let is_parents_last =
        |file: &File| file.name.starts_with("00000001") && file.start().0 >= fork_segment;
    sample.files.retain(|file| !is_parents_last(file));
    sample.assert_whole(&[&sample.store("wal")]);
}

#[test]
fn the_parents_file_stands_in_only_up_to_the_fork() {
    let mut sample = Sample::of("timelines");
    let first_of_child = sample.files.iter().position(|file| file.name == HISTORY).unwrap() + 1;
    let missing = sample.files.remove(first_of_child);
    let problems = problems(&[&sample.store("wal")]);
    let [gap] = &problems[..] else { panic!("{problems:#?}") };
    assert_eq!((&gap["kind"], &gap["timeline"]), (&"gap".into(), &2.into()));
    assert_eq!(gap["lsn"], sample.fixture.lsn("fork").to_string());
    assert_eq!(gap["file"], missing.name);
}

#[test]
fn what_both_timelines_pass_is_reported_once() {
    let mut sample = Sample::of("timelines");
    sample.files[1].bytes[50] ^= 1;
    assert_eq!(problems(&[&sample.store("damaged")]).len(), 1);
    sample.files.remove(1);
    assert_eq!(problems(&[&sample.store("gap")]).len(), 1);
}

#[test]
fn damage_on_an_abandoned_timeline_counts_too() {
    let mut sample = Sample::of("timelines");
    let last_of_parent = sample.files.iter().position(|file| file.name == HISTORY).unwrap() - 1;
    sample.files[last_of_parent].bytes[50] ^= 1;
    let wal = sample.store("wal");
    assert_damage(&[&wal], &sample.files[last_of_parent].name, "");
    walscan("verify --timeline 2").arg(wal).run().exits(0);
}

#[test]
fn the_child_is_followed_unless_the_parent_is_asked_for() {
    let sample = Sample::of("timelines");
    let wal = sample.store("wal");
    assert_eq!(lsns(dump("", &[&wal])), sample.record_lsns());
    assert!(lsns(dump("--timeline 1", &[&wal])).ends_with(&parent_lsns(&sample)));
    dump("--timeline 7", &[&wal]).refuses(&["no WAL of timeline 7", "2: segments from"]);
}

#[test]
fn a_history_file_may_be_compressed_or_lie_beside_the_files_named() {
    let sample = Sample::of("timelines");
    let wal = sample.store("wal");
    let segments = sample.files.iter().filter(|file| file.is_segment());
    let named: Vec<_> = segments.map(|file| wal.join(&file.name)).collect();
    let named: Vec<_> = named.iter().map(PathBuf::as_path).collect();
    assert_eq!(lsns(dump("", &named)), sample.record_lsns());

    let history = fs::read(wal.join(HISTORY)).unwrap();
    fs::remove_file(wal.join(HISTORY)).unwrap();
    for suffix in CODECS {
        let packed = sample.write(&format!("{HISTORY}.{suffix}"), &pack(suffix, &history));
        assert_eq!(lsns(dump("", &[&wal, &packed])), sample.record_lsns(), "{suffix}");
    }
}

#[test]
fn a_stray_higher_timeline_is_passed_over_with_a_note() {
    let sample = Sample::of("timelines");
    let wal = sample.store("wal");
    sample.write("wal/00000005.history", b"1\t0/B00100\tbefore a test\n");
    sample.write("wal/00000006.history", b"not a history");
    sample.write(&format!("wal/00000004{}", &sample.files[0].name[8..]), &sample.files[0].bytes);
    let dump = dump("", &[&wal]);
    for note in ["not timeline 4", "timeline 5 has a history file, but no segments", "00000006"] {
        assert!(dump.stderr.contains(note), "{dump}");
    }
    assert_eq!(lsns(dump), sample.record_lsns());
    verify(&[&wal]).exits(0);
}

#[test]
fn a_parent_that_outlasts_its_child_is_ambiguous_unless_a_pg_wal_tells() {
    let mut sample = Sample::of("timelines");
    sample.files.pop();
    let archive = sample.store("archive");
    dump("", &[&archive]).refuses(&["--timeline", "1: segments", "2: segments", "left timeline 1"]);

    let [last_of_parent, history, child] = sample.files.last_chunk().unwrap();
    sample.write(&format!("old/pg_wal/{}", last_of_parent.name), &last_of_parent.bytes);
    assert!(lsns(dump("", &[&archive, &sample.path("old")])).ends_with(&parent_lsns(&sample)));

    for file in [history, child] {
        sample.write(&format!("new/pg_wal/{}", file.name), &file.bytes);
    }
    let followed = lsns(dump("", &[&archive, &sample.path("new")]));
    assert!(sample.record_lsns().starts_with(&followed));
    assert!(followed.contains(&sample.fixture.lsn("fork")));
}

#[test]
fn a_missing_or_unusable_history_file_is_named() {
    let sample = Sample::of("timelines");
    let wal = sample.store("wal");
    let other = sample.write(HISTORY, b"1\t0/B00100\tanother promotion\n");
    verify(&[&wal, &other]).refuses(&["different histories of timeline 2"]);

    fs::write(wal.join(HISTORY), "1 nonsense").unwrap();
    verify(&[&wal]).refuses(&[HISTORY, "not a timeline history"]);

    fs::remove_file(wal.join(HISTORY)).unwrap();
    dump("", &[&wal]).refuses(&["00000002.history is missing"]);
    assert_eq!(problems(&[&wal])[0]["file"], HISTORY);
}

#[test]
fn a_renamed_first_segment_of_a_timeline_is_known_as_that() {
    let sample = Sample::of("timelines");
    let last = sample.files.last().unwrap();
    let report = verify(&[&sample.write("segment", &last.bytes)]).exits(0).json();
    assert_eq!(report["timelines"][0]["timeline"], 2);
}

#[test]
fn the_old_timelines_segments_may_be_recycled_even_to_their_own_place() {
    let mut sample = Sample::of("timelines");
    let history = sample.files.iter().position(|file| file.name == HISTORY).unwrap();
    let fork_segment = sample.files[history + 1].start();
    // The promoted server, as it was before it left its first segment.
    sample.files.truncate(history + 2);
    let past_the_fork: Vec<_> = (sample.files)
        .extract_if(.., |file| file.is_segment() && file.start() > fork_segment)
        .collect();
    let expected = lsns(dump("", &[&sample.store("pg_wal")]));

    let recycled = &past_the_fork[0];
    for step in [0, 1] {
        let number = recycled.start().0 / SEGMENT as u64 + step;
        let path = sample.write(&format!("pg_wal/0000000200000000{number:08X}"), &recycled.bytes);
        assert_eq!(lsns(dump("", &[&sample.path("pg_wal")])), expected);
        walscan("verify --timeline 2").arg(sample.path("pg_wal")).run().exits(0);
        fs::remove_file(path).unwrap();
    }
}
