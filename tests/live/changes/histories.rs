//! Seeded random histories. `WALSCAN_CHANGES_SEEDS=5..50` runs more of them.

use std::collections::HashSet;
use std::ops::Range;

use super::{apply, changes, contents, copy_database};
use crate::support::{
    Mix, Server, Witness, Workload, assert_same_text, copy_tree, for_each_major, majors, walscan,
};

pub(super) fn seeds() -> Range<u64> {
    let seeds = std::env::var("WALSCAN_CHANGES_SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").expect("WALSCAN_CHANGES_SEEDS is a range");
    first.parse().unwrap()..end.parse().unwrap()
}

pub(crate) fn for_each_history(test: impl Fn(&Server, Workload<'_>) + Sync) {
    for_each_major(|major| {
        for seed in seeds() {
            let server = Server::started(major);
            let thread =
                std::thread::Builder::new().name(format!("PostgreSQL {major}, seed {seed}"));
            let run = || test(&server, Workload::new(&server, seed * 100 + u64::from(major)));
            std::thread::scope(|scope| drop(thread.spawn_scoped(scope, run).unwrap()));
        }
    });
}

#[test]
fn the_stream_is_the_witnesses_even_after_the_catalog_is_vacuumed() {
    for_each_history(|server, mut workload| {
        let witness = Witness::new(server);
        let mut start = server.lsn();
        workload.run(300, Mix::Everything, || start = witness.advance());
        workload.run(600, Mix::Everything, || {});
        let expected = witness.stream("");
        assert!(expected.matches("COMMIT").count() > 30, "the history is too thin");
        witness.dismiss();
        server.sql("VACUUM FREEZE");

        for options in ["--jobs 1", "--jobs 32 --work-mem 64kB"] {
            let found = changes(server, start, "--format test-decoding").words(options).run();
            assert_same_text(&found.exits(0).stdout, &expected);
        }
        let json = changes(server, start, "--format json").run().exits(0).stdout;
        for (action, words) in [("I", ": INSERT:"), ("U", ": UPDATE:"), ("D", ": DELETE:")] {
            let found = json.matches(&format!("\n{{\"action\":\"{action}\"")).count();
            assert_eq!(found, expected.matches(words).count(), "{words}");
        }
    });
}

/// The LSN in a line of `json`.
fn position(line: &str) -> &str {
    line.split("\"lsn\":").nth(1).unwrap().split(',').next().unwrap()
}

#[test]
fn a_poorer_catalog_gives_less_but_nothing_wrong() {
    let major = *majors().last().unwrap();
    for (seed, images) in seeds().flat_map(|seed| [(seed, "on"), (seed, "off")]) {
        let settings = format!("full_page_writes = {images}");
        let server = Server::started_with(major, &settings);
        let mut workload = Workload::new(&server, seed);
        let backup = server.base_backup(&["--wal-method=none"]);
        workload.run(150, Mix::Everything, || {});
        server.sql("CHECKPOINT");
        let start = server.lsn();
        workload.run(400, Mix::Everything, || {});
        server.each(&["VACUUM FREEZE", "CHECKPOINT"]);
        let (end, wal) = (server.lsn(), server.dir().join("wal"));
        copy_tree(&server.wal_dir(), &wal);
        // The data directory moves on, and the WAL that would explain it is not given.
        workload.run(200, Mix::Everything, || {});
        server.each(&["VACUUM FREEZE", "CHECKPOINT"]);
        let json = || walscan(&format!("changes --format json --start {start}")).arg(&wal);

        // A backup from before the history, and the WAL since, show every catalog row.
        let whole = json().arg("--pgdata").arg(backup.data_dir()).run().exits(0).stdout;
        // Without pg_catalog's rows, nothing shows that one of its types hides this name.
        let unqualified = whole.replace("public.int4", "int4");
        let known: HashSet<_> = whole.lines().chain(unqualified.lines()).collect();
        let newer = || json().arg("--pgdata").arg(server.data_dir());
        let joined = newer().arg(server.wal_dir()).words(&format!("--end {end}"));
        for poorer in [json(), newer(), joined] {
            let outcome = poorer.run();
            let is_marked = |line: &&str| {
                ["\"undecoded\":", "\"raw\":", "\"type\":\"type "]
                    .iter()
                    .any(|mark| line.contains(mark))
            };
            let wrong =
                outcome.stdout.lines().find(|line| !known.contains(line) && !is_marked(line));
            if let Some(wrong) = wrong {
                let right = whole.lines().find(|line| position(line) == position(wrong));
                panic!(
                    "seed {seed}, {settings}\n{wrong}\n{}\n{outcome:.200}",
                    right.unwrap_or_default()
                );
            }
            let is_whole = [&whole, &unqualified].contains(&&outcome.stdout);
            assert!(outcome.status == 3 || is_whole, "seed {seed}, {settings}\n{outcome}");
            let positions: HashSet<_> = outcome.stdout.lines().map(position).collect();
            assert_eq!(whole.lines().find(|line| !positions.contains(position(line))), None);
        }
    }
}

/// Gives the tables that match `condition` a full replica identity.
fn log_whole_rows(server: &Server, condition: &str) {
    let tables = "SELECT oid::regclass FROM pg_class WHERE oid > 16383 AND relkind = 'r'";
    for table in server.column(&format!("{tables} AND {condition}")) {
        server.sql(&format!("ALTER TABLE {table} REPLICA IDENTITY FULL"));
    }
}

#[test]
fn sql_brings_a_copy_forward_and_undo_takes_it_back() {
    for_each_history(|server, mut workload| {
        let script = |start, options| {
            let options = format!("--end {} --database postgres {options}", server.lsn());
            changes(server, start, &options).run().exits(0)
        };
        workload.run(250, Mix::Everything, || {});
        log_whole_rows(server, "pg_get_replica_identity_index(oid) IS NULL");
        copy_database(server, "behind");
        let start = server.lsn();
        workload.run(300, Mix::Truncates, || {});
        log_whole_rows(server, "true");
        apply(server, "behind", &script(start, ""));
        let midway = contents(server, "postgres");
        assert_same_text(&contents(server, "behind"), &midway);

        let start = server.lsn();
        workload.run(300, Mix::Rows, || {});
        let last = contents(server, "postgres");
        assert!(last != midway);
        // The last commit may be a read-only one, which flushes nothing.
        server.sql("CHECKPOINT");
        let [sql, undo] =
            ["--format sql", "--format undo --work-mem 64kB"].map(|o| script(start, o));
        apply(server, "behind", &sql);
        assert_same_text(&contents(server, "behind"), &last);
        apply(server, "behind", &undo);
        assert_same_text(&contents(server, "behind"), &midway);
    });
}
