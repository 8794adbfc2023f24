//! One version of one catalog row, and what became of it.

use std::num::NonZeroU32;
use std::ops::Range;

use super::stamp::{CommitPoint, Stamp};
use crate::catalog::rows::{Catalog, Row};
use crate::pg::page::Hint;
use crate::pg::{FileNode, Lsn, Oid, Tid, Xid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::catalog) struct VersionId(NonZeroU32);

impl VersionId {
    pub(in crate::catalog) fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(in crate::catalog) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Debug)]
pub(in crate::catalog) enum Content {
    Known(Row),
    /// A record names its place, and no image shows it. The catalog too may be unknown.
    Unknown(Option<Catalog>),
    /// Its catalog's rows are not decoded.
    Opaque,
    /// No reader in the range can see it, or none looks for it.
    Unneeded,
}

#[derive(Debug)]
pub(crate) struct Version {
    pub(in crate::catalog) content: Content,
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    /// Invalid while the content is unknown.
    pub(in crate::catalog) xmin: Xid,
    pub(in crate::catalog) xmin_hint: Hint,
    pub(crate) inserted: Stamp,
    /// A recorded transaction refers to it.
    pub(in crate::catalog) is_pinned: bool,
    /// `None` for the great majority, whose [`Extras`] are all the default.
    pub(in crate::catalog) extras: Option<Box<Extras>>,
}

/// What only a few versions have.
#[derive(Clone, Debug)]
pub(in crate::catalog) struct Extras {
    pub(in crate::catalog) deleted: Option<Stamp>,
    pub(in crate::catalog) xmax_hint: Hint,
    pub(in crate::catalog) pruned: Option<Lsn>,
    pub(in crate::catalog) frozen: Option<Lsn>,
    /// The unbroken WAL in which it was seen. Across a gap it may have changed unseen.
    pub(in crate::catalog) watched: Range<Lsn>,
    /// Nothing proves that its insertion committed, or whether its deletion did.
    pub(in crate::catalog) is_unproven: bool,
    /// It comes from a file that is newer than the end of the WAL.
    pub(in crate::catalog) is_from_later: bool,
    /// A newer copy of the same version stands for it.
    pub(in crate::catalog) has_newer_copy: bool,
    pub(in crate::catalog) toasted_values: Vec<Oid>,
}

pub(in crate::catalog) const WHOLE_RANGE: Range<Lsn> = Lsn::MIN..Lsn::MAX;

static NO_EXTRAS: Extras = Extras {
    deleted: None,
    xmax_hint: Hint::None,
    pruned: None,
    frozen: None,
    watched: WHOLE_RANGE,
    is_unproven: false,
    is_from_later: false,
    has_newer_copy: false,
    toasted_values: Vec::new(),
};

impl Version {
    pub(in crate::catalog) fn new(
        content: Content,
        file: FileNode,
        tid: Tid,
        xmin: Xid,
        xmin_hint: Hint,
    ) -> Self {
        let inserted = Stamp::BEFORE_RANGE;
        Self { content, file, tid, xmin, xmin_hint, inserted, is_pinned: false, extras: None }
    }

    pub(crate) fn row(&self) -> Option<&Row> {
        match &self.content {
            Content::Known(row) => Some(row),
            Content::Unknown(_) | Content::Opaque | Content::Unneeded => None,
        }
    }

    pub(crate) fn catalog(&self) -> Option<Catalog> {
        match &self.content {
            Content::Known(row) => Some(row.catalog()),
            Content::Unknown(catalog) => *catalog,
            Content::Opaque | Content::Unneeded => None,
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.content, Content::Unknown(_))
    }

    /// The DELETE or UPDATE that superseded it, or will if its transaction commits.
    pub(crate) fn deleted(&self) -> Option<Stamp> {
        self.extras().deleted
    }

    /// The commit that superseded it.
    pub(crate) fn superseded(&self) -> Option<Lsn> {
        self.deleted()?.commit().lsn()
    }

    /// When it was removed from its page, or first seen to be gone.
    pub(crate) fn pruned(&self) -> Option<Lsn> {
        self.extras().pruned
    }

    /// When it was frozen, and so became visible even to older snapshots.
    pub(crate) fn frozen(&self) -> Option<Lsn> {
        self.extras().frozen
    }

