//! Why decoding could not be done, or could not go on.

use std::io;

use crate::pg::{Lsn, Oid};
use crate::{catalog, heap, spill, wal};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "the WAL at {0} was written with wal_level below logical, so it does not hold whole rows; \
         choose a range that was written at logical, or get the rows with `walscan changes`"
    )]
    NotLogical(Lsn),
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
    #[error("--where tests column {0}, and no chosen table has one of that name")]
    NoSuchColumn(String),
    #[error("--where tests column {0}, which holds numbers, for something else")]
    NotANumber(String),
    #[error(
        "a script is for one database, but there are changes in those with OIDs {0} and {1}; \
         choose one with --database"
    )]
    SeveralDatabases(Oid, Oid),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Scan(#[from] wal::Error),
    #[error(transparent)]
    Pages(#[from] heap::Error),
    #[error(transparent)]
    Spill(#[from] spill::Error),
    #[error("{0}")]
    Write(#[source] io::Error),
}
