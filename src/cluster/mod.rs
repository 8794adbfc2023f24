//! The files of a data directory: control file, relation maps, pages, commit log, slots, settings.
//!
//! A directory may belong to a stopped server, a running one, a standby or a base backup, which may
//! lie in tars, and may hold only some of its files. Unless it is cleanly stopped its files lag the
//! WAL, which must be applied over them from [`DataDirectory::replay_start`].

mod btree;
mod control;
mod databases;
mod directory;
mod error;
mod files;
mod obstacle;
mod postmaster;
mod protection;
mod relation;
mod relmap;
mod settings;
mod slot;
mod slru;
mod tar_backup;
#[cfg(test)]
mod tests;
mod tree;
mod unnamed_file;
mod write;

pub(crate) use control::{ControlFile, DbState};
pub(crate) use directory::{DataDirectory, DatabaseFolder};
pub(crate) use error::Error;
pub(crate) use obstacle::Obstacle;
pub(crate) use protection::{Protection, SlotProtection};
pub(crate) use relation::{PageIntegrity, RelationFile};
pub(crate) use relmap::RelationMap;
pub(crate) use settings::{DEFAULT_PORT, Settings};
pub(crate) use slot::{InvalidationCause, Slot, SlotName};
pub(crate) use slru::{CommitLog, XactStatus};
pub(crate) use unnamed_file::UnnamedFile;
pub(crate) use write::{DirectoryWriter, WriteError};
