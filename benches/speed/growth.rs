//! How each command's time grows with the counts that a real system can make large.

use std::fs;

use crate::corpus::{Corpus, repeat};
use crate::measure::Cost;
use crate::replay::cost_of_replay;
use crate::support::Server;
use crate::{command, heading};

/// A history that can be written at any size. It has a table `t`, whose first column is `id`.
struct Count {
    name: &'static str,
    /// The smaller of the two sizes.
    size: u32,
    setup: fn(&Server, u32),
    work: fn(&Server, u32),
}

const CREATE_T: &str = "CREATE TABLE t (id int PRIMARY KEY, note text)";
/// Unrelated DDL between the rows, so that whatever is done again after DDL shows.
const ROW_AND_GRANT: &str =
    "INSERT INTO t (id) VALUES (n); COMMIT; GRANT SELECT ON history TO PUBLIC; COMMIT;";
const ROW_IN_EACH: &str = "EXECUTE format('INSERT INTO t%s VALUES (1)', n); COMMIT;";

fn create_t(server: &Server, _: u32) {
    server.sql(CREATE_T);
}

fn create_tables(server: &Server, count: u32) {
    server.sql(CREATE_T);
    repeat(server, count, "EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY)', n); COMMIT;");
}

const COUNTS: [Count; 13] = [
    Count {
        name: "tables",
        size: 2000,
        setup: create_tables,
        work: |server, count| repeat(server, count, &format!("{ROW_IN_EACH} {ROW_AND_GRANT}")),
    },
    Count {
        name: "columns",
        size: 160,
        setup: |server, count| {
            let columns: String = (1..count).map(|n| format!(", c{n} int")).collect();
            server.sql(&format!("CREATE TABLE t (id int PRIMARY KEY{columns})"));
        },
        work: |server, count| repeat(server, 3 * count, ROW_AND_GRANT),
    },
    Count {
        name: "partitions",
        size: 300,
        setup: |server, _| {
            server.sql(&format!("{CREATE_T} PARTITION BY LIST (id)"));
            server.sql("ALTER PUBLICATION everything SET (publish_via_partition_root)");
        },
        work: |server, count| {
            let step = "EXECUTE format('CREATE TABLE t%s PARTITION OF t FOR VALUES IN (%1$s)', n);
                COMMIT; EXECUTE format('INSERT INTO t%s VALUES (%1$s)', n); COMMIT;";
            repeat(server, count, step);
            repeat(server, count / 2, "EXECUTE format('DROP TABLE t%s', n); COMMIT;");
        },
    },
    Count {
        name: "labels",
        size: 1000,
        setup: |server, count| {
            let labels: String = (1..count).map(|n| format!(", 'label {n}'")).collect();
            server.sql(&format!("CREATE TYPE state AS ENUM ('new'{labels})"));
            server.sql("CREATE TABLE t (id int PRIMARY KEY, state state DEFAULT 'new')");
        },
        work: |server, count| repeat(server, count, ROW_AND_GRANT),
    },
    Count {
        name: "publications",
        size: 500,
        setup: |server, count| {
            create_tables(server, count);
            let step = "EXECUTE format('CREATE PUBLICATION p%s FOR TABLE t%1$s', n); COMMIT;";
            repeat(server, count, step);
        },
        work: |server, count| repeat(server, count, &format!("{ROW_IN_EACH} {ROW_AND_GRANT}")),
    },
    Count {
        name: "databases",
        size: 5,
        setup: create_t,
        work: |server, count| {
            for n in 0..count {
                server.sql(&format!("CREATE DATABASE d{n}"));
                let mut other = server.connect(&format!("d{n}")).unwrap();
                other.sql("CREATE TABLE other AS SELECT 1 AS id");
                server.sql(&format!("INSERT INTO t VALUES ({n})"));
            }
            (0..count / 2).for_each(|n| drop(server.sql(&format!("DROP DATABASE d{n} (FORCE)"))));
        },
    },
    Count {
        name: "truncates",
        size: 2000,
        setup: create_t,
        work: |server, count| {
            repeat(server, count, "TRUNCATE t; COMMIT; INSERT INTO t VALUES (n); COMMIT;");
        },
    },
    Count {
        name: "alterations",
        size: 2000,
        setup: create_t,
        work: |server, count| {
            let step = "EXECUTE format('ALTER TABLE t ALTER note SET DEFAULT %L', n); COMMIT;
                GRANT SELECT ON t TO PUBLIC; COMMIT; INSERT INTO t VALUES (n); COMMIT;";
            repeat(server, count, step);
        },
    },
    Count {
        name: "statements",
        size: 300,
        setup: create_t,
        work: |server, count| {
            let step = "EXECUTE format('CREATE TABLE t%s (id int PRIMARY KEY);
                INSERT INTO t%1$s VALUES (1); ALTER TABLE t%1$s ADD COLUMN note text', n);
                INSERT INTO t VALUES (n); GRANT SELECT ON t TO PUBLIC;";
            repeat(server, count, step);
        },
    },
    Count {
        name: "running-xacts",
        size: 5000,
        setup: create_t,
        work: |server, count| {
            let mut idle = server.session();
            idle.sql("BEGIN; INSERT INTO history VALUES (0, 0, now())");
            let step = "INSERT INTO t VALUES (n); COMMIT; PERFORM pg_log_standby_snapshot();";
            repeat(server, count, step);
            idle.sql("COMMIT");
        },
    },
    Count {
        name: "open",
        size: 50,
        setup: create_t,
        work: |server, count| {
            let mut sessions: Vec<_> = (0..count).map(|_| server.session()).collect();
            for round in 0..20 {
                for (n, session) in (round * count..).zip(&mut sessions) {
                    session.sql(&format!(
                        "{}; INSERT INTO t SELECT {n} * 50 + i FROM generate_series(1, 50) i",
                        if round == 0 { "BEGIN" } else { "SAVEPOINT next" }
                    ));
                }
                server.sql("SELECT pg_log_standby_snapshot()");
            }
            sessions.iter_mut().for_each(|session| drop(session.sql("COMMIT")));
        },
    },
    Count {
        name: "prepared",
        size: 1000,
        setup: create_t,
        work: |server, count| {
            for n in 0..count {
                server
                    .sql(&format!("BEGIN; INSERT INTO t VALUES ({n}); PREPARE TRANSACTION '{n}'"));
                server.sql("GRANT SELECT ON history TO PUBLIC");
            }
            server.sql("SELECT pg_log_standby_snapshot()");
            (0..count).for_each(|n| drop(server.sql(&format!("COMMIT PREPARED '{n}'"))));
        },
    },
    Count {
        name: "findings",
        size: 1000,
        setup: create_tables,
        work: |server, count| {
            let step = "EXECUTE format('ALTER TABLE t%s RENAME id TO key', n); COMMIT;
                PERFORM pg_log_standby_snapshot();";
            repeat(server, count, &format!("{ROW_IN_EACH} {step}"));
            server.sql("VACUUM pg_attribute");
        },
    },
];

