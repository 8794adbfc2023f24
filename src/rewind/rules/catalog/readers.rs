//! The delivered changes, grouped by what they may read beyond the rows that can be named for them.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashSet;

use crate::catalog::{Catalog, CommitPoint, Stamp};
use crate::pg::{Lsn, Oid, Xid};
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Delivery;

/// A kind of change that reads rows which walscan cannot single out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Reader {
    /// Every change to a relation.
    AnyChange,
    /// One to a relation whose columns or types are not all known. It may be of every other kind.
    UnknownRelation,
    /// One that pgoutput would send if the consumer used a publication that was made later.
    LaterPublication,
    /// One with a `reg*` or `aclitem` column, which prints the name of any row of this catalog.
    PrintsNames(Catalog),
    /// One that pgoutput puts through a row filter, and so through the planner and the executor.
    RowFilter,
    /// One for which the server works out the consumer's `search_path`, though it prints the same
    /// whatever that is.
    SearchPath,
    /// One whose output depends on the schemas and functions that the consumer's role may use.
    Privileges,
    /// One for which test_decoding prints this type's name, with its schema if another hides it.
    PrintsTypeName(Oid),
    /// One with a range type whose operator class a user may have made. The type cache loads that.
    UserRange,
    /// One for which pgoutput opens an index whose operator class a user may have made.
    UserOperatorClass,
    /// One that opens this relation. Noted only for a relation with rows that the WAL does not show.
    Opens(Oid),
}

/// The deliveries of each kind of [`Reader`], by database.
#[derive(Default)]
pub(super) struct ReaderIndex(BTreeMap<(Reader, Oid), Deliveries>);

#[derive(Default)]
struct Deliveries {
    /// In the order of their first changes.
    extents: Vec<DeliverySpan>,
    /// Those of their transactions that change the catalog, and see their own rows early.
    writers: FxHashSet<Xid>,
}

#[derive(Clone, Copy)]
struct DeliverySpan {
    first: Lsn,
    /// The last change of this delivery and all earlier ones.
    last: Lsn,
    /// The targets that deliver none of those.
    cleared: Cleared,
}

impl ReaderIndex {
    /// Deliveries must come in the order of their first changes.
    pub(super) fn add(&mut self, delivery: &Delivery, readers: impl IntoIterator<Item = Reader>) {
        let Delivery { subject, writer, totals } = *delivery;
        for reader in readers {
            let deliveries = self.0.entry((reader, subject.database())).or_default();
            let mut extent = DeliverySpan {
                first: totals.first,
                last: totals.last,
                cleared: totals.delivered.into(),
            };
            if let Some(before) = deliveries.extents.last() {
                (extent.last, extent.cleared) =
                    (extent.last.max(before.last), extent.cleared.max(before.cleared));
            }
            deliveries.extents.push(extent);
            deliveries.writers.extend(writer);
        }
    }

    /// The types of [`Reader::PrintsTypeName`], with their databases.
    pub(super) fn printed_types(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.0.keys().filter_map(|&(reader, database)| match reader {
            Reader::PrintsTypeName(oid) => Some((database, oid)),
            _ => None,
        })
    }

    /// If such a reader has a change in `period`, the targets that deliver none before its end.
    /// A shared catalog, whose database is invalid, is read in every database.
    pub(super) fn during(
        &self,
        reader: Reader,
        database: Oid,
        period: Range<CommitPoint>,
    ) -> Option<Cleared> {
        self.in_database(reader, database).filter_map(|found| found.during(period.clone())).max()
    }

    /// The same, from the insertion of a version until `end`.
    pub(super) fn after(
        &self,
        reader: Reader,
        database: Oid,
        inserted: Stamp,
        end: CommitPoint,
    ) -> Option<Cleared> {
        let during = |found: &Deliveries| {
            let own = found.writers.get(&inserted.xid).copied();
            found.during(inserted.effective(own)..end)
        };
        self.in_database(reader, database).filter_map(during).max()
    }

    fn in_database(&self, reader: Reader, database: Oid) -> impl Iterator<Item = &Deliveries> {
        let last = if database.is_valid() { database } else { Oid(u32::MAX) };
        self.0.range((reader, database)..=(reader, last)).map(|(_, deliveries)| deliveries)
    }
}

impl Deliveries {
    fn during(&self, period: Range<CommitPoint>) -> Option<Cleared> {
        let begun = self.extents.partition_point(|extent| period.end >= extent.first);
        let latest = self.extents[..begun].last().filter(|_| !period.is_empty())?;
        (period.start < latest.last).then_some(latest.cleared)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rewind::evidence::{Delivered, Subject, Totals};

    const SHOP: Oid = Oid(16400);

    /// Changes from 10 to 20 that commit at 90, and from 50 to 60 that commit at 70.
    fn index() -> ReaderIndex {
        let mut index = ReaderIndex::default();
        for [first, last, commit] in [[10, 20, 90], [50, 60, 70]].map(|lsns| lsns.map(Lsn)) {
            let totals =
                Totals { first, last, delivered: Delivered::Until(commit), counts: <_>::default() };
            let delivery =
                Delivery { subject: Subject::Truncated(SHOP, Oid(16500)), writer: None, totals };
            index.add(&delivery, [Reader::RowFilter]);
        }
        index
    }

    fn period(start: u64, end: u64) -> Range<CommitPoint> {
        CommitPoint::At(Lsn(start))..CommitPoint::At(Lsn(end))
    }

    #[test]
    fn a_row_matters_only_to_changes_made_while_it_was_visible() {
        let during = |start, end| index().during(Reader::RowFilter, SHOP, period(start, end));
        assert_eq!([during(1, 9), during(25, 45), during(60, 99), during(15, 15)], [None; 4]);
        assert_eq!([during(1, 10), during(55, 56)], [Some(Cleared::From(Lsn(90))); 2]);
    }

    #[test]
    fn a_shared_catalog_is_read_in_every_database_and_another_in_its_own() {
        let is_read = |reader, database| index().during(reader, database, period(1, 99)).is_some();
        assert!(is_read(Reader::RowFilter, Oid::INVALID));
        assert!(!is_read(Reader::RowFilter, Oid(5)) && !is_read(Reader::Privileges, Oid::INVALID));
    }
}
