//! Writing a file that gets its name only when it is whole.

use std::io::Write;
use std::path::PathBuf;

use super::error::WriteError;
use crate::cluster::unnamed_file::UnnamedFile;

/// Used only on a file system without O_TMPFILE. It is always the same, so that a run replaces what a
/// killed one left. Backups and `pg_rewind` pass over files with this prefix.
const INTERIM_NAME: &str = "pgsql_tmp.walscan";

/// A file that does not have its name yet. Dropping it removes it.
pub(super) struct Draft {
    pub(super) file: UnnamedFile,
    pub(super) destination: PathBuf,
}

impl Draft {
    pub(super) fn write(&mut self, bytes: &[u8]) -> Result<(), WriteError> {
        self.file.file().write_all(bytes).map_err(WriteError::writing(&self.destination))
    }

    /// Syncs the file and gives it its name, unless that is taken.
    pub(super) fn publish(self) -> Result<PathBuf, WriteError> {
        let Self { file, destination } = self;
        // If a leftover cannot be removed, using its name fails and says so.
        let _ = std::fs::remove_file(destination.with_file_name(INTERIM_NAME));
        file.persist_new(&destination, tempfile::Builder::new().prefix(INTERIM_NAME).rand_bytes(0))
            .map_err(WriteError::writing(&destination))?;
        Ok(destination)
    }
}
