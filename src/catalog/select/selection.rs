//! The chosen tables, publications and database, and whether a relation is among them.

use std::collections::BTreeSet;

use super::pattern::TablePattern;
use crate::catalog::history::{History, Moment, ObjectChange, Operation, OperationKind, View};
use crate::catalog::rows::{Class, Inherits, SystemCatalog};
use crate::pg::{Lsn, Oid};

/// Far deeper than any real partition tree, and an end to the loops that damaged rows may form.
pub(crate) const MAX_PARTITION_DEPTH: usize = 64;

/// Whether a relation is among the chosen ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    No,
    /// The WAL does not show enough of it, or of the chosen ones, to tell.
    Unknown,
    /// As a partition or an inheritance child of a chosen table.
    ThroughParent,
    Itself,
}

/// Objects are named by database and OID.
#[derive(Debug, Default)]
pub(crate) struct Selection {
    pub(super) is_everything: bool,
    /// `None` for all of them.
    pub(super) databases: Option<BTreeSet<Oid>>,
    pub(super) tables: BTreeSet<(Oid, Oid)>,
    /// The relations that have ever been in a published schema.
    pub(super) in_schemas: BTreeSet<(Oid, Oid)>,
    pub(super) whole_databases: BTreeSet<Oid>,
    pub(super) publications: BTreeSet<(Oid, Oid)>,
    /// OIDs that were given, which need no catalog row.
    pub(super) oids: BTreeSet<Oid>,
    /// Chosen names that an incomplete history does not have.
    pub(super) unresolved: Vec<String>,
    /// Tables that bear a chosen name, in a schema whose name is not known.
    pub(super) in_unnamed_schemas: BTreeSet<(Oid, Oid)>,
    pub(super) is_database_unresolved: bool,
    /// Whether a publication may have members that the history does not show.
    pub(super) has_unseen_members: bool,
    pub(super) may_have_partitions: bool,
    /// The tables that were named without `ONLY`.
    pub(super) parents: BTreeSet<(Oid, Oid)>,
    /// The same, for OIDs that were given.
    pub(super) parent_oids: BTreeSet<Oid>,
    pub(super) may_have_children: bool,
    pub(super) excluded: Vec<TablePattern>,
}

impl Selection {
    /// Whether no table was named. Some may still be excluded.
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

    pub(crate) fn has_publication(&self, database: Oid, publication: Oid) -> bool {
        self.publications.contains(&(database, publication))
    }

    /// What was chosen and not found, such as `table public.orders`. Empty if the history is complete.
    pub(crate) fn unresolved(&self) -> &[String] {
        &self.unresolved
    }

    /// Whether the operation is on a chosen table, or drops the database that holds one.
    pub(crate) fn covers_operation(&self, history: &History, operation: &Operation) -> Coverage {
        let &Operation { kind, database, relation, lsn, xid, .. } = operation;
        let is_every_table = self.is_everything && !self.is_database_unresolved;
        match (relation, kind) {
            _ if !self.has_database(database) => Coverage::No,
            (Some(relation), _) => {
                let coverage = self.covers(history, database, relation, Moment { lsn, xid });
                // Without its pg_class row, what was altered may as well be an index or a view.
                let is_table = operation.name.is_some() || kind == OperationKind::Truncate;
                if is_table { coverage } else { coverage.min(Coverage::Unknown) }
            }
            (None, OperationKind::DropDatabase)
                if is_every_table || self.holding_databases().contains(&database) =>
            {
                Coverage::Itself
            }
            (None, _) => Coverage::Unknown,
        }
    }

    /// Whether the change is to a chosen table or publication, or to what belongs to one.
    pub(crate) fn covers_change(&self, history: &History, change: &ObjectChange) -> Coverage {
        let &ObjectChange { database, relation, publication, lsn, xid, .. } = change;
        let moment = Moment { lsn, xid };
        let is_chosen = |publication| self.publications.contains(&(database, publication));
        match relation {
            Some(relation) if self.excludes(history, database, relation, moment) => Coverage::No,
            _ if publication.is_some_and(is_chosen) => Coverage::Itself,
            Some(relation) => self.covers(history, database, relation, moment),
            None if !self.is_everything || !self.has_database(database) => Coverage::No,
            None if self.is_database_unresolved => Coverage::Unknown,
            None => Coverage::Itself,
        }
    }

