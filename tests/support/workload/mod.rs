//! Seeded random histories: several sessions that change rows and schemas side by side.
//!
//! A statement may fail, on a lock or a constraint. That only adds rollbacks to the history.

mod statements;
mod values;

use std::collections::HashMap;

use fastrand::Rng;
pub use values::{CREATE_TYPES, Sample, TYPES};
pub(super) use values::{TEXTS, chars, double, listed, pick, text};

use super::{Server, Session};
use statements::Table;

const SESSIONS: usize = 3;

/// Every table has an `id`, and gets further columns at random.
const CREATE_TABLES: &str = r#"
CREATE TABLE keyed (id int PRIMARY KEY, body text);
CREATE TABLE duplicates (id int, body text);
ALTER TABLE duplicates REPLICA IDENTITY FULL;
CREATE TABLE keyless (id int, body text);
CREATE TABLE "Odd ""schema"."it's
\! a table" (id int NOT NULL, body text, "a""b\
\q" text NOT NULL DEFAULT repeat(md5(random()::text), 70));
ALTER TABLE "Odd ""schema"."it's
\! a table" ALTER "a""b\
\q" SET STORAGE EXTERNAL;
CREATE UNIQUE INDEX toasted_key ON "Odd ""schema"."it's
\! a table" ("a""b\
\q", id);
ALTER TABLE "Odd ""schema"."it's
\! a table" REPLICA IDENTITY USING INDEX toasted_key;
CREATE TABLE "json" (
    id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    twice int GENERATED ALWAYS AS (id * 2) STORED,
    "user" text
);
CREATE TABLE numbered (id int PRIMARY KEY, number bigint GENERATED ALWAYS AS IDENTITY, body text);
CREATE TABLE parted (id int PRIMARY KEY, body text) PARTITION BY RANGE (id);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (MINVALUE) TO (30);
CREATE TABLE parted_high (body text, id int PRIMARY KEY);
ALTER TABLE parted ATTACH PARTITION parted_high DEFAULT;
CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (keyed);
CREATE TABLE referring (id int PRIMARY KEY REFERENCES numbered ON DELETE CASCADE ON UPDATE CASCADE);
"#;

/// What a history may contain besides inserts, updates and deletes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mix {
    /// Nothing that cannot be undone.
    Rows,
    /// TRUNCATE too.
    Truncates,
    /// DDL, rewrites, vacuums and checkpoints too.
    Everything,
}

/// A source of random histories for one server.
pub struct Workload<'a> {
    server: &'a Server,
    rng: Rng,
    /// The samples of this major by their type's OID and modifier, which survive a rename.
    samples: HashMap<String, (&'static Sample, bool)>,
    names_used: u32,
    /// The replica identity that every table is to have.
    identity: Option<&'static str>,
}

struct Client {
    session: Session,
    /// The open savepoints, if a transaction is open.
    savepoints: Option<u8>,
}

impl<'a> Workload<'a> {
    /// Creates the types and the tables.
    pub fn new(server: &'a Server, seed: u64) -> Self {
        server.each(&[CREATE_TYPES, CREATE_TABLES]);
        let mut workload = Self::of(server, seed, 0);
        let mut session = server.session();
        session.sql("SELECT setseed(0)");
        for _ in 0..30 {
            let table = Table::any(&mut session, &mut workload.rng);
            let _ = session.try_sql(&workload.add_column(&table));
        }
        workload
    }

    /// Goes on with the tables that are there, as after a restart.
    pub fn resume(server: &'a Server, seed: u64) -> Self {
        Self::of(server, !seed, 1_000_000)
    }

    fn of(server: &'a Server, seed: u64, names_used: u32) -> Self {
        let (rng, samples) = (Rng::with_seed(seed), HashMap::new());
        let mut workload = Self { server, rng, samples, names_used, identity: None };
        workload.learn_types();
        workload
    }

    /// Gives every table this replica identity, now and from now on. With `None`, they have any.
    pub fn with_identity(self, identity: Option<&'static str>) -> Self {
        let tables = "SELECT oid::regclass FROM pg_class WHERE oid > 16383 AND relkind = 'r'";
        for (identity, table) in identity.into_iter().cycle().zip(self.server.column(tables)) {
            self.server.sql(&format!("ALTER TABLE {table} REPLICA IDENTITY {identity}"));
        }
        Self { identity, ..self }
    }

