//! Which catalog row versions decoding reads for a change, and which it must not find.
//!
//! `ReorderBufferProcessTXN` maps the change's file to a relation and builds its relcache entry.
//! test_decoding then prints the schema and every column's type. pgoutput looks for a publication
//! of the table or of a partition ancestor (`get_rel_sync_entry`), and only if there is one goes on
//! to the key, the types and the schema.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::candidates::Candidates;
use super::readers::Reader;
use super::reads::{Reads, Walk};
use super::risk::{Certainty, Danger};
use super::roles::ConsumerRoles;
use crate::catalog::rows::{
    Attribute, Class, ColumnDefault, Constraint, ConstraintKind, Enum, Function, Index, Inherits,
    Namespace, Policy, Publication, PublishedSchema, PublishedTable, Range, ReplicaIdentity, Rule,
    Trigger, Type, TypeKind,
};
use crate::catalog::{CATALOG_SCHEMA, Catalog, Moment};
use crate::pg::Oid;
use crate::rewind::evidence::{Delivery, Evidence, Subject};

pub(super) fn reads_of<'a>(
    evidence: &'a Evidence<'a>,
    delivery: &'a Delivery,
    candidates: &Candidates<'a>,
    consumer_roles: &ConsumerRoles,
) -> Reads<'a> {
    let (history, database) = (&evidence.history, delivery.subject.database());
    let relations = match delivery.subject {
        // A rewrite fills a file as a transient relation's, and the same transaction may go on to
        // change it as the table's own.
        Subject::File(file) => [delivery.totals.first, delivery.totals.last].map(|lsn| {
            let moment = Moment { lsn, xid: delivery.writer.unwrap_or_default() };
            history.view(database, moment).relation_in(file).map(|class| class.oid)
        }),
        Subject::Truncated(_, relation) => [Some(relation); 2],
        Subject::Message(_) => return Reads::default(),
    };
    let mut walk = Walk {
        evidence,
        history,
        delivery,
        candidates,
        consumer_roles,
        database,
        prints_every_table: !evidence.request.is_for_pgoutput_only(),
        has_strict_relcache: evidence.request.wal.identity().layout.has_strict_relcache,
        visited: FxHashSet::default(),
        types: Vec::new(),
        schemas: Vec::new(),
        reads: Reads::default(),
    };
    walk.is_also(Reader::AnyChange);
    for relation in &relations[usize::from(relations[0] == relations[1])..] {
        match *relation {
            Some(relation) => walk.table(relation),
            None => {
                walk.is_also(Reader::UnknownRelation);
                walk.publications(&[], &[]);
            }
        }
    }
    while let Some(oid) = walk.types.pop() {
        walk.data_type(oid);
    }
    while let Some(oid) = walk.schemas.pop() {
        walk.schema(oid);
    }
    walk.reads
}

