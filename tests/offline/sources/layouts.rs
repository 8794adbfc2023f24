//! The folders and names that archivers make.

use std::os::unix::fs::symlink;

use super::*;

const NOT_WAL: &[u8] = b"this is not WAL";

#[test]
fn pgbackrest() {
    let sample = Sample::finished();
    for file in &sample.files {
        let path = format!("repo/archive/main/17-1/{}.zst", file.pgbackrest_path());
        sample.write(&path, &pack("zst", &file.bytes));
        sample.write(&format!("{path}.pgbackrest.tmp"), NOT_WAL);
    }
    sample.write("repo/archive/main/archive.info", NOT_WAL);
    sample.assert_whole(&[&sample.path("repo")]);
}

#[test]
fn the_checksum_in_a_name_covers_bytes_that_no_record_does() {
    let sample = Sample::finished();
    for (index, file) in sample.files.iter().enumerate() {
        let mut bytes = file.bytes.clone();
        // The padding in a page header.
        bytes[20] ^= u8::from(index == 2);
        sample.write(&format!("plain/{}", file.pgbackrest_path()), &bytes);
        sample.write(&format!("packed/{}.gz", file.pgbackrest_path()), &pack("gz", &bytes));
    }
    for folder in ["plain", "packed"] {
        assert_damage(&[&sample.path(folder)], &sample.files[2].name, "SHA-1");
    }
}

#[test]
fn wal_g() {
    let sample = Sample::finished();
    for file in &sample.files {
        sample.write(&format!("store/wal_005/{}.lz4", file.name), &pack("lz4", &file.bytes));
        sample.write(&format!("store/wal_005/{}_delta.lz4", file.name), NOT_WAL);
    }
    sample.write("store/basebackups_005/base_1/tar_partitions/part_001.tar.lz4", b"not opened");
    sample.assert_whole(&[&sample.path("store")]);
}

#[test]
fn barman() {
    let sample = Sample::of("partial");
    let [whole, partial] = &sample.files[..] else { panic!("two files") };
    let archived = format!("main/wals/{}/{}", &whole.name[..16], whole.name);
    sample.write(&archived, &pack("bz2", &whole.bytes));
    sample.write(&format!("main/streaming/{}", partial.name), &partial.bytes);
    sample.write(&format!("main/errors/{}.20260302T152304Z.duplicate", whole.name), &partial.bytes);
    sample.write("main/wals/xlog.db", NOT_WAL);
    sample.assert_whole(&[&sample.path("main")]);
}

#[test]
fn pg_probackup() {
    let sample = Sample::of("partial");
    for file in &sample.files {
        let (name, partial) = file.name.split_at(24);
        sample.write(&format!("wal/main/{name}.gz{partial}"), &pack("gz", &file.bytes));
        sample.write(&format!("wal/main/{name}.gz.part"), NOT_WAL);
    }
    sample.assert_whole(&[&sample.path("wal")]);
}

#[test]
fn names_in_lower_case_and_with_suffixes_of_the_users_own() {
    let sample = Sample::of("records");
    sample.write(&format!("wal/{}", sample.files[0].name.to_lowercase()), &sample.files[0].bytes);
    sample.write(&format!("wal/{}.saved", sample.files[1].name), &sample.files[1].bytes);
    sample.write(&format!("wal/{}.txt", sample.files[1].name), NOT_WAL);
    sample.assert_whole(&[&sample.path("wal")]);
}

#[test]
fn paths_are_merged_in_any_order() {
    let sample = Sample::finished();
    for (index, file) in sample.files.iter().enumerate() {
        sample.write(&format!("{}/{}", index % 2, file.name), &file.bytes);
    }
    let again = sample.path(&format!("0/{}", sample.files[0].name));
    sample.assert_whole(&[&sample.path("1"), &again, &sample.path("0"), &sample.path("1")]);
}

#[test]
fn a_renamed_segment_is_placed_by_its_header() {
    let sample = Sample::of("images");
    let bytes = &sample.files[0].bytes;
    sample.assert_whole(&[&sample.write("RECOVERYXLOG", bytes)]);
    sample.assert_whole(&[&sample.write("for-support.bin", &pack("xz", bytes))]);
    sample.assert_whole(&[&sample.write("wal.br", &pack("br", bytes))]);
}

