//! What `verify` says about whole, torn, missing and damaged WAL.

use super::*;
use crate::support::{fixtures_dir, for_each_major};

#[test]
fn what_servers_wrote_is_whole() {
    let names = "records boundaries images recycled zeroed partial overwritten large-segments";
    for_each_major(|major| {
        for name in names.split(' ') {
            let fixture = Fixture::open(major, &format!("framing/{name}"));
            let (facts, report) =
                (fixture.facts(), verify(&[&fixture.path("wal")]).exits(0).json());
            let timeline = &report["timelines"][0];
            assert_eq!((&report["status"], &report["major"]), (&"whole".into(), &major.into()));
            assert_eq!(report["records"], facts["records"], "{name}");
            assert_eq!(timeline["first_lsn"], facts["first_record"], "{name}");
            assert_eq!(timeline["last_lsn"], facts["last_record"], "{name}");
            assert_eq!(timeline["torn_tail"], Value::Null, "{name}");
            let times = timeline["earliest_time"].as_str()..=timeline["latest_time"].as_str();
            for commit in facts["commits"].as_array().unwrap() {
                assert!(times.contains(&commit["time"].as_str()), "{name}: {commit}");
            }
        }
    });
}

#[test]
fn every_problem_is_reported_with_its_place() {
    let mut sample = Sample::of("records");
    let lsns = sample.record_lsns();
    let start = sample.files[0].start();
    let offset = |lsn: Lsn| (lsn.0 - start.0) as usize;
    let is_inside_a_page = |pair: &&[Lsn]| offset(pair[0]) / PAGE == offset(pair[1]) / PAGE;
    let victims: Vec<_> = lsns[..400].windows(2).filter(is_inside_a_page).step_by(100).collect();
    for pair in &victims {
        // The record's CRC.
        sample.files[0].bytes[offset(pair[0]) + 20] ^= 1;
    }
    let report = verify(&[&sample.store("wal")]).exits(1).json();
    assert_eq!(report["records"], lsns.len() - victims.len());
    let problems = report["problems"].as_array().unwrap();
    assert_eq!(problems.len(), victims.len());
    for (problem, pair) in problems.iter().zip(victims) {
        assert_eq!(problem["lsn"], pair[0].to_string());
        assert_eq!(problem["resume_lsn"], pair[1].to_string());
        assert_eq!(problem["offset"], offset(pair[0]));
        assert!(problem["file"].as_str().unwrap().ends_with(&sample.files[0].name));
        assert!(problem["cause"].as_str().unwrap().contains("CRC-32C"));
    }
}

#[test]
fn a_gap_and_damage_are_told_apart() {
    let mut sample = Sample::of("boundaries");
    let missing = sample.files.remove(1);
    sample.files[5].bytes.truncate(500);
    let wal = sample.store("wal");
    let text = walscan("verify").arg(&wal).run().exits(1).stdout;
    assert!(text.starts_with("BROKEN  1 gap, 1 damaged range, "), "{text}");
    assert!(
        text.contains(&format!("{}, offset 0: the segment is missing", missing.name)),
        "{text}"
    );
    assert_damage(&[&wal], &sample.files[5].name, "holds 500 bytes");
}

#[test]
fn a_torn_tail_is_a_normal_end() {
    let mut sample = Sample::of("recycled");
    let last = sample.fixture.lsn("last_record");
    let file = sample.files.iter_mut().rfind(|file| file.start() <= last).unwrap();
    file.bytes[last.0 as usize % SEGMENT + 20] ^= 1;
    let report = verify(&[&sample.store("pg_wal")]).exits(0).json();
    assert_eq!(report["records"], sample.record_lsns().len() - 1);
    assert!(report["timelines"][0]["torn_tail"].is_string());
}

#[test]
fn wal_cannot_end_inside_an_archived_segment() {
    let mut sample = Sample::of("boundaries");
    sample.files.truncate(1);
    sample.files[0].bytes[SEGMENT / 2..].fill(0);
    verify(&[&sample.store("unknown")]).exits(0);
    assert_damage(&[&sample.store("wal_005")], &sample.files[0].name, "zeros");
}

#[test]
fn wal_cannot_end_before_the_control_files_checkpoint() {
    let fixture = Fixture::open(17, "operations/busy").private_copy();
    verify(&[&fixture.path("data")]).exits(0);
    let last = fixture.lsn("last_record").0 / SEGMENT as u64;
    fs::remove_file(fixture.path(&format!("data/pg_wal/0000000100000000{last:08X}"))).unwrap();
    let problems = problems(&[&fixture.path("data")]);
    assert!(problems[0]["cause"].as_str().unwrap().contains("checkpoint"), "{problems:#?}");
}

#[test]
fn recycled_files_alone_prove_nothing() {
    let sample = Sample::of("recycled");
    let stale = sample.files.last().unwrap();
    let report = verify(&[&sample.write(&stale.name, &stale.bytes)]).exits(3).json();
    assert_eq!(report["status"], "empty");
}

#[test]
fn the_report_is_the_same_however_the_files_are_read() {
    let run = |options| walscan("verify").words(options).arg(fixtures_dir().join("demo")).run();
    let expected = run("--jobs 1").exits(0).stdout;
    assert!(expected.starts_with("WHOLE  "), "{expected}");
    assert_eq!(run("--jobs 5 --no-mmap").stdout, expected);
}

#[test]
fn a_file_that_is_cut_short_is_reported_at_its_end() {
    let sample = Sample::of("records");
    // It ends in a segment switch, from which the reader skips to the segment's end.
    let file = &sample.files[0];
    let len = (file.bytes.iter().rposition(|&byte| byte != 0).unwrap() + 99).next_multiple_of(PAGE);
    for (suffix, bytes) in
        [("", file.bytes[..len].to_vec()), (".gz", pack("gz", &file.bytes[..len]))]
    {
        let problems = problems(&[&sample.write(&format!("{}{suffix}", file.name), &bytes)]);
        assert_eq!(problems.iter().map(|one| &one["offset"]).collect::<Vec<_>>(), [len]);
    }
}
