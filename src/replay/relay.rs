//! Passing a connection through, once the server has let it in.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use super::error::{Disconnect, ErrorResponse, SqlState};
use super::link::{Link, wait};
use super::protocol::command::StartReplication;
use super::protocol::message::{HEADER_LEN, WireHeader, WireMessage, tag};

/// For what is read whole: the consumer's messages on a logical replication connection, and the
/// answers to walscan's own queries. Everything else passes in pieces, at any length.
pub(super) const MAX_MESSAGE_LEN: usize = 1 << 20;

pub(super) struct Relay<'a> {
    pub(super) consumer: &'a mut Link,
    pub(super) server: &'a mut Link,
    /// How many ReadyForQuery messages the server still owes.
    unanswered: usize,
    /// What is left of the server's message that is being passed, and whether it is dropped.
    unfinished: (usize, bool),
    drops_copy_data: bool,
}

impl<'a> Relay<'a> {
    pub(super) fn new(consumer: &'a mut Link, server: &'a mut Link) -> Self {
        Self { consumer, server, unanswered: 1, unfinished: (0, false), drops_copy_data: false }
    }

    /// Passes bytes both ways, without looking at them, until one side leaves.
    pub(super) fn pass_everything(&mut self) -> Disconnect {
        let pass = |from: &mut Link, to: &mut Link| {
            if to.has_room() {
                to.outbox().extend_from_slice(from.inbox());
                from.consume(from.inbox().len());
            }
        };
        loop {
            pass(self.consumer, self.server);
            pass(self.server, self.consumer);
            if let Err(ended) = self.wait(None, None) {
                return ended;
            }
        }
    }

    /// Passes messages both ways until the consumer starts `slot`. That command is not passed, and
    /// the server has answered all that came before it.
    pub(super) fn pass_until_start(&mut self, slot: &str) -> Result<StartReplication, Disconnect> {
        let mut start = None;
        loop {
            self.pass_from_server()?;
            while start.is_none()
                && self.server.has_room()
                && let Some(message) = self.consumer.message(MAX_MESSAGE_LEN)?
            {
                if message.tag == tag::QUERY {
                    start = StartReplication::parse(&message.body, slot)
                        .map_err(|cause| ErrorResponse::new(SqlState::SYNTAX_ERROR, cause))?;
                }
                if start.is_none() {
                    self.send(&message);
                }
            }
            if let Some(start) = start.take_if(|_| self.is_idle() && self.is_between_messages()) {
                return Ok(start);
            }
            self.wait(None, None)?;
        }
    }

    /// Sends the server a message whose answer will be passed to the consumer.
    pub(super) fn send(&mut self, message: &WireMessage) {
        let is_answered = matches!(message.tag, tag::QUERY | tag::SYNC | tag::FUNCTION_CALL);
        self.unanswered += usize::from(is_answered);
        self.server.send(message);
    }

    pub(super) fn is_idle(&self) -> bool {
        self.unanswered == 0
    }

    /// Whether a message of walscan's own may be sent to the consumer.
    pub(super) fn is_between_messages(&self) -> bool {
        self.unfinished.0 == 0
    }

    /// Keeps the rest of the server's stream from a consumer that has not had what precedes it.
    pub(super) fn drop_rest_of_stream(&mut self) {
        self.drops_copy_data = true;
    }

    /// Moves what has arrived from the server, if the consumer has room for it.
    pub(super) fn pass_from_server(&mut self) -> Result<(), ErrorResponse> {
        if !self.consumer.has_room() {
            return Ok(());
        }
        let (mut rest, out) = (self.server.inbox(), self.consumer.outbox());
        let (left, is_dropped) = &mut self.unfinished;
        while !rest.is_empty() {
            if *left == 0 {
                let Some(header) = WireHeader::parse(rest)? else { break };
                if header.tag == tag::READY_FOR_QUERY {
                    if rest.len() == HEADER_LEN {
                        break;
                    }
                    self.unanswered = self.unanswered.saturating_sub(1);
                    self.drops_copy_data = false;
                }
                *left = header.len;
                *is_dropped = self.drops_copy_data && header.tag == tag::COPY_DATA;
            }
            let piece;
            (piece, rest) = rest.split_at(rest.len().min(*left));
            *left -= piece.len();
            if !*is_dropped {
                out.extend_from_slice(piece);
            }
        }
        let passed = self.server.inbox().len() - rest.len();
        self.server.consume(passed);
        Ok(())
    }

    /// Waits for the server's next answer, and takes it. Notices are passed on meanwhile.
    pub(super) fn next_from_server(&mut self) -> Result<WireMessage, Disconnect> {
        loop {
            match self.server.message(MAX_MESSAGE_LEN)? {
                Some(message) if message.is_asynchronous() => self.consumer.send(&message),
                Some(message) => return Ok(message),
                None => self.wait(None, None)?,
            }
        }
    }

    /// To be called when all that could be passed has been. It fails once one side has left and
    /// the other has been sent all that it said.
    pub(super) fn wait(
        &mut self,
        bell: Option<BorrowedFd<'_>>,
        deadline: Option<Instant>,
    ) -> Result<(), Disconnect> {
        let is_done = |from: &Link, to: &Link| from.is_at_end() && to.is_flushed();
        if is_done(self.consumer, self.server) || is_done(self.server, self.consumer) {
            return Err(Disconnect::Closed);
        }
        wait(&mut [self.consumer, self.server], bell, deadline);
        Ok(())
    }
}
