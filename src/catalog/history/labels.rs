//! Names for reports.

use super::index::History;
use super::view::Moment;
use crate::catalog::mvcc::Version;
use crate::catalog::rows::{Class, Database, Name, Namespace, RelationName, RowType};
use crate::pg::{Encoding, FileNode, Lsn, Oid};

pub(crate) const PUBLIC_SCHEMA: Oid = Oid(2200);
pub(crate) const CATALOG_SCHEMA: Oid = Oid(11);
const TOAST_SCHEMA: Oid = Oid(99);

/// Labels for reports. Unlike a [`super::View`], these fall back on the nearest version known.
impl History {
    pub(crate) fn nearest<T: RowType>(&self, database: Oid, oid: Oid, lsn: Lsn) -> Option<&T> {
        self.view(database, Moment::at(lsn)).get(oid).or_else(|| {
            let versions = self.versions_of(database, T::CATALOG, oid);
            let is_past = |version: &&Version| version.inserted.commit() <= lsn;
            // A row that a transaction makes and changes many times has no past to walk through.
            let has_past = versions.clone().next().as_ref().is_some_and(is_past);
            let past = versions.clone().rev().take_while(|_| has_past).find(is_past);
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
            classes.max_by_key(|class| !class.relrewrite.is_valid())
        })?;
        let rewritten = class.relrewrite.is_valid().then_some(class.relrewrite);
        rewritten.and_then(|oid| self.nearest(file.database, oid, lsn)).or(Some(class))
    }
}
