//! Totals of the changes that a rewound slot would deliver.

use serde::Serialize;

use crate::pg::{FileNode, Lsn, Oid, Xid};
use crate::rewind::cleared::Cleared;

/// What a change is to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Subject {
    File(FileNode),
    /// A TRUNCATE record names its tables by database and OID.
    Truncated(Oid, Oid),
    /// A transactional logical message in this database.
    Message(Oid),
}

impl Subject {
    #[inline]
    pub(super) fn number(self) -> Oid {
        match self {
            Self::File(file) => file.number,
            Self::Truncated(_, oid) | Self::Message(oid) => oid,
        }
    }

    #[inline]
    pub(crate) fn database(self) -> Oid {
        match self {
            Self::File(file) => file.database,
            Self::Truncated(database, _) | Self::Message(database) => database,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub(crate) struct Counts {
    pub(crate) inserts: u64,
    pub(crate) updates: u64,
    pub(crate) deletes: u64,
    pub(crate) truncates: u64,
}

impl Counts {
    pub(crate) fn add(&mut self, other: Self) {
        self.inserts += other.inserts;
        self.updates += other.updates;
        self.deletes += other.deletes;
        self.truncates += other.truncates;
    }
}

/// Which targets deliver some changes. The greater of two values covers both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Delivered {
    /// Those before this LSN, the end of the last of their commit records.
    Until(Lsn),
    /// All, if a transaction that is still open commits.
    IfCommitted,
}

impl From<Delivered> for Cleared {
    fn from(delivered: Delivered) -> Self {
        match delivered {
            Delivered::Until(lsn) => Self::From(lsn),
            Delivered::IfCommitted => Self::Never,
        }
    }
}

/// Some changes to one subject, from the record at `first` to the one at `last`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Totals {
    pub(crate) first: Lsn,
    pub(crate) last: Lsn,
    pub(crate) delivered: Delivered,
    pub(crate) counts: Counts,
}

impl Totals {
    #[inline]
    pub(super) fn add(&mut self, other: Self) {
        self.first = self.first.min(other.first);
        self.last = self.last.max(other.last);
        self.delivered = self.delivered.max(other.delivered);
        self.counts.add(other.counts);
    }

    pub(crate) fn is_open(&self) -> bool {
        self.delivered == Delivered::IfCommitted
    }
}

/// Changes that are delivered, or will be if their transaction commits, and between which no DDL
/// concerns their relation.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Delivery {
    pub(crate) subject: Subject,
    /// Their transaction, if it changes the catalog itself.
    pub(crate) writer: Option<Xid>,
    pub(crate) totals: Totals,
}
