//! The versions that no change is known to read, but that some may.
//!
//! This is where the rule fails closed. [`Suspects::readers_of`] names every kind of row, and one
//! gets no reader only for a stated reason.

use std::cell::{OnceCell, RefCell};

use rustc_hash::{FxHashMap, FxHashSet};

use super::readers::{Reader, ReaderIndex};
use super::risk::{Certainty, Danger, Risk, changes_the_stream_by_existing};
use super::roles::ConsumerRoles;
use crate::catalog::rows::{
    CatalogPart, Class, ConstraintKind, FileKind, Function, Index, Name, OperatorClass, Readers,
    Row, RowType, SystemCatalog, Treatment, Type,
};
use crate::catalog::{Catalog, CommitPoint, History, Moment, TemporaryRows, Version};
use crate::pg::Oid;
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Evidence;

const INT4: Oid = Oid(23);
const INTERNAL: Oid = Oid(2281);
const VOID: Oid = Oid(2278);
/// `table_am_handler`, `index_am_handler` and `language_handler`.
const HANDLER_TYPES: [Oid; 3] = [Oid(269), Oid(325), Oid(2280)];

pub(super) fn risks<'a>(
    evidence: &'a Evidence<'_>,
    readers: &ReaderIndex,
    consumer_roles: &ConsumerRoles,
) -> Vec<Risk<'a>> {
    let suspects = Suspects {
        history: &evidence.history,
        has_strict_relcache: evidence.request.wal.identity().layout.has_strict_relcache,
        readers,
        indexes: OnceCell::new(),
        consumer_roles,
        namesakes: OnceCell::new(),
        user_default_classes: RefCell::default(),
    };
    let dangers = [Danger::Lost, Danger::HalfLost, Danger::Frozen];
    let versions = evidence.history.touched();
    let threatened = versions.flat_map(|version| dangers.map(|danger| (version, danger)));
    threatened.filter_map(|(version, danger)| suspects.risk(version, danger)).collect()
}

/// No version is kept of a temporary object, so nothing shows that its rows are still there.
pub(super) fn of_temporary_rows(
    readers: &ReaderIndex,
    database: Oid,
    rows: TemporaryRows,
) -> Option<(Reader, Cleared)> {
    let period = rows.since..CommitPoint::At(rows.last_commit.lsn);
    let printers = [Catalog::Class, Catalog::Type, Catalog::Function].map(Reader::PrintsNames);
    let found = printers.into_iter().chain([Reader::UnknownRelation]);
    found
        .filter_map(|reader| Some((reader, readers.during(reader, database, period.clone())?)))
        .max_by_key(|&(_, cleared)| cleared)
}

/// Each lookup is made when first wanted, since most verdicts want none.
struct Suspects<'a, 'b> {
    history: &'a History,
    has_strict_relcache: bool,
    readers: &'b ReaderIndex,
    consumer_roles: &'b ConsumerRoles,
    /// Every index whose table is known, by database.
    indexes: OnceCell<FxHashSet<(Oid, Oid)>>,
    /// By database and type or schema, the printed types that it can hide in `search_path`.
    namesakes: OnceCell<FxHashMap<(Oid, Oid), Vec<Oid>>>,
    /// By database, whether it may have any.
    user_default_classes: RefCell<FxHashMap<Oid, bool>>,
}

