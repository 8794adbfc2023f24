//! The few sentences that a report opens with.

use std::collections::HashSet;

use super::events::ReportEvent;
use super::incident::Incident;
use super::tables::WalOwner;
use crate::inspect::units::{Age, count, count_of, size};
use crate::pg::{Lsn, Timestamp, quote};

/// Of losses, and of mass changes.
const MOST_TOLD: usize = 3;

/// The sentence about the range as a whole.
pub(super) fn overview(incident: &Incident<'_>) -> String {
    let (tables, transactions) = (&incident.activity.tables, &incident.activity.transactions);
    let total = tables.total_bytes();
    let when = match incident.activity.times.map(|(first, last)| Age::between(first, last)) {
        Some(Age(0)) | None => "In this range".to_owned(),
        Some(age) => format!("Over {age},"),
    };
    let chosen = if incident.names.is_anything_chosen() { " for the chosen tables" } else { "" };
    let mut text = format!(
        "{when} the server committed {} and wrote {} of WAL{chosen}",
        count_of(transactions.commits, "transaction"),
        size(total),
    );
    let mut largest = tables.largest_first().into_iter().map(|id| tables.get(id));
    if let Some(table) = largest.find(|table| matches!(table.owner, WalOwner::Table { .. }))
        && let share @ 1.. = (table.bytes * 100 + total / 2) / total.max(1)
    {
        text += &format!(", {share}% of it for {}", table.owner.name(incident.names, Lsn::MAX));
    }
    text + "."
}

/// What went wrong, or that nothing did, in the order in which it happened.
pub(super) fn findings(incident: &Incident<'_>) -> Vec<String> {
    let Incident { losses, mass_changes, promotions, gaps, .. } = incident;
    let mut seen = HashSet::new();
    let distinct = losses.kept.iter().filter(|event| seen.insert(&event.text));
    let mut told: Vec<_> = distinct.take(MOST_TOLD).collect();
    told.extend(mass_changes.kept.iter().take(MOST_TOLD));
    let untold =
        (losses.total + mass_changes.total).saturating_sub(told.iter().map(|it| it.repeats).sum());
    told.extend(promotions.kept.first());
    told.sort_by_key(|event| event.lsn);

    let mut sentences: Vec<_> = told.iter().map(|event| sentence(event, incident)).collect();
    if untold > 0 {
        sentences.push(format!("The range has {}.", count_of(untold, "more destructive event")));
    } else if losses.total + mass_changes.total == 0 {
        let least = count_of(incident.activity.transactions.min_rows, "row");
        sentences.push(format!(
            "{} shows no table dropped or truncated, and no transaction that deleted or updated {least} or more.",
            if gaps.total > 0 { "The WAL that could be read" } else { "The WAL" }
        ));
    }
    if let Some(gap) = gaps.kept.first() {
        let places = count_of(gaps.total, "place");
        let from = gap.time.map_or(gap.lsn.to_string(), |time| moment(time, incident));
        sentences.push(format!(
            "WAL is missing or damaged in {places}, starting after {from}, so this account may be incomplete."
        ));
    }
    if let statements @ 1.. = incident.operations_in_doubt() {
        let statements = count_of(statements, "DDL statement");
        sentences
            .push(format!("The WAL does not show all that {statements} did, or to which table."));
    }
    let mut lost = incident.slots.iter().filter(|slot| slot.invalidation.is_some());
    if let Some(slot) = lost.next() {
        let name = quote::terminal(&slot.name);
        sentences.push(match lost.count() as u64 {
            0 => format!("The replication slot {name} is lost."),
            more => format!("The replication slot {name} is lost, and {} more.", count(more)),
        });
    }
    sentences
}

fn sentence(event: &ReportEvent, incident: &Incident<'_>) -> String {
    let when = event.time.map_or(event.lsn.to_string(), |time| moment(time, incident));
    match (event.xid, event.repeats) {
        (None, _) => format!("At {when}, a promotion began a new timeline."),
        (Some(xid), 1) => format!("At {when}, transaction {xid} {}.", event.text),
        (Some(xid), times) => {
            format!(
                "At {when}, transaction {xid} {}, the last of {} times.",
                event.text,
                count(times)
            )
        }
    }
}

/// With its date only if the range has more than one.
pub(super) fn moment(time: Timestamp, incident: &Incident<'_>) -> String {
    let day = |time: Timestamp| time.0.div_euclid(86_400_000_000);
    let is_one_day = incident
        .activity
        .times
        .is_some_and(|(first, last)| [day(first), day(last)] == [day(time); 2]);
    let pattern = if is_one_day { "%H:%M:%S" } else { "%Y-%m-%d %H:%M:%S" };
    time.to_jiff().map_or_else(|| time.to_string(), |time| time.strftime(pattern).to_string())
}