/// Every table is written each quarter of an hour, and then a staging table is truncated and a view
/// refreshed. Each hour a partition and a temporary table come and go. Each day all is vacuumed.
const WEEK: Count = Count {
    name: "week",
    size: 1000,
    setup: |server, count| {
        create_tables(server, count);
        server.sql(
            "CREATE MATERIALIZED VIEW totals AS SELECT count(*) FROM t;
             CREATE TABLE log (hour int, line text, PRIMARY KEY (hour, line)) PARTITION BY LIST (hour)",
        );
    },
    work: |server, count| {
        for hour in 0..7 * 24 {
            server.sql(&format!("CREATE TABLE log{hour} PARTITION OF log FOR VALUES IN ({hour})"));
            if hour >= 24 {
                server.sql(&format!("DROP TABLE log{}", hour - 24));
            }
            server.sql(&format!(
                "CREATE TEMPORARY TABLE lines ON COMMIT DROP AS SELECT generate_series(1, 100) n;
                 INSERT INTO log SELECT {hour}, n FROM lines"
            ));
            let step = format!(
                "FOR i IN 0..{count} - 1 LOOP
                     EXECUTE format('INSERT INTO t%s VALUES (%s)', i, {hour} * 4 + n); COMMIT;
                 END LOOP;
                 TRUNCATE t; INSERT INTO t SELECT generate_series(1, 100); COMMIT;
                 REFRESH MATERIALIZED VIEW totals; COMMIT; PERFORM pg_log_standby_snapshot();"
            );
            repeat(server, 4, &step);
            if hour % 24 == 23 {
                server.each(&["VACUUM ANALYZE", "CHECKPOINT"]);
            }
        }
    },
};

