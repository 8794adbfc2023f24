//! Noting which versions a delivery sees, and which of them are in danger. `walk` says where to look.

use rustc_hash::FxHashSet;

use super::candidates::Candidates;
use super::readers::Reader;
use super::risk::{Certainty, Danger, Risk};
use super::roles::ConsumerRoles;
use crate::catalog::rows::RowType;
use crate::catalog::{Catalog, History, Version};
use crate::pg::Oid;
use crate::rewind::evidence::{Delivery, Evidence};

/// What one delivery asks of the catalog.
#[derive(Default)]
pub(super) struct Reads<'a> {
    pub(super) risks: Vec<Risk<'a>>,
    /// What else it may read.
    pub(super) readers: FxHashSet<Reader>,
}

/// One delivery on its way through the catalog.
pub(super) struct Walk<'a, 'c> {
    pub(super) evidence: &'a Evidence<'a>,
    pub(super) history: &'a History,
    pub(super) delivery: &'a Delivery,
    pub(super) candidates: &'c Candidates<'a>,
    pub(super) consumer_roles: &'c ConsumerRoles,
    pub(super) database: Oid,
    /// Whether the plugin may be test_decoding.
    pub(super) prints_every_table: bool,
    pub(super) has_strict_relcache: bool,
    pub(super) visited: FxHashSet<(Catalog, Oid)>,
    /// Types nest without a limit, so they are followed from a list and not by recursion.
    pub(super) types: Vec<Oid>,
    /// Read last, when it is known whether privileges matter.
    pub(super) schemas: Vec<Oid>,
    pub(super) reads: Reads<'a>,
}

impl<'a> Walk<'a, '_> {
    pub(super) fn is_also(&mut self, reader: Reader) {
        self.reads.readers.insert(reader);
    }

    pub(super) fn is_unknown_if(&mut self, condition: bool) {
        if condition {
            self.is_also(Reader::UnknownRelation);
        }
    }

    pub(super) fn is_new(&mut self, catalog: Catalog, oid: Oid) -> bool {
        oid.is_valid() && self.visited.insert((catalog, oid))
    }

    /// Whether some of the changes see it.
    pub(super) fn sees(&self, version: &Version) -> bool {
        let Delivery { totals, writer, .. } = *self.delivery;
        let visible = version.visibility(writer);
        visible.start <= totals.last && totals.first < visible.end && !visible.is_empty()
    }

    /// Whether it was written after some of them. One that their own transaction wrote between two
    /// of them is both seen and too new.
    pub(super) fn is_too_new(&self, version: &Version) -> bool {
        version.inserted.effective(self.delivery.writer) > self.delivery.totals.first
    }

    pub(super) fn note(&mut self, version: &'a Version, danger: Danger) {
        let is_open = self.delivery.totals.is_open();
        self.note_as(
            version,
            danger,
            if is_open { Certainty::IfCommitted } else { Certainty::Certain },
        );
    }

    pub(super) fn note_as(&mut self, version: &'a Version, danger: Danger, certainty: Certainty) {
        if danger.threatens(version) {
            let cleared = self.delivery.totals.delivered.into();
            self.reads.risks.push(Risk { version, danger, certainty, cleared });
        }
    }

    pub(super) fn versions<T: RowType>(
        &self,
        owner: Oid,
    ) -> impl Iterator<Item = (&'a Version, &'a T)> + use<'a, T> {
        let versions = self.history.versions_of(self.database, T::CATALOG, owner);
        versions.filter_map(|version| Some((version, T::of(version.row()?)?)))
    }

    /// Of those, at least the ones that the changes see, or may find though they are too new.
    pub(super) fn candidates<T: RowType>(
        &self,
        owner: Oid,
    ) -> impl Iterator<Item = (&'a Version, &'a T)> + use<'a, T> {
        let (key, totals) = ((self.database, T::CATALOG, owner), self.delivery.totals);
        let versions = self.candidates.of(self.history, key, totals.first..=totals.last);
        versions.into_iter().filter_map(|version| Some((version, T::of(version.row()?)?)))
    }

    /// Reads `owner`'s rows, and returns those that the changes see. `matters` says for which of
    /// them a danger would change the stream; TOASTed values are fetched for any that is found.
    pub(super) fn read<T: RowType>(
        &mut self,
        owner: Oid,
        matters: impl Fn(&T, Danger) -> bool,
    ) -> Vec<&'a T> {
        if T::CATALOG == Catalog::Class
            && self.candidates.partly_unknown.contains(&(self.database, owner))
        {
            self.is_also(Reader::Opens(owner));
        }
        let mut seen = Vec::new();
        for (version, row) in self.candidates::<T>(owner) {
            let (sees, is_too_new) = (self.sees(version), self.is_too_new(version));
            for (danger, applies) in [(Danger::Lost, sees), (Danger::Frozen, is_too_new)] {
                if applies && matters(row, danger) {
                    self.note(version, danger);
                }
            }
            if sees || (is_too_new && version.frozen().is_some()) {
                self.toasted_values(version);
            }
            seen.extend(sees.then_some(row));
        }
        seen
    }

    /// Reads an object's one row, of which decoding uses only the columns that walscan keeps. Losing
    /// it does no harm if a frozen successor, which decoding then finds, is equal in those.
    pub(super) fn read_or_its_equal<T: RowType + PartialEq>(&mut self, oid: Oid) -> Vec<&'a T> {
        self.read_or_its_like(oid, T::eq)
    }

    /// The same, where decoding uses less of the row.
    pub(super) fn read_or_its_like<T: RowType>(
        &mut self,
        oid: Oid,
        is_like: impl Fn(&T, &T) -> bool,
    ) -> Vec<&'a T> {
        let seen: Vec<&T> = self
            .candidates(oid)
            .filter(|(version, _)| self.sees(version))
            .map(|(_, row)| row)
            .collect();
        let stand_in = self.candidates::<T>(oid).find(|(version, _)| version.is_visible_to_all());
        let stand_in = stand_in
            .map(|(_, row)| row)
            .filter(|row| !seen.is_empty() && seen.iter().all(|old| is_like(old, row)));
        self.read(oid, |row: &T, _| !stand_in.is_some_and(|frozen| is_like(row, frozen)))
    }

    pub(super) fn read_all<T: RowType>(&mut self, owner: Oid) -> Vec<&'a T> {
        self.read(owner, |_: &T, _| true)
    }

    /// For rows that decoding loads but does not use, and does not miss.
    pub(super) fn load<T: RowType>(&mut self, owner: Oid) {
        self.read(owner, |_: &T, _| false);
    }

    /// A TOAST table is pruned by itself, so a row can outlive its values.
    pub(super) fn toasted_values(&mut self, version: &'a Version) {
        for &value in version.toasted_values().iter().filter(|_| version.pruned().is_none()) {
            for chunk in self.history.versions_of(version.file.database, Catalog::Chunk, value) {
                self.note(chunk, Danger::Lost);
            }
        }
    }
}
