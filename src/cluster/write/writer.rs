//! Adding WAL files and a slot, all or none.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::draft::Draft;
use super::error::WriteError;
use super::lock::PidFileLock;
use super::owner::DirectoryOwner;
use crate::cluster::directory::DataDirectory;
use crate::cluster::slot::{STATE_FILE, Slot, UNFINISHED_SUFFIX};

/// The right to write to a data directory. No server starts there while it exists.
///
/// Dropping it before the slot is in place takes back what it added.
pub(crate) struct DirectoryWriter<'a> {
    directory: &'a DataDirectory,
    owner: DirectoryOwner,
    added: Vec<PathBuf>,
    lock: PidFileLock,
}

impl<'a> DirectoryWriter<'a> {
    /// Fails if a server has run since `directory` was opened, for then its verdict is stale.
    pub(crate) fn lock(directory: &'a DataDirectory) -> Result<Self, WriteError> {
        directory.check_writable()?;
        let owner = DirectoryOwner::of(directory.path())?;
        let lock = PidFileLock::take(directory.path(), owner)?;
        let writer = Self { directory, owner, added: Vec::new(), lock };
        writer.check_undisturbed()?;
        Ok(writer)
    }

    fn check_undisturbed(&self) -> Result<(), WriteError> {
        let now = DataDirectory::open(self.directory.path())?;
        if self.lock.is_held() && now.control() == self.directory.control() {
            return Ok(());
        }
        Err(WriteError::Started(now.path().to_owned()))
    }

    /// Adds a file to `pg_wal`, whose contents `fill` gives to the function that it is passed.
    pub(crate) fn add_wal_file<E: From<WriteError>>(
        &mut self,
        name: &str,
        fill: impl FnOnce(&mut dyn FnMut(&[u8]) -> Result<(), WriteError>) -> Result<(), E>,
    ) -> Result<(), E> {
        let path = self.directory.wal_path().join(name);
        let mut draft = self.owner.draft(&path)?;
        fill(&mut |bytes| draft.write(bytes))?;
        // The marker goes first, so that the file is never there without it.
        if let Some(marker) = self.directory.archived_marker(name)? {
            self.add(self.owner.draft(&marker)?)?;
        }
        Ok(self.add(draft)?)
    }

    fn add(&mut self, draft: Draft) -> Result<(), WriteError> {
        let path = draft.publish()?;
        self.added.push(path.clone());
        sync_entry(&path).map_err(WriteError::writing(&path))
    }

    /// Puts the slot in place, as the last write.
    pub(crate) fn add_slot(mut self, slot: &Slot) -> Result<(), WriteError> {
        let slots = self.directory.slots_path();
        let unfinished = slots.join(format!("{}{UNFINISHED_SUFFIX}", slot.name));
        let finished = slots.join(&slot.name);
        let placed = self.fill_slot_folder(&unfinished, slot).and_then(|()| {
            self.directory.check_slot_is_new(&slot.name)?;
            self.check_undisturbed()?;
            fs::rename(&unfinished, &finished).map_err(WriteError::writing(&finished))
        });
        if placed.is_err() {
            let _ = fs::remove_dir_all(&unfinished);
            return placed;
        }
        self.added.clear();
        sync_entry(&finished).map_err(|cause| WriteError::NotSynced { path: finished, cause })?;
        // A server takes the lock before it reads the slots, so whichever starts next sees this one.
        if self.lock.is_held() {
            Ok(())
        } else {
            Err(WriteError::StartedAtTheEnd(slot.name.clone()))
        }
    }

    fn fill_slot_folder(&self, folder: &Path, slot: &Slot) -> Result<(), WriteError> {
        if folder.is_dir() {
            fs::remove_dir_all(folder).map_err(WriteError::writing(folder))?;
        }
        self.owner.create_folder(folder).map_err(WriteError::writing(folder))?;
        let mut state = self.owner.draft(&folder.join(STATE_FILE))?;
        state.write(&slot.to_bytes(self.directory.control().layout))?;
        sync_entry(&state.publish()?).map_err(WriteError::writing(folder))
    }
}

impl Drop for DirectoryWriter<'_> {
    fn drop(&mut self) {
        // The files are whole, so one that stays does no harm, and the next checkpoint removes it.
        for path in self.added.iter().rev() {
            let _ = fs::remove_file(path);
        }
    }
}

/// Makes a name durable, by syncing the folder that holds it.
fn sync_entry(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
