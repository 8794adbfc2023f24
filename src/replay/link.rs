//! One side of a relayed connection: a socket that never blocks, its TLS, and two buffers.
//!
//! A connection's thread works on the buffers, and calls [`wait`] when it can do no more. Nothing is
//! read into a full inbox or moved to a full outbox, so a slow reader holds up the writer at the
//! other end, and costs no memory here.

use std::io::{self, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::{Shutdown, shutdown, sockopt};

use super::error::{ErrorResponse, SqlState};
use super::protocol::message::{HEADER_LEN, WireHeader, WireMessage};

/// A buffer with this much in it is full.
pub(super) const BUFFER_LEN: usize = 64 << 10;
/// How long a peer is given to read our last words.
const LINGER: Duration = Duration::from_secs(5);
/// After this much silence, TCP checks that the peer's machine is still there.
const TCP_KEEPALIVE_IDLE: Duration = Duration::from_secs(60);

trait Socket: Read + Write + AsFd + Send {}

impl<T: Read + Write + AsFd + Send> Socket for T {}

/// Bytes that are added at the back and taken from the front.
#[derive(Default)]
struct ByteQueue {
    bytes: Vec<u8>,
    taken: usize,
}

impl ByteQueue {
    fn front(&self) -> &[u8] {
        &self.bytes[self.taken..]
    }

    fn back(&mut self) -> &mut Vec<u8> {
        if self.taken >= self.front().len() {
            self.bytes.drain(..std::mem::take(&mut self.taken));
        }
        &mut self.bytes
    }
}

pub(super) struct Link {
    socket: Box<dyn Socket>,
    tls: Option<rustls::Connection>,
    inbox: ByteQueue,
    outbox: ByteQueue,
    /// Above [`BUFFER_LEN`] while a longer message is awaited.
    inbox_limit: usize,
    is_at_end: bool,
    is_unwritable: bool,
    tls_failure: Option<rustls::Error>,
}

impl Link {
    pub(super) fn tcp(stream: TcpStream) -> io::Result<Self> {
        stream.set_nodelay(true)?;
        sockopt::set_socket_keepalive(&stream, true)?;
        sockopt::set_tcp_keepidle(&stream, TCP_KEEPALIVE_IDLE)?;
        stream.set_nonblocking(true)?;
        Ok(Self::new(Box::new(stream)))
    }

    pub(super) fn unix(stream: UnixStream) -> io::Result<Self> {
        stream.set_nonblocking(true)?;
        Ok(Self::new(Box::new(stream)))
    }

    fn new(socket: Box<dyn Socket>) -> Self {
        Self {
            socket,
            tls: None,
            inbox: ByteQueue::default(),
            outbox: ByteQueue::default(),
            inbox_limit: BUFFER_LEN,
            is_at_end: false,
            is_unwritable: false,
            tls_failure: None,
        }
    }

    /// From here on all is encrypted. What is in the inbox is taken as the start of the handshake,
    /// so nothing that was sent in the clear can pass for encrypted.
    pub(super) fn start_tls(&mut self, tls: impl Into<rustls::Connection>) {
        self.flush();
        self.tls = Some(tls.into());
        let early = std::mem::take(&mut self.inbox);
        self.decrypt(early.front());
    }

    pub(super) fn tls(&self) -> Option<&rustls::Connection> {
        self.tls.as_ref()
    }

    pub(super) fn tls_failure(&self) -> Option<&rustls::Error> {
        self.tls_failure.as_ref()
    }

    /// Whether the peer has sent its last byte. The inbox may still hold some.
    pub(super) fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// Whether the peer has gone, though what it sent last may not have been read yet.
    pub(super) fn is_gone(&self) -> bool {
        self.is_at_end || self.is_unwritable
    }

    pub(super) fn inbox(&self) -> &[u8] {
        self.inbox.front()
    }

    pub(super) fn consume(&mut self, len: usize) {
        self.inbox.taken += len;
    }

    /// Takes the next message, if all of it has arrived.
    pub(super) fn message(&mut self, max_len: usize) -> Result<Option<WireMessage>, ErrorResponse> {
        let Some(WireHeader { tag, len }) = WireHeader::parse(self.inbox())? else {
            return Ok(None);
        };
        if len > max_len {
            let cause = format!("a message of {len} bytes is longer than the {max_len} allowed");
            return Err(ErrorResponse::new(SqlState::PROTOCOL_VIOLATION, cause));
        }
        let Some(body) = self.inbox().get(HEADER_LEN..len).map(<[u8]>::to_vec) else {
            self.inbox_limit = len.max(BUFFER_LEN);
            return Ok(None);
        };
        self.inbox_limit = BUFFER_LEN;
        self.consume(len);
        Ok(Some(WireMessage { tag, body }))
    }

    /// Where to append bytes to be sent.
    pub(super) fn outbox(&mut self) -> &mut Vec<u8> {
        self.outbox.back()
    }

    pub(super) fn send(&mut self, message: &WireMessage) {
        message.write(self.outbox());
    }

    pub(super) fn has_room(&self) -> bool {
        self.outbox.front().len() < BUFFER_LEN
    }

    pub(super) fn is_flushed(&self) -> bool {
        let has_more = self.tls.as_ref().is_some_and(|tls| tls.wants_write());
        self.is_unwritable || (self.outbox.front().is_empty() && !has_more)
    }

    /// Sends what the socket will take now, and says whether that was anything.
    fn flush(&mut self) -> bool {
        let mut has_sent = false;
        while !self.is_unwritable {
            match self.write_some() {
                Ok(0) => return has_sent,
                Ok(_) => has_sent = true,
                Err(error) if is_transient(&error) => return has_sent,
                Err(_) => (self.is_unwritable, has_sent) = (true, true),
            }
        }
        has_sent |= !self.outbox.front().is_empty();
        self.outbox = ByteQueue::default();
        has_sent
    }

    fn write_some(&mut self) -> io::Result<usize> {
        let len = match &mut self.tls {
            Some(tls) if tls.wants_write() => return tls.write_tls(&mut self.socket),
            _ if self.outbox.front().is_empty() => 0,
            Some(tls) => tls.writer().write(self.outbox.front())?,
            None => self.socket.write(self.outbox.front())?,
        };
        self.outbox.taken += len;
        Ok(len)
    }

    fn receive(&mut self) {
        let mut buffer = [0; BUFFER_LEN];
        match self.socket.read(&mut buffer) {
            Err(error) if is_transient(&error) => {}
            Ok(0) | Err(_) => self.is_at_end = true,
            Ok(len) if self.tls.is_some() => self.decrypt(&buffer[..len]),
            Ok(len) => self.inbox.back().extend_from_slice(&buffer[..len]),
        }
    }

    /// Leaves no plain text inside rustls, where `poll` would not see it.
    fn decrypt(&mut self, mut encrypted: &[u8]) {
        let Some(tls) = &mut self.tls else { return };
        while !encrypted.is_empty() && !self.is_at_end {
            self.is_at_end = !matches!(tls.read_tls(&mut encrypted), Ok(1..));
            self.tls_failure = tls.process_new_packets().err();
            let read = tls.reader().read_to_end(self.inbox.back());
            self.is_at_end |= self.tls_failure.is_some() || !read.is_err_and(|e| is_transient(&e));
        }
    }

    fn interest(&self) -> PollFlags {
        let is_writing = match &self.tls {
            Some(tls) => tls.wants_write(),
            None => !self.outbox.front().is_empty(),
        };
        let mut flags = PollFlags::empty();
        flags.set(PollFlags::IN, !self.is_at_end && self.inbox().len() < self.inbox_limit);
        flags.set(PollFlags::OUT, is_writing && !self.is_unwritable);
        flags
    }

    /// Sends what is left, and waits for the peer to close. Closing with its bytes unread would
    /// reset the connection, and it might never see our last message.
    pub(super) fn close(mut self) {
        let deadline = Instant::now() + LINGER;
        let linger = |until: fn(&Self) -> bool, link: &mut Self| {
            while !until(link) && Instant::now() < deadline {
                link.consume(link.inbox().len());
                wait(&mut [link], None, Some(deadline));
            }
        };
        linger(Self::is_flushed, &mut self);
        if let Some(tls) = &mut self.tls {
            tls.send_close_notify();
            self.flush();
        }
        if shutdown(self.socket.as_fd(), Shutdown::Write).is_ok() {
            linger(Self::is_at_end, &mut self);
        }
    }
}

fn is_transient(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted)
}

