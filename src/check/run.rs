//! One check, from the request to the report.

use std::collections::BTreeMap;

use super::hazards::Inspection;
use super::images::RecentWal;
use super::limit::{Floor, Limit, Way};
use super::outcome::{CheckReport, DatabaseReport, Thresholds, WayBack};
use super::{age, databases, search};
use crate::catalog::{Base, Choice};
use crate::cluster::DataDirectory;
use crate::inspect::times::Crossing;
use crate::inspect::units::Age;
use crate::pg::{Lsn, Timestamp};
use crate::rewind::{Error, GivenInputs, Request, RouteChoice, Rules, Target};
use crate::source::{Archive, Wal};
use crate::wal::{self, ScanOptions};

pub(crate) struct Check<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) wal: &'a Wal,
    pub(crate) base: Base<'a>,
    /// The data directory, even if a catalog file stands in for its catalog.
    pub(crate) directory: Option<&'a DataDirectory>,
    pub(crate) choice: &'a Choice,
    /// The way that the thresholds apply to; by default the best route.
    pub(crate) way: Option<Way>,
    pub(crate) thresholds: Thresholds,
    pub(crate) max_archive_lag: Age,
    pub(crate) now: Timestamp,
    pub(crate) inputs: GivenInputs<'a>,
    pub(crate) options: &'a ScanOptions,
}

/// The times of the targets that have been looked up.
type Times = BTreeMap<Lsn, Option<Timestamp>>;

impl Check<'_> {
    pub(crate) fn run(&self) -> Result<CheckReport, Error> {
        let (horizon, limit) = self.horizon()?;
        let recent = RecentWal::read(self.wal, horizon, self.options)?;
        let routes = Floor { target: Some(horizon), limit };
        let is_further_back = recent.old_rows.target.is_some_and(|target| target <= horizon);
        let old_rows = if is_further_back { &routes } else { &recent.old_rows };

        let (mut reports, mut times) = (Vec::new(), Times::new());
        let choices = databases::choices(self.choice, self.base)?;
        for choice in &choices {
            let (database, floors) = match search::floors(&self.request(choice), &routes, old_rows)
            {
                // Its folder may be that of a database which is being created or dropped.
                Err(error) if choices.len() > 1 && error.is_target_too_late() => continue,
                found => found?,
            };
            let [a, b, c, d] = std::array::from_fn(|index| {
                self.way_back(Way::ALL[index], floors[index].clone(), &mut times)
            });
            reports.push(DatabaseReport::new(
                database,
                [a?, b?, c?, d?],
                self.way,
                self.thresholds,
            ));
        }
        if reports.is_empty() {
            return Err(Error::NoRecords);
        }
        let is_current = |directory: &&DataDirectory| {
            let is_last = Some(directory.control().redo) >= recent.last_redo;
            !directory.is_base_backup() && (directory.is_running() || is_last)
        };
        let inspection = Inspection {
            wal: self.wal,
            recent: &recent,
            horizon,
            server: self.directory.filter(is_current),
            now: self.now,
            max_archive_lag: self.max_archive_lag,
            max_silence: self.thresholds.shortest(),
        };
        let warnings = inspection.hazards()?;
        Ok(CheckReport {
            status: CheckReport::grade(&reports, &warnings),
            time: self.now,
            thresholds: self.thresholds,
            end_lsn: recent.end,
            databases: reports,
            warnings,
        })
    }

    fn horizon_time(&self) -> Option<Timestamp> {
        self.thresholds.longest().map(|age| age.before(self.now))
    }

    /// The earliest target that is of interest, and why no earlier one is.
    fn horizon(&self) -> Result<(Lsn, Limit), wal::Error> {
        let crossing = self.horizon_time().map(|time| Crossing::find(self.wal, time, self.options));
        let start = wal::extent(self.wal).start;
        Ok(match crossing.transpose()? {
            Some(Crossing { before: Some(_), after }) => (after, Limit::threshold()),
            _ => (start, Limit::start_of_wal(start)),
        })
    }

    fn request<'r>(&'r self, choice: &'r Choice) -> Request<'r> {
        Request {
            archive: self.archive,
            wal: self.wal,
            base: self.base,
            choice,
            // Every target is looked up in this history, so none can be another timeline's.
            target: Target::Time(self.now),
            rules: Rules::Stock,
            route: RouteChoice::Any,
            max_segments: None,
            options: self.options,
            inputs: self.inputs,
            slot: None,
            plugin: None,
        }
    }

    fn way_back(&self, route: Way, floor: Floor, times: &mut Times) -> Result<WayBack, wal::Error> {
        let Floor { target: lsn, limit } = floor;
        let time = match lsn {
            None => None,
            Some(_) if limit.is_threshold() => self.horizon_time(),
            Some(lsn) => match times.get(&lsn) {
                Some(&known) => known,
                None => {
                    *times.entry(lsn).or_insert(age::time_reached(self.wal, lsn, self.options)?)
                }
            },
        };
        let age = time.map_or(Age(0), |time| Age::between(time, self.now));
        Ok(WayBack { route, lsn, time, age, limit })
    }
}
