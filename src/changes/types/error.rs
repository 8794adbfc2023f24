//! Why a value has no text.

use crate::pg::Malformed;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Unprintable {
    #[error("walscan cannot print this type")]
    UnsupportedType,
    #[error(
        "the catalog lacks this type or its output function, so give --pgdata or a new --catalog"
    )]
    UnknownType,
    #[error("the catalog lacks one of the enum's labels")]
    UnknownLabel,
    #[error(
        "the catalog may lack the object that a value names, so give --pgdata or a new --catalog"
    )]
    UnknownObject,
    #[error("several functions or operators have its name, so the server would not read it back")]
    OverloadedName,
    #[error("it names a role that was dropped, so the server would not read it back")]
    DroppedRole,
    #[error("the server accepts no text for this type")]
    NoInputFunction,
    #[error("the time zone data here differs from the server's at that time, so update tzdata")]
    OtherTimeZoneData,
    #[error("the text has no exact equivalent in the output's encoding")]
    Unconvertible,
    #[error("its TOAST chunks are not in the WAL given")]
    MissingChunks,
    #[error(transparent)]
    Malformed(#[from] Malformed),
}
