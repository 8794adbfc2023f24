//! A file that has no name until it is complete, so that no signal, abort or crash leaves it behind.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::{AtFlags, CWD};
use tempfile::{Builder, TempPath};

pub(crate) struct UnnamedFile(File);

impl UnnamedFile {
    /// The umask applies to `mode`.
    pub(crate) fn create(folder: &Path, mode: u32) -> io::Result<Self> {
        #[cfg(target_os = "linux")]
        {
            use rustix::fs::{Mode, OFlags};
            let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
            if let Ok(file) = rustix::fs::open(folder, flags, Mode::from_raw_mode(mode)) {
                return Ok(Self(file.into()));
            }
        }
        // Without O_TMPFILE, as on NFS, the file loses its name while it is still empty.
        let named = Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(folder)?;
        Ok(Self(named.into_file()))
    }

    pub(crate) fn file(&self) -> &File {
        &self.0
    }

    /// Syncs the file and names it `path`, unless that exists. `interim` names the copy that this
    /// takes on a file system without O_TMPFILE.
    pub(crate) fn persist_new(self, path: &Path, interim: &Builder<'_, '_>) -> io::Result<()> {
        match self.link(path) {
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                Ok(self.copy_beside(path, interim)?.persist_noclobber(path)?)
            }
            linked => linked,
        }
    }

    /// The same, but replaces what is there. A link cannot, so that too takes an `interim` name.
    pub(crate) fn persist(self, path: &Path, interim: &Builder<'_, '_>) -> io::Result<()> {
        if self.link(path).is_ok() {
            return Ok(());
        }
        let named = match interim.make_in(folder_of(path), |name| self.link(name)) {
            Ok(linked) => linked.into_temp_path(),
            Err(_) => self.copy_beside(path, interim)?,
        };
        Ok(named.persist(path)?)
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        self.0.sync_all()?;
        let own_path = format!("/proc/self/fd/{}", self.0.as_raw_fd());
        Ok(rustix::fs::linkat(CWD, own_path, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn copy_beside(mut self, path: &Path, interim: &Builder<'_, '_>) -> io::Result<TempPath> {
        let (mut copy, name) = interim.tempfile_in(folder_of(path))?.into_parts();
        let (wanted, found) = (self.0.metadata()?, copy.metadata()?);
        copy.set_permissions(wanted.permissions())?;
        if (wanted.uid(), wanted.gid()) != (found.uid(), found.gid()) {
            fchown(&copy, Some(wanted.uid()), Some(wanted.gid()))?;
        }
        self.0.rewind()?;
        io::copy(&mut self.0, &mut copy)?;
        copy.sync_all()?;
        Ok(name)
    }
}

fn folder_of(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new("."))
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::io::Write;

    use super::*;

    /// One as `create` makes it, and one as it does where there is no O_TMPFILE.
    fn both_kinds(folder: &Path) -> [UnnamedFile; 2] {
        let unlinked = UnnamedFile(Builder::new().tempfile_in(folder).unwrap().into_file());
        let files = [UnnamedFile::create(folder, 0o600).unwrap(), unlinked];
        files.iter().for_each(|file| file.file().write_all(b"new").unwrap());
        files
    }

    #[test]
    fn it_appears_whole_and_replaces_a_file_only_if_asked_to() {
        let folder = tempfile::tempdir().unwrap();
        let (path, interim) = (folder.path().join("out"), Builder::new());
        let count = || fs::read_dir(&folder).unwrap().count();
        let kinds = || both_kinds(folder.path()).into_iter();
        for ((first, refused), replacing) in kinds().zip(kinds()).zip(kinds()) {
            assert_eq!(count(), 0);
            first.persist_new(&path, &interim).unwrap();
            assert_eq!(fs::read(&path).unwrap(), b"new");
            fs::write(&path, "old").unwrap();
            let error = refused.persist_new(&path, &interim).unwrap_err();
            assert_eq!(
                (error.kind(), fs::read(&path).unwrap()),
                (ErrorKind::AlreadyExists, b"old".into())
            );
            replacing.persist(&path, &interim).unwrap();
            assert_eq!((count(), fs::read(&path).unwrap()), (1, b"new".into()));
            assert_eq!(path.metadata().unwrap().mode() & 0o777, 0o600);
            fs::remove_file(&path).unwrap();
        }
    }
}
