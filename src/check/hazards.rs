//! What would defeat a recovery tomorrow, though it may not shorten the way back today.

use std::fs;
use std::path::Path;

use serde::Serialize;

use super::images::RecentWal;
use super::limit::Limit;
use crate::cluster::{self, DataDirectory, Slot};
use crate::inspect::units::{Age, count_of};
use crate::pg::{Lsn, Timestamp, WalLevel};
use crate::source::Wal;
use crate::wal::{self, Cause};

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Hazard {
    pub(crate) code: &'static str,
    pub(crate) message: String,
    pub(crate) hint: String,
}

impl Hazard {
    fn new(code: &'static str, message: String, hint: &str) -> Self {
        Self { code, message, hint: hint.to_owned() }
    }
}

pub(super) struct Inspection<'a> {
    pub(super) wal: &'a Wal,
    pub(super) recent: &'a RecentWal,
    pub(super) horizon: Lsn,
    /// The server's own data directory. A backup or an older copy says nothing of the present.
    pub(super) server: Option<&'a DataDirectory>,
    pub(super) now: Timestamp,
    pub(super) max_archive_lag: Age,
    /// WAL with nothing in it for this long may be that of an idle server, or an archive that has stopped.
    pub(super) max_silence: Option<Age>,
}

impl Inspection<'_> {
    pub(super) fn hazards(&self) -> Result<Vec<Hazard>, cluster::Error> {
        let mut hazards: Vec<_> = self.breaks().chain(self.bad_copies()).collect();
        match self.server {
            Some(server) => {
                hazards
                    .extend(self.waiting_segments(server).or_else(|| self.archive_behind(server)));
                let slots = server.each_slot()?;
                hazards.extend(slots.iter().filter_map(lost_slot));
                hazards.extend(settings(server, slots.len()));
            }
            None => hazards.extend(self.silence()),
        }
        Ok(hazards)
    }

    fn breaks(&self) -> impl Iterator<Item = Hazard> {
        // A running server recycles its oldest segments at any time.
        let is_lasting = |broken: &&wal::Break| {
            broken.cause != Cause::Vanished && broken.resume.is_none_or(|lsn| lsn > self.horizon)
        };
        let last = self.recent.breaks.iter().rfind(is_lasting).map(Limit::of_break);
        last.into_iter().map(|it| Hazard::new(it.code, it.message, &it.hint.unwrap_or_default()))
    }

    fn bad_copies(&self) -> Option<Hazard> {
        let is_being_archived =
            |start| self.wal.segment_at(start).is_some_and(|it| it.awaits_archiving());
        let mut copies = self.wal.bad_copies().list().into_iter();
        let copy = copies
            .find(|it| it.is_in_pg_wal || !it.segment_start.is_some_and(is_being_archived))?;
        Some(Hazard::new(
            "bad-copy",
            copy.to_string(),
            "replace that file; `walscan verify` lists all",
        ))
    }

    /// The server marks each finished segment as ready, and its archiver takes the mark away.
    fn waiting_segments(&self, server: &DataDirectory) -> Option<Hazard> {
        let marks = fs::read_dir(server.wal_path().join("archive_status")).ok()?;
        let marks = marks.flatten().map(|entry| entry.path());
        let marks = marks.filter(|path| path.extension().is_some_and(|word| word == "ready"));
        let ages: Vec<Age> = marks.filter_map(|path| self.age_of(&path)).collect();
        let oldest = ages.iter().max().filter(|&&age| age >= self.max_archive_lag)?;
        let message = format!(
            "the archiver is behind by {}, the oldest ready for {oldest}",
            count_of(ages.len() as u64, "file")
        );
        Some(Hazard::new("archive-stalled", message, "see pg_stat_archiver and the server's log"))
    }

    /// An `archive_command` may succeed and store nothing here, and `pg_receivewal` may have died.
    fn archive_behind(&self, server: &DataDirectory) -> Option<Hazard> {
        let before = |lsn: Lsn| self.wal.segment_at(Lsn(lsn.0.checked_sub(1)?));
        let last_finished = before(self.recent.next.round_down(self.wal.identity().segment_size));
        let finished = std::iter::successors(last_finished, |segment| before(segment.start()));
        let oldest = finished.take_while(|segment| !segment.has_stored_copy()).last()?;
        let is_archive_given = wal::extent(self.wal).start < oldest.start();
        let age = self.age_of(&server.wal_path().join(oldest.name().to_string()))?;
        (is_archive_given && age >= self.max_archive_lag).then(|| {
            let message =
                format!("the archive given lacks {}, last written {age} ago", oldest.name());
            Hazard::new("archive-stalled", message, "check archive_command, or pg_receivewal")
        })
    }

    fn silence(&self) -> Option<Hazard> {
        let silence = Age::between(self.recent.last_time?, self.now);
        (silence >= self.max_silence?).then(|| {
            let message = format!(
                "the WAL given ends {silence} ago, so the server is idle or its archive has stopped"
            );
            Hazard::new("wal-stale", message, "add the server's data directory as a PATH")
        })
    }

    fn age_of(&self, file: &Path) -> Option<Age> {
        let modified = jiff::Timestamp::try_from(file.metadata().ok()?.modified().ok()?).ok()?;
        Some(Age::between(modified.into(), self.now))
    }
}

fn lost_slot(slot: &Result<Slot, cluster::Error>) -> Option<Hazard> {
    match slot {
        Ok(slot) => slot.invalidation.map(|cause| {
            let message = format!("slot {} is lost: {cause}", slot.name);
            Hazard::new(
                "slot-lost",
                message,
                "drop it, and get its consumer back as the runbook says",
            )
        }),
        Err(error) => Some(Hazard::new(
            "slot-damaged",
            error.to_string(),
            "no server starts until it is removed",
        )),
    }
}

/// Settings that cannot be found or read are no hazard: they often lie outside the data directory.
fn settings(server: &DataDirectory, slots: usize) -> Vec<Hazard> {
    let Ok(settings) = server.settings() else { return Vec::new() };
    let running = server.control().wal_level;
    let mut hazards = Vec::new();
    if let Some(level) =
        settings.wal_level().ok().filter(|&level| level < running && !server.is_standby())
    {
        let message = format!("wal_level will fall from {running} to {level} at the next start");
        let hint = format!("set it back in {}", settings.origin("wal_level"));
        hazards.push(Hazard::new("wal-level-lowered", message, &hint));
    }
    if running == WalLevel::Logical
        && settings.max_replication_slots().is_ok_and(|most| slots >= most)
    {
        let message =
            format!("all {slots} replication slots are in use, and a rewind needs one more");
        hazards.push(Hazard::new(
            "no-free-slot",
            message,
            "raise max_replication_slots, which takes a restart",
        ));
    }
    hazards
}
