//! All that the WAL and the data directory show about a rewind. The rules only look at the result.

mod beginning;
mod clearance;
mod ending;
mod forks;
mod later;
mod restart;
mod server;
mod stops;
mod summary;
mod target;
mod undecodable;

pub(crate) use ending::WalEnding;
pub(crate) use forks::Divergence;
pub(crate) use restart::DeadEnd;
pub(crate) use server::Server;
#[cfg(test)]
pub(crate) use summary::LevelPeriod;
#[cfg(test)]
pub(crate) use summary::Totals;
pub(crate) use summary::{Counts, Delivered, Delivery, DroppedOrigin, Subject};
pub(crate) use target::target_lsn;
pub(crate) use undecodable::{KnownBy, UndecodableTable};

use clearance::Clearance;
use restart::RestartSearch;
use stops::ServerStop;
use summary::{ChangeCounter, WalSummary};
use target::AfterTarget;

use super::cleared::Cleared;
use super::error::Error;
use super::request::Request;
use super::snapshot_builder::{Build, simulate};
use crate::catalog::{Commit, History, Reach, Selection, Sources};
use crate::cluster::DataDirectory;
use crate::pg::{Lsn, Oid, Timestamp};
use crate::wal;
use crate::xact::Running;

pub(super) struct Evidence<'a> {
    pub(super) request: &'a Request<'a>,
    pub(super) target: Lsn,
    pub(super) target_time: Option<Timestamp>,
    pub(super) nearest: Option<Running>,
    pub(super) build: Option<Build>,
    /// Set if there is no `build`.
    pub(super) dead_end: Option<DeadEnd>,
    /// Whether the WAL given starts where initdb or pg_resetwal began it. Read only at a dead end.
    pub(super) has_no_older_wal: bool,
    /// Every running-xacts record that was read, in order.
    pub(super) running: Vec<Running>,
    pub(super) history: History,
    pub(super) summary: WalSummary,
    pub(super) selection: Selection,
    /// In the chosen databases, in the order of their first changes.
    pub(super) deliveries: Vec<Delivery>,
    /// From the deliveries, and from the epochs. Either may be the finer.
    clearances: [Clearance; 2],
    /// The first change that is delivered, or the target if that is earlier.
    pub(super) window_start: Lsn,
    pub(super) ending: WalEnding,
    pub(super) divergences: Vec<Divergence>,
    pub(super) undecodable: Vec<UndecodableTable>,
    pub(super) server: Option<Server<'a>>,
    /// From the restart point on. Set only for the majors whose slots can lose prepared DDL.
    pub(super) stops_across_ddl: Vec<ServerStop>,
    /// The last running-xacts record, from the restart point on, whose oldest transaction is gone
    /// from `pg_xact`. Set only for the majors whose decoding reads that.
    pub(super) last_cut_from_commit_log: Option<Lsn>,
}

/// What the scan from a restart point to the end of the WAL gives.
struct Scanned {
    /// Where a slot would start reading. The history may reach further back.
    start: Lsn,
    history: History,
    summary: WalSummary,
    deliveries: Vec<Delivery>,
}

