//! Why a connection ends, and why walscan could not start.

use std::io;
use std::path::PathBuf;

use crate::pg::Malformed;

/// A five-character SQLSTATE.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SqlState(pub(super) &'static str);

impl SqlState {
    pub(super) const CONNECTION_FAILURE: Self = Self("08006");
    pub(super) const PROTOCOL_VIOLATION: Self = Self("08P01");
    pub(super) const FEATURE_NOT_SUPPORTED: Self = Self("0A000");
    pub(super) const INVALID_AUTHORIZATION: Self = Self("28000");
    pub(super) const SYNTAX_ERROR: Self = Self("42601");
    pub(super) const TOO_MANY_CONNECTIONS: Self = Self("53300");
    pub(super) const NOT_IN_PREREQUISITE_STATE: Self = Self("55000");
}

/// An error of walscan's own, which the consumer gets as a PostgreSQL error.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(super) struct ErrorResponse {
    pub(super) state: SqlState,
    /// The cause, then the remedy.
    pub(super) message: String,
}

impl ErrorResponse {
    pub(super) fn new(state: SqlState, message: impl ToString) -> Self {
        Self { state, message: message.to_string() }
    }

    /// The stream would not be the right one.
    pub(super) fn cannot_replay(cause: impl std::fmt::Display) -> Self {
        Self::new(SqlState::NOT_IN_PREREQUISITE_STATE, format_args!("cannot replay: {cause}"))
    }
}

impl From<Malformed> for ErrorResponse {
    fn from(cause: Malformed) -> Self {
        Self::new(SqlState::PROTOCOL_VIOLATION, format_args!("protocol violation: {cause}"))
    }
}

/// The end of a connection.
#[derive(Debug)]
pub(super) enum Disconnect {
    /// One side left. Whatever there was to say, it has said.
    Closed,
    Refused(ErrorResponse),
}

impl<T: Into<ErrorResponse>> From<T> for Disconnect {
    fn from(refusal: T) -> Self {
        Self::Refused(refusal.into())
    }
}

/// What keeps walscan from listening at all.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("--upstream: {0}")]
    Conninfo(String),
    #[error("cannot use {}: {cause}", .path.display())]
    TlsFile { path: PathBuf, cause: String },
    #[error("cannot set up TLS: {0}")]
    Tls(#[from] rustls::Error),
    #[error("cannot listen on {address}: {cause}; choose another address with --listen")]
    Listen { address: String, cause: io::Error },
    #[error(
        "{0} is not a loopback address, so rows would cross the network unencrypted; \
         give --tls-cert and --tls-key, or --no-tls if that is what you want"
    )]
    NeedsTls(String),
    #[error("clients do not use TLS on a Unix socket; leave out --tls-cert and --tls-key")]
    TlsOnUnixSocket,
}
