//! Looking up the names that the user chose in the catalog history.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::choice::{Choice, ChosenTable, DatabaseName, OtherReading, TableName};
use super::selection::{Coverage, Selection};
use crate::catalog::error::{Error, Suggestions};
use crate::catalog::history::{History, Moment};
use crate::catalog::mvcc::Version;
use crate::catalog::rows::{
    Catalog, Class, Database, Namespace, Publication, PublishedSchema, PublishedTable, RowType,
    SYSTEM_CATALOGS,
};
use crate::pg::{Lsn, Oid};

impl Selection {
    /// A name covers every relation that bore it from `since` on.
    pub(crate) fn resolve(choice: &Choice, history: &History, since: Lsn) -> Result<Self, Error> {
        let mut resolver =
            NameResolver { history, since, selection: Self::default(), schemas: BTreeSet::new() };
        resolver.selection.is_everything = choice.has_all_tables();
        resolver.selection.excluded.clone_from(&choice.excluded);
        choice.database.iter().try_for_each(|name| resolver.database(name))?;
        let tables =
            if choice.tables.is_empty() { TableIndex::default() } else { resolver.tables() };
        choice.tables.iter().try_for_each(|table| resolver.table(table, &tables))?;
        choice.publications.iter().try_for_each(|name| resolver.publication(name))?;
        let selection = &mut resolver.selection;
        if !resolver.schemas.is_empty() {
            let classes = history.every::<Class>().map(|(at, class)| (at.file.database, class));
            let members = classes
                .filter(|(database, it)| resolver.schemas.contains(&(*database, it.namespace)));
            selection.in_schemas.extend(members.map(|(database, class)| (database, class.oid)));
        }
        if selection.databases.is_none() && !selection.is_everything && history.is_complete() {
            selection.databases = Some(selection.holding_databases());
        }
        choice.other_readings.iter().try_for_each(|other| resolver.rule_out(other, &tables))?;
        Ok(resolver.selection)
    }
}

/// The OID that a name stands for with no catalog row to say so.
fn fixed_oid(name: &TableName) -> Option<Oid> {
    match name {
        TableName::Oid(oid) => Some(*oid),
        TableName::Name { schema, name } => (SYSTEM_CATALOGS.iter())
            .find(|system| schema == "pg_catalog" && system.name == name)
            .map(|system| system.oid),
    }
}

