//! One replication stream: first the backlog, and then the server's own.
//!
//! The server's stream waits in its socket while the backlog is sent. Neither side hears the other
//! meanwhile, so walscan keeps each alive in the other's place.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::backlog::{Backlog, BacklogPart};
use super::error::{Disconnect, ErrorResponse, SqlState};
use super::event::{EventSender, RelayEvent};
use super::protocol::copy::{Feedback, Keepalive};
use super::protocol::message::{HEADER_LEN, WireHeader, error_text, tag};
use super::relay::{MAX_MESSAGE_LEN, Relay};
use super::slot::{FeedbackFilter, RewoundSlot};
use crate::pg::Lsn;

/// The longest that either side goes without a message. The consumer's timeout is not known.
const KEEPALIVE_INTERVAL: Duration = Duration::from_millis(250);
const PROGRESS_INTERVAL: Duration = Duration::from_secs(5);

struct Timer {
    interval: Duration,
    due: Instant,
}

impl Timer {
    fn new(interval: Duration) -> Self {
        Self { interval, due: Instant::now() + interval }
    }

    fn fires(&mut self) -> bool {
        let is_due = Instant::now() >= self.due;
        if is_due {
            *self = Self::new(self.interval);
        }
        is_due
    }
}

pub(super) struct Splice<'a, 'link> {
    relay: &'a mut Relay<'link>,
    slot: &'a RewoundSlot,
    events: &'a EventSender,
    /// From the start to the seam.
    commits: Range<Lsn>,
    filter: FeedbackFilter,
    confirmed: Lsn,
    /// The highest LSN on a replayed message. Every commit before it was sent before it.
    last_replayed: Lsn,
    /// Whether the consumer has read up to the seam, and so hears the server's own keepalives.
    has_reached_seam: bool,
    is_caught_up: bool,
    keepalives: Timer,
}

impl<'a, 'link> Splice<'a, 'link> {
    pub(super) fn new(
        relay: &'a mut Relay<'link>,
        slot: &'a RewoundSlot,
        events: &'a EventSender,
        commits: Range<Lsn>,
        wal_sender_timeout: Option<Duration>,
    ) -> Self {
        let interval = KEEPALIVE_INTERVAL.min(wal_sender_timeout.unwrap_or(Duration::MAX) / 4);
        Self {
            relay,
            slot,
            events,
            filter: FeedbackFilter::new(commits.end),
            confirmed: commits.start,
            last_replayed: commits.start,
            has_reached_seam: commits.is_empty(),
            is_caught_up: commits.is_empty(),
            keepalives: Timer::new(interval),
            commits,
        }
    }

    pub(super) fn run(mut self, backlog: Option<Backlog>) -> Result<(), Disconnect> {
        let replayed = backlog.map_or(Ok(()), |backlog| self.replay(backlog));
        let outcome = replayed.and_then(|()| self.pass_live());
        if !self.is_caught_up && !matches!(outcome, Err(Disconnect::Refused(_))) {
            self.events.tell(RelayEvent::Interrupted { confirmed: self.confirmed });
        }
        outcome
    }

    /// Sends the backlog. If the consumer ends the stream first, it gets none of the server's.
    fn replay(&mut self, mut backlog: Backlog) -> Result<(), Disconnect> {
        let (mut progress, mut sent_before) = (Timer::new(PROGRESS_INTERVAL), None);
        loop {
            while let Some(feedback) = self.next_feedback()? {
                self.confirm(feedback.flushed.map(|flushed| flushed.min(self.last_replayed)));
                if feedback.wants_reply && self.relay.consumer.has_room() {
                    self.keep_consumer_alive();
                }
            }
            if self.is_ending() {
                self.relay.drop_rest_of_stream();
                return Ok(());
            }
            self.watch_server()?;
            while self.relay.consumer.is_flushed() {
                match backlog.next()? {
                    None => break,
                    Some(BacklogPart::Messages { bytes, highest, sent_before: position }) => {
                        *self.relay.consumer.outbox() = bytes;
                        self.last_replayed = self.last_replayed.max(highest.unwrap_or_default());
                        sent_before = Some(position);
                    }
                    Some(BacklogPart::End { transactions }) => {
                        let seam = Keepalive { sent: self.commits.end, wants_reply: true };
                        seam.write(self.relay.consumer.outbox());
                        self.events.tell(RelayEvent::Replayed { transactions });
                        return Ok(());
                    }
                }
            }
            if self.keepalives.fires() {
                self.keep_server_alive();
                if self.relay.consumer.is_flushed() {
                    self.keep_consumer_alive();
                }
            }
            if progress.fires() {
                self.events
                    .tell(RelayEvent::Progress { commits: self.commits.clone(), sent_before });
            }
            let bell = self.relay.consumer.is_flushed().then(|| backlog.bell());
            self.relay.wait(bell, Some(self.keepalives.due))?;
        }
    }

