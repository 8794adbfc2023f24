//! Seeded random histories of a small shop.
//!
//! Statements are written from a rough idea of the schema. Those that the server refuses, for a
//! lock or a missing column, stay in the history as rolled-back work.

use fastrand::Rng;

use super::history::{Player, TARGET};

/// Every table has `id`, `v` and `n`. `orders`, `sales.customers` and `events` are published.
pub const SCHEMA: &str = "
    CREATE ROLE clerk;
    CREATE SCHEMA sales;
    CREATE TYPE mood AS ENUM ('calm', 'cross');
    CREATE TYPE pair AS (a int, b text);
    CREATE TYPE span AS RANGE (subtype = int4);
    CREATE DOMAIN positive AS int CHECK (VALUE > 0);
    CREATE TABLE orders (id int PRIMARY KEY, v text, n int, m mood DEFAULT 'calm');
    CREATE TABLE sales.customers (id int PRIMARY KEY, v text, n positive, p pair DEFAULT (1, 'b'), ms mood[] DEFAULT '{cross}');
    CREATE TABLE events (id int PRIMARY KEY, v text, n int) PARTITION BY RANGE (id);
    CREATE TABLE events_low PARTITION OF events FOR VALUES FROM (0) TO (40);
    CREATE TABLE events_high PARTITION OF events FOR VALUES FROM (40) TO (1000000);
    CREATE TABLE audit (id int, v text, n int, s span DEFAULT '[1,2)');
    CREATE TABLE jobs (id int NOT NULL, v text, n int);
    CREATE UNIQUE INDEX jobs_key ON jobs (id);
    CREATE TABLE archive (id int PRIMARY KEY, v text, n int);
    CREATE UNLOGGED TABLE cache (id int, v text, n int);
    CREATE MATERIALIZED VIEW summary AS SELECT count(*) AS id FROM orders;
    CREATE UNIQUE INDEX ON summary (id);
    ALTER TABLE orders ALTER v SET STORAGE EXTERNAL;
    ALTER TABLE audit ALTER v SET STORAGE EXTERNAL, REPLICA IDENTITY FULL;
    ALTER TABLE jobs REPLICA IDENTITY USING INDEX jobs_key;
    CREATE PUBLICATION pub FOR TABLE orders, sales.customers, events";

// In these statements `@` is a table, `#` is a new number and `?` is one used before.

const ROW_CHANGES: &[&str] = &[
    "INSERT INTO @ (id, v) VALUES (#, 'row #')",
    "INSERT INTO @ (id, v) VALUES (#, 'row #')",
    "INSERT INTO @ (id, v, n) VALUES (#, 'row #', #), (# + 5000, NULL, 1)",
    "INSERT INTO @ (id, v) VALUES (#, repeat('toasted # ', 400))",
    "INSERT INTO @ (id, v) VALUES (?, 'upsert #') ON CONFLICT DO NOTHING",
    "COPY @ (id) FROM PROGRAM 'seq #00 #03'",
    "UPDATE @ SET v = 'changed #' WHERE id = (SELECT max(id) FROM @ WHERE id <= ?)",
    "UPDATE @ SET n = # WHERE id = (SELECT max(id) FROM @)",
    "UPDATE @ SET id = # WHERE id = (SELECT min(id) FROM @)",
    "DELETE FROM @ WHERE id = (SELECT min(id) FROM @)",
    "SELECT FROM @ WHERE id = ? FOR SHARE",
    "SELECT pg_logical_emit_message(true, 'outbox', 'message #')",
];

