//! Other slots on the rewound cluster. They share saved snapshots with the rewound slot.

use walscan::Lsn;

use super::snapshot_files::SavedSnapshots;
use super::stream::{Consumer, Stream};
use crate::support::{Server, Session};

pub const OTHER_DATABASE: &str = "template1";
const PLUGIN: &str = "test_decoding";

pub struct Bystander {
    pub name: String,
    database: &'static str,
}

impl Bystander {
    /// `words` are `NAME`, or `NAME elsewhere`.
    pub fn create(server: &Server, words: &str) -> Self {
        let (name, database) = words
            .strip_suffix(" elsewhere")
            .map_or((words, "postgres"), |name| (name, OTHER_DATABASE));
        let create = format!("SELECT pg_create_logical_replication_slot('{name}', '{PLUGIN}')");
        server.connect(database).unwrap().sql(&create);
        Self { name: name.to_owned(), database }
    }

    pub fn consume(&self, server: &Server) {
        let mut session = server.connect(self.database).unwrap();
        // Whether the server can decode the history is for the witness to show.
        let _ = Consumer::SUPERUSER.read_up_to(&mut session, &self.name, PLUGIN, [None]);
    }
}

/// Copies of the bystanders, whose consumers have stopped part of the way.
pub struct Stalled(Vec<Reading>);

impl Stalled {
    /// Reads each up to the last two of `stops`, which is enough to move its `restart_lsn` there.
    pub fn after(server: &Server, bystanders: &[Bystander], stops: &[Lsn]) -> Self {
        let mut readings: Vec<_> = bystanders.iter().map(|it| Reading::start(server, it)).collect();
        for reading in &mut readings {
            stops[stops.len().saturating_sub(2)..].iter().for_each(|&stop| reading.advance(stop));
        }
        let restarts = readings.iter_mut().map(|reading| reading.position("restart_lsn"));
        if let Some(cutoff) = restarts.min() {
            SavedSnapshots::remove_before(server, cutoff);
        }
        Self(readings)
    }

    /// Each goes from stop to stop until its `restart_lsn` is past where it stalled, at a snapshot
    /// that another slot may have saved meanwhile. It restarts from that and reads to the end.
    pub fn resume(self, stops: &[Lsn]) -> Vec<Stream> {
        let finish = |mut reading: Reading| {
            let stalled_at = reading.position("confirmed_flush_lsn");
            for &stop in stops {
                if reading.position("restart_lsn") >= stalled_at {
                    break;
                }
                reading.advance(stop);
            }
            reading.read(None);
            reading.session.sql(&format!("SELECT pg_drop_replication_slot('{}')", reading.slot));
            reading.stream
        };
        self.0.into_iter().map(finish).collect()
    }
}

/// A copy of a bystander, and what it has delivered so far.
struct Reading {
    session: Session,
    slot: String,
    stream: Stream,
}

impl Reading {
    fn start(server: &Server, Bystander { name, database }: &Bystander) -> Self {
        let (mut session, slot) = (server.connect(database).unwrap(), format!("{name}_copy"));
        // A crash of the server leaves the last copy behind.
        let _ = session.try_sql(&format!("SELECT pg_drop_replication_slot('{slot}')"));
        session.sql(&format!("SELECT pg_copy_logical_replication_slot('{name}', '{slot}')"));
        Self { session, slot, stream: Ok(Vec::new()) }
    }

    fn advance(&mut self, stop: Lsn) {
        if stop > self.position("confirmed_flush_lsn") {
            self.read(Some(stop));
        }
    }

    fn read(&mut self, stop: Option<Lsn>) {
        let Ok(messages) = &mut self.stream else { return };
        match Consumer::SUPERUSER.read_up_to(&mut self.session, &self.slot, PLUGIN, [stop]) {
            Ok(more) => messages.extend(more),
            Err(error) => self.stream = Err(error),
        }
    }

    fn position(&mut self, column: &str) -> Lsn {
        let query =
            format!("SELECT {column} FROM pg_replication_slots WHERE slot_name = '{}'", self.slot);
        self.session.value(&query).parse().unwrap()
    }
}
