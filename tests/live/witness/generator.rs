//! Seeded random histories of a small shop.
//!
//! Statements are written from a rough idea of the schema. Those that the server refuses, for a
//! lock or a missing column, stay in the history as rolled-back work.

use fastrand::Rng;

use super::history::{Player, Start, TARGET};
use super::statements::{
    CHANGE_EVERY_TABLE, ELSEWHERE, EVERYDAY_DDL, INDIRECT_DDL, MAINTENANCE, MIGRATION_DDL,
    OTHER_SCHEMA, ROW_CHANGES, ROW_FILTER, SCHEMA, STANDALONE_DDL, VACUUMS,
};

const SETTINGS: &[&str] = &["wal_compression = on", "wal_log_hints = on", "full_page_writes = off"];
const INTERRUPTIONS: &[&str] = &["crash", "crash", "restart", "failover"];
const TABLES: &[&str] = &[
    "orders",
    "orders",
    "orders_old",
    "sales.customers",
    "sales.customers",
    "events",
    "events_low",
    "audit",
    "audit",
    "jobs",
    "jobs",
    "cache",
];
const SESSIONS: [&str; 4] = ["1: ", "2: ", "3: ", "elsewhere: "];
const BYSTANDERS: [&str; 2] = ["near", "far elsewhere"];
const TARGETS: usize = 3;

/// What a history dwells on. One that did everything would always be refused for something obvious,
/// which would hide a mistake about the rest.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Theme {
    Migration,
    /// A few kinds of change to the less obvious things that decoding reads.
    Indirect,
    /// Short transactions that always overlap, beside other slots.
    Busy,
}

pub struct Generator<'a> {
    player: &'a mut Player,
    rng: Rng,
    theme: Theme,
    migration: Vec<&'static str>,
    /// How often, in thousandths, a statement is a migration step.
    migration_rate: u32,
    /// The slots whose consumers have not stalled yet.
    consumed: Vec<&'static str>,
    origins: Vec<u32>,
    number: u32,
    tables: Vec<String>,
    /// For each session in a transaction, how many savepoints it has.
    savepoints: [Option<u32>; SESSIONS.len()],
    prepared: Vec<u32>,
}

impl<'a> Generator<'a> {
    pub fn template(major: u8) -> Start {
        Player::template(major, |player| {
            player.play(SCHEMA.trim_start());
            player.play(&format!("elsewhere: {OTHER_SCHEMA}"));
            if major >= 15 {
                player.play(ROW_FILTER);
            }
        })
    }

    /// Plays the history of `seed`, with some targets marked.
    pub fn play(player: &'a mut Player, seed: u64) {
        let mut rng = Rng::with_seed(seed);
        let theme = match rng.u32(..100) {
            0..35 => Theme::Migration,
            35..75 => Theme::Indirect,
            _ => Theme::Busy,
        };
        let (migration, rates) = match theme {
            Theme::Migration => (MIGRATION_DDL.to_vec(), [30, 60, 120, 200]),
            Theme::Indirect => {
                (rng.choose_multiple(INDIRECT_DDL.iter().copied(), 3), [40, 60, 80, 120])
            }
            Theme::Busy => (MIGRATION_DDL.to_vec(), [0, 0, 0, 20]),
        };
        let migration_rate = rng.choice(rates).unwrap();
        Self {
            player,
            rng,
            theme,
            migration,
            migration_rate,
            consumed: Vec::new(),
            origins: vec![0],
            number: 10,
            tables: TABLES.iter().map(|&table| table.to_owned()).collect(),
            savepoints: [None; _],
            prepared: Vec::new(),
        }
        .play_all();
    }

    fn is_busy(&self) -> bool {
        self.theme == Theme::Busy
    }

    fn play_all(&mut self) {
        if self.one_in(3) {
            let setting = self.pick(SETTINGS);
            self.player.play(&format!("restart {setting}"));
        }
        if !self.one_in(3) {
            self.player.play("forget");
        }
        for words in BYSTANDERS {
            if self.rng.u32(..100) < if self.is_busy() { 70 } else { 6 } {
                self.player.play(&format!("slot {words}"));
                self.consumed.extend(words.split(' ').next());
            }
        }
        let steps = self.rng.usize(40..140) + if self.is_busy() { 30 } else { 0 };
        let places = match self.theme {
            Theme::Migration => steps / 8..steps,
            Theme::Indirect => 0..steps * 3 / 4,
            Theme::Busy => steps / 3..steps,
        };
        let targets = self.rng.choose_multiple(places, TARGETS);
        for step in 0..steps {
            if targets.contains(&step) {
                self.player.play(TARGET);
                if self.theme == Theme::Indirect {
                    self.run("", &[CHANGE_EVERY_TABLE]);
                }
            }
            self.step();
        }
        for session in 0..SESSIONS.len() {
            if self.savepoints[session].is_some() && !self.one_in(5) {
                self.end_transaction(session);
            }
        }
        if self.theme == Theme::Indirect {
            self.run("", VACUUMS);
        } else if !self.one_in(3) {
            self.run("", &VACUUMS[..2]);
        }
    }

