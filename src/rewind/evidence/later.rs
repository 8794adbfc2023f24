//! Using one target's scan for a later target.
//!
//! The history serves as it is. A sum of changes cannot be split, so one that reaches across the new
//! target is kept whole but for where it begins. That can only add findings.

use super::summary::{ChangeCounter, Delivered, Delivery, Subject, WalSummary};
use crate::catalog::{CoReducer, History, Selection};
use crate::pg::Lsn;
use crate::rewind::request::Request;
use crate::wal::{self, ScanOptions};

/// Most of the transactions that are open at a target have ended by then.
const FIRST_REACH: u64 = 256 << 10;

/// Whether a scan from `start` would learn all that matters of what this one did. Otherwise a target
/// could be called safe here, and unknown when the user asks about it.
pub(super) fn knows_no_more(
    request: &Request<'_>,
    history: &History,
    summary: &WalSummary,
    start: Lsn,
) -> bool {
    history.start() <= start
        && request.directory().is_some()
        && request.max_segments.is_none()
        && history.is_complete()
        && history.breaks().is_empty()
        && summary.level_periods.len() == 1
        && !history.has_unknown_edits(history.start())
        && !history.has_open_ddl_at(start)
}

/// The first change in the chosen databases that is delivered from `target` on, or else `target`.
pub(super) fn first_change(
    request: &Request<'_>,
    (history, selection): (&History, &Selection),
    start: Lsn,
    target: Lsn,
) -> Result<Lsn, wal::Error> {
    let (wal, counter) = (request.wal, ChangeCounter::new(target));
    let options = &ScanOptions { progress: None, ..request.options.clone() };
    let mut reach = FIRST_REACH;
    loop {
        let range = start..target + reach;
        let is_all = range.end >= wal::extent(wal).end;
        let mut deliveries =
            counter.run_alone(wal, range, options)?.deliveries(history).into_iter();
        let first = deliveries.find(|it| {
            let is_catalog =
                matches!(it.subject, Subject::File(file) if history.is_catalog_file(file));
            !is_catalog && selection.has_database(it.subject.database())
        });
        match first.map(|it| it.totals).filter(|totals| totals.first < target) {
            // Its transaction may yet abort.
            Some(totals) if totals.is_open() && !is_all => reach *= 8,
            earlier => return Ok(earlier.map_or(target, |totals| totals.first)),
        }
    }
}

/// Leaves out what `target` does not deliver. None of the rest comes before `first_change`.
pub(super) fn narrow(
    summary: &mut WalSummary,
    deliveries: &mut Vec<Delivery>,
    target: Lsn,
    first_change: Lsn,
) {
    summary.dropped_origins.retain(|origin| origin.delivered_until > target);
    deliveries.retain(|delivery| delivery.totals.delivered > Delivered::Until(target));
    for Delivery { totals, .. } in deliveries.iter_mut() {
        totals.first = totals.first.max(first_change).min(totals.last);
    }
    deliveries.sort_by_key(|delivery| (delivery.totals.first, delivery.subject));
}
