//! Finding versions by their row's key, and pg_class rows by their file.

use std::ops::Range;

use super::row::{Row, RowKey};
use super::schema::Catalog;
use super::version::{Version, VersionId};
use crate::pg::{Lsn, Oid};

/// Sorted lists of the versions whose content is known.
pub(super) struct Lookup {
    /// By database and key, and each row's versions from the oldest to the newest.
    by_key: Vec<VersionId>,
    by_file: Vec<((Oid, Oid), VersionId)>,
}

fn key(version: &Version) -> Option<(Oid, RowKey)> {
    Some((version.file.database, version.row()?.key()))
}

impl Lookup {
    pub(super) fn new(versions: &[Version]) -> Self {
        let known = || {
            (0..)
                .map(VersionId::at)
                .zip(versions)
                .filter(|(_, v)| v.row().is_some() && !v.life().is_replaced)
        };
        let mut by_key: Vec<_> = known().map(|(id, _)| id).collect();
        by_key.sort_by_key(|id| key(&versions[id.index()]));
        for row in
            by_key.chunk_by_mut(|a, b| key(&versions[a.index()]) == key(&versions[b.index()]))
        {
            row.sort_by_key(|id| {
                let version = &versions[id.index()];
                let life = version.life();
                let from = version.born.commit.max(life.watched.start);
                (
                    from,
                    version.born.record(),
                    life.watched.end,
                    life.ended.commit,
                    version.file.number,
                )
            });
        }
        let files = known().filter_map(|(id, version)| match version.row()? {
            Row::Class(class) => {
                // A mapped catalog has no file number here, and is in its first file until rewritten.
                let is_mapped = class.oid.is_builtin() && !class.file.is_valid();
                Some(((version.file.database, if is_mapped { class.oid } else { class.file }), id))
            }
            _ => None,
        });
        let mut by_file: Vec<_> = files.collect();
        by_file.sort_unstable();
        Self { by_key, by_file }
    }

    /// The versions of the rows that `owners` have in a catalog.
    pub(super) fn owned_by(
        &self,
        versions: &[Version],
        database: Oid,
        catalog: Catalog,
        owners: Range<u64>,
    ) -> &[VersionId] {
        let position = |owner: u64| {
            self.by_key.partition_point(|id| {
                key(&versions[id.index()]).is_some_and(|(found, key)| {
                    (found, key.catalog, u64::from(key.owner.0)) < (database, catalog, owner)
                })
            })
        };
        &self.by_key[position(owners.start)..position(owners.end)]
    }

    /// The versions of pg_class rows that name this file.
    pub(super) fn in_file(&self, database: Oid, number: Oid) -> impl Iterator<Item = VersionId> {
        let start = self.by_file.partition_point(|(file, _)| *file < (database, number));
        let found = self.by_file[start..].iter();
        found.take_while(move |(file, _)| *file == (database, number)).map(|(_, id)| *id)
    }

    pub(super) fn all(&self) -> &[VersionId] {
        &self.by_key
    }

    /// Each row's version that is visible at `lsn`; of copies, the one in the newest file.
    pub(super) fn latest_copies<'a>(
        &'a self,
        versions: &'a [Version],
        lsn: Lsn,
    ) -> impl Iterator<Item = &'a Version> {
        rows(versions, &self.by_key).filter_map(move |row| {
            let mut newest_first = row.iter().rev().map(|id| &versions[id.index()]);
            newest_first.find(|version| version.visibility(None).contains(&lsn))
        })
    }
}

/// Splits sorted versions into those of each row, without walking through a row that has many.
pub(super) fn rows<'a>(
    versions: &'a [Version],
    mut sorted: &'a [VersionId],
) -> impl Iterator<Item = &'a [VersionId]> {
    std::iter::from_fn(move || {
        let first = key(&versions[sorted.first()?.index()]);
        let len = sorted.partition_point(|id| key(&versions[id.index()]) == first);
        sorted.split_off(..len)
    })
}
