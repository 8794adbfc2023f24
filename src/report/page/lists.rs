//! The transactions, the tables, the timelines and the slots.

use maud::{Markup, html};

use super::parts::{left_out, millis, table, table_ids, time};
use crate::cluster::Slot;
use crate::inspect::units::{Age, count, count_of, size};
use crate::inspect::xacts::RowCounts;
use crate::pg::{Lsn, quote};
use crate::report::incident::Incident;
use crate::report::tables::database_name;
use crate::report::transactions::{Ranking, Transaction};
use crate::source::Timeline;

/// A transaction's line names this many tables.
const TABLES_IN_A_LINE: usize = 3;

pub(super) fn transactions(incident: &Incident<'_>) -> Markup {
    let transactions = &incident.activity.transactions;
    let list = |id: &str, heading: &str, ranking: &Ranking, note: &str| {
        let rows = html! { @for transaction in ranking.iter() { (transaction_row(transaction, incident)) } };
        html! {
            @if ranking.offered > 0 {
                section id=(id) {
                    h2 { (heading) }
                    (table(&["Ended", ">xid", ">WAL", ">Lasted", "Rows"], &rows))
                    p.note { (note) }
                }
            }
        }
    };
    html! {
        (list("largest", "Largest transactions", &transactions.largest, "Rows that were rolled back to a savepoint do not count, though their WAL does."))
        (list("longest", "Longest transactions", &transactions.longest,
            "The WAL has no time for a transaction's start, so each is timed from the first commit after its first write."))
    }
}

fn transaction_row(transaction: &Transaction, incident: &Incident<'_>) -> Markup {
    let Transaction { listed, rows, .. } = transaction;
    let tables = table_ids(rows.iter().take(50).map(|&(table, _)| table));
    let outcome = listed.outcome.name();
    html! {
        tr data-time=[millis(transaction.time)] data-tables=(tables) {
            td {
                @if listed.over_at.is_some() { (time(transaction.time, incident)) " " }
                @if outcome != "committed" { span.badge.ddl { (outcome) } }
            }
            td.number { (listed.xid) }
            td.number { @if !listed.is_whole { "≥ " } (size(listed.activity.bytes)) }
            td.number.zero[transaction.millis == 0] {
                @match transaction.millis {
                    0 => "–",
                    millis @ ..1000 => { "≥ " (millis) "ms" },
                    millis => { "≥ " (Age(millis / 1000)) },
                }
            }
            td.wide {
                @for (index, (table, counts)) in rows.iter().take(TABLES_IN_A_LINE).enumerate() {
                    @if index > 0 { "; " }
                    (incident.activity.tables.get(*table).owner.name(incident.names, transaction.lsn()))
                    ": " (row_counts(counts))
                }
                @if let more @ 1.. = rows.len().saturating_sub(TABLES_IN_A_LINE) {
                    "; " (count_of(more as u64, "more table"))
                }
                @if rows.is_empty() { (if listed.activity.rows.is_empty() { "–" } else { "system catalogs" }) }
            }
        }
    }
}

fn row_counts(&RowCounts { inserted, updated, deleted }: &RowCounts) -> String {
    let counts = [(inserted, "inserted"), (updated, "updated"), (deleted, "deleted")].into_iter();
    let counts = counts.filter(|&(rows, _)| rows > 0);
    counts.map(|(rows, verb)| format!("{}\u{a0}{verb}", count(rows))).collect::<Vec<_>>().join(", ")
}

pub(super) fn tables(incident: &Incident<'_>, most: usize) -> Markup {
    let (tables, names) = (&incident.activity.tables, incident.names);
    let (mut ids, total) = (tables.largest_first(), tables.total_bytes().max(1));
    ids.retain(|&id| tables.get(id).bytes > 0);
    let rows = html! {
        @for &id in ids.iter().take(most) {
            @let it = tables.get(id);
            @let share = format!("{:.1}", it.bytes as f64 * 100.0 / total as f64);
            tr data-tables=(id) {
                td.name { (it.owner.name(names, Lsn::MAX)) }
                td { (it.owner.database().map_or("–".to_owned(), |oid| database_name(names, oid, Lsn::MAX))) }
                td.number { (size(it.bytes)) }
                td.number { span.bar { span style={ "width:" (share) "%" } {} } span.share { (share) "%" } }
                @for rows in [it.rows.inserted, it.rows.updated, it.rows.deleted] {
                    td.number.zero[rows == 0] { @if rows == 0 { "–" } @else { (count(rows)) } }
                }
            }
        }
    };
    html! {
        section #tables {
            h2 { "Tables" }
            (table(&["Table", "Database", ">WAL", ">Share", ">Inserted", ">Updated", ">Deleted"], &rows))
            (left_out(ids.len() as u64, most, "walscan stats --by relation lists them all."))
        }
    }
}

pub(super) fn timelines(incident: &Incident<'_>, most: usize) -> Markup {
    let (wal, timelines) = (incident.wal, incident.archive.timelines());
    let row = |Timeline { id, branch, .. }: &Timeline| {
        let end = wal.forks().iter().find(|fork| fork.parent == *id);
        let is_on_path = end.is_some() || *id == wal.timeline();
        let began = branch.filter(|fork| is_on_path && incident.covered.contains(&fork.lsn));
        html! {
            tr {
                td { (id) }
                td { @match branch { Some(fork) => { "timeline " (fork.parent) " at " (fork.lsn) }, None => "–" } }
                td { (time(began.and_then(|fork| incident.activity.clock.after(fork.lsn)), incident)) }
                td {
                    @match end {
                        Some(fork) => { "Followed up to " (fork.lsn) },
                        None if is_on_path => "Followed to the end",
                        None => "Not followed",
                    }
                }
            }
        }
    };
    let rows = html! { @for timeline in &timelines[timelines.len().saturating_sub(most)..] { (row(timeline)) } };
    html! {
        section #timelines {
            h2 { "Timelines" }
            (table(&["Timeline", "Forked from", "Began", "In this report"], &rows))
            (left_out(timelines.len() as u64, most, "walscan verify lists them all."))
        }
    }
}

pub(super) fn slots(incident: &Incident<'_>, most: usize) -> Markup {
    let row = |slot: &Slot| {
        let position = slot.confirmed_flush.or(slot.restart_lsn);
        let in_range =
            position.filter(|lsn| (incident.covered.start..=incident.covered.end).contains(lsn));
        html! {
            tr {
                td.name { (quote::terminal(&slot.name)) }
                td { (slot.database.map_or("(physical)".to_owned(), |oid| database_name(incident.names, oid, Lsn::MAX))) }
                td { @match position { Some(lsn) => (lsn), None => "–" } }
                td { (time(in_range.and_then(|lsn| incident.activity.clock.before(lsn)), incident)) }
                td { @match slot.invalidation { Some(cause) => span.badge.loss { "lost: " (cause) }, None => "valid" } }
            }
        }
    };
    let rows = html! { @for slot in incident.slots.iter().take(most) { (row(slot)) } };
    html! {
        @if !incident.slots.is_empty() {
            section #slots {
                h2 { "Replication slots" }
                (table(&["Slot", "Database", "Position", "Reached", "State"], &rows))
                p.note { "As last saved. On a running server a slot may be further on." }
                (left_out(incident.slots.len() as u64, most, "walscan slot list shows them all."))
            }
        }
    }
}