/// Each version of each table's pg_class row, with its database.
#[derive(Default)]
struct TableIndex<'a> {
    by_name: FxHashMap<String, Vec<(Oid, &'a Class)>>,
    by_oid: FxHashMap<Oid, Vec<(Oid, &'a Class)>>,
}

impl<'a> TableIndex<'a> {
    fn named(&self, name: &str) -> &[(Oid, &'a Class)] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }
}

struct NameResolver<'a> {
    history: &'a History,
    since: Lsn,
    selection: Selection,
    /// Those that a chosen publication has, by database.
    schemas: BTreeSet<(Oid, Oid)>,
}

impl<'a> NameResolver<'a> {
    /// The versions that exist at some time from `since` on, in the databases chosen so far.
    fn current<T: RowType>(&self) -> Vec<(&'a Version, &'a T)> {
        let is_current = |version: &Version| {
            let database = version.file.database;
            version.lasts_until(self.since)
                && (!database.is_valid() || self.selection.has_database(database))
        };
        self.history.every::<T>().filter(|(version, _)| is_current(version)).collect()
    }

    /// With a complete history a name that is not there is a mistake; otherwise it may be unseen.
    fn missing(
        &mut self,
        kind: &'static str,
        name: String,
        known: impl FnOnce(&Self) -> Vec<String>,
    ) -> Result<(), Error> {
        if self.history.is_complete() {
            return Err(Error::NotFound {
                kind,
                suggestions: Suggestions::near(&name, known(self)),
                name,
            });
        }
        self.selection.unresolved.push(format!("{kind} {name}"));
        Ok(())
    }

    fn database(&mut self, wanted: &DatabaseName) -> Result<(), Error> {
        let rows = self.current::<Database>();
        let matching = rows.iter().filter(|(_, row)| wanted.is_of(row));
        let mut found: BTreeSet<Oid> = matching.map(|(_, row)| row.oid).collect();
        if let (DatabaseName::Oid(oid), false) = (wanted, self.history.is_complete()) {
            found.insert(*oid);
        }
        if found.is_empty() {
            self.selection.is_database_unresolved = true;
            let known =
                |_: &Self| rows.iter().map(|(_, row)| row.name.text().into_owned()).collect();
            return self.missing("database", wanted.to_string(), known);
        }
        self.selection.databases = Some(found);
        Ok(())
    }

    /// A name is listed as its bytes read in UTF-8, and as its database's encoding reads them.
    fn tables(&self) -> TableIndex<'a> {
        let mut tables = TableIndex::default();
        for (version, class) in self.current::<Class>() {
            if !class.is_table() || class.relrewrite.is_valid() {
                continue;
            }
            let (database, bytes) = (version.file.database, class.name.bytes());
            tables.by_oid.entry(class.oid).or_default().push((database, class));
            let converted = || self.history.encoding(database, self.history.start()).decode(bytes);
            let converted = if bytes.is_ascii() { None } else { converted() };
            for name in str::from_utf8(bytes).into_iter().chain(converted.as_deref()) {
                tables.by_name.entry(name.to_owned()).or_default().push((database, class));
            }
        }
        tables
    }

    fn table(&mut self, wanted: &ChosenTable, tables: &TableIndex<'a>) -> Result<(), Error> {
        let (candidates, schema) = match &wanted.name {
            TableName::Oid(oid) => (tables.by_oid.get(oid).map_or(&[][..], Vec::as_slice), None),
            TableName::Name { schema, name } => (tables.named(name), Some(schema)),
        };
        let mut is_found = false;
        for &(database, class) in candidates {
            let table = (database, class.oid);
            match schema.map_or(Some(true), |name| self.is_named(database, class.namespace, name)) {
                Some(true) => {
                    is_found = true;
                    self.selection.tables.insert(table);
                    self.selection.parents.extend((!wanted.is_only).then_some(table));
                }
                Some(false) => continue,
                None => drop(self.selection.in_unnamed_schemas.insert(table)),
            }
            self.selection.may_have_partitions |= class.is_partitioned();
            self.selection.may_have_children |=
                class.may_have_children && !class.is_partitioned() && !wanted.is_only;
        }
        self.selection.may_have_partitions |= !is_found;
        self.selection.may_have_children |= !is_found && !wanted.is_only;
        if let (Some(oid), false) = (fixed_oid(&wanted.name), self.history.is_complete()) {
            self.selection.oids.insert(oid);
            self.selection.parent_oids.extend((!wanted.is_only).then_some(oid));
        } else if !is_found {
            self.missing("table", wanted.name.to_string(), |resolver| {
                let users = tables.by_oid.values().flatten().filter(|it| !it.1.oid.is_builtin());
                users.map(|&(database, class)| resolver.name_of(database, class)).collect()
            })?;
        }
        Ok(())
    }

    fn name_of(&self, database: Oid, class: &Class) -> String {
        self.history.name_of(database, class, self.since).to_string()
    }

    /// Refuses a line of a tables file that may also mean a table that is not chosen.
    fn rule_out(&self, other: &OtherReading, tables: &TableIndex<'a>) -> Result<(), Error> {
        let is_left_out = |&&(database, class): &&(Oid, &Class)| {
            let is_in_schema = |name: &String| self.is_named(database, class.namespace, name);
            let coverage =
                self.selection.covers(self.history, database, class.oid, Moment::at(self.since));
            !class.oid.is_builtin()
                && self.selection.has_database(database)
                && other.schema.as_ref().and_then(is_in_schema) != Some(false)
                && coverage <= Coverage::Unknown
        };
        match tables.named(&other.name).iter().find(is_left_out) {
            Some(&(database, class)) => Err(Error::AmbiguousLine {
                line: other.line,
                read_as: other.read_as.clone(),
                other: self.name_of(database, class),
            }),
            None => Ok(()),
        }
    }

    /// Whether a schema bore this name, if any of its names is known.
    fn is_named(&self, database: Oid, schema: Oid, wanted: &str) -> Option<bool> {
        let versions = self.history.versions_of(database, Catalog::Namespace, schema);
        let mut current = versions.filter(|version| version.lasts_until(self.since));
        let bears = |version: &Version| {
            version
                .row()
                .and_then(Namespace::of)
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
        for (version, row) in &rows {
            if !self.history.reads_as(version.file.database, &row.name, wanted) {
                continue;
            }
            found.insert((version.file.database, row.oid));
            if row.all_tables {
                self.selection.whole_databases.insert(version.file.database);
            }
        }
        self.selection.has_unseen_members |= !self.history.is_complete();
        self.selection.may_have_partitions = true;
        if found.is_empty() {
            let known =
                |_: &Self| rows.iter().map(|(_, row)| row.name.text().into_owned()).collect();
            return self.missing("publication", wanted.to_owned(), known);
        }
        for (version, row) in self.current::<PublishedTable>() {
            if found.contains(&(version.file.database, row.publication)) {
                self.selection.tables.insert((version.file.database, row.relation));
            }
        }
        for (version, row) in self.current::<PublishedSchema>() {
            if found.contains(&(version.file.database, row.publication)) {
                self.schemas.insert((version.file.database, row.namespace));
            }
        }
        self.selection.publications.append(&mut found);
        Ok(())
    }
}
