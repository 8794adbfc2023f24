//! A running `walscan replay`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Child;
use std::thread;

use rustix::process::{Pid, Signal, kill_process};
use tempfile::TempDir;

use super::files::scratch_dir;
use super::server::wait_for;
use super::{Server, Walscan, walscan};

/// Dropping it kills walscan.
pub struct Relay {
    command: Walscan,
    child: Child,
    dir: TempDir,
}

impl Relay {
    /// A relay in front of `server` that reads its data directory and listens on a Unix socket.
    /// `words` has the other arguments, as in `--slot s --lsn 0/1500000`.
    pub fn of(server: &Server, words: &str) -> Self {
        Self::start(Self::command(server).words(words).arg(server.data_dir()))
    }

    /// The start of a command line for [`Self::start`], with no slot and no PATH.
    pub fn command(server: &Server) -> Walscan {
        let upstream = format!("host={} port={}", server.dir().display(), server.port());
        walscan("replay --allow-passwordless --upstream").arg(upstream)
    }

    /// Runs `command` until it listens: on a Unix socket, unless it has `--listen`.
    pub fn start(mut command: Walscan) -> Self {
        let dir = scratch_dir();
        if !command.0.get_args().any(|arg| arg == "--listen") {
            command = command.arg("--listen").arg(dir.path());
        }
        let child = spawn(&mut command, dir.path());
        let mut relay = Self { command, child, dir };
        relay.wait_until_listening();
        relay
    }

    /// Kills walscan with SIGKILL, and runs the same command again.
    pub fn restart(&mut self) {
        self.kill();
        self.child = spawn(&mut self.command, self.dir.path());
        self.wait_until_listening();
    }

    fn wait_until_listening(&mut self) {
        wait_for("walscan to listen", || {
            assert!(self.child.try_wait().unwrap().is_none(), "walscan did not start");
            self.log().contains("listening on")
        });
    }

    fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }

    /// Sends SIGTERM, and returns the exit status.
    pub fn terminate(&mut self) -> Option<i32> {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap().code()
    }

    /// walscan's process id.
    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// The Unix socket, if the command had no `--listen`.
    pub fn socket(&self) -> PathBuf {
        self.dir.path().join(".s.PGSQL.5433")
    }

    /// The TCP port, if it listens on one.
    pub fn port(&self) -> Option<u16> {
        let log = self.log();
        let address = log.split_once("listening on ")?.1.split([' ', ';', '\n']).next()?;
        address.rsplit_once(':')?.1.parse().ok()
    }

    /// The host and port, for libpq.
    pub fn conninfo(&self) -> String {
        match self.port() {
            Some(port) => format!("host=127.0.0.1 port={port}"),
            None => format!("host={} port=5433", self.dir.path().display()),
        }
    }

    /// What walscan has said since it last started.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// Waits until walscan has said `phrase`.
    pub fn wait_for_log(&self, phrase: &str) {
        wait_for(&format!("walscan to say {phrase:?}"), || self.log().contains(phrase));
    }
}

fn spawn(command: &mut Walscan, dir: &Path) -> Child {
    let log = File::create(dir.join("log")).unwrap();
    command.0.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap()
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.kill();
        if thread::panicking() {
            use std::io::Write;
            let _ = writeln!(std::io::stderr(), "-- walscan replay's log:\n{:.4000}", self.log());
        }
    }
}
