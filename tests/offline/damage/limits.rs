//! Input past the limits of `docs/limits.md`, under a memory cap. Those of archives are tried in
//! `sources`, and those of values against a server.

use std::fs::{self, File};
use std::path::Path;

use super::run;
use super::wal::{PAGE, SEGMENT, Wal, records_in};
use crate::support::{Fixture, files_in, scratch_dir};

/// Makes a file four gigabytes long, with a hole.
fn inflate(path: &Path) {
    super::replace(path, &fs::read(path).unwrap());
    File::options().write(true).open(path).unwrap().set_len(4 << 30).unwrap();
}

#[test]
fn a_false_record_length_allocates_nothing_and_hides_no_later_record() {
    for len in [PAGE as u32, 1 << 30, (1 << 30) + 1] {
        let fixture = Fixture::open(17, "framing/wraparound").private_copy();
        let folder = fixture.path("wal");
        let sound = Wal::read(&folder);
        let mut wal = sound.clone();
        let records = records_in(&folder);
        wal.forge(&records[records.len() - 2], |bytes| {
            bytes[..4].copy_from_slice(&len.to_le_bytes())
        });
        wal.write_over(&sound);
        let report = run("verify --format json", &folder).exits(1).json();
        assert_eq!(report["records"], records.len() - 1);
    }
}

#[test]
fn a_record_that_does_not_fit_in_memory_is_refused() {
    const SEGMENTS: u64 = 300;
    let model = fs::read(&files_in(&Fixture::open(17, "framing/records").path("wal"))[0]).unwrap();
    let (folder, mut left) = (scratch_dir(), 1u32 << 30);
    for number in 1..=SEGMENTS {
        let mut segment = vec![0; SEGMENT];
        for (index, page) in segment.chunks_mut(PAGE).enumerate() {
            let header_len = if index == 0 { 40 } else { 24 };
            let is_first = (number, index) == (1, 0);
            let address = number * SEGMENT as u64 + (index * PAGE) as u64;
            page[..header_len].copy_from_slice(&model[..header_len]);
            page[2] = u8::from(!is_first) | u8::from(index == 0) << 1;
            page[8..16].copy_from_slice(&address.to_le_bytes());
            page[16..20].fill(0);
            page[if is_first { 40 } else { 16 }..][..4].copy_from_slice(&left.to_le_bytes());
            left -= (PAGE - header_len) as u32;
        }
        let packed = zstd::bulk::compress(&segment, 1).unwrap();
        fs::write(folder.path().join(format!("00000001{number:016X}.zst")), packed).unwrap();
    }
    run("verify", folder.path()).refuses(&["not enough memory", "1073741824 bytes at 0/100028"]);
}

#[test]
fn small_files_are_not_read_whole_when_they_are_huge() {
    let cases = [
        ("framing/timelines", "wal/00000002.history", "verify", "wal"),
        ("cluster/files", "data/global/pg_control", "slot list", "data"),
        ("cluster/files", "data/pg_replslot/plain/state", "slot list", "data"),
        ("operations/running", "data/global/pg_filenode.map", "catalog export", "data"),
        ("catalog-format-1/psql", "shop.catalog", "ddl --catalog FILE", "wal"),
        ("catalog-format-1/psql", "shop.catalog", "ddl --tables-file FILE", "wal"),
    ];
    for (name, file, words, path) in cases {
        let fixture = Fixture::open(17, name).private_copy();
        let file = fixture.path(file);
        inflate(&file);
        let outcome = run(&words.replace("FILE", file.to_str().unwrap()), &fixture.path(path));
        let is_named = outcome.stderr.contains(file.file_name().unwrap().to_str().unwrap());
        assert!(outcome.status != 0 && is_named, "{outcome}");
    }
}
