//! Where a whole file is.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::contents::{FileContents, FileExtent};
use super::error::{Error, ReadError, shown};
use super::fetch::Fetch;
use super::name::{self, Suffixes};
use super::store::{Object, StoreUrl, UrlTarget};

#[derive(Clone, Debug)]
pub(crate) enum Place {
    Disk(PathBuf),
    Store(Object),
}

/// What a path or URL that should lead to tar files names.
pub(crate) enum FileOrFolder {
    File(Place),
    /// With the tar files directly in it, in order of their names.
    Folder(Vec<Place>),
}

impl FileOrFolder {
    pub(crate) fn at(path: &Path) -> Result<Self, Error> {
        let mut tars: Vec<_> = match StoreUrl::parse(path)?
            .map(|url| url.find_shallow())
            .transpose()?
        {
            Some(UrlTarget::Object(object)) => return Ok(Self::File(Place::Store(object))),
            Some(UrlTarget::Folder { objects, .. }) => {
                objects.into_iter().map(Place::Store).collect()
            }
            None if !Path::new(".").join(path).is_dir() => {
                return Ok(Self::File(Place::Disk(path.into())));
            }
            None => {
                let entries = fs::read_dir(Path::new(".").join(path)).and_then(|entries| {
                    entries.map(|entry| Ok(Place::Disk(path.join(entry?.file_name())))).collect()
                });
                entries.map_err(|cause| Error::io(path, cause))?
            }
        };
        tars.retain(|file| name::is_tar(name::last_part(file.path())));
        tars.sort_by(|left, right| left.path().cmp(right.path()));
        Ok(Self::Folder(tars))
    }
}

impl Place {
    /// The tar files in the same folder, itself included.
    pub(crate) fn tars_beside(&self) -> Result<Vec<Self>, Error> {
        match (FileOrFolder::at(self.path().parent().unwrap_or(self.path())), self) {
            (Ok(FileOrFolder::Folder(tars)), _) => Ok(tars),
            (Err(error), Self::Store(_)) => Err(error),
            // A file may be readable when its folder is not.
            _ => Ok(Vec::new()),
        }
    }

    /// The file of this name in the same folder.
    pub(super) fn sibling(&self, name: &str) -> Result<Option<Self>, Error> {
        Ok(match self {
            Self::Disk(path) => {
                Some(path.with_file_name(name)).filter(|it| it.is_file()).map(Self::Disk)
            }
            Self::Store(object) => object.sibling(name)?.map(Self::Store),
        })
    }

    /// Its path or URL.
    pub(crate) fn path(&self) -> &Path {
        match self {
            Self::Disk(path) => path,
            Self::Store(object) => object.url(),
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
            Self::Store(object) => Ok(object.version()),
        }
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        match self {
            Self::Disk(path) => path.metadata().and_then(|file| file.modified()).ok(),
            Self::Store(object) => object.modified(),
        }
    }

    pub(super) fn open(&self) -> Result<FileExtent, ReadError> {
        match self {
            Self::Disk(path) => FileExtent::open(path),
            Self::Store(object) => Ok(object.in_chunks()),
        }
    }

    /// The bytes of a tar as they are stored.
    pub(super) fn contents(&self) -> Result<FileContents, ReadError> {
        let name = name::last_part(self.path());
        Ok(match self {
            Self::Store(object) if name::is_tar(name) && !name.ends_with(b".tar") => {
                FileContents::Stream(object.front_to_back())
            }
            _ => FileContents::Plain(self.open()?),
        })
    }
}
