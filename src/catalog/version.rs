//! One version of one catalog row, and what became of it.

use std::num::NonZeroU32;
use std::ops::Range;

use super::row::Row;
use super::schema::Catalog;
use crate::pg::page::Hint;
use crate::pg::{FileNode, Lsn, Tid, Xid};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct VersionId(NonZeroU32);

impl VersionId {
    pub(super) fn at(index: usize) -> Self {
        Self(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn index(self) -> usize {
        self.0.get() as usize - 1
    }
}

#[derive(Debug)]
pub(super) enum Content {
    Known(Row),
    /// A record names its place, and no image shows it. The catalog too may be unknown.
    Unknown(Option<Catalog>),
    Unneeded,
}

#[derive(Debug)]
pub(crate) struct Version {
    pub(super) content: Content,
    pub(crate) file: FileNode,
    pub(crate) tid: Tid,
    /// Invalid while the content is unknown.
    pub(crate) xmin: Xid,
    pub(super) xmin_hint: Hint,
    pub(crate) born: Stamp,
    /// Whether a value of the row lies in a TOAST table. A catalog file does not say.
    pub(crate) has_toast_pointers: bool,
    /// A recorded transaction refers to it.
    pub(super) is_pinned: bool,
    /// `None` for the great majority, to which nothing has happened since they were written.
    pub(super) life: Option<Box<Life>>,
}

/// A transaction's mark on a version: its creation, or its end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp {
    /// The subtransaction while the scan runs; the top-level transaction afterwards.
    pub(crate) xid: Xid,
    /// The id in the tuple's header, which may be a subtransaction's. Set for commits in the range.
    pub(crate) in_tuple: Xid,
    /// [`Lsn::MIN`] for none, since an `Option` would make every version larger.
    pub(super) record: Lsn,
    /// From when others see it: the commit's LSN, [`Lsn::MAX`] if that is yet to come.
    pub(crate) commit: Lsn,
}

impl Stamp {
    pub(super) const ANCIENT: Self = Self { commit: Lsn::MIN, ..Self::NEVER };
    pub(super) const NEVER: Self =
        Self { xid: Xid::INVALID, in_tuple: Xid::INVALID, record: Lsn::MIN, commit: Lsn::MAX };

    /// A mark that only a page shows.
    pub(super) fn unlogged(xid: Xid) -> Self {
        Self { xid, ..Self::NEVER }
    }

    /// The record that made the mark, if it is in the range.
    pub(crate) fn record(self) -> Option<Lsn> {
        (self.record != Lsn::MIN).then_some(self.record)
    }

    /// When the mark takes effect for a reader in the transaction `writer`, or outside any.
    #[inline]
    pub(crate) fn effective(self, writer: Option<Xid>) -> Lsn {
        if writer == Some(self.xid) { self.record } else { self.commit }
    }
}

/// What happened to a version after it was written.
#[derive(Clone, Debug)]
pub(crate) struct Life {
    pub(crate) ended: Stamp,
    pub(super) ended_hint: Hint,
    /// When it was pruned from its page, or first seen to be gone.
    pub(crate) removed: Option<Lsn>,
    pub(crate) frozen: Option<Lsn>,
    /// The unbroken WAL in which it was seen. Outside that it may have changed unseen.
    pub(super) watched: Range<Lsn>,
    /// It comes from a file that is newer than the end of the WAL.
    pub(super) is_from_later: bool,
    /// A newer copy stands for it.
    pub(super) is_replaced: bool,
}

static UNTOUCHED: Life = Life {
    ended: Stamp::NEVER,
    ended_hint: Hint::None,
    removed: None,
    frozen: None,
    watched: Lsn::MIN..Lsn::MAX,
    is_from_later: false,
    is_replaced: false,
};

impl Version {
    pub(super) fn new(
        content: Content,
        file: FileNode,
        tid: Tid,
        xmin: Xid,
        xmin_hint: Hint,
    ) -> Self {
        Self {
            content,
            file,
            tid,
            xmin,
            xmin_hint,
            born: Stamp::ANCIENT,
            has_toast_pointers: false,
            is_pinned: false,
            life: None,
        }
    }

    pub(crate) fn row(&self) -> Option<&Row> {
        match &self.content {
            Content::Known(row) => Some(row),
            Content::Unknown(_) | Content::Unneeded => None,
        }
    }

    pub(crate) fn catalog(&self) -> Option<Catalog> {
        match &self.content {
            Content::Known(row) => Some(row.catalog()),
            Content::Unknown(catalog) => *catalog,
            Content::Unneeded => None,
        }
    }

    pub(crate) fn is_unknown(&self) -> bool {
        matches!(self.content, Content::Unknown(_))
    }

    /// Whether the range wrote, ended or removed it.
    pub(crate) fn is_touched(&self) -> bool {
        self.born.commit != Lsn::MIN || self.life.is_some()
    }

    /// Whether it appeared or was superseded from `lsn` on.
    pub(crate) fn changed_since(&self, lsn: Lsn) -> bool {
        let life = self.life();
        self.born.commit >= lsn || (life.ended.commit >= lsn && life.ended.xid.is_valid())
    }

    pub(crate) fn life(&self) -> &Life {
        self.life.as_deref().unwrap_or(&UNTOUCHED)
    }

    pub(super) fn life_mut(&mut self) -> &mut Life {
        self.life.get_or_insert_with(|| Box::new(UNTOUCHED.clone()))
    }

    /// The LSNs of the records that see this version, in the transaction `writer` or outside any.
    pub(crate) fn visibility(&self, writer: Option<Xid>) -> Range<Lsn> {
        let life = self.life();
        let from = (self.born.effective(writer) + 1).max(life.watched.start);
        from..(life.ended.effective(writer) + 1).min(life.watched.end)
    }
}
