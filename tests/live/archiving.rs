//! A server that archives its WAL, and recoveries from that archive.

use std::fs;
use std::path::{Path, PathBuf};

use crate::support::Server;

/// A running server, and its archive.
pub fn archiving_server(major: u8, settings: &str) -> (Server, PathBuf) {
    let mut server = Server::new(major, &[]);
    let archive = server.make_dir("archive");
    let stored = format!("{}/%f", archive.display());
    server.configure(&format!(
        "archive_mode = on\narchive_command = 'cp %p {stored}.tmp && mv {stored}.tmp {stored}'\n{settings}"
    ));
    server.start();
    (server, archive)
}

/// Finishes the current segment, waits until it is archived, and returns its name.
pub fn archive_segment(server: &Server) -> String {
    let name = server.value("SELECT pg_walfile_name(pg_switch_wal())");
    server.wait_until(&format!(
        "SELECT count(*) = 1 FROM pg_ls_archive_statusdir() WHERE name = '{name}.done'"
    ));
    name
}

/// A copy of the backup, set to recover from the archive with these settings.
pub fn restore(backup: &Server, archive: &Path, target: &str) -> Server {
    let restored = backup.copy();
    restored.configure(&format!(
        "archive_mode = off\nrestore_command = 'cp {}/%f %p'\nrecovery_target_action = promote\n{target}",
        archive.display(),
    ));
    fs::write(restored.data_dir().join("recovery.signal"), "").unwrap();
    restored
}

/// The same, once it has recovered and been promoted.
pub fn recover(backup: &Server, archive: &Path, target: &str) -> Server {
    let mut restored = restore(backup, archive, target);
    restored.start();
    restored.wait_until("SELECT NOT pg_is_in_recovery()");
    restored
}
