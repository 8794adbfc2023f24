//! START_REPLICATION on the slot: where the stream starts, and where the server's takes over.
//!
//! ```text
//!           start                       seam
//!   ----------|-------- backlog ----------|------ the server's own stream ------>
//!    max(target, asked, confirmed)   the real slot's confirmed_flush_lsn
//! ```
//!
//! The server is started first, which proves that the consumer may have the slot, and keeps anyone
//! else from moving it.

use std::sync::Arc;

use super::backlog::Backlog;
use super::decoder::{BacklogDecoder, Job};
use super::error::{Disconnect, ErrorResponse};
use super::event::{EventSender, RelayEvent};
use super::protocol::command::StartReplication;
use super::protocol::copy::{Feedback, Keepalive};
use super::protocol::message::{WireMessage, tag};
use super::relay::Relay;
use super::server::ServerState;
use super::slot::{RewoundSlot, StartPosition};
use super::splice::Splice;
use crate::pg::{Lsn, Malformed};

/// The slot that is replayed, and what replays it.
pub(super) struct Replayer {
    pub(super) name: String,
    pub(super) slot: RewoundSlot,
    pub(super) decoder: Arc<BacklogDecoder>,
    pub(super) events: EventSender,
}

impl Replayer {
    /// Returns when the stream is over, or is ending and needs only to be passed through.
    pub(super) fn run(
        &self,
        relay: &mut Relay<'_>,
        command: &StartReplication,
    ) -> Result<(), Disconnect> {
        let server = ServerState::ask(relay, &self.name)?;
        self.decoder.inputs.check_cluster(&server)?;
        let start = self.slot.start(command.position).ok_or_else(|| no_start(&server))?;
        let from = start.lsn();
        if from > server.end_of_wal {
            return Err(past_the_end(from, &server).into());
        }
        let request = |seam| self.decoder.request(&server, &command.options, from..seam);
        if let Some(slot) = server.slot.as_ref().filter(|slot| from < slot.confirmed_flush) {
            // Refused before the server sees it, because the option two_phase would alter the slot.
            request(slot.confirmed_flush)?;
        }
        let Some(seam) = start_server(relay, &command.text_at(from))? else { return Ok(()) };
        if server.slot.as_ref().is_some_and(|slot| seam < slot.confirmed_flush) {
            let cause = "the slot moved back while replication started; connect again";
            return Err(ErrorResponse::cannot_replay(cause).into());
        }
        let request = (from < seam).then(|| request(seam)).transpose()?;
        let fork =
            server.fork_before(from).filter(|_| !matches!(start, StartPosition::Confirmed(_)));
        self.events.tell(RelayEvent::Started { start, seam, fork });

        let splice =
            Splice::new(relay, &self.slot, &self.events, from..seam, server.wal_sender_timeout);
        let start_backlog = |request| {
            let job = Job { server, start, request, events: self.events.clone() };
            Backlog::start(Arc::clone(&self.decoder), job).map_err(ErrorResponse::cannot_replay)
        };
        splice.run(request.map(start_backlog).transpose()?)
    }
}

fn no_start(server: &ServerState) -> ErrorResponse {
    let position = server.slot.as_ref().map(|slot| format!(", {},", slot.confirmed_flush));
    ErrorResponse::cannot_replay(format_args!(
        "the consumer names no position, and the slot's own{} would leave nothing to replay; \
         start walscan with --lsn or --time",
        position.unwrap_or_default()
    ))
}

fn past_the_end(from: Lsn, server: &ServerState) -> ErrorResponse {
    let end = server.end_of_wal;
    let remedy = match server.forks.last() {
        Some(fork) => format!("if that is from before the failover, start from {}", fork.lsn),
        None => "check --lsn and the consumer's position".to_owned(),
    };
    ErrorResponse::cannot_replay(format_args!(
        "the stream would start at {from}, past the end of the server's WAL at {end}, and skip all \
         that commits in between; {remedy}"
    ))
}

/// Starts the server's stream and returns the seam, or `None` if the server refuses.
///
/// The slot may have moved since it was queried. But a walsender's first keepalive, which it sends
/// before it reads any WAL, holds the position that the slot had when it was acquired.
fn start_server(relay: &mut Relay<'_>, command: &[u8]) -> Result<Option<Lsn>, Disconnect> {
    relay.send(&WireMessage::query(command));
    Feedback { wants_reply: true, ..Feedback::default() }.write(relay.server.outbox());
    loop {
        let message = relay.next_from_server()?;
        if message.tag == tag::COPY_DATA {
            let first = Keepalive::parse(&message.body)?;
            return Ok(Some(first.ok_or(Malformed("the server sent no keepalive first"))?.sent));
        }
        relay.consumer.send(&message);
        if message.tag != tag::COPY_BOTH_RESPONSE {
            return Ok(None);
        }
    }
}
