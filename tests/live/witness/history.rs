//! Histories as scripts, and playing them on a server.
//!
//! A script has one step on a line:
//!
//! | Line | Meaning |
//! |---|---|
//! | `SQL` | Runs in session 0 |
//! | `2: SQL` | Runs in session 2 |
//! | `elsewhere: SQL`, `elsewhere2: SQL` | Runs in a session in another database |
//! | `restart SETTING` | Stops cleanly and starts again, with that setting |
//! | `crash`, `failover` | Kills and recovers; continues on a new timeline |
//! | `forget` | Removes the WAL so far, so that only the data directory knows the tables |
//! | `slot NAME`, `slot NAME elsewhere` | Creates a bystander. No transaction may be open |
//! | `consume NAME` | Reads that bystander's stream to the end, and confirms it |
//! | `target` | Marks a place to rewind to |
//!
//! In SQL, `'long text'` stands for a literal that is too long for a catalog's row, and is TOASTed.

use std::collections::HashMap;
use std::fs;
use std::sync::{Arc, LazyLock};

use walscan::Lsn;

use super::bystander::{Bystander, OTHER_DATABASE};
use super::stream::WITNESS;
use crate::support::{Server, Session, SqlError, files_in};

pub const TARGET: &str = "target";

/// A statement that would wait for another session fails instead, the same way in both runs. The
/// rest makes a server cheap to start.
const SETTINGS: &str = "
lock_timeout = 10ms
max_replication_slots = 12
max_connections = 16
max_wal_senders = 0
max_worker_processes = 0
max_logical_replication_workers = 0
shared_buffers = 6MB
track_counts = off
";
const COMMIT_SOMETHING: &str = "SELECT txid_current(), pg_logical_emit_message(true, 'flush', '')";

static LONG_TEXT: LazyLock<String> = LazyLock::new(|| {
    let mut rng = fastrand::Rng::with_seed(0);
    format!("'{}'", String::from_iter((0..3000).map(|_| rng.alphanumeric())))
});

/// What a history begins with.
#[derive(Clone)]
pub enum Start {
    Schema(String),
    /// A stopped cluster to copy, which is cheaper when many histories share it.
    Template(Arc<Server>),
}

/// A step that was played.
pub struct Played {
    pub line: String,
    /// Where the step's WAL begins.
    pub lsn: Lsn,
    pub result: Result<(), SqlError>,
}

pub struct Player {
    pub server: Server,
    pub played: Vec<Played>,
    /// Where the last step's WAL ends.
    pub end: Lsn,
    pub bystanders: Vec<Bystander>,
    start: Start,
    sessions: HashMap<String, Session>,
    has_witness: bool,
}

impl Player {
    /// A server with `schema`, and no slot.
    pub fn new(major: u8, schema: &str) -> Self {
        Self::starting_with(major, Start::Schema(schema.to_owned()))
    }

    /// A stopped cluster with what `set_up` makes, and as little else as can be.
    pub fn template(major: u8, set_up: impl FnOnce(&mut Self)) -> Start {
        let mut player = Self::new(major, "ALTER DATABASE template0 IS_TEMPLATE false");
        for line in ["DROP DATABASE template0", "VACUUM FREEZE", "forget"] {
            assert!(player.play(line), "{}", player.script());
        }
        set_up(&mut player);
        assert!(player.played.iter().all(|step| step.result.is_ok()), "{}", player.script());
        player.stop();
        Start::Template(Arc::new(player.server))
    }

    pub fn starting_with(major: u8, start: Start) -> Self {
        let mut server = match &start {
            Start::Schema(_) => Server::new(major, &[]),
            Start::Template(template) => template.copy(),
        };
        server.configure(SETTINGS);
        server.start();
        if let Start::Schema(schema) = &start {
            server.sql(schema);
        }
        server.sql("CHECKPOINT");
        let (played, bystanders, sessions) = Default::default();
        Self { end: server.lsn(), server, played, bystanders, start, sessions, has_witness: false }
    }

