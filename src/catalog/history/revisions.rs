//! For how long what was learnt of a table at one moment stays true.
//!
//! Describing a table is slow, and most DDL is about another. So each commit that changes what a
//! view shows is either one relation's own, or may concern any. A row is of the second kind unless
//! [`RowScopes::of`] has a reason why not.

use std::collections::hash_map::Entry;

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::History;
use super::lookup;
use super::revision::{Revision, RevisionEnds};
use super::view::Moment;
use crate::catalog::mvcc::{Stamp, Version};
use crate::catalog::rows::{self, Attribute, Inherits, Name, Row, Type};
use crate::pg::{FileNode, Oid};

/// For each file, what was last learnt of its relation.
pub(crate) struct RevisionCache<T>(FxHashMap<FileNode, (Revision, T)>);

enum RowScope {
    Nothing,
    Relation(Oid),
    Any,
}

impl<T> Default for RevisionCache<T> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<T> RevisionCache<T> {
    #[inline]
    pub(crate) fn get_or_learn(
        &mut self,
        history: &History,
        file: FileNode,
        at: Moment,
        learn: impl FnOnce() -> (Revision, T),
    ) -> &(Revision, T) {
        match self.0.entry(file) {
            Entry::Occupied(known) if history.is_in_revision(at, &known.get().0) => known,
            other => other.insert_entry(learn()),
        }
        .into_mut()
    }
}

impl RevisionEnds {
    fn of(history: &History) -> Self {
        let (mut general, mut own) = (Vec::new(), FxHashSet::default());
        // The rows that are not known may tie any relation to any other.
        if !history.is_complete() || !history.breaks().is_empty() || history.epochs.is_empty() {
            return Self { general: history.epochs.clone(), own: Vec::new() };
        }
        let scopes = RowScopes::new(history);
        let mut note = |version: &Version, stamp: Option<Stamp>| {
            let Some(commit) = stamp.and_then(|stamp| stamp.commit().lsn()) else { return };
            let database = version.file.database;
            match version.row().map_or(RowScope::Any, |row| scopes.of(database, row)) {
                RowScope::Nothing => {}
                RowScope::Relation(oid) => _ = own.insert(((database, oid), commit)),
                RowScope::Any => general.push(commit),
            }
        };
        for row in history.lookup.catalogs().flat_map(|(_, entries)| lookup::rows(entries)) {
            let versions = || row.iter().map(|entry| Some(history.version(entry.id)));
            for (old, new) in [None].into_iter().chain(versions()).zip(versions().chain([None])) {
                if !old.zip(new).is_some_and(|(old, new)| is_no_revision(old, new)) {
                    old.inspect(|old| note(old, old.deleted()));
                    new.inspect(|new| note(new, Some(new.inserted)));
                }
            }
        }
        for unknown in history.versions.iter().filter(|version| version.is_unknown()) {
            note(unknown, Some(unknown.inserted));
            note(unknown, unknown.deleted());
        }
        general.sort_unstable();
        general.dedup();
        let mut own = Vec::from_iter(own);
        own.sort_unstable();
        Self { general, own }
    }
}

impl History {
    #[inline]
    pub(crate) fn is_in_revision(&self, at: Moment, revision: &Revision) -> bool {
        revision.includes(at.lsn, self.catalog_writer(at.xid))
    }

    pub(crate) fn revision(&self, file: FileNode, at: Moment) -> Revision {
        let (lsn, writer) = (at.lsn, self.catalog_writer(at.xid));
        let revision = Revision::unending(writer);
        match self.view(file.database, at).relation_in(file).filter(|_| writer.is_none()) {
            Some(class) => {
                let ends = self.revision_ends.get_or_init(|| RevisionEnds::of(self));
                let key = (file.database, class.oid);
                let later = &ends.own[ends.own.partition_point(|it| it.0 < key)..];
                let own = &later[..later.partition_point(|it| it.0 == key)];
                revision.around(lsn, &ends.general, |&it| it).around(lsn, own, |it| it.1)
            }
            None => {
                let edits = self.transaction_of(at.xid).map_or(&[][..], |xact| self.edits_of(xact));
                revision.around(lsn, &self.epochs, |&it| it).around(lsn, edits, |edit| edit.lsn)
            }
        }
    }
}

/// Whether one version takes over from the other with the same row, or with other privileges only.
fn is_no_revision(old: &Version, new: &Version) -> bool {
    let is_proven = !old.extras().is_unproven && !new.extras().is_unproven;
    let is_same = match (old.row(), new.row()) {
        (Some(Row::Class(old)), Some(Row::Class(new))) => old.is_same_but_for_privileges(new),
        (Some(Row::Namespace(old)), Some(Row::Namespace(new))) => old.name == new.name,
        (old, new) => old == new,
    };
    is_proven && is_same && old.deleted().map(Stamp::commit) == Some(new.inserted.commit())
}

/// What some table's description may read, at any time. Everything is named with its database.
struct RowScopes<'a> {
    /// The types of columns, and those that they are made of.
    types: FxHashSet<(Oid, Oid)>,
    /// Theirs. Any type of such a name may hide one in the search path.
    type_names: FxHashSet<(Oid, &'a Name)>,
    output_functions: FxHashSet<(Oid, Oid)>,
    /// Parents, and the relations whose row types are in use.
    shared_relations: FxHashSet<(Oid, Oid)>,
}

impl<'a> RowScopes<'a> {
    fn new(history: &'a History) -> Self {
        let all_types = || history.every::<Type>().map(|(at, row)| (at.file.database, row));
        let columns =
            history.every::<Attribute>().map(|(at, row)| (at.file.database, row.type_oid));
        let ranges = history.every::<rows::Range>();
        let ranges =
            ranges.flat_map(|(at, it)| [it.type_oid, it.subtype].map(|it| (at.file.database, it)));
        let bases = all_types().map(|(database, row)| (database, row.base));
        let mut types: FxHashSet<_> = columns.chain(ranges).chain(bases).collect();
        for (database, row) in all_types() {
            if types.contains(&(database, row.oid)) {
                types.insert((database, row.element));
            }
        }
        let used = || all_types().filter(|(database, row)| types.contains(&(*database, row.oid)));
        let parents = history.every::<Inherits>().map(|(at, link)| (at.file.database, link.parent));
        let composites = used().map(|(database, row)| (database, row.relation));
        Self {
            type_names: used().map(|(database, row)| (database, &row.name)).collect(),
            output_functions: used().map(|(database, row)| (database, row.output)).collect(),
            shared_relations: parents.chain(composites).collect(),
            types,
        }
    }

    fn of(&self, database: Oid, row: &Row) -> RowScope {
        let any_if = |is_read| if is_read { RowScope::Any } else { RowScope::Nothing };
        let relation = match row {
            // A row filter may use any built-in function or type, and no other.
            _ if row.key().owner.is_builtin() => None,
            Row::Function(it) => {
                return any_if(self.output_functions.contains(&(database, it.oid)));
            }
            Row::Type(it) => return any_if(self.type_names.contains(&(database, &it.name))),
            Row::Enum(it) => return any_if(self.types.contains(&(database, it.type_oid))),
            Row::Chunk(it) => return any_if(it.bytes.is_some()),
            Row::PublishedTable(it) => Some(it.relation),
            _ => row.relation(),
        };
        let own = relation.filter(|&oid| !self.shared_relations.contains(&(database, oid)));
        own.map_or(RowScope::Any, RowScope::Relation)
    }
}