    /// Whether every snapshot, however old, is shown to see it: a page has it frozen, and nothing
    /// has deleted it.
    pub(crate) fn is_visible_to_all(&self) -> bool {
        let Extras { deleted, pruned, is_unproven, watched, .. } = self.extras();
        self.xmin_hint == Hint::Frozen
            && deleted.is_none()
            && pruned.is_none()
            && !is_unproven
            && watched.end == WHOLE_RANGE.end
    }

    /// The `chunk_id` of each of its values that lie in a TOAST table. A catalog file has none.
    pub(crate) fn toasted_values(&self) -> &[Oid] {
        &self.extras().toasted_values
    }

    /// Whether the range inserted, deleted or pruned it.
    pub(crate) fn is_touched(&self) -> bool {
        self.inserted.commit() != CommitPoint::BeforeRange
            || self.deleted().is_some()
            || self.pruned().is_some()
    }

    /// Whether its insertion or its deletion commits at `lsn` or later.
    pub(crate) fn changed_since(&self, lsn: Lsn) -> bool {
        self.inserted.commit() >= lsn || self.deleted().is_some_and(|stamp| stamp.commit() >= lsn)
    }

    /// Whether no commit before `lsn` superseded it.
    pub(crate) fn lasts_until(&self, lsn: Lsn) -> bool {
        self.deleted().is_none_or(|stamp| stamp.commit() >= lsn)
    }

    /// The LSNs of the records that see this version, in the transaction `reader` or outside any.
    pub(crate) fn visibility(&self, reader: Option<Xid>) -> Range<Lsn> {
        let extras = self.extras();
        let from = self.inserted.effective(reader).next_lsn().max(extras.watched.start);
        let until = match extras.deleted {
            _ if extras.is_unproven => from,
            Some(deleted) => deleted.effective(reader).next_lsn().min(extras.watched.end),
            None => extras.watched.end,
        };
        from..until
    }

    /// From when other transactions are known to see it. A row's versions are sorted by this.
    pub(in crate::catalog) fn known_from(&self) -> CommitPoint {
        match self.extras().watched.start {
            start if start == WHOLE_RANGE.start => self.inserted.commit(),
            after_gap => self.inserted.commit().max(CommitPoint::At(after_gap)),
        }
    }

    pub(in crate::catalog) fn extras(&self) -> &Extras {
        self.extras.as_deref().unwrap_or(&NO_EXTRAS)
    }

    pub(in crate::catalog) fn extras_mut(&mut self) -> &mut Extras {
        self.extras.get_or_insert_with(|| Box::new(NO_EXTRAS.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::BlockNumber;

    const INSERTER: Xid = Xid(700);
    const DELETER: Xid = Xid(701);

    /// Inserted at 10 and committed at 20; deleted at 30 by a transaction that ends at `commit`.
    fn version(commit: CommitPoint) -> Version {
        let tid = Tid { block: BlockNumber(0), offset: 1 };
        let mut version =
            Version::new(Content::Opaque, FileNode::default(), tid, INSERTER, Hint::None);
        version.inserted =
            Stamp::logged(INSERTER, Lsn(10)).settled(INSERTER, CommitPoint::At(Lsn(20)));
        version.extras_mut().deleted =
            Some(Stamp::logged(DELETER, Lsn(30)).settled(DELETER, commit));
        version
    }

    #[test]
    fn a_transaction_sees_its_own_marks_at_once_and_others_at_their_commit() {
        let version = version(CommitPoint::At(Lsn(40)));
        assert_eq!(version.visibility(None), Lsn(21)..Lsn(41));
        assert_eq!(version.visibility(Some(INSERTER)), Lsn(11)..Lsn(41));
        assert_eq!(version.visibility(Some(DELETER)), Lsn(21)..Lsn(31));
    }

    #[test]
    fn an_open_deletion_hides_the_version_only_from_its_own_transaction() {
        let version = version(CommitPoint::Pending);
        assert!(version.visibility(None).contains(&Lsn(1 << 60)) && version.superseded().is_none());
        assert!(!version.visibility(Some(DELETER)).contains(&Lsn(31)));
    }

    #[test]
    fn nobody_sees_a_version_across_a_gap_or_without_proof() {
        let mut version = version(CommitPoint::Pending);
        version.extras_mut().watched = Lsn(25)..Lsn(35);
        assert_eq!(version.visibility(None), Lsn(25)..Lsn(35));
        version.extras_mut().is_unproven = true;
        assert!(version.visibility(None).is_empty());
    }
}
