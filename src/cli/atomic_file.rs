//! An output file that appears whole or not at all.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::signals::DeferredSignals;
use crate::cluster::UnnamedFile;

/// What a file holds, which decides who may read it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OutputKind {
    /// Positions, names and counts. The umask decides, or the file being replaced.
    Report,
    /// Users' values, for the owner alone.
    RowData,
}

pub(super) struct AtomicFile {
    unnamed: UnnamedFile,
    target: PathBuf,
}

impl AtomicFile {
    pub(super) fn create(target: PathBuf, kind: OutputKind) -> io::Result<Self> {
        let mode = match kind {
            OutputKind::Report => {
                fs::metadata(&target).map_or(0o666, |old| old.permissions().mode())
            }
            OutputKind::RowData => 0o600,
        };
        let unnamed = UnnamedFile::create(target.parent().unwrap_or(Path::new(".")), mode & 0o666)?;
        Ok(Self { unnamed, target })
    }

    pub(super) fn file(&self) -> &File {
        self.unnamed.file()
    }

    pub(super) fn commit(self) -> io::Result<()> {
        // This may take long, so it comes before signals are held back.
        self.file().sync_all()?;
        let _signals = DeferredSignals::until_done()?;
        self.unnamed.persist(&self.target, tempfile::Builder::new().prefix(".walscan-"))
    }
}
