//! A catalog row version that may fail some delivered changes.

use super::readers::Reader;
use crate::catalog::rows::Row;
use crate::catalog::{CommitPoint, Stamp, Version};
use crate::rewind::cleared::Cleared;

/// What would make the version fail them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Danger {
    /// They need it.
    Lost,
    /// They can do without it, but fail if they find it by its name and then not by its OID.
    HalfLost,
    /// It was written after them, and they must not see it.
    Frozen,
}

/// How sure it is that a delivered change reads the version. The surest sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Certainty {
    Certain,
    /// All of those changes are in open transactions.
    IfCommitted,
    /// Nothing shows that such a reader does not.
    Possible(Reader),
}

#[derive(Clone, Copy)]
pub(super) struct Risk<'a> {
    pub(super) version: &'a Version,
    pub(super) danger: Danger,
    pub(super) certainty: Certainty,
    /// The targets that deliver none of those changes.
    pub(super) cleared: Cleared,
}

impl Danger {
    /// The deletion or insertion that brings it about. `None` if only the pruning was seen.
    pub(super) fn cause(self, version: &Version) -> Option<Stamp> {
        match self {
            Self::Lost | Self::HalfLost => version.deleted(),
            Self::Frozen => Some(version.inserted),
        }
    }

    /// Whether this has happened to the version, or is possible now.
    pub(super) fn threatens(self, version: &Version) -> bool {
        match self {
            Self::Lost => version.superseded().is_some() || version.pruned().is_some(),
            Self::HalfLost => version.superseded().is_some() && version.pruned().is_none(),
            Self::Frozen if version.pruned().is_some() => false,
            Self::Frozen if version.frozen().is_some() => true,
            Self::Frozen => {
                version.row().is_some_and(changes_the_stream_by_existing)
                    && version.inserted.commit() != CommitPoint::Pending
            }
        }
    }
}

/// Any other new row that matters replaces an old one, which is then the risk until this is frozen.
pub(super) fn changes_the_stream_by_existing(row: &Row) -> bool {
    match row {
        Row::Index(index) => index.is_primary || index.is_replica_identity,
        Row::Publication(_)
        | Row::PublishedTable(_)
        | Row::PublishedSchema(_)
        | Row::Inherits(_)
        | Row::RoleMember(_) => true,
        _ => false,
    }
}

impl Risk<'_> {
    pub(super) fn cause(&self) -> Option<Stamp> {
        self.danger.cause(self.version)
    }

    /// Adds more changes to which the same version is the same danger.
    pub(super) fn absorb(&mut self, other: &Self) {
        self.certainty = self.certainty.min(other.certainty);
        self.cleared = self.cleared.max(other.cleared);
    }
}
