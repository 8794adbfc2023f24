//! Which timeline the cluster went on with, when the user has not said.
//!
//! The highest number is not always the answer: a test restore that archives into the same place
//! leaves a higher timeline behind. A guess could judge the wrong history, so a timeline is chosen
//! only if it clearly outlived every other.

use std::fmt::Write;
use std::ops::Range;
use std::time::SystemTime;

use super::error::Error;
use super::history::{Branch, history_name};
use crate::pg::{Lsn, TimelineId};

/// A timeline that ends this many segments before another was probably given up.
const CLEAR_LEAD: u64 = 16;

/// A timeline that has WAL of its own.
pub(super) struct Candidate<'a> {
    pub(super) id: TimelineId,
    pub(super) ancestry: &'a [Branch],
    /// From its first segment to the end of the last that was written to.
    pub(super) extent: Range<Lsn>,
    pub(super) is_in_pg_wal: bool,
    /// Whether that last segment is in a pg_wal, as it is for a server but not for its old backup.
    pub(super) ends_in_pg_wal: bool,
    /// When that last segment was written.
    pub(super) modified: Option<SystemTime>,
}

impl Candidate<'_> {
    fn descends_from(&self, other: &Self) -> bool {
        self.ancestry.iter().any(|branch| branch.parent == other.id)
    }

    fn lacks_history(&self) -> bool {
        self.ancestry.is_empty() && self.id != TimelineId(1)
    }

    /// `server` is the timeline that the pg_wal given is on.
    fn outlived(&self, other: &Self, server: Option<&Self>, segment_size: u64) -> bool {
        let lead = self.extent.end.bytes_since(other.extent.end) / segment_size;
        let is_the_servers_timeline =
            self.ends_in_pg_wal && server.is_some_and(|server| server.id == self.id);
        if self.descends_from(other) {
            // A failed primary may write on past the fork, but seldom beyond its successor.
            let server_has_left = server.is_some_and(|server| server.descends_from(other));
            self.extent.end >= other.extent.end || server_has_left
        } else if other.descends_from(self) {
            lead > 0
                && (is_the_servers_timeline
                    || (lead >= CLEAR_LEAD && self.modified > other.modified))
        } else if other.lacks_history() && other.id > self.id {
            // If the other reaches as far, it is more likely a successor whose history file is lost.
            lead > 0
        } else if self.lacks_history() {
            // Without its history file, following it would silently skip the WAL before it.
            false
        } else {
            let began_later = self.ancestry.last().is_some_and(|own| own.lsn >= other.extent.end);
            let is_later = self.id > other.id || self.modified > other.modified;
            is_the_servers_timeline || began_later || (lead >= CLEAR_LEAD && is_later)
        }
    }
}

/// `candidates` is in order of timeline. What is passed over is told in `notes`.
pub(super) fn choose(
    candidates: &[Candidate<'_>],
    segment_size: u64,
    notes: &mut Vec<String>,
) -> Result<TimelineId, Error> {
    let server = candidates.iter().rfind(|one| one.is_in_pg_wal && !one.lacks_history());
    let server_has_left = |one: &Candidate<'_>| {
        server.is_some_and(|server| server.id != one.id && !one.descends_from(server))
            && !one.lacks_history()
    };
    let rivals: Vec<_> = candidates.iter().filter(|one| !server_has_left(one)).collect();
    let outlived_all = |one: &&&Candidate<'_>| {
        rivals.iter().all(|other| other.id == one.id || one.outlived(other, server, segment_size))
    };
    let Some(chosen) = rivals.iter().rfind(outlived_all) else {
        return Err(Error::AmbiguousTimeline { choices: describe(candidates) });
    };
    for other in candidates.iter().filter(|one| one.id != chosen.id && !chosen.descends_from(one)) {
        notes.push(format!(
            "following timeline {}, not timeline {}, which ends before {}",
            chosen.id, other.id, other.extent.end
        ));
    }
    Ok(chosen.id)
}

/// A line for each candidate.
pub(super) fn describe(candidates: &[Candidate<'_>]) -> String {
    let mut text = String::new();
    for Candidate { id, ancestry, extent, .. } in candidates {
        let origin = match ancestry.last() {
            Some(Branch { parent, lsn, .. }) => format!(", left timeline {parent} at {lsn}"),
            None if *id == TimelineId(1) => String::new(),
            None => format!(", {} is missing", history_name(*id)),
        };
        let _ = write!(text, "\n  {id}: segments from {} to {}{origin}", extent.start, extent.end);
    }
    text
}
