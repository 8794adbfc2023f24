//! Why a catalog file is refused.

use std::io;

use crate::pg::Major;

/// The one version that is read and written.
pub(super) const FORMAT_VERSION: u32 = 1;

const MAKE_AGAIN: &str =
    "make it again with `walscan catalog sql | psql -XqAt -d DATABASE -o FILE`";

#[derive(Debug, thiserror::Error)]
#[error("cannot use the catalog file {path}: {problem}")]
pub(crate) struct Error {
    pub(super) path: String,
    pub(super) problem: Problem,
}

#[derive(Debug, thiserror::Error)]
pub(in crate::catalog) enum Problem {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("it does not start with a catalog file's first line; {MAKE_AGAIN}")]
    NoHeader,
    #[error("its format_version is {0}, and this walscan reads {FORMAT_VERSION}; {MAKE_AGAIN}")]
    Version(u32),
    #[error("it is from PostgreSQL {0}, which walscan does not read")]
    Major(Major),
    #[error("line {number} is cut off, wrapped or changed ({cause}); {MAKE_AGAIN}")]
    Line { number: u64, cause: String },
    #[error(
        "line {0} starts a second catalog file; give one at a time, or use `walscan catalog export` \
         to cover several databases"
    )]
    SecondHeader(u64),
    #[error("it has {found} of its {expected} rows, so it was cut off or edited; {MAKE_AGAIN}")]
    RowCount { found: usize, expected: usize },
}
