//! The stretch of WAL in which a table's description stays the same.

use crate::pg::{Lsn, Oid, Xid};

/// The moments at which the relation in a file has the same definition, parents, types and
/// publications.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Revision {
    /// The record that ended the one before, if there is one.
    after: Option<Lsn>,
    /// The record that ends this one, if any does.
    pub(crate) last: Option<Lsn>,
    /// A transaction that changes the catalog has revisions of its own.
    writer: Option<Xid>,
}

/// The commits that end revisions, in order.
#[derive(Default)]
pub(in crate::catalog) struct RevisionEnds {
    pub(super) general: Vec<Lsn>,
    /// By database and relation.
    pub(super) own: Vec<((Oid, Oid), Lsn)>,
}

impl Revision {
    pub(super) fn unending(writer: Option<Xid>) -> Self {
        Self { after: None, last: None, writer }
    }

    /// The part that comes after the same ones of these events as `lsn` does.
    pub(super) fn around<T>(self, lsn: Lsn, sorted: &[T], position: impl Fn(&T) -> Lsn) -> Self {
        let (past, future) = sorted.split_at(sorted.partition_point(|event| position(event) < lsn));
        Self {
            after: self.after.max(past.last().map(&position)),
            last: self.last.into_iter().chain(future.first().map(&position)).min(),
            ..self
        }
    }

    #[inline]
    pub(super) fn includes(&self, lsn: Lsn, writer: Option<Xid>) -> bool {
        self.after < Some(lsn) && self.last.is_none_or(|last| lsn <= last) && self.writer == writer
    }
}
