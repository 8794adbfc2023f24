//! The two lists of events.

use std::collections::HashMap;

use maud::{Markup, html};

use super::parts::{left_out, millis, table, table_ids, time};
use crate::inspect::units::count;
use crate::report::events::{EventKind, ReportEvent};
use crate::report::incident::Incident;

/// Of one statement that a job repeats, only the last few get a card.
const MOST_REPEATS: usize = 5;

fn in_order<'a>(events: impl Iterator<Item = &'a ReportEvent>) -> Vec<&'a ReportEvent> {
    let mut events: Vec<_> = events.collect();
    events.sort_by_key(|event| event.lsn);
    events
}

fn badge(event: &ReportEvent) -> Markup {
    let class = match event.kind {
        EventKind::Loss | EventKind::Delete => "loss",
        EventKind::Update => "update",
        EventKind::Gap => "gap",
        EventKind::Promotion => "promotion",
        EventKind::Ddl | EventKind::Checkpoint | EventKind::Slot => "ddl",
    };
    html! { span.badge.(class) { (event.title) } }
}

pub(super) fn destructive(incident: &Incident<'_>, most: usize) -> Markup {
    let Incident { losses, mass_changes, .. } = incident;
    let mut seen = HashMap::<_, usize>::new();
    let distinct = losses.kept.iter().filter(|event| {
        let count = seen.entry((&event.database, &event.text)).or_default();
        *count += 1;
        *count <= MOST_REPEATS
    });
    let events = in_order(distinct.take(most).chain(mass_changes.kept.iter().take(most / 4)));
    let total = losses.total + mass_changes.total;
    let needs_backup = events.iter().any(|it| it.remedy.as_ref().is_some_and(|it| it.needs_backup));
    html! {
        @if total > 0 {
            section #destructive {
                h2 { "Destructive events, and how to take them back" }
                p.note {
                    "Each command only reads, and writes an SQL script to look over and give to psql."
                    @if needs_backup { " First set " code { "BACKUP" } " to a base backup from before the event." }
                    @if incident.arguments.is_some() { " They take their paths from this line:" }
                }
                @if let Some(line) = &incident.arguments { pre.arguments { code { (line) } } }
                ol { @for event in &events { (card(event, incident)) } }
                p.note.none hidden { "None in this view." }
                (left_out(total, events.len(), "They are repeats or smaller changes; walscan ddl and walscan xacts list them."))
            }
        }
    }
}

fn card(event: &ReportEvent, incident: &Incident<'_>) -> Markup {
    html! {
        li data-time=[millis(event.time)] data-tables=(table_ids(event.tables.iter().copied())) {
            p.headline {
                (badge(event)) " " (time(event.time, incident)) " "
                span { @if let Some(xid) = event.xid { "Transaction " (xid) " " } (event.text) "." }
            }
            @match &event.remedy {
                Some(remedy) => pre { code { (remedy.command) } },
                None => p.note { "Only a recovery can bring it back, if it held any logged rows." },
            }
            p.meta {
                @if let Some(database) = &event.database { "Database " (database) " · " }
                @if event.repeats > 1 { "one of " (count(event.repeats)) " like it · " }
                "commit at " (event.lsn)
                @if let Some(lsn) = event.recovery_target { " · recovery_target_lsn " (lsn) }
            }
        }
    }
}

pub(super) fn others(incident: &Incident<'_>, most: usize) -> Markup {
    let lists = [&incident.ddl, &incident.promotions, &incident.gaps];
    let events = in_order(lists.iter().flat_map(|list| list.kept.iter().take(most)));
    let total: u64 = lists.iter().map(|list| list.total).sum();
    let rows = html! {
        @for event in &events {
            @let is_about_the_server = event.xid.is_none();
            @let tables = (!is_about_the_server).then(|| table_ids(event.tables.iter().copied()));
            tr data-time=[millis(event.time)] data-tables=[tables] {
                td { (time(event.time, incident)) }
                td.wide { (badge(event)) " " (event.text) }
                td { (event.database.as_deref().unwrap_or("–")) }
                td.number { @match event.xid { Some(xid) => (xid), None => "–" } }
                td { (event.lsn) }
            }
        }
    };
    html! {
        @if total > 0 {
            section #events {
                h2 { "Other DDL and server events" }
                (table(&["Time", "Event", "Database", ">xid", "LSN"], &rows))
                (left_out(total, events.len(), "walscan ddl --all lists every statement."))
            }
        }
    }
}
