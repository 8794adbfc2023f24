//! TLS on the two sides. Each has its own session, so walscan sees what passes between them.

mod config;
mod verify;

pub(super) use config::{Acceptor, Connector};
