//! A server with a range of transactions that its slot has lost.

use walscan::Lsn;

use crate::support::{Consumer, Relay, Server, XLogData};

pub(super) const PGOUTPUT: &str = "proto_version '1', publication_names 'everything'";

/// The table `orders` in the publication `everything`, and the slot `witness` from `target` on.
pub(super) struct Gap {
    pub(super) server: Server,
    pub(super) target: Lsn,
}

impl Gap {
    pub(super) fn begin(server: Server) -> Self {
        server.sql(
            "CREATE TABLE orders (id int PRIMARY KEY, note text);
             CREATE PUBLICATION everything FOR ALL TABLES",
        );
        Self { target: create_slot(&server, "witness", "pgoutput"), server }
    }

    /// Commits a transaction for each id, with a note of `len` bytes.
    pub(super) fn insert(&self, ids: std::ops::Range<u32>, len: u32) {
        self.server.sql(&format!(
            "DO $$ BEGIN FOR id IN {}..{} LOOP
                 INSERT INTO orders VALUES (id, repeat('x', {len})); COMMIT;
             END LOOP; END $$",
            ids.start,
            ids.end - 1
        ));
    }

    /// Ends the gap with the slot `orders` at the present, and returns its position.
    pub(super) fn close(&self) -> Lsn {
        create_slot(&self.server, "orders", "pgoutput")
    }

    pub(super) fn relay(&self) -> Relay {
        Relay::of(&self.server, &format!("--slot orders --lsn {}", self.target))
    }

    pub(super) fn witness(&self, end: Lsn) -> Vec<XLogData> {
        let mut consumer = Consumer::connect(&self.server.socket(), "postgres");
        consumer.start("witness", Lsn(0), PGOUTPUT).unwrap();
        let messages = consumer.read_until(end).unwrap();
        consumer.stop().unwrap();
        messages
    }

    pub(super) fn slot_position(&self) -> Lsn {
        let query =
            "SELECT confirmed_flush_lsn FROM pg_replication_slots WHERE slot_name = 'orders'";
        self.server.value(query).parse().unwrap()
    }

    /// Starts the slot `orders` through `relay`, once its last walsender has let it go.
    pub(super) fn start(&self, relay: &Relay, from: Lsn) -> Consumer {
        wait_for_slots(&self.server);
        let mut consumer = Consumer::connect(&relay.socket(), "postgres");
        consumer.start("orders", from, PGOUTPUT).unwrap();
        consumer
    }
}

pub(super) fn create_slot(server: &Server, name: &str, plugin: &str) -> Lsn {
    let slot = format!("pg_create_logical_replication_slot('{name}', '{plugin}')");
    server.value(&format!("SELECT lsn FROM {slot}")).parse().unwrap()
}

pub(super) fn wait_for_slots(server: &Server) {
    server.wait_until("SELECT count(*) = 0 FROM pg_replication_slots WHERE active");
}

pub(super) fn flushed(server: &Server) -> Lsn {
    server.value("SELECT pg_current_wal_flush_lsn()").parse().unwrap()
}

pub(super) fn newest_major() -> u8 {
    *crate::support::majors().last().unwrap()
}

#[track_caller]
pub(super) fn assert_same(found: Vec<XLogData>, expected: Vec<XLogData>) {
    let [found, expected] = [found, expected].map(XLogData::without_repeated_schemas);
    assert!(!expected.is_empty());
    let same =
        found.iter().zip(&expected).take_while(|(found, expected)| found == expected).count();
    assert_eq!(found.get(same), expected.get(same), "message {same} of {}", expected.len());
}
