//! Keeping servers out of a data directory, by holding its `postmaster.pid`.
//!
//! A server refuses to start while the process named there lives, and replaces the file once it is
//! gone (`CreateLockFile` in miscinit.c). So a killed walscan needs no cleaning up after.

use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use super::error::WriteError;
use super::owner::DirectoryOwner;
use crate::cluster::error::Error;
use crate::cluster::files;
use crate::cluster::postmaster::LOCK_FILE;

/// The second line, where a server has its data directory.
const SIGNATURE: &str = "walscan slot create";

pub(super) struct PidFileLock {
    path: PathBuf,
    contents: String,
    _visibility: Option<VisibleToOwner>,
    /// Keeps other runs of walscan out, and unlike a file is released by a kill.
    _directory: File,
}

impl PidFileLock {
    /// A server removes its file when it stops cleanly, so only walscan's own may be left over.
    pub(super) fn check_free(directory: &Path) -> Result<(), WriteError> {
        let path = directory.join(LOCK_FILE);
        match files::read_text(&path)? {
            Some(text) if text.lines().nth(1) != Some(SIGNATURE) => Err(WriteError::Locked(path)),
            _ => Ok(()),
        }
    }

    pub(super) fn take(directory: &Path, owner: DirectoryOwner) -> Result<Self, WriteError> {
        let handle = File::open(directory).map_err(Error::reading(directory))?;
        // Where the file system has no such locks, the file below still excludes other runs.
        if let Err(TryLockError::WouldBlock) = handle.try_lock() {
            return Err(WriteError::Busy(directory.to_owned()));
        }
        let path = directory.join(LOCK_FILE);
        if files::exists(&path)? {
            Self::check_free(directory)?;
            fs::remove_file(&path).map_err(WriteError::writing(&path))?;
        }
        let lock = Self {
            path,
            contents: format!("{}\n{SIGNATURE}\n", std::process::id()),
            _visibility: VisibleToOwner::arrange(owner),
            _directory: handle,
        };
        // An empty lock file would stop every later start, so it must appear with its contents.
        let mut draft = owner.draft(&lock.path)?;
        draft.write(lock.contents.as_bytes())?;
        match draft.publish() {
            Err(WriteError::Write { cause, .. }) if cause.kind() == ErrorKind::AlreadyExists => {
                Err(WriteError::Started(directory.to_owned()))
            }
            published => published.map(|_| lock),
        }
    }

    /// False once a server that cannot see this process, as in another container, has taken over.
    pub(super) fn is_held(&self) -> bool {
        files::read_text(&self.path).is_ok_and(|text| text.as_ref() == Some(&self.contents))
    }
}

impl Drop for PidFileLock {
    fn drop(&mut self) {
        if self.is_held() {
            // A file that stays names a dead process, which the server ignores.
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// A server takes the lock of a process that it may not signal for stale, and that includes root's.
/// While this value lives, root's *saved* user id is the owner's, which permits the signal and
/// changes nothing else.
struct VisibleToOwner;

#[cfg(target_os = "linux")]
impl VisibleToOwner {
    fn arrange(owner: DirectoryOwner) -> Option<Self> {
        let is_root = rustix::process::geteuid().is_root();
        (is_root && Self::set_saved_user(owner.user)).then(|| Self)
    }

    fn set_saved_user(user: u32) -> bool {
        rustix::thread::set_thread_res_uid(None, None, rustix::process::Uid::from_raw(user)).is_ok()
    }
}

#[cfg(target_os = "linux")]
impl Drop for VisibleToOwner {
    fn drop(&mut self) {
        Self::set_saved_user(0);
    }
}

#[cfg(not(target_os = "linux"))]
impl VisibleToOwner {
    fn arrange(_: DirectoryOwner) -> Option<Self> {
        None
    }
}
