//! Why decoding could not be done, or could not go on.

use std::io;
use std::path::PathBuf;

use crate::pg::{Lsn, Oid};
use crate::{catalog, wal};

const NOT_LOGICAL: &str =
    "was written with wal_level below logical, so it does not hold whole rows";

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("the WAL at {0} {NOT_LOGICAL}; choose a range that was written at logical")]
    NotLogical(Lsn),
    #[error("the WAL at {lsn} {NOT_LOGICAL}; it is logical from --start {logical_from} on")]
    LogicalOnlyLater { lsn: Lsn, logical_from: Lsn },
    #[error(
        "the WAL given ends at {reached}, before {wanted}; \
         check the position, or add newer WAL as a PATH"
    )]
    EndsEarly { reached: Lsn, wanted: Lsn },
    #[error("the WAL given begins at {first}, after {wanted}; add older WAL as a PATH")]
    BeginsLate { first: Lsn, wanted: Lsn },
    #[error("{0}; {remedy}", remedy = .0.remedy())]
    Broken(Box<wal::Break>),
    #[error(
        "the catalog is not known for the whole range; \
         give --pgdata or --catalog, and the WAL that joins it to the range"
    )]
    IncompleteCatalog,
    #[error(
        "the catalog rows that were changed at {0} are not in the WAL, as happens with \
         full_page_writes = off; give a --pgdata or --catalog from before the range"
    )]
    UnknownCatalogChange(Lsn),
    #[error("the transaction that commits at {lsn} cannot be decoded exactly: {cause}")]
    Inexact { lsn: Lsn, cause: String },
    /// A plugin, or an option of one, that a stream cannot honour.
    #[error("{0}")]
    Unsupported(String),
    #[error(
        "cannot keep a large transaction in a temporary file in {}: {cause}; \
         free some space there, choose another place with --temp-dir, or raise --work-mem",
        .directory.display()
    )]
    Spill { directory: PathBuf, cause: io::Error },
    #[error(
        "a temporary file in {} did not return what was written to it; \
         check that disk, or choose another place with --temp-dir",
        .directory.display()
    )]
    DamagedSpill { directory: PathBuf },
    #[error(
        "a script is for one database, but there are changes in those with OIDs {0} and {1}; \
         choose one with --database"
    )]
    SeveralDatabases(Oid, Oid),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Scan(#[from] wal::Error),
    #[error("{0}")]
    Write(#[source] io::Error),
}
