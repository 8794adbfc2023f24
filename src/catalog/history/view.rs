//! The catalog as one record saw it: what PostgreSQL's historic snapshot would show.

use std::borrow::Cow;

use super::index::History;
use super::lookup;
use crate::catalog::mvcc::{CommitPoint, Content, Fate, Version, VersionId};
use crate::catalog::rows::{Attribute, Catalog, Chunk, Class, Row, RowType, StoredText};
use crate::pg::{FileNode, Lsn, Oid, Xid};

const EVERY_OWNER: std::ops::Range<u64> = 0..1 << 32;

/// A record's place in the WAL, and who wrote it. A transaction sees its own catalog changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Moment {
    pub(crate) lsn: Lsn,
    /// A transaction or subtransaction, or [`Xid::INVALID`] for an onlooker.
    pub(crate) xid: Xid,
}

impl Moment {
    pub(crate) fn at(lsn: Lsn) -> Self {
        Self { lsn, xid: Xid::INVALID }
    }
}

/// Moments with the same key have the same view, even within a transaction that changes the catalog.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ViewKey {
    epoch: usize,
    /// Such a transaction, and how many of its own edits it sees.
    own_edits: Option<(Xid, usize)>,
}

/// Answers only what can be proved: a row that is not known is absent.
#[derive(Clone, Copy)]
pub(crate) struct View<'a> {
    history: &'a History,
    database: Oid,
    lsn: Lsn,
    /// The reader's top-level transaction and its commit, if that changes the catalog.
    writer: Option<(Xid, CommitPoint)>,
}

impl History {
    pub(crate) fn view(&self, database: Oid, moment: Moment) -> View<'_> {
        View { history: self, database, lsn: moment.lsn, writer: self.writer(moment.xid) }
    }

    /// Moments of one epoch have the same view. `None` for a transaction that changes the catalog,
    /// whose view may differ at each record.
    pub(crate) fn epoch(&self, moment: Moment) -> Option<usize> {
        let epoch = || self.epochs.partition_point(|&end| end < moment.lsn);
        self.writer(moment.xid).is_none().then(epoch)
    }

    #[inline]
    pub(crate) fn view_key(&self, Moment { lsn, xid }: Moment) -> ViewKey {
        let own_edits = self.writer(xid).map(|(top, _)| {
            let edits = self.transaction_of(xid).map_or(&[][..], |xact| &xact.edits);
            (top, edits.partition_point(|edit| edit.lsn < lsn))
        });
        ViewKey { epoch: self.epochs.partition_point(|&end| end < lsn), own_edits }
    }

    /// The top-level transaction of `xid`, if that changes the catalog.
    pub(crate) fn catalog_writer(&self, xid: Xid) -> Option<Xid> {
        self.writer(xid).map(|(top, _)| top)
    }

    fn writer(&self, xid: Xid) -> Option<(Xid, CommitPoint)> {
        match *self.fates.get(&xid)? {
            Fate::Kept { top, commit } => Some((top, commit)),
            Fate::Aborted => None,
        }
    }

    /// Every version of the rows that `owner` has in a catalog, each row's oldest first.
    pub(crate) fn versions_of(
        &self,
        database: Oid,
        catalog: Catalog,
        owner: Oid,
    ) -> impl DoubleEndedIterator<Item = &Version> + Clone {
        self.owned_by(database, catalog, owner).iter().map(|&id| self.version(id))
    }

    /// The version that the UPDATE of this one wrote.
    pub(crate) fn successor(&self, version: &Version) -> Option<&Version> {
        let deleted = version.deleted()?;
        let mut later = self.same_row(version);
        later.find(|next| {
            (next.inserted.xid, next.inserted.record()) == (deleted.xid, deleted.record())
        })
    }

    /// The version that the UPDATE which wrote this one replaced.
    pub(crate) fn predecessor(&self, version: &Version) -> Option<&Version> {
        let inserted = (version.inserted.xid, version.inserted.record());
        self.same_row(version)
            .find(|old| old.deleted().is_some_and(|by| (by.xid, by.record()) == inserted))
    }

    fn same_row(&self, version: &Version) -> impl Iterator<Item = &Version> + use<'_> {
        let (database, key) = (version.file.database, version.row().map(Row::key));
        let versions =
            key.into_iter().flat_map(move |key| self.versions_of(database, key.catalog, key.owner));
        versions.filter(move |other| other.row().map(Row::key) == key)
    }

    /// The versions that point to the TOASTed value with this `chunk_id`.
    pub(crate) fn toast_owners(&self, database: Oid, value: Oid) -> impl Iterator<Item = &Version> {
        self.lookup.pointing_to(database, value).map(|id| self.version(id))
    }

    /// Every version of every row of one catalog, in all databases.
    pub(crate) fn every<T: RowType>(&self) -> impl Iterator<Item = (&Version, &T)> {
        let versions = self.lookup.all().iter().map(|&id| self.version(id));
        versions.filter_map(|version| Some((version, T::of(version.row()?)?)))
    }

    /// The same, in one database.
    pub(crate) fn every_in<T: RowType>(
        &self,
        database: Oid,
    ) -> impl Iterator<Item = (&Version, &T)> {
        let ids = self.lookup.owned_by(&self.versions, database, T::CATALOG, EVERY_OWNER);
        ids.iter()
            .map(|&id| self.version(id))
            .filter_map(|version| Some((version, T::of(version.row()?)?)))
    }

    /// Every version that the range wrote, ended or removed, those with unknown content included.
    pub(crate) fn touched(&self) -> impl Iterator<Item = &Version> {
        self.versions.iter().filter(|version| {
            version.is_touched()
                && !version.extras().has_newer_copy
                && !matches!(version.content, Content::Unneeded)
        })
    }

    pub(in crate::catalog) fn has_every_row(
        &self,
        database: Oid,
        catalog: Catalog,
        lsn: Lsn,
    ) -> bool {
        let database = catalog.home(database);
        self.is_complete
            // A newer base says nothing of the time before a gap.
            && self.breaks.iter().all(|broken| broken.resume.is_none_or(|resume| resume <= lsn))
            && self.whole.contains(&(database, catalog))
            && !self.lookup.may_lack_rows(database, catalog, lsn)
    }

    fn owned_by(&self, database: Oid, catalog: Catalog, owner: Oid) -> &[VersionId] {
        let owner = u64::from(owner.0);
        self.lookup.owned_by(&self.versions, database, catalog, owner..owner + 1)
    }
}

