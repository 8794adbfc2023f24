//! Resolving the tables, publications and database that the user chose against the history.

use std::collections::BTreeSet;

use super::choice::{Choice, DatabaseName, ObjectName};
use super::history::History;
use super::row::{
    Class, Database, Inherits, Publication, PublishedSchema, PublishedTable, RowType,
};
use super::version::Version;
use super::view::Moment;
use super::{Error, Suggestions};
use crate::pg::{Lsn, Oid};

/// Far deeper than any real partition tree, and an end to the loops that damaged rows may form.
pub(crate) const MAX_PARTITION_DEPTH: usize = 64;

/// Whether a relation is among the chosen ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    No,
    /// The WAL does not show enough of it, or of the chosen ones, to tell.
    Unknown,
    /// As a partition of a chosen table.
    ThroughParent,
    Itself,
}

/// Objects are named by database and OID.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    is_everything: bool,
    /// `None` for all of them.
    databases: Option<BTreeSet<Oid>>,
    tables: BTreeSet<(Oid, Oid)>,
    schemas: BTreeSet<(Oid, Oid)>,
    whole_databases: BTreeSet<Oid>,
    publications: BTreeSet<(Oid, Oid)>,
    /// OIDs that were given, which need no catalog row.
    oids: BTreeSet<Oid>,
    /// Chosen names that an incomplete history does not have.
    unresolved: Vec<String>,
    /// Table names whose schema is not known where a relation bears them.
    namesakes: BTreeSet<(Oid, Oid)>,
    is_database_unresolved: bool,
    /// Whether a publication may have members that the history does not show.
    has_unseen_members: bool,
    may_have_partitions: bool,
}

impl Selection {
    /// A name covers every relation that bore it from `since` on.
    pub(crate) fn resolve(choice: &Choice, history: &History, since: Lsn) -> Result<Self, Error> {
        let mut resolver = Resolver { history, since, selection: Self::default() };
        resolver.selection.is_everything = choice.has_all_tables();
        choice.database.iter().try_for_each(|name| resolver.database(name))?;
        choice.tables.iter().try_for_each(|name| resolver.table(name))?;
        choice.publications.iter().try_for_each(|name| resolver.publication(name))?;
        let mut selection = resolver.selection;
        if selection.databases.is_none() && !selection.is_everything && history.is_complete() {
            selection.databases = Some(selection.holding_databases());
        }
        Ok(selection)
    }

    pub(crate) fn is_everything(&self) -> bool {
        self.is_everything
    }

    pub(crate) fn has_database(&self, database: Oid) -> bool {
        self.databases.as_ref().is_none_or(|databases| databases.contains(&database))
    }

    /// Whether `--database` named one that the history does not have, so that any may be meant.
    pub(crate) fn is_database_unresolved(&self) -> bool {
        self.is_database_unresolved
    }

    /// The databases that were named, or else that are known to hold a chosen object.
    pub(crate) fn holding_databases(&self) -> BTreeSet<Oid> {
        let holding =
            || self.tables.iter().chain(&self.publications).map(|&(database, _)| database);
        self.databases.clone().unwrap_or_else(|| holding().collect())
    }

    /// The tables that were named or that a chosen publication lists.
    pub(crate) fn tables(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.tables.iter().copied()
    }

    pub(crate) fn publications(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.publications.iter().copied()
    }

    /// What was chosen and not found, such as `table public.orders`. Empty if the history is complete.
    pub(crate) fn unresolved(&self) -> &[String] {
        &self.unresolved
    }

    /// A partition counts while it is attached.
    pub(crate) fn covers(
        &self,
        history: &History,
        database: Oid,
        relation: Oid,
        moment: Moment,
    ) -> Coverage {
        if !self.has_database(database) {
            return Coverage::No;
        }
        let mut coverage = self.covers_itself(history, database, relation, moment.lsn);
        // Seen from outside too, since DROP removes the link to the parent before the table.
        for view in [moment, Moment::at(moment.lsn)].map(|moment| history.view(database, moment)) {
            let mut child = relation;
            for _ in 0..MAX_PARTITION_DEPTH {
                let class = view
                    .get::<Class>(child)
                    .or_else(|| history.nearest(database, child, moment.lsn));
                if coverage == Coverage::Itself || class.is_some_and(|class| !class.is_partition) {
                    break;
                }
                let Some(link) = view.owned_by::<Inherits>(child).next() else {
                    if self.may_have_partitions && !history.is_complete() {
                        coverage = coverage.max(Coverage::Unknown);
                    }
                    break;
                };
                child = link.parent;
                let parent = self.covers_itself(history, database, child, moment.lsn);
                coverage = coverage.max(parent.min(Coverage::ThroughParent));
            }
        }
        if self.is_database_unresolved { coverage.min(Coverage::Unknown) } else { coverage }
    }

    fn covers_itself(&self, history: &History, database: Oid, relation: Oid, lsn: Lsn) -> Coverage {
        if self.is_everything
            || self.whole_databases.contains(&database)
            || self.tables.contains(&(database, relation))
            || self.oids.contains(&relation)
        {
            return Coverage::Itself;
        }
        let mut versions = history.versions_of(database, Class::CATALOG, relation);
        let in_schema = |class: &Class| self.schemas.contains(&(database, class.namespace));
        if !self.schemas.is_empty()
            && versions.any(|v| v.row().and_then(Class::of).is_some_and(in_schema))
        {
            return Coverage::Itself;
        }
        let is_nameless = history.nearest::<Class>(database, relation, lsn).is_none();
        let has_names = self.tables.iter().any(|(_, oid)| !self.oids.contains(oid))
            || !self.unresolved.is_empty();
        if (is_nameless && has_names)
            || self.has_unseen_members
            || self.namesakes.contains(&(database, relation))
        {
            Coverage::Unknown
        } else {
            Coverage::No
        }
    }
}

