//! Looking through the WAL: checking it, counting it, and listing records and transactions.

mod clock;
pub(crate) mod dump;
mod filter;
mod names;
mod rate;
pub(crate) mod stats;
pub(crate) mod verify;
pub(crate) mod xacts;

pub(crate) use clock::first_completion_at;
pub(crate) use filter::{Filter, TypeSet};
pub(crate) use names::{NameCache, Names};
