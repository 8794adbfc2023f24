//! A scratch PostgreSQL server that listens on a Unix socket in its own folder.

use std::fs::{self, File};
use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;
use walscan::Lsn;

use super::files::{copy_tree, scratch_dir, stdout_of};
use super::{Install, Rows, Session, SqlError};

/// Small and fast. Nothing is vacuumed and no WAL is removed unless a test asks for it.
const SETTINGS: &str = "
listen_addresses = ''
fsync = off
shared_buffers = 16MB
max_connections = 30
max_prepared_transactions = 10
wal_level = logical
wal_keep_size = 4GB
max_wal_size = 4GB
checkpoint_timeout = 1h
autovacuum = off
jit = off
timezone = 'UTC'
wal_retrieve_retry_interval = 50ms
";
const PATIENCE: Duration = Duration::from_secs(120);

/// A cluster in a scratch folder. Dropping it stops the server and removes the folder.
///
/// The SQL methods share one session, in the database `postgres` until [`Self::use_database`].
pub struct Server {
    install: Install,
    dir: TempDir,
    postmaster: Option<Child>,
    port: u16,
    database: String,
    shared_session: Mutex<Option<Session>>,
}

impl Server {
    /// A running server with 1 MB segments at `wal_level = logical`.
    pub fn started(major: u8) -> Self {
        Self::started_with(major, "")
    }

    /// As [`Self::started`], with more lines for `postgresql.conf`.
    pub fn started_with(major: u8, settings: &str) -> Self {
        let mut server = Self::new(major, &[]);
        server.configure(settings);
        server.start();
        server
    }

    /// A stopped cluster, as `initdb` makes it with these extra arguments.
    pub fn new(major: u8, initdb_args: &[&str]) -> Self {
        Self::of(Install::of(major), initdb_args)
    }

    /// As [`Self::new`], for one particular installation.
    pub fn of(install: Install, initdb_args: &[&str]) -> Self {
        let server = Self::empty(install, "postgres");
        copy_tree(&server.install.template(initdb_args), &server.data_dir());
        server.configure(SETTINGS);
        server
    }

    fn empty(install: Install, database: &str) -> Self {
        let dir = scratch_dir();
        Install::hand_over(dir.path());
        let database = database.to_owned();
        Self {
            install,
            dir,
            postmaster: None,
            port: 5432,
            database,
            shared_session: Mutex::default(),
        }
    }

    /// A stopped cluster with a copy of this one's files, as they are now.
    pub fn copy(&self) -> Self {
        let copy = Self::empty(self.install.clone(), &self.database);
        copy_tree(&self.data_dir(), &copy.data_dir());
        copy
    }

    /// A stopped cluster made by `pg_basebackup`, with these extra arguments.
    pub fn base_backup(&self, args: &[&str]) -> Self {
        let backup = Self::empty(self.install.clone(), &self.database);
        let mut command = self.command("pg_basebackup");
        command.args(["--no-sync", "--checkpoint=fast", "--no-manifest"]).args(args);
        stdout_of(command.arg("--pgdata").arg(backup.data_dir()));
        backup
    }

    /// A running standby that streams from this server.
    pub fn standby(&self) -> Self {
        let mut standby = self.base_backup(&["--write-recovery-conf", "--wal-method=fetch"]);
        standby.start();
        standby
    }

    /// Waits until this standby has replayed all that `primary` has committed.
    pub fn catch_up_with(&self, primary: &Self) {
        let lsn = primary.value("SELECT pg_current_wal_flush_lsn()");
        self.wait_until(&format!("SELECT pg_last_wal_replay_lsn() >= '{lsn}'"));
    }

    /// Turns this standby into a primary on a new timeline.
    pub fn promote(&self) {
        self.sql("SELECT pg_promote(wait => false)");
        self.wait_until("SELECT NOT pg_is_in_recovery()");
    }

    /// The major version.
    pub fn major(&self) -> u8 {
        self.install.major()
    }

    /// The scratch folder, which holds the socket, the log and the data directory.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// The data directory.
    pub fn data_dir(&self) -> PathBuf {
        self.dir().join("data")
    }

    /// The data directory's `pg_wal`.
    pub fn wal_dir(&self) -> PathBuf {
        self.data_dir().join("pg_wal")
    }

    /// Makes a folder that the server can write to, for an archive or a tablespace.
    pub fn make_dir(&self, name: &str) -> PathBuf {
        let path = self.dir().join(name);
        fs::create_dir(&path).unwrap();
        Install::hand_over(&path);
        path
    }

    /// Makes the server listen on a free port of 127.0.0.1 too, from the next start on.
    pub fn listen_on_loopback(&mut self) {
        self.port = free_port();
        self.configure("listen_addresses = '127.0.0.1'");
    }

    /// The TCP port, which is also in the socket's name.
    pub fn port(&self) -> u16 {
        self.port
    }

