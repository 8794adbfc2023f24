//! The files of a data directory: control file, relation maps, pages, commit log, slots, settings.
//!
//! A directory may belong to a stopped server, a running one, a standby or a base backup, and may
//! hold only some of its files. Unless it is cleanly stopped its files lag the WAL, which must be
//! applied over them from [`DataDirectory::replay_start`].

mod btree;
mod control;
mod databases;
mod directory;
mod files;
mod obstacle;
mod postmaster;
mod relation;
mod relmap;
mod settings;
mod slot;
mod slru;
#[cfg(test)]
mod tests;
mod write;

use std::io;
use std::path::PathBuf;

pub(crate) use control::{ControlFile, State};
pub(crate) use directory::{DataDirectory, DatabaseFolder};
pub(crate) use obstacle::Obstacle;
pub(crate) use relmap::RelationMap;
pub(crate) use settings::Settings;
pub(crate) use slot::{Invalidation, Slot, SlotName};
pub(crate) use slru::{CommitLog, XactStatus};
pub(crate) use write::{WriteError, Writer};

use crate::pg::{BlockNumber, Malformed};

/// Why a data directory could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "{} is not a data directory: it has no global/pg_control; \
         give the folder that `SHOW data_directory` names, or an unpacked base backup",
        .0.display()
    )]
    NotADataDirectory(PathBuf),
    #[error("cannot read {}: {cause}{}", .path.display(), permission_hint(.cause))]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", .path.display())]
    Damaged { path: PathBuf, cause: Malformed },
    #[error("block {block} of {} is damaged: {cause}", .path.display())]
    DamagedPage { path: PathBuf, block: BlockNumber, cause: Malformed },
    #[error(
        "{} is from {product}; walscan reads stock 64-bit PostgreSQL 13 to 18", .path.display()
    )]
    Unsupported { path: PathBuf, product: String },
    #[error(
        "{} does not hold {entry}; on a running server, run CHECKPOINT and try again",
        .path.display()
    )]
    MissingEntry { path: PathBuf, entry: String },
    #[error("cannot find the postgresql.conf of {}", .0.display())]
    NoConfiguration(PathBuf),
    #[error("line {line} of {}: {cause}", .path.display())]
    Configuration { path: PathBuf, line: usize, cause: &'static str },
    #[error("{name} has the invalid value '{value}' in {origin}")]
    InvalidSetting { name: &'static str, value: String, origin: String },
}

fn permission_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "; run walscan as the user who owns the data directory",
        _ => "",
    }
}
