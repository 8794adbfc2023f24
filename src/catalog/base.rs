//! The catalog rows that the WAL does not hold: those of a data directory or a catalog file.
//!
//! A page from a data directory is the page as it was at its own LSN, and so is taken in exactly
//! like an image logged there. Replay from the last checkpoint supplies what the files lag behind.

use super::files::{self, FileKind};
use super::row::Row;
use super::schema::Catalog;
use super::snapshot::Snapshot;
use super::store::{Age, Store};
use super::{DatabaseName, Error};
use crate::cluster::{DataDirectory, DatabaseFolder};
use crate::pg::page::Page;
use crate::pg::{BlockNumber, FileNode, Lsn, Malformed, Oid, PAGE_SIZE, Xid};
use crate::source::Wal;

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
        let is_later = found > expected && lsn >= last_start(wal);
        if found != expected && !is_later {
            return Err(Error::OtherTimeline { what, lsn, found, expected });
        }
        Ok(())
    }
}

fn last_start(wal: &Wal) -> Lsn {
    wal.segments().last().map_or(Lsn::MIN, |segment| segment.start())
}

enum Item<'a> {
    /// Compressed, since a burst of DDL can leave very many waiting.
    Page {
        file: FileNode,
        block: BlockNumber,
        packed: Box<[u8]>,
    },
    Rows(&'a Snapshot),
}

/// The parts of a base that wait for the scan to reach their LSN.
#[derive(Default)]
pub(super) struct Pending<'a> {
    /// The next one due comes last.
    items: Vec<(Lsn, Item<'a>)>,
    /// Whether the base lacked a catalog or a page.
    pub(super) has_holes: bool,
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
                let newest = fork.map_or(Lsn::MAX, |fork| fork.lsn);
                let mut loader = Loader { directory, now, newest, store, pending: &mut pending };
                for folder in folders(directory, database)? {
                    loader.load_database(folder)?;
                }
            }
            Base::File(snapshot) => {
                for row in &snapshot.rows {
                    store.files.learn(files::key(row.file), FileKind::Followed(row.row.catalog()));
                    if let Row::Class(class) = &row.row {
                        store.files.learn_from(row.file.database, class);
                    }
                }
                pending.items.push((snapshot.lsn, Item::Rows(snapshot)));
                pending.has_holes = database.is_some_and(|database| snapshot.omits(database));
            }
        }
        pending.items.sort_by_key(|(lsn, _)| std::cmp::Reverse(*lsn));
        pending.apply_up_to(now, Age::InRange, store);
        Ok(pending)
    }

    /// The newest LSN that is still waiting.
    pub(super) fn newest(&self) -> Option<Lsn> {
        self.items.first().map(|(lsn, _)| *lsn)
    }

    pub(super) fn apply_up_to(&mut self, now: Lsn, age: Age, store: &mut Store) {
        while let Some((lsn, item)) = self.items.pop_if(|(lsn, _)| *lsn <= now) {
            match item {
                Item::Page { file, block, packed } => {
                    let bytes = lz4_flex::decompress(&packed, PAGE_SIZE).unwrap_or_default();
                    if let Ok(page) = Page::parse(&bytes) {
                        store.image(file, block, page, lsn, age);
                    }
                }
                Item::Rows(snapshot) => {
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
    let only = match wanted {
        Some(DatabaseName::Oid(oid)) => Some(*oid),
        Some(DatabaseName::Name(wanted)) => directory
            .database_names()?
            .into_iter()
            .find(|(_, name)| name == wanted)
            .map(|(oid, _)| oid),
        None => None,
    };
    let mut folders = directory.databases()?;
    folders.retain(|folder| only.is_none_or(|oid| oid == folder.database));
    folders.push(DatabaseFolder::GLOBAL);
    Ok(folders)
}

struct Loader<'a, 'base> {
    directory: &'a DataDirectory,
    now: Lsn,
    newest: Lsn,
    store: &'a mut Store,
    pending: &'a mut Pending<'base>,
}

impl Loader<'_, '_> {
    fn load_database(&mut self, folder: DatabaseFolder) -> Result<(), Error> {
        let mut places: Vec<(Oid, Oid)> = self.directory.relation_map(folder)?.entries().collect();
        let layout = self.directory.control().layout;
        let is_global = folder.database == DatabaseFolder::GLOBAL.database;
        // pg_class comes first, and says where the catalogs that are not mapped are.
        for &catalog in Catalog::ALL {
            if (catalog == Catalog::Database) != is_global
                || catalog.columns(layout).next().is_none()
            {
                continue;
            }
            let mut numbers: Vec<Oid> = places
                .iter()
                .filter(|(oid, _)| *oid == catalog.oid())
                .map(|place| place.1)
                .collect();
            numbers.sort_unstable();
            numbers.dedup();
            let mut is_found = false;
            for number in numbers {
                is_found |= self.load_file(catalog, folder.file(number), &mut places)?;
            }
            // No table's name or choice rests on these two, so a copy may leave their bulk out.
            let is_needed = !matches!(catalog, Catalog::Rule | Catalog::Function);
            self.pending.has_holes |= is_needed && !is_found;
        }
        for (oid, number) in places {
            self.store.files.learn((folder.database, number), FileKind::of_relation(oid));
        }
        Ok(())
    }

    fn load_file(
        &mut self,
        catalog: Catalog,
        file: FileNode,
        places: &mut Vec<(Oid, Oid)>,
    ) -> Result<bool, Error> {
        self.store.files.learn(files::key(file), FileKind::Followed(catalog));
        let layout = self.directory.control().layout;
        Ok(self.directory.read_pages(file, |block, bytes| {
            let page = Page::parse(bytes)?;
            for item in page.items() {
                if let (_, crate::pg::page::Item::Tuple(tuple)) = item?
                    && catalog == Catalog::Class
                {
                    places.extend(catalog_place(tuple, layout)?);
                }
            }
            if page.lsn() <= self.now {
                self.store.image(file, block, page, self.now, Age::InRange);
            } else if page.lsn() <= self.newest {
                let packed = lz4_flex::compress(bytes).as_slice().into();
                self.pending.items.push((page.lsn(), Item::Page { file, block, packed }));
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
    Ok(match super::decode::decode(Catalog::Class, tuple, layout)? {
        Some(Row::Class(class)) if class.file.is_valid() => Some((class.oid, class.file)),
        _ => None,
    })
}
