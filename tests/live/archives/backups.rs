//! The tars of `pg_basebackup` as `--pgdata`, against the folder that they unpack to.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::history::answer;
use super::{archive_current_segment, archiving_server};
use crate::support::{
    Outcome, Server, Walscan, files_in, for_oldest_and_newest, stdout_of, walscan,
};

/// A backup of a database whose catalogs are in a tablespace, and the WAL that follows it.
pub(super) struct Backup {
    _server: Server,
    archive: PathBuf,
    /// Its data directory is the folder of tars.
    pub(super) tars: Server,
    unpacked: PathBuf,
    start: String,
}

impl Backup {
    pub(super) fn take(major: u8, compression: &str) -> Self {
        let (mut server, archive) = archiving_server(major);
        let location =
            format!("CREATE TABLESPACE far LOCATION '{}'", server.make_dir("far").display());
        server.each(&[&location, "CREATE DATABASE shop TABLESPACE far"]);
        server.use_database("shop");
        server
            .each(&["CREATE TABLE t (id int PRIMARY KEY, note text)", "VACUUM FULL pg_attribute"]);
        let tars = server.base_backup(&["--format=tar", &format!("--compress={compression}")]);
        let start = server.lsn().to_string();
        server.each(&["INSERT INTO t VALUES (1, 'after the backup')", "TRUNCATE t"]);
        archive_current_segment(&server);

        let unpacked = server.make_dir("unpacked");
        for tar in files_in(&tars.data_dir()).iter().rev() {
            let stem = tar.file_prefix().unwrap();
            let folder = unpacked.join(stem);
            fs::create_dir(&folder).unwrap();
            let mut unpack = Command::new("tar");
            unpack.args((tar.extension().unwrap() == "lz4").then_some("-Ilz4"));
            stdout_of(unpack.arg("-xf").arg(tar).arg("-C").arg(&folder));
            if stem != "base" && stem != "pg_wal" {
                symlink(&folder, unpacked.join("base/pg_tblspc").join(stem)).unwrap();
            }
        }
        Self { _server: server, archive, tars, unpacked: unpacked.join("base"), start }
    }

    fn answers(&self, pgdata: &Path, prepare: impl Fn(Walscan) -> Walscan) -> [Outcome; 5] {
        let start = &self.start;
        let named = |words: &str| walscan(words).arg(&self.archive).arg("--pgdata");
        let commands = [
            named(&format!("changes --table t --format test-decoding --start {start}")),
            named(&format!("ddl --format json --start {start}")),
            named(&format!("find-restart --format json --route any --table t --lsn {start}")),
            walscan("catalog export").arg(&self.archive),
            walscan("slot list"),
        ];
        commands.map(|command| prepare(command.arg(pgdata)).run())
    }

    pub(super) fn assert_is_at(&self, pgdata: &Path, prepare: impl Fn(Walscan) -> Walscan) {
        let expected = self.answers(&self.unpacked, |command| command);
        assert!(expected[0].stdout.contains("'after the backup'"), "{}", expected[0]);
        for (outcome, expected) in self.answers(pgdata, prepare).into_iter().zip(expected) {
            assert!(expected.status != 2, "{expected}");
            let outcome = outcome.exits(expected.status);
            assert!(answer(&outcome) == answer(&expected), "{expected}\n{outcome}");
        }
    }
}

#[test]
fn every_command_takes_the_tars_but_slot_create() {
    for_oldest_and_newest(|major| {
        let compressions: &[_] = if major < 15 { &["1"] } else { &["none", "lz4"] };
        for compression in compressions {
            let backup = Backup::take(major, compression);
            let folder = backup.tars.data_dir();
            let base = files_in(&folder).remove(1);
            backup.assert_is_at(&folder, |command| command);
            // With no room for them all, the catalogs take several passes.
            backup.assert_is_at(&base, |command| match command.0.get_args().next() {
                Some(name) if name == "slot" => command,
                _ => command.words("--cache-size 16MB"),
            });
            let create = walscan("slot create s --plugin pgoutput --database shop --lsn 0/1");
            create.arg(&base).run().refuses(&["base.tar", "backup in tar form"]);
        }
    });
}
