//! What `walscan slot create` refuses, and what it writes.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{Fixture, Outcome, Walscan, files_in, for_each_major, walscan};

/// A stopped cluster that a test may change.
struct Cluster(Fixture);

impl Cluster {
    fn new(major: u8, name: &str) -> Self {
        let fixture = Fixture::open(major, &format!("operations/{name}")).private_copy();
        fs::set_permissions(fixture.path("data"), fs::Permissions::from_mode(0o700)).unwrap();
        Self(fixture)
    }

    fn busy() -> Self {
        Self::new(17, "busy")
    }

    fn command(&self, words: &str) -> Walscan {
        walscan("slot create --database shop").words(words).arg(self.0.path("data"))
    }

    /// The command for a safe target.
    fn create(&self, words: &str) -> Walscan {
        self.command(&format!("new --plugin pgoutput --lsn {} {words}", self.0.lsn("target")))
    }

    fn restoring(&self, words: &str) -> Walscan {
        self.create(words).arg("--restore-from").arg(self.0.path("archive"))
    }

    fn leaves_untouched(&self, command: Walscan) -> Outcome {
        let before = self.contents();
        let outcome = command.run();
        assert!(self.contents() == before, "the data directory has changed\n{outcome}");
        outcome
    }

    /// Every file and folder, with what shows that a file was replaced or written to.
    fn contents(&self) -> BTreeMap<PathBuf, Option<(u64, i64, i64)>> {
        let (mut contents, mut folders) = (BTreeMap::new(), vec![self.0.path("data")]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                let found = fs::symlink_metadata(&path).unwrap();
                folders.extend(found.is_dir().then(|| path.clone()));
                let stamp =
                    found.is_file().then(|| (found.ino(), found.mtime(), found.mtime_nsec()));
                contents.insert(path, stamp);
            }
        }
        contents
    }

    fn write(&self, file: &str, text: &str) {
        let path = self.0.path("data").join(file);
        let _ = fs::remove_file(&path);
        fs::write(path, text).unwrap();
    }

    fn slots(&self) -> Vec<Value> {
        walscan("slot list --format json").arg(self.0.path("data")).run().exits(0).json_lines()
    }

    /// Moves all but the last segment to a compressed archive, and returns their names.
    fn archive_wal(&self) -> Vec<String> {
        fs::create_dir(self.0.path("archive")).unwrap();
        let mut segments = files_in(&self.0.path("data/pg_wal"));
        segments.pop();
        let archive = |segment: &PathBuf| {
            let name = segment.file_name().unwrap().to_str().unwrap().to_owned();
            self.pack(&name, &fs::read(segment).unwrap());
            fs::remove_file(segment).unwrap();
            name
        };
        segments.iter().map(archive).collect()
    }

    fn pack(&self, name: &str, bytes: &[u8]) {
        let file = fs::File::create(self.0.path(&format!("archive/{name}.zst"))).unwrap();
        zstd::Encoder::new(file, 1).unwrap().auto_finish().write_all(bytes).unwrap();
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

#[test]
fn the_slot_starts_where_the_servers_own_did() {
    for_each_major(|major| {
        let cluster = Cluster::new(major, "busy");
        cluster.create("").run().exits(0);
        let (slot, facts) = (cluster.slots().remove(0), cluster.0.facts());
        assert_eq!(
            [&slot["slot_name"], &slot["plugin"], &slot["database"]],
            ["new", "pgoutput", "shop"]
        );
        assert_eq!(slot["restart_lsn"], facts["slot"]["restart_lsn"]);
        assert_eq!(slot["confirmed_flush_lsn"], facts["target"]);
        let folder = cluster.0.path("data/pg_replslot/new");
        assert_eq!([mode(&folder), mode(&folder.join("state"))], [0o700, 0o600]);
        cluster.leaves_untouched(cluster.create("--force")).refuses(&["slot new already exists"]);
    });
}

#[test]
fn flags_are_refused_where_the_major_lacks_them() {
    for_each_major(|major| {
        for (flag, key, since) in [("--two-phase", "two_phase", 14), ("--failover", "failover", 17)]
        {
            let cluster = Cluster::new(major, "busy");
            if major < since {
                cluster.leaves_untouched(cluster.create(flag)).refuses(&[flag, &since.to_string()]);
            } else {
                cluster.create(flag).run().exits(0);
                assert_eq!(cluster.slots()[0][key], true);
            }
        }
    });
}

#[test]
fn bad_names_are_refused() {
    let cluster = Cluster::busy();
    let named = |slot: &str, plugin: &str| {
        let command = cluster.command(&format!("--lsn {}", cluster.0.lsn("target")));
        let mut args: Vec<_> = command.0.get_args().map(ToOwned::to_owned).collect();
        args.insert(2, slot.into());
        cluster.leaves_untouched(
            args.iter().fold(walscan(""), Walscan::arg).arg("--plugin").arg(plugin),
        )
    };
    for slot in ["", "Upper", "../up", "a.tmp", "a b", "é", &"x".repeat(64)] {
        named(slot, "pgoutput").refuses(&["lower-case letters"]);
    }
    for plugin in ["", "a\nb", &"x".repeat(64)] {
        named("new", plugin).refuses(&["plugin's name"]);
    }
}

#[test]
fn a_server_that_is_not_at_rest_is_refused_even_with_force() {
    let running = format!("{}\n/data\n", std::process::id());
    let stale = format!("{}\n/data\n", i32::MAX);
    for (file, text, cause) in [
        ("postmaster.pid", running.as_str(), "is running"),
        ("postmaster.pid", "", "is running"),
        ("postmaster.pid", &stale, "another container"),
        ("standby.signal", "", "belongs to a standby"),
        ("recovery.signal", "", "belongs to a standby"),
        ("backup_label", "START WAL LOCATION: 0/B00028 (file x)\n", "is a base backup"),
    ] {
        let cluster = Cluster::busy();
        cluster.write(file, text);
        cluster.leaves_untouched(cluster.create("--force")).refuses(&[cause]);
    }
    let crashed = Cluster::new(17, "running");
    let create = crashed.command("new --plugin pgoutput --lsn 0/B002D8 --force");
    crashed.leaves_untouched(create).refuses(&["not stopped cleanly", "in production"]);
}

#[test]
fn what_would_stop_the_server_is_refused_even_with_force() {
    let cluster = Cluster::busy();
    let refuses =
        |phrases| drop(cluster.leaves_untouched(cluster.create("--force")).refuses(phrases));
    cluster.command(&format!("first --plugin p --lsn {}", cluster.0.lsn("target"))).run().exits(0);
    cluster.write("postgresql.auto.conf", "max_replication_slots = 1\nwal_level = 'replica'");
    refuses(&["max_replication_slots is 1", "wal_level is replica", "postgresql.auto.conf"]);
    cluster.write("postgresql.auto.conf", "wal_level = logical please");
    refuses(&["line 1 of", "postgresql.auto.conf"]);
    cluster.write("postgresql.auto.conf", "");
    cluster.write("postmaster.opts", r#"postgres "-c" "max_replication_slots=0""#);
    refuses(&["max_replication_slots is 0 in the server's command line"]);
    cluster.write("postmaster.opts", "postgres");
    cluster.write("pg_replslot/first/state", "torn");
    refuses(&["first/state is damaged"]);
}

#[test]
fn a_configuration_kept_elsewhere_must_be_named() {
    let cluster = Cluster::busy();
    let elsewhere = cluster.0.path("postgresql.conf");
    fs::rename(cluster.0.path("data/postgresql.conf"), &elsewhere).unwrap();
    cluster.leaves_untouched(cluster.create("")).refuses(&["--config-file"]);
    cluster.create("").arg("--config-file").arg(elsewhere).run().exits(0);
}

#[test]
fn settings_that_could_defeat_the_slot_get_warnings() {
    let cluster = Cluster::new(18, "busy");
    let warnings = || cluster.create("--dry-run").run().exits(0).stderr;
    assert_eq!(warnings(), "");
    cluster.write(
        "postgresql.auto.conf",
        "max_slot_wal_keep_size = 2MB\noutput_plugin_libraries = 'wal2json'\n\
         idle_replication_slot_timeout = 1h\nwal_level = replica",
    );
    cluster.write("postmaster.opts", r#"postgres "--wal-level=logical""#);
    let warnings = warnings();
    for phrase in ["is 2 MB", "does not list pgoutput", "is 3600 s", "only on the server's command"]
    {
        assert!(warnings.contains(phrase), "{phrase}\n{warnings}");
    }
}

#[test]
fn an_unsafe_rewind_takes_force() {
    let cluster = Cluster::new(17, "cases");
    let target = cluster.0.facts()["cases"]["truncate"]["before"].as_str().unwrap().to_owned();
    let create = |force| {
        cluster.command(&format!("new --plugin pgoutput --table t_truncate --lsn {target} {force}"))
    };
    let refused = cluster.leaves_untouched(create("")).exits(1).to_string();
    assert!(refused.contains("public.t_truncate") && refused.contains("no slot was"), "{refused}");
    let forced = create("--force").run().exits(0).to_string();
    assert!(forced.contains("public.t_truncate") && forced.contains("may"), "{forced}");
    assert_eq!(cluster.slots()[0]["confirmed_flush_lsn"], target);
}

#[test]
fn missing_wal_cannot_be_forced() {
    let cluster = Cluster::busy();
    let early = format!("new --plugin pgoutput --force --lsn {}", cluster.0.lsn("too_early"));
    cluster.leaves_untouched(cluster.command(&early)).exits(1);
    let mut segments = files_in(&cluster.0.path("data/pg_wal"));
    fs::remove_file(segments.pop().unwrap()).unwrap();
    assert_ne!(cluster.leaves_untouched(cluster.create("--force")).status, 0);

    let cluster = Cluster::busy();
    let names = cluster.archive_wal();
    let last = names.last().unwrap();
    let archived = cluster.0.path(&format!("archive/{last}.zst"));
    let mut bytes = zstd::decode_all(fs::File::open(&archived).unwrap()).unwrap();
    bytes[70] ^= 1;
    cluster.pack(last, &bytes);
    let damaged = cluster.leaves_untouched(cluster.restoring("--force")).exits(1);
    assert!(damaged.stderr.contains("cannot be forced"), "{damaged}");
    fs::remove_file(archived).unwrap();
    cluster.leaves_untouched(cluster.restoring("--force")).exits(1);
}

#[test]
fn a_dry_run_lists_exactly_what_a_real_one_writes() {
    let cluster = Cluster::busy();
    let names = cluster.archive_wal();
    assert_ne!(cluster.leaves_untouched(cluster.create("--force")).status, 0);
    let text = cluster.leaves_untouched(cluster.restoring("--dry-run")).exits(0).stdout;
    let report = cluster.leaves_untouched(cluster.restoring("--dry-run --format json")).json();
    let writes = report["writes"].as_array().unwrap().iter();
    let mut listed: Vec<_> = writes.map(|it| PathBuf::from(it["path"].as_str().unwrap())).collect();
    listed.sort();
    assert!(listed.iter().all(|path| text.contains(path.to_str().unwrap())), "{text}");

    let before = cluster.contents();
    cluster.restoring("").run().exits(0);
    let mut added = cluster.contents();
    added.retain(|path, stamp| stamp.is_some() && before.get(path) != Some(stamp));
    assert_eq!(Vec::from_iter(added.into_keys()), listed);

    // The segments before the restart point are not needed.
    let restored = files_in(&cluster.0.path("data/pg_wal"));
    assert!((2..names.len()).contains(&restored.len()));
    for file in restored {
        let original = cluster.0.path("wal").join(file.file_name().unwrap());
        assert!(fs::read(file).unwrap() == fs::read(original).unwrap());
    }
}

#[test]
fn a_partial_segment_is_not_restored_as_a_whole_one() {
    let cluster = Cluster::busy();
    let last = cluster.archive_wal().pop().unwrap();
    let archived = cluster.0.path(&format!("archive/{last}.zst"));
    fs::rename(&archived, archived.with_added_extension("partial")).unwrap();
    cluster.leaves_untouched(cluster.restoring("")).refuses(&[&last, "no whole file"]);
}
