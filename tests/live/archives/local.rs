//! Archives that pgBackRest, Barman, PostgreSQL's own tools, tar and the compressors really wrote.
//!
//! `pg_waldump` on the plain segments says how many records there are.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;

use super::{
    ARCHIVERS_MAJOR, archive_current_segment, archiving_server, fill, pgbackrest_repository, tool,
};
use crate::support::{Install, Server, files_in, for_each_major, stdout_of, walscan};

fn verify(paths: &[&Path]) -> Value {
    let command = walscan("verify --format json");
    paths.iter().fold(command, |command, path| command.arg(path)).run().exits(0).json()
}

/// A running server, and a plain archive of a few of its segments.
struct Archived {
    server: Server,
    segments: Vec<PathBuf>,
    records: usize,
}

impl Archived {
    fn new(major: u8) -> Self {
        let (server, archive) = archiving_server(major);
        fill(&server, 15_000);
        archive_current_segment(&server);
        let segments = files_in(&archive);
        let mut waldump = server.command("pg_waldump");
        let dump = stdout_of(waldump.args([&segments[0], segments.last().unwrap()]));
        Self { server, segments, records: dump.lines().count() }
    }

    #[track_caller]
    fn assert_is_in(&self, path: &Path) {
        assert_eq!(verify(&[path])["records"], self.records, "{}", path.display());
    }
}

#[test]
fn pgbackrest() {
    let archived = Archived::new(ARCHIVERS_MAJOR);
    let server = &archived.server;
    let push = |name: &str, settings: &str| {
        pgbackrest_repository(server, name, settings, &archived.segments).0
    };
    for codec in ["none", "gz", "bz2", "lz4", "zst"] {
        let repo = push(codec, &format!("compress-type={codec}"));
        archived.assert_is_in(&repo);
        verify(&[&repo, &server.data_dir()]);
    }
}

#[test]
fn barman() {
    let archived = Archived::new(ARCHIVERS_MAJOR);
    let server = &archived.server;
    let custom = "custom\ncustom_compression_filter = xz -0\ncustom_decompression_filter = xz -d\n\
                  custom_compression_magic = 0xfd377a585a00";
    for (name, compression) in [("gzip", "gzip"), ("bzip2", "pybzip2"), ("xz", custom)] {
        let (home, dir) = (server.make_dir(name), server.dir().display());
        server.make_dir(&format!("{name}/main"));
        let incoming = server.make_dir(&format!("{name}/main/incoming"));
        stdout_of(tool(server, "cp").args(&archived.segments).arg(&incoming));
        let user = stdout_of(tool(server, "id").arg("-un"));
        let config = format!(
            "[barman]\nbarman_home = {dir}/{name}\nbarman_user = {user}log_file = {dir}/barman.log\n\
             [main]\ndescription = test\nconninfo = host={dir} user=postgres\nssh_command = true\n\
             archiver = on\nbackup_options = concurrent_backup\ncompression = {compression}\n"
        );
        fs::write(server.dir().join("barman.conf"), config).unwrap();
        stdout_of(tool(server, "barman").args(["--config", "barman.conf", "archive-wal", "main"]));
        assert_eq!(files_in(&incoming), [] as [PathBuf; 0], "barman archived nothing");
        archived.assert_is_in(&home);
    }
}

#[test]
fn compressors() {
    let archived = Archived::new(18);
    let programs = "gzip -k;bzip2 -k;xz -k -1;xz -k -1 --format=lzma;zstd -q --long;pzstd -q;\
                    lz4 -qm;lz4 -qm -BD -B4 -BX;lz4 -qml;brotli -q 4";
    for (index, program) in programs.split(';').enumerate() {
        let folder = archived.server.make_dir(&index.to_string());
        for segment in &archived.segments {
            let copy = folder.join(segment.file_name().unwrap());
            fs::copy(segment, &copy).unwrap();
            Install::hand_over(&copy);
            stdout_of(tool(&archived.server, "env").args(program.split(' ')).arg(&copy));
            fs::remove_file(copy).unwrap();
        }
        archived.assert_is_in(&folder);
    }
}

/// pgmoneta stores the linked 4 kB blocks that liblz4 makes, without the frame around them.
#[test]
fn linked_lz4_blocks_in_pgmonetas_layout() {
    let (frame_header_len, end_mark_len) = (7, 4);
    let archived = Archived::new(16);
    let folder = archived.server.make_dir("wal");
    for segment in &archived.segments {
        let mut lz4 = Command::new("lz4");
        let frame = lz4.args(["-c", "-BD", "-B4096", "--no-frame-crc"]).arg(segment).output();
        let frame = frame.unwrap().stdout;
        let file = folder.join(segment.file_name().unwrap()).with_extension("lz4");
        fs::write(file, &frame[frame_header_len..frame.len() - end_mark_len]).unwrap();
    }
    archived.assert_is_in(&folder);
}

