//! What a slot delivers, in a form that is the same for two runs of one history.

use walscan::Lsn;

use super::snapshot_files::SavedSnapshots;
use super::subscriber::Subscriber;
use crate::support::{Server, Session, SqlError};

pub const WITNESS: &str = "witness";
pub const PLUGINS: [&str; 2] = ["test_decoding", "pgoutput"];

/// One plugin's messages, or the error that stopped it.
pub type Stream = Result<Vec<String>, SqlError>;

/// Who reads a slot.
#[derive(Clone, Copy, Debug)]
pub struct Consumer {
    /// Runs first in its session, to set its role or its `search_path`.
    pub login: &'static str,
    pub publications: &'static str,
}

impl Consumer {
    pub const SUPERUSER: Self = Self { login: "", publications: "pub" };

    /// Reads a copy of `slot` to the end. At each of `stops` it confirms, and starts decoding anew.
    pub fn read(self, server: &mut Server, slot: &str, plugin: &str, stops: &[Lsn]) -> Stream {
        server.sql(&format!(
            "SELECT pg_copy_logical_replication_slot('{slot}', 'copy', false, '{plugin}')"
        ));
        // A new backend has nothing in its caches.
        let mut session = server.session();
        session.sql(self.login);
        let stops = stops.iter().copied().map(Some).chain([None]);
        let stream = self.read_up_to(&mut session, "copy", plugin, stops);
        if stream.as_ref().is_err_and(SqlError::is_lost_connection) {
            // Decoding with the wrong catalog rows can crash the backend, and so the server.
            server.crash();
            server.start();
        }
        server.wait_until("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'copy'");
        server.sql("SELECT pg_drop_replication_slot('copy')");
        stream
    }

    /// Reads and confirms up to each of `stops` in turn. `None` is the end of the WAL.
    pub fn read_up_to(
        self,
        session: &mut Session,
        slot: &str,
        plugin: &str,
        stops: impl IntoIterator<Item = Option<Lsn>>,
    ) -> Stream {
        let mut messages = Vec::new();
        for stop in stops {
            let stop = stop.map_or("NULL".to_owned(), |lsn| format!("'{lsn}'"));
            let query = match plugin {
                "pgoutput" => format!(
                    "SELECT encode(data, 'hex') FROM pg_logical_slot_get_binary_changes('{slot}', {stop},
                     NULL, 'proto_version', '1', 'publication_names', '{}')",
                    self.publications
                ),
                _ => format!(
                    "SELECT data FROM pg_logical_slot_get_changes('{slot}', {stop}, NULL,
                     'include-xids', 'off', 'skip-empty-xacts', 'on')"
                ),
            };
            messages.extend(session.try_sql(&query)?.into_iter().flatten().flatten());
        }
        if plugin == "pgoutput" {
            let mut subscriber = Subscriber::default();
            messages.iter().for_each(|message| subscriber.receive(&hex::decode(message).unwrap()));
            messages = subscriber.applied;
        }
        Ok(messages.iter().map(|message| without_backend_numbers(message)).collect())
    }
}

/// A temporary schema is named after its backend. pgoutput's length of that name is dropped too.
fn without_backend_numbers(message: &str) -> String {
    let Some((before, after)) = message.split_once("pg_temp_") else { return message.to_owned() };
    let before = before.rsplit_once(r"\x00\x00\x00").map_or(before, |(before, _length)| before);
    let after = after.trim_start_matches(|letter: char| letter.is_ascii_digit());
    format!("{before}pg_temp{}", without_backend_numbers(after))
}

/// Reads a copy of `slot` with each of the [`PLUGINS`], on a server that has no other slot.
pub fn read_streams(server: &mut Server, slot: &str) -> [Stream; 2] {
    PLUGINS.map(|plugin| {
        // A snapshot saved by an earlier reading would make a bad restart point look good.
        if slot != WITNESS {
            SavedSnapshots::default().put_back(server);
        }
        Consumer::SUPERUSER.read(server, slot, plugin, &[])
    })
}
