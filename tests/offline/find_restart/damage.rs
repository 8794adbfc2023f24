//! A clean end, a gap and damage are three different outcomes.

use std::fs;
use std::path::Path;

use walscan::Lsn;

use super::{ANY_MAJOR, Facts, SEGMENT_SIZE, find_restart, judge, segment_of};
use crate::support::{Fixture, Severity, Verdict, files_in, for_each_major};

pub(super) fn flip_byte(file: &Path, offset: u64) {
    let mut bytes = fs::read(file).unwrap();
    bytes[offset as usize] ^= 0xFF;
    fs::write(file, bytes).unwrap();
}

#[test]
fn unusual_framing_is_no_damage() {
    for_each_major(|major| {
        for name in ["boundaries", "recycled", "zeroed", "partial", "overwritten", "large-segments"]
        {
            let fixture = Fixture::open(major, &format!("framing/{name}"));
            let facts = Facts::of(&fixture);
            let report = judge(&fixture, "wal", facts.commits[0].lsn, "").is(Verdict::Safe);
            assert_eq!(report.replayed_transactions, Some(facts.commits.len() as u64), "{name}");
            assert!(report.end_lsn > Some(facts.last_record), "{name}");
        }
    });
}

#[test]
fn a_missing_segment_is_a_gap_and_is_named() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/busy").private_copy();
        let missing = segment_of(&fixture, fixture.lsn("quiet_target"));
        fs::remove_file(&missing).unwrap();
        let report = judge(&fixture, "wal", fixture.lsn("target"), "").is(Verdict::Unsafe);
        let name = missing.file_name().unwrap().to_str().unwrap();
        assert!(report.finding("wal-gap").message.contains(name), "{report}");
        assert!(!report.has("wal-corrupt"), "{report}");
    });
}

#[test]
fn a_gap_between_the_restart_point_and_the_target_is_unsafe() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let target = fixture.lsn("target");
    fs::remove_file(segment_of(&fixture, Lsn(target.0 - SEGMENT_SIZE))).unwrap();
    judge(&fixture, "wal", target, "").is(Verdict::Unsafe);
}

#[test]
fn a_damaged_record_is_found_at_its_lsn_and_a_later_target_is_suggested() {
    const XID_OFFSET: u64 = 4;
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/busy").private_copy();
        let target = fixture.lsn("target");
        let damaged = Facts::of(&fixture).commits_from(target)[0].lsn;
        flip_byte(&segment_of(&fixture, damaged), damaged.0 % SEGMENT_SIZE + XID_OFFSET);
        let report = judge(&fixture, "wal", target, "").is(Verdict::Unsafe);
        assert_eq!(report.finding("wal-corrupt").lsn, Some(damaged));
        let earliest = report.earliest_safe_lsn.unwrap();
        assert!(judge(&fixture, "wal", earliest, "").is(Verdict::Safe).restart_lsn > Some(damaged));
    });
}

#[test]
fn a_segment_cut_short_is_damage() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let file =
        fs::File::options().write(true).open(segment_of(&fixture, fixture.lsn("quiet_target")));
    file.unwrap().set_len(100).unwrap();
    let report = judge(&fixture, "wal", fixture.lsn("target"), "").is(Verdict::Unsafe);
    assert!(report.has("wal-corrupt") || report.has("wal-gap"), "{report}");
}

#[test]
fn wal_that_ends_before_the_data_directory_does_proves_nothing() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "operations/busy").private_copy();
        let last = files_in(&fixture.path("wal")).pop().unwrap();
        fs::remove_file(&last).unwrap();
        fs::remove_dir_all(fixture.path("data/pg_wal")).unwrap();
        let args = format!("--lsn {}", fixture.lsn("target"));
        find_restart(&fixture, "wal", &args).run().report().is(Verdict::Safe);
        let report = find_restart(&fixture, "wal", &args)
            .arg("--pgdata")
            .arg(fixture.path("data"))
            .run()
            .report();
        assert!(report.is(Verdict::Unknown).has("wal-incomplete"));
    });
}

#[test]
fn compressed_segments_in_several_folders_are_one_history() {
    let fixture = Fixture::open(ANY_MAJOR, "operations/busy").private_copy();
    let target = fixture.lsn("target");
    let plain = judge(&fixture, "wal", target, "");
    fs::create_dir(fixture.path("archive")).unwrap();
    for (index, file) in
        files_in(&fixture.path("wal")).iter().enumerate().filter(|(index, _)| index % 3 > 0)
    {
        let (segment, archived) = (
            fs::File::open(file).unwrap(),
            fixture.path("archive").join(file.file_name().unwrap()),
        );
        if index % 3 == 1 {
            let mut gzip = flate2::read::GzEncoder::new(segment, flate2::Compression::fast());
            std::io::copy(&mut gzip, &mut fs::File::create(archived.with_extension("gz")).unwrap())
                .unwrap();
        } else {
            fs::write(archived.with_extension("zst"), zstd::encode_all(segment, 1).unwrap())
                .unwrap();
        }
        fs::remove_file(file).unwrap();
    }
    let merged =
        find_restart(&fixture, "wal", &format!("--lsn {target}")).arg(fixture.path("archive"));
    let merged = merged.run().report().is(Verdict::Safe);
    assert_eq!((merged.restart_lsn, merged.end_lsn), (plain.restart_lsn, plain.end_lsn));
}

#[test]
fn the_newest_timeline_is_followed_with_a_warning_about_its_parents_later_commits() {
    for_each_major(|major| {
        let fixture = Fixture::open(major, "framing/timelines");
        let (facts, target) = (Facts::of(&fixture), fixture.lsn("before_fork"));
        let outcome = find_restart(&fixture, "wal", &format!("--lsn {target}")).run();
        let report = outcome.report().is(Verdict::Safe);
        assert_eq!(report.replayed_transactions, Some(facts.commits_from(target).len() as u64));
        assert_eq!(report.finding("timeline-diverged").severity, Severity::Warning);
        let findings = outcome.json()["findings"].to_string();
        let first_lost = &fixture.facts()["diverged_commits"][0]["xid"];
        assert!(findings.contains(&first_lost.to_string()), "{first_lost}: {findings}");

        let on_parent = judge(&fixture, "wal", target, "--timeline 1").is(Verdict::Safe);
        assert!(on_parent.findings.is_empty(), "{on_parent}");
    });
}
