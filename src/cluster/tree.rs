//! The files of a data directory, on disk or in the tars of a base backup.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::Error;
use super::files;
use super::tar_backup::TarBackup;
use crate::source::{FileExtent, TarMember};

#[derive(Clone, Debug)]
pub(super) enum FileTree {
    Disk,
    Tars(Arc<TarBackup>),
}

impl FileTree {
    pub(super) fn exists(&self, path: &Path) -> Result<bool, Error> {
        match self {
            Self::Disk => files::exists(path),
            Self::Tars(backup) => Ok(backup.member(path).is_some() || backup.is_folder(path)),
        }
    }

    pub(super) fn is_folder(&self, path: &Path) -> bool {
        match self {
            Self::Disk => path.is_dir(),
            Self::Tars(backup) => backup.is_folder(path),
        }
    }

    /// A folder's entries in name order; none if it is absent.
    pub(super) fn list(&self, folder: &Path) -> Result<Vec<PathBuf>, Error> {
        match self {
            Self::Disk => files::list(folder),
            Self::Tars(backup) => Ok(backup.list(folder)),
        }
    }

    /// All of a small file.
    pub(super) fn read(&self, path: &Path) -> Result<Option<Vec<u8>>, Error> {
        let Self::Tars(backup) = self else { return files::read(path) };
        let read = |member: &TarMember| {
            files::check_is_small(path, member.len())?;
            member.read().map_err(Error::in_tar(path))
        };
        backup.member(path).map(read).transpose()
    }

    pub(super) fn read_text(&self, path: &Path) -> Result<Option<String>, Error> {
        Ok(self.read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
    }

    /// Parses a checksummed file that a running server overwrites in place. A read can see half of
    /// such a write, so a failure counts only once the same bytes have been read twice.
    pub(super) fn parse_settled<T>(
        &self,
        path: &Path,
        parse: impl Fn(&[u8]) -> Result<T, Error>,
    ) -> Result<Option<T>, Error> {
        const MAX_READS: usize = 10;
        let mut rejected = Vec::new();
        while let Some(bytes) = self.read(path)? {
            match parse(&bytes) {
                Err(_) if rejected.last() != Some(&bytes) && rejected.len() < MAX_READS => {
                    rejected.push(bytes);
                }
                result => return result.map(Some),
            }
        }
        Ok(None)
    }

    /// Opens files until one is absent, or shorter than `full_len`.
    pub(super) fn open_series(
        &self,
        paths: impl Iterator<Item = PathBuf>,
        full_len: u64,
    ) -> Result<Vec<(PathBuf, FileExtent)>, Error> {
        let mut opened = Vec::new();
        let mut members = Vec::new();
        for (index, path) in paths.enumerate() {
            let len = match self {
                Self::Disk => {
                    let Some(file) = files::open(&path)? else { break };
                    let extent = FileExtent::of_file(file).map_err(Error::reading(&path))?;
                    opened.push_mut((index, path, extent)).2.len()
                }
                Self::Tars(backup) => {
                    let Some(member) = backup.member(&path) else { break };
                    members.push((index, path, member));
                    member.len()
                }
            };
            if len < full_len {
                break;
            }
        }
        members.sort_by_key(|(_, _, member)| member.position());
        for (index, path, member) in members {
            let extent = member.open().map_err(Error::in_tar(&path))?;
            opened.push((index, path, extent));
        }
        opened.sort_by_key(|&(index, ..)| index);
        Ok(opened.into_iter().map(|(_, path, extent)| (path, extent)).collect())
    }
}
