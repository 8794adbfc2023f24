//! Which catalog row versions decoding reads for a change, and which it must not find.
//!
//! This follows `ReorderBufferProcessTXN`, which maps a file to its relation and builds the relcache
//! entry, and the output plugins, which go on to the key, the types and the publications.

use rustc_hash::FxHashSet;

use crate::catalog::row::{
    Attribute, Class, Constraint, Enum, Function, Index, Inherits, Namespace, Publication,
    PublishedSchema, PublishedTable, Range, Row, RowType, Type,
};
use crate::catalog::{Catalog, History, Moment, Unfollowed, Version};
use crate::pg::{Lsn, Oid};
use crate::rewind::activity::{Delivery, Subject};
use crate::rewind::evidence::Evidence;

/// The types whose output is the name of some other object.
const NAMING_TYPES: [u32; 24] = [
    24, 2202, 2203, 2204, 2205, 2206, 3734, 3769, 4089, 4096, 4191, 1033, // reg*, aclitem
    1008, 2207, 2208, 2209, 2210, 2211, 3735, 3770, 4090, 4097, 4192,
    1034, // and their arrays
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Relevance {
    /// Visible to some of the changes.
    Needed,
    /// Written after some of them. Freezing it would make it visible to those too.
    TooNew,
}

/// What one delivery asks of the catalog.
#[derive(Default)]
pub(super) struct Needs<'a> {
    /// Only the versions that the range wrote or ended; nothing can have happened to the others.
    pub(super) versions: Vec<(&'a Version, Relevance)>,
    /// Whether the relation, its columns or their types are not all known.
    pub(super) is_incomplete: bool,
    /// Whether a column's output may depend on any catalog row at all.
    pub(super) names_objects: bool,
    pub(super) unfollowed: Vec<&'static Unfollowed>,
}

struct Walk<'a> {
    evidence: &'a Evidence<'a>,
    history: &'a History,
    delivery: &'a Delivery,
    database: Oid,
    visited: FxHashSet<(Catalog, Oid)>,
    /// Types nest without a limit, so they are followed from a list and not by recursion.
    types: Vec<Oid>,
    needs: Needs<'a>,
}

pub(super) fn of<'a>(evidence: &'a Evidence<'a>, delivery: &'a Delivery) -> Needs<'a> {
    let (history, database) = (&evidence.history, delivery.subject.database());
    let (visited, types, needs) = Default::default();
    let mut walk = Walk { evidence, history, delivery, database, visited, types, needs };
    let relation_at = |lsn| match delivery.subject {
        Subject::File(file) => {
            let moment = Moment { lsn, xid: delivery.writer.unwrap_or_default() };
            history.view(database, moment).relation_in(file).map(|class| class.oid)
        }
        Subject::Truncated(_, relation) => Some(relation),
        Subject::Message(_) => None,
    };
    // A rewrite fills a file as a transient relation's, and the same transaction may go on to
    // change it as the table's own.
    let (first, last) = (relation_at(delivery.usage.first), relation_at(delivery.usage.last));
    for relation in [first].into_iter().chain((last != first).then_some(last)) {
        match relation {
            Some(relation) if relation.is_builtin() => {}
            Some(relation) => walk.table(relation),
            None if matches!(delivery.subject, Subject::Message(_)) => {}
            None => {
                walk.needs.is_incomplete = true;
                walk.publications(&[], &[]);
            }
        }
    }
    while let Some(oid) = walk.types.pop() {
        walk.data_type(oid);
    }
    walk.needs
}

impl<'a> Walk<'a> {
    /// A version that the transaction wrote between two of its changes is both needed and too new.
    fn is(&self, version: &Version, relevance: Relevance) -> bool {
        let Delivery { usage, writer, .. } = *self.delivery;
        match relevance {
            Relevance::Needed => {
                let visible = version.visibility(writer);
                visible.start <= usage.last && usage.first < visible.end && !visible.is_empty()
            }
            Relevance::TooNew => version.born.effective(writer) > usage.first,
        }
    }

