//! Healthy clusters whose files look odd: every command must read them as whole.

use std::fs;
use std::path::{Path, PathBuf};

use walscan::Lsn;

use crate::support::{Outcome, Server, files_in, for_each_major, stdout_of, walscan};

const ROWS: usize = 12_000;

/// Inserts rows over more than one segment, and returns a position from which they can be replayed.
fn insert_rows(server: &Server) -> Lsn {
    server.each(&["CREATE TABLE t (id int, v text)", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    let target = server.lsn();
    server.sql(&format!("INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, {ROWS}) n"));
    target
}

/// Runs every reading command but `verify`, which must all succeed.
fn read(server: &Server, target: Lsn, rows: usize, archives: &[&Path]) -> Vec<Outcome> {
    let run = |words: &str| {
        let command = walscan(&format!("{words} {target}")).arg(server.data_dir());
        archives.iter().fold(command, |command, archive| command.arg(archive)).run().exits(0)
    };
    let changes = run("changes --format test-decoding --start");
    assert_eq!(changes.stdout.matches("table public.t: INSERT").count(), rows);
    let others = ["find-restart --lsn", "xacts --start", "dump --start", "stats --start"];
    others.into_iter().chain(["ddl --start"]).map(run).chain([changes]).collect()
}

fn verify(server: &Server, archives: &[&Path]) -> Outcome {
    let command = walscan("verify").arg(server.data_dir());
    archives.iter().fold(command, |command, archive| command.arg(archive)).run()
}

fn create_slot(server: &Server, target: Lsn, archives: &[&Path]) -> Outcome {
    let command = walscan("slot create rewound --plugin test_decoding --database postgres");
    let command = command.words(&format!("--lsn {target}")).arg(server.data_dir());
    archives.iter().fold(command, |command, it| command.arg("--restore-from").arg(it)).run()
}

fn rows_in_slot(server: &mut Server) -> usize {
    server.start();
    let query = "SELECT count(*) FROM pg_logical_slot_peek_changes('rewound', NULL, NULL) \
                 WHERE data LIKE 'table public.t: INSERT%'";
    server.value(query).parse().unwrap()
}

fn segment_at(server: &Server, lsn: Lsn) -> String {
    server.value(&format!("SELECT pg_walfile_name('{lsn}')"))
}

fn write(path: PathBuf, bytes: &[u8]) -> PathBuf {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(&path, bytes).unwrap();
    path
}

#[test]
fn markers_and_unfinished_copies() {
    let mut server = Server::started(17);
    let target = insert_rows(&server);
    let name = segment_at(&server, target);
    let far_ahead = segment_at(&server, target + (9 << 20));
    server.stop();
    let (archive, original) = (server.make_dir("archive"), server.wal_dir().join(&name));
    let whole = fs::read(&original).unwrap();

    write(server.wal_dir().join("walg_data/walg_archive_status").join(&name), b"");
    write(server.wal_dir().join(".wal-g/prefetch/running").join(far_ahead), &whole[..9000]);
    verify(&server, &[]).exits(0);
    assert!(read(&server, target, ROWS, &[]).iter().all(|it| !it.stderr.contains("warning")));

    let packed = write(archive.join(&name), &whole).with_extension("gz");
    stdout_of(std::process::Command::new("gzip").arg(archive.join(&name)));
    let cut = fs::read(&packed).unwrap()[..50_000].to_vec();
    fs::remove_file(&packed).unwrap();
    for (file, bytes) in [(archive.join(&name), &[][..]), (packed, &cut)] {
        let file = write(file, bytes).display().to_string();
        for outcome in read(&server, target, ROWS, &[&archive]) {
            assert!(outcome.stderr.contains(&format!("in place of {file}")), "{outcome}");
        }
        let verified = verify(&server, &[&archive]).exits(1);
        assert!(verified.stdout.contains(&file), "{verified}");
    }

    // The server reads only pg_wal, so a bad copy there must be replaced first.
    let second = server.make_dir("second");
    write(second.join(&name), &whole);
    fs::write(&original, &whole[..100_000]).unwrap();
    create_slot(&server, target, &[&second]).refuses(&[&name, "replace it"]);

    fs::remove_file(&original).unwrap();
    create_slot(&server, target, &[&archive, &second]).exits(0);
    assert!(fs::read(&original).unwrap() == whole);
    assert_eq!(rows_in_slot(&mut server), ROWS);
}

#[test]
fn an_archive_command_in_the_middle_of_a_copy() {
    let mut server = Server::new(17, &[]);
    let (archive, dir) = (server.make_dir("archive"), server.dir().display().to_string());
    // It writes the first part of each file, and the rest once `go` exists.
    let command = format!(
        "gzip < %p | head -c 700 > {dir}/archive/%f.gz; \
         until test -e {dir}/go || ! test -d {dir}; do sleep 0.1; done; \
         gzip < %p > {dir}/archive/%f.gz"
    );
    server.configure(&format!("archive_mode = on\narchive_command = '{command}'"));
    server.start();
    let target = insert_rows(&server);
    server.wait_until(&format!("SELECT count(*) > 0 FROM pg_ls_dir('{dir}/archive')"));

    read(&server, target, ROWS, &[&archive]);
    let verified = verify(&server, &[&archive]).exits(0);
    assert!(verified.stderr.contains("still archiving"), "{verified}");

    fs::write(server.dir().join("go"), "").unwrap();
    server.wait_until("SELECT count(*) = 0 FROM pg_ls_archive_statusdir() WHERE name ~ 'ready'");
    assert_eq!(verify(&server, &[&archive]).exits(0).stderr, "");
}

#[test]
fn segments_recycled_by_a_promotion_at_a_recovery_target() {
    for_each_major(|major| {
        let primary = Server::started(major);
        primary.sql("CREATE TABLE t (id int)");
        let mut server = primary.base_backup(&["--write-recovery-conf"]);
        server.configure("recovery_target_name = 'here'\nrecovery_target_action = 'pause'");
        server.start();
        primary.sql("SELECT pg_create_restore_point('here')");
        for _ in 0..4 {
            primary.each(&["SELECT pg_switch_wal()", "INSERT INTO t VALUES (0)"]);
        }
        let flushed = primary.value("SELECT pg_current_wal_flush_lsn()");
        server.wait_until(&format!("SELECT pg_last_wal_receive_lsn() >= '{flushed}'"));
        server.wait_until("SELECT pg_is_wal_replay_paused()");
        server.promote();
        server.sql("CHECKPOINT");
        let target = server.lsn();
        server.sql("INSERT INTO t VALUES (1)");
        let current = server.wal_dir().join(segment_at(&server, target));
        server.stop();
        let future = files_in(&server.wal_dir()).into_iter().filter(|file| *file > current);
        assert!(future.count() > 1, "no segment was recycled");

        verify(&server, &[]).exits(0);
        read(&server, target, 1, &[]);
        create_slot(&server, target, &[]).exits(0);
        assert_eq!(rows_in_slot(&mut server), 1);
    });
}