impl<'a> Walk<'a, '_> {
    /// `RelationBuildDesc`. Returns the relation's pg_class rows and its columns' types.
    fn relation(&mut self, oid: Oid) -> (Vec<&'a Class>, Vec<Oid>) {
        let classes = self.read_all::<Class>(oid);
        let columns = self.read_all::<Attribute>(oid);
        let is_strict = self.has_strict_relcache;
        self.read(oid, |row: &Constraint, _| is_strict && row.kind == ConstraintKind::CHECK);
        self.read(oid, |_: &ColumnDefault, danger| is_strict && danger == Danger::Lost);
        self.load::<Trigger>(oid);
        self.load::<Rule>(oid);
        self.load::<Policy>(oid);

        let numbers: FxHashSet<i16> = columns.iter().map(|column| column.number).collect();
        let has_columns = |class: &&Class| (1..=class.columns).all(|n| numbers.contains(&n));
        self.is_unknown_if(classes.is_empty() || !classes.iter().all(has_columns));
        let live = columns.iter().filter(|column| !column.is_dropped);
        (classes, live.map(|column| column.type_oid).collect())
    }

    fn table(&mut self, oid: Oid) {
        let (classes, types) = self.relation(oid);
        // TOAST chunks and a rewrite's own inserts never reach the output plugin.
        if !classes.is_empty()
            && classes.iter().all(|class| class.is_toast() || class.relrewrite.is_valid())
        {
            return;
        }
        let is_partition = classes.iter().any(|class| class.is_partition);
        let ancestors = if is_partition { self.ancestors(oid) } else { Vec::new() };
        let mut schemas: Vec<Oid> = classes.iter().map(|class| class.namespace).collect();
        for &ancestor in &ancestors {
            schemas.extend(self.read_all::<Class>(ancestor).iter().map(|class| class.namespace));
        }
        let is_published = self.publications(&[&[oid], &ancestors[..]].concat(), &schemas);
        if is_published {
            self.indexes(oid, &classes);
            // The change may be sent as an ancestor's.
            for ancestor in ancestors {
                let (classes, types) = self.relation(ancestor);
                self.indexes(ancestor, &classes);
                self.types.extend(types);
            }
        }
        if self.prints_every_table {
            types.iter().for_each(|&oid| self.type_name(oid));
        }
        if is_published || self.prints_every_table {
            self.types.extend(types);
            self.schemas.extend(schemas);
        }
    }

    /// `get_partition_ancestors`, which asks each for its parent, whether it is a partition or not.
    fn ancestors(&mut self, partition: Oid) -> Vec<Oid> {
        let (mut ancestors, mut children) = (Vec::new(), vec![partition]);
        while let Some(child) = children.pop() {
            let links = self.read_all::<Inherits>(child);
            let is_partition = self
                .candidates::<Class>(child)
                .all(|(version, class)| class.is_partition || !self.sees(version));
            self.is_unknown_if(is_partition && links.is_empty());
            for link in links {
                if !ancestors.contains(&link.parent) {
                    ancestors.push(link.parent);
                    children.push(link.parent);
                }
            }
        }
        ancestors
    }

    /// `index_open`, which also loads the index's access method and operator classes.
    fn index(&mut self, index: &Index) {
        self.relation(index.oid);
        if !index.has_builtin_classes {
            self.is_also(Reader::UserOperatorClass);
        }
    }

    fn indexes(&mut self, table: Oid, classes: &[&Class]) {
        let may_be = |identity| {
            classes.is_empty() || classes.iter().any(|class| class.replica_identity == identity)
        };
        let (by_primary_key, by_index) =
            (may_be(ReplicaIdentity::DEFAULT), may_be(ReplicaIdentity::INDEX));
        let is_key = |index: &Index| {
            (by_primary_key && index.is_primary) || (by_index && index.is_replica_identity)
        };
        for index in self.read(table, |index: &Index, _| is_key(index)) {
            if is_key(index) {
                self.index(index);
            }
        }
        if !self.has_strict_relcache {
            return;
        }
        // Every index that pg_index still lists is opened, so its other rows must be found too.
        for (version, index) in
            self.candidates::<Index>(table).filter(|(v, _)| v.pruned().is_none())
        {
            if self.sees(version) {
                self.index(index);
            }
            // Its operator class may be as new as it is.
            if self.is_too_new(version)
                && version.frozen().is_some()
                && !(index.has_builtin_classes && self.is_all_frozen(index.oid))
            {
                self.note(version, Danger::Frozen);
            }
        }
    }

    fn is_all_frozen(&self, relation: Oid) -> bool {
        let versions = [Catalog::Class, Catalog::Attribute]
            .into_iter()
            .flat_map(|catalog| self.history.versions_of(self.database, catalog, relation));
        let mut current = versions.filter(|version| version.superseded().is_none()).peekable();
        current.peek().is_some() && current.all(|version| version.frozen().is_some())
    }

    /// Of a schema only the name is used, unless the consumer's privileges matter.
    fn schema(&mut self, oid: Oid) {
        if !self.is_new(Catalog::Namespace, oid) {
            return;
        }
        let (readers, roles) = (&self.reads.readers, self.consumer_roles);
        let is_checked =
            [Reader::Privileges, Reader::UnknownRelation].iter().any(|it| readers.contains(it));
        self.read_or_its_like(oid, |old: &Namespace, new| {
            old.name == new.name && (!is_checked || roles.are_alike_in([old, new]))
        });
    }

    /// `format_type_be`, which leaves out a schema that is in the consumer's `search_path`.
    fn type_name(&mut self, oid: Oid) {
        self.is_also(Reader::SearchPath);
        self.is_also(Reader::PrintsTypeName(oid));
        // An array is printed as its element.
        for (_, row) in self.versions::<Type>(oid).filter(|(_, row)| row.element.is_valid()) {
            self.is_also(Reader::PrintsTypeName(row.element));
        }
        if !oid.is_catalog() {
            self.is_also(Reader::Privileges);
        }
    }

    fn data_type(&mut self, oid: Oid) {
        if !self.is_new(Catalog::Type, oid) {
            return;
        }
        self.prints_names_from(Catalog::printed_by_type(oid));
        let rows = self.read_or_its_equal::<Type>(oid);
        self.is_unknown_if(rows.is_empty() && !oid.is_catalog());
        for row in rows {
            if row.namespace != CATALOG_SCHEMA {
                self.schemas.push(row.namespace);
            }
            self.types.extend([row.element, row.base]);
            self.called_function(row.send);
            // A user's type can borrow the output function of any built-in one.
            for function in self.called_function(row.output) {
                if function.language == Oid::INTERNAL_LANGUAGE {
                    let symbol =
                        function.details.as_ref().and_then(|details| details.symbol.as_ref());
                    Catalog::printed_by_function(symbol)
                        .for_each(|catalogs| self.prints_names_from(catalogs));
                }
            }
            match row.kind {
                TypeKind::COMPOSITE => {
                    let (_, types) = self.relation(row.relation);
                    self.types.extend(types);
                }
                // A label that is added later is in no older value.
                TypeKind::ENUM => drop(self.read(oid, |_: &Enum, danger| danger == Danger::Lost)),
                TypeKind::RANGE => self.range(oid),
                TypeKind::MULTIRANGE => {
                    let mut ranges = self.history.every_in::<Range>(self.database);
                    match ranges.find(|(_, range)| range.multirange == oid) {
                        Some((_, range)) => self.types.push(range.type_oid),
                        None => self.is_unknown_if(!oid.is_catalog()),
                    }
                }
                _ => {}
            }
        }
    }

    /// `fmgr_info`, which has the functions that are compiled into the server in a table of its own.
    fn called_function(&mut self, oid: Oid) -> Vec<&'a Function> {
        if oid.is_catalog() { Vec::new() } else { self.read_all(oid) }
    }

    /// `load_rangetype_info`, which loads the support functions though printing calls none.
    fn range(&mut self, oid: Oid) {
        let ranges = self.read_all::<Range>(oid);
        self.is_unknown_if(ranges.is_empty() && !oid.is_catalog());
        for range in ranges {
            if !range.has_builtin_class && !oid.is_catalog() {
                self.is_also(Reader::UserRange);
            }
            self.types.push(range.subtype);
            self.read_or_its_equal::<Function>(range.canonical);
            self.read_or_its_equal::<Function>(range.difference);
        }
    }

    fn prints_names_from(&mut self, catalogs: &[Catalog]) {
        self.reads.readers.extend(catalogs.iter().copied().map(Reader::PrintsNames));
        if catalogs.contains(&Catalog::Namespace) {
            self.reads.readers.extend([Reader::SearchPath, Reader::Privileges]);
        }
    }

    /// Reads the publications that the consumer may use: the chosen ones, or else any. Returns
    /// whether one of them may publish one of `tables`, now or once some row is frozen.
    fn publications(&mut self, tables: &[Oid], schemas: &[Oid]) -> bool {
        let Evidence { selection, request, .. } = self.evidence;
        let are_chosen =
            !request.choice.publications.is_empty() && selection.unresolved().is_empty();
        let database = self.database;
        let may_be_used = |oid| !are_chosen || selection.has_publication(database, oid);

        let notable = self.candidates.publications(self.history, database);
        let mut publishing = BTreeSet::from_iter(notable.of_all_tables.iter().copied());
        for &table in tables {
            publishing
                .extend(self.versions::<PublishedTable>(table).map(|(_, row)| row.publication));
        }
        for &schema in schemas {
            publishing
                .extend(self.versions::<PublishedSchema>(schema).map(|(_, row)| row.publication));
        }
        let mut later = FxHashSet::default();
        // The consumer may use any other too, but no version of those can fail it.
        for &oid in publishing.union(&notable.altered).filter(|&&oid| may_be_used(oid)) {
            let seen = || self.candidates::<Publication>(oid).filter(|(it, _)| self.sees(it));
            if seen().any(|(version, _)| !self.is_too_new(version)) {
                self.read_or_its_equal::<Publication>(oid);
                continue;
            } else if seen().next().is_some() {
                // It was made among the changes, and the first of them must find no row at all.
                self.read_all::<Publication>(oid);
                continue;
            }
            for (version, _) in self.versions::<Publication>(oid) {
                later.insert(oid);
                // That a chosen one is missing is a finding of its own.
                if !are_chosen && publishing.contains(&oid) && self.is_too_new(version) {
                    let certainty = Certainty::Possible(Reader::LaterPublication);
                    self.note_as(version, Danger::Frozen, certainty);
                }
            }
        }
        let counts = |oid| may_be_used(oid) && !later.contains(&oid);
        for &table in tables {
            let members = self.read(table, |row: &PublishedTable, _| counts(row.publication));
            if members.iter().any(|row| row.has_row_filter && counts(row.publication)) {
                self.reads.readers.extend([
                    Reader::RowFilter,
                    Reader::SearchPath,
                    Reader::Privileges,
                ]);
            }
        }
        for &schema in schemas {
            self.read(schema, |row: &PublishedSchema, _| counts(row.publication));
        }
        if !self.history.is_complete() {
            // It may be in a publication, and have a row filter, that the WAL does not show.
            self.reads.readers.extend([Reader::RowFilter, Reader::SearchPath, Reader::Privileges]);
            return true;
        }
        publishing.into_iter().any(may_be_used)
    }
}