/// Sends and receives, and returns once some bytes have moved, `bell` is readable or `deadline`
/// has passed.
pub(super) fn wait(
    links: &mut [&mut Link],
    bell: Option<BorrowedFd<'_>>,
    deadline: Option<Instant>,
) {
    let has_sent = links.iter_mut().fold(false, |has_sent, link| link.flush() | has_sent);
    let timeout = match deadline {
        _ if has_sent => Some(Duration::ZERO),
        deadline => deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
    };
    let timeout = timeout.and_then(|timeout| Timespec::try_from(timeout).ok());
    // A socket that has hung up is always ready, so one of no interest must be left out.
    let mut watched: Vec<_> = links.iter_mut().filter(|link| !link.interest().is_empty()).collect();
    let mut fds: Vec<_> = watched
        .iter()
        .map(|link| PollFd::from_borrowed_fd(link.socket.as_fd(), link.interest()))
        .chain(bell.map(|bell| PollFd::from_borrowed_fd(bell, PollFlags::IN)))
        .collect();
    // A signal may cut it short, and then the caller finds nothing new and comes back.
    let _ = poll(&mut fds, timeout.as_ref());
    let ready: Vec<_> = fds.iter().map(|fd| !(fd.revents() - PollFlags::OUT).is_empty()).collect();
    for (link, is_ready) in watched.iter_mut().zip(ready) {
        if is_ready && link.interest().contains(PollFlags::IN) {
            link.receive();
        }
    }
}
