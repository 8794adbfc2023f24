//! Catalog changes that cannot be ruled out, because a row or a changed relation is not known.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::{self, Needs};
use super::wording;
use crate::catalog::row::{Index, Row};
use crate::catalog::{Catalog, History, Stamp, Unfollowed, Version};
use crate::pg::{Lsn, Oid};
use crate::rewind::activity::{Delivery, Subject};
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};
use crate::rewind::rules::operations::NEEDS_CATALOG;

/// Some deliveries of one database, in the order of their first changes, with running maxima.
#[derive(Default)]
struct Extents(Vec<Extent>);

#[derive(Clone, Copy)]
struct Extent {
    first: Lsn,
    latest_change: Lsn,
    delivered_until: Lsn,
}

impl Extents {
    fn add(&mut self, Delivery { usage, .. }: &Delivery) {
        let before = self.0.last();
        self.0.push(Extent {
            first: usage.first,
            latest_change: before.map_or(usage.last, |extent| extent.latest_change.max(usage.last)),
            delivered_until: before
                .map_or(Lsn::MIN, |extent| extent.delivered_until)
                .max(usage.delivered_until),
        });
    }

    /// If a change lies between the two LSNs, the earliest target that delivers none before `end`.
    fn meeting(&self, start: Lsn, end: Lsn) -> Option<Lsn> {
        let earlier = self.0[..self.0.partition_point(|extent| extent.first <= end)].last()?;
        (earlier.latest_change > start).then_some(earlier.delivered_until)
    }
}

/// The deliveries, by how little is known of what they need.
#[derive(Default)]
pub(super) struct Blind {
    all: BTreeMap<Oid, Extents>,
    incomplete: BTreeMap<Oid, Extents>,
    naming: BTreeMap<Oid, Extents>,
    unfollowed: BTreeMap<(&'static Unfollowed, Oid), Extents>,
    /// The transactions that changed both the catalog and rows of an unknown relation.
    writers: BTreeSet<u32>,
}

impl Blind {
    pub(super) fn add(&mut self, delivery: &Delivery, needs: &Needs<'_>) {
        let is_relation = !matches!(delivery.subject, Subject::Message(_));
        let groups = [
            (&mut self.all, is_relation),
            (&mut self.incomplete, needs.is_incomplete),
            (&mut self.naming, needs.names_objects),
        ];
        for (group, _) in groups.into_iter().filter(|(_, belongs)| *belongs) {
            group.entry(delivery.subject.database()).or_default().add(delivery);
        }
        for &catalog in &needs.unfollowed {
            self.unfollowed
                .entry((catalog, delivery.subject.database()))
                .or_default()
                .add(delivery);
        }
        self.writers.extend(delivery.writer.filter(|_| needs.is_incomplete).map(|xid| xid.0));
    }
}

pub(super) fn check(evidence: &Evidence<'_>, blind: &Blind) -> Vec<Finding> {
    let history = &evidence.history;
    let indexes: BTreeSet<(Oid, Oid)> =
        history.every::<Index>().map(|(v, index)| (v.file.database, index.oid)).collect();
    let mut findings = BTreeMap::new();
    for version in history.touched().filter(|version| version.changed_since(evidence.window_start))
    {
        let database = version.file.database;
        let Some((cause, start, end)) = suspect_period(history, version, blind) else { continue };
        let meets = |group: &BTreeMap<Oid, Extents>| group.get(&database)?.meeting(start, end);
        let (until, doubt) = match version.row() {
            None if version.catalog().is_none() && !database.is_valid() => {
                let anywhere = blind.all.values().filter_map(|all| all.meeting(start, end));
                (anywhere.max(), "the WAL does not show which shared catalog it is in")
            }
            None => (meets(&blind.all), "the WAL does not show the row"),
            Some(Row::Class(class))
                if class.is_index() && !indexes.contains(&(database, class.oid)) =>
            {
                (meets(&blind.all), "the WAL does not show whose index it is")
            }
            Some(row) => match meets(&blind.incomplete).filter(|_| needs::is_ever_read(row)) {
                Some(until) => {
                    (Some(until), "some changes are to a relation whose columns are not known")
                }
                None if has_name(row) => (
                    meets(&blind.naming),
                    "a changed table has a column that prints objects' names",
                ),
                None => continue,
            },
        };
        let Some(until) = until else { continue };
        findings.entry((cause.commit, cause.xid.0)).or_insert_with(|| {
            let change = wording::change(evidence, version, cause);
            let message = format!(
                "{}; earlier changes may need the old catalog row, and {doubt}",
                change.message
            );
            let finding = Finding {
                code: Code::UnresolvedRelation,
                severity: Severity::Doubt,
                message,
                ..change
            };
            finding.hint(remedy(history)).cleared_from((until != Lsn::MAX).then_some(until))
        });
    }
    findings.into_values().chain(unfollowed(evidence, blind)).collect()
}

/// A role or the like was altered, and some earlier change has a column that may print its name.
fn unfollowed(evidence: &Evidence<'_>, blind: &Blind) -> impl Iterator<Item = Finding> {
    let mut findings = BTreeMap::new();
    let changes = evidence.history.unfollowed_edits(evidence.window_start);
    for change in changes.filter(|change| change.ends_a_row) {
        let (xid, outcome) = (change.xact.xid, change.xact.outcome);
        let printing =
            blind.unfollowed.iter().filter(|((catalog, _), _)| *catalog == change.catalog);
        let printing = printing.map(|((_, database), extents)| (database, extents));
        let untils = printing
            .chain(&blind.incomplete)
            .filter(|&(&database, _)| [database, Oid::INVALID].contains(&change.database))
            .filter_map(|(_, extents)| extents.meeting(Lsn::MIN, outcome.lsn()));
        let Some(until) = untils.max() else { continue };
        findings.entry(outcome.lsn()).or_insert_with(|| {
            let message = format!(
                "{} was altered or dropped {}; a changed table may have a column that prints its \
                 name, from the old catalog row",
                change.catalog.noun,
                when(change.lsn, xid, outcome)
            );
            Finding::new(Code::UnresolvedRelation, Severity::Doubt, message)
                .at(change.lsn)
                .by(xid, outcome)
                .hint(remedy(&evidence.history))
                .cleared_from((until != Lsn::MAX).then_some(until))
        });
    }
    findings.into_values()
}

fn remedy(history: &History) -> &'static str {
    if history.is_complete() { "rewind to a target after it" } else { NEEDS_CATALOG }
}

