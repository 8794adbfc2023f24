//! What walscan asks the server before a stream starts.
//!
//! It asks on the consumer's own connection, so it needs no login of its own, and the settings are
//! those that the server's plugin would format values with.

use std::str::FromStr;
use std::time::Duration;

use super::error::{Disconnect, ErrorResponse};
use super::protocol::message::{self, WireMessage, tag};
use super::relay::Relay;
use crate::changes::OutputSettings;
use crate::pg::{Lsn, Oid, SystemId, TimelineId, quote};
use crate::source::{self, Branch};

/// The consumer chooses the `search_path`, so every name here has its schema.
const SESSION: &str = "\
SELECT pg_catalog.pg_client_encoding() AS client_encoding, setting AS wal_sender_timeout,
    pg_catalog.getdatabaseencoding() AS database_encoding,
    CASE WHEN pg_catalog.pg_is_in_recovery() THEN pg_catalog.pg_last_wal_replay_lsn()
        ELSE pg_catalog.pg_current_wal_insert_lsn() END AS end_of_wal
FROM pg_catalog.pg_settings WHERE name OPERATOR(pg_catalog.=) 'wal_sender_timeout'";
const SLOT: &str = "\
SELECT * FROM pg_catalog.pg_replication_slots
WHERE confirmed_flush_lsn IS NOT NULL AND slot_name OPERATOR(pg_catalog.=)";

pub(super) struct ServerState {
    pub(super) system_id: SystemId,
    pub(super) timeline: TimelineId,
    /// The branches that lead to `timeline`, oldest first.
    pub(super) forks: Vec<Branch>,
    pub(super) end_of_wal: Lsn,
    pub(super) wal_sender_timeout: Option<Duration>,
    pub(super) client_encoding: String,
    pub(super) database_encoding: String,
    /// A setting that walscan cannot follow matters only if there is something to replay.
    pub(super) settings: Result<OutputSettings, ErrorResponse>,
    /// `None` if there is no logical slot of that name.
    pub(super) slot: Option<ServerSlot>,
}

pub(super) struct ServerSlot {
    pub(super) plugin: String,
    pub(super) database: Oid,
    pub(super) is_two_phase: bool,
    pub(super) restart: Option<Lsn>,
    /// It may move until the slot is acquired.
    pub(super) confirmed_flush: Lsn,
}

impl ServerState {
    pub(super) fn ask(relay: &mut Relay<'_>, slot: &str) -> Result<Self, Disconnect> {
        let system = query(relay, "IDENTIFY_SYSTEM")?;
        let timeline = TimelineId(system.get("timeline")?);
        let session = query(relay, SESSION)?;
        let timeout = Duration::from_millis(session.get("wal_sender_timeout")?);
        let settings = query(relay, OutputSettings::QUERY)?;
        let slots = query(relay, &format!("{SLOT} {}", quote::literal(slot)))?;
        Ok(Self {
            system_id: SystemId(system.get("systemid")?),
            timeline,
            forks: forks(relay, timeline)?,
            end_of_wal: session.get("end_of_wal")?,
            wal_sender_timeout: Some(timeout).filter(|timeout| !timeout.is_zero()),
            client_encoding: session.get("client_encoding")?,
            database_encoding: session.get("database_encoding")?,
            settings: OutputSettings::from_rows(settings.pairs())
                .map_err(ErrorResponse::cannot_replay),
            slot: (!slots.rows.is_empty()).then(|| ServerSlot::read(&slots)).transpose()?,
        })
    }

    /// The last fork before `lsn`.
    pub(super) fn fork_before(&self, lsn: Lsn) -> Option<Branch> {
        self.forks.iter().rfind(|fork| fork.lsn < lsn).copied()
    }
}

impl ServerSlot {
    fn read(answer: &Answer) -> Result<Self, ErrorResponse> {
        Ok(Self {
            plugin: answer.get("plugin")?,
            database: Oid(answer.get("datoid")?),
            // PostgreSQL 13 has no such column.
            is_two_phase: answer.get("two_phase") == Ok('t'),
            restart: answer.get("restart_lsn").ok(),
            confirmed_flush: answer.get("confirmed_flush_lsn")?,
        })
    }
}

fn forks(relay: &mut Relay<'_>, timeline: TimelineId) -> Result<Vec<Branch>, Disconnect> {
    if timeline == TimelineId(1) {
        return Ok(Vec::new());
    }
    let history: String = query(relay, &format!("TIMELINE_HISTORY {timeline}"))?.get("content")?;
    source::parse_history(&history, timeline).map_err(|cause| {
        ErrorResponse::cannot_replay(format_args!(
            "the server's timeline history is invalid: {cause}"
        ))
        .into()
    })
}

#[derive(Default)]
struct Answer {
    columns: Vec<String>,
    rows: Vec<Vec<Option<String>>>,
}

impl Answer {
    /// A value of the first row.
    fn get<T: FromStr>(&self, column: &str) -> Result<T, ErrorResponse> {
        let index = self.columns.iter().position(|name| name == column);
        let value = index.and_then(|index| self.rows.first()?.get(index)?.as_ref()?.parse().ok());
        value.ok_or_else(|| {
            ErrorResponse::cannot_replay(format_args!("the server gave no {column}"))
        })
    }

    fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rows.iter().filter_map(|row| row.first()?.as_deref().zip(row.get(1)?.as_deref()))
    }
}

fn query(relay: &mut Relay<'_>, text: &str) -> Result<Answer, Disconnect> {
    relay.server.send(&WireMessage::query(text.as_bytes()));
    let mut answer = Answer::default();
    loop {
        let WireMessage { tag, body } = relay.next_from_server()?;
        match tag {
            tag::ROW_DESCRIPTION => answer.columns = message::column_names(&body)?,
            tag::DATA_ROW => answer.rows.push(message::column_values(&body)?),
            tag::READY_FOR_QUERY => return Ok(answer),
            tag::ERROR_RESPONSE => {
                let cause = message::error_text(&body);
                let cause =
                    format!("the server refused a query about the slot or the session: {cause}");
                return Err(ErrorResponse::cannot_replay(cause).into());
            }
            _ => {}
        }
    }
}