/// What goes on in any database, and mostly leaves a rewind possible.
const EVERYDAY_DDL: &[&str] = &[
    "ANALYZE @",
    "CREATE INDEX index_# ON @ (n)",
    "COMMENT ON TABLE @ IS 'remark #'",
    "CREATE TABLE made_# (id int PRIMARY KEY, v text, n int)",
    "CREATE TABLE made_# (id int PRIMARY KEY, v text, n int); INSERT INTO made_# VALUES (#)",
    "CREATE TABLE made_# AS SELECT # AS id, 'copied'::text AS v, 1 AS n",
    "CREATE TABLE events_# PARTITION OF events FOR VALUES FROM (-#1) TO (-#0); INSERT INTO events VALUES (-#1)",
    "CREATE TEMP TABLE scratch_# ON COMMIT DROP AS SELECT id, v FROM @",
    "CREATE TEMP TABLE scratch_# (id int PRIMARY KEY); TRUNCATE scratch_#",
    "CREATE OR REPLACE FUNCTION answer() RETURNS int LANGUAGE sql AS 'SELECT #'",
    "DROP VIEW IF EXISTS shown; CREATE VIEW shown AS SELECT # AS id",
    "CREATE SEQUENCE counter_#; SELECT nextval('counter_#'); ALTER SEQUENCE counter_# RESTART",
    "CREATE SCHEMA schema_#; CREATE TYPE schema_#.kind AS ENUM ('a')",
    "CREATE ROLE role_#",
    "ALTER TYPE mood ADD VALUE 'mood #'",
    "ALTER TABLE archive ADD extra_# int",
    "TRUNCATE archive",
    "TRUNCATE cache",
    "LOCK TABLE @",
    "SAVEPOINT undone; TRUNCATE @; ROLLBACK TO undone",
];

/// What a migration does.
const MIGRATION_DDL: &[&str] = &[
    "TRUNCATE @",
    "DROP TABLE @",
    "CLUSTER jobs USING jobs_key",
    "ALTER TABLE @ ADD extra_# int",
    "ALTER TABLE @ ADD extra_# text DEFAULT 'default #'",
    "ALTER TABLE @ ADD extra_# int DEFAULT random() * 0",
    "ALTER TABLE @ DROP n; ALTER TABLE @ ADD n int",
    "ALTER TABLE @ ALTER n TYPE bigint",
    "ALTER TABLE @ RENAME n TO old_#; ALTER TABLE @ ADD n int",
    "ALTER TABLE @ ALTER v SET DEFAULT 'default #'",
    "ALTER TABLE @ ALTER v SET STATISTICS #",
    "ALTER TABLE @ SET (fillfactor = 80)",
    "ALTER TABLE @ REPLICA IDENTITY FULL",
    "ALTER TABLE @ ADD CHECK (id <> -#)",
    "ALTER TABLE @ OWNER TO clerk",
    "ALTER TABLE audit RENAME TO swap; ALTER TABLE archive RENAME TO audit; ALTER TABLE swap RENAME TO archive",
    "ALTER TABLE jobs SET SCHEMA sales; INSERT INTO sales.jobs VALUES (#); ALTER TABLE sales.jobs SET SCHEMA public",
    "ALTER TABLE audit SET UNLOGGED",
    "ALTER TABLE cache SET LOGGED",
    "ALTER TABLE events DETACH PARTITION events_low",
    "CREATE TABLE events_# (LIKE events); INSERT INTO events_# (id) VALUES (-#1); \
     ALTER TABLE events ATTACH PARTITION events_# FOR VALUES FROM (-#1) TO (-#0)",
    "CREATE TABLE brief (id int); INSERT INTO brief VALUES (#); DROP TABLE brief",
    "GRANT SELECT ON @ TO clerk",
    "GRANT UPDATE (v) ON @ TO clerk",
    "GRANT USAGE ON SCHEMA sales TO clerk",
    "CREATE TRIGGER trigger_# AFTER UPDATE ON @ FOR EACH ROW WHEN (false) EXECUTE FUNCTION suppress_redundant_updates_trigger()",
    "CREATE POLICY policy_# ON @ USING (true)",
    "REINDEX TABLE @",
    "ALTER INDEX jobs_key RENAME TO swap; ALTER INDEX swap RENAME TO jobs_key",
    "CREATE INDEX index_# ON @ (id, n); INSERT INTO @ (id) VALUES (#); DROP INDEX index_#",
    "REFRESH MATERIALIZED VIEW summary",
    "REFRESH MATERIALIZED VIEW CONCURRENTLY summary",
    "ALTER TYPE mood RENAME VALUE 'calm' TO 'calm #'",
    "ALTER TYPE mood ADD VALUE 'mood #' BEFORE 'cross'",
    "ALTER TYPE mood RENAME TO mood_#",
    "ALTER TYPE span RENAME TO span_#",
    "ALTER TYPE pair ADD ATTRIBUTE extra_# int",
    "ALTER TYPE pair RENAME ATTRIBUTE b TO b_#",
    "ALTER DOMAIN positive SET DEFAULT #",
    "ALTER DOMAIN positive RENAME TO positive_#",
    "ALTER SCHEMA sales RENAME TO swap; INSERT INTO swap.customers (id) VALUES (#); ALTER SCHEMA swap RENAME TO sales",
    "ALTER PUBLICATION pub ADD TABLE @",
    "ALTER PUBLICATION pub DROP TABLE @",
    "ALTER PUBLICATION pub ADD TABLES IN SCHEMA sales",
    "ALTER PUBLICATION pub SET TABLE orders (id, v) WHERE (id > ?), sales.customers, events",
    "ALTER PUBLICATION pub SET (publish = 'insert, delete')",
    "ALTER PUBLICATION pub SET (publish_via_partition_root)",
    "CREATE PUBLICATION other_# FOR TABLE @",
];

