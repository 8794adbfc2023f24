//! The tables of a report, with what would be delivered of each.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::evidence::{Counts, Delivered, Delivery, Evidence, KnownBy, Subject};
use crate::catalog::rows::Class;
use crate::catalog::{Coverage, History, Moment};
use crate::pg::{Lsn, Oid, Xid};

/// A table that was chosen, or that has changes to be delivered.
#[derive(Debug, Serialize)]
pub(crate) struct ReportedTable {
    name: Option<String>,
    pub(super) oid: Option<Oid>,
    /// Given where nothing else is known of it.
    relfilenode: Option<Oid>,
    pub(super) database_oid: Oid,
    #[serde(skip)]
    pub(super) database: Option<String>,
    /// `None` if the WAL does not show.
    pub(crate) chosen: Option<bool>,
    #[serde(flatten)]
    pub(crate) rows: Counts,
    /// Why `walscan changes` could not decode some of its rows.
    pub(crate) undecodable: Option<String>,
    #[serde(skip)]
    pub(super) changes: Option<ChangeExtent>,
}

/// Where a table's delivered changes lie.
#[derive(Clone, Copy, Debug)]
pub(super) struct ChangeExtent {
    pub(super) first: Lsn,
    /// The transaction of the first, if that changes the catalog.
    pub(super) first_writer: Option<Xid>,
    pub(super) last_commit_end: Lsn,
}

struct Total {
    rows: Counts,
    changes: Option<ChangeExtent>,
    /// Where its name is looked up.
    named_at: Lsn,
}

impl ReportedTable {
    /// What `--table` takes for it. A name that may not read back gives way to the OID.
    pub(super) fn argument(&self) -> Option<String> {
        let is_plain = |name: &String| name.chars().all(|c| c.is_ascii_graphic() && c != '?');
        self.name.clone().filter(is_plain).or_else(|| self.oid.map(|oid| oid.to_string()))
    }
}

/// Prints its name, or as much as is known. That may hold control characters.
impl fmt::Display for ReportedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.oid) {
            (Some(name), _) => f.write_str(name),
            (None, Some(oid)) => write!(f, "relation {oid}"),
            (None, None) => write!(f, "file {}", self.relfilenode.unwrap_or_default()),
        }
    }
}

pub(super) fn tables(evidence: &Evidence<'_>) -> Vec<ReportedTable> {
    let untouched = || Total { rows: Counts::default(), changes: None, named_at: evidence.target };
    let chosen = evidence.selection.tables();
    let mut totals: BTreeMap<_, _> =
        chosen.map(|(database, oid)| ((database, KnownBy::Oid(oid)), untouched())).collect();
    for delivery in &evidence.deliveries {
        let Delivered::Until(commit_end) = delivery.totals.delivered else { continue };
        let Some(table) = table_of(&evidence.history, delivery) else { continue };
        let total = totals.entry((delivery.subject.database(), table)).or_insert_with(untouched);
        let (first, first_writer) = (delivery.totals.first, delivery.writer);
        let changes = total.changes.get_or_insert(ChangeExtent {
            first,
            first_writer,
            last_commit_end: commit_end,
        });
        changes.last_commit_end = changes.last_commit_end.max(commit_end);
        total.rows.add(delivery.totals.counts);
        total.named_at = first;
    }
    let for_changes =
        evidence.undecodable.iter().filter(|it| it.is_chosen && !it.cause.is_for_pgoutput_only);
    let reasons: BTreeMap<_, _> =
        for_changes.rev().map(|it| ((it.database, it.table), &it.cause.reason)).collect();
    let table = |(key @ (database, table), total)| ReportedTable {
        undecodable: reasons.get(&key).map(ToString::to_string),
        ..describe(evidence, database, table, &total)
    };
    totals.into_iter().map(table).collect()
}

/// `None` for a change that is to no user's table.
fn table_of(history: &History, delivery: &Delivery) -> Option<KnownBy> {
    let (lsn, xid) = (delivery.totals.first, delivery.writer.unwrap_or_default());
    let file = match delivery.subject {
        Subject::Message(_) => return None,
        Subject::Truncated(_, oid) => return Some(KnownBy::Oid(oid)),
        Subject::File(file) => file,
    };
    let view = history.view(file.database, Moment { lsn, xid });
    match view.relation_in(file).or_else(|| history.owner_of_file(file, lsn)) {
        Some(class)
            if class.is_toast() || class.relrewrite.is_valid() || class.oid.is_builtin() =>
        {
            None
        }
        Some(class) => Some(KnownBy::Oid(class.oid)),
        None => Some(KnownBy::Relfilenode(file.number)),
    }
}

fn describe(
    evidence: &Evidence<'_>,
    database: Oid,
    table: KnownBy,
    total: &Total,
) -> ReportedTable {
    let (Evidence { history, selection, .. }, lsn) = (evidence, total.named_at);
    let (oid, relfilenode) = match table {
        KnownBy::Oid(oid) => (Some(oid), None),
        KnownBy::Relfilenode(file) => (None, Some(file)),
    };
    let class = oid.and_then(|oid| history.nearest::<Class>(database, oid, lsn));
    ReportedTable {
        name: class.map(|class| history.name_of(database, class, lsn).to_string()),
        oid,
        relfilenode,
        database_oid: database,
        database: history.database_name(database, history.end().lsn).map(|name| name.text().into()),
        chosen: match oid.map(|oid| selection.covers(history, database, oid, Moment::at(lsn))) {
            _ if selection.is_everything() => Some(true),
            Some(Coverage::Itself | Coverage::ThroughParent) => Some(true),
            Some(Coverage::No) => Some(false),
            Some(Coverage::Unknown) | None => None,
        },
        rows: total.rows,
        undecodable: None,
        changes: total.changes,
    }
}
