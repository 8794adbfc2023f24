//! How much of an old row the output needs, and whether a record has that much.

use crate::catalog::rows::ReplicaIdentity;
use crate::changes::model::change::LoggedRow;
use crate::changes::model::table::Table;
use crate::rmgr::heap::{NewRow, OldRow};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Detail {
    /// What the table's replica identity logs at `logical`.
    Identity,
    /// Enough to find the row: its identity, or else all of it.
    Locating,
    /// Enough to put it back, which does not take a TOASTed value that an update kept.
    Restoring,
    Full,
}

impl Detail {
    pub(super) fn wants_whole_row(self, table: &Table) -> bool {
        table.relation.replica_identity == ReplicaIdentity::FULL
            || match self {
                Self::Identity => false,
                Self::Locating => !table
                    .key
                    .as_ref()
                    .is_some_and(|key| key.is_replica_identity && key.is_unique_in_target),
                Self::Restoring | Self::Full => true,
            }
    }

    /// Whether the row's old version must be found.
    #[inline]
    pub(crate) fn needs_old(self, row: &LoggedRow<'_>, table: &Table) -> bool {
        let mut columns = table.relation.columns.iter();
        if row.old_tid.is_none() || matches!(row.old, Some(OldRow::Full(_))) {
            false
        } else if row.is_logical {
            self.wants_whole_row(table)
                && (self == Self::Full || columns.any(|it| it.is_shown && !it.is_in_identity_index))
        } else {
            matches!(row.new, Some((_, NewRow::Delta(_))))
                || self.wants_whole_row(table)
                || columns.any(|column| column.is_in_identity_index)
        }
    }
}
