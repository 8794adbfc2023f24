//! PostgreSQL's vocabulary: positions, identifiers, checksums and what differs between majors.

mod append;
pub(crate) mod bit_set;
pub(crate) mod crc32c;
mod encoding;
mod fields;
mod ids;
mod layout;
mod lsn;
pub(crate) mod page;
pub(crate) mod page_checksum;
pub(crate) mod pglz;
pub(crate) mod quote;
mod timestamp;
pub(crate) mod tuple;
pub(crate) mod varlena;
mod xid;

pub(crate) use append::Append;
pub(crate) use encoding::Encoding;
pub(crate) use fields::{Fields, Malformed};
pub(crate) use ids::{BlockNumber, FileNode, Fork, Oid, SystemId, Tid, TimelineId};
pub(crate) use layout::{ImageFlags, Layout, Major, PruneFormat, SlotInvalidations, WalLevel};
pub use lsn::{Lsn, ParseLsnError};
pub(crate) use timestamp::Timestamp;
pub use xid::Xid;

/// The size of both WAL pages and relation pages in a stock build.
pub(crate) const PAGE_SIZE: usize = 8192;
