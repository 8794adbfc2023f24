//! Whether a superseded version can still be found through its catalog's indexes.
//!
//! A scan that finds a whole HOT chain dead marks its index entry so, and logs nothing. The row stays
//! on its page, but no lookup reaches it again. Only the index's file shows that.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::index::History;
use super::view::Moment;
use crate::catalog::mvcc::Version;
use crate::catalog::rows::{Class, FileKind};
use crate::cluster::{self, DataDirectory, DatabaseFolder};
use crate::pg::page::{Item, Page};
use crate::pg::{FileNode, Oid, Tid};

/// From the worst to the best.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reachable {
    No,
    /// A file is missing, or was not read.
    #[default]
    Unknown,
    Yes,
}

/// Through which of its catalog's indexes a version can be found.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Reachability {
    /// Those that decoding looks an object up in, once it has its OID.
    pub(crate) by_key: Reachable,
    /// `None` for a catalog that is not searched by name.
    pub(crate) by_name: Option<Reachable>,
}

#[derive(Debug, Default)]
pub(crate) struct IndexEntries(FxHashMap<(FileNode, Tid), Reachability>);

impl IndexEntries {
    /// Reads the indexes of the catalogs that hold these versions.
    pub(crate) fn read<'a>(
        directory: &DataDirectory,
        history: &History,
        versions: impl Iterator<Item = &'a Version>,
    ) -> Result<Self, cluster::Error> {
        let mut by_file: BTreeMap<FileNode, Vec<&Version>> = BTreeMap::new();
        versions.for_each(|version| by_file.entry(version.file).or_default().push(version));
        let mut entries = FxHashMap::default();
        for (file, versions) in by_file {
            let (by_key, by_name): (Vec<Oid>, Vec<Oid>) = match history.file_kind(versions[0]) {
                FileKind::Table(system) => {
                    (system.lookup_indexes().collect(), system.name_indexes().collect())
                }
                FileKind::Toast(system) => (system.toast_indexes().collect(), Vec::new()),
                FileKind::Unidentified | FileKind::Unread | FileKind::UserTable => continue,
            };
            let has_names = !by_name.is_empty();
            let by_key = reachable_rows(directory, history, file, &by_key)?;
            let by_name = reachable_rows(directory, history, file, &by_name)?;
            for version in versions {
                let reach = |rows: &Option<FxHashSet<Tid>>| match rows {
                    Some(rows) if rows.contains(&version.tid) => Reachable::Yes,
                    Some(_) => Reachable::No,
                    None => Reachable::Unknown,
                };
                entries.insert(
                    (file, version.tid),
                    Reachability {
                        by_key: reach(&by_key),
                        by_name: has_names.then(|| reach(&by_name)),
                    },
                );
            }
        }
        Ok(Self(entries))
    }

    pub(crate) fn of(&self, version: &Version) -> Reachability {
        self.0.get(&(version.file, version.tid)).copied().unwrap_or_default()
    }
}

/// The rows of `file` that each of `indexes` leads to; `None` if there is none, or a file is missing.
fn reachable_rows(
    directory: &DataDirectory,
    history: &History,
    file: FileNode,
    indexes: &[Oid],
) -> Result<Option<FxHashSet<Tid>>, cluster::Error> {
    let folder = DatabaseFolder { database: file.database, tablespace: file.tablespace };
    let Ok(map) = directory.relation_map(folder) else { return Ok(None) };
    let view = history.view(file.database, Moment::at(history.end().lsn));
    let mut roots: Option<FxHashSet<Tid>> = None;
    for &index in indexes {
        let mapped = map.entries().find(|&(oid, _)| oid == index).map(|(_, number)| number);
        let number = match mapped.or_else(|| Some(view.get::<Class>(index)?.file)) {
            Some(number) => number,
            // Only other majors have this index.
            None if view.is_whole::<Class>() => continue,
            None => return Ok(None),
        };
        let Some(mut entries) = directory.reachable_tids(folder.file(number))? else {
            return Ok(None);
        };
        entries.retain(|tid| roots.as_ref().is_none_or(|roots| roots.contains(tid)));
        roots = Some(entries);
    }
    roots.map_or(Ok(None), |roots| follow_hot_chains(directory, file, &roots))
}

fn follow_hot_chains(
    directory: &DataDirectory,
    file: FileNode,
    roots: &FxHashSet<Tid>,
) -> Result<Option<FxHashSet<Tid>>, cluster::Error> {
    let mut reachable = FxHashSet::default();
    let exists = directory.read_pages(file, |block, bytes| {
        let items: FxHashMap<u16, Item<'_>> =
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