/// `NAMES` is a file that names every table.
const COMMANDS: [(&str, &str); 12] = [
    ("verify", "verify"),
    ("stats", "stats --by relation --pgdata"),
    ("find-restart", "find-restart --lsn START -d postgres --pgdata"),
    ("--tables-file", "find-restart --lsn START -d postgres --tables-file NAMES --pgdata"),
    ("ddl --all", "ddl --all --pgdata"),
    ("xacts", "xacts --pgdata"),
    ("dump", "dump --pgdata"),
    ("changes", "changes --start START -d postgres --publication everything --pgdata"),
    ("undo", "changes --format undo --start START -d postgres --pgdata"),
    ("extract", "extract --table t --lsn END -d postgres --pgdata"),
    ("check", "check -d postgres --pgdata"),
    ("report", "report --output /dev/null --pgdata"),
];

impl Count {
    /// No slot holds the old catalog rows, as on a server that has lost its slot.
    fn corpus(&self, size: u32) -> Corpus {
        let setup = |server: &Server| {
            server.sql("CREATE TABLE history (account int, delta int, at timestamptz)");
            server.sql("CREATE PUBLICATION everything FOR ALL TABLES");
            (self.setup)(server, size);
        };
        let work = |server: &Server, _| {
            server.each(&["ALTER SYSTEM SET wal_keep_size = '20GB'", "SELECT pg_reload_conf()"]);
            server.sql("SELECT pg_drop_replication_slot('peer')");
            (self.work)(server, size);
            let names = server.column(
                "SELECT oid::regclass FROM pg_class WHERE relname ~ '^t[0-9]*$' AND relkind IN ('r', 'p')",
            );
            fs::write(server.data_dir().join("names"), names.join("\n")).unwrap();
        };
        Corpus::written_by(&format!("{}-{size}", self.name), setup, work)
    }

    /// Of each command, and last of `replay`.
    fn costs(&self, size: u32) -> Vec<Cost> {
        let corpus = self.corpus(size);
        let names = corpus.data().join("names");
        let cost = |(_, words): (_, &str)| {
            let words = words.replace("END", &corpus.end.to_string());
            let words = words.replace("NAMES", names.to_str().unwrap());
            command(&corpus, &words, &corpus.wal()).or_objecting().best_of_three()
        };
        COMMANDS.into_iter().map(cost).chain([cost_of_replay(&corpus)]).collect()
    }
}

fn titles() -> Vec<String> {
    let titles = COMMANDS.iter().map(|(title, _)| *title).chain(["replay"]);
    titles.map(|title| format!("`{title}`")).collect()
}

/// Writes every corpus, and measures nothing.
pub fn write_corpora() {
    COUNTS.iter().for_each(|count| drop([count.size, 10 * count.size].map(|it| count.corpus(it))));
    WEEK.corpus(WEEK.size);
}

pub fn growth() {
    heading(&format!("Count | Up to | {} | Most s | Most MiB", titles().join(" | ")));
    for count in &COUNTS {
        let [small, large] = [count.size, 10 * count.size].map(|size| count.costs(size));
        let factors = small.iter().zip(&large).map(|(a, b)| b.wall_seconds / a.wall_seconds);
        let factors: Vec<_> = factors.map(|factor| format!("{factor:.1}")).collect();
        let most = |figure: fn(&Cost) -> f64| large.iter().map(figure).fold(0.0, f64::max);
        println!(
            "| {} | {} | {} | {:.1} | {:.0} |",
            count.name,
            10 * count.size,
            factors.join(" | "),
            most(|cost| cost.wall_seconds),
            most(|cost| cost.peak_mib)
        );
    }
}

pub fn week() {
    let corpus = WEEK.corpus(WEEK.size);
    println!("The week has {} MiB of WAL.\n", (corpus.end.0 - corpus.start.0) >> 20);
    heading("walscan | Wall s | CPU s | Peak MiB");
    for (title, cost) in titles().iter().zip(WEEK.costs(WEEK.size)) {
        println!("| {title} | {cost} |");
    }
}