struct Resolver<'a> {
    history: &'a History,
    since: Lsn,
    selection: Selection,
}

impl<'a> Resolver<'a> {
    /// The versions that exist at some time from `since` on, in the databases chosen so far.
    fn current<T: RowType>(&self) -> Vec<(&'a Version, &'a T)> {
        let is_current = |version: &Version| {
            let database = version.file.database;
            version.life().ended.commit >= self.since
                && (!database.is_valid() || self.selection.has_database(database))
        };
        self.history.every::<T>().filter(|(version, _)| is_current(version)).collect()
    }

    /// With a complete history a name that is not there is a mistake; otherwise it may be unseen.
    fn missing(
        &mut self,
        kind: &'static str,
        name: String,
        known: Vec<String>,
    ) -> Result<(), Error> {
        if self.history.is_complete() {
            return Err(Error::NotFound {
                kind,
                suggestions: Suggestions::near(&name, known),
                name,
            });
        }
        self.selection.unresolved.push(format!("{kind} {name}"));
        Ok(())
    }

    fn database(&mut self, wanted: &DatabaseName) -> Result<(), Error> {
        let rows = self.current::<Database>();
        let matching = rows.iter().filter(|(_, row)| match wanted {
            DatabaseName::Oid(oid) => row.oid == *oid,
            DatabaseName::Name(name) => row.name == **name,
        });
        let mut found: BTreeSet<Oid> = matching.map(|(_, row)| row.oid).collect();
        if let (DatabaseName::Oid(oid), false) = (wanted, self.history.is_complete()) {
            found.insert(*oid);
        }
        if found.is_empty() {
            self.selection.is_database_unresolved = true;
            let known = rows.iter().map(|(_, row)| row.name.text().into_owned()).collect();
            return self.missing("database", wanted.to_string(), known);
        }
        self.selection.databases = Some(found);
        Ok(())
    }

    fn table(&mut self, wanted: &ObjectName) -> Result<(), Error> {
        let mut tables = self.current::<Class>();
        tables.retain(|(_, class)| class.is_table() && !class.rewrites.is_valid());
        let mut is_found = false;
        for &(version, class) in &tables {
            let table = (version.file.database, class.oid);
            let is_match = match wanted {
                ObjectName::Oid(oid) => Some(class.oid == *oid),
                ObjectName::Name { name, .. }
                    if !self.history.reads_as(table.0, &class.name, name) =>
                {
                    Some(false)
                }
                ObjectName::Name { schema, .. } => self.is_named(table.0, class.namespace, schema),
            };
            match is_match {
                Some(true) => {
                    is_found = true;
                    self.selection.tables.insert(table);
                    self.selection.may_have_partitions |= class.is_partitioned();
                }
                Some(false) => {}
                None => drop(self.selection.namesakes.insert(table)),
            }
        }
        self.selection.may_have_partitions |= !is_found;
        if let (ObjectName::Oid(oid), false) = (wanted, self.history.is_complete()) {
            self.selection.oids.insert(*oid);
        } else if !is_found {
            let users = tables.iter().filter(|(_, class)| !class.oid.is_builtin());
            let names = users.map(|(v, class)| {
                self.history.name_of(v.file.database, class, self.since).to_string()
            });
            self.missing("table", wanted.to_string(), names.collect())?;
        }
        Ok(())
    }

    /// Whether a schema bore this name, if any of its names is known.
    fn is_named(&self, database: Oid, schema: Oid, wanted: &str) -> Option<bool> {
        let versions =
            self.history.versions_of(database, super::schema::Catalog::Namespace, schema);
        let mut current = versions.filter(|version| version.life().ended.commit >= self.since);
        let bears = |version: &Version| {
            version
                .row()
                .and_then(super::row::Namespace::of)
                .is_some_and(|row| self.history.reads_as(database, &row.name, wanted))
        };
        if current.any(bears) {
            return Some(true);
        }
        self.history
            .schema_name(database, schema, self.since)
            .map(|name| self.history.reads_as(database, &name, wanted))
    }

    fn publication(&mut self, wanted: &str) -> Result<(), Error> {
        let rows = self.current::<Publication>();
        let mut found = BTreeSet::new();
        for (version, row) in rows
            .iter()
            .filter(|(version, row)| {
                self.history.reads_as(version.file.database, &row.name, wanted)
            })
            .collect::<Vec<_>>()
        {
            found.insert((version.file.database, row.oid));
            if row.all_tables {
                self.selection.whole_databases.insert(version.file.database);
            }
        }
        self.selection.has_unseen_members |= !self.history.is_complete();
        self.selection.may_have_partitions = true;
        if found.is_empty() {
            let known = rows.iter().map(|(_, row)| row.name.text().into_owned()).collect();
            return self.missing("publication", wanted.to_owned(), known);
        }
        for (version, row) in self.current::<PublishedTable>() {
            if found.contains(&(version.file.database, row.publication)) {
                self.selection.tables.insert((version.file.database, row.relation));
            }
        }
        for (version, row) in self.current::<PublishedSchema>() {
            if found.contains(&(version.file.database, row.publication)) {
                self.selection.schemas.insert((version.file.database, row.namespace));
            }
        }
        self.selection.publications.append(&mut found);
        Ok(())
    }
}
