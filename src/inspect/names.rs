//! What a file is called, and whether it belongs to a chosen table, fast enough for every record.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::catalog::rows::{CatalogPart, Class, Index, RelationName, SystemCatalog};
use crate::catalog::{self, Base, Choice, Coverage, History, Moment, Reach, Selection, Sources};
use crate::pg::{FileNode, Lsn, Oid, quote};
use crate::rmgr::heap::Heap;
use crate::rmgr::smgr::Smgr;
use crate::rmgr::standby::Standby;
use crate::source::Wal;
use crate::wal::{Record, RmgrId, ScanOptions};

pub(crate) struct Names {
    pub(crate) history: History,
    pub(crate) selection: Selection,
    is_anything_chosen: bool,
    /// By database and OID: the table of each index, and of each TOAST table.
    owners: FxHashMap<(Oid, Oid), Oid>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NamedRelation {
    pub(crate) oid: Oid,
    /// As SQL writes it.
    pub(crate) name: String,
    /// The same, safe for a terminal.
    pub(crate) printable: String,
    pub(crate) is_toast: bool,
}

impl NamedRelation {
    fn new(oid: Oid, name: &RelationName, is_toast: bool) -> Self {
        let name = name.to_string();
        Self { oid, printable: quote::terminal(&name).into_owned(), name, is_toast }
    }

    /// A system catalog stays in the file numbered after its OID until it is rewritten.
    fn of_catalog_file(number: Oid) -> Option<Self> {
        let (_, part) = SystemCatalog::of_relation(number)?;
        Some(Self::new(number, &SystemCatalog::relation_name(number)?, part == CatalogPart::Toast))
    }
}

struct KnownFile {
    epoch: Option<usize>,
    relation: Option<NamedRelation>,
    coverage: Coverage,
}

/// The answers that one thread has had so far.
#[derive(Default)]
pub(crate) struct NameCache {
    files: FxHashMap<FileNode, KnownFile>,
    /// Each name with its epoch.
    databases: FxHashMap<Oid, (Option<usize>, Option<String>)>,
    /// The first file that was left out, though it may belong to a chosen table.
    pub(crate) doubtful: Option<FileNode>,
}

/// These give what [`Names::prepare`] has looked up, so that several answers can be held at once.
impl NameCache {
    #[inline]
    pub(crate) fn relation(&self, file: FileNode) -> Option<&NamedRelation> {
        self.files.get(&file)?.relation.as_ref()
    }

    #[inline]
    pub(crate) fn database(&self, database: Oid) -> Option<&str> {
        self.databases.get(&database)?.1.as_deref()
    }
}

/// The transient copy of a rewrite stands for its table, even where that has no known name.
fn real_oid(class: &Class) -> Oid {
    if class.relrewrite.is_valid() { class.relrewrite } else { class.oid }
}

/// Where to look for names, and which of them are chosen.
pub(crate) struct NameSearch<'a> {
    pub(crate) wal: &'a Wal,
    pub(crate) range: Range<Lsn>,
    pub(crate) base: Base<'a>,
    /// A base that is newer than the range tells all of it only through the WAL in between.
    pub(crate) reads_on_to_base: bool,
    pub(crate) reach: Reach,
    pub(crate) choice: &'a Choice,
    /// A chosen name covers every relation that bore it from here on.
    pub(crate) since: Lsn,
    pub(crate) options: &'a ScanOptions,
}

impl NameSearch<'_> {
    pub(crate) fn run(self) -> Result<Names, catalog::Error> {
        let Self { wal, mut range, base, reach, choice, .. } = self;
        if self.reads_on_to_base && base.lsn() >= Some(range.start) {
            range.end = Lsn::MAX;
        }
        // A command's own short batches would only slow this scan down.
        let options = &ScanOptions { batch_len: ScanOptions::BATCH_LEN, ..self.options.clone() };
        let database = choice.database.as_ref();
        let history = History::build(&Sources { wal, range, base, database, reach, options })?;
        Names::new(history, choice, self.since)
    }
}

impl Names {
    fn new(history: History, choice: &Choice, since: Lsn) -> Result<Self, catalog::Error> {
        let selection = Selection::resolve(choice, &history, since)?;
        let indexes = history.every::<Index>().map(|(at, index)| (at, index.oid, index.relation));
        let toasts = history.every::<Class>().filter(|(_, class)| class.toast.is_valid());
        // During a rewrite two relations swap TOAST tables, and both stand for the same table.
        let toasts = toasts.map(|(at, class)| (at, class.toast, real_oid(class)));
        let owners =
            indexes.chain(toasts).map(|(at, part, owner)| ((at.file.database, part), owner));
        let is_anything_chosen = *choice != Choice::default();
        Ok(Self { owners: owners.collect(), history, selection, is_anything_chosen })
    }

    pub(crate) fn is_anything_chosen(&self) -> bool {
        self.is_anything_chosen
    }

    pub(crate) fn database(&self, database: Oid, lsn: Lsn) -> Option<String> {
        self.history.database_name(database, lsn).map(|name| name.text().into_owned())
    }

    /// The name that a relation has at `lsn`, or else the nearest known.
    pub(crate) fn relation_name(&self, database: Oid, oid: Oid, lsn: Lsn) -> Option<RelationName> {
        let from_rows = self.history.relation_name(database, oid, lsn);
        from_rows.or_else(|| SystemCatalog::relation_name(oid))
    }

