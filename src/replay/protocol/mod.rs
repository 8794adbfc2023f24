//! PostgreSQL's wire protocol, as far as a relay must understand it. Nothing here does I/O.
//!
//! ```text
//! first packet   length:u32  code:u32  body     (startup)
//! after that     tag:u8  length:u32  body       (message)
//! ```
//!
//! A length counts itself, and numbers are big-endian. A replication stream is a run of CopyData
//! messages in both directions (`copy`), which a START_REPLICATION query begins (`command`).

pub(super) mod command;
pub(super) mod copy;
#[cfg(any(test, fuzzing))]
pub(crate) mod fuzz;
pub(super) mod message;
pub(super) mod startup;