    /// Plays what this player has played on a twin that has the witness, and no bystanders.
    pub fn replay_with_witness(&self) -> Self {
        let mut twin = Self::starting_with(self.server.major(), self.start.clone());
        twin.server.sql(&format!(
            "SELECT pg_create_logical_replication_slot('{WITNESS}', 'test_decoding')"
        ));
        twin.has_witness = true;
        twin.end = twin.server.lsn();
        for step in &self.played {
            let succeeded = twin.play(&step.line);
            assert_eq!(
                succeeded,
                step.result.is_ok(),
                "the twin differs at {}\n{}",
                step.line,
                self.script()
            );
        }
        for (_, mut session) in twin.sessions.drain() {
            session.sql("ROLLBACK");
        }
        twin
    }

    /// Plays one line of a script, and tells whether the server accepted it.
    pub fn play(&mut self, line: &str) -> bool {
        let lsn = self.end;
        let mut result = Ok(());
        match line.split_once(' ').unwrap_or((line, "")) {
            (TARGET, _) => {}
            ("restart", setting) => self.restart(setting),
            ("crash", _) => self.crash(),
            ("failover", _) => self.fail_over(),
            ("forget", _) => self.forget_wal(),
            ("slot" | "consume", _) if self.has_witness => {}
            ("slot", words) => self.bystanders.push(Bystander::create(&self.server, words)),
            ("consume", name) => {
                let bystander = self.bystanders.iter().find(|bystander| bystander.name == name);
                bystander.unwrap().consume(&self.server);
            }
            (session, sql) if session.ends_with(':') => result = self.run(session, sql),
            _ => result = self.run("0:", line),
        }
        let succeeded = result.is_ok();
        self.played.push(Played { line: line.to_owned(), lsn, result });
        self.end = self.server.lsn();
        succeeded
    }

    /// What was played, with each step's position and error in a comment.
    pub fn script(&self) -> String {
        let line = |Played { line, lsn, result }: &Played| match result {
            Ok(()) => format!("{line}  -- {lsn}\n"),
            Err(error) => format!("{line}  -- {lsn} failed: {error}\n"),
        };
        self.played.iter().map(line).collect()
    }

    /// Where step number `step` begins, which is where the one before it ends.
    pub fn start_of(&self, step: usize) -> Lsn {
        self.played.get(step).map_or(self.end, |played| played.lsn)
    }

    /// The steps that follow a running-xacts record or a shutdown checkpoint. A slot that is read up
    /// to one of them saves a snapshot, and moves its `restart_lsn`.
    pub fn steps_after_snapshots(&self) -> impl Iterator<Item = usize> {
        let causes = ["CHECKPOINT", "SELECT pg_log_standby", "restart", "crash", "failover"];
        let steps = (1..).zip(&self.played);
        steps.filter_map(move |(next, played)| {
            causes.iter().any(|cause| played.line.starts_with(cause)).then_some(next)
        })
    }

    /// Stops the server cleanly. Open transactions are rolled back.
    pub fn stop(&mut self) {
        self.server.stop();
        self.sessions.clear();
    }

    fn run(&mut self, name: &str, sql: &str) -> Result<(), SqlError> {
        let database = if name.starts_with("elsewhere") { OTHER_DATABASE } else { "postgres" };
        let session = self.sessions.entry(name.to_owned());
        let session = session.or_insert_with(|| self.server.connect(database).unwrap());
        session.try_sql(&sql.replace("'long text'", &LONG_TEXT)).map(drop)
    }

    fn restart(&mut self, setting: &str) {
        self.stop();
        // A server with a logical slot does not start below logical.
        if !(self.has_witness && setting.starts_with("wal_level")) {
            self.server.configure(setting);
        }
        self.server.start();
    }

    fn crash(&mut self) {
        // Both runs must lose the same WAL, so they lose none.
        self.server.sql(COMMIT_SOMETHING);
        self.server.crash();
        self.sessions.clear();
        self.server.start();
    }

    fn fail_over(&mut self) {
        self.stop();
        fs::write(self.server.data_dir().join("standby.signal"), "").unwrap();
        self.server.start();
        self.server.promote();
    }

    fn forget_wal(&mut self) {
        self.server.sql("SELECT pg_switch_wal()");
        let first = self.server.value("SELECT pg_walfile_name(pg_current_wal_insert_lsn())");
        self.server.sql("CHECKPOINT");
        if !self.has_witness {
            let first = self.server.wal_dir().join(first);
            for older in files_in(&self.server.wal_dir()).iter().filter(|&file| *file < first) {
                fs::remove_file(older).unwrap();
            }
        }
    }
}
