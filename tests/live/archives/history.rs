//! One history with a backup and a promotion, and every command's answer from its local folders.

use std::fs;
use std::path::{Path, PathBuf};

use walscan::Lsn;

use super::{archive_current_segment, archiving_server, fill};
use crate::support::{Outcome, Server, Walscan, files_in, pasted, walscan};

/// A running server on timeline 2, all of whose WAL has been archived.
pub(super) struct History {
    pub(super) server: Server,
    pub(super) archive: PathBuf,
    /// A plain base backup from before `start`, with no WAL.
    pub(super) backup: Server,
    /// Before a table is dropped.
    pub(super) start: Lsn,
    /// After that, and before the promotion.
    pub(super) target: Lsn,
    time: String,
}

impl History {
    pub(super) fn write(major: u8) -> Self {
        let (mut server, archive) = archiving_server(major);
        server.sql("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE gone (id int)");
        let backup = server.base_backup(&["--wal-method=none"]);
        let start = server.lsn();
        server.each(&["INSERT INTO gone VALUES (1)", "DROP TABLE gone"]);
        server.sql("SELECT pg_create_logical_replication_slot('witness', 'test_decoding')");
        server.sql("CHECKPOINT");
        let (target, time) = (server.lsn(), server.value("SELECT clock_timestamp()"));
        server.sql("INSERT INTO t VALUES (1)");
        fill(&server, 15_000);
        server.stop();
        fs::write(server.data_dir().join("standby.signal"), "").unwrap();
        server.start();
        server.promote();
        server.each(&["INSERT INTO t VALUES (2)", "CHECKPOINT"]);
        fill(&server, 15_000);
        archive_current_segment(&server);
        // A server never asks for these, and nor does walscan through a restore command.
        let partial = |file: &PathBuf| file.extension().is_some_and(|it| it == "partial");
        files_in(&archive)
            .iter()
            .filter(|file| partial(file))
            .for_each(|it| fs::remove_file(it).unwrap());
        Self { server, archive, backup, start, target, time }
    }

    /// Asserts that `with_wal`, which adds another source to a command, changes no command's answer.
    pub(super) fn assert_same_from(&self, with_wal: impl Fn(Walscan) -> Walscan) {
        let Self { start, time, .. } = self;
        let named = |words: &str| walscan(words).arg("--pgdata").arg(self.backup.data_dir());
        let commands: [&dyn Fn() -> Walscan; 9] = [
            &|| walscan("verify --format json"),
            &|| walscan("stats"),
            &|| named("ddl --format json"),
            &|| named("xacts").arg("--since").arg(time),
            &|| named(&format!("dump --table t --start {start}")),
            &|| named(&format!("changes --format test-decoding --start {start}")),
            &|| named(&format!("find-restart --format json --lsn {start}")),
            &|| named("find-restart --format json --route any --table t").arg("--time").arg(time),
            &|| walscan("catalog export").arg(self.backup.data_dir()),
        ];
        for command in commands {
            let expected = command().arg(&self.archive).run();
            assert!(expected.status != 2 && !expected.stdout.is_empty(), "{expected}");
            let outcome = with_wal(command()).run().exits(expected.status);
            assert!(answer(&outcome) == answer(&expected), "{expected}\n{outcome}");
        }
    }

    /// Removes the WAL since the target from `pg_wal`, and asserts that the plan which `find-restart`
    /// prints for the other source brings it back, so that the new slot gives what the witness does.
    pub(super) fn assert_rewinds_from(
        mut self,
        prepare: impl Fn(Walscan) -> Walscan,
        source: &[&str],
    ) {
        let peek = |server: &Server, slot: &str| {
            server.column(&format!(
                "SELECT data FROM pg_logical_slot_peek_changes('{slot}', NULL, NULL, 'skip-empty-xacts', 'on')"
            ))
        };
        let expected = peek(&self.server, "witness");
        // The plan is to write a slot, with the plugin that the others have.
        self.server.each(&[
            "SELECT pg_drop_replication_slot('witness')",
            "SELECT pg_create_logical_replication_slot('present', 'test_decoding')",
        ]);
        self.server.stop();
        let lost =
            files_in(&self.server.wal_dir()).into_iter().filter(|file| is_on_timeline_1(file));
        lost.for_each(|file| fs::remove_file(file).unwrap());

        let options = format!("--plugin test_decoding --database postgres --lsn {}", self.target);
        let trial =
            || walscan("slot create --dry-run rewound").words(&options).arg(self.server.data_dir());
        trial().run().exits(1);
        prepare(trial().arg("--restore-from").arg(source.last().unwrap())).run().exits(0);

        let judge = walscan(&format!(
            "find-restart --format json --database postgres --lsn {}",
            self.target
        ));
        let judge = source.iter().fold(judge.arg(self.server.data_dir()), Walscan::arg);
        let report = prepare(judge).run().json();
        let mut strings = Vec::new();
        collect_strings(&report["plan"], &mut strings);
        let line = strings.iter().find(|text| text.starts_with("walscan slot create"));
        let line = line.unwrap_or_else(|| panic!("{report:#}"));
        let mut shell = prepare(pasted(line));
        let walscans = Path::new(env!("CARGO_BIN_EXE_walscan")).parent().unwrap();
        shell.0.env("PATH", format!("{}:/usr/bin:/bin", walscans.display()));
        shell.run().exits(0);
        self.server.start();
        assert!(expected.len() > 30_000 && peek(&self.server, "rewound") == expected);
    }
}

fn is_on_timeline_1(file: &Path) -> bool {
    file.file_name().unwrap().to_str().unwrap().starts_with("00000001")
}

fn collect_strings<'a>(value: &'a serde_json::Value, into: &mut Vec<&'a str>) {
    into.extend(value.as_str());
    let members = value.as_object().into_iter().flat_map(|object| object.values());
    members.chain(value.as_array().into_iter().flatten()).for_each(|it| collect_strings(it, into));
}

/// The output, without the lines that tell where the WAL came from.
pub(super) fn answer(outcome: &Outcome) -> Vec<&str> {
    let is_about_the_source = |line: &str| {
        ["walscan ", "restore command", "\"notes\""].iter().any(|words| line.contains(words))
    };
    let lines = outcome.stdout.lines().map(|line| line.trim().trim_end_matches(','));
    lines.filter(|line| !is_about_the_source(line) && *line != "]").collect()
}
