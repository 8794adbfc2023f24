//! The WAL to be measured, written by a real server and kept for the next run.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use walscan::Lsn;

use crate::support::{Server, copy_tree, files_in, stdout_of};

pub const MAJOR: u8 = 17;
const GIB: u64 = 1 << 30;
const SETTINGS: &str = "
shared_buffers = 1GB
synchronous_commit = off
max_wal_size = 20GB
min_wal_size = 32MB
wal_keep_size = 0
wal_recycle = off
max_connections = 600
max_prepared_transactions = 10000
";

/// What the server does. `step` is the body of a PL/pgSQL loop over `n`.
pub struct Workload {
    pub name: &'static str,
    setup: &'static str,
    step: &'static str,
    until: Until,
}

enum Until {
    Bytes(u64),
    Steps(u32),
}

/// Short transactions of a few narrow rows, as a shop or pgbench writes them.
pub const SMALL_RECORDS: Workload = Workload {
    name: "small-records",
    setup: "CREATE TABLE accounts AS SELECT id, 0 AS balance FROM generate_series(0, 99999) id;
            ALTER TABLE accounts ADD PRIMARY KEY (id);
            CREATE TABLE items (id bigint PRIMARY KEY, account int, quantity int, note text);
            CREATE TABLE history (account int, delta int, at timestamptz)",
    step: "INSERT INTO items SELECT n * 5 + i, n % 100000, i, 'item ' || n FROM generate_series(0, 4) i;
           UPDATE accounts SET balance = balance + 1 WHERE id = n * 7919 % 100000;
           INSERT INTO history VALUES (n % 100000, 1, now());
           COMMIT;",
    until: Until::Bytes(GIB),
};

/// `mib` MiB of [`SMALL_RECORDS`], with a publication of every table.
pub fn published(mib: u64) -> Workload {
    Workload {
        name: format!("published-{mib}").leak(),
        setup: format!("{}; CREATE PUBLICATION everything FOR ALL TABLES", SMALL_RECORDS.setup)
            .leak(),
        until: Until::Bytes(mib << 20),
        ..SMALL_RECORDS
    }
}

/// One update on each page after every checkpoint.
pub const PAGE_IMAGES: Workload = Workload {
    name: "page-images",
    setup: "CREATE TABLE wide (id int PRIMARY KEY, hits int, filler text) WITH (fillfactor = 90);
            INSERT INTO wide SELECT id, 0, repeat(md5(id::text), 6) FROM generate_series(1, 310000) id",
    step: "IF n % 100 = 0 THEN CHECKPOINT; END IF;
           UPDATE wide SET hits = hits + 1
           WHERE id = ANY (ARRAY(SELECT (n % 100 * 100 + page) * 31 + 1 FROM generate_series(0, 99) page));
           COMMIT;",
    until: Until::Bytes(GIB),
};

/// Tables that are made, altered, granted on, truncated and dropped, with one row written to each.
pub const MOSTLY_DDL: Workload = Workload {
    name: "mostly-ddl",
    setup: "",
    step: "EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, note text)', n); COMMIT;
           EXECUTE format('INSERT INTO t%s VALUES (1)', n); COMMIT;
           EXECUTE format('ALTER TABLE t%s ADD COLUMN extra int', n); COMMIT;
           EXECUTE format('GRANT SELECT ON t%s TO PUBLIC', n); COMMIT;
           EXECUTE format('TRUNCATE t%s', n); COMMIT;
           IF n >= 1000 THEN EXECUTE format('DROP TABLE t%s', n - 1000); COMMIT; END IF;",
    until: Until::Bytes(GIB / 4),
};

pub const TEN_GIB: Workload = Workload {
    name: "ten-gib",
    setup: "CREATE TABLE log (n bigint, line text)",
    step: "INSERT INTO log SELECT n, repeat('x', 450) FROM generate_series(1, 20); COMMIT;",
    until: Until::Bytes(10 * GIB),
};

