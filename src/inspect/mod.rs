//! Looking through the WAL: checking it, counting it, and listing records, transactions and DDL.

pub(crate) mod ddl;
pub(crate) mod dump;
mod filter;
mod names;
pub(crate) mod stats;
pub(crate) mod times;
pub(crate) mod units;
pub(crate) mod verify;
pub(crate) mod xacts;

pub(crate) use filter::{RecordFilter, TypeSet};
pub(crate) use names::{NameCache, NameSearch, Names};
