//! The files that a replay reads, and the checks that they hold this server's WAL.
//!
//! They are listed anew for each replay, since the seam may lie in WAL that is newer than walscan.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::error::ErrorResponse;
use super::server::ServerState;
use super::slot::StartPosition;
use crate::catalog::Snapshot;
use crate::pg::{Lsn, PAGE_SIZE, SystemId, TimelineId};
use crate::source::{Archive, Branch, Cache, Restore, SourceOptions, Wal};
use crate::wal::{self, CheckOnly, End, LONGEST_PAGE_HEADER, ScanOptions};

/// How often an archive that lags is listed again.
const RETRY_INTERVAL: Duration = Duration::from_millis(250);
const RECORD_ALIGNMENT: u64 = 8;

pub(crate) struct Inputs {
    pub(crate) paths: Vec<PathBuf>,
    pub(crate) restore: Option<Restore>,
    pub(crate) source: SourceOptions,
    /// Keeps what one listing has fetched for the next.
    pub(crate) _cache: Arc<Cache>,
    pub(crate) scan: ScanOptions,
    /// The cluster that wrote the WAL.
    pub(crate) system_id: SystemId,
    /// `None` follows the server's.
    pub(crate) timeline: Option<TimelineId>,
    pub(crate) data_directory: Option<PathBuf>,
    pub(crate) catalog_file: Option<Snapshot>,
    /// How long the WAL is given to reach the seam.
    pub(crate) patience: Duration,
}

impl Inputs {
    pub(super) fn check_cluster(&self, server: &ServerState) -> Result<(), ErrorResponse> {
        check_cluster(self.system_id, server)
    }

    /// WAL that is the server's up to `seam`, and that reaches `end`. Calls `on_wait` if it does not
    /// do so at once.
    pub(super) fn open_wal(
        &self,
        server: &ServerState,
        seam: Lsn,
        end: Lsn,
        on_wait: impl FnOnce(),
    ) -> Result<Wal, ErrorResponse> {
        let (deadline, mut on_wait) = (Instant::now() + self.patience, Some(on_wait));
        loop {
            let wal = self.follow(server)?;
            let lacking = match first_difference(&wal, server, seam) {
                Some(Difference::Diverged(refusal)) => return Err(refusal),
                Some(Difference::Behind(refusal)) => refusal,
                None => match self.last_record_before(&wal, end)?.map(|last| last.next) {
                    Some(next) if reaches(next, end) => {
                        return self.check_restart_point(&wal, server).map(|()| wal);
                    }
                    next => ends_early(next, end),
                },
            };
            if Instant::now() >= deadline {
                return Err(lacking);
            }
            on_wait.take().into_iter().for_each(|on_wait| on_wait());
            thread::sleep(RETRY_INTERVAL);
        }
    }

    /// The newest timeline of the server's history that has segments here.
    fn follow(&self, server: &ServerState) -> Result<Wal, ErrorResponse> {
        let archive = Archive::open_with(&self.paths, self.restore.as_ref(), &self.source);
        let archive = archive.map_err(ErrorResponse::cannot_replay)?;
        check_cluster(archive.identity().system_id, server)?;
        let is_servers =
            |id| id == server.timeline || server.forks.iter().any(|fork| fork.parent == id);
        let mut timelines = archive.timelines().iter();
        let newest = timelines.rfind(|timeline| timeline.has_segments() && is_servers(timeline.id));
        let timeline = self.timeline.or(newest.map(|timeline| timeline.id));
        archive.follow(timeline).map_err(ErrorResponse::cannot_replay)
    }

    /// The end of the last record that starts before `lsn`.
    fn last_record_before(&self, wal: &Wal, lsn: Lsn) -> Result<Option<End>, ErrorResponse> {
        let whole = wal::extent(wal);
        let from = lsn.min(whole.end);
        let mut end = from;
        while end > whole.start {
            let start = wal::step_back(wal, from, end);
            let found =
                wal::scan(wal, start..end, &self.scan, &CheckOnly, |_| ControlFlow::Continue(()));
            let found = found.map_err(ErrorResponse::cannot_replay)?;
            if found.last_record.is_some() {
                return Ok(Some(found));
            }
            end = start;
        }
        Ok(None)
    }

    fn is_inside_a_record(&self, wal: &Wal, lsn: Lsn) -> Result<bool, ErrorResponse> {
        Ok(self.last_record_before(wal, lsn)?.is_some_and(|last| last.lsn > lsn))
    }