/// Migration steps that cannot run inside a transaction.
const STANDALONE_DDL: &[&str] = &[
    "VACUUM FULL @",
    "VACUUM FULL @",
    "REINDEX TABLE CONCURRENTLY @",
    "CREATE INDEX CONCURRENTLY index_# ON @ (n)",
    "ALTER TABLE events DETACH PARTITION events_high CONCURRENTLY",
    "VACUUM FULL pg_namespace",
    "VACUUM FULL pg_description",
    "REINDEX TABLE pg_class",
];

/// A vacuum that cuts a file would wait seconds for the open transactions.
const MAINTENANCE: &[&str] = &[
    "VACUUM (TRUNCATE false, SKIP_LOCKED)",
    "VACUUM (TRUNCATE false, SKIP_LOCKED, FREEZE)",
    "VACUUM (TRUNCATE false, SKIP_LOCKED, ANALYZE) @",
    "VACUUM (TRUNCATE false) pg_class",
    "VACUUM (TRUNCATE false) pg_attribute, pg_type",
    "VACUUM (TRUNCATE false, FREEZE) pg_class, pg_inherits, pg_publication_rel",
    "SELECT count(*) FROM information_schema.columns WHERE table_schema = 'public'",
    "SELECT pg_switch_wal()",
    "SELECT pg_logical_emit_message(false, 'heartbeat', 'beat #')",
    "elsewhere: CREATE TABLE orders (id int); INSERT INTO orders VALUES (#); DROP TABLE orders",
];

const SETTINGS: &[&str] = &["wal_compression = on", "wal_log_hints = on", "full_page_writes = off"];
const INTERRUPTIONS: &[&str] = &["crash", "crash", "restart", "failover"];
const TABLES: &[&str] = &[
    "orders",
    "orders",
    "sales.customers",
    "events",
    "events_low",
    "audit",
    "audit",
    "jobs",
    "jobs",
    "cache",
];
const SESSIONS: usize = 3;
const TARGETS: usize = 3;

pub struct Generator<'a> {
    player: &'a mut Player,
    rng: Rng,
    /// How often, in thousandths, a statement is a migration step.
    migration_rate: u32,
    number: u32,
    tables: Vec<String>,
    /// For each session in a transaction, how many savepoints it has.
    savepoints: [Option<u32>; SESSIONS],
    prepared: Vec<u32>,
}

impl<'a> Generator<'a> {
    /// Plays the history of `seed`, with some targets marked.
    pub fn play(player: &'a mut Player, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let migration_rate = rng.choice([0, 30, 60, 120, 200]).unwrap();
        let tables = TABLES.iter().map(|&table| table.to_owned()).collect();
        let savepoints = [None; SESSIONS];
        Self { player, rng, migration_rate, number: 10, tables, savepoints, prepared: Vec::new() }
            .play_all();
    }

    fn play_all(&mut self) {
        if self.one_in(3) {
            let setting = self.pick(SETTINGS);
            self.player.play(&format!("restart {setting}"));
        }
        if !self.one_in(3) {
            self.player.play("forget");
        }
        let steps = self.rng.usize(40..140);
        let targets = self.rng.choose_multiple(steps / 8..steps, TARGETS);
        for step in 0..steps {
            if targets.contains(&step) {
                self.player.play(TARGET);
            }
            self.step();
        }
        for session in 0..SESSIONS {
            if self.savepoints[session].is_some() && !self.one_in(5) {
                self.end_transaction(session);
            }
        }
        if !self.one_in(3) {
            self.run("", &MAINTENANCE[..2]);
        }
    }

