//! A bare consumer of logical replication, for a server or for `walscan replay`.
//!
//! It sends no feedback unless told to, so reading a stream leaves the slot where it was.

use std::collections::HashMap;
use std::fmt;
use std::path::Path;

use walscan::Lsn;

use super::session::{Session, SqlError, error_response};

/// One message of the plugin.
#[derive(Clone, PartialEq, Eq)]
pub struct XLogData {
    /// The position in its header.
    pub lsn: Lsn,
    /// What the plugin wrote.
    pub data: Vec<u8>,
}

impl XLogData {
    /// Leaves out pgoutput's Relation and Type messages that repeat the last one for their OID.
    /// A walsender sends them again after each reconnect and each cache invalidation.
    pub fn without_repeated_schemas(messages: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut known = HashMap::new();
        let is_new = |message: &Self| match message.data.first_chunk::<5>() {
            Some(&key @ [b'R' | b'Y', ..]) => {
                known.insert(key, message.data.clone()).as_ref() != Some(&message.data)
            }
            _ => true,
        };
        messages.into_iter().filter(is_new).collect()
    }
}

impl fmt::Debug for XLogData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:.400}", self.lsn, self.data.escape_ascii().to_string())
    }
}

/// What comes next in a stream.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Received {
    /// A message of the plugin.
    Data(XLogData),
    /// All that commits before this position has been sent.
    Keepalive(Lsn),
}

/// A connection with `replication=database`.
pub struct Consumer(pub Session);

impl Consumer {
    /// Connects to `database` as `postgres`, at [`super::Server::socket`] or [`super::Relay::socket`].
    #[track_caller]
    pub fn connect(socket: &Path, database: &str) -> Self {
        Self::connect_with(socket, &[("database", database)]).unwrap()
    }

    /// The same with any startup parameters, such as `user`, `client_encoding` or `DateStyle`.
    pub fn connect_with(socket: &Path, parameters: &[(&str, &str)]) -> Result<Self, SqlError> {
        let parameters = [&[("replication", "database")], parameters].concat();
        Session::connect_with(socket, &parameters).map(Self)
    }

    /// Starts `slot` at `from`. `options` is a list such as `proto_version '1'`, or empty.
    pub fn start(&mut self, slot: &str, from: Lsn, options: &str) -> Result<(), SqlError> {
        let options = if options.is_empty() { String::new() } else { format!("({options})") };
        self.0.send(&format!("START_REPLICATION SLOT {slot} LOGICAL {from} {options}"))?;
        loop {
            match self.0.read()? {
                (b'W', _) => return Ok(()),
                (b'E', body) => {
                    // After an error that is not fatal, the connection can be used again.
                    let _ = self.0.finish();
                    return Err(error_response(&body));
                }
                _ => {}
            }
        }
    }

    /// The next message. A request for a reply is answered, with no position.
    pub fn receive(&mut self) -> Result<Received, SqlError> {
        loop {
            let (tag, mut body) = self.0.read()?;
            let lsn_at = |at: usize| Lsn(u64::from_be_bytes(body[at..at + 8].try_into().unwrap()));
            match (tag, body.first()) {
                (b'd', Some(b'w')) => {
                    let lsn = lsn_at(1);
                    assert_eq!(lsn, lsn_at(9), "the start and the end of an XLogData message");
                    body.drain(..25);
                    return Ok(Received::Data(XLogData { lsn, data: body }));
                }
                (b'd', Some(b'k')) => {
                    if body[17] != 0 {
                        // If the other side has gone, the next read says why.
                        let _ = self.confirm(Lsn(0));
                    }
                    return Ok(Received::Keepalive(lsn_at(1)));
                }
                (b'E', _) => return Err(error_response(&body)),
                (b'N' | b'S', _) => {}
                _ => return Err(SqlError(format!("the stream ended with '{}'", char::from(tag)))),
            }
        }
    }

    /// Gives `each` the messages until a keepalive reaches `end`, which must be a position that
    /// the server has flushed, as from `pg_current_wal_flush_lsn()`.
    pub fn for_each_until(
        &mut self,
        end: Lsn,
        mut each: impl FnMut(XLogData),
    ) -> Result<(), SqlError> {
        loop {
            match self.receive()? {
                Received::Data(message) => each(message),
                Received::Keepalive(sent) if sent >= end => return Ok(()),
                Received::Keepalive(_) => {}
            }
        }
    }

    /// The messages of [`Self::for_each_until`].
    pub fn read_until(&mut self, end: Lsn) -> Result<Vec<XLogData>, SqlError> {
        let mut messages = Vec::new();
        self.for_each_until(end, |message| messages.push(message)).map(|()| messages)
    }

    /// Reports `lsn` as written, flushed and applied.
    pub fn confirm(&mut self, lsn: Lsn) -> Result<(), SqlError> {
        let (positions, time_and_flag) = (lsn.0.to_be_bytes().repeat(3), [0; 9]);
        Ok(self.0.write(b"d", &[b"r", &*positions, &time_and_flag].concat())?)
    }

    /// Ends the stream, waits until the slot is released, and returns what arrived meanwhile.
    pub fn stop(&mut self) -> Result<Vec<Vec<u8>>, SqlError> {
        self.0.write(b"c", b"")?;
        let mut bodies = Vec::new();
        loop {
            match self.0.read()? {
                (b'd', body) => bodies.push(body),
                (b'E', body) => return Err(error_response(&body)),
                (b'Z', _) => return Ok(bodies),
                _ => {}
            }
        }
    }
}
