//! What a slot delivers, in a form that is the same for two runs of one history.

use std::collections::HashMap;
use std::fs;

use crate::support::{Server, SqlError, files_in};

pub const PLUGINS: [&str; 2] = ["test_decoding", "pgoutput"];
pub const PUBLICATION: &str = "pub";

/// One plugin's messages, or the error that stopped it.
pub type Stream = Result<Vec<String>, SqlError>;

/// Reads a copy of `slot` with each of the [`PLUGINS`].
pub fn read_streams(server: &mut Server, slot: &str) -> [Stream; 2] {
    PLUGINS.map(|plugin| {
        // A snapshot saved by an earlier reading would make a bad restart point look good.
        if slot != super::history::WITNESS {
            for snapshot in files_in(&server.data_dir().join("pg_logical/snapshots")) {
                fs::remove_file(snapshot).unwrap();
            }
        }
        server.sql(&format!(
            "SELECT pg_copy_logical_replication_slot('{slot}', 'copy', false, '{plugin}')"
        ));
        let stream = read_copy(server, plugin);
        if stream.as_ref().is_err_and(SqlError::is_lost_connection) {
            // Decoding with the wrong catalog rows can crash the backend, and so the server.
            server.crash();
            server.start();
        }
        server.wait_until("SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'copy'");
        server.sql("SELECT pg_drop_replication_slot('copy')");
        stream
    })
}

fn read_copy(server: &Server, plugin: &str) -> Stream {
    let query = match plugin {
        "pgoutput" => format!(
            "SELECT encode(data, 'hex') FROM pg_logical_slot_peek_binary_changes('copy', NULL, NULL,
             'proto_version', '1', 'publication_names', '{PUBLICATION}')"
        ),
        _ => "SELECT data FROM pg_logical_slot_peek_changes('copy', NULL, NULL,
              'include-xids', 'off', 'skip-empty-xacts', 'on')"
            .to_owned(),
    };
    // A new backend has nothing in its caches.
    let messages = server.session().try_sql(&query)?.into_iter().flatten().flatten();
    if plugin != "pgoutput" {
        return Ok(messages.collect());
    }
    let mut subscriber = Subscriber::default();
    messages.for_each(|message| subscriber.receive(&hex::decode(message).unwrap()));
    Ok(subscriber.applied)
}

/// Reads pgoutput as a subscriber does: a row means what the last Relation message says.
#[derive(Default)]
struct Subscriber {
    types: HashMap<u32, String>,
    relations: HashMap<u32, String>,
    transaction: Vec<String>,
    applied: Vec<String>,
}

impl Subscriber {
    fn receive(&mut self, message: &[u8]) {
        // 13 sends an empty message for an origin that it cannot find.
        let Some((&kind, body)) = message.split_first() else { return };
        let (kind, mut body) = (char::from(kind), Body(body));
        match kind {
            'B' => {}
            'O' => self.transaction.push(format!("O {}", Body(&body.0[8..]).name())),
            // Older versions also send the transactions that changed nothing published.
            'C' if self.transaction.is_empty() => {}
            'C' => self.applied.extend(self.transaction.drain(..).chain(["COMMIT".to_owned()])),
            'Y' => {
                self.types.insert(body.u32(), format!("{}.{}", body.name(), body.name()));
            }
            'R' => {
                self.relations.insert(body.u32(), self.describe_relation(&mut body));
            }
            'I' | 'U' | 'D' => {
                let relation = &self.relations[&body.u32()];
                self.transaction.push(format!("{kind} {relation} {}", body.0.escape_ascii()));
            }
            'T' => {
                let (count, [options]) = (body.u32(), body.bytes());
                let relations: Vec<_> =
                    (0..count).map(|_| self.relations.get(&body.u32())).collect();
                self.transaction.push(format!("T {options} {relations:?}"));
            }
            _ => panic!("unknown pgoutput message {kind}"),
        }
    }

    fn describe_relation(&self, body: &mut Body) -> String {
        let (schema, table, [identity]) = (body.name(), body.name(), body.bytes());
        let columns: Vec<_> = (0..u16::from_be_bytes(body.bytes()))
            .map(|_| {
                let ([is_key], name, type_oid, modifier) =
                    (body.bytes(), body.name(), body.u32(), body.u32());
                let type_name = self.types.get(&type_oid).cloned().unwrap_or(type_oid.to_string());
                format!("{}{name} {type_name}({})", "*".repeat(is_key.into()), modifier as i32)
            })
            .collect();
        format!("{schema}.{table} {} ({})", char::from(identity), columns.join(", "))
    }
}

/// The unread part of a pgoutput message.
struct Body<'a>(&'a [u8]);

impl Body<'_> {
    fn bytes<const N: usize>(&mut self) -> [u8; N] {
        self.0.split_off(..N).unwrap().try_into().unwrap()
    }

    fn u32(&mut self) -> u32 {
        u32::from_be_bytes(self.bytes())
    }

    fn name(&mut self) -> String {
        let len = self.0.iter().position(|&byte| byte == 0).unwrap();
        self.0.split_off(..=len).unwrap()[..len].escape_ascii().to_string()
    }
}