    fn pass_live(&mut self) -> Result<(), Disconnect> {
        while !self.is_ending() {
            while let Some(feedback) = self.next_feedback()? {
                self.confirm(feedback.flushed);
                self.has_reached_seam |=
                    feedback.written.max(feedback.flushed) >= Some(self.commits.end);
                self.filter.apply(feedback).write(self.relay.server.outbox());
            }
            if !self.is_caught_up && self.confirmed >= self.last_replayed {
                self.is_caught_up = true;
                self.events.tell(RelayEvent::CaughtUp);
            }
            self.relay.pass_from_server()?;
            if self.is_ending() {
                break;
            }
            // The end of the backlog may still be waiting in the socket's buffers.
            let deadline = (!self.has_reached_seam).then(|| {
                if self.keepalives.fires() {
                    self.keep_server_alive();
                }
                self.keepalives.due
            });
            self.relay.wait(None, deadline)?;
        }
        Ok(())
    }

    /// Whether the server has ended the stream, or the consumer's next message does.
    fn is_ending(&self) -> bool {
        let next = self.relay.consumer.inbox().first();
        self.relay.is_idle() || next.is_some_and(|&tag| tag != tag::COPY_DATA)
    }

    fn next_feedback(&mut self) -> Result<Option<Feedback>, ErrorResponse> {
        while !self.is_ending()
            && self.relay.server.has_room()
            && let Some(message) = self.relay.consumer.message(MAX_MESSAGE_LEN)?
        {
            match Feedback::parse(&message.body)? {
                Some(feedback) => return Ok(Some(feedback)),
                None => self.relay.send(&message),
            }
        }
        Ok(None)
    }

    fn confirm(&mut self, flushed: Option<Lsn>) {
        if let Some(flushed) = flushed.filter(|&flushed| flushed > self.confirmed) {
            self.confirmed = flushed;
            self.slot.confirm(flushed);
        }
    }

    /// A consumer may confirm the position in a keepalive, so this one holds nothing new.
    fn keep_consumer_alive(&mut self) {
        Keepalive { sent: self.confirmed, wants_reply: false }.write(self.relay.consumer.outbox());
    }

    fn keep_server_alive(&mut self) {
        if self.relay.server.is_flushed() {
            Feedback::default().write(self.relay.server.outbox());
        }
    }

    /// Drops the keepalives of a server that is held back. If it has ended the connection, as
    /// `pg_terminate_backend` makes it, the replay ends too.
    fn watch_server(&mut self) -> Result<(), ErrorResponse> {
        let server = &mut *self.relay.server;
        let keepalive = WireHeader { tag: tag::COPY_DATA, len: Keepalive::LEN };
        while WireHeader::parse(server.inbox())? == Some(keepalive)
            && matches!(server.inbox().get(HEADER_LEN..Keepalive::LEN), Some([b'k', ..]))
        {
            server.consume(Keepalive::LEN);
        }
        if !server.is_gone() {
            return Ok(());
        }
        let mut messages = std::iter::from_fn(|| server.message(MAX_MESSAGE_LEN).ok()?);
        let error = messages.find(|message| message.tag == tag::ERROR_RESPONSE);
        let cause = error.map(|error| format!(": {}", error_text(&error.body))).unwrap_or_default();
        let cause = format!("the server closed the connection during the replay{cause}");
        Err(ErrorResponse::new(SqlState::CONNECTION_FAILURE, cause))
    }
}
