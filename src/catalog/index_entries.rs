//! Whether a superseded version can still be found through its catalog's indexes.
//!
//! A scan that finds a whole HOT chain dead marks its index entry so, and logs nothing. The row stays
//! on its page, but no lookup reaches it again. Only the index's file shows that.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use super::history::History;
use super::row::Class;
use super::schema::Catalog;
use super::version::Version;
use super::view::Moment;
use crate::cluster::{self, DataDirectory, DatabaseFolder};
use crate::pg::page::{Item, Page};
use crate::pg::{FileNode, Oid, Tid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reachable {
    Yes,
    No,
    /// A file is missing.
    Unknown,
}

/// The indexes through which decoding looks up a catalog's rows.
fn indexes_used(catalog: Catalog) -> &'static [u32] {
    match catalog {
        Catalog::Class => &[2662, 3455],
        Catalog::Attribute => &[2659],
        Catalog::Type => &[2703],
        Catalog::Function => &[2690],
        Catalog::Enum => &[3502],
        Catalog::Range => &[3542],
        Catalog::Namespace => &[2685],
        Catalog::Index => &[2678, 2679],
        Catalog::Inherits => &[2680],
        Catalog::Constraint => &[2665],
        Catalog::Publication => &[6110, 6111],
        Catalog::PublishedTable => &[6113],
        Catalog::PublishedSchema => &[6239],
        Catalog::ColumnDefault | Catalog::Trigger | Catalog::Rule | Catalog::Database => &[],
    }
}

/// Reads each catalog's indexes when first asked about it.
pub(crate) struct IndexEntries<'a> {
    directory: &'a DataDirectory,
    history: &'a History,
    reachable: HashMap<FileNode, Option<HashSet<Tid>>>,
}

impl<'a> IndexEntries<'a> {
    pub(crate) fn new(directory: &'a DataDirectory, history: &'a History) -> Self {
        Self { directory, history, reachable: HashMap::new() }
    }

    pub(crate) fn reach(&mut self, version: &Version) -> Result<Reachable, cluster::Error> {
        let Some(catalog) = version.catalog() else { return Ok(Reachable::Unknown) };
        let reachable = match self.reachable.entry(version.file) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(read(self.directory, self.history, catalog, version.file)?)
            }
        };
        Ok(match reachable {
            Some(tids) if tids.contains(&version.tid) => Reachable::Yes,
            Some(_) => Reachable::No,
            None => Reachable::Unknown,
        })
    }
}

/// The rows that every index used leads to, directly or along a HOT chain.
fn read(
    directory: &DataDirectory,
    history: &History,
    catalog: Catalog,
    file: FileNode,
) -> Result<Option<HashSet<Tid>>, cluster::Error> {
    let folder = DatabaseFolder { database: file.database, tablespace: file.tablespace };
    let Ok(map) = directory.relation_map(folder) else { return Ok(None) };
    let view = history.view(file.database, Moment::at(history.end().lsn));
    let mut roots: Option<HashSet<Tid>> = None;
    for &index in indexes_used(catalog) {
        let mapped = map.entries().find(|&(oid, _)| oid == Oid(index)).map(|(_, number)| number);
        let Some(number) = mapped.or_else(|| Some(view.get::<Class>(Oid(index))?.file)) else {
            return Ok(None);
        };
        let Some(mut entries) = directory.reachable_tids(folder.file(number))? else {
            return Ok(None);
        };
        entries.retain(|tid| roots.as_ref().is_none_or(|roots| roots.contains(tid)));
        roots = Some(entries);
    }
    let roots = roots.unwrap_or_default();
    let mut reachable = HashSet::new();
    let exists = directory.read_pages(file, |block, bytes| {
        let items: HashMap<u16, Item<'_>> =
            Page::parse(bytes)?.items().collect::<Result<_, _>>()?;
        for &root in items.keys().filter(|&&offset| roots.contains(&Tid { block, offset })) {
            let mut next = Some(root);
            while let Some(offset) = next.filter(|&offset| reachable.insert(Tid { block, offset }))
            {
                next = match items.get(&offset) {
                    Some(Item::Redirect(to)) => Some(*to),
                    Some(Item::Tuple(tuple)) if tuple.is_hot_updated() => Some(tuple.next.offset),
                    _ => None,
                };
            }
        }
        Ok(())
    })?;
    Ok(exists.then_some(reachable))
}
