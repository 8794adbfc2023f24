//! Seeded random histories. `WALSCAN_CHANGES_SEEDS=5..50` runs more of them.

use super::{apply, changes, contents, copy_database};
use crate::support::{Mix, Server, Witness, Workload, assert_same_text, for_each_major};

fn for_each_history(test: impl Fn(&Server, Workload<'_>) + Sync) {
    let seeds = std::env::var("WALSCAN_CHANGES_SEEDS").unwrap_or_else(|_| "0..1".to_owned());
    let (first, end) = seeds.split_once("..").expect("WALSCAN_CHANGES_SEEDS is a range");
    for_each_major(|major| {
        for seed in first.parse::<u64>().unwrap()..end.parse().unwrap() {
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
