//! Seeded random histories, at both WAL levels, with and without checksums and compressed images.

use walscan::Lsn;

use super::super::histories::seeds;
use super::super::{apply, changes, contents, copy_database};
use super::{copy_out, flush, recovered};
use crate::support::{Mix, Server, Witness, Workload, assert_same_text, for_each_major, walscan};

const LEVELS: [&str; 2] = ["replica", "logical"];

/// Any eight seeds in a row give a major each way of logging images, with checksums and without.
fn server(major: u8, seed: u64, level: &str) -> Server {
    let variant = seed + u64::from(major) + u64::from(level == "logical");
    let checksums: &[&str] = match (variant % 2, major) {
        (0, _) => &["--data-checksums"],
        (_, 18..) => &["--no-data-checksums"],
        _ => &[],
    };
    let mut server = Server::new(major, checksums);
    // A page that the background writer holds cannot be pruned, and twins would come to differ.
    server.configure(&format!("wal_level = {level}\nbgwriter_lru_maxpages = 0"));
    server.start();
    let methods = server.column(
        "SELECT unnest(coalesce(enumvals, '{on, off}')) FROM pg_settings WHERE name = 'wal_compression'",
    );
    let method = &methods[(variant / 2) as usize % methods.len()];
    server.configure(&format!("wal_compression = {method}"));
    server.restart();
    server
}

fn for_each_seed(test: impl Fn(u8, u64) + Sync) {
    for_each_major(|major| {
        for seed in seeds() {
            let thread =
                std::thread::Builder::new().name(format!("PostgreSQL {major}, seed {seed}"));
            std::thread::scope(|scope| {
                drop(thread.spawn_scoped(scope, || test(major, seed)).unwrap())
            });
        }
    });
}

/// Crashes while a transaction has changed some rows.
fn crash(server: &mut Server) {
    let tables =
        "SELECT oid::regclass FROM pg_class WHERE oid > 16383 AND relkind = 'r' ORDER BY oid";
    let mut unfinished = server.session();
    unfinished.sql(&format!("BEGIN; DELETE FROM {}", server.column(tables)[0]));
    flush(server);
    server.crash();
    server.start();
}

/// Runs the same statements on any server, and returns where they start. With `identity`, every
/// table has that replica identity throughout.
fn run_twin(server: &mut Server, seed: u64, identity: Option<&'static str>) -> Lsn {
    let has_witness = server.value("SHOW wal_level") == "logical";
    let mut workload = Workload::new(server, seed).with_identity(identity);
    workload.run(200, Mix::Rows, || {});
    server.sql("CHECKPOINT");
    workload.run(60, Mix::Rows, || {});
    has_witness.then(|| Witness::new(server));
    let start = server.lsn();
    workload.run(300, Mix::Everything, || {});
    crash(server);
    // What is left of the free space maps decides where rows go, and twins must not differ in that.
    server.sql("VACUUM (DISABLE_PAGE_SKIPPING)");
    let mut workload = Workload::resume(server, seed).with_identity(identity);
    workload.run(300, Mix::Everything, || drop(server.sql("CHECKPOINT")));
    server.sql("VACUUM FREEZE");
    flush(server);
    start
}

/// A stream's entries, without what twins need not share: xids, and how a TRUNCATE is told.
fn comparable(stream: &str) -> Vec<String> {
    let mut marked = format!("\n{stream}");
    for start in ["BEGIN ", "COMMIT ", "table ", "message: "] {
        marked = marked.replace(&format!("\n{start}"), &format!("\n\0{start}"));
    }
    let is_kept = |entry: &&str| entry.starts_with("table ") && !entry.contains(": TRUNCATE: ");
    let entries = marked.split('\0').map(|entry| match entry {
        _ if entry.starts_with("COMMIT ") => "COMMIT\n",
        _ => Some(entry).filter(is_kept).unwrap_or_default(),
    });
    let mut entries: Vec<_> = entries.filter(|entry| !entry.is_empty()).collect();
    entries.dedup_by(|a, b| *a == "COMMIT\n" && a == b);
    entries.into_iter().map(str::to_owned).collect()
}

/// Twins with different identities may store rows in different places, so scans differ in order.
fn sorted_within_transactions(mut entries: Vec<String>) -> String {
    entries.split_mut(|entry| entry == "COMMIT\n").for_each(<[String]>::sort);
    entries.concat()
}

