//! Opening a connection to the real server, with TLS as libpq's `sslmode` has it.

use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::net::{TcpStream, ToSocketAddrs};
use std::os::unix::net::UnixStream;
use std::time::Instant;

use super::conninfo::{Address, Conninfo, SslMode};
use super::error::{Error, ErrorResponse, SqlState};
use super::link::{Link, wait};
use super::protocol::message::tag;
use super::protocol::startup::SSL_REQUEST;
use super::tls::Connector;

pub(super) struct Upstream {
    conninfo: Conninfo,
    tls: Option<Connector>,
}

impl Upstream {
    pub(super) fn new(conninfo: Conninfo) -> Result<Self, Error> {
        let tls = (conninfo.sslmode != SslMode::Disable).then(|| Connector::new(&conninfo));
        Ok(Self { tls: tls.transpose()?, conninfo })
    }

    /// Connects and sends the consumer's first packet. Returns once the server has answered it, or
    /// has closed the connection, as it does after a cancel request.
    pub(super) fn open(&self, packet: &[u8], deadline: Instant) -> Result<Link, ErrorResponse> {
        let timeout = self.conninfo.connect_timeout;
        let deadline = timeout.map_or(deadline, |timeout| deadline.min(Instant::now() + timeout));
        let mode = self.conninfo.sslmode;
        let mut wants_tls = mode >= SslMode::Prefer;
        let mut may_switch = matches!(mode, SslMode::Allow | SslMode::Prefer);
        loop {
            let mut link = self.connect(deadline).map_err(|cause| self.failure(cause))?;
            if wants_tls {
                self.ask_for_tls(&mut link, deadline)?;
                may_switch &= link.tls().is_some();
            }
            link.outbox().extend_from_slice(packet);
            let answer = self.first_byte(&mut link, deadline)?;
            // pg_hba.conf may admit a connection only with TLS, or only without.
            if may_switch && (answer == Some(tag::ERROR_RESPONSE) || link.tls_failure().is_some()) {
                (wants_tls, may_switch) = (!wants_tls, false);
                continue;
            }
            return match link.tls_failure() {
                Some(cause) => Err(self.failure(format_args!(
                    "{cause}; check host, sslmode and sslrootcert in --upstream"
                ))),
                None => Ok(link),
            };
        }
    }

    fn connect(&self, deadline: Instant) -> io::Result<Link> {
        let (host, port) = match &self.conninfo.address {
            Address::Unix(path) => return Link::unix(UnixStream::connect(path)?),
            Address::Tcp { host, port } => (host.as_str(), *port),
        };
        let mut failure = ErrorKind::TimedOut.into();
        for address in (host, port).to_socket_addrs()? {
            let Some(left) = deadline.checked_duration_since(Instant::now()) else { break };
            match TcpStream::connect_timeout(&address, left) {
                Ok(stream) => return Link::tcp(stream),
                Err(error) => failure = error,
            }
        }
        Err(failure)
    }

    fn ask_for_tls(&self, link: &mut Link, deadline: Instant) -> Result<(), ErrorResponse> {
        link.outbox().extend_from_slice(&SSL_REQUEST);
        match (self.first_byte(link, deadline)?, &self.tls) {
            (Some(b'S'), Some(tls)) => {
                link.consume(1);
                link.start_tls(tls.connect().map_err(|cause| self.failure(cause))?);
            }
            (Some(b'N'), _) if self.conninfo.sslmode < SslMode::Require => link.consume(1),
            (Some(b'N'), _) => {
                return Err(self.failure("it does not support SSL, which sslmode requires"));
            }
            _ => return Err(self.failure("it did not answer the request for SSL")),
        }
        Ok(())
    }

    fn first_byte(&self, link: &mut Link, deadline: Instant) -> Result<Option<u8>, ErrorResponse> {
        while link.inbox().is_empty() && !link.is_at_end() {
            if Instant::now() >= deadline {
                return Err(self.failure("it did not answer in time"));
            }
            wait(&mut [link], None, Some(deadline));
        }
        Ok(link.inbox().first().copied())
    }

    fn failure(&self, cause: impl Display) -> ErrorResponse {
        let message = format!("cannot connect to the server at {}: {cause}", self.conninfo.address);
        ErrorResponse::new(SqlState::CONNECTION_FAILURE, message)
    }
}