/// Shapes of WAL that would show anything quadratic, or any memory that grows.
pub const EXTREMES: [Workload; 6] = [
    Workload {
        name: "million-transactions",
        setup: "CREATE TABLE t (n bigint)",
        step: "INSERT INTO t VALUES (n); COMMIT;",
        until: Until::Steps(1_000_000),
    },
    Workload {
        name: "million-subtransactions",
        setup: "CREATE TABLE t (n bigint)",
        step: "BEGIN INSERT INTO t VALUES (n); EXCEPTION WHEN division_by_zero THEN NULL; END;",
        until: Until::Steps(1_000_000),
    },
    Workload {
        name: "fifty-thousand-tables",
        setup: "",
        step: "EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY, n int); INSERT INTO t%1$s VALUES (1, 1)', n);
               COMMIT;",
        until: Until::Steps(50_000),
    },
    Workload {
        name: "temporary-tables",
        setup: "CREATE TABLE t (n bigint)",
        step: "EXECUTE format('CREATE TEMPORARY TABLE scratch%s (n bigint) ON COMMIT DROP', n);
               INSERT INTO t VALUES (n);
               COMMIT;",
        until: Until::Steps(50_000),
    },
    Workload {
        name: "two-gib-transaction",
        setup: "CREATE TABLE t (n bigint, line text)",
        step: "INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(1, 100);",
        until: Until::Bytes(2 * GIB),
    },
    Workload {
        name: "compressed-values",
        setup: "CREATE TABLE t (n bigint, line text)",
        step: "INSERT INTO t VALUES (n, repeat('x', 150000));",
        until: Until::Steps(8_000),
    },
];

/// A stopped cluster whose `pg_wal` has been moved to `wal/`, with a slot at the start of the work.
pub struct Corpus {
    dir: PathBuf,
    pub start: Lsn,
    pub end: Lsn,
}

fn cache_dir() -> PathBuf {
    let chosen = std::env::var_os("WALSCAN_BENCH_DIR").map(PathBuf::from);
    chosen.unwrap_or_else(|| std::env::temp_dir().join("walscan-bench"))
}

impl Corpus {
    pub fn of(workload: &Workload) -> Self {
        let work = |server: &Server, start: Lsn| match workload.until {
            Until::Bytes(bytes) => {
                let goes_on = format!("pg_current_wal_insert_lsn() < '{}'", Lsn(start.0 + bytes));
                repeat_while(server, &goes_on, workload.step);
            }
            Until::Steps(steps) => repeat(server, steps, workload.step),
        };
        Self::written_by(workload.name, |server| drop(server.sql(workload.setup)), work)
    }

    /// `work` is given the LSN at which it starts.
    pub fn written_by(
        name: &str,
        setup: impl FnOnce(&Server),
        work: impl FnOnce(&Server, Lsn),
    ) -> Self {
        let dir = cache_dir().join(name);
        let range = dir.join("range");
        if !range.exists() {
            let _ = fs::remove_dir_all(&dir);
            let (start, end) = write(&dir, setup, work);
            fs::write(&range, format!("{start} {end}")).unwrap();
        }
        let range = fs::read_to_string(range).unwrap();
        let (start, end) = range.split_once(' ').unwrap();
        Self { dir, start: start.parse().unwrap(), end: end.parse().unwrap() }
    }

    pub fn wal(&self) -> PathBuf {
        self.dir.join("wal")
    }

    pub fn data(&self) -> PathBuf {
        self.dir.join("data")
    }

    /// The segments, each packed by `tool` at its default level.
    pub fn packed(&self, tool: &str, suffix: &str) -> PathBuf {
        self.derived(tool, |segment, dir| {
            let packed = dir.join(segment.file_name().unwrap()).with_extension(suffix);
            let packed = fs::File::create(packed).unwrap();
            assert!(
                Command::new(tool)
                    .arg("-qc")
                    .arg(segment)
                    .stdout(packed)
                    .status()
                    .unwrap()
                    .success()
            );
        })
    }

    /// The same segments in a folder that is taken for a server's, and so is read and not mapped.
    pub fn pg_wal(&self) -> PathBuf {
        self.derived("pg_wal", |segment, dir| {
            fs::hard_link(segment, dir.join(segment.file_name().unwrap())).unwrap();
        })
    }

    /// The segments of the first GiB.
    pub fn first_gib(&self) -> PathBuf {
        let wanted = &files_in(&self.wal())[..64];
        self.derived("first-gib", |segment, dir| {
            if wanted.iter().any(|path| path == segment) {
                fs::hard_link(segment, dir.join(segment.file_name().unwrap())).unwrap();
            }
        })
    }