/// Who put the version at risk, and the LSNs between which a change would be affected.
fn suspect_period(
    history: &History,
    version: &Version,
    blind: &Blind,
) -> Option<(Stamp, Lsn, Lsn)> {
    let (born, ended) = (version.born, version.life().ended);
    if ended.commit != Lsn::MAX {
        let is_own = born.xid.is_valid() && blind.writers.contains(&born.xid.0);
        let start = born.effective(is_own.then_some(born.xid));
        return (start < ended.commit).then_some((ended, start, ended.commit));
    }
    // A new key or membership changes what is sent for a relation, once the row is frozen. It
    // concerns only changes from when both the relation and the publication already existed.
    let created = |catalog, oid| {
        let first = history.versions_of(version.file.database, catalog, oid).next();
        first.map_or(Lsn::MIN, |first| first.born.commit)
    };
    let start = match version.row()? {
        Row::PublishedTable(row) => created(Catalog::Publication, row.publication)
            .max(created(Catalog::Class, row.relation)),
        Row::PublishedSchema(row) => created(Catalog::Publication, row.publication),
        Row::Index(row) if row.is_primary || row.is_replica_identity => {
            created(Catalog::Class, row.relation)
        }
        _ => return None,
    };
    (start < born.commit && born.commit != Lsn::MAX).then_some((born, start, born.commit))
}

fn has_name(row: &Row) -> bool {
    match row {
        Row::Class(class) => !class.is_temporary(),
        Row::Type(_) | Row::Function(_) | Row::Namespace(_) => true,
        _ => false,
    }
}
