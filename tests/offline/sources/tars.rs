//! Segments inside tar files.

use super::*;

pub(super) fn tar_of<'a>(folder: &str, files: impl IntoIterator<Item = &'a File>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    let other = File { name: "backup_label".to_owned(), bytes: vec![b'x'; 700] };
    let mut append = |file: &File| {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes.len() as u64);
        builder.append_data(&mut header, format!("{folder}/{}", file.name), &*file.bytes).unwrap();
    };
    append(&other);
    files.into_iter().for_each(append);
    builder.into_inner().unwrap()
}

#[test]
fn members_may_be_in_any_order_and_the_tar_compressed() {
    let sample = Sample::of("boundaries");
    let in_order = tar_of("wal", &sample.files);
    let shuffled = tar_of(&"long/".repeat(40), [4, 0, 6, 2, 1, 5, 3].map(|at| &sample.files[at]));
    for (name, tar) in [("in-order", in_order), ("shuffled", shuffled)] {
        sample.assert_whole(&[&sample.write(&format!("{name}.tar"), &tar)]);
        for suffix in ["gz", "zst", "lz4", "br"] {
            let path = sample.write(&format!("{name}.tar.{suffix}"), &pack(suffix, &tar));
            sample.assert_whole(&[&path]);
        }
    }
}

#[test]
fn a_compressed_tar_may_be_larger_than_the_cache_and_leaves_nothing_behind() {
    let sample = Sample::of("boundaries");
    let expected = verify(&[&sample.store("wal")]).exits(0).json();
    let shuffled = tar_of("wal", [4, 0, 6, 2, 1, 5, 3].map(|at| &sample.files[at]));
    let (path, temporary) = (sample.write("wal.tgz", &pack("gz", &shuffled)), scratch_dir());
    let run = |size: &str, folder: &Path| {
        let command = walscan("verify --format json --cache-size").arg(size).arg(&path);
        command.env("TMPDIR", folder.to_str().unwrap()).run()
    };
    for (size, is_slow) in [("64kB", true), ("4MB", true), ("16MB", false)] {
        let outcome = run(size, temporary.path()).exits(0);
        assert_eq!(outcome.json(), expected, "{size}");
        assert_eq!(outcome.stderr.contains("raise --cache-size"), is_slow, "{outcome}");
    }
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
    run("16MB", &sample.path("nowhere")).refuses(&["wal.tgz", "nowhere", "set TMPDIR"]);
}

#[test]
fn members_may_be_compressed_too() {
    let sample = Sample::of("timelines");
    let expected = verify(&[&sample.store("wal")]).exits(0).json();
    let packed =
        |file: &File| File { name: format!("{}.gz", file.name), bytes: pack("gz", &file.bytes) };
    let tar = tar_of("wal", &sample.files.iter().map(packed).collect::<Vec<_>>());
    assert_eq!(verify(&[&sample.write("wal.tar", &tar)]).json(), expected);
    assert_eq!(verify(&[&sample.write("unnamed", &pack("zst", &tar))]).json(), expected);
}

#[test]
fn a_tar_in_a_folder_is_read_if_it_is_pg_wal_or_all_there_is() {
    let sample = Sample::of("records");
    let tar = tar_of(".", &sample.files);
    sample.write("backup/pg_wal.tar", &tar);
    sample.write("backup/base.tar", &tar[..2000]);
    sample.assert_whole(&[&sample.path("backup")]);
    sample.write("fetched/base.tar.gz", &pack("gz", &tar));
    sample.assert_whole(&[&sample.path("fetched")]);
}

#[test]
fn damage_names_the_member() {
    let mut sample = Sample::of("records");
    sample.files[0].bytes[5 * PAGE] ^= 1;
    let path = sample.write("wal.tgz", &pack("gz", &tar_of("wal", &sample.files)));
    assert_damage(&[&path], &format!("wal.tgz:wal/{}", sample.files[0].name), "magic");
}

#[test]
fn a_tar_that_cannot_be_listed_to_its_end_is_refused() {
    let sample = Sample::of("records");
    let mut tar = tar_of("wal", &sample.files);
    let second_header = 4 * 512 + SEGMENT;
    for len in [second_header - 4096, second_header, second_header + 100] {
        verify(&[&sample.write("cut.tar", &tar[..len])]).refuses(&["cut.tar", "cut short"]);
    }
    let packed = pack("gz", &tar);
    verify(&[&sample.write("cut.tgz", &packed[..packed.len() - 4])]).refuses(&["cut short"]);
    tar[second_header + 10] ^= 1;
    verify(&[&sample.write("bad.tar", &tar)]).refuses(&["bad.tar", "header is damaged"]);
    tar[second_header..][..1024].fill(0);
    verify(&[&sample.write("bad.tar", &tar)]).refuses(&["bad.tar", "header is damaged"]);
}

#[test]
fn tars_may_be_concatenated() {
    let sample = Sample::of("records");
    let tars: Vec<_> = sample.files.iter().flat_map(|file| tar_of("wal", [file])).collect();
    sample.assert_whole(&[&sample.write("wal.tar", &tars)]);
}