    fn derived(&self, name: &str, add: impl Fn(&Path, &Path)) -> PathBuf {
        let (dir, unfinished) = (self.dir.join(name), self.dir.join("unfinished"));
        if !dir.exists() {
            let _ = fs::remove_dir_all(&unfinished);
            fs::create_dir(&unfinished).unwrap();
            files_in(&self.wal()).iter().for_each(|segment| add(segment, &unfinished));
            fs::rename(&unfinished, &dir).unwrap();
        }
        dir
    }

    /// A running copy of the cluster, whose slot `peer` has all of the work still to decode.
    pub fn server(&self) -> Server {
        let mut server = Server::new(MAJOR, &[]);
        fs::remove_dir_all(server.data_dir()).unwrap();
        copy_tree(&self.data(), &server.data_dir());
        fs::remove_dir_all(server.wal_dir()).unwrap();
        copy_tree(&self.wal(), &server.wal_dir());
        server.start();
        server
    }
}

/// Runs the body of a PL/pgSQL loop for each `n` below `steps`.
pub fn repeat(server: &Server, steps: u32, step: &str) {
    repeat_while(server, &format!("n < {steps}"), step);
}

fn repeat_while(server: &Server, goes_on: &str, step: &str) {
    let body = format!(
        "DECLARE n bigint := 0; BEGIN WHILE {goes_on} LOOP {step} n := n + 1; END LOOP; END"
    );
    let mut psql = server.command("psql");
    psql.arg("-h").arg(server.dir()).args(["-U", "postgres", "-c"]);
    stdout_of(psql.arg(format!("DO $$ {body} $$")));
}

fn write(dir: &Path, setup: impl FnOnce(&Server), work: impl FnOnce(&Server, Lsn)) -> (Lsn, Lsn) {
    let mut server = Server::new(MAJOR, &["--wal-segsize=16"]);
    server.configure(SETTINGS);
    server.start();
    setup(&server);
    server.each(&["VACUUM ANALYZE", "SELECT pg_switch_wal()", "CHECKPOINT"]);
    let start: Lsn = server
        .value("SELECT lsn FROM pg_create_logical_replication_slot('peer', 'test_decoding')")
        .parse()
        .unwrap();
    work(&server, start);
    let end = server.lsn();
    server.stop();

    fs::create_dir_all(dir).unwrap();
    // Copied whole, as an archive's files are.
    copy_tree(&server.wal_dir(), &dir.join("wal"));
    fs::remove_dir_all(dir.join("wal/archive_status")).unwrap();
    files_in(&server.wal_dir()).iter().for_each(|segment| fs::remove_file(segment).unwrap());
    stdout_of(Command::new("mv").arg(server.data_dir()).arg(dir.join("data")));
    (start, end)
}

/// A folder of 100,000 segment names, of which only the last few hold WAL, and a target in those.
pub fn long_archive() -> (tempfile::TempDir, Lsn) {
    const EMPTY_SEGMENTS: u32 = 100_000;
    const SEGMENTS_PER_4_GIB: u32 = 4096;
    let name =
        |n: u32| format!("00000001{:08X}{:08X}", n / SEGMENTS_PER_4_GIB, n % SEGMENTS_PER_4_GIB);
    let mut server = Server::new(MAJOR, &[]);
    let data = server.data_dir();
    server.run("pg_resetwal", &["-l", &name(EMPTY_SEGMENTS + 1), data.to_str().unwrap()]);
    server.start();
    server.each(&["CREATE TABLE t (n int)", "CHECKPOINT"]);
    let target = server.lsn();
    server.sql("INSERT INTO t SELECT generate_series(1, 50000)");
    server.stop();
    let archive = crate::support::scratch_dir();
    for segment in files_in(&server.wal_dir()) {
        fs::copy(&segment, archive.path().join(segment.file_name().unwrap())).unwrap();
    }
    (1..=EMPTY_SEGMENTS)
        .for_each(|n| drop(fs::File::create(archive.path().join(name(n))).unwrap()));
    (archive, target)
}