    /// Appends lines to `postgresql.conf`, for the next start.
    pub fn configure(&self, settings: &str) {
        let file = File::options().append(true).open(self.data_dir().join("postgresql.conf"));
        writeln!(file.unwrap(), "{settings}").unwrap();
    }

    /// One of PostgreSQL's programs, with the environment pointing it at this cluster.
    pub fn command(&self, program: &str) -> Command {
        let mut command = self.install.command(program);
        command.env("PGDATA", self.data_dir()).env("PGHOST", self.dir());
        command.env("PGPORT", self.port.to_string());
        command.env("PGUSER", "postgres").env("PGDATABASE", &self.database);
        command
    }

    /// Runs one of PostgreSQL's programs, which must succeed, and returns what it printed.
    pub fn run(&self, program: &str, args: &[&str]) -> String {
        stdout_of(self.command(program).args(args))
    }

    /// What the server has logged.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.dir().join("log")).unwrap_or_default()).into_owned()
    }

    /// Starts the server and waits until it accepts connections.
    pub fn start(&mut self) {
        assert!(self.postmaster.is_none(), "the server is already running");
        let log = File::options().create(true).append(true).open(self.dir().join("log")).unwrap();
        let mut postgres = self.command("postgres");
        postgres.arg("-k").arg(self.dir()).stdout(log.try_clone().unwrap()).stderr(log);
        self.postmaster = Some(postgres.spawn().unwrap());
        wait_for("the server to start", || {
            if let Some(status) = self.postmaster.as_mut().unwrap().try_wait().unwrap() {
                self.postmaster = None;
                panic!("the server did not start ({status})");
            }
            self.reconnect().is_ok()
        });
    }

    /// Shuts down cleanly, with a checkpoint.
    pub fn stop(&mut self) {
        self.end_with(Signal::INT);
    }

    /// Stops at once, so that the next start has to recover.
    pub fn crash(&mut self) {
        self.end_with(Signal::QUIT);
    }

    /// Stops cleanly and starts again.
    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    fn end_with(&mut self, signal: Signal) {
        if let Some(mut postmaster) = self.postmaster.take() {
            kill_process(Pid::from_child(&postmaster), signal).unwrap();
            postmaster.wait().unwrap();
        }
        self.shared_session = Mutex::default();
    }

    /// Makes `database` the one that new sessions and the SQL methods use.
    pub fn use_database(&mut self, database: &str) {
        database.clone_into(&mut self.database);
        self.reconnect().unwrap();
    }

    fn reconnect(&mut self) -> Result<(), SqlError> {
        self.shared_session = Mutex::new(Some(self.connect(&self.database)?));
        Ok(())
    }

    /// The server's Unix socket.
    pub fn socket(&self) -> PathBuf {
        self.dir().join(format!(".s.PGSQL.{}", self.port))
    }

    /// A new session in `database`.
    pub fn connect(&self, database: &str) -> Result<Session, SqlError> {
        Session::connect(&self.socket(), database)
    }

    /// A new session, for a transaction that runs beside others.
    pub fn session(&self) -> Session {
        self.connect(&self.database).unwrap()
    }

    fn with_session<T>(&self, action: impl FnOnce(&mut Session) -> T) -> T {
        action(self.shared_session.lock().unwrap().as_mut().expect("the server is stopped"))
    }

    /// See [`Session::try_sql`].
    pub fn try_sql(&self, sql: &str) -> Result<Rows, SqlError> {
        self.with_session(|session| session.try_sql(sql))
    }

    /// See [`Session::sql`].
    pub fn sql(&self, sql: &str) -> Rows {
        self.with_session(|session| session.sql(sql))
    }

    /// Runs each statement by itself, as `VACUUM` and `CREATE DATABASE` require.
    pub fn each(&self, statements: &[&str]) {
        for statement in statements {
            self.sql(statement);
        }
    }

    /// See [`Session::column`].
    pub fn column(&self, sql: &str) -> Vec<String> {
        self.with_session(|session| session.column(sql))
    }

    /// See [`Session::value`].
    pub fn value(&self, sql: &str) -> String {
        self.with_session(|session| session.value(sql))
    }

    /// Where the next record will start.
    pub fn lsn(&self) -> Lsn {
        self.with_session(Session::lsn)
    }

    /// Repeats a query until it gives true.
    pub fn wait_until(&self, query: &str) {
        wait_for(query, || self.sql(query) == [[Some("t".to_owned())]]);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.crash();
        if thread::panicking() {
            let log = self.log();
            let tail = &log[log.ceil_char_boundary(log.len().saturating_sub(1500))..];
            let _ =
                writeln!(std::io::stderr(), "-- end of PostgreSQL {}'s log:\n{tail}", self.major());
        }
    }
}

fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// Repeats `is_done` until it gives true.
pub fn wait_for(what: &str, mut is_done: impl FnMut() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < PATIENCE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(10).max(started.elapsed() / 10));
    }
}
