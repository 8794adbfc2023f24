//! The catalog as one record saw it: what PostgreSQL's historic snapshot would show.

use std::fmt;

use super::history::History;
use super::lookup;
use super::replay::Fate;
use super::row::{Attribute, Class, Database, Name, Namespace, RowType};
use super::schema::Catalog;
use super::version::{Version, VersionId};
use crate::pg::{Encoding, FileNode, Lsn, Oid, Xid};

pub(crate) const PUBLIC_SCHEMA: Oid = Oid(2200);
pub(crate) const CATALOG_SCHEMA: Oid = Oid(11);
const TOAST_SCHEMA: Oid = Oid(99);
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
    writer: Option<(Xid, Lsn)>,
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

    fn writer(&self, xid: Xid) -> Option<(Xid, Lsn)> {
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
        let is_needed = |version: &&Version| version.row().is_some() || version.is_unknown();
        self.versions
            .iter()
            .filter(|version| version.is_touched() && !version.life().is_replaced)
            .filter(is_needed)
    }

    fn owned_by(&self, database: Oid, catalog: Catalog, owner: Oid) -> &[VersionId] {
        let owner = u64::from(owner.0);
        self.lookup.owned_by(&self.versions, database, catalog, owner..owner + 1)
    }
}

impl<'a> View<'a> {
    /// The row with this OID. For [`super::row::Range`] that is the range type's.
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
            let from = |id: &VersionId| {
                let version = self.history.version(*id);
                version.born.commit.max(version.life().watched.start)
            };
            let committed = &row[..row.partition_point(|id| from(id) <= self.lsn)];
            let own = self.writer.map_or(&[][..], |(_, commit)| {
                &row[row.partition_point(|id| from(id) < commit)
                    ..row.partition_point(|id| from(id) <= commit)]
            });
            // Only the last commit's versions can be current; at a commit's own LSN, the one before.
            let starts = committed.iter().rev().map(from);
            let last = starts.clone().find(|&start| start < self.lsn).unwrap_or(Lsn::MIN);
            let recent = committed.iter().rev().take_while(|id| from(id) >= last);
            let mut candidates = own.iter().rev().chain(recent).map(|&id| self.history.version(id));
            T::of(candidates.find(|version| self.sees(version))?.row()?)
        })
    }
}

/// A relation's name, as far as it is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RelationName {
    pub(crate) schema: Option<Name>,
    pub(crate) name: Name,
}

/// Prints as SQL writes it, with `?` for a schema that is not known.
impl fmt::Display for RelationName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schema {
            Some(schema) => write!(f, "{schema}.{}", self.name),
            None => write!(f, "?.{}", self.name),
        }
    }
}

/// Labels for reports. Unlike a [`View`], these fall back on the nearest version known.
impl History {
    pub(crate) fn nearest<T: RowType>(&self, database: Oid, oid: Oid, lsn: Lsn) -> Option<&T> {
        self.view(database, Moment::at(lsn)).get(oid).or_else(|| {
            let versions = self.versions_of(database, T::CATALOG, oid);
            let past = versions.clone().rev().find(|version| version.born.commit <= lsn);
            T::of(past.or(versions.clone().next_back())?.row()?)
        })
    }

    pub(crate) fn database_name(&self, database: Oid, lsn: Lsn) -> Option<&Name> {
        self.nearest::<Database>(Oid::INVALID, database, lsn).map(|row| &row.name)
    }

    /// A database's encoding, which never changes.
    pub(crate) fn encoding(&self, database: Oid, lsn: Lsn) -> Encoding {
        let row = self.nearest::<Database>(Oid::INVALID, database, lsn);
        row.map_or(Encoding::Other, |row| Encoding::from_code(row.encoding))
    }

    /// Whether a name in its database's encoding is the one that the user typed in UTF-8.
    pub(crate) fn reads_as(&self, database: Oid, name: &Name, wanted: &str) -> bool {
        let converted = || self.encoding(database, self.start()).decode(name.bytes());
        *name == *wanted || (!wanted.is_ascii() && converted().is_some_and(|name| name == wanted))
    }

    pub(crate) fn schema_name(&self, database: Oid, schema: Oid, lsn: Lsn) -> Option<Name> {
        let known = self.nearest::<Namespace>(database, schema, lsn).map(|row| row.name.clone());
        known.or_else(|| {
            let initial: &[u8] = match schema {
                PUBLIC_SCHEMA => b"public",
                CATALOG_SCHEMA => b"pg_catalog",
                TOAST_SCHEMA => b"pg_toast",
                _ => return None,
            };
            Some(Name::new(initial))
        })
    }

    pub(crate) fn name_of(&self, database: Oid, class: &Class, lsn: Lsn) -> RelationName {
        let schema = self.schema_name(database, class.namespace, lsn);
        RelationName { schema, name: class.name.clone() }
    }

    pub(crate) fn relation_name(&self, database: Oid, oid: Oid, lsn: Lsn) -> Option<RelationName> {
        Some(self.name_of(database, self.nearest(database, oid, lsn)?, lsn))
    }

    /// The relation that `file` belongs to. For the new copy of a rewrite, that is the table itself.
    pub(crate) fn owner_of_file(&self, file: FileNode, lsn: Lsn) -> Option<&Class> {
        let class = self.view(file.database, Moment::at(lsn)).relation_in(file).or_else(|| {
            let named = self.lookup.in_file(file.database, file.number);
            let classes = named.filter_map(|id| Class::of(self.version(id).row()?));
            classes.max_by_key(|class| !class.rewrites.is_valid())
        })?;
        let rewritten = class.rewrites.is_valid().then_some(class.rewrites);
        rewritten.and_then(|oid| self.nearest(file.database, oid, lsn)).or(Some(class))
    }
}
