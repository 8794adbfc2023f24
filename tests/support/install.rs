//! One major's PostgreSQL programs, and the account that runs them.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::{env, fs};

use super::files::{cached, stdout_of};

/// The user and group to switch to. PostgreSQL refuses to run as root.
static SERVER_ACCOUNT: LazyLock<Option<(u32, u32)>> = LazyLock::new(|| {
    let id = |flag| stdout_of(Command::new("id").args([flag, "postgres"])).trim().parse().unwrap();
    rustix::process::geteuid().is_root().then(|| (id("-u"), id("-g")))
});

/// The programs in `$WALSCAN_PG_ROOT/<major>/bin`.
#[derive(Clone, Debug)]
pub struct Install {
    major: u8,
    bin: PathBuf,
    locales: Option<PathBuf>,
}

impl Install {
    /// The oldest major for which conda-forge has both pgvector and PostGIS.
    pub const FIRST_WITH_EXTENSIONS: u8 = 16;

    /// Finds a major's programs. A missing one fails the test.
    pub fn of(major: u8) -> Self {
        Self::find(major, &major.to_string())
    }

    /// The same for one minor release, in `$WALSCAN_PG_ROOT/<major>.<minor>/bin`.
    pub fn of_minor(major: u8, minor: u8) -> Self {
        Self::find(major, &format!("{major}.{minor}"))
    }

    /// The same with pgvector and PostGIS, in `$WALSCAN_PG_ROOT/<major>-extensions/bin`. The older
    /// majors have only what comes with PostgreSQL.
    pub fn with_extensions(major: u8) -> Self {
        let suffix = if major >= Self::FIRST_WITH_EXTENSIONS { "-extensions" } else { "" };
        Self::find(major, &format!("{major}{suffix}"))
    }

    /// Lets the programs use the locales that `localedef` wrote into `folder`.
    pub fn with_locales(self, folder: &Path) -> Self {
        Self { locales: Some(folder.to_owned()), ..self }
    }

    fn find(major: u8, version: &str) -> Self {
        let root = env::var_os("WALSCAN_PG_ROOT").unwrap_or_else(|| "/usr/lib/postgresql".into());
        let bin = Path::new(&root).join(version).join("bin");
        assert!(
            bin.join("postgres").exists(),
            "no PostgreSQL {version} in {}: set WALSCAN_PG_ROOT to a folder that holds {version}/bin",
            bin.display()
        );
        Self { major, bin, locales: None }
    }

    /// The major version.
    pub fn major(&self) -> u8 {
        self.major
    }

    /// One of PostgreSQL's programs, to be run by the server's account in an empty environment.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(self.bin.join(program));
        command.env_clear().envs([("PATH", "/usr/bin:/bin"), ("TZ", "UTC"), ("LC_ALL", "C")]);
        command.envs(self.locales.iter().map(|folder| ("LOCPATH", folder)));
        command.current_dir("/").stdin(Stdio::null());
        if let Some((user, group)) = *SERVER_ACCOUNT {
            command.uid(user).gid(group);
        }
        command
    }

    /// Lets the server's account write to `path`.
    pub fn hand_over(path: &Path) {
        if let Some((user, group)) = *SERVER_ACCOUNT {
            std::os::unix::fs::chown(path, Some(user), Some(group)).unwrap();
        }
    }

    /// A data directory to copy. `initdb` runs once for each installation and set of arguments.
    pub(super) fn template(&self, initdb_args: &[&str]) -> PathBuf {
        let built = fs::metadata(self.bin.join("postgres")).unwrap().modified().unwrap();
        let mut key = flate2::Crc::new();
        key.update(format!("{:?} {built:?} {initdb_args:?}", self.bin).as_bytes());
        let owner = rustix::process::geteuid().as_raw();
        let name = format!("walscan-templates-{owner}/{}-{:08x}", self.major, key.sum());
        cached(env::temp_dir().join(name), |data| {
            Self::hand_over(data);
            let mut initdb = self.command("initdb");
            initdb.args(["--no-sync", "--auth=trust", "--username=postgres", "--no-locale"]);
            stdout_of(
                initdb.args(["--encoding=UTF8", "--wal-segsize=1"]).args(initdb_args).arg(data),
            );
        })
    }
}
