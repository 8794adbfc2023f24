//! Of the many versions that one object's rows may have, the few that can concern a delivery.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::ops::{Range, RangeInclusive};
use std::rc::Rc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::risk::Danger;
use crate::catalog::rows::Publication;
use crate::catalog::{Catalog, History, Version};
use crate::pg::{Lsn, Oid};

/// Fewer are quicker to walk than to index.
const WORTH_AN_INDEX: usize = 32;

/// Each index is made when it is first needed.
pub(super) struct Candidates<'a> {
    /// By database, the relations that a row of unknown content may describe.
    pub(super) partly_unknown: FxHashSet<(Oid, Oid)>,
    /// By database, catalog and owner.
    owners: RefCell<FxHashMap<(Oid, Catalog, Oid), OwnerIndex<'a>>>,
    /// By database.
    publications: RefCell<FxHashMap<Oid, Rc<NotablePublications>>>,
}

/// Those that matter to a table that they do not list.
#[derive(Default)]
pub(super) struct NotablePublications {
    pub(super) of_all_tables: BTreeSet<Oid>,
    /// Those with a version that may be lost, or that has replaced one.
    pub(super) altered: BTreeSet<Oid>,
}

struct OwnerIndex<'a> {
    versions: Vec<&'a Version>,
    /// The positions of those that a change can find though they are newer than it.
    exposed: Vec<usize>,
    lifetimes: Intervals,
}

impl<'a> Candidates<'a> {
    pub(super) fn new(history: &History) -> Self {
        let invalidated = history.transactions().iter().flat_map(|xact| &xact.invalidated);
        let (owners, publications) = Default::default();
        Self { partly_unknown: invalidated.copied().collect(), owners, publications }
    }

    pub(super) fn publications(&self, history: &History, database: Oid) -> Rc<NotablePublications> {
        let list = || {
            let mut notable = NotablePublications::default();
            for (version, row) in history.every_in::<Publication>(database) {
                notable.of_all_tables.extend(row.all_tables.then_some(row.oid));
                // An older version that is not known may be the one that was lost.
                let is_altered = Danger::Lost.threatens(version) || !history.is_complete();
                notable.altered.extend(is_altered.then_some(row.oid));
            }
            Rc::new(notable)
        };
        Rc::clone(self.publications.borrow_mut().entry(database).or_insert_with(list))
    }

    /// In the history's order, at least the versions that some record in `changes` sees, and those
    /// that are frozen or would matter if they were.
    pub(super) fn of(
        &self,
        history: &'a History,
        key @ (database, catalog, owner): (Oid, Catalog, Oid),
        changes: RangeInclusive<Lsn>,
    ) -> Vec<&'a Version> {
        let versions = history.versions_of(database, catalog, owner);
        if versions.size_hint().0 < WORTH_AN_INDEX {
            return versions.collect();
        }
        let mut indexes = self.owners.borrow_mut();
        let index = indexes.entry(key).or_insert_with(|| OwnerIndex::new(versions.collect()));
        let mut positions = index.exposed.clone();
        index.lifetimes.overlapping(&changes, &mut positions);
        positions.sort_unstable();
        positions.dedup();
        positions.into_iter().map(|position| index.versions[position]).collect()
    }
}

impl<'a> OwnerIndex<'a> {
    fn new(versions: Vec<&'a Version>) -> Self {
        let is_exposed = |version: &Version| {
            version.frozen().is_some()
                || version.is_visible_to_all()
                || Danger::Frozen.threatens(version)
        };
        let exposed = (0..versions.len()).filter(|&at| is_exposed(versions[at])).collect();
        // Its own transaction is the first to see a version, and every other is the last.
        let lifetime =
            |it: &&Version| it.inserted.record().unwrap_or(Lsn::MIN)..it.visibility(None).end;
        Self { exposed, lifetimes: Intervals::new(versions.iter().map(lifetime)), versions }
    }
}

/// A balanced search tree in an array: each slice has its root in the middle.
struct Intervals(Vec<IntervalNode>);

struct IntervalNode {
    interval: Range<Lsn>,
    position: usize,
    /// The latest end in the subtree.
    reach: Lsn,
}

impl Intervals {
    fn new(intervals: impl Iterator<Item = Range<Lsn>>) -> Self {
        fn note_reach(nodes: &mut [IntervalNode]) -> Lsn {
            let (left, rest) = nodes.split_at_mut(nodes.len() / 2);
            let Some((root, right)) = rest.split_first_mut() else { return Lsn::MIN };
            root.reach = root.interval.end.max(note_reach(left)).max(note_reach(right));
            root.reach
        }
        let node = |(position, interval)| IntervalNode { interval, position, reach: Lsn::MIN };
        let mut nodes: Vec<_> = intervals.enumerate().map(node).collect();
        nodes.sort_by_key(|node| node.interval.start);
        note_reach(&mut nodes);
        Self(nodes)
    }

    /// Adds the positions of those that start by the end of `wanted`, and end after its start.
    fn overlapping(&self, wanted: &RangeInclusive<Lsn>, found: &mut Vec<usize>) {
        let mut subtrees = vec![&self.0[..]];
        while let Some(nodes) = subtrees.pop() {
            let (left, rest) = nodes.split_at(nodes.len() / 2);
            let Some((root, right)) = rest.split_first() else { continue };
            if root.reach > *wanted.start() {
                subtrees.push(left);
                if root.interval.start <= *wanted.end() {
                    subtrees.push(right);
                    found.extend((root.interval.end > *wanted.start()).then_some(root.position));
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn the_tree_finds_what_a_walk_does(
            intervals in prop::collection::vec((0..50_u64, 0..50_u64), 0..60),
            first in 0..50_u64,
            len in 0..5_u64,
        ) {
            let tree = Intervals::new(intervals.iter().map(|&(start, end)| Lsn(start)..Lsn(end)));
            let mut found = Vec::new();
            tree.overlapping(&(Lsn(first)..=Lsn(first + len)), &mut found);
            found.sort_unstable();
            let overlaps = |&at: &usize| intervals[at].0 <= first + len && first < intervals[at].1;
            prop_assert_eq!(found, (0..intervals.len()).filter(overlaps).collect::<Vec<_>>());
        }
    }
}