impl<'a> Suspects<'a, '_> {
    fn risk(&self, version: &'a Version, danger: Danger) -> Option<Risk<'a>> {
        if !danger.threatens(version) || self.has_frozen_equal(version) {
            return None;
        }
        let database = version.file.database;
        let meets = |reader| match danger {
            Danger::Lost | Danger::HalfLost => {
                let end = version.superseded()?;
                self.readers.after(reader, database, version.inserted, CommitPoint::At(end))
            }
            Danger::Frozen => {
                let period = self.matters_from(version)..version.inserted.commit();
                self.readers.during(reader, database, period)
            }
        };
        let (certainty, cleared) = self
            .readers_of(version, danger)
            .into_iter()
            .filter_map(|reader| Some((Certainty::Possible(reader), meets(reader)?)))
            .reduce(|a, b| (a.0.min(b.0), a.1.max(b.1)))?;
        let is_certain =
            danger == Danger::Lost && version.row().is_some_and(describes_a_catalog_in_use);
        Some(Risk {
            version,
            danger,
            certainty: if is_certain { Certainty::Certain } else { certainty },
            cleared,
        })
    }

    /// A new key, link or membership concerns only the changes from when its objects existed.
    fn matters_from(&self, version: &Version) -> CommitPoint {
        let created = |catalog, oid| {
            let first = self.history.versions_of(version.file.database, catalog, oid).next();
            first.map_or(CommitPoint::BeforeRange, |first| first.inserted.commit())
        };
        match version.row() {
            Some(Row::PublishedTable(row)) => created(Catalog::Class, row.relation),
            Some(Row::Index(row)) => created(Catalog::Class, row.relation),
            Some(Row::Inherits(row)) => created(Catalog::Class, row.relation),
            Some(Row::Attribute(row)) => created(Catalog::Class, row.relation),
            Some(Row::Constraint(row)) => created(Catalog::Class, row.relation),
            _ => CommitPoint::BeforeRange,
        }
    }

    /// The kinds of change to which this danger to the version may matter, apart from those that
    /// the walk leads to it.
    fn readers_of(&self, version: &'a Version, danger: Danger) -> Vec<Reader> {
        use Reader::{
            AnyChange, PrintsNames, Privileges, RowFilter, SearchPath, UnknownRelation,
            UserOperatorClass, UserRange,
        };
        let database = version.file.database;
        if danger == Danger::HalfLost {
            return if self.may_lose_one_index_entry(version) {
                vec![SearchPath, UnknownRelation]
            } else {
                Vec::new()
            };
        }
        let Some(row) = version.row() else { return self.readers_of_undecoded(version, danger) };
        let only_if = |condition: bool, reader| condition.then_some(reader);
        let is_builtin = row.key().owner.is_builtin();
        // A row filter may name any built-in function, operator, type and collation, and no other.
        let in_filter = only_if(is_builtin, RowFilter);
        // But GREATEST and the array operators call whatever a type's default class has.
        let through_a_class = || only_if(self.may_have_user_default_class(database), RowFilter);
        let mut readers: Vec<Option<Reader>> = match row {
            _ if describes_a_catalog_in_use(row) => vec![Some(AnyChange)],
            Row::Class(class) => {
                let is_orphan =
                    class.is_index() && !self.indexes().contains(&(database, class.oid));
                vec![
                    Some(PrintsNames(Catalog::Class)),
                    only_if(is_orphan && danger == Danger::Lost, AnyChange),
                ]
            }
            // The walk does not reach a built-in type's element or subtype unless it has their rows.
            Row::Type(_) | Row::Range(_) if is_builtin && !self.history.is_complete() => {
                vec![Some(AnyChange)]
            }
            Row::Type(_) => vec![Some(PrintsNames(Catalog::Type)), in_filter],
            Row::Namespace(_) => vec![Some(PrintsNames(Catalog::Namespace)), in_filter],
            Row::Function(function) => vec![
                Some(PrintsNames(Catalog::Function)),
                in_filter.or_else(through_a_class),
                only_if(may_be_loaded_with_a_relation(function), AnyChange),
                only_if(may_compare(function), UserRange),
            ],
            Row::Operator(_) => {
                vec![Some(PrintsNames(Catalog::Operator)), in_filter.or_else(through_a_class)]
            }
            Row::Collation(_) | Row::TextSearchDictionary(_) => {
                vec![Some(PrintsNames(row.catalog())), in_filter]
            }
            // An index and a range load only the functions for their own type.
            // A filter fails without one that it needs, so a new one matters only in an old one's place.
            Row::SupportFunction(function) if function.is_cross_type => {
                let mut family =
                    self.history.versions_of(database, Catalog::SupportFunction, function.family);
                let has_lost_any = family.any(|version| Danger::Lost.threatens(version));
                vec![only_if(has_lost_any || !self.history.is_complete(), RowFilter)]
            }
            // Every index of a catalog has built-in classes.
            Row::OperatorClass(_) | Row::SupportFunction(_) if is_builtin => vec![Some(AnyChange)],
            Row::OperatorClass(_) | Row::SupportFunction(_) => {
                let has_all_indexes = self.history.is_complete();
                let opener = if has_all_indexes { UserOperatorClass } else { AnyChange };
                // A filter has no way to name a class, and gets its types' default ones.
                let must_be_named = matches!(row, Row::OperatorClass(class) if !class.is_default);
                vec![Some(opener), Some(UserRange), only_if(!must_be_named, RowFilter)]
            }
            // A filter names its configuration by a constant, which may be a user's.
            Row::TextSearchConfig(_) => vec![Some(PrintsNames(row.catalog())), Some(RowFilter)],
            Row::Role(role) => {
                vec![
                    Some(PrintsNames(Catalog::Role)),
                    only_if(self.consumer_roles.may_include(role.oid), Privileges),
                ]
            }
            Row::RoleMember(link) if self.consumer_roles.may_include(link.member) => {
                vec![Some(Privileges)]
            }
            // Only the memberships of the consumer's roles are looked up.
            Row::RoleMember(_) => return Vec::new(),
            // `roles_is_member_of` fails without the row of the slot's own database.
            Row::Database(row) => {
                let is_read = |&reader: &Reader| {
                    self.readers
                        .during(
                            reader,
                            row.oid,
                            CommitPoint::BeforeRange
                                ..version.deleted().unwrap_or(version.inserted).commit(),
                        )
                        .is_some()
                };
                return [SearchPath, UnknownRelation].into_iter().filter(is_read).collect();
            }
            // A dropped origin has a rule of its own. Only an UPDATE by hand leaves a successor.
            Row::Origin(_) if self.history.successor(version).is_some() => vec![Some(AnyChange)],
            Row::Origin(_) => return Vec::new(),
            // No row points to a value that is written after it.
            Row::Chunk(_) | Row::Enum(_) | Row::Range(_) if danger == Danger::Frozen => {
                return Vec::new();
            }
            Row::Chunk(chunk) => return self.readers_of_toast(database, chunk.value),
            // The relcache loads these if it finds them, and decoding uses none.
            Row::Trigger(_) | Row::Rule(_) | Row::Policy(_) => return Vec::new(),
            Row::ColumnDefault(_) if !self.has_strict_relcache || danger == Danger::Frozen => {
                return Vec::new();
            }
            Row::Constraint(row)
                if !self.has_strict_relcache || row.kind != ConstraintKind::CHECK =>
            {
                return Vec::new();
            }
            // Another index matters to pgoutput only on 13, which opens them all.
            Row::Index(_) if !self.has_strict_relcache && !changes_the_stream_by_existing(row) => {
                return Vec::new();
            }
            // These are found from a relation or a type, so the walk has them for each that is known.
            Row::Attribute(_)
            | Row::ColumnDefault(_)
            | Row::Constraint(_)
            | Row::Index(_)
            | Row::Inherits(_)
            | Row::Enum(_)
            | Row::Range(_)
            | Row::Publication(_)
            | Row::PublishedTable(_)
            | Row::PublishedSchema(_) => Vec::new(),
        };
        if matches!(row, Row::Type(_) | Row::Namespace(_)) {
            let hidden = self.namesakes().get(&(database, row.key().owner)).into_iter().flatten();
            readers.extend(hidden.map(|&oid| Some(Reader::PrintsTypeName(oid))));
        }
        readers.into_iter().flatten().chain([UnknownRelation]).collect()
    }

    fn readers_of_undecoded(&self, version: &Version, danger: Danger) -> Vec<Reader> {
        if let Some(relations) = self.possible_owners(version, danger) {
            let others = [Reader::PrintsNames(Catalog::Class), Reader::UnknownRelation];
            return relations.map(Reader::Opens).chain(others).collect();
        }
        let system = self.history.file_kind(version).system_catalog();
        match system.map(|system| system.treatment) {
            // Decoding misses no row of these. Their TOASTed values are versions of their own.
            _ if matches!(
                version.catalog(),
                Some(Catalog::Trigger | Catalog::Rule | Catalog::Policy)
            ) =>
            {
                Vec::new()
            }
            Some(Treatment::Doubt { by: Readers::RowFilters, .. }) => {
                vec![Reader::RowFilter, Reader::UnknownRelation]
            }
            Some(Treatment::Followed(Catalog::Role | Catalog::RoleMember)) => {
                vec![
                    Reader::PrintsNames(Catalog::Role),
                    Reader::Privileges,
                    Reader::UnknownRelation,
                ]
            }
            _ if matches!(
                self.history.file_kind(version),
                FileKind::Unread | FileKind::UserTable
            ) =>
            {
                Vec::new()
            }
            _ => vec![Reader::AnyChange],
        }
    }

    /// The users' relations of which a pg_class or pg_attribute row of unknown content describes
    /// one, if that is shown: writing or ending such a row always invalidates its relation.
    fn possible_owners(
        &self,
        version: &Version,
        danger: Danger,
    ) -> Option<impl Iterator<Item = Oid> + use<'a>> {
        let xact = self.history.transaction_of(danger.cause(version)?.xid)?;
        let relations = xact.invalidated.iter().map(|&(_, relation)| relation);
        // Without a base, the walk may not know that a relation is a changed table's index.
        let is_shown = self.history.is_complete()
            && matches!(version.catalog(), Some(Catalog::Class | Catalog::Attribute))
            && !xact.invalidated.is_empty()
            && !relations.clone().any(Oid::is_builtin);
        is_shown.then_some(relations)
    }

    /// A TOASTed value is fetched whenever its row is found, even if the row would not be missed.
    fn readers_of_toast(&self, database: Oid, value: Oid) -> Vec<Reader> {
        let owners = || self.history.toast_owners(database, value);
        if owners().next().is_none() {
            return vec![Reader::AnyChange];
        }
        let readers_of_owner = |owner: &'a Version| {
            let is_in_path = owner.catalog() == Some(Catalog::Namespace);
            let loaders = [Reader::UnknownRelation]
                .into_iter()
                .chain(is_in_path.then_some(Reader::SearchPath));
            self.readers_of(owner, Danger::Lost).into_iter().chain(loaders)
        };
        owners().filter(|owner| owner.pruned().is_none()).flat_map(readers_of_owner).collect()
    }

    /// A schema in `search_path` is found by name, and its privileges then by OID. The two index
    /// entries die apart unless a HOT update, which keeps the name and the page, shares them.
    fn may_lose_one_index_entry(&self, version: &Version) -> bool {
        let Some(Row::Namespace(old)) = version.row() else { return false };
        self.history.successor(version).is_none_or(|next| {
            next.tid.block.0 != version.tid.block.0
                || !matches!(next.row(), Some(Row::Namespace(new)) if new.name == old.name)
        })
    }

    fn may_have_user_default_class(&self, database: Oid) -> bool {
        let search = || {
            let view = self.history.view(database, Moment::at(self.history.end().lsn));
            let mut classes = self.history.every_in::<OperatorClass>(database);
            !view.is_whole::<OperatorClass>()
                || classes.any(|(_, class)| class.is_default && !class.oid.is_builtin())
        };
        *self.user_default_classes.borrow_mut().entry(database).or_insert_with(search)
    }

    fn indexes(&self) -> &FxHashSet<(Oid, Oid)> {
        self.indexes.get_or_init(|| {
            self.history.every::<Index>().map(|(v, index)| (v.file.database, index.oid)).collect()
        })
    }

    /// No privilege on a catalog is checked as decoding opens it. So a GRANT on one does no harm once
    /// its row is frozen, since decoding then finds that.
    fn has_frozen_equal(&self, version: &Version) -> bool {
        let Some(row @ Row::Class(class)) = version.row() else { return false };
        let versions =
            || self.history.versions_of(version.file.database, Catalog::Class, class.oid);
        let mut classes = versions().filter_map(|version| Class::of(version.row()?));
        describes_a_catalog_in_use(row)
            && versions().next_back().is_some_and(Version::is_visible_to_all)
            && versions().nth(1).is_some()
            && classes.all(|other| other.is_same_but_for_privileges(class))
    }

    fn namesakes(&self) -> &FxHashMap<(Oid, Oid), Vec<Oid>> {
        self.namesakes.get_or_init(|| {
            let printed: FxHashSet<_> = self.readers.printed_types().collect();
            let types =
                || self.history.every::<Type>().map(|(version, row)| (version.file.database, row));
            let mut by_name: FxHashMap<(Oid, &Name), FxHashSet<Oid>> = FxHashMap::default();
            for (database, row) in
                types().filter(|&(database, row)| printed.contains(&(database, row.oid)))
            {
                by_name.entry((database, &row.name)).or_default().insert(row.oid);
            }
            let mut namesakes: FxHashMap<_, Vec<Oid>> = FxHashMap::default();
            for (database, row) in types() {
                let hidden = by_name.get(&(database, &row.name)).into_iter().flatten();
                for &other in hidden.filter(|&&other| other != row.oid) {
                    for hider in [row.oid, row.namespace] {
                        namesakes.entry((database, hider)).or_default().push(other);
                    }
                }
            }
            namesakes
        })
    }
}

/// Whether it is part of the description of a catalog, TOAST table or index that decoding opens,
/// such as GRANT and REINDEX replace.
fn describes_a_catalog_in_use(row: &Row) -> bool {
    let relation = row.relation().filter(|_| !matches!(row, Row::Type(_)));
    let found = relation.and_then(SystemCatalog::of_relation);
    found.is_some_and(|(system, part)| system.is_read() && part != CatalogPart::UnreadIndex)
}

/// The handler of an access method or a language, or an operator class's options function. The
/// catalogs that would say whose it is are not followed.
fn may_be_loaded_with_a_relation(function: &Function) -> bool {
    function.details.as_ref().is_none_or(|details| {
        HANDLER_TYPES.contains(&details.result)
            || (*details.arguments == [INTERNAL] && details.result == VOID)
    })
}

/// Whether it has the signature of a B-tree comparison function.
fn may_compare(function: &Function) -> bool {
    function
        .details
        .as_ref()
        .is_none_or(|details| details.arguments.len() == 2 && details.result == INT4)
}
