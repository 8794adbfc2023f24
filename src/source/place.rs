//! Where a whole file is.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::contents::FileExtent;
use super::error::{Error, ReadError, shown};
use super::name::{self, Suffixes};

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Disk(PathBuf),
}

impl Place {
    /// The tar files directly in a folder, in order of their names.
    pub(crate) fn tars_in(folder: &Path) -> Result<Vec<Self>, Error> {
        let entries = fs::read_dir(Path::new(".").join(folder));
        let names =
            entries.and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        let mut names: Vec<_> = names.map_err(|cause| Error::io(folder, cause))?;
        names.retain(|name| name::is_tar(name.as_bytes()));
        names.sort();
        Ok(names.into_iter().map(|name| Self::Disk(folder.join(name))).collect())
    }

    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Disk(path) => path,
        }
    }

    pub(super) fn location(&self) -> String {
        shown(self.path())
    }

    /// What its last suffix says.
    pub(super) fn suffixes(&self) -> Suffixes {
        let last = self.path().extension().and_then(|word| Suffixes::parse(word.as_bytes()));
        Suffixes { is_unfamiliar: false, ..last.unwrap_or_default() }
    }

    /// Differs between two files, and after a change to one.
    pub(super) fn version(&self) -> Result<String, ReadError> {
        match self {
            Self::Disk(path) => {
                let file = path.metadata()?;
                Ok(format!(
                    "{:?}",
                    (file.dev(), file.ino(), file.len(), file.ctime(), file.ctime_nsec())
                ))
            }
        }
    }

    pub(super) fn open(&self) -> Result<FileExtent, ReadError> {
        match self {
            Self::Disk(path) => FileExtent::open(path),
        }
    }
}
