//! Why a table could not be extracted at all.

use std::io;

use crate::pg::{Lsn, Timestamp, Xid};
use crate::{catalog, changes, cluster, heap, wal};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("transaction {0} has no commit in the WAL given; check the id, or add WAL as a PATH")]
    NoCommit(Xid),
    #[error("the WAL given has no commit at or after {0}; add newer WAL as a PATH, or give --lsn")]
    NoCommitSince(Timestamp),
    #[error("the first commit since {0} may be in WAL that is missing; add that WAL as a PATH")]
    TimeIsMissing(Timestamp),
    #[error("table {name} did not exist just before {at}; `walscan ddl` lists what was done to it")]
    NotThere { name: String, at: Lsn },
    #[error(
        "table {0} is not in what the WAL shows of the catalog; \
         give a base backup from before as --pgdata, and the WAL since that backup"
    )]
    NotKnown(String),
    #[error("several databases have a table {0}; choose one with --database")]
    Ambiguous(String),
    /// It names the table and the remedy.
    #[error("{0}")]
    Undescribed(Box<str>),
    #[error("the file of {0} was removed while it was being read; run the command again")]
    Dropped(String),
    #[error(transparent)]
    Changes(#[from] changes::error::Error),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Directory(#[from] cluster::Error),
    #[error(transparent)]
    Pages(#[from] heap::Error),
    #[error(transparent)]
    Scan(#[from] wal::Error),
    #[error("{0}")]
    Write(#[source] io::Error),
}
