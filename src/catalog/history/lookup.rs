//! Finding versions by their row's key, and pg_class rows by their file.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::catalog::mvcc::{CommitPoint, Content, Version, VersionId, WHOLE_RANGE};
use crate::catalog::rows::{Catalog, Row};
use crate::pg::{Lsn, Oid};

/// Sorted lists of the versions whose content is known.
pub(in crate::catalog) struct Lookup {
    /// By database and catalog, then by key, and each row's versions from the oldest to the newest.
    by_key: BTreeMap<(Oid, Catalog), Vec<KeyedVersion>>,
    /// By database and file number, the last pg_class version of each relation that names it.
    by_file: Vec<((Oid, Oid), VersionId)>,
    /// By database and `chunk_id`, the versions that point to a TOASTed value.
    by_toasted_value: Vec<((Oid, Oid), VersionId)>,
    /// By database and catalog, a range outside which every visible version is known.
    unknown: FxHashMap<(Oid, Option<Catalog>), Range<Lsn>>,
}

/// A version beside its row's key, so that a search touches no version.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::catalog) struct KeyedVersion {
    owner: Oid,
    pub(super) member: u32,
    pub(super) id: VersionId,
}

impl KeyedVersion {
    fn is_same_row(&self, other: &Self) -> bool {
        (self.owner, self.member) == (other.owner, other.member)
    }
}

/// What orders the versions of one row.
pub(super) fn age(version: &Version) -> (CommitPoint, Option<Lsn>, Lsn, Oid) {
    let until = version.visibility(None).end;
    (version.known_from(), version.inserted.record(), until, version.file.number)
}

impl Lookup {
    pub(in crate::catalog) fn new(versions: &[Version]) -> Self {
        let mut by_key: BTreeMap<_, Vec<KeyedVersion>> = BTreeMap::new();
        let (mut by_file, mut by_toasted_value) = (FxHashMap::default(), Vec::new());
        for (id, version) in (0..).map(VersionId::at).zip(versions) {
            let Some(row) = version.row().filter(|_| !version.extras().has_newer_copy) else {
                continue;
            };
            let (database, key) = (version.file.database, row.key());
            let entry = KeyedVersion { owner: key.owner, member: key.member, id };
            by_key.entry((database, key.catalog)).or_default().push(entry);
            if let Row::Class(class) = row {
                by_file.insert((database, class.file_number(), class.oid, class.relrewrite), id);
            }
            let values = version.toasted_values().iter();
            by_toasted_value.extend(values.map(|&value| ((database, value), id)));
        }
        for entries in by_key.values_mut() {
            entries.shrink_to_fit();
            entries.sort_unstable();
            for row in entries.chunk_by_mut(KeyedVersion::is_same_row) {
                row.sort_by_key(|entry| age(&versions[entry.id.index()]));
            }
        }
        let files = by_file.into_iter().map(|((database, file, ..), id)| ((database, file), id));
        let mut by_file: Vec<_> = files.collect();
        by_file.sort_unstable();
        by_toasted_value.sort_unstable();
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
        Self { by_key, by_file, by_toasted_value, unknown }
    }

    /// Whether a version of unknown content may be visible in this catalog at `lsn`.
    pub(super) fn may_lack_rows(&self, database: Oid, catalog: Catalog, lsn: Lsn) -> bool {
        let hulls = [Some(catalog), None].map(|catalog| self.unknown.get(&(database, catalog)));
        hulls.into_iter().flatten().any(|hull| hull.contains(&lsn))
    }

    /// The versions of a catalog's rows.
    pub(super) fn all_in(&self, database: Oid, catalog: Catalog) -> &[KeyedVersion] {
        self.by_key.get(&(catalog.home(database), catalog)).map_or(&[], Vec::as_slice)
    }

    /// Those of the rows that `owner` has.
    pub(super) fn owned_by(&self, database: Oid, catalog: Catalog, owner: Oid) -> &[KeyedVersion] {
        let all = self.all_in(database, catalog);
        prefix(&all[all.partition_point(|entry| entry.owner < owner)..], |it| it.owner == owner)
    }

    /// Every catalog of every database, each with the versions of its rows.
    pub(super) fn catalogs(&self) -> impl Iterator<Item = (Catalog, &[KeyedVersion])> + Clone {
        self.by_key.iter().map(|(&(_, catalog), entries)| (catalog, entries.as_slice()))
    }

    /// A pg_class version of each relation that has had this file.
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

    /// Each row's version that is visible at `lsn`; of copies, the one in the newest file.
    pub(in crate::catalog) fn latest_copies<'a>(
        &'a self,
        versions: &'a [Version],
        lsn: Lsn,
    ) -> impl Iterator<Item = &'a Version> {
        self.catalogs().flat_map(|(_, entries)| rows(entries)).filter_map(move |row| {
            let mut newest_first = row.iter().rev().map(|entry| &versions[entry.id.index()]);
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
pub(super) fn rows(mut sorted: &[KeyedVersion]) -> impl Iterator<Item = &[KeyedVersion]> {
    std::iter::from_fn(move || {
        let first = *sorted.first()?;
        sorted.split_off(..prefix(sorted, |entry| entry.is_same_row(&first)).len())
    })
}

/// The leading entries that pass a test, in a time that grows with their number alone.
fn prefix(sorted: &[KeyedVersion], passes: impl Fn(&KeyedVersion) -> bool) -> &[KeyedVersion] {
    let mut bound = 1;
    while sorted.get(bound).is_some_and(&passes) {
        bound *= 2;
    }
    &sorted[..sorted[..bound.min(sorted.len())].partition_point(passes)]
}
