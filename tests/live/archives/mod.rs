//! Archives and backups where they lie: in folders, in tars, in an object store, behind a command.

mod backups;
mod history;
mod local;
#[cfg(feature = "object-stores")]
mod object_store;
mod restore_command;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Server, stdout_of};

/// The newest major that Debian 12's pgBackRest and Barman know.
const ARCHIVERS_MAJOR: u8 = 15;

/// A program that is not PostgreSQL's, run by the server's account.
fn tool(server: &Server, name: &str) -> Command {
    let mut command = server.command("/usr/bin/env");
    command.env("HOME", server.dir()).current_dir(server.dir()).arg(name);
    command
}

fn fill(server: &Server, rows: u32) {
    server.sql("CREATE TABLE IF NOT EXISTS filler (id int, payload text)");
    server.sql(&format!(
        "INSERT INTO filler SELECT n, md5(n::text) FROM generate_series(1, {rows}) n"
    ));
}

fn archive_current_segment(server: &Server) {
    let name = server.value("SELECT pg_walfile_name(pg_switch_wal())");
    server.wait_until(&format!(
        "SELECT coalesce(last_archived_wal >= '{name}', false) FROM pg_stat_archiver"
    ));
}

fn archiving_server(major: u8) -> (Server, PathBuf) {
    let mut server = Server::new(major, &[]);
    let archive = server.make_dir("plain");
    let command = format!("cp %p {}/%f", archive.display());
    server.configure(&format!("archive_mode = on\narchive_command = '{command}'"));
    server.start();
    (server, archive)
}

/// Pushes `files` into a new pgBackRest repository. Returns that, and the option that names its
/// configuration.
fn pgbackrest_repository(
    server: &Server,
    name: &str,
    settings: &str,
    files: &[PathBuf],
) -> (PathBuf, String) {
    let (repo, config) = (server.make_dir(name), server.dir().join(format!("{name}.conf")));
    let (dir, data) = (server.dir().display(), server.data_dir().display().to_string());
    let text = format!(
        "[global]\nrepo1-path={dir}/{name}\nlock-path={dir}\nlog-level-file=off\n{settings}\n\
         [main]\npg1-path={data}\npg1-socket-path={dir}\npg1-user=postgres\n"
    );
    fs::write(&config, text).unwrap();
    let config = format!("--config={}", config.display());
    let run = |args: &[&str]| {
        stdout_of(tool(server, "pgbackrest").args([&config, "--stanza=main"]).args(args));
    };
    run(&["stanza-create"]);
    for file in files {
        run(&["archive-push", file.to_str().unwrap()]);
    }
    (repo, config)
}
