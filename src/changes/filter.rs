//! Which transactions and which kinds of change were asked for.

use std::ops::{BitAnd, BitOr, Range, Sub};

use super::output::Commit;
use crate::pg::{Lsn, Xid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    Insert,
    Update,
    Delete,
    Truncate,
    Message,
}

impl Operation {
    /// In the order of their discriminants.
    pub(crate) const ALL: [Self; 5] =
        [Self::Insert, Self::Update, Self::Delete, Self::Truncate, Self::Message];

    pub(super) fn keyword(self) -> &'static str {
        match self {
            Self::Insert => "INSERT",
            Self::Update => "UPDATE",
            Self::Delete => "DELETE",
            Self::Truncate => "TRUNCATE",
            Self::Message => "MESSAGE",
        }
    }
}

/// A set of operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Operations(u8);

impl Operations {
    pub(super) fn contains(self, operation: Operation) -> bool {
        self.0 >> operation as u8 & 1 == 1
    }
}

impl From<Operation> for Operations {
    fn from(operation: Operation) -> Self {
        Self(1 << operation as u8)
    }
}

impl FromIterator<Operation> for Operations {
    fn from_iter<I: IntoIterator<Item = Operation>>(operations: I) -> Self {
        operations.into_iter().map(Self::from).fold(Self::default(), BitOr::bitor)
    }
}

impl BitAnd for Operations {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Operations {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Sub for Operations {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

/// The filters that need no catalog.
#[derive(Clone, Debug)]
pub(crate) struct Filter {
    /// Where a transaction's commit record, or a message outside any transaction, starts.
    pub(crate) commits: Range<Lsn>,
    /// Transactions, by their own xid or a subtransaction's. None means all.
    pub(crate) xids: Vec<Xid>,
    pub(crate) operations: Operations,
    /// Leaves out what was replayed from another server.
    pub(crate) only_local: bool,
}

impl Filter {
    pub(super) fn admits(&self, commit: &Commit, subxids: impl Iterator<Item = Xid>) -> bool {
        let mut xids = subxids.chain([commit.xid]);
        self.commits.contains(&commit.lsn)
            && (self.xids.is_empty() || xids.any(|xid| self.xids.contains(&xid)))
    }
}