    fn learn_types(&mut self) {
        let usable = TYPES.iter().filter(|sample| sample.since <= self.server.major());
        let types: Vec<_> = usable.flat_map(|sample| [(sample, false), (sample, true)]).collect();
        let columns = types.iter().enumerate().map(|(index, (sample, is_array))| {
            format!("c{index} {}{}", sample.name, if *is_array { "[]" } else { "" })
        });
        let keys = self.server.column(&format!(
            "CREATE TEMP TABLE probe ({}) ON COMMIT DROP;
             SELECT atttypid || '/' || atttypmod FROM pg_attribute
             WHERE attrelid = 'probe'::regclass AND attnum > 0 ORDER BY attnum",
            columns.collect::<Vec<_>>().join(", ")
        ));
        self.samples = keys.into_iter().zip(types).rev().collect();
    }

    /// Runs about `steps` statements and ends every transaction. `midway` is called once, while
    /// transactions are open.
    pub fn run(&mut self, steps: usize, mix: Mix, midway: impl FnOnce()) {
        let mut clients: Vec<_> = (0..SESSIONS).map(|number| self.client(number)).collect();
        let mut prepared = Vec::new();
        let mut midway = Some(midway);
        for step in 0..steps {
            let client = &mut clients[self.rng.usize(..SESSIONS)];
            self.step(client, mix, &mut prepared);
            if let Some(midway) = midway.take_if(|_| step == steps / 2) {
                midway();
            }
        }
        for mut client in clients {
            client.session.sql("COMMIT");
        }
        for name in prepared {
            self.server.sql(&format!("COMMIT PREPARED '{name}'"));
        }
    }

    fn client(&self, number: usize) -> Client {
        let mut session = self.server.session();
        session.sql(&format!(
            "SET lock_timeout = '3ms'; SELECT setseed({})",
            self.rng.clone().f64() / (number + 1) as f64
        ));
        if number % 2 == 1 {
            session.sql(
                "SELECT set_config(name, 'lz4', false) FROM pg_settings
                 WHERE name = 'default_toast_compression' AND 'lz4' = ANY (enumvals)",
            );
        }
        Client { session, savepoints: None }
    }

    fn step(&mut self, client: &mut Client, mix: Mix, prepared: &mut Vec<String>) {
        let session = &mut client.session;
        let (sql, savepoints) = match (self.rng.u8(..100), client.savepoints) {
            (..25, None) => ("BEGIN".to_owned(), Some(0)),
            (25..40, None) if !prepared.is_empty() => {
                let ending = values::pick(&["COMMIT", "COMMIT", "ROLLBACK"], &mut self.rng);
                (format!("{ending} PREPARED '{}'", prepared.remove(0)), None)
            }
            (40..48, None) if mix == Mix::Everything => (self.maintenance(session), None),
            (..13, Some(_)) => ("COMMIT".to_owned(), None),
            (13..15, Some(_)) => ("ROLLBACK".to_owned(), None),
            (15..18, Some(_)) if prepared.len() < 3 => {
                prepared.push(self.fresh_name("gid"));
                (format!("PREPARE TRANSACTION '{}'", prepared[prepared.len() - 1]), None)
            }
            (18..28, Some(depth)) => ("SAVEPOINT s".to_owned(), Some(depth + 1)),
            (28..34, Some(depth @ 1..)) => ("RELEASE s".to_owned(), Some(depth - 1)),
            (34..37, Some(depth @ 1..)) => ("ROLLBACK TO s".to_owned(), Some(depth)),
            (84..96, same) if mix == Mix::Everything => (self.schema_change(session), same),
            (96, same) if mix >= Mix::Truncates => (self.truncate(session), same),
            (97.., same) => (self.message(), same),
            (_, same) => (self.row_change(session), same),
        };
        client.savepoints = savepoints;
        if let Err(error) = session.try_sql(&sql) {
            let is_typo =
                ["syntax error", "invalid input", "malformed"].map(|text| error.0.contains(text));
            assert_eq!(is_typo, [false; 3], "{sql}\n{error}");
            client.savepoints.take_if(|depth| *depth == 0);
            session.sql(if client.savepoints.is_some() { "ROLLBACK TO s" } else { "ROLLBACK" });
        }
    }

    fn fresh_name(&mut self, stem: &str) -> String {
        self.names_used += 1;
        format!("{stem}{}", self.names_used)
    }
}
