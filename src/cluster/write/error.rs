//! The errors of writing to a data directory.

use std::io;
use std::path::{Path, PathBuf};

use crate::cluster::control::DbState;
use crate::cluster::error::Error;

/// Why a data directory may not be written, or could not be.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error(transparent)]
    Read(#[from] Error),
    #[error(
        "the server in {} is running; before you stop it, run `walscan find-restart`, which says \
         whether that would help and how to keep the WAL",
        .0.display()
    )]
    Running(PathBuf),
    #[error(
        "{} exists, so a server may be starting, perhaps in another container; \
         if none is, start the server and stop it cleanly",
        .0.display()
    )]
    Locked(PathBuf),
    #[error("another `walscan slot create` is writing to {}", .0.display())]
    Busy(PathBuf),
    #[error("{} is a base backup; start a server on it, and stop that cleanly", .0.display())]
    BaseBackup(PathBuf),
    #[error(
        "{} is a backup in tar form, and a slot can be written only into a server's own data \
         directory; give that, or restore the backup, start a server on it and stop that cleanly",
        .0.display()
    )]
    InTars(PathBuf),
    #[error(
        "{} belongs to a standby, where replay can remove the rows that the slot needs; \
         promote it, and stop it cleanly",
        .0.display()
    )]
    Standby(PathBuf),
    #[error(
        "the server in {} was not stopped cleanly, or runs in another container (its state is \
         \"{state}\"); raise wal_keep_size, start it if it is down, and stop it with \
         `pg_ctl stop -m fast`",
        .path.display()
    )]
    Unclean { path: PathBuf, state: DbState },
    #[error("{} belongs to user {owner}; run walscan as that user", .path.display())]
    NotOwner { path: PathBuf, owner: u32 },
    #[error("slot {0} already exists; drop it on the running server, or choose another name")]
    SlotExists(String),
    #[error("a server has started in {} meanwhile; no slot was written", .0.display())]
    Started(PathBuf),
    #[error(
        "a server started just as slot {0} was written; if pg_replication_slots does not show it, \
         remove pg_replslot/{0} before the next start"
    )]
    StartedAtTheEnd(String),
    #[error(
        "{} has {free_mb} MB free, and needs {needed_mb} MB for the WAL to restore and for the \
         server to start; make room",
        .path.display()
    )]
    NoSpace { path: PathBuf, free_mb: u64, needed_mb: u64 },
    #[error("{} is in place, but may not survive a power loss: {cause}", .path.display())]
    NotSynced { path: PathBuf, cause: io::Error },
    #[error("cannot write {}: {cause}", .path.display())]
    Write { path: PathBuf, cause: io::Error },
}

impl WriteError {
    pub(super) fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}
