//! Why pages or TOASTed values could not be read.

use crate::{cluster, spill, wal};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Scan(#[from] wal::Error),
    #[error(transparent)]
    Directory(#[from] cluster::Error),
    #[error(transparent)]
    Spill(#[from] spill::Error),
}
