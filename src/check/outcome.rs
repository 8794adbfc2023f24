//! The answer, which is also the JSON report, and how it is graded.

use serde::Serialize;

use super::hazards::Hazard;
use super::limit::{Limit, Way};
use crate::inspect::units::Age;
use crate::pg::{Lsn, Timestamp};

/// The states of a monitoring plugin, with their exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Health {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

impl Health {
    /// A problem that is known outranks one that may be there.
    fn gravity(self) -> u8 {
        match self {
            Self::Ok => 0,
            Self::Warning => 1,
            Self::Unknown => 2,
            Self::Critical => 3,
        }
    }
}

/// A way back that is shorter than one of these is in that state.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Thresholds {
    #[serde(rename = "warning_seconds")]
    pub(crate) warning: Option<Age>,
    #[serde(rename = "critical_seconds")]
    pub(crate) critical: Option<Age>,
}

impl Thresholds {
    pub(super) fn shortest(self) -> Option<Age> {
        self.critical.or(self.warning)
    }

    pub(super) fn longest(self) -> Option<Age> {
        self.warning.max(self.critical)
    }
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct WayBack {
    pub(crate) route: Way,
    /// The earliest target. `None` if there is none.
    pub(crate) lsn: Option<Lsn>,
    /// Every commit from this time on can be had.
    pub(crate) time: Option<Timestamp>,
    #[serde(rename = "seconds")]
    pub(crate) age: Age,
    pub(crate) limit: Limit,
}

#[derive(Debug, Serialize)]
pub(crate) struct DatabaseReport {
    /// `None` for the cluster as a whole.
    pub(crate) database: Option<String>,
    pub(crate) status: Health,
    /// The way that the thresholds were applied to.
    pub(crate) route: Way,
    pub(crate) routes: [WayBack; 4],
}

impl DatabaseReport {
    /// Grades `wanted`, or else the route that reaches furthest.
    pub(super) fn new(
        database: Option<String>,
        routes: [WayBack; 4],
        wanted: Option<Way>,
        thresholds: Thresholds,
    ) -> Self {
        let is_wanted =
            |it: &&WayBack| wanted.map_or(it.route != Way::OldRows, |way| way == it.route);
        // Of equals, the last is taken, so the least disruptive. But that there is no slot to copy is
        // the least telling of reasons.
        let candidates = routes.iter().rev().filter(is_wanted);
        let merit = |it: &&WayBack| match it.lsn {
            Some(_) => (Some(it.age), false, false),
            None => (None, !it.limit.certain, it.route != Way::ALL[0]),
        };
        let best = candidates.max_by_key(merit).unwrap_or(&routes[0]);
        let is_below = |threshold: Option<Age>| threshold.is_some_and(|least| best.age < least);
        let status = match best.lsn {
            None if best.limit.certain => Health::Critical,
            None => Health::Unknown,
            Some(_) if is_below(thresholds.critical) => Health::Critical,
            Some(_) if is_below(thresholds.warning) => Health::Warning,
            Some(_) => Health::Ok,
        };
        Self { database, status, route: best.route, routes }
    }

    pub(crate) fn graded(&self) -> &WayBack {
        self.routes.iter().find(|it| it.route == self.route).unwrap_or(&self.routes[0])
    }
}

#[derive(Debug, Serialize)]
pub(crate) struct CheckReport {
    pub(crate) status: Health,
    /// When the check began. Ages count from here.
    pub(crate) time: Timestamp,
    #[serde(flatten)]
    pub(crate) thresholds: Thresholds,
    pub(crate) end_lsn: Lsn,
    /// Never empty.
    pub(crate) databases: Vec<DatabaseReport>,
    pub(crate) warnings: Vec<Hazard>,
}

impl CheckReport {
    pub(super) fn grade(databases: &[DatabaseReport], hazards: &[Hazard]) -> Health {
        let least = if hazards.is_empty() { Health::Ok } else { Health::Warning };
        let states = databases.iter().map(|database| database.status).chain([least]);
        states.max_by_key(|status| status.gravity()).unwrap_or(least)
    }

    /// The one in the worst state, and of those the one with the shortest way back.
    pub(crate) fn worst_database(&self) -> Option<&DatabaseReport> {
        self.databases
            .iter()
            .min_by_key(|it| (std::cmp::Reverse(it.status.gravity()), it.graded().age))
    }
}