    /// A consumer that was ahead of the standby at a failover has a position on the old timeline.
    /// That shows if it looks like the edge of a record, and is none on the server's.
    pub(super) fn check_start(
        &self,
        wal: &Wal,
        server: &ServerState,
        start: StartPosition,
    ) -> Result<(), ErrorResponse> {
        let (StartPosition::Asked(lsn) | StartPosition::Confirmed(lsn)) = start else {
            return Ok(());
        };
        let Some(Branch { parent, child, lsn: fork }) = server.fork_before(lsn) else {
            return Ok(());
        };
        // The server also hands out the starts of pages, which a record may span.
        let looks_like_an_edge =
            lsn.0.is_multiple_of(RECORD_ALIGNMENT) && !lsn.0.is_multiple_of(PAGE_SIZE as u64);
        if looks_like_an_edge && self.is_inside_a_record(wal, lsn)? {
            return Err(ErrorResponse::cannot_replay(format_args!(
                "the consumer's position {lsn} is in the middle of a record of timeline {child}, so \
                 it read timeline {parent} past the fork at {fork}, and may hold rows that this \
                 server never had; set its position back to {fork}, or pass --lsn {lsn} to skip \
                 what committed in between"
            )));
        }
        Ok(())
    }

    /// A copy of a cluster that was started without recovery has the same system identifier and
    /// timeline as the original. But its records soon start at other places.
    fn check_restart_point(&self, wal: &Wal, server: &ServerState) -> Result<(), ErrorResponse> {
        let Some(restart) = server.slot.as_ref().and_then(|slot| slot.restart) else {
            return Ok(());
        };
        if self.is_inside_a_record(wal, restart)? {
            return Err(ErrorResponse::cannot_replay(format_args!(
                "the slot's restart_lsn, {restart}, is in the middle of a record of the WAL given, \
                 so another copy of the cluster wrote that; give this server's own WAL"
            )));
        }
        Ok(())
    }
}

fn check_cluster(found: SystemId, server: &ServerState) -> Result<(), ErrorResponse> {
    if found == server.system_id {
        return Ok(());
    }
    Err(ErrorResponse::cannot_replay(format_args!(
        "the WAL is from the cluster with system identifier {found}, and the server's is {}; \
         check --upstream and the PATHs",
        server.system_id
    )))
}

/// The server's position for the end of the WAL may lie past the header of a page not yet written.
fn reaches(next_record: Lsn, seam: Lsn) -> bool {
    let is_page_start = next_record.0.is_multiple_of(PAGE_SIZE as u64);
    next_record + if is_page_start { LONGEST_PAGE_HEADER } else { 0 } >= seam
}

fn ends_early(next_record: Option<Lsn>, needed: Lsn) -> ErrorResponse {
    let cause = match next_record {
        Some(end) => format!("the WAL given ends at {end}, and must reach {needed}"),
        None => format!("the WAL given has no record before {needed}"),
    };
    ErrorResponse::cannot_replay(format_args!(
        "{cause}; add the server's data directory as a PATH, or run SELECT pg_switch_wal() there \
         so that the archive catches up"
    ))
}

enum Difference {
    /// The WAL given lacks a timeline of the server's, which may yet be archived.
    Behind(ErrorResponse),
    Diverged(ErrorResponse),
}

/// Where the WAL's path through the timelines leaves the server's, if that is before `seam`.
fn first_difference(wal: &Wal, server: &ServerState, seam: Lsn) -> Option<Difference> {
    let before_seam = |forks: &[Branch]| forks.partition_point(|fork| fork.lsn < seam);
    let ours = &wal.forks()[..before_seam(wal.forks())];
    let theirs = &server.forks[..before_seam(&server.forks)];
    let first_of = |forks: &[Branch], last| forks.first().map_or(last, |fork| fork.parent);
    let has_same_root =
        first_of(wal.forks(), wal.timeline()) == first_of(&server.forks, server.timeline);
    // With no history file, the WAL given is one timeline's segments, and says nothing of forks.
    let lacks_only_history = wal.forks().is_empty() && wal.timeline() == server.timeline;
    if lacks_only_history || (has_same_root && ours == theirs) {
        return None;
    }
    let cause = format!(
        "the server is on timeline {}, and the WAL given is on timeline {}",
        server.timeline,
        wal.timeline()
    );
    let same = ours.iter().zip(theirs).take_while(|(ours, theirs)| ours == theirs).count();
    let fork = [ours.get(same), theirs.get(same)].into_iter().flatten().map(|fork| fork.lsn).min();
    let place = fork.map(|fork| format!("; the two histories part at {fork}")).unwrap_or_default();
    let refusal = ErrorResponse::cannot_replay(format_args!(
        "{cause}{place}; add the server's own WAL and history file as a PATH"
    ));
    let is_behind = same == ours.len();
    Some(if is_behind { Difference::Behind(refusal) } else { Difference::Diverged(refusal) })
}
