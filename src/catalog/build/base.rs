//! The catalog rows that the WAL does not hold: those of a data directory or a catalog file.
//!
//! A page from a data directory is the page as it was at its own LSN, and so is taken in exactly
//! like an image logged there. Replay from the last checkpoint supplies what the files lag behind.
//!
//! Decoding a database's built-in rows takes as long as scanning 100 MB of WAL. So the bulk of them
//! sleep until the scan is under way, and for good in a database that has no tables and no DDL.

use std::collections::BTreeSet;

use rustc_hash::{FxHashMap, FxHashSet};

use super::store::{PageOrigin, Store};
use crate::catalog::error::Error;
use crate::catalog::rows::{
    Catalog, FileKind, Row, SYSTEM_CATALOGS, SystemCatalog, Treatment, decode,
};
use crate::catalog::select::DatabaseName;
use crate::catalog::snapshot::Snapshot;
use crate::cluster::{DataDirectory, DatabaseFolder};
use crate::heap::FileKey;
use crate::pg::page::Page;
use crate::pg::{BlockNumber, FileNode, Lsn, Malformed, Oid, PAGE_SIZE, Xid};
use crate::source::Wal;
use crate::xact;

#[derive(Clone, Copy)]
pub(crate) enum Base<'a> {
    /// Only what the WAL itself shows.
    None,
    Directory(&'a DataDirectory),
    File(&'a Snapshot),
}

impl Base<'_> {
    /// The base shows every change before this LSN.
    pub(crate) fn lsn(self) -> Option<Lsn> {
        match self {
            Self::None => None,
            Self::Directory(directory) => Some(directory.replay_start()),
            Self::File(snapshot) => Some(snapshot.lsn),
        }
    }

    /// The OID of the database that has this name in the base.
    pub(super) fn database(self, wanted: &DatabaseName) -> Result<Option<Oid>, Error> {
        Ok(match (wanted, self) {
            (&DatabaseName::Oid(oid), _) => Some(oid),
            (DatabaseName::Name(wanted), Self::Directory(directory)) => {
                let mut names = directory.database_names()?.into_iter();
                names.find(|(_, name)| name == wanted).map(|(oid, _)| oid)
            }
            (_, Self::File(snapshot)) => snapshot.database(wanted).map(|database| database.oid),
            (_, Self::None) => None,
        })
    }

    pub(super) fn next_xid(self) -> Option<Xid> {
        match self {
            Self::None => None,
            Self::Directory(directory) => Some(directory.control().next_xid),
            Self::File(snapshot) => Some(snapshot.next_xid),
        }
    }

    /// Refuses a base that does not belong to this WAL.
    pub(super) fn check(self, wal: &Wal) -> Result<(), Error> {
        let (what, found) = match self {
            Self::None => return Ok(()),
            Self::Directory(directory) => {
                (directory.path().display().to_string(), directory.control().system_id)
            }
            Self::File(snapshot) => ("the catalog file".to_owned(), snapshot.system_id),
        };
        let expected = wal.identity().system_id;
        if found != expected {
            return Err(Error::OtherCluster { what, found, expected });
        }
        let (lsn, found) = match self {
            Self::Directory(directory) => {
                (directory.control().checkpoint, directory.control().timeline)
            }
            // Its LSN is where the next record would start, which may be where a child timeline does.
            Self::File(&Snapshot { lsn, timeline: Some(timeline), .. }) => {
                (Lsn(lsn.0.saturating_sub(crate::wal::LONGEST_PAGE_HEADER + 1)), timeline)
            }
            Self::File(_) | Self::None => return Ok(()),
        };
        let expected = wal.timeline_at(lsn);
        // Past the end of the WAL given, a later timeline may well have followed.
        let is_later =
            found > expected && wal.segments().last().is_none_or(|last| lsn >= last.start());
        if found != expected && !is_later {
            return Err(Error::OtherTimeline { what, lsn, found, expected });
        }
        if let Self::Directory(directory) = self
            && found == expected
            && xact::contradicts(wal, directory.control())?
        {
            return Err(Error::Diverged { what, lsn });
        }
        Ok(())
    }
}

enum Part<'a> {
    /// Compressed, since a burst of DDL can leave very many waiting.
    Page {
        file: FileNode,
        block: BlockNumber,
        packed: Box<[u8]>,
    },
    Rows(&'a Snapshot),
}

/// A page that was due at `lsn`.
struct SleepingPage {
    lsn: Lsn,
    file: FileNode,
    block: BlockNumber,
    bytes: Box<[u8]>,
}

/// initdb fills no more of any catalog.
const BUILTIN_BLOCKS: u32 = 128;

