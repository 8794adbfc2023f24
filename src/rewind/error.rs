//! Why a rewind could not be judged.

use crate::pg::{Lsn, Timestamp, Xid};
use crate::source::Branch;
use crate::{catalog, cluster, wal};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Wal(#[from] wal::Error),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(
        "the target {target} is past the end of the WAL given, at {end}; check the LSN and \
         --timeline, or add the newer segments as a PATH{}",
        .fork.map_or(String::new(), |Branch { parent, lsn, .. }| format!(
            "; for a position from timeline {parent}, before the failover, use the fork: --lsn {lsn}"
        ))
    )]
    PastTheEnd { target: Lsn, end: Lsn, fork: Option<Branch> },
    #[error("the segments given hold no record that can be read; `walscan verify` says why")]
    NoRecords,
    #[error(
        "the target {time} is past the end of the WAL given: no transaction commits at or after it{}; \
         check the time and its zone, or add the newer segments as a PATH",
        .latest.map_or(String::new(), |latest| format!(", and the last time in the WAL is {latest}"))
    )]
    NoCommitSince { time: Timestamp, latest: Option<Timestamp> },
    #[error(
        "transaction {0} does not commit in the WAL given; check the xid (`walscan xacts` lists them), \
         or add the segments that hold its commit as a PATH"
    )]
    NoSuchCommit(Xid),
    #[error(
        "transaction {xid} was rolled back at {lsn}, so no slot delivers it; use --lsn {lsn} to rewind there"
    )]
    RolledBack { xid: Xid, lsn: Lsn },
}
