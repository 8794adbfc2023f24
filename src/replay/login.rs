//! From a consumer's first byte until the server has let it in. The server alone decides that.

use std::time::Instant;

use super::error::{Disconnect, ErrorResponse, SqlState};
use super::link::{Link, wait};
use super::protocol::message::{Authentication, ChannelBinding, SCRAM_PLUS, WireMessage, tag};
use super::protocol::startup::{Startup, TLS_HANDSHAKE};
use super::tls::Acceptor;
use crate::pg::Malformed;

/// The server's `PG_MAX_AUTH_TOKEN_LENGTH`, and the tag.
const MAX_LOGIN_MESSAGE_LEN: usize = 1 << 16;

pub(super) struct Login<'a> {
    pub(super) tls: Option<&'a Acceptor>,
    pub(super) allows_passwordless: bool,
    pub(super) deadline: Instant,
}

impl Login<'_> {
    /// Settles encryption, and returns the packet that is meant for the server.
    pub(super) fn greet(&self, consumer: &mut Link) -> Result<(Startup, Vec<u8>), Disconnect> {
        let mut requests = Vec::new();
        loop {
            if let (Some(tls), None, [TLS_HANDSHAKE, ..]) =
                (self.tls, consumer.tls(), consumer.inbox())
            {
                start_tls(consumer, tls)?;
            }
            let Some((startup, len)) = Startup::parse(consumer.inbox())? else {
                self.wait(&mut [consumer])?;
                continue;
            };
            let packet = consumer.inbox()[..len].to_vec();
            consumer.consume(len);
            let is_encrypted = consumer.tls().is_some();
            match (startup, self.tls) {
                (Startup::Session { .. }, Some(_)) if !is_encrypted => {
                    let cause = "this connection is not encrypted, and --tls-cert was given; \
                                 connect with sslmode=require or stronger";
                    return Err(ErrorResponse::new(SqlState::INVALID_AUTHORIZATION, cause).into());
                }
                // Before PostgreSQL 17, libpq never encrypts a cancel request.
                (Startup::Session { .. } | Startup::Cancel, _) => return Ok((startup, packet)),
                _ if requests.contains(&startup) => {
                    return Err(Malformed("encryption was asked for twice").into());
                }
                (Startup::SslRequest, Some(tls)) if !is_encrypted => {
                    consumer.outbox().push(b'S');
                    start_tls(consumer, tls)?;
                }
                (Startup::SslRequest | Startup::GssRequest, _) => consumer.outbox().push(b'N'),
            }
            requests.push(startup);
        }
    }

    /// Passes the server's questions and the consumer's answers, and nothing else of the
    /// consumer's: a query sent ahead must not run on a connection that is then refused.
    pub(super) fn authenticate(
        &self,
        consumer: &mut Link,
        server: &mut Link,
    ) -> Result<(), Disconnect> {
        let (mut was_challenged, mut was_offered_binding) = (false, false);
        loop {
            if let Some(mut message) = server.message(MAX_LOGIN_MESSAGE_LEN)? {
                match message.tag {
                    tag::AUTHENTICATION => match Authentication::parse(&message.body)? {
                        Authentication::Ok if was_challenged || self.allows_passwordless => {
                            consumer.send(&message);
                            return Ok(());
                        }
                        Authentication::Ok => return Err(passwordless().into()),
                        Authentication::Sasl(mechanisms) => {
                            was_challenged = true;
                            was_offered_binding = mechanisms.contains(&SCRAM_PLUS);
                            // libpq takes this offer on a plain connection for an attack.
                            if consumer.tls().is_none() {
                                let others = mechanisms.into_iter().filter(|&m| m != SCRAM_PLUS);
                                message = Authentication::offer(others);
                            }
                        }
                        Authentication::Challenge => was_challenged = true,
                    },
                    tag::ERROR_RESPONSE => {
                        consumer.send(&message);
                        return Err(Disconnect::Closed);
                    }
                    _ => {}
                }
                consumer.send(&message);
            } else if was_challenged
                && server.has_room()
                && consumer.inbox().first() == Some(&tag::PASSWORD)
                && let Some(answer) = consumer.message(MAX_LOGIN_MESSAGE_LEN)?
            {
                if std::mem::take(&mut was_offered_binding) {
                    self.check_channel_binding(&answer, server)?;
                }
                server.send(&answer);
            } else {
                self.wait(&mut [consumer, server])?;
            }
        }
    }

    /// A consumer binds its login to the certificate that it sees, and the server checks that
    /// against its own. The proof covers the binding, so a relay can neither change nor drop it.
    fn check_channel_binding(
        &self,
        answer: &WireMessage,
        server: &Link,
    ) -> Result<(), ErrorResponse> {
        let theirs = server.tls().and_then(|tls| tls.peer_certificates()?.first());
        match ChannelBinding::parse(&answer.body)? {
            ChannelBinding::Unused => Ok(()),
            ChannelBinding::Used if self.tls.map(Acceptor::certificate) == theirs => Ok(()),
            ChannelBinding::Used | ChannelBinding::NotOffered => Err(ErrorResponse::new(
                SqlState::INVALID_AUTHORIZATION,
                "SCRAM channel binding cannot cross a relay that has its own certificate; \
                 connect with channel_binding=disable (in JDBC, channelBinding=disable), \
                 or give walscan the server's certificate and key",
            )),
        }
    }

    fn wait(&self, links: &mut [&mut Link]) -> Result<(), Disconnect> {
        if let Some(cause) = links.iter().find_map(|link| link.tls_failure()) {
            let cause = format!("TLS failed: {cause}");
            return Err(ErrorResponse::new(SqlState::CONNECTION_FAILURE, cause).into());
        }
        if links.iter().any(|link| link.is_at_end()) {
            return Err(Disconnect::Closed);
        }
        if Instant::now() >= self.deadline {
            let cause = "logging in took longer than --login-timeout allows";
            return Err(ErrorResponse::new(SqlState::CONNECTION_FAILURE, cause).into());
        }
        wait(links, None, Some(self.deadline));
        Ok(())
    }
}

fn start_tls(consumer: &mut Link, tls: &Acceptor) -> Result<(), ErrorResponse> {
    let session =
        tls.accept().map_err(|cause| ErrorResponse::new(SqlState::CONNECTION_FAILURE, cause))?;
    consumer.start_tls(session);
    Ok(())
}

fn passwordless() -> ErrorResponse {
    ErrorResponse::new(
        SqlState::INVALID_AUTHORIZATION,
        "the server admits this connection with no password, but it sees walscan's address and \
         not the consumer's; make pg_hba.conf ask for a password, or pass --allow-passwordless",
    )
}
