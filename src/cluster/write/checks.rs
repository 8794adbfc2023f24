//! What must hold before anything is written, and where the new files go.

use std::io;
use std::path::PathBuf;

use super::error::WriteError;
use super::lock::PidFileLock;
use super::owner::DirectoryOwner;
use crate::cluster::directory::DataDirectory;
use crate::cluster::error::Error;
use crate::cluster::files;
use crate::cluster::slot::STATE_FILE;

impl DataDirectory {
    /// Refuses all but a cleanly stopped primary that this user can write to as its owner.
    pub(crate) fn check_writable(&self) -> Result<(), WriteError> {
        let path = self.path().to_owned();
        if self.is_in_tars() {
            Err(WriteError::InTars(path))
        } else if self.is_running() {
            Err(WriteError::Running(path))
        } else if self.is_base_backup() {
            Err(WriteError::BaseBackup(path))
        } else if self.is_standby() {
            Err(WriteError::Standby(path))
        } else if !self.is_cleanly_stopped() {
            Err(WriteError::Unclean { path, state: self.control().state })
        } else {
            DirectoryOwner::of(&path)?;
            PidFileLock::check_free(&path)
        }
    }

    pub(crate) fn check_slot_is_new(&self, name: &str) -> Result<(), WriteError> {
        match self.slots_path().join(name).symlink_metadata() {
            Ok(_) => Err(WriteError::SlotExists(name.to_owned())),
            Err(_) => Ok(()),
        }
    }

    /// A server whose `pg_wal` is full does not start, so room is left for it to go on writing.
    pub(crate) fn check_room_for_segments(&self, count: usize) -> Result<(), WriteError> {
        const SPARE_SEGMENTS: u64 = 2;
        let path = self.wal_path();
        let disk = rustix::fs::statvfs(&path).map_err(io::Error::from);
        let disk = disk.map_err(Error::reading(&path))?;
        let free_mb = disk.f_bavail.saturating_mul(disk.f_frsize) >> 20;
        let needed_mb = ((count as u64 + SPARE_SEGMENTS) * self.control().segment_size) >> 20;
        if count > 0 && free_mb < needed_mb {
            return Err(WriteError::NoSpace { path, free_mb, needed_mb });
        }
        Ok(())
    }

    pub(crate) fn slot_state_path(&self, name: &str) -> PathBuf {
        self.slots_path().join(name).join(STATE_FILE)
    }

    /// The marker that keeps the server from archiving a restored file a second time, which many
    /// archive commands answer with a failure. `None` if the file already has a status.
    pub(crate) fn archived_marker(&self, name: &str) -> Result<Option<PathBuf>, WriteError> {
        let folder = self.wal_path().join("archive_status");
        let [done, ready] = ["done", "ready"].map(|status| folder.join(format!("{name}.{status}")));
        let is_wanted =
            files::exists(&folder)? && !files::exists(&done)? && !files::exists(&ready)?;
        Ok(is_wanted.then_some(done))
    }
}
