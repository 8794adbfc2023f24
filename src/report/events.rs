//! What is marked on the timeline. All text in an event is fit to be shown.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::activity::Activity;
use super::remedy::{Remedies, Remedy, loses_rows};
use super::tables::{TableId, WalOwner, database_name};
use super::transactions::Transaction;
use crate::catalog::OperationKind;
use crate::inspect::Names;
use crate::inspect::ddl::DdlEntry;
use crate::inspect::units::{count, count_of};
use crate::inspect::xacts::RowCounts;
use crate::pg::{Lsn, Oid, Timestamp, Xid, quote};
use crate::rmgr::xlog::Checkpoint;
use crate::source::Branch;
use crate::wal::Break;

/// A sentence names this many tables.
const TABLES_IN_TEXT: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum EventKind {
    /// TRUNCATE, DROP or DROP COLUMN.
    Loss,
    Delete,
    Update,
    Ddl,
    Checkpoint,
    Promotion,
    Gap,
    Slot,
}

#[derive(Clone)]
pub(super) struct ReportEvent {
    pub(super) kind: EventKind,
    /// A word or two, such as `TRUNCATE`.
    pub(super) title: String,
    /// For a loss or a mass change it completes "transaction 7 ...".
    pub(super) text: String,
    pub(super) lsn: Lsn,
    pub(super) time: Option<Timestamp>,
    /// The end of a gap.
    pub(super) until: Option<Timestamp>,
    pub(super) xid: Option<Xid>,
    pub(super) database: Option<String>,
    pub(super) tables: Vec<TableId>,
    pub(super) recovery_target: Option<Lsn>,
    pub(super) remedy: Option<Remedy>,
    /// How often the range has the same statement on the same table.
    pub(super) repeats: u64,
}

impl ReportEvent {
    pub(super) fn new(
        kind: EventKind,
        title: &str,
        text: &str,
        lsn: Lsn,
        time: Option<Timestamp>,
    ) -> Self {
        Self {
            kind,
            title: title.to_owned(),
            text: quote::terminal(text).into_owned(),
            lsn,
            time,
            until: None,
            xid: None,
            database: None,
            tables: Vec::new(),
            recovery_target: None,
            remedy: None,
            repeats: 1,
        }
    }

    pub(super) fn of_checkpoint(&(lsn, checkpoint): &(Lsn, Checkpoint)) -> Self {
        let text = match checkpoint.is_shutdown {
            true => "At a shutdown, or at the end of crash recovery".to_owned(),
            false => format!("Redo starts at {}", checkpoint.redo),
        };
        Self::new(EventKind::Checkpoint, "Checkpoint", &text, lsn, Some(checkpoint.time))
    }

    pub(super) fn of_fork(fork: &Branch, activity: &Activity) -> Self {
        let text = format!("Timeline {} took over from timeline {}", fork.child, fork.parent);
        Self::new(
            EventKind::Promotion,
            "Promotion",
            &text,
            fork.lsn,
            activity.clock.after(fork.lsn),
        )
    }

    pub(super) fn of_break(broken: &Break, activity: &Activity) -> Self {
        let (clock, text) = (&activity.clock, broken.to_string());
        let event =
            Self::new(EventKind::Gap, "Gap", &text, broken.start, clock.before(broken.start));
        Self { until: broken.resume.and_then(|resume| clock.after(resume)), ..event }
    }
}

/// Some of the events of one sort, the most telling first.
#[derive(Default)]
pub(super) struct EventList {
    pub(super) kept: Vec<ReportEvent>,
    pub(super) total: u64,
}

pub(super) struct EventMaker<'a> {
    pub(super) names: &'a Names,
    pub(super) activity: &'a Activity,
    pub(super) remedies: Remedies<'a>,
}

