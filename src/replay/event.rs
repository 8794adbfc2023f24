//! What the relay has to tell its user. The command line puts it into words.

use std::ops::Range;
use std::sync::mpsc::SyncSender;

use super::slot::StartPosition;
use crate::pg::Lsn;
use crate::source::Branch;

#[derive(Clone)]
pub(super) struct EventSender(pub(super) SyncSender<RelayEvent>);

impl EventSender {
    /// An event is dropped if the listener is far behind, so that a log cannot stall a stream.
    pub(super) fn tell(&self, event: RelayEvent) {
        let _ = self.0.try_send(event);
    }
}

pub(crate) enum RelayEvent {
    /// A connection was ended with this error.
    Refused {
        peer: String,
        cause: String,
    },
    Warning(String),
    /// The server accepted START_REPLICATION. Its own stream begins at `seam`.
    Started {
        start: StartPosition,
        seam: Lsn,
        /// The last failover, if `start` is after it and so may be a position on the old timeline.
        fork: Option<Branch>,
    },
    /// The WAL given does not reach this far yet.
    WaitingForWal {
        end: Lsn,
    },
    /// The checks, or the replay itself, are still going on.
    Progress {
        commits: Range<Lsn>,
        sent_before: Option<Lsn>,
    },
    /// All that was missing has been sent, and the server's stream follows.
    Replayed {
        transactions: u64,
    },
    /// The consumer has confirmed all that was missing, and needs walscan no longer.
    CaughtUp,
    /// The consumer ended the stream before that.
    Interrupted {
        confirmed: Lsn,
    },
    /// Sent by the user of the relay to itself, to stop listening for events.
    Stop,
}
