//! From a route to the file that plans it.

use super::facts::Facts;
use super::model::Plan;
use super::planner::Planner;
use super::{copy, pangolin, replay, write};
use crate::rewind::finding::Verdict;
use crate::rewind::request::Rules;
use crate::rewind::route::Route;

/// `None` if the route cannot work. Some doubts are settled on the way, so those get steps too.
pub(crate) fn plan(facts: &Facts<'_>, route: Route, verdict: Verdict) -> Option<Plan> {
    if verdict == Verdict::Unsafe {
        return None;
    }
    let planner = Planner::new(facts, verdict);
    Some(match (route, facts.rules) {
        (Route::CopySlot, _) => copy::plan(&planner, facts.source_slot?),
        (Route::Replay, _) => replay::plan(&planner),
        (Route::WriteSlot, Rules::Stock) => write::plan(&planner, facts.restart_lsn?),
        (Route::WriteSlot, Rules::Pangolin) => pangolin::plan(&planner, facts.restart_lsn?),
    })
}
