//! Making files and folders as the server itself would: with its user, group and modes.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{Mode, OFlags};
use rustix::process::geteuid;

use super::draft::Draft;
use super::error::WriteError;
use crate::cluster::error::Error;
use crate::cluster::unnamed_file::UnnamedFile;

const GROUP_ACCESS: u32 = 0o050;

/// Who a data directory belongs to.
#[derive(Clone, Copy, Debug)]
pub(super) struct DirectoryOwner {
    pub(super) user: u32,
    group: u32,
    allows_group: bool,
}

impl DirectoryOwner {
    /// Refuses a user who could not give files to that owner.
    pub(super) fn of(directory: &Path) -> Result<Self, WriteError> {
        let metadata = fs::metadata(directory).map_err(Error::reading(directory))?;
        let user = metadata.uid();
        if !geteuid().is_root() && geteuid().as_raw() != user {
            return Err(WriteError::NotOwner { path: directory.to_owned(), owner: user });
        }
        let allows_group = metadata.mode() & GROUP_ACCESS == GROUP_ACCESS;
        Ok(Self { user, group: metadata.gid(), allows_group })
    }

    /// Starts a file that is to become `destination`.
    pub(super) fn draft(self, destination: &Path) -> Result<Draft, WriteError> {
        let folder = destination.parent().unwrap_or(destination);
        let file = UnnamedFile::create(folder, 0o600)
            .and_then(|file| self.adopt(file.file(), 0o640).map(|()| file))
            .map_err(WriteError::writing(destination))?;
        Ok(Draft { file, destination: destination.to_owned() })
    }

    pub(super) fn create_folder(self, path: &Path) -> io::Result<()> {
        fs::create_dir(path)?;
        // Root must not give away whatever a link in the folder's place points to.
        let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        self.adopt(&rustix::fs::open(path, flags, Mode::empty())?.into(), 0o750)
    }

    fn adopt(self, file: &File, mode_with_group: u32) -> io::Result<()> {
        let mode = if self.allows_group { mode_with_group } else { mode_with_group & 0o700 };
        file.set_permissions(Permissions::from_mode(mode))?;
        match fchown(file, Some(self.user), Some(self.group)) {
            // An owner outside the directory's group gets its own, as the server's files do.
            Err(_) if geteuid().as_raw() == self.user => Ok(()),
            result => result,
        }
    }
}
