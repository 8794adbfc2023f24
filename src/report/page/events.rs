//! The two lists of events.

use maud::{Markup, html};

use super::parts::{left_out, millis, table, table_ids, time};
use crate::report::events::{Event, EventKind, EventList};
use crate::report::incident::Incident;

/// The first `most` of each list in the order in which they happened, and how many there are in all.
fn merged<'a>(lists: &[&'a EventList], most: usize) -> (Vec<&'a Event>, u64) {
    let mut events: Vec<_> = lists.iter().flat_map(|list| list.kept.iter().take(most)).collect();
    events.sort_by_key(|event| event.lsn);
    (events, lists.iter().map(|list| list.total).sum())
}

fn badge(event: &Event) -> Markup {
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
    let (events, total) = merged(&[&incident.losses, &incident.mass_changes], most);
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
                (left_out(total, events.len(), "The rarest statements and the largest changes are."))
            }
        }
    }
}

fn card(event: &Event, incident: &Incident<'_>) -> Markup {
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
                "commit at " (event.lsn)
                @if let Some(lsn) = event.recovery_target { " · recovery_target_lsn " (lsn) }
            }
        }
    }
}

pub(super) fn others(incident: &Incident<'_>, most: usize) -> Markup {
    let (events, total) = merged(&[&incident.ddl, &incident.promotions, &incident.gaps], most);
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
