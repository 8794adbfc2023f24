//! A real S3 server on loopback: rclone, serving a scratch folder.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use tempfile::TempDir;

use super::files::scratch_dir;
use super::server::wait_for;

/// Dropping it stops the server and removes its objects.
pub struct ObjectStore {
    server: Child,
    dir: TempDir,
    port: u16,
}

impl ObjectStore {
    /// The only access key that it knows.
    pub const KEY_ID: &str = "walscan-tests";
    /// That key's secret, which must appear in no output.
    pub const SECRET: &str = "open-sesame-4711";

    /// A server with the one bucket `bucket`. It checks the signature of each request.
    pub fn start() -> Self {
        Self::with(&["--auth-key", &format!("{},{}", Self::KEY_ID, Self::SECRET)])
    }

    /// A server that checks no signature, with these options for `rclone serve s3`.
    pub fn with(options: &[&str]) -> Self {
        let dir = scratch_dir();
        fs::create_dir_all(dir.path().join("buckets/bucket")).unwrap();
        let log = dir.path().join("log");
        let mut serve = Command::new(Self::rclone());
        serve.env_clear().env("HOME", dir.path()).stdin(Stdio::null());
        serve.args(["serve", "s3", "--addr=127.0.0.1:0", "--dir-cache-time=0"]).args(options);
        serve.arg(dir.path().join("buckets")).stderr(File::create(&log).unwrap());
        let mut store = Self { server: serve.spawn().unwrap(), dir, port: 0 };
        wait_for("rclone to listen", || {
            let said = fs::read_to_string(&log).unwrap();
            assert!(store.server.try_wait().unwrap().is_none(), "rclone did not start: {said}");
            let port = said.split_once("127.0.0.1:").and_then(|(_, rest)| rest.split_once('/'));
            port.map(|(port, _)| store.port = port.parse().unwrap()).is_some()
        });
        store
    }

    /// The program, in `$WALSCAN_PG_ROOT/rclone/bin`. A missing one fails the test.
    pub fn rclone() -> PathBuf {
        let root =
            std::env::var_os("WALSCAN_PG_ROOT").unwrap_or_else(|| "/usr/lib/postgresql".into());
        let program = Path::new(&root).join("rclone/bin/rclone");
        assert!(program.exists(), "there is no {}; .ci/run installs it", program.display());
        program
    }

    /// The file or folder that `s3://bucket/<key>` is.
    pub fn path(&self, key: &str) -> PathBuf {
        self.dir.path().join("buckets/bucket").join(key)
    }

    /// Stores an object.
    pub fn put(&self, key: &str, contents: &[u8]) {
        fs::create_dir_all(self.path(key).parent().unwrap()).unwrap();
        fs::write(self.path(key), contents).unwrap();
    }

    pub(super) fn port(&self) -> u16 {
        self.port
    }
}

impl Drop for ObjectStore {
    fn drop(&mut self) {
        self.server.kill().unwrap();
        self.server.wait().unwrap();
    }
}
