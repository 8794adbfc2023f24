//! Accepting consumers, and taking each through login to the relay on a thread of its own.

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};
use std::{fmt, fs, io, thread};

use super::conninfo::{Address, Conninfo};
use super::decoder::BacklogDecoder;
use super::error::{Disconnect, Error, ErrorResponse, SqlState};
use super::event::{EventSender, RelayEvent};
use super::link::{Link, wait};
use super::listener::{Encryption, Listener};
use super::login::Login;
use super::protocol::message::WireMessage;
use super::protocol::startup::Startup;
use super::relay::Relay;
use super::replayer::Replayer;
use super::slot::RewoundSlot;
use super::tls::Acceptor;
use super::upstream::Upstream;
use crate::pg::Lsn;

/// A failure to accept, such as a lack of file descriptors, would otherwise repeat at once.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(500);

pub(crate) struct Config {
    pub(crate) slot: String,
    /// `None` leaves it to the consumer.
    pub(crate) target: Option<Lsn>,
    pub(crate) decoder: BacklogDecoder,
    pub(crate) upstream: Conninfo,
    pub(crate) listen: String,
    pub(crate) encryption: Encryption,
    pub(crate) allows_passwordless: bool,
    pub(crate) max_connections: usize,
    pub(crate) login_timeout: Duration,
}

/// A relay that is listening. It displays as its address, and dropping it removes its socket file.
pub(crate) struct Service {
    address: Address,
    shared: Arc<ServiceState>,
}

impl Service {
    pub(crate) fn start(config: Config, events: SyncSender<RelayEvent>) -> Result<Self, Error> {
        let tls = match &config.encryption {
            Encryption::Tls { certificate, key } => Some(Acceptor::new(certificate, key)?),
            Encryption::Unstated | Encryption::Declined => None,
        };
        let (slot, decoder) = (RewoundSlot::new(config.target), Arc::new(config.decoder));
        let shared = Arc::new(ServiceState {
            replayer: Replayer { name: config.slot, slot, decoder, events: EventSender(events) },
            upstream: Upstream::new(config.upstream)?,
            tls,
            allows_passwordless: config.allows_passwordless,
            login_timeout: config.login_timeout,
            // As on the server, the surplus can still cancel a query, or be told why it is refused.
            sockets: ConnectionLimit::new(2 * config.max_connections),
            sessions: ConnectionLimit::new(config.max_connections),
        });
        let (listener, address) = Listener::bind(&config.listen, &config.encryption)?;
        let service = Self { address, shared: Arc::clone(&shared) };
        let accepting = thread::Builder::new().spawn(move || shared.accept_forever(&listener));
        accepting.map_err(|cause| Error::Listen { address: config.listen, cause })?;
        Ok(service)
    }

    /// The position that the consumer has confirmed since walscan started.
    pub(crate) fn confirmed(&self) -> Option<Lsn> {
        self.shared.replayer.slot.confirmed()
    }
}

impl fmt::Display for Service {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.address.fmt(f)
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if let Address::Unix(path) = &self.address {
            // If it stays, the next walscan replaces it.
            let _ = fs::remove_file(path);
        }
    }
}

struct ServiceState {
    replayer: Replayer,
    upstream: Upstream,
    tls: Option<Acceptor>,
    allows_passwordless: bool,
    login_timeout: Duration,
    sockets: ConnectionLimit,
    sessions: ConnectionLimit,
}

impl ServiceState {
    fn accept_forever(self: Arc<Self>, listener: &Listener) {
        loop {
            if let Err(cause) = self.accept(listener) {
                self.replayer
                    .events
                    .tell(RelayEvent::Warning(format!("cannot accept a connection: {cause}")));
                thread::sleep(PAUSE_AFTER_FAILURE);
            }
        }
    }

    fn accept(self: &Arc<Self>, listener: &Listener) -> io::Result<()> {
        let (mut consumer, peer) = listener.accept()?;
        match self.sockets.admit() {
            Err(refusal) => self.refuse(&mut consumer, peer, &refusal),
            Ok(permit) => {
                let shared = Arc::clone(self);
                thread::Builder::new().spawn(move || {
                    shared.serve(consumer, peer);
                    drop(permit);
                })?;
            }
        }
        Ok(())
    }

    fn serve(&self, mut consumer: Link, peer: String) {
        let mut server = None;
        let Err(ended) = self.converse(&mut consumer, &mut server);
        if let Disconnect::Refused(refusal) = ended {
            self.refuse(&mut consumer, peer, &refusal);
        }
        // The server comes first, so that the slot is free when the consumer tries again.
        server.into_iter().chain([consumer]).for_each(Link::close);
    }

    fn converse(
        &self,
        consumer: &mut Link,
        server: &mut Option<Link>,
    ) -> Result<Infallible, Disconnect> {
        let login = Login {
            tls: self.tls.as_ref(),
            allows_passwordless: self.allows_passwordless,
            deadline: Instant::now() + self.login_timeout,
        };
        let (startup, packet) = login.greet(consumer)?;
        let Startup::Session { is_logical } = startup else {
            // The consumer has the server's own key, so its cancel request needs no change.
            self.upstream.open(&packet, login.deadline)?;
            return Err(Disconnect::Closed);
        };
        let _permit = self.sessions.admit()?;
        let server = server.insert(self.upstream.open(&packet, login.deadline)?);
        login.authenticate(consumer, server)?;
        let mut relay = Relay::new(consumer, server);
        if !is_logical {
            return Err(relay.pass_everything());
        }
        loop {
            let command = relay.pass_until_start(&self.replayer.name);
            match command.and_then(|command| self.replayer.run(&mut relay, &command)) {
                Ok(()) => {}
                // An error in the middle of a message would be read as part of it.
                Err(_) if !relay.is_between_messages() => return Err(Disconnect::Closed),
                Err(ended) => return Err(ended),
            }
        }
    }

    fn refuse(&self, consumer: &mut Link, peer: String, refusal: &ErrorResponse) {
        self.replayer.events.tell(RelayEvent::Refused { peer, cause: refusal.to_string() });
        consumer.send(&WireMessage::fatal(refusal));
        wait(&mut [consumer], None, Some(Instant::now()));
    }
}

struct ConnectionLimit {
    most: usize,
    taken: Arc<AtomicUsize>,
}

/// One of a [`ConnectionLimit`]'s places, which is free again when this is dropped.
struct Permit(Arc<AtomicUsize>);

impl ConnectionLimit {
    fn new(most: usize) -> Self {
        Self { most, taken: Arc::default() }
    }

    fn admit(&self) -> Result<Permit, ErrorResponse> {
        let permit = Permit(Arc::clone(&self.taken));
        if self.taken.fetch_add(1, Ordering::Relaxed) < self.most {
            return Ok(permit);
        }
        let cause = "too many connections; close some, or raise --max-connections";
        Err(ErrorResponse::new(SqlState::TOO_MANY_CONNECTIONS, cause))
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