impl EventMaker<'_> {
    /// The losses, and the other DDL. Rare statements come first, so that a job which truncates one
    /// table every minute cannot crowd out the one DROP.
    pub(super) fn of_ddl(&self, entries: &[DdlEntry<'_>], most: usize) -> [EventList; 2] {
        let key =
            |entry: &DdlEntry<'_>| (entry.database_oid, entry.relation_label(), entry.statement());
        let mut repeats = FxHashMap::<_, u64>::default();
        entries.iter().for_each(|entry| *repeats.entry(key(entry)).or_default() += 1);
        let is_loss =
            |entry: &DdlEntry<'_>| entry.time.is_some() && entry.source.is_some_and(loses_rows);
        [true, false].map(|wants_losses| {
            let sort = entries.iter().filter(|entry| is_loss(entry) == wants_losses);
            let mut sort: Vec<_> = sort.map(|entry| (repeats[&key(entry)], entry)).collect();
            sort.sort_by_key(|&(repeats, entry)| {
                (repeats, entry.source.is_none(), Reverse(entry.lsn))
            });
            let event =
                |&(repeats, entry)| ReportEvent { repeats, ..self.of_entry(entry, wants_losses) };
            EventList {
                kept: sort.iter().take(most).map(event).collect(),
                total: sort.len() as u64,
            }
        })
    }

    fn of_entry(&self, entry: &DdlEntry<'_>, is_loss: bool) -> ReportEvent {
        let &DdlEntry { database_oid: database, lsn, time, .. } = entry;
        let table = entry.relation_label();
        let mut text = match (entry.source.filter(|_| is_loss).map(|it| it.kind), &table) {
            (Some(OperationKind::Truncate), Some(table)) => format!("truncated {table}"),
            (Some(OperationKind::Drop), Some(table)) => format!("dropped the table {table}"),
            (Some(_), Some(table)) => {
                format!("ran {} on {table}", entry.detail.unwrap_or_default())
            }
            (Some(_), None) => {
                format!("dropped the database {}", database_name(self.names, database, lsn))
            }
            (None, _) => {
                let on = table
                    .map(|table| if entry.object.is_some() { format!("({table})") } else { table });
                let [first, last] = if entry.object.is_some() { [None, on] } else { [on, None] };
                let words = [first.as_deref(), entry.object, entry.detail, last.as_deref()];
                words.into_iter().flatten().collect::<Vec<_>>().join(" ")
            }
        };
        if !entry.certain {
            text += " (the WAL does not show all of it)";
        }
        if time.is_none() {
            text += &format!(" (still {})", entry.outcome);
        }
        let kind = if is_loss { EventKind::Loss } else { EventKind::Ddl };
        let owner = entry.relation_oid.map(|oid| WalOwner::Table { database, oid });
        let time = time.or_else(|| self.activity.clock.before(lsn));
        ReportEvent {
            xid: Some(entry.xid),
            database: self.database(database, lsn),
            tables: owner.and_then(|owner| self.activity.tables.find(owner)).into_iter().collect(),
            recovery_target: entry.recovery_target_lsn,
            remedy: entry.source.and_then(|operation| self.remedies.extract(operation)),
            ..ReportEvent::new(
                kind,
                &entry.operation,
                text.trim_start(),
                entry.commit_lsn.unwrap_or(lsn),
                time,
            )
        }
    }

    /// The most rows first.
    pub(super) fn of_mass_changes(&self) -> EventList {
        let changes = &self.activity.transactions.mass_changes;
        EventList {
            kept: changes.iter().map(|it| self.of_mass_change(it)).collect(),
            total: changes.offered,
        }
    }

    fn of_mass_change(&self, transaction: &Transaction) -> ReportEvent {
        let (lsn, xid, tables) = (transaction.lsn(), transaction.listed.xid, &self.activity.tables);
        let deleted = self.clause(transaction, ["deleted", "from"], |rows| rows.deleted);
        let updated = self.clause(transaction, ["updated", "in"], |rows| rows.updated);
        let (kind, title, clauses) = match deleted.0 >= updated.0 {
            true => (EventKind::Delete, "DELETE", [deleted.1, updated.1]),
            false => (EventKind::Update, "UPDATE", [updated.1, deleted.1]),
        };
        let text = clauses.into_iter().flatten().collect::<Vec<_>>().join(", and ");
        let ids = || transaction.rows.iter().map(|&(table, _)| table);
        let database = ids().find_map(|id| tables.get(id).owner.database()).unwrap_or_default();
        ReportEvent {
            xid: Some(xid),
            database: self.database(database, lsn),
            tables: ids().take(50).collect(),
            recovery_target: transaction.listed.ending.as_ref().and_then(|it| it.recovery_target),
            remedy: Some(self.remedies.undo(xid, database, lsn)),
            ..ReportEvent::new(kind, title, &text, lsn, transaction.time)
        }
    }

    /// The number of rows, and such as `deleted 500 rows from a and 20 from b`.
    fn clause(
        &self,
        transaction: &Transaction,
        [verb, preposition]: [&str; 2],
        number: fn(&RowCounts) -> u64,
    ) -> (u64, Option<String>) {
        let counts = transaction.rows.iter().map(|(table, rows)| (number(rows), *table));
        let mut counts: Vec<_> = counts.filter(|&(rows, _)| rows > 0).collect();
        counts.sort_by_key(|&(rows, _)| Reverse(rows));
        let (named, others) = counts.split_at(counts.len().min(TABLES_IN_TEXT));
        let sum = |counts: &[(u64, TableId)]| counts.iter().map(|(rows, _)| rows).sum();
        let part = |(index, &(rows, table)): (usize, &(u64, TableId))| {
            let name = self.activity.tables.get(table).owner.name(self.names, transaction.lsn());
            format!(
                "{} {preposition} {name}",
                if index == 0 { count_of(rows, "row") } else { count(rows) }
            )
        };
        let mut parts: Vec<_> = named.iter().enumerate().map(part).collect();
        if !others.is_empty() {
            let tables = count_of(others.len() as u64, "other table");
            parts.push(format!("{} {preposition} {tables}", count(sum(others))));
        }
        let text = parts.split_last().map(|(last, earlier)| match earlier {
            [] => format!("{verb} {last}"),
            _ => format!("{verb} {} and {last}", earlier.join(", ")),
        });
        (sum(&counts), text)
    }

    fn database(&self, database: Oid, lsn: Lsn) -> Option<String> {
        database.is_valid().then(|| database_name(self.names, database, lsn))
    }
}
