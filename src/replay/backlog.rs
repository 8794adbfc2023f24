//! The transactions between the target and the seam, decoded on a thread of their own.
//!
//! The connection's thread must stay free to keep both sides alive, so it only takes finished
//! bytes from here. The channel between them is short, and a slow consumer stops the decoding.

use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender, TryRecvError};
use std::thread;

use super::decoder::{BacklogDecoder, Job};
use super::error::ErrorResponse;
use super::protocol::copy;
use crate::changes::stream::Consumer;
use crate::pg::{Lsn, Timestamp};

/// Large enough that a system call costs little beside it.
const CHUNK_LEN: usize = 128 << 10;
const CHUNKS_IN_FLIGHT: usize = 8;

pub(super) enum BacklogPart {
    Messages {
        /// Whole CopyData messages.
        bytes: Vec<u8>,
        /// The highest LSN on any message so far.
        highest: Option<Lsn>,
        /// Every commit before this has been given.
        sent_before: Lsn,
    },
    End {
        transactions: u64,
    },
}

/// The receiving end. Dropping it stops the decoding.
pub(super) struct Backlog {
    pieces: Receiver<Result<BacklogPart, ErrorResponse>>,
    bell: Arc<UnixStream>,
}

impl Backlog {
    pub(super) fn start(decoder: Arc<BacklogDecoder>, job: Job) -> io::Result<Self> {
        let (bell, rope) = UnixStream::pair()?;
        bell.set_nonblocking(true)?;
        rope.set_nonblocking(true)?;
        let (sender, pieces) = mpsc::sync_channel(CHUNKS_IN_FLIGHT);
        let mut out = Sender {
            pieces: sender,
            rope,
            bytes: Vec::new(),
            highest: None,
            sent_before: job.start.lsn(),
            time: copy::now(),
        };
        let backlog = Self { pieces, bell: Arc::new(bell) };
        let bell = Arc::downgrade(&backlog.bell);
        thread::Builder::new().name("replay".to_owned()).spawn(move || {
            let sent = decoder.decode(job, &mut out, || bell.strong_count() > 0);
            let end = sent.and_then(|transactions| {
                out.flush()
                    .map(|()| BacklogPart::End { transactions })
                    .map_err(ErrorResponse::cannot_replay)
            });
            // Nobody may be listening any more.
            let _ = out.deliver(end);
        })?;
        Ok(backlog)
    }

    /// It is readable when [`Self::next`] may have something new.
    pub(super) fn bell(&self) -> BorrowedFd<'_> {
        self.bell.as_fd()
    }

    pub(super) fn next(&mut self) -> Result<Option<BacklogPart>, ErrorResponse> {
        let _ = (&*self.bell).read(&mut [0; 2 * CHUNKS_IN_FLIGHT]);
        match self.pieces.try_recv() {
            Ok(piece) => piece.map(Some),
            Err(TryRecvError::Empty) => Ok(None),
            Err(TryRecvError::Disconnected) => {
                Err(ErrorResponse::cannot_replay("decoding stopped on a fault of walscan's"))
            }
        }
    }
}

struct Sender {
    pieces: SyncSender<Result<BacklogPart, ErrorResponse>>,
    /// The other end of the bell.
    rope: UnixStream,
    bytes: Vec<u8>,
    highest: Option<Lsn>,
    sent_before: Lsn,
    time: Timestamp,
}

impl Sender {
    fn deliver(&mut self, piece: Result<BacklogPart, ErrorResponse>) -> io::Result<()> {
        self.pieces.send(piece).map_err(|_| ErrorKind::ConnectionAborted)?;
        // If that would block, the bell is ringing already.
        let _ = self.rope.write(&[0]);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let (bytes, highest, sent_before) =
            (std::mem::take(&mut self.bytes), self.highest, self.sent_before);
        self.deliver(Ok(BacklogPart::Messages { bytes, highest, sent_before }))
    }
}

impl Consumer for Sender {
    fn message(&mut self, lsn: Lsn, bytes: &[u8]) -> io::Result<()> {
        if bytes.len() > copy::MAX_DATA_LEN {
            return Err(io::Error::other(format!("the message at {lsn} is longer than 1 GB")));
        }
        if self.bytes.is_empty() {
            self.bytes.reserve(CHUNK_LEN + CHUNK_LEN / 8);
            self.time = copy::now();
        }
        copy::write_data(&mut self.bytes, lsn, self.time, bytes);
        self.highest = self.highest.max(lsn.if_valid());
        if self.bytes.len() >= CHUNK_LEN { self.flush() } else { Ok(()) }
    }

    fn progress(&mut self, sent_before: Lsn) -> io::Result<()> {
        self.sent_before = sent_before;
        self.flush()
    }
}
