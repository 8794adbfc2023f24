//! The earliest target of each way, for one database.

use super::limit::{Floor, Limit, Way};
use crate::pg::Lsn;
use crate::rewind::objections::{Objections, Objector};
use crate::rewind::{Cleared, Error, Finding, Request};
use crate::wal;

/// Each round clears all that the last one found, so more than two or three are rare.
const MOST_ROUNDS: usize = 8;

struct TargetSearch {
    way: Way,
    floor: Floor,
    rounds_left: usize,
}

/// Returns the database's name, and the floors in the order of [`Way::ALL`]. The routes start from
/// `routes`, and the old rows from `old_rows`. Ways that stand at one target share its evidence.
pub(super) fn floors(
    request: &Request<'_>,
    routes: &Floor,
    old_rows: &Floor,
) -> Result<(Option<String>, [Floor; 4]), Error> {
    let mut searches = Way::ALL.map(|way| {
        let floor = if way == Way::OldRows { old_rows } else { routes }.clone();
        TargetSearch { way, floor, rounds_left: MOST_ROUNDS }
    });
    let (mut objector, mut database) = (Objector::new(request), None);
    while let Some(target) = searches.iter().filter_map(TargetSearch::next_target).min() {
        let due = searches.iter_mut().filter(|search| search.next_target() == Some(target));
        match objector.at(target) {
            Err(error) if Some(target) != routes.target && error.is_target_too_late() => {
                due.for_each(|search| search.floor.target = None);
            }
            objections => {
                let objections = objections?;
                due.for_each(|search| search.advance(target, &objections, request));
                database = database.or(objections.database);
            }
        }
    }
    Ok((database, searches.map(|search| search.floor)))
}

impl TargetSearch {
    fn next_target(&self) -> Option<Lsn> {
        self.floor.target.filter(|_| self.rounds_left > 0)
    }

    fn advance(&mut self, target: Lsn, objections: &Objections, request: &Request<'_>) {
        // The one that reaches furthest. Of equals, a proof beats a doubt, and a cause its effect.
        let weight = |it: &&Finding| {
            let reach = it.cleared();
            (reach, !it.wants_older_wal(), !it.is_doubt(), !it.is_about_a_catalog_row(), it.lsn)
        };
        let last = match self.way {
            Way::Route(route) => objections.to(route).max_by_key(weight),
            Way::OldRows => objections.to_decoding().max_by_key(weight),
        };
        let Some(finding) = last else { return self.rounds_left = 0 };
        self.rounds_left -= 1;
        self.floor = Floor {
            target: match finding.cleared() {
                Cleared::From(later) if later > target && self.rounds_left > 0 => Some(later),
                _ => None,
            },
            limit: match &objections.dead_end {
                _ if !finding.wants_older_wal() => Limit::of_finding(finding),
                Some(broken) => Limit::of_break(broken),
                None => Limit::start_of_wal(wal::extent(request.wal).start),
            },
        };
    }
}