    /// The table that an index or a TOAST table serves. Any other relation is its own.
    pub(crate) fn table_of(&self, database: Oid, relation: Oid) -> Oid {
        let owner = |oid| self.owners.get(&(database, oid)).copied().unwrap_or(oid);
        // Twice, for the index of a TOAST table.
        owner(owner(relation))
    }

    #[inline]
    pub(crate) fn relation<'c>(
        &self,
        cache: &'c mut NameCache,
        file: FileNode,
        lsn: Lsn,
    ) -> Option<&'c NamedRelation> {
        self.look_up(cache, file, lsn).relation.as_ref()
    }

    /// Puts into the cache what a database and some files are called at `lsn`.
    #[inline]
    pub(crate) fn prepare(
        &self,
        cache: &mut NameCache,
        database: Option<Oid>,
        files: impl Iterator<Item = FileNode>,
        lsn: Lsn,
    ) {
        let epoch = self.history.epoch(Moment::at(lsn));
        if let Some(oid) = database
            && cache.databases.get(&oid).is_none_or(|known| known.0 != epoch)
        {
            cache.databases.insert(oid, (epoch, self.database(oid, lsn)));
        }
        files.for_each(|file| _ = self.look_up(cache, file, lsn));
    }

    /// Whether the record changes, locks or truncates a chosen table, its indexes or its TOAST table.
    #[inline]
    pub(crate) fn takes(&self, cache: &mut NameCache, record: &Record<'_>) -> bool {
        !self.is_anything_chosen
            || record.blocks().any(|block| self.takes_file(cache, block.file(), record.lsn()))
            || (record.blocks().len() == 0 && self.takes_without_blocks(cache, record))
    }

    #[inline]
    pub(crate) fn takes_file(&self, cache: &mut NameCache, file: FileNode, lsn: Lsn) -> bool {
        let coverage = self.look_up(cache, file, lsn).coverage;
        if coverage == Coverage::Unknown {
            cache.doubtful.get_or_insert(file);
        }
        coverage > Coverage::Unknown
    }

    fn takes_without_blocks(&self, cache: &mut NameCache, record: &Record<'_>) -> bool {
        let lsn = record.lsn();
        let is_chosen = |database, oid| self.coverage(database, oid, lsn) > Coverage::Unknown;
        match record.rmgr() {
            RmgrId::SMGR => Smgr::parse(record).is_ok_and(|smgr| {
                let (Smgr::Create { file, .. } | Smgr::Truncate { file, .. }) = smgr;
                self.takes_file(cache, file, lsn)
            }),
            RmgrId::HEAP => matches!(Heap::parse(record), Ok(Heap::Truncate(truncate))
                if truncate.relations.iter().any(|oid| is_chosen(truncate.database, oid))),
            RmgrId::STANDBY => matches!(Standby::parse(record), Ok(Standby::Lock(locks))
                if locks.iter().any(|lock| is_chosen(lock.database, lock.relation))),
            _ => false,
        }
    }

    #[inline]
    fn look_up<'c>(&self, cache: &'c mut NameCache, file: FileNode, lsn: Lsn) -> &'c KnownFile {
        let epoch = self.history.epoch(Moment::at(lsn));
        let known = cache.files.entry(file).or_insert_with(|| self.examine(file, lsn, epoch));
        if known.epoch != epoch {
            *known = self.examine(file, lsn, epoch);
        }
        known
    }

    #[cold]
    fn examine(&self, file: FileNode, lsn: Lsn, epoch: Option<usize>) -> KnownFile {
        let Self { history, selection, .. } = self;
        let class = history.owner_of_file(file, lsn);
        let may_be_unseen = !history.is_complete() && !file.number.is_builtin();
        let has_unknown_owner = |class: &Class| {
            (class.is_index() || class.is_toast())
                && !self.owners.contains_key(&(file.database, class.oid))
        };
        let coverage = match class {
            _ if !selection.has_database(file.database) => Coverage::No,
            _ if selection.is_database_unresolved() => Coverage::Unknown,
            _ if selection.is_everything() && !selection.has_exclusions() => Coverage::Itself,
            Some(class) if !has_unknown_owner(class) => {
                self.coverage(file.database, real_oid(class), lsn)
            }
            _ if selection.is_everything() => Coverage::Itself,
            None if file.number.is_builtin() => {
                // A catalog whose row is not known is chosen only by its own name or OID.
                Some(self.coverage(file.database, file.number, lsn))
                    .filter(|&coverage| coverage == Coverage::Itself)
                    .unwrap_or(Coverage::No)
            }
            _ if may_be_unseen => Coverage::Unknown,
            _ => Coverage::No,
        };
        let relation = match class {
            Some(class) => (!class.relrewrite.is_valid()).then(|| {
                let name = history.name_of(file.database, class, lsn);
                NamedRelation::new(class.oid, &name, class.is_toast())
            }),
            None => NamedRelation::of_catalog_file(file.number),
        };
        KnownFile { epoch, relation, coverage }
    }

    fn coverage(&self, database: Oid, relation: Oid, lsn: Lsn) -> Coverage {
        let table = self.table_of(database, relation);
        self.selection.covers(&self.history, database, table, Moment::at(lsn))
    }
}