    pub(crate) fn has_exclusions(&self) -> bool {
        !self.excluded.is_empty()
    }

    /// Whether the relation, or a table that it is a partition or a child of, is known to be
    /// excluded. Only the name of that moment counts, so a pattern for scratch tables does not hide
    /// what happens to one after it has been renamed into use.
    pub(crate) fn excludes(
        &self,
        history: &History,
        database: Oid,
        relation: Oid,
        moment: Moment,
    ) -> bool {
        if self.excluded.is_empty() {
            return false;
        }
        let views = [moment, Moment::at(moment.lsn)].map(|moment| history.view(database, moment));
        // With each table, whether the way up to it led through plain inheritance.
        let (mut pending, mut seen) = (vec![(relation, false)], BTreeSet::new());
        while let Some((table, is_inherited)) = pending.pop() {
            let class =
                views[0].get(table).or_else(|| history.nearest(database, table, moment.lsn));
            let mut patterns = self.excluded.iter().filter(|it| !(it.is_only && is_inherited));
            if patterns.any(|it| it.matches(history, (database, table), class, moment.lsn)) {
                return true;
            }
            let is_inherited = is_inherited || !class.is_some_and(|class| class.is_partition);
            let links = views.iter().flat_map(|view| view.owned_by::<Inherits>(table));
            let parents = links.map(|link| link.parent).filter(|&parent| seen.insert(parent));
            pending.extend(parents.map(|parent| (parent, is_inherited)));
        }
        false
    }

    /// A partition or an inheritance child counts while it is attached.
    pub(crate) fn covers(
        &self,
        history: &History,
        database: Oid,
        relation: Oid,
        moment: Moment,
    ) -> Coverage {
        if !self.has_database(database) || self.excludes(history, database, relation, moment) {
            return Coverage::No;
        }
        let mut coverage = self.covers_itself(history, database, relation, moment.lsn);
        // Seen from outside too, since DROP removes the link to the parent before the table.
        for view in [moment, Moment::at(moment.lsn)].map(|moment| history.view(database, moment)) {
            if coverage < Coverage::ThroughParent && self.may_have_children {
                coverage = coverage.max(self.covers_child(history, view, database, relation));
            }
            let mut child = relation;
            for _ in 0..MAX_PARTITION_DEPTH {
                let class = view
                    .get::<Class>(child)
                    .or_else(|| history.nearest(database, child, moment.lsn));
                let is_root = class.map_or(child.is_builtin(), |class| !class.is_partition);
                if coverage == Coverage::Itself || is_root {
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

    /// Whether the relation inherits from a chosen table, through any of its parents.
    fn covers_child(
        &self,
        history: &History,
        view: View<'_>,
        database: Oid,
        child: Oid,
    ) -> Coverage {
        if view.get::<Class>(child).is_some_and(|class| class.is_partition || !class.is_table()) {
            return Coverage::No;
        }
        let (mut pending, mut seen) = (vec![child], BTreeSet::new());
        while let Some(table) = pending.pop() {
            for &Inherits { parent, .. } in view.owned_by(table) {
                if self.parents.contains(&(database, parent)) || self.parent_oids.contains(&parent)
                {
                    return Coverage::ThroughParent;
                }
                pending.extend(seen.insert(parent).then_some(parent));
            }
        }
        if history.is_complete() || child.is_builtin() { Coverage::No } else { Coverage::Unknown }
    }

    fn covers_itself(&self, history: &History, database: Oid, relation: Oid, lsn: Lsn) -> Coverage {
        if self.is_everything
            || self.whole_databases.contains(&database)
            || self.tables.contains(&(database, relation))
            || self.oids.contains(&relation)
            || self.in_schemas.contains(&(database, relation))
        {
            return Coverage::Itself;
        }
        let is_nameless = history.nearest::<Class>(database, relation, lsn).is_none()
            && SystemCatalog::relation_name(relation).is_none();
        let has_names = self.tables.iter().any(|(_, oid)| !self.oids.contains(oid))
            || !self.unresolved.is_empty();
        if (is_nameless && has_names)
            || self.has_unseen_members
            || self.in_unnamed_schemas.contains(&(database, relation))
        {
            Coverage::Unknown
        } else {
            Coverage::No
        }
    }
}