impl<'a> Evidence<'a> {
    pub(super) fn gather(request: &'a Request<'a>, target: Lsn) -> Result<Self, Error> {
        let Request { wal, options, .. } = *request;
        let after = AfterTarget::read(wal, target, options)?;
        if target > wal::extent(wal).end + wal::LONGEST_PAGE_HEADER {
            return Err(past_the_end(request, target));
        }
        let mut search = RestartSearch::new(request, target, after.running);
        // Only the scan shows how far before the target the delivered changes begin.
        let mut first_change = target;
        loop {
            let build = search.next(first_change)?;
            let evidence = Self::read(request, target, after.time, build, &search)?;
            first_change = evidence.window_start;
            if build.is_none_or(|build| search.accepts(build, first_change)) {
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
        let start = match (build, search.dead_end()) {
            (Some(build), _) => build.restart.lsn,
            (None, Some(dead_end)) => dead_end.reached.min(target),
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
        let (history, mut summary) = History::build_with(&sources, &ChangeCounter::new(target))?;
        let deliveries = summary.deliveries(&history);
        let scanned = Scanned { start, history, summary, deliveries };
        Self::assemble(request, (target, target_time), (build, search), scanned)
    }

    fn assemble(
        request: &'a Request<'a>,
        (target, target_time): (Lsn, Option<Timestamp>),
        (build, search): (Option<Build>, &RestartSearch<'_>),
        Scanned { start, history, summary, mut deliveries }: Scanned,
    ) -> Result<Self, Error> {
        let dead_end = search.dead_end().filter(|_| build.is_none());
        let is_cut_short = history.breaks().last().is_some_and(|broken| broken.resume.is_none());
        let has_records = history.end().last_record.is_some();
        if !is_cut_short && (!has_records || target > history.end().next + wal::LONGEST_PAGE_HEADER)
        {
            return Err(past_the_end(request, target));
        }

        let window = |deliveries: &[Delivery]| {
            deliveries.first().map_or(target, |d| d.totals.first.min(target))
        };
        let names_since = start.min(window(&deliveries));
        let selection = Selection::resolve(request.choice, &history, names_since)?;
        deliveries.retain(|delivery| selection.has_database(delivery.subject.database()));
        let groups = deliveries.iter().map(|it| (it.totals.first, it.totals.delivered));
        let open = groups.clone().filter(|&(_, delivered)| delivered == Delivered::IfCommitted);
        let epochs = summary.epochs(|database| selection.has_database(database));
        let clearances = [Clearance::of(groups), Clearance::of(epochs.chain(open))];
        let mut running: Vec<_> = search.running().chain(summary.running.iter().copied()).collect();
        running.sort_by_key(|running| running.lsn);
        running.dedup();
        let (window_start, directory) = (window(&deliveries), request.directory());
        let last_cut_from_commit_log = directory
            .filter(|directory| directory.control().layout.decoding_reads_commit_log)
            .and_then(|directory| {
                let read = &running[running.partition_point(|record| record.lsn < start)..];
                Some(read[..server::count_cut_from_commit_log(directory, read)].last()?.lsn)
            });
        let stops = match request.wal.identity().layout.saved_snapshots_list_open_ddl {
            true => &[][..],
            false => &summary.stops[summary.stops.partition_point(|&stop| stop < start)..],
        };
        Ok(Self {
            stops_across_ddl: stops::across_ddl(request, &history, stops)?,
            ending: WalEnding::read(request, directory, &history)?,
            divergences: forks::divergences(request, &selection, window_start)?,
            server: directory
                .map(|directory| Server::read(directory, &history, &summary, window_start))
                .transpose()?
                .flatten(),
            undecodable: undecodable::undecodable_tables(
                request,
                &history,
                names_since,
                &deliveries,
            )?,
            has_no_older_wal: dead_end.is_some() && beginning::is_the_clusters_first_wal(request)?,
            last_cut_from_commit_log,
            request,
            target,
            target_time,
            nearest: search.nearest(),
            build,
            dead_end,
            running,
            window_start,
            clearances,
            history,
            summary,
            selection,
            deliveries,
        })
    }

    /// The evidence for a later target. Where it can, it reads only the WAL around that.
    pub(super) fn advance(self, target: Lsn) -> Result<Self, Error> {
        let request = self.request;
        let after = AfterTarget::read(request.wal, target, request.options)?;
        let mut search = RestartSearch::new(request, target, after.running);
        let mut first_change = target;
        while let Some(build) = search.next(first_change)?
            && later::knows_no_more(request, &self.history, &self.summary, build.restart.lsn)
        {
            let start = build.restart.lsn;
            first_change =
                later::first_change(request, (&self.history, &self.selection), start, target)?;
            if search.accepts(build, first_change) {
                let Self { history, mut summary, mut deliveries, .. } = self;
                later::narrow(&mut summary, &mut deliveries, target, first_change);
                let scanned = Scanned { start, history, summary, deliveries };
                return Self::assemble(
                    request,
                    (target, after.time),
                    (Some(build), &search),
                    scanned,
                );
            }
        }
        drop(self);
        Self::gather(request, target)
    }

    pub(super) fn directory(&self) -> Option<&'a DataDirectory> {
        self.request.directory()
    }

    /// The one database that the rewind is about, if the choice or else the changes single one out.
    pub(super) fn database(&self) -> Option<Oid> {
        let mut databases = self.selection.holding_databases();
        if databases.len() != 1 {
            databases =
                self.deliveries.iter().map(|delivery| delivery.subject.database()).collect();
        }
        databases.first().copied().filter(|_| databases.len() == 1)
    }

    /// The first running-xacts record after which every transaction that commits began after `lsn`.
    pub(super) fn transactions_whole_from(&self, lsn: Lsn) -> Option<Lsn> {
        let later = &self.running[self.running.partition_point(|running| running.lsn < lsn)..];
        let first_xid = later.first()?.next;
        later.iter().find(|running| !running.oldest.precedes(first_xid)).map(|running| running.lsn)
    }

    /// Where a slot would start reading.
    pub(super) fn start(&self) -> Lsn {
        self.build.map_or(self.target, |build| build.restart.lsn)
    }

    /// The targets that deliver no change from before `lsn`.
    pub(super) fn clear_of_changes_before(&self, lsn: Lsn) -> Cleared {
        let [by_delivery, by_epoch] = &self.clearances;
        by_delivery.before(lsn).min(by_epoch.before(lsn))
    }

    /// The targets whose window starts after this commit.
    pub(super) fn clear_of(&self, commit: Commit) -> Cleared {
        self.clear_of_changes_before(commit.lsn).max(Cleared::From(commit.end))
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
        Ok(Some(end)) => {
            Error::PastTheEnd { target, end, fork: request.wal.forks().last().copied() }
        }
        Ok(None) => Error::NoRecords,
        Err(error) => error.into(),
    }
}