/// Whether a catalog is large, and of no use in a database that has no tables.
fn may_sleep(catalog: Catalog) -> bool {
    use Catalog::*;
    matches!(
        catalog,
        Attribute
            | Type
            | Function
            | Operator
            | OperatorClass
            | SupportFunction
            | Collation
            | Chunk
    )
}

/// The parts of a base that wait for the scan to reach their LSN.
#[derive(Default)]
pub(super) struct Pending<'a> {
    /// The next one due comes last.
    parts: Vec<(Lsn, Part<'a>)>,
    /// By database.
    asleep: FxHashMap<Oid, Vec<SleepingPage>>,
    /// The databases that lack a catalog without which tables cannot be named or chosen.
    pub(super) incomplete: FxHashSet<Oid>,
    /// The catalogs of which the base has every row, by database.
    pub(super) whole: FxHashSet<(Oid, Catalog)>,
}

impl<'a> Pending<'a> {
    /// Reads the base, and puts what is older than `now` into the store at once.
    pub(super) fn load(
        base: Base<'a>,
        wal: &Wal,
        database: Option<&DatabaseName>,
        now: Lsn,
        store: &mut Store,
    ) -> Result<Self, Error> {
        let mut pending = Self::default();
        match base {
            Base::None => {}
            Base::Directory(directory) => {
                // A former primary may hold pages from past the fork, which this WAL never had.
                let timeline = directory.control().timeline;
                let fork = wal.forks().iter().find(|fork| fork.parent == timeline);
                let fork = fork.map(|fork| fork.lsn);
                let mut loader = Loader { directory, now, fork, store, pending: &mut pending };
                for folder in folders(directory, database)? {
                    loader.load_database(folder)?;
                }
            }
            Base::File(snapshot) => {
                for row in &snapshot.rows {
                    if let Some(system) = SystemCatalog::of(row.row.catalog()) {
                        store.files.learn(row.file, FileKind::Table(system));
                    }
                    if let Row::Class(class) = &row.row {
                        store.files.learn_from(row.file.database, class);
                    }
                }
                pending.whole.extend(snapshot.whole_catalogs());
                pending.parts.push((snapshot.lsn, Part::Rows(snapshot)));
                pending.incomplete.extend(database.and_then(|database| snapshot.omitted(database)));
            }
        }
        pending.parts.sort_by_key(|(lsn, _)| std::cmp::Reverse(*lsn));
        pending.apply_up_to(now, PageOrigin::InRange, store);
        Ok(pending)
    }

    /// CREATE DATABASE has begun to log every page of a database, whose files may still be empty.
    pub(super) fn note_logged_database(&mut self, database: Oid) {
        self.incomplete.remove(&database);
        let own = Catalog::ALL.iter().filter(|catalog| !catalog.is_shared());
        self.whole.extend(own.map(|&catalog| (database, catalog)));
    }

    /// Must come before any other change to the database's pages.
    #[inline]
    pub(super) fn wake(&mut self, database: Oid, store: &mut Store) {
        for SleepingPage { lsn, file, block, bytes } in
            self.asleep.remove(&database).unwrap_or_default()
        {
            if let Ok(page) = Page::parse(&bytes) {
                store.image(file, block, page, lsn, PageOrigin::InRange);
            }
        }
    }

    /// Wakes the databases that have tables.
    pub(super) fn wake_used(&mut self, store: &mut Store) {
        let used = self.asleep.keys().copied().filter(|it| store.used_databases.contains(it));
        used.collect::<BTreeSet<_>>().into_iter().for_each(|database| self.wake(database, store));
    }

    pub(super) fn wake_all(&mut self, store: &mut Store) {
        let all: BTreeSet<_> = self.asleep.keys().copied().collect();
        all.into_iter().for_each(|database| self.wake(database, store));
    }

    /// The catalogs of which the store has been given every row, by database.
    pub(super) fn whole_catalogs(&self) -> FxHashSet<(Oid, Catalog)> {
        let is_asleep =
            |database, catalog| may_sleep(catalog) && self.asleep.contains_key(&database);
        self.whole.iter().copied().filter(|&(database, it)| !is_asleep(database, it)).collect()
    }

    /// The newest LSN that is still waiting.
    pub(super) fn newest(&self) -> Option<Lsn> {
        self.parts.first().map(|(lsn, _)| *lsn)
    }

    pub(super) fn apply_up_to(&mut self, now: Lsn, age: PageOrigin, store: &mut Store) {
        while let Some((lsn, item)) = self.parts.pop_if(|(lsn, _)| *lsn <= now) {
            match item {
                Part::Page { file, block, packed } => {
                    let bytes = lz4_flex::decompress(&packed, PAGE_SIZE).unwrap_or_default();
                    if let Ok(page) = Page::parse(&bytes) {
                        store.image(file, block, page, lsn, age);
                    }
                }
                Part::Rows(snapshot) => {
                    snapshot.rows.iter().for_each(|row| store.snapshot_row(row, age));
                }
            }
        }
    }
}

