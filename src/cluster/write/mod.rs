//! The only code that changes a data directory: it adds WAL files and a slot to a stopped server.
//!
//! Every file is finished and synced under a temporary name, and then renamed onto a name that
//! must be free. So a kill at any point leaves whole files or none, and a server that starts.

mod lock;
mod owner;

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use self::lock::Lock;
use self::owner::Owner;
use super::slot::{STATE_FILE, UNFINISHED_SUFFIX};
use super::{DataDirectory, Slot, State, files};

/// Why a data directory may not be written, or could not be.
#[derive(Debug, thiserror::Error)]
pub(crate) enum WriteError {
    #[error(transparent)]
    Read(#[from] super::Error),
    #[error(
        "the server in {} is running; keep its WAL with wal_keep_size, then stop it \
         (`walscan find-restart` prints the steps)",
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
    Unclean { path: PathBuf, state: State },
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
    fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.to_owned(), cause }
    }
}

impl DataDirectory {
    /// Refuses all but a cleanly stopped primary that this user can write to as its owner.
    pub(crate) fn check_writable(&self) -> Result<(), WriteError> {
        let path = self.path().to_owned();
        if self.is_running() {
            Err(WriteError::Running(path))
        } else if self.is_base_backup() {
            Err(WriteError::BaseBackup(path))
        } else if self.is_standby() {
            Err(WriteError::Standby(path))
        } else if !self.is_cleanly_stopped() {
            Err(WriteError::Unclean { path, state: self.control().state })
        } else {
            Owner::of(&path)?;
            Lock::check_free(&path)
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
        let disk = disk.map_err(super::Error::reading(&path))?;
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

/// The right to write to a data directory. No server starts there while it exists.
///
/// Dropping it before the slot is in place takes back what it added.
pub(crate) struct Writer<'a> {
    directory: &'a DataDirectory,
    owner: Owner,
    added: Vec<PathBuf>,
    lock: Lock,
}

impl<'a> Writer<'a> {
    /// Fails if a server has run since `directory` was opened, for then its verdict is stale.
    pub(crate) fn lock(directory: &'a DataDirectory) -> Result<Self, WriteError> {
        directory.check_writable()?;
        let owner = Owner::of(directory.path())?;
        let lock = Lock::take(directory.path(), owner)?;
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

impl Drop for Writer<'_> {
    fn drop(&mut self) {
        // The files are whole, so one that stays does no harm, and the next checkpoint removes it.
        for path in self.added.iter().rev() {
            let _ = fs::remove_file(path);
        }
    }
}

/// A file that does not have its name yet. Dropping it removes it.
struct Draft {
    file: tempfile::NamedTempFile,
    destination: PathBuf,
}

impl Draft {
    fn write(&mut self, bytes: &[u8]) -> Result<(), WriteError> {
        self.file.as_file().write_all(bytes).map_err(WriteError::writing(&self.destination))
    }

    /// Syncs the file and gives it its name, unless that is taken.
    fn publish(self) -> Result<PathBuf, WriteError> {
        let Self { file, destination } = self;
        file.as_file().sync_all().map_err(WriteError::writing(&destination))?;
        let renamed = file.persist_noclobber(&destination).map_err(|failure| failure.error);
        renamed.map_err(WriteError::writing(&destination))?;
        Ok(destination)
    }
}

/// Makes a name durable, by syncing the folder that holds it.
fn sync_entry(path: &Path) -> io::Result<()> {
    File::open(path.parent().unwrap_or(path))?.sync_all()
}
