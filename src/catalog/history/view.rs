//! The catalog as one record saw it: what PostgreSQL's historic snapshot would show.

use std::borrow::Cow;

use super::index::History;
use super::lookup::{self, KeyedVersion};
use crate::catalog::mvcc::{CommitPoint, Content, Fate, Stamp, Version};
use crate::catalog::rows::{Attribute, Catalog, Chunk, Class, RowType, StoredText};
use crate::pg::{FileNode, Lsn, Oid, Xid};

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

    /// The top-level transaction of `xid`, if that changes the catalog.
    #[inline]
    pub(crate) fn catalog_writer(&self, xid: Xid) -> Option<Xid> {
        self.writer(xid).map(|(top, _)| top)
    }

    #[inline]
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
        self.lookup.owned_by(database, catalog, owner).iter().map(|entry| self.version(entry.id))
    }

    /// The pg_class versions of a relation that one transaction superseded.
    pub(crate) fn classes_deleted_by(
        &self,
        database: Oid,
        relation: Oid,
        by: Stamp,
    ) -> impl Iterator<Item = &Version> {
        let row = self.lookup.owned_by(database, Catalog::Class, relation);
        let earlier = row.partition_point(|it| self.version(it.id).known_from() <= by.commit());
        let newest_first = row[..earlier].iter().rev().map(|entry| self.version(entry.id));
        newest_first
            .take_while(move |it| it.deleted().is_none_or(|stamp| stamp.commit() >= by.commit()))
            .filter(move |it| it.deleted().is_some_and(|stamp| stamp.xid == by.xid))
    }

    /// The version that the UPDATE of this one wrote.
    pub(crate) fn successor(&self, version: &Version) -> Option<&Version> {
        let deleted = version.deleted()?;
        let (earlier, later) = self.same_row(version)?;
        later.iter().chain(earlier).map(|entry| self.version(entry.id)).find(|next| {
            (next.inserted.xid, next.inserted.record()) == (deleted.xid, deleted.record())
        })
    }

    /// The version that the UPDATE which wrote this one replaced.
    pub(crate) fn predecessor(&self, version: &Version) -> Option<&Version> {
        let inserted = (version.inserted.xid, version.inserted.record());
        let (earlier, later) = self.same_row(version)?;
        let mut nearest_first = earlier.iter().rev().chain(later).map(|it| self.version(it.id));
        nearest_first.find(|old| old.deleted().is_some_and(|by| (by.xid, by.record()) == inserted))
    }

    /// The versions of its row that are older than it, and the others.
    fn same_row(&self, version: &Version) -> Option<(&[KeyedVersion], &[KeyedVersion])> {
        let key = version.row()?.key();
        let owned = self.lookup.owned_by(version.file.database, key.catalog, key.owner);
        let later = &owned[owned.partition_point(|entry| entry.member < key.member)..];
        let row = &later[..later.partition_point(|entry| entry.member == key.member)];
        let age = lookup::age(version);
        Some(row.split_at(row.partition_point(|entry| lookup::age(self.version(entry.id)) < age)))
    }

    /// The versions that point to the TOASTed value with this `chunk_id`.
    pub(crate) fn toast_owners(&self, database: Oid, value: Oid) -> impl Iterator<Item = &Version> {
        self.lookup.pointing_to(database, value).map(|id| self.version(id))
    }

    /// Every version of every row of one catalog, in all databases.
    pub(crate) fn every<T: RowType>(&self) -> impl Iterator<Item = (&Version, &T)> {
        let catalogs = self.lookup.catalogs().filter(|&(catalog, _)| catalog == T::CATALOG);
        catalogs.flat_map(|(_, entries)| self.with_rows(entries))
    }

    /// The same, in one database.
    pub(crate) fn every_in<T: RowType>(
        &self,
        database: Oid,
    ) -> impl Iterator<Item = (&Version, &T)> {
        self.with_rows(self.lookup.all_in(database, T::CATALOG))
    }

    fn with_rows<'a, T: RowType>(
        &'a self,
        entries: &'a [KeyedVersion],
    ) -> impl Iterator<Item = (&'a Version, &'a T)> {
        let versions = entries.iter().map(|entry| self.version(entry.id));
        versions.filter_map(|version| Some((version, T::of(version.row()?)?)))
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
        self.visible(self.history.lookup.owned_by(self.database, T::CATALOG, owner))
    }

    pub(crate) fn all<T: RowType>(self) -> impl Iterator<Item = &'a T> + use<'a, T> {
        self.visible(self.history.lookup.all_in(self.database, T::CATALOG))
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
        let relations = named.filter_map(|id| Class::of(self.history.version(id).row()?));
        // A number may be in use in several tablespaces; one that is named beats the default.
        relations
            .filter_map(|once| self.get::<Class>(once.oid))
            .filter(|class| class.file_number() == file.number)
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
        sorted: &'a [KeyedVersion],
    ) -> impl Iterator<Item = &'a T> + use<'a, T> {
        lookup::rows(sorted).filter_map(move |row| T::of(self.current(row)?.row()?))
    }

    /// Which of one row's versions it sees.
    fn current(self, row: &[KeyedVersion]) -> Option<&'a Version> {
        let version = |entry: &KeyedVersion| self.history.version(entry.id);
        if let [only] = row {
            return Some(version(only)).filter(|only| self.sees(only));
        }
        let from = |entry: &KeyedVersion| version(entry).known_from();
        let committed = &row[..row.partition_point(|entry| from(entry) <= self.lsn)];
        let own = self.writer.map_or(&[][..], |(_, commit)| {
            let is_written = |it: &KeyedVersion| {
                (from(it), version(it).inserted.record()) < (commit, Some(self.lsn))
            };
            &row[row.partition_point(|entry| from(entry) < commit)..row.partition_point(is_written)]
        });
        // Only the last commit's versions can be current; at a commit's own LSN, the one before.
        let mut starts = committed.iter().rev().map(from);
        let last = starts.find(|&start| start < self.lsn).unwrap_or(CommitPoint::BeforeRange);
        let recent = committed.iter().rev().take_while(|entry| from(entry) >= last);
        own.iter().rev().chain(recent).map(version).find(|version| self.sees(version))
    }
}