#[test]
fn links_are_followed_and_loops_end() {
    let sample = Sample::of("records");
    let wal = sample.store("disk/a/b");
    fs::create_dir(sample.path("top")).unwrap();
    symlink(sample.path("disk"), sample.path("top/link")).unwrap();
    symlink(sample.path("top"), wal.join("back")).unwrap();
    symlink("self", wal.join("self")).unwrap();
    sample.assert_whole(&[&sample.path("top")]);
}

#[test]
fn files_that_are_not_needed_are_not_opened() {
    let sample = Sample::of("boundaries");
    let wal = sample.store("wal");
    for number in 1..10 {
        symlink("nowhere", wal.join(format!("0000000100000000{number:08X}"))).unwrap();
    }
    let last = sample.fixture.lsn("last_record");
    let dump = walscan(&format!("dump --format json --start {last}")).arg(wal).run().exits(0);
    assert_eq!(dump.json_lines().len(), 1);
}

#[test]
fn pg_probackups_last_segment_is_a_finished_one() {
    let sample = Sample::finished();
    let last = sample.files.last().unwrap();
    let zeros = vec![0; SEGMENT];
    sample.store("gzipped/wal/main");
    fs::remove_file(sample.path(&format!("gzipped/wal/main/{}", last.name))).unwrap();
    sample.write(&format!("gzipped/wal/main/{}.gz", last.name), &pack("gz", &zeros));
    assert_damage(&[&sample.path("gzipped")], &last.name, "zeros");

    // Plain files in such a folder may as well be a copy of a pg_wal.
    sample.store("plain/wal/main");
    sample.write(&format!("plain/wal/main/{}", last.name), &zeros);
    verify(&[&sample.path("plain")]).exits(0);
    sample.write("plain/backups/main/pg_probackup.conf", b"");
    assert_damage(&[&sample.path("plain")], &last.name, "zeros");
}

#[test]
fn pgmoneta() {
    let sample = Sample::finished();
    for file in &sample.files {
        let mut packed = Vec::new();
        let mut previous: &[u8] = &[];
        for block in file.bytes.chunks(4096) {
            let linked = lz4_flex::block::compress_with_dict(block, previous);
            packed.extend((linked.len() as u32).to_le_bytes().into_iter().chain(linked));
            previous = block;
        }
        sample.write(&format!("primary/wal/{}.lz4", file.name), &packed);
        sample.write(&format!("cut/{}.lz4", file.name), &packed[..packed.len() - 3]);
    }
    sample.assert_whole(&[&sample.path("primary")]);
    assert_damage(&[&sample.path("cut")], &sample.files[0].name, "cut short");
}

#[test]
fn what_tools_keep_below_a_pg_wal_is_not_wal() {
    let sample = Sample::of("records");
    let (first, pg_wal) = (&sample.files[0], sample.store("data/pg_wal"));
    let folders = ["walg_data/walg_archive_status", ".wal-g/prefetch/running", "pbk_prefetch", "x"];
    for folder in folders {
        for name in [&first.name, "000000010000000000000001", "000000010000000000000F00"] {
            sample.write(&format!("data/pg_wal/{folder}/{name}"), b"");
        }
        sample.write(&format!("data/pg_wal/{folder}/000000010000000000000F01"), &first.bytes[..99]);
    }
    sample.write(&format!("data/pg_wal/{}.lz4.sig", first.name), NOT_WAL);
    sample.assert_whole(&[&pg_wal]);
    sample.assert_whole(&[&pg_wal, &pg_wal.join("walg_data")]);

    let mut tar = tar::Builder::new(Vec::new());
    tar.append_dir_all("data", sample.path("data")).unwrap();
    sample.assert_whole(&[&sample.write("data.tar", &tar.into_inner().unwrap())]);
}

#[test]
fn an_archive_below_a_pg_wal_is_read() {
    let sample = Sample::of("records");
    let last = sample.files.last().unwrap();
    sample.store("pg_wal/archive");
    sample.write(&format!("pg_wal/{}", last.name), &last.bytes);
    sample.assert_whole(&[&sample.path("pg_wal")]);
}
