//! The errors of reading a data directory.

use std::io;
use std::path::{Path, PathBuf};

use crate::pg::{BlockNumber, Malformed, Oid};
use crate::source::{self, ReadError};

/// Why a data directory could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "{} is not a data directory: it has no global/pg_control; \
         give the folder that `SHOW data_directory` names, or a base backup or its base.tar",
        .0.display()
    )]
    NotADataDirectory(PathBuf),
    #[error(transparent)]
    Source(#[from] source::Error),
    #[error(
        "{} and {} may be from different backups; move one of them away",
        .0[0].display(), .0[1].display()
    )]
    TwoTars([PathBuf; 2]),
    #[error(
        "{} lacks tablespace {tablespace}; put the backup's {tablespace}.tar beside its base.tar, \
         or in a folder let pg_tblspc/{tablespace} lead to the tablespace's files",
        .path.display()
    )]
    MissingTablespace { path: PathBuf, tablespace: Oid },
    #[error(
        "{} is an incremental backup, which holds only changed pages; give the full backup that it \
         builds on, or what pg_combinebackup makes of both",
        .0.display()
    )]
    IncrementalBackup(PathBuf),
    #[error("cannot read {}: {cause}{}", .path.display(), hint(.cause))]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is damaged: {cause}", .path.display())]
    Damaged { path: PathBuf, cause: Malformed },
    #[error("block {block} of {} is damaged: {cause}", .path.display())]
    DamagedPage { path: PathBuf, block: BlockNumber, cause: Malformed },
    #[error(
        "{} is from {product}; walscan reads stock 64-bit PostgreSQL 13 to 18", .path.display()
    )]
    Unsupported { path: PathBuf, product: String },
    #[error(
        "{} does not hold {entry}; on a running server, run CHECKPOINT and try again",
        .path.display()
    )]
    MissingEntry { path: PathBuf, entry: String },
    #[error("cannot find the postgresql.conf of {}", .0.display())]
    NoConfiguration(PathBuf),
    #[error("line {line} of {}: {cause}", .path.display())]
    Configuration { path: PathBuf, line: usize, cause: &'static str },
    #[error("{name} has the invalid value '{value}' in {origin}")]
    InvalidSetting { name: &'static str, value: String, origin: String },
}

impl Error {
    pub(super) fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.to_owned(), cause }
    }

    pub(super) fn in_tar(path: &Path) -> impl FnOnce(ReadError) -> Self {
        move |cause| Self::reading(path)(cause.into())
    }

    pub(super) fn damaged(path: &Path) -> impl FnOnce(Malformed) -> Self {
        move |cause| Self::Damaged { path: path.to_owned(), cause }
    }
}

fn hint(cause: &io::Error) -> String {
    match cause.get_ref().and_then(|inner| inner.downcast_ref::<ReadError>()) {
        Some(in_tar) => format!("; {}", in_tar.remedy()),
        None if cause.kind() == io::ErrorKind::PermissionDenied => {
            "; run walscan as the user who owns the data directory".to_owned()
        }
        None => String::new(),
    }
}