/// The shared folder, and that of the database asked for or of all.
fn folders(
    directory: &DataDirectory,
    wanted: Option<&DatabaseName>,
) -> Result<Vec<DatabaseFolder>, Error> {
    let only = wanted.map(|name| Base::Directory(directory).database(name)).transpose()?.flatten();
    let mut folders = directory.databases()?;
    folders.retain(|folder| only.is_none_or(|oid| oid == folder.database));
    folders.push(DatabaseFolder::GLOBAL);
    Ok(folders)
}

struct Loader<'a, 'base> {
    directory: &'a DataDirectory,
    now: Lsn,
    fork: Option<Lsn>,
    store: &'a mut Store,
    pending: &'a mut Pending<'base>,
}

impl Loader<'_, '_> {
    fn load_database(&mut self, folder: DatabaseFolder) -> Result<(), Error> {
        let mut places: Vec<(Oid, Oid)> = self.directory.relation_map(folder)?.entries().collect();
        let layout = self.directory.control().layout;
        let is_global = folder.database == DatabaseFolder::GLOBAL.database;
        for system in SYSTEM_CATALOGS.iter().filter(|system| system.is_shared == is_global) {
            let Treatment::Followed(catalog) = system.treatment else { continue };
            if catalog.columns(layout).next().is_none() {
                continue;
            }
            if self.load_relation(system.oid, folder, &mut places)? {
                self.pending.whole.insert((folder.database, catalog));
            } else if catalog.describes_tables() {
                self.pending.incomplete.insert(folder.database);
            }
            for toast in system.toast_tables() {
                self.load_relation(toast, folder, &mut places)?;
            }
        }
        for (oid, number) in places {
            self.store
                .files
                .learn(FileKey { database: folder.database, number }, FileKind::of_relation(oid));
        }
        Ok(())
    }

    /// Reads each file that `places` gives for the relation. Returns whether there was one.
    fn load_relation(
        &mut self,
        oid: Oid,
        folder: DatabaseFolder,
        places: &mut Vec<(Oid, Oid)>,
    ) -> Result<bool, Error> {
        let numbers = places.iter().filter(|place| place.0 == oid).map(|place| place.1);
        let mut is_found = false;
        for number in numbers.collect::<BTreeSet<Oid>>() {
            is_found |= self.load_file(FileKind::of_relation(oid), folder.file(number), places)?;
        }
        Ok(is_found)
    }

    fn load_file(
        &mut self,
        kind: FileKind,
        file: FileNode,
        places: &mut Vec<(Oid, Oid)>,
    ) -> Result<bool, Error> {
        self.store.files.learn(file, kind);
        let layout = self.directory.control().layout;
        let sleeps = file.database.is_valid() && kind.rows().is_some_and(may_sleep);
        Ok(self.directory.read_pages(file, |block, bytes| {
            let page = Page::parse(bytes)?;
            for item in page.items() {
                if let (_, crate::pg::page::Item::Tuple(tuple)) = item?
                    && kind.rows() == Some(Catalog::Class)
                {
                    places.extend(catalog_place(tuple, layout)?);
                }
            }
            if page.lsn() <= self.now && sleeps && block.0 < BUILTIN_BLOCKS {
                let page = SleepingPage { lsn: self.now, file, block, bytes: bytes.into() };
                self.pending.asleep.entry(file.database).or_default().push(page);
            } else if page.lsn() <= self.now {
                self.store.image(file, block, page, self.now, PageOrigin::InRange);
            } else if self.fork.is_none_or(|fork| page.lsn() <= fork) {
                let packed = lz4_flex::compress(bytes).as_slice().into();
                self.pending.parts.push((page.lsn(), Part::Page { file, block, packed }));
            }
            Ok(())
        })?)
    }
}

/// The OID and file number in a catalog's own pg_class row.
fn catalog_place(
    seen: crate::pg::page::PageTuple<'_>,
    layout: &crate::pg::Layout,
) -> Result<Option<(Oid, Oid)>, Malformed> {
    let tuple = crate::pg::tuple::Tuple::new(seen.infomask2, seen.infomask, seen.hoff, seen.body)?;
    if !crate::pg::Fields::new(tuple.data()).oid()?.is_builtin() {
        return Ok(None);
    }
    Ok(match decode(Catalog::Class, tuple, layout)? {
        Some(Row::Class(class)) if class.file.is_valid() => Some((class.oid, class.file)),
        _ => None,
    })
}
