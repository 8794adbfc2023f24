//! The errors of reading a data directory.

use std::io;
use std::path::{Path, PathBuf};

use crate::pg::{BlockNumber, Malformed};

/// Why a data directory could not be read.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "{} is not a data directory: it has no global/pg_control; \
         give the folder that `SHOW data_directory` names, or an unpacked base backup",
        .0.display()
    )]
    NotADataDirectory(PathBuf),
    #[error("cannot read {}: {cause}{}", .path.display(), permission_hint(.cause))]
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

    pub(super) fn damaged(path: &Path) -> impl FnOnce(Malformed) -> Self {
        move |cause| Self::Damaged { path: path.to_owned(), cause }
    }
}

fn permission_hint(cause: &io::Error) -> &'static str {
    match cause.kind() {
        io::ErrorKind::PermissionDenied => "; run walscan as the user who owns the data directory",
        _ => "",
    }
}
