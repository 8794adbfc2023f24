//! A table as it was at one moment, with everything that printing its rows needs.

use std::sync::Arc;

use super::entry::Entries;
use super::filter::{Operation, Operations};
use super::types::Type;
use crate::pg::Encoding;

/// What a relation file means to decoding.
#[derive(Clone, Debug)]
pub(super) enum Target {
    Table(Arc<Table>),
    /// A TOAST table, whose rows are pieces of the next row's values.
    Chunks,
    /// A system catalog, a rewrite's transient copy, or a table that was not chosen.
    Ignored,
    /// The catalog cannot tell. Holds what is known, for the warning.
    Unknown(Arc<str>),
}

#[derive(Debug)]
pub(super) struct Table {
    /// The qualified name, for warnings.
    pub(super) name: String,
    /// The name as the output format writes it.
    pub(super) label: Vec<u8>,
    /// The name is a partitioned table's, so its rows are in other tables.
    pub(super) is_partitioned: bool,
    pub(super) encoding: Encoding,
    /// Every attribute in storage order, dropped ones included.
    pub(super) columns: Vec<Column>,
    /// Whether the key columns are the replica identity. If so, an update that logs no old key
    /// has left them as they were.
    pub(super) key_is_identity: bool,
    /// The operations that the filters let through.
    pub(super) operations: Operations,
    /// The operations to which a publication applies a row filter.
    pub(super) filtered: Operations,
    /// Whether the catalog leaves it open that the table was not chosen.
    pub(super) is_doubtful: bool,
}

#[derive(Debug)]
pub(super) struct Column {
    /// The name and the type, for warnings.
    pub(super) description: String,
    /// What the output format writes before a value.
    pub(super) label: Vec<u8>,
    /// False if the column is dropped or not published.
    pub(super) is_shown: bool,
    pub(super) data_type: Arc<Type>,
    pub(super) is_domain: bool,
    pub(super) has_custom_collation: bool,
    /// Part of the replica identity's index or, failing that, of the primary key.
    pub(super) is_key: bool,
    pub(super) generation: Generation,
    pub(super) missing: Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Generation {
    None,
    /// `GENERATED ALWAYS AS IDENTITY`, which an UPDATE cannot assign.
    IdentityAlways,
    Stored,
    /// Computed when read. Tuples hold a null.
    Virtual,
}

/// The column's value in rows that were written before it was added.
#[derive(Debug)]
pub(super) enum Missing {
    Null,
    /// As a tuple would store it.
    Value(Vec<u8>),
    Unknown,
}

impl Table {
    /// Warns if a change is output that may not have been chosen.
    #[inline]
    pub(super) fn warn_if_unsure(&self, operation: Operation, entries: &mut Entries<'_>) {
        let reason = if self.is_doubtful {
            "the catalog cannot tell whether it was chosen"
        } else if self.filtered.contains(operation) {
            "its publication has a row filter, which walscan does not evaluate"
        } else {
            return;
        };
        entries.warning(format_args!("{}: {reason}; all of its rows are given", self.name));
    }
}

impl Column {
    pub(super) fn is_computed(&self) -> bool {
        matches!(self.generation, Generation::Stored | Generation::Virtual)
    }
}
