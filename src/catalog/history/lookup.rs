//! Finding versions by their row's key, and pg_class rows by their file.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::catalog::mvcc::{Content, Version, VersionId, WHOLE_RANGE};
use crate::catalog::rows::{Catalog, Row, RowKey};
use crate::pg::{Lsn, Oid};

/// Sorted lists of the versions whose content is known.
pub(in crate::catalog) struct Lookup {
    /// By database and key, and each row's versions from the oldest to the newest.
    by_key: Vec<VersionId>,
    by_file: Vec<((Oid, Oid), VersionId)>,
    /// By database and `chunk_id`, the versions that point to a TOASTed value.
    by_toasted_value: Vec<((Oid, Oid), VersionId)>,
    /// By database and catalog, a range outside which every visible version is known.
    unknown: FxHashMap<(Oid, Option<Catalog>), Range<Lsn>>,
}

fn key(version: &Version) -> Option<(Oid, RowKey)> {
    Some((version.file.database, version.row()?.key()))
}

impl Lookup {
    pub(in crate::catalog) fn new(versions: &[Version]) -> Self {
        let known = || {
            (0..)
                .map(VersionId::at)
                .zip(versions)
                .filter(|(_, v)| v.row().is_some() && !v.extras().has_newer_copy)
        };
        let mut by_key: Vec<_> = known().map(|(id, _)| id).collect();
        by_key.sort_by_key(|id| key(&versions[id.index()]));
        for row in
            by_key.chunk_by_mut(|a, b| key(&versions[a.index()]) == key(&versions[b.index()]))
        {
            row.sort_by_key(|id| {
                let version = &versions[id.index()];
                let until = version.visibility(None).end;
                (version.known_from(), version.inserted.record(), until, version.file.number)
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
        let mut unknown = FxHashMap::default();
        let is_needed =
            |version: &&Version| !matches!(version.content, Content::Unneeded | Content::Opaque);
        for version in versions.iter().filter(is_needed) {
            let Range { start: from, end: until } = if version.extras().is_unproven {
                WHOLE_RANGE
            } else if version.is_unknown() {
                // Its own transaction sees it first.
                version.inserted.record().unwrap_or(WHOLE_RANGE.start)..version.visibility(None).end
            } else {
                continue;
            };
            let hull =
                unknown.entry((version.file.database, version.catalog())).or_insert(from..until);
            *hull = hull.start.min(from)..hull.end.max(until);
        }
        let values = known().flat_map(|(id, version)| {
            version.toasted_values().iter().map(move |&value| ((version.file.database, value), id))
        });
        let mut by_toasted_value: Vec<_> = values.collect();
        by_toasted_value.sort_unstable();
        Self { by_key, by_file, by_toasted_value, unknown }
    }

    /// Whether a version of unknown content may be visible in this catalog at `lsn`.
    pub(super) fn may_lack_rows(&self, database: Oid, catalog: Catalog, lsn: Lsn) -> bool {
        let hulls = [Some(catalog), None].map(|catalog| self.unknown.get(&(database, catalog)));
        hulls.into_iter().flatten().any(|hull| hull.contains(&lsn))
    }

    /// The versions of the rows that `owners` have in a catalog.
    pub(in crate::catalog) fn owned_by(
        &self,
        versions: &[Version],
        database: Oid,
        catalog: Catalog,
        owners: Range<u64>,
    ) -> &[VersionId] {
        let database = catalog.home(database);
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
    pub(in crate::catalog) fn in_file(
        &self,
        database: Oid,
        number: Oid,
    ) -> impl Iterator<Item = VersionId> {
        with_key(&self.by_file, (database, number))
    }

    pub(super) fn pointing_to(&self, database: Oid, value: Oid) -> impl Iterator<Item = VersionId> {
        with_key(&self.by_toasted_value, (database, value))
    }

    pub(in crate::catalog) fn all(&self) -> &[VersionId] {
        &self.by_key
    }

    /// Each row's version that is visible at `lsn`; of copies, the one in the newest file.
    pub(in crate::catalog) fn latest_copies<'a>(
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

fn with_key(
    sorted: &[((Oid, Oid), VersionId)],
    key: (Oid, Oid),
) -> impl Iterator<Item = VersionId> {
    let found = sorted[sorted.partition_point(|entry| entry.0 < key)..].iter();
    found.take_while(move |entry| entry.0 == key).map(|entry| entry.1)
}

/// Splits sorted versions into those of each row, without walking through a row that has many.
pub(in crate::catalog) fn rows<'a>(
    versions: &'a [Version],
    mut sorted: &'a [VersionId],
) -> impl Iterator<Item = &'a [VersionId]> {
    std::iter::from_fn(move || {
        let first = key(&versions[sorted.first()?.index()]);
        let len = sorted.partition_point(|id| key(&versions[id.index()]) == first);
        sorted.split_off(..len)
    })
}