#[test]
fn old_rows_are_those_that_a_twin_logs() {
    for_each_seed(|major, seed| {
        let history = seed * 100 + u64::from(major);
        let witnessed = |server: &Server| comparable(&Witness::existing(server).stream(""));
        let mut full = server(major, seed, "logical");
        run_twin(&mut full, history, Some("FULL"));
        let whole_rows = sorted_within_transactions(witnessed(&full));
        assert!(whole_rows.matches("old-key:").count() > 30, "the history is too thin");

        let mut logged = String::new();
        for level in LEVELS.into_iter().rev() {
            let mut server = server(major, seed, level);
            let start = run_twin(&mut server, history, None);
            assert_same_text(&contents(&server, "postgres"), &contents(&full, "postgres"));
            if level == "logical" {
                logged = witnessed(&server).concat();
            }
            let found = |options| {
                let run = changes(&server, start, "--format test-decoding").words(options).run();
                comparable(&run.exits(0).stdout)
            };
            assert_same_text(&found("").concat(), &logged);
            for options in ["--full-rows --jobs 1", "--full-rows --jobs 5 --work-mem 64kB"] {
                assert_same_text(&sorted_within_transactions(found(options)), &whole_rows);
            }
        }
    });
}

#[test]
fn sql_and_undo_are_exact_with_default_identities() {
    for_each_seed(|major, seed| {
        for level in LEVELS {
            let mut server = server(major, seed, level);
            Workload::new(&server, seed * 100 + u64::from(major)).run(250, Mix::Everything, || {});
            copy_database(&server, "behind");
            let script = |server: &Server, start, options| {
                changes(server, start, "--database postgres").words(options).run().exits(0)
            };
            let start = server.lsn();
            Workload::resume(&server, seed).run(250, Mix::Truncates, || {});
            flush(&server);
            apply(&server, "behind", &script(&server, start, ""));
            let before = contents(&server, "postgres");
            assert_same_text(&contents(&server, "behind"), &before);

            let start = server.lsn();
            Workload::resume(&server, seed + 1000).run(150, Mix::Rows, || {});
            server.sql("VACUUM");
            crash(&mut server);
            Workload::resume(&server, seed + 2000)
                .run(150, Mix::Rows, || drop(server.sql("CHECKPOINT")));
            server.sql("VACUUM");
            copy_database(&server, "ahead");
            assert!(contents(&server, "ahead") != before);
            for (database, options) in
                [("ahead", "--format undo --work-mem 64kB"), ("postgres", "--format undo --strict")]
            {
                apply(&server, database, &script(&server, start, options));
                assert_same_text(&contents(&server, database), &before);
            }
        }
    });
}

#[test]
fn extract_is_what_a_recovery_gives() {
    for_each_seed(|major, seed| {
        let level = LEVELS[(seed / 8 + u64::from(major) / 2) as usize % 2];
        let mut server = server(major, seed, level);
        let mut workload = Workload::new(&server, seed * 100 + u64::from(major));
        let (mut backup, mut points) = (None, Vec::new());
        workload.run(200, Mix::Rows, || {});
        workload.run(150, Mix::Everything, || {
            backup = Some(server.base_backup(&["--wal-method=none"]))
        });
        workload.run(200, Mix::Everything, || points.push(server.lsn()));
        server.sql("VACUUM");
        crash(&mut server);
        let mut workload = Workload::resume(&server, seed);
        workload.run(300, Mix::Everything, || points.push(server.lsn()));
        server.each(&["VACUUM FREEZE", "CHECKPOINT"]);
        let backup = backup.unwrap();

        for lsn in points {
            let recovered = recovered(&backup, &server, lsn);
            let tables = "SELECT oid FROM pg_class WHERE oid > 16383 AND relkind = 'r' AND relpersistence = 'p'";
            for (nth, oid) in recovered.column(tables).iter().enumerate() {
                let name = recovered.value(&format!("SELECT {oid}::regclass"));
                let (format, options) = [("copy", ""), ("csv", "(FORMAT csv)")][nth % 2];
                let expected = copy_out(&recovered, &name, options);
                for (pgdata, options) in [(&backup, "--work-mem 64kB"), (&server, "--jobs 3")] {
                    let command =
                        walscan(&format!("extract --lsn {lsn} --format {format} {options}"));
                    let command = command.arg("--table").arg(format!("ONLY {oid}")).arg("--pgdata");
                    let found = command.arg(pgdata.data_dir()).arg(server.wal_dir()).run().exits(0);
                    assert_same_text(&found.stdout, &expected);
                }
            }
        }
    });
}
