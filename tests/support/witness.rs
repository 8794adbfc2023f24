//! A logical slot whose `test_decoding` stream is the right answer for `walscan changes`.

use walscan::Lsn;

use super::Server;

/// The slot. While it exists, it keeps old catalog rows from being vacuumed.
pub struct Witness<'a>(&'a Server);

impl<'a> Witness<'a> {
    /// Creates the slot in the server's current database. No transaction may be open.
    pub fn new(server: &'a Server) -> Self {
        server.sql("SELECT pg_create_logical_replication_slot('changes', 'test_decoding')");
        Self(server)
    }

    /// The slot that [`Self::new`] made before the server was restarted.
    pub fn existing(server: &'a Server) -> Self {
        Self(server)
    }

    /// Skips what has committed so far, and returns the position reached.
    pub fn advance(&self) -> Lsn {
        let slot = "pg_replication_slot_advance('changes', pg_current_wal_flush_lsn())";
        self.flush();
        self.0.value(&format!("SELECT end_lsn FROM {slot}")).parse().unwrap()
    }

    /// The lines since the slot's position. `options` continues the plugin's list of options.
    pub fn stream(&self, options: &str) -> String {
        self.flush();
        let lines = self.0.column(&format!(
            "SELECT data || E'\\n' FROM
             pg_logical_slot_peek_changes('changes', NULL, NULL, 'skip-empty-xacts', 'on' {options})"
        ));
        lines.concat()
    }

    /// A commit that has written WAL flushes all that precedes it.
    fn flush(&self) {
        self.0.sql("SELECT txid_current(), pg_replication_origin_create('flush'), pg_replication_origin_drop('flush')");
    }

    /// Drops the slot.
    pub fn dismiss(self) {
        self.0.sql("SELECT pg_drop_replication_slot('changes')");
    }
}

/// Asserts that two long texts are equal, and shows only where they first differ.
#[track_caller]
pub fn assert_same_text(found: &str, expected: &str) {
    let same = found.bytes().zip(expected.bytes()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| {
        let start = text.floor_char_boundary(same.saturating_sub(200));
        text[start..text.ceil_char_boundary(same + 200)].to_owned()
    };
    let line = found.bytes().take(same).filter(|&byte| byte == b'\n').count() + 1;
    assert!(
        found == expected,
        "line {line}:\n{}\n-- but expected:\n{}",
        around(found),
        around(expected)
    );
}
