//! All that one reading of the WAL shows about a rewind. The rules are functions of this.

use super::activity::{Activity, Delivery, Tallier};
use super::restart::RestartSearch;
use super::snapshot_builder::{Build, simulate};
use super::target::Approach;
use super::{Error, Request, rules};
use crate::catalog::{Base, Commit, History, Reach, Selection, Sources};
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, Timestamp};
use crate::wal;
use crate::xact::{Backward, Blocked, Running};

pub(super) struct Evidence<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) target: Lsn,
    pub(super) target_time: Option<Timestamp>,
    pub(super) nearest: Option<Running>,
    pub(super) build: Option<Build>,
    /// Why no restart point was found, and how far back the search got.
    pub(super) blocked: Option<(Blocked, Lsn)>,
    /// Every running-xacts record that was read, in order.
    pub(super) running: Vec<Running>,
    pub(super) history: History,
    pub(super) activity: Activity,
    pub(super) selection: Selection,
    /// In the chosen databases, in the order of their first changes.
    pub(super) deliveries: Vec<Delivery>,
    /// For each delivery, the latest `delivered_until` up to and including it.
    delivered_until: Vec<Lsn>,
    pub(super) window_start: Lsn,
}

impl<'a> Evidence<'a> {
    pub(super) fn gather(request: &'a Request<'a>, target: Lsn) -> Result<Self, Error> {
        let Request { wal, options, max_segments, .. } = *request;
        let approach = Approach::read(wal, target, options)?;
        if target > wal::extent(wal).end + wal::LONGEST_PAGE_HEADER {
            return Err(past_the_end(request, target));
        }
        let backward = Backward::new(wal, target + 1, max_segments, options);
        let mut search = RestartSearch::new(backward, approach.running);
        loop {
            let build = search.next()?;
            let evidence = Self::read(request, target, approach.time, build, &search)?;
            if !rules::builder_misses_a_catalog_change(&evidence) {
                return Ok(evidence);
            }
        }
    }

    fn read(
        request: &'a Request<'a>,
        target: Lsn,
        target_time: Option<Timestamp>,
        build: Option<Build>,
        search: &RestartSearch<'_>,
    ) -> Result<Self, Error> {
        let blocked = search.blocked().filter(|_| build.is_none());
        let start = match (build, blocked) {
            (Some(build), _) => build.restart.lsn,
            (None, Some((_, reached))) => reached.min(target),
            (None, None) => target,
        };
        let sources = Sources {
            wal: request.wal,
            range: start..Lsn::MAX,
            base: request.base,
            database: request.choice.database.as_ref(),
            reach: Reach::AsNeeded { max_segments: request.max_segments },
            options: request.options,
        };
        let (history, mut activity) = History::build_with(&sources, &Tallier::new(target))?;
        let is_cut_short = history.breaks().last().is_some_and(|broken| broken.resume.is_none());
        let has_records = history.end().last_record.is_some();
        if !is_cut_short && (!has_records || target > history.end().next + wal::LONGEST_PAGE_HEADER)
        {
            return Err(past_the_end(request, target));
        }

        let mut deliveries = activity.deliveries(&history);
        let window = |deliveries: &[Delivery]| {
            deliveries.first().map_or(target, |d| d.usage.first.min(target))
        };
        let selection =
            Selection::resolve(request.choice, &history, start.min(window(&deliveries)))?;
        deliveries.retain(|delivery| selection.has_database(delivery.subject.database()));
        let untils = deliveries.iter().scan(Lsn::MIN, |latest, delivery| {
            *latest = delivery.usage.delivered_until.max(*latest);
            Some(*latest)
        });
        let mut running: Vec<_> =
            search.running().chain(activity.running.iter().copied()).collect();
        running.sort_by_key(|running| running.lsn);
        running.dedup();
        Ok(Self {
            request,
            target,
            target_time,
            nearest: search.nearest(),
            build,
            blocked: blocked.map(|(why, reached)| (why.clone(), reached)),
            running,
            window_start: window(&deliveries),
            delivered_until: untils.collect(),
            history,
            activity,
            selection,
            deliveries,
        })
    }

    pub(super) fn directory(&self) -> Option<&'a DataDirectory> {
        match self.request.base {
            Base::Directory(directory) => Some(directory),
            Base::None | Base::File(_) => None,
        }
    }

    /// Where a slot would start reading.
    pub(super) fn start(&self) -> Lsn {
        self.build.map_or(self.target, |build| build.restart.lsn)
    }

    /// The earliest target that delivers no change from before `lsn`; `None` if an open transaction
    /// has one.
    pub(super) fn clear_of_changes_before(&self, lsn: Lsn) -> Option<Lsn> {
        let earlier = self.deliveries.partition_point(|delivery| delivery.usage.first < lsn);
        let until = self.delivered_until[..earlier].last().copied().unwrap_or(Lsn::MIN);
        (until != Lsn::MAX).then_some(until)
    }

    /// The earliest target whose window starts after this commit.
    pub(super) fn clear_of(&self, commit: Commit) -> Option<Lsn> {
        Some(self.clear_of_changes_before(commit.lsn)?.max(commit.end))
    }

    /// What the builder does when it restarts at the first running-xacts record from `lsn` on.
    pub(super) fn build_from(&self, lsn: Lsn) -> Option<Build> {
        simulate(
            self.running[self.running.partition_point(|running| running.lsn < lsn)..]
                .iter()
                .copied(),
        )
    }
}

fn past_the_end(request: &Request<'_>, target: Lsn) -> Error {
    match wal::last_record_end(request.wal, request.options) {
        Ok(Some(end)) => Error::PastTheEnd { target, end },
        Ok(None) => Error::NoRecords,
        Err(error) => error.into(),
    }
}
