//! Input that walscan cannot use: exit status 2, with the cause.

use super::*;

/// The first segment of a fixture, with other bytes at `offset` of its header.
fn with_header(offset: usize, bytes: &[u8]) -> Outcome {
    let mut sample = Sample::of("images");
    sample.files[0].bytes[offset..][..bytes.len()].copy_from_slice(bytes);
    verify(&[&sample.store("wal")])
}

#[test]
fn no_segments() {
    let sample = Sample::of("images");
    verify(&[&sample.path("missing")]).refuses(&["missing", "check the path"]);
    verify(&[sample.dir.path()]).refuses(&["no WAL segments in"]);
    verify(&[&sample.write("notes.txt", b"hello")]).refuses(&["no WAL segments in", "notes.txt"]);
    verify(&[Path::new("/dev/null")]).refuses(&["not a regular file"]);
}

#[test]
fn no_header() {
    let sample = Sample::of("images");
    let path = sample.write(&format!("data/pg_wal/{}", sample.files[0].name), &[0xA5; SEGMENT]);
    verify(&[&path]).refuses(&[&sample.files[0].name, "does not start with a WAL page header"]);
    sample.write("data/pg_encryption/key.bin", b"");
    verify(&[&path]).refuses(&["key.bin", "encrypts"]);
}

#[test]
fn another_version_or_fork() {
    with_header(0, &0xD101u16.to_le_bytes()).refuses(&["D101", "PostgreSQL 12", "13 to 18"]);
    with_header(0, &0xD122u16.to_le_bytes()).refuses(&["PostgreSQL 19"]);
    with_header(0, &0xBEEFu16.to_le_bytes()).refuses(&["BEEF", "no known"]);
    with_header(36, &32768u32.to_le_bytes()).refuses(&["32768", "Greenplum"]);
}

#[test]
fn two_clusters() {
    let (ours, theirs) =
        (Fixture::open(17, "framing/records"), Fixture::open(16, "framing/recycled"));
    verify(&[&ours.path("wal"), &theirs.path("wal")]).refuses(&["more than one cluster"]);

    let sample = Sample::of("records");
    let wal = sample.store("wal");
    let foreign = &files_in(&theirs.path("wal"))[0];
    fs::copy(foreign, wal.join("000000010000000000000099")).unwrap();
    verify(&[&wal]).refuses(&["more than one cluster", "000000010000000000000099"]);
}

#[test]
fn one_damaged_header_is_not_another_cluster_or_version() {
    // The magic, the system id, the segment size and the page size.
    for (offset, bits) in [(0, 0x01), (25, 0x01), (34, 0x30), (37, 0x60)] {
        let mut sample = Sample::of("boundaries");
        sample.files[0].bytes[offset] ^= bits;
        assert_damage(&[&sample.store("wal")], &sample.files[0].name, "");
    }
}

#[test]
fn encrypted_files() {
    let sample = Sample::of("boundaries");
    let name = &sample.files[3].name;
    let cases: [(&str, &[u8], &str); 6] = [
        (".gz", b"Salted__", "pgBackRest"),
        (".lz4", b"\x85\x01\x0C\x03", "OpenPGP"),
        ("", b"pghoa1", "pghoard"),
        (".br", b"yckms", "Yandex"),
        (".zstd.aes", b"", "encrypted"),
        (".lz4", b"", "damaged or encrypted"),
    ];
    for (suffix, start, cause) in cases {
        let path = sample.write(&format!("{name}{suffix}"), &[start, &[0xA5; 500]].concat());
        verify(&[&path]).refuses(&[name, cause]);
    }
    let wal = sample.store("wal");
    sample.write(&format!("wal/{name}"), b"Salted__12345678");
    verify(&[&wal]).refuses(&[name, "encrypted"]);
}

#[test]
fn a_segment_that_cannot_be_opened_is_never_ignored() {
    let sample = Sample::of("records");
    let wal = sample.store("wal");
    let name = "0000000100000000000000F0";
    std::os::unix::fs::symlink("nowhere", wal.join(name)).unwrap();
    verify(&[&wal]).refuses(&[name, "No such file"]);

    fs::remove_file(wal.join(name)).unwrap();
    rustix::fs::mkfifoat(rustix::fs::CWD, wal.join(name), rustix::fs::Mode::RUSR).unwrap();
    verify(&[&wal]).refuses(&[name, "not a regular file"]);
}

#[test]
fn a_name_that_does_not_fit_the_segment_size() {
    let sample = Sample::of("records");
    sample.write("wal/000000010000000000001000", b"");
    verify(&[&sample.store("wal")]).refuses(&["000000010000000000001000", "not a possible name"]);
}

#[test]
fn folders_nested_too_deeply() {
    let sample = Sample::of("images");
    sample.store(&"d/".repeat(40));
    verify(&[sample.dir.path()]).refuses(&["more than 32 folders deep"]);
}