    fn step(&mut self) {
        match self.rng.u32(..100) {
            0..50 => self.concurrent_step(),
            50..62 if self.is_busy() => self.log_running_transactions(),
            62..70 if self.is_busy() => _ = self.run("elsewhere2: ", &ELSEWHERE[..1]),
            50..73 => _ = self.work(""),
            73..75 => self.replicate(),
            75..78 => self.consume(),
            78..88 => self.log_running_transactions(),
            88..93 => _ = self.run("", MAINTENANCE),
            93..97 => self.finish_prepared(),
            97..99
                if self.theme == Theme::Migration && self.rng.u32(..200) < self.migration_rate =>
            {
                _ = self.run("", STANDALONE_DDL)
            }
            99 => self.interrupt(),
            _ => {}
        }
    }

    /// One statement of the application or of a migration.
    fn work(&mut self, prefix: &str) -> bool {
        let statements = match self.rng.u32(..1000) {
            _ if prefix.starts_with("elsewhere") => ELSEWHERE,
            roll if roll < self.migration_rate => &self.migration.clone(),
            // Each catalog change that commits gives a slot a new snapshot, and hides a wrong one.
            850..980 if self.is_busy() => ROW_CHANGES,
            850.. => EVERYDAY_DDL,
            _ => ROW_CHANGES,
        };
        self.run(prefix, statements)
    }

    /// A transaction that a subscription's worker applies.
    fn replicate(&mut self) {
        let origin = self.origins[self.rng.usize(self.origins.len() / 2..self.origins.len())];
        if self
            .player
            .play(&format!("SELECT pg_replication_origin_session_setup('origin_{origin}')"))
        {
            self.run("SELECT pg_replication_origin_xact_setup('0/1', now()); ", &ROW_CHANGES[..1]);
            self.player.play("SELECT pg_replication_origin_session_reset()");
        }
    }

    fn consume(&mut self) {
        if let Some(index) = self.rng.choice(0..self.consumed.len()) {
            self.player.play(&format!("consume {}", self.consumed[index]));
            if self.one_in(2) {
                self.consumed.swap_remove(index);
            }
        }
    }

    fn concurrent_step(&mut self) {
        let session = self.rng.usize(..SESSIONS.len() - usize::from(!self.is_busy()));
        let prefix = SESSIONS[session];
        let Some(savepoints) = self.savepoints[session] else {
            self.savepoints[session] = Some(0);
            return self.work_or_recover(session, &format!("{prefix}BEGIN; "));
        };
        let (statement, savepoints) = match self.rng.u32(..100) {
            0..30 => return self.end_transaction(session),
            60.. if self.is_busy() => return self.end_transaction(session),
            30..42 => (&["SAVEPOINT mark"], savepoints + 1),
            42..50 if savepoints > 0 => (&["ROLLBACK TO mark"], savepoints),
            50..56 if savepoints > 0 => (&["RELEASE mark"], savepoints - 1),
            _ => return self.work_or_recover(session, prefix),
        };
        self.run(prefix, statement);
        self.savepoints[session] = Some(savepoints);
    }

    fn work_or_recover(&mut self, session: usize, prefix: &str) {
        if !self.work(prefix) {
            let has_savepoint = self.savepoints[session] > Some(0);
            let recovery = if has_savepoint { "ROLLBACK TO mark" } else { "ROLLBACK" };
            self.player.play(&format!("{}{recovery}", SESSIONS[session]));
            self.savepoints[session].take_if(|_| !has_savepoint);
        }
    }

    fn end_transaction(&mut self, session: usize) {
        let prefix = SESSIONS[session];
        self.savepoints[session] = None;
        // A prepared transaction is finished from its own database.
        if !self.one_in(if self.is_busy() { 20 } else { 7 }) || prefix.starts_with("elsewhere") {
            self.run(prefix, &["COMMIT", "COMMIT", "COMMIT", "COMMIT", "ROLLBACK"]);
        } else if self.run(prefix, &["PREPARE TRANSACTION 'gid #'"]) {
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
        self.savepoints = [None; _];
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
        if succeeded && sql.contains("origin_create") {
            self.origins.push(self.number);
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