impl<'a> View<'a> {
    /// The row with this OID. For [`crate::catalog::rows::Range`] that is the range type's.
    pub(crate) fn get<T: RowType>(self, oid: Oid) -> Option<&'a T> {
        self.owned_by(oid).next()
    }

    /// The rows of a relation (columns, indexes, parents, constraints, publications of it), of an
    /// enum type, or of a published schema.
    pub(crate) fn owned_by<T: RowType>(
        self,
        owner: Oid,
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.visible(self.history.owned_by(self.database, T::CATALOG, owner))
    }

    pub(crate) fn all<T: RowType>(self) -> impl Iterator<Item = &'a T> + use<'a, T> {
        let history = self.history;
        self.visible(history.lookup.owned_by(
            &history.versions,
            self.database,
            T::CATALOG,
            EVERY_OWNER,
        ))
    }

    /// Whether a row of this catalog that the view lacks did not exist, as opposed to being unknown.
    pub(crate) fn is_whole<T: RowType>(self) -> bool {
        self.history.has_every_row(self.database, T::CATALOG, self.lsn)
    }

    /// A row filter's text; `None` if it is TOASTed and its chunks are not all known.
    pub(crate) fn text(self, stored: &'a StoredText) -> Option<Cow<'a, [u8]>> {
        let pointer = match stored {
            StoredText::Inline(text) => return Some(Cow::Borrowed(text)),
            StoredText::Toasted(pointer) => pointer,
        };
        let chunks =
            self.owned_by::<Chunk>(pointer.value).filter_map(|chunk| chunk.bytes.as_deref());
        let stored = chunks.collect::<Vec<_>>().concat();
        Some(Cow::Owned(pointer.contents(&stored).ok()?.into_owned()))
    }

    /// The relation stored in `file`.
    pub(crate) fn relation_in(self, file: FileNode) -> Option<&'a Class> {
        let named = self.history.lookup.in_file(self.database, file.number);
        let visible = named.map(|id| self.history.version(id)).filter(|version| self.sees(version));
        // A number may be in use in several tablespaces; one that is named beats the default.
        visible
            .filter_map(|version| Class::of(version.row()?))
            .filter(|class| [file.tablespace, Oid::INVALID].contains(&class.tablespace))
            .max_by_key(|class| class.tablespace)
    }

    /// Columns 1 to `relnatts`, dropped ones included, if every one is known.
    pub(crate) fn attributes(self, class: &Class) -> Option<Vec<&'a Attribute>> {
        let known = self.owned_by::<Attribute>(class.oid);
        let columns: Vec<_> = known.take_while(|column| column.number <= class.columns).collect();
        (columns.len() == usize::try_from(class.columns).ok()?).then_some(columns)
    }

    fn sees(self, version: &Version) -> bool {
        version.visibility(self.writer.map(|(top, _)| top)).contains(&self.lsn)
    }

    fn visible<T: RowType>(
        self,
        sorted: &'a [VersionId],
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        lookup::rows(&self.history.versions, sorted).filter_map(move |row| {
            let from = |id: &VersionId| self.history.version(*id).known_from();
            let committed = &row[..row.partition_point(|id| from(id) <= self.lsn)];
            let own = self.writer.map_or(&[][..], |(_, commit)| {
                &row[row.partition_point(|id| from(id) < commit)
                    ..row.partition_point(|id| from(id) <= commit)]
            });
            // Only the last commit's versions can be current; at a commit's own LSN, the one before.
            let starts = committed.iter().rev().map(from);
            let last =
                starts.clone().find(|&start| start < self.lsn).unwrap_or(CommitPoint::BeforeRange);
            let recent = committed.iter().rev().take_while(|id| from(id) >= last);
            let mut candidates = own.iter().rev().chain(recent).map(|&id| self.history.version(id));
            T::of(candidates.find(|version| self.sees(version))?.row()?)
        })
    }
}