#[test]
fn gnu_tar_with_sparse_members() {
    let archived = Archived::new(14);
    let server = &archived.server;
    stdout_of(tool(server, "cp").args(["-r", "--sparse=always", "plain", &"long-name".repeat(15)]));
    let formats = ["gnu", "oldgnu", "pax --sparse-version=0.0", "pax --sparse-version=0.1", "pax"];
    for (index, format) in formats.iter().enumerate() {
        for suffix in ["tar", "tar.gz"] {
            let name = format!("{index}.{suffix}");
            let options = format!("-caSf {name} --hole-detection=raw --format={format}");
            stdout_of(tool(server, "tar").args(options.split(' ')).arg("long-name".repeat(15)));
            archived.assert_is_in(&server.dir().join(name));
        }
        let len = fs::metadata(server.dir().join(format!("{index}.tar"))).unwrap().len();
        assert!(len < (archived.segments.len() as u64) << 20, "{format} is not sparse");
    }
}

#[test]
fn pg_basebackup() {
    let (server, archive) = archiving_server(17);
    for options in [["-Xstream", "-Znone"], ["-Xstream", "-Zgzip:1"], ["-Xfetch", "-Zlz4"]] {
        let backup = server.base_backup(&[&["--format=tar"][..], &options].concat());
        assert_ne!(verify(&[&backup.data_dir()])["records"], 0);
        fill(&server, 10);
        archive_current_segment(&server);
        let (mut all, mut both) = (verify(&[&archive]), verify(&[&backup.data_dir(), &archive]));
        // A backup goes by its path if it is given, and else by its label.
        assert_ne!(all["backups"].take(), both["backups"].take());
        assert_eq!(both, all, "{options:?}");
    }
}

#[test]
fn pg_receivewal_that_was_killed() {
    let server = Server::started(17);
    for compression in ["none", "gzip", "lz4"] {
        let folder = server.make_dir(compression);
        let mut command = server.command("pg_receivewal");
        command.args(["--synchronous", "--no-loop", "--compress", compression, "--directory"]);
        let mut receiver = command.arg(&folder).spawn().unwrap();
        server.wait_until("SELECT count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming'");
        fill(&server, 15_000);
        let flushed = server.value("SELECT pg_current_wal_flush_lsn()");
        server.wait_until(&format!("SELECT flush_lsn >= '{flushed}' FROM pg_stat_replication"));
        receiver.kill().unwrap();
        receiver.wait().unwrap();
        server.wait_until("SELECT count(*) = 0 FROM pg_stat_replication");

        assert!(files_in(&folder).last().unwrap().extension().unwrap() == "partial");
        let timeline = &verify(&[&folder])["timelines"][0];
        let [first, end] = ["first_lsn", "end_lsn"].map(|key| timeline[key].as_str().unwrap());
        assert_eq!(server.value(&format!("SELECT '{end}'::pg_lsn >= '{flushed}'")), "t");
        let dump = server.run("pg_waldump", &["--start", first, "--end", end]);
        assert_eq!(timeline["records"], dump.lines().count(), "{compression}");
        verify(&[&folder, &server.data_dir()]);
    }
}

#[test]
fn several_promotions_in_one_segment() {
    for_each_major(promote_three_times);
}

fn promote_three_times(major: u8) {
    let (mut server, archive) = archiving_server(major);
    fill(&server, 10);
    archive_current_segment(&server);
    for _ in 0..3 {
        server.sql("INSERT INTO filler VALUES (0, 'on another timeline')");
        server.stop();
        fs::write(server.data_dir().join("standby.signal"), "").unwrap();
        // With archiving on, every shutdown would switch to a new segment.
        server.configure("archive_mode = off");
        server.start();
        server.promote();
    }
    server.stop();

    let report = verify(&[&archive, &server.data_dir()]);
    let timelines = report["timelines"].as_array().unwrap();
    assert_eq!(timelines.len(), 4);
    let newest = files_in(&server.wal_dir())
        .into_iter()
        .filter(|file| file.file_name().unwrap().to_str().unwrap().starts_with("00000004"));
    let only_newest = server.make_dir("newest");
    for file in newest {
        fs::copy(&file, only_newest.join(file.file_name().unwrap())).unwrap();
    }
    // The one file of timeline 4 holds all the records of the two timelines before it.
    let from_one_file = verify(&[&archive, &only_newest]);
    let first = timelines[1]["first_lsn"].as_str().unwrap();
    let mut waldump = server.command("pg_waldump");
    waldump.args(["--timeline=4", "--start", first]);
    let expected = String::from_utf8(waldump.output().unwrap().stdout).unwrap().lines().count();
    for report in [report.clone(), from_one_file] {
        let records = (1..4).map(|at| report["timelines"][at]["records"].as_u64().unwrap());
        assert_eq!(records.sum::<u64>(), expected as u64, "{report:#}");
    }
}

#[test]
fn a_standbys_recycled_pg_wal_agrees_with_its_primarys() {
    let primary = Server::started_with(17, "min_wal_size = 8");
    let mut standby = primary.base_backup(&["--write-recovery-conf"]);
    standby.configure("wal_keep_size = 0");
    standby.start();
    for _ in 0..3 {
        fill(&primary, 25_000);
        primary.sql("CHECKPOINT");
        standby.catch_up_with(&primary);
        standby.sql("CHECKPOINT");
    }
    fill(&primary, 15_000);
    standby.catch_up_with(&primary);
    standby.stop();
    fill(&primary, 1_000);
    let alone = verify(&[&primary.wal_dir()]);
    let merged = verify(&[&standby.wal_dir(), &primary.wal_dir()]);
    assert!(merged["records"].as_u64() >= alone["records"].as_u64(), "{merged:#}");
}
