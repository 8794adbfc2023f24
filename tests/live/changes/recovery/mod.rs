//! Getting rows back from servers that nobody prepared: old rows by page redo, and `extract`.

mod extract;
mod histories;
mod mistakes;

use std::fs;
use std::path::PathBuf;

use walscan::Lsn;

use crate::support::{Server, copy_tree};

const REPLICA: &str = "wal_level = replica";

/// Commits `sql`, and returns its transaction's id.
fn commit(server: &Server, sql: &str) -> u32 {
    let mut session = server.session();
    session.sql(&format!("BEGIN; {sql}"));
    let xid = session.xid();
    session.sql("COMMIT");
    xid
}

/// Makes the server write out all of its WAL.
fn flush(server: &Server) {
    server.sql("SELECT pg_logical_emit_message(true, 'flush', '')");
}

/// Removes the WAL so far, as a server does by itself in time.
fn forget_wal(server: &Server) {
    server.each(&["ALTER SYSTEM SET wal_keep_size = 0", "SELECT pg_reload_conf()"]);
    server.wait_until("SELECT current_setting('wal_keep_size') = '0'");
    let last = server.value("SELECT pg_walfile_name(pg_switch_wal())");
    crate::support::wait_for("old WAL to go", || {
        server.sql("CHECKPOINT");
        !server.wal_dir().join(&last).exists()
    });
    server.each(&["ALTER SYSTEM RESET wal_keep_size", "SELECT pg_reload_conf()"]);
    server.wait_until("SELECT current_setting('wal_keep_size') <> '0'");
}

/// A copy of the WAL so far, away from its data directory.
fn archive(server: &Server) -> PathBuf {
    flush(server);
    let path = server.dir().join("archive");
    let _ = fs::remove_dir_all(&path);
    copy_tree(&server.wal_dir(), &path);
    path
}

/// A real recovery of `backup` with the WAL of `source`, to just before `lsn`.
fn recovered(backup: &Server, source: &Server, lsn: Lsn) -> Server {
    let mut server = backup.copy();
    server.configure(&format!(
        "restore_command = 'cp {}/%f %p'
         recovery_target_lsn = '{lsn}'
         recovery_target_inclusive = off
         recovery_target_action = promote",
        source.wal_dir().display()
    ));
    fs::write(server.data_dir().join("recovery.signal"), "").unwrap();
    server.start();
    server.wait_until("SELECT NOT pg_is_in_recovery()");
    for gid in server.column("SELECT gid FROM pg_prepared_xacts") {
        server.sql(&format!("ROLLBACK PREPARED '{gid}'"));
    }
    server
}

/// What `COPY what TO STDOUT options` writes.
fn copy_out(server: &Server, what: &str, options: &str) -> String {
    server.run("psql", &["-Xc", &format!("COPY {what} TO STDOUT {options}")])
}
