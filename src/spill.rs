//! Temporary files, for what does not fit in memory.
//!
//! Such a file has no name, so it is private and disappears however the process ends. The checksum
//! of each piece stays in memory, so that a bad disk cannot become a wrong row.

use std::fs::File;
use std::io;
use std::num::NonZeroU32;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

/// How much may stay in memory, and where the rest goes.
#[derive(Clone, Debug)]
pub(crate) struct Limits {
    pub(crate) work_mem: usize,
    pub(crate) spill_directory: PathBuf,
}

impl Limits {
    /// One of `parts` equal shares.
    pub(crate) fn share(&self, parts: usize) -> Self {
        Self { work_mem: self.work_mem / parts, ..self.clone() }
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "cannot use a temporary file in {}: {cause}; \
         free some space there, choose another place with --temp-dir, or raise --work-mem",
        .directory.display()
    )]
    Io { directory: PathBuf, cause: io::Error },
    #[error(
        "a temporary file in {} did not return what was written to it; \
         check that disk, or choose another place with --temp-dir",
        .directory.display()
    )]
    Damaged { directory: PathBuf },
}

/// Never zero, so that an `Option` of it takes no more room.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Checksum(NonZeroU32);

impl Checksum {
    pub(crate) fn of(bytes: &[u8]) -> Self {
        Self(NonZeroU32::new(crc32fast::hash(bytes)).unwrap_or(NonZeroU32::MAX))
    }
}

pub(crate) struct TempFile {
    directory: PathBuf,
    /// Made when it is first written to.
    file: Option<File>,
}

impl TempFile {
    pub(crate) fn new(limits: &Limits) -> Self {
        Self { directory: limits.spill_directory.clone(), file: None }
    }

    pub(crate) fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<(), Error> {
        let written = match &self.file {
            Some(file) => file.write_all_at(bytes, offset),
            None => tempfile::tempfile_in(&self.directory)
                .and_then(|file| self.file.insert(file).write_all_at(bytes, offset)),
        };
        written.map_err(|cause| self.failure(cause))
    }

    /// Fills `bytes`, which must then have the checksum that they had when they were written.
    pub(crate) fn read(&self, offset: u64, bytes: &mut [u8], sum: Checksum) -> Result<(), Error> {
        let read = self.file.as_ref().map(|file| file.read_exact_at(bytes, offset));
        match read.transpose().map_err(|cause| self.failure(cause))? {
            Some(()) if Checksum::of(bytes) == sum => Ok(()),
            _ => Err(Error::Damaged { directory: self.directory.clone() }),
        }
    }

    fn failure(&self, cause: io::Error) -> Error {
        Error::Io { directory: self.directory.clone(), cause }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damaged_bytes_are_an_error() {
        let limits = Limits { work_mem: 0, spill_directory: std::env::temp_dir() };
        let (mut file, mut bytes) = (TempFile::new(&limits), [0; 4]);
        file.write(0, b"id 1id 3").unwrap();
        file.read(0, &mut bytes, Checksum::of(b"id 1")).unwrap();
        assert_eq!(&bytes, b"id 1");
        let outcome = file.read(4, &mut bytes, Checksum::of(b"id 2"));
        assert!(matches!(outcome, Err(Error::Damaged { .. })));
    }
}
