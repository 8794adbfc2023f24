//! Opening the files of a directory in which any of them may be absent.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::error::Error;
use crate::pg::Malformed;

/// The most that is read of a file that is read whole. Only configuration files come near it.
const MAX_SMALL_FILE_LEN: u64 = 16 << 20;

fn if_present<T>(path: &Path, result: io::Result<T>) -> Result<Option<T>, Error> {
    use io::ErrorKind::{NotADirectory, NotFound};
    match result {
        Err(cause) if matches!(cause.kind(), NotFound | NotADirectory) => Ok(None),
        other => other.map(Some).map_err(Error::reading(path)),
    }
}

pub(super) fn exists(path: &Path) -> Result<bool, Error> {
    Ok(if_present(path, fs::metadata(path))?.is_some())
}

/// Refuses anything but a regular file, since opening a pipe would hang.
pub(super) fn open(path: &Path) -> Result<Option<File>, Error> {
    match if_present(path, fs::metadata(path))? {
        Some(metadata) if metadata.is_file() => if_present(path, File::open(path)),
        Some(_) => Err(Error::reading(path)(io::Error::other("it is not a regular file"))),
        None => Ok(None),
    }
}

pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, Error> {
    let Some(file) = open(path)? else { return Ok(None) };
    let mut bytes = Vec::new();
    file.take(MAX_SMALL_FILE_LEN + 1).read_to_end(&mut bytes).map_err(Error::reading(path))?;
    check_is_small(path, bytes.len() as u64)?;
    Ok(Some(bytes))
}

pub(super) fn check_is_small(path: &Path, len: u64) -> Result<(), Error> {
    if len > MAX_SMALL_FILE_LEN {
        return Err(Error::damaged(path)(Malformed("it is larger than 16 MiB")));
    }
    Ok(())
}

pub(super) fn read_text(path: &Path) -> Result<Option<String>, Error> {
    Ok(read(path)?.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()))
}

/// A folder's entries in name order; none if it is absent.
pub(super) fn list(folder: &Path) -> Result<Vec<PathBuf>, Error> {
    let entries = if_present(folder, fs::read_dir(folder))?.into_iter().flatten();
    let paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = paths.map_err(Error::reading(folder))?;
    paths.sort();
    Ok(paths)
}
