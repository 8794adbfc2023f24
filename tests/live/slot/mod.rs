//! Real servers load, stream and survive what `walscan slot create` and a plan's steps do to them.

mod advice;
mod interference;
mod plan;
#[cfg(feature = "replay")]
mod replay_plan;
#[cfg(feature = "replay")]
mod runbook;
mod streaming;
mod terminal;
mod trust;

use std::fs;
use std::path::PathBuf;

use walscan::Lsn;

use crate::support::{Server, Walscan, files_in, walscan};

/// A running server whose consumer has lost the rows since `target`.
struct Incident {
    server: Server,
    archive: PathBuf,
    target: Lsn,
}

impl Incident {
    /// The server keeps no WAL of its own, and its archiver refuses to store a file twice.
    fn begin(major: u8) -> Self {
        let mut server = Server::new(major, &[]);
        let archive = server.make_dir("the archive");
        let stored = format!("\"{}/%f\"", archive.display());
        server.configure(&format!(
            "wal_keep_size = 0\narchive_mode = on\n\
             archive_command = 'test ! -f {stored} && cp %p {stored}.tmp && mv {stored}.tmp {stored}'"
        ));
        server.start();
        server.each(&[
            r#"CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE "it's $odd" (id int PRIMARY KEY)"#,
            "CREATE PUBLICATION pub FOR TABLE t",
            "CHECKPOINT",
            "INSERT INTO t VALUES (0)",
        ]);
        Self { target: server.lsn(), server, archive }
    }

    /// Commits each row in a segment of its own.
    fn insert(&self, ids: impl IntoIterator<Item = u32>) {
        for id in ids {
            self.server.each(&[&format!("INSERT INTO t VALUES ({id})"), "SELECT pg_switch_wal()"]);
        }
    }

    /// Lets a checkpoint remove the WAL so far from `pg_wal`.
    fn lose_wal(&self) {
        self.server.sql("SELECT txid_current()");
        let last = self.server.value("SELECT pg_walfile_name(pg_switch_wal())");
        self.server
            .wait_until(&format!("SELECT last_archived_wal >= '{last}' FROM pg_stat_archiver"));
        self.server.sql("CHECKPOINT");
        assert!(!self.server.wal_dir().join(last).exists());
    }

    fn slot_create(&self, server: &Server, plugin: &str) -> Walscan {
        let options = format!("--plugin {plugin} --database postgres --lsn {}", self.target);
        let command = walscan("slot create rewound").words(&options);
        command.arg("--restore-from").arg(&self.archive).arg(server.data_dir())
    }

    /// Asserts that each restored segment is the archive's, byte for byte.
    fn check_restored_segments(&self, server: &Server) {
        for file in files_in(&server.wal_dir()) {
            if let Ok(archived) = fs::read(self.archive.join(file.file_name().unwrap())) {
                assert!(fs::read(&file).unwrap() == archived, "{}", file.display());
            }
        }
    }
}

fn peek(slot: &str) -> String {
    format!(
        "SELECT data FROM pg_logical_slot_peek_changes('{slot}', NULL, NULL, 'skip-empty-xacts', 'on')"
    )
}

/// The ids in the lines of a test_decoding stream.
fn inserted_ids(stream: &[impl AsRef<str>]) -> Vec<u32> {
    let id = |line: &str| line.strip_prefix("table public.t: INSERT: id[integer]:")?.parse().ok();
    stream.iter().filter_map(|line| id(line.as_ref())).collect()
}
