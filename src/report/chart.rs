//! The data that `page.js` draws. Times are in milliseconds since 1970.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::events::{EventKind, ReportEvent};
use super::incident::Incident;
use super::tables::{TableId, WalOwner, database_name};
use crate::pg::{Lsn, Timestamp};

/// For each series that may be drawn.
const CELLS_PER_SERIES: usize = 600;

#[derive(Serialize)]
pub(super) struct Chart<'a> {
    start: i64,
    end: i64,
    interval: i64,
    /// The largest first.
    pub(super) series: Vec<Series>,
    /// The cells of all other tables together.
    rest: Vec<(i64, u64)>,
    marks: Vec<Mark<'a>>,
}

#[derive(Serialize)]
pub(super) struct Series {
    pub(super) table: TableId,
    pub(super) name: String,
    /// Each is an interval's number, counted from `start`, and its bytes.
    cells: Vec<(i64, u64)>,
}

#[derive(Serialize)]
struct Mark<'a> {
    kind: EventKind,
    title: &'a str,
    text: &'a str,
    time: i64,
    until: Option<i64>,
    tables: &'a [TableId],
}

pub(super) fn unix_millis(time: Timestamp) -> i64 {
    time.to_jiff().unwrap_or_default().as_millisecond()
}

impl<'a> Chart<'a> {
    /// `None` if no record in the range has a time.
    pub(super) fn new(
        incident: &Incident<'_>,
        events: &[&'a ReportEvent],
        most_series: usize,
    ) -> Option<Self> {
        let rate = &incident.activity.rate;
        let (&first, &last) =
            rate.intervals.keys().next().zip(rate.intervals.keys().next_back())?;
        let mut series = choose_series(incident, events, most_series);
        let places: FxHashMap<_, _> =
            series.iter().zip(0..).map(|(it, place)| (it.table, place)).collect();
        let mut rest = Vec::new();
        for (number, cells) in &rate.intervals {
            let mut others = 0;
            for (table, &bytes) in cells {
                match table.and_then(|table| places.get(&table)) {
                    Some(&place) => series[place as usize].cells.push((number - first, bytes)),
                    None => others += bytes,
                }
            }
            rest.extend((others > 0).then_some((number - first, others)));
        }
        let mark = |event: &&'a ReportEvent| {
            let ReportEvent { kind, title, text, time, until, tables, .. } = event;
            let (time, until) = (unix_millis((*time)?), until.map(unix_millis));
            Some(Mark { kind: *kind, title, text, time, until, tables })
        };
        let time_of = |number: i64| {
            unix_millis(Timestamp(number.saturating_mul(rate.interval_millis).saturating_mul(1000)))
        };
        Some(Self {
            start: time_of(first),
            end: time_of(last + 1),
            interval: rate.interval_millis,
            series,
            rest,
            marks: events.iter().filter_map(mark).collect(),
        })
    }
}

/// The largest tables, and those that something destructive was done to.
fn choose_series(incident: &Incident<'_>, events: &[&ReportEvent], most: usize) -> Vec<Series> {
    let (tables, rate, names) =
        (&incident.activity.tables, &incident.activity.rate, incident.names);
    let mut cells = FxHashMap::<_, usize>::default();
    for table in rate.intervals.values().flat_map(|cells| cells.keys().flatten()) {
        *cells.entry(*table).or_default() += 1;
    }
    let largest = tables.largest_first();
    let (top, others) = largest.split_at(largest.len().min(most / 10));
    let with_events = events.iter().flat_map(|event| &event.tables);
    let (mut chosen, mut room) = (Vec::new(), most * CELLS_PER_SERIES);
    for &table in top.iter().chain(with_events).chain(others) {
        let len = cells.get(&table).copied().unwrap_or(0);
        if chosen.len() < most && len <= room && rate.has_series(table) && !chosen.contains(&table)
        {
            room -= len;
            chosen.push(table);
        }
    }
    chosen.sort_by_key(|&table| (std::cmp::Reverse(tables.get(table).bytes), table));

    let owners = || chosen.iter().map(|&table| tables.get(table).owner);
    let first_database = owners().find_map(WalOwner::database);
    let has_one_database =
        owners().filter_map(WalOwner::database).all(|it| Some(it) == first_database);
    let series = |(&table, owner): (&TableId, WalOwner)| {
        let mut name = owner.name(names, Lsn::MAX);
        if let Some(database) = owner.database().filter(|_| !has_one_database) {
            name += &format!(" in {}", database_name(names, database, Lsn::MAX));
        }
        Series { table, name, cells: Vec::new() }
    };
    chosen.iter().zip(owners()).map(series).collect()
}
