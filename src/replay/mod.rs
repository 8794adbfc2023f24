//! A relay between a consumer and its server, which sends the consumer what its slot no longer has.
//!
//! Every connection is passed through to the real server, which authenticates it and answers its
//! queries. Only `START_REPLICATION` on the one slot is treated otherwise:
//!
//! ```text
//! consumer                     walscan                          server
//!    |-- START_REPLICATION 0/10 -->|-- who are you? which slot? -->|   server
//!    |                             |-- START_REPLICATION 0/10 ---->|   replayer
//!    |<----------------------------|<-- accepted; slot at 0/90 ----|
//!    |<-- commits in 0/10..0/90 ---|    (held back in its socket)  |   backlog, decoder
//!    |<----------------------------|<-- commits from 0/90 on ------|   splice
//! ```
//!
//! 0/90 is the *seam*, and what lies before it is the *backlog*. `service` accepts connections and
//! gives each a thread, which takes it through `login` to `relay`. `link` is a socket with its
//! buffers, and `protocol` the messages. This is the only code in walscan that uses the network.

mod backlog;
mod conninfo;
mod decoder;
mod error;
mod event;
mod inputs;
mod link;
mod listener;
mod login;
mod protocol;
mod relay;
mod replayer;
mod server;
mod service;
mod slot;
mod splice;
mod tls;
mod upstream;

pub(crate) use conninfo::Conninfo;
pub(crate) use decoder::BacklogDecoder;
pub(crate) use event::RelayEvent;
pub(crate) use inputs::Inputs;
pub(crate) use listener::Encryption;
#[cfg(any(test, fuzzing))]
pub(crate) use protocol::fuzz;
pub(crate) use service::{Config, Service};
pub(crate) use slot::StartPosition;
