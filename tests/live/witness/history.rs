//! Histories as scripts, and playing them on a server.
//!
//! A script has one step on a line:
//!
//! | Line | Meaning |
//! |---|---|
//! | `SQL` | Runs in session 0 |
//! | `2: SQL` | Runs in session 2 |
//! | `elsewhere: SQL` | Runs in another database |
//! | `restart SETTING` | Stops cleanly and starts again, with that setting |
//! | `crash`, `failover` | Kills and recovers; continues on a new timeline |
//! | `forget` | Removes the WAL so far, so that only the data directory knows the tables |
//! | `target` | Marks a place to rewind to |

use std::collections::HashMap;
use std::fs;

use walscan::Lsn;

use crate::support::{Server, Session, SqlError, files_in};

pub const TARGET: &str = "target";
pub const WITNESS: &str = "witness";

/// A statement that would wait for another session fails instead, the same way in both runs.
const SETTINGS: &str = "lock_timeout = 10ms\nmax_replication_slots = 20";
const COMMIT_SOMETHING: &str = "SELECT txid_current(), pg_logical_emit_message(true, 'flush', '')";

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
    sessions: HashMap<String, Session>,
    has_witness: bool,
}

impl Player {
    /// A server with `schema`, and no slot.
    pub fn new(major: u8, schema: &str) -> Self {
        let server = Server::started_with(major, SETTINGS);
        server.each(&[schema, "CHECKPOINT"]);
        Self {
            end: server.lsn(),
            server,
            played: Vec::new(),
            sessions: HashMap::new(),
            has_witness: false,
        }
    }

    /// Plays what this player has played on a twin that has the witness.
    pub fn replay_with_witness(&self, schema: &str) -> Self {
        let mut twin = Self::new(self.server.major(), schema);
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

    /// Stops the server cleanly. Open transactions are rolled back.
    pub fn stop(&mut self) {
        self.server.stop();
        self.sessions.clear();
    }

    fn run(&mut self, name: &str, sql: &str) -> Result<(), SqlError> {
        let database = if name == "elsewhere:" { "template1" } else { "postgres" };
        let session = self.sessions.entry(name.to_owned());
        session.or_insert_with(|| self.server.connect(database).unwrap()).try_sql(sql).map(drop)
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