    fn step(&mut self) {
        match self.rng.u32(..100) {
            0..50 => self.concurrent_step(),
            50..78 => _ = self.work(""),
            78..88 => self.log_running_transactions(),
            88..93 => _ = self.run("", MAINTENANCE),
            93..97 => self.finish_prepared(),
            97..99 if self.rng.u32(..200) < self.migration_rate => _ = self.run("", STANDALONE_DDL),
            99 => self.interrupt(),
            _ => {}
        }
    }

    /// One statement of the application or of a migration.
    fn work(&mut self, prefix: &str) -> bool {
        let statements = match self.rng.u32(..1000) {
            roll if roll < self.migration_rate => MIGRATION_DDL,
            850.. => EVERYDAY_DDL,
            _ => ROW_CHANGES,
        };
        self.run(prefix, statements)
    }

    fn concurrent_step(&mut self) {
        let session = self.rng.usize(..SESSIONS);
        let prefix = format!("{}: ", session + 1);
        let Some(savepoints) = self.savepoints[session] else {
            self.savepoints[session] = Some(0);
            return self.work_or_recover(session, &format!("{prefix}BEGIN; "));
        };
        let (statement, savepoints) = match self.rng.u32(..100) {
            0..30 => return self.end_transaction(session),
            30..42 => (&["SAVEPOINT mark"], savepoints + 1),
            42..50 if savepoints > 0 => (&["ROLLBACK TO mark"], savepoints),
            50..56 if savepoints > 0 => (&["RELEASE mark"], savepoints - 1),
            _ => return self.work_or_recover(session, &prefix),
        };
        self.run(&prefix, statement);
        self.savepoints[session] = Some(savepoints);
    }

    fn work_or_recover(&mut self, session: usize, prefix: &str) {
        if !self.work(prefix) {
            let has_savepoint = self.savepoints[session] > Some(0);
            let recovery = if has_savepoint { "ROLLBACK TO mark" } else { "ROLLBACK" };
            self.player.play(&format!("{}: {recovery}", session + 1));
            self.savepoints[session].take_if(|_| !has_savepoint);
        }
    }

    fn end_transaction(&mut self, session: usize) {
        let prefix = format!("{}: ", session + 1);
        self.savepoints[session] = None;
        if !self.one_in(7) {
            self.run(&prefix, &["COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]);
        } else if self.run(&prefix, &["PREPARE TRANSACTION 'gid #'"]) {
            self.prepared.push(self.number);
        }
    }

    fn finish_prepared(&mut self) {
        if !self.prepared.is_empty() {
            let number = self.prepared.swap_remove(self.rng.usize(..self.prepared.len()));
            let outcome = self.pick(&["COMMIT", "COMMIT", "ROLLBACK"]);
            self.player.play(&format!("{outcome} PREPARED 'gid {number}'"));
        }
    }

    fn log_running_transactions(&mut self) {
        let without_checkpoint = self.rng.bool() && self.player.server.major() >= 16;
        self.player.play(if without_checkpoint {
            "SELECT pg_log_standby_snapshot()"
        } else {
            "CHECKPOINT"
        });
    }

    fn interrupt(&mut self) {
        self.run("", INTERRUPTIONS);
        self.savepoints = [None; SESSIONS];
    }

    /// Fills in and plays one of `statements`.
    fn run(&mut self, prefix: &str, statements: &[&str]) -> bool {
        self.number += 1;
        let template = self.pick(statements);
        let table = &self.tables[self.rng.usize(..self.tables.len())];
        let (new, old) = (self.number.to_string(), self.rng.u32(1..self.number).to_string());
        let sql = template.replace('@', table).replace('#', &new).replace('?', &old);
        let succeeded = self.player.play(&format!("{prefix}{sql}"));
        if succeeded && sql.starts_with("CREATE TABLE made_") {
            self.tables.push(format!("made_{new}"));
        }
        succeeded
    }

    fn pick<'b>(&mut self, choices: &[&'b str]) -> &'b str {
        choices[self.rng.usize(..choices.len())]
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.rng.u32(..count) == 0
    }
}