    /// Notes the versions of `owner`'s rows that `matters` picks, and returns the visible rows.
    fn read<T: RowType>(
        &mut self,
        owner: Oid,
        matters: impl Fn(&T, Relevance) -> bool,
    ) -> Vec<&'a T> {
        let mut visible = Vec::new();
        for version in self.history.versions_of(self.database, T::CATALOG, owner) {
            let Some(row) = version.row().and_then(T::of) else { continue };
            if self.is(version, Relevance::Needed) {
                visible.push(row);
            }
            for relevance in [Relevance::Needed, Relevance::TooNew] {
                if version.is_touched() && self.is(version, relevance) && matters(row, relevance) {
                    self.needs.versions.push((version, relevance));
                }
            }
        }
        visible
    }

    fn read_all<T: RowType>(&mut self, owner: Oid) -> Vec<&'a T> {
        self.read(owner, |_: &T, _| true)
    }

    fn is_new(&mut self, catalog: Catalog, oid: Oid) -> bool {
        oid.is_valid() && self.visited.insert((catalog, oid))
    }

    /// The rows behind a relcache entry. Returns the relation's pg_class rows and column types.
    fn relation(&mut self, oid: Oid) -> (Vec<&'a Class>, Vec<Oid>) {
        if !self.is_new(Catalog::Class, oid) {
            return Default::default();
        }
        let classes = self.read_all::<Class>(oid);
        let columns = self.read_all::<Attribute>(oid);
        if self.evidence.request.wal.identity().layout.has_strict_relcache {
            self.read(oid, |constraint: &Constraint, _| constraint.kind.0 == b'c');
        }
        let numbers: FxHashSet<i16> = columns.iter().map(|column| column.number).collect();
        let has_columns =
            |class: &&Class| (1..=class.columns).all(|number| numbers.contains(&number));
        self.needs.is_incomplete |= classes.is_empty() || !classes.iter().all(has_columns);
        (
            classes,
            columns
                .iter()
                .filter(|column| !column.is_dropped)
                .map(|column| column.type_oid)
                .collect(),
        )
    }

    fn table(&mut self, oid: Oid) {
        let (mut tables, mut schemas) = (Vec::new(), Vec::new());
        let mut pending = vec![oid];
        while let Some(table) = pending.pop() {
            let (classes, types) = self.relation(table);
            // TOAST chunks and a rewrite's own inserts never reach the output plugin.
            if !classes.is_empty()
                && classes.iter().all(|class| class.is_toast() || class.rewrites.is_valid())
            {
                return;
            }
            self.types.extend(types);
            self.indexes(table, &classes);
            tables.push(table);
            schemas.extend(classes.iter().map(|class| class.namespace));
            if classes.iter().any(|class| class.is_partition) {
                let parents = self.read_all::<Inherits>(table);
                self.needs.is_incomplete |= parents.is_empty();
                pending.extend(parents.iter().map(|link| link.parent));
            }
        }
        schemas.iter().for_each(|&schema| self.schema(schema));
        self.publications(&tables, &schemas);
    }

    fn indexes(&mut self, table: Oid, classes: &[&Class]) {
        let has_identity =
            |letter| classes.is_empty() || classes.iter().any(|c| c.replica_identity.0 == letter);
        let (by_primary_key, by_index) = (has_identity(b'd'), has_identity(b'i'));
        let is_key = |index: &Index| {
            (by_primary_key && index.is_primary) || (by_index && index.is_replica_identity)
        };
        for index in self.read(table, |index: &Index, _| is_key(index)) {
            if is_key(index) {
                self.relation(index.oid);
            }
        }
        if !self.evidence.request.wal.identity().layout.has_strict_relcache {
            return;
        }
        // Every index that pg_index still lists is opened, so its other rows must be found too.
        for version in self.history.versions_of(self.database, Catalog::Index, table) {
            let Some(index) = version.row().and_then(Index::of) else { continue };
            if version.life().removed.is_some() {
                continue;
            }
            if self.is(version, Relevance::Needed) {
                self.relation(index.oid);
            }
            if self.is(version, Relevance::TooNew)
                && version.life().frozen.is_some()
                && !self.is_all_frozen(index.oid)
            {
                self.needs.versions.push((version, Relevance::TooNew));
            }
        }
    }

    fn is_all_frozen(&self, relation: Oid) -> bool {
        let versions = [Catalog::Class, Catalog::Attribute]
            .into_iter()
            .flat_map(|catalog| self.history.versions_of(self.database, catalog, relation));
        let mut current =
            versions.filter(|version| version.life().ended.commit == Lsn::MAX).peekable();
        current.peek().is_some() && current.all(|version| version.life().frozen.is_some())
    }

    fn schema(&mut self, oid: Oid) {
        if self.is_new(Catalog::Namespace, oid) {
            self.read_all::<Namespace>(oid);
        }
    }

    fn data_type(&mut self, oid: Oid) {
        if !self.is_new(Catalog::Type, oid) {
            return;
        }
        self.needs.names_objects |= NAMING_TYPES.contains(&oid.0);
        self.needs.unfollowed.extend(Unfollowed::printed_by(oid));
        let rows = self.read_all::<Type>(oid);
        self.needs.is_incomplete |= rows.is_empty() && !oid.is_builtin();
        for row in rows.into_iter().filter(|_| !oid.is_builtin()) {
            self.schema(row.namespace);
            self.types.extend([row.element, row.base]);
            self.read_all::<Function>(row.output);
            self.read_all::<Function>(row.send);
            match row.kind.0 {
                b'c' => {
                    let (_, types) = self.relation(row.relation);
                    self.types.extend(types);
                }
                // A label that is added later is in no older value.
                b'e' => drop(self.read(oid, |_: &Enum, relevance| relevance == Relevance::Needed)),
                b'r' => {
                    let ranges = self.read_all::<Range>(oid);
                    self.needs.is_incomplete |= ranges.is_empty();
                    for range in ranges {
                        self.types.push(range.subtype);
                        // The type cache loads these, though printing calls neither.
                        self.read_all::<Function>(range.canonical);
                        self.read_all::<Function>(range.difference);
                    }
                }
                b'm' => {
                    let mut ranges = self.history.every_in::<Range>(self.database);
                    match ranges.find(|(_, range)| range.multirange == oid) {
                        Some((_, range)) => self.types.push(range.type_oid),
                        None => self.needs.is_incomplete = true,
                    }
                }
                _ => {}
            }
        }
    }

    /// The chosen publications count. With none chosen, so does each that existed at the time.
    fn publications(&mut self, tables: &[Oid], schemas: &[Oid]) {
        let selection = &self.evidence.selection;
        let chosen: Vec<Oid> =
            selection.publications().filter(|p| p.0 == self.database).map(|p| p.1).collect();
        let are_all_known = !self.evidence.request.choice.publications.is_empty()
            && selection.unresolved().is_empty();
        let (mut existing, mut known) = (FxHashSet::default(), FxHashSet::default());
        for (version, row) in self.history.every_in::<Publication>(self.database) {
            known.insert(row.oid);
            if self.is(version, Relevance::Needed) && (!are_all_known || chosen.contains(&row.oid))
            {
                existing.insert(row.oid);
            }
        }
        for &publication in &existing {
            self.read_all::<Publication>(publication);
        }
        let counts =
            |oid: Oid| existing.contains(&oid) || (!are_all_known && !known.contains(&oid));
        for &table in tables {
            self.read(table, |row: &PublishedTable, _| counts(row.publication));
        }
        for &schema in schemas {
            self.read(schema, |row: &PublishedSchema, _| counts(row.publication));
        }
    }
}

/// Whether a row is one that [`of`] could return for a relation of which nothing is known.
pub(super) fn is_ever_read(row: &Row) -> bool {
    const NATIVE_LANGUAGES: [Oid; 2] = [Oid(12), Oid(13)];
    match row {
        Row::Class(class) => class.kind.0 != b'S' && !class.is_temporary(),
        Row::Function(function) => NATIVE_LANGUAGES.contains(&function.language),
        Row::Constraint(constraint) => constraint.kind.0 == b'c',
        Row::ColumnDefault(_) | Row::Trigger(_) | Row::Rule(_) | Row::Database(_) => false,
        _ => true,
    }
}
