//! Why a history could not be built, or a name not resolved.

use std::fmt;

use crate::pg::{Lsn, SystemId, TimelineId};
use crate::{cluster, wal};

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Wal(#[from] wal::Error),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(
        "{what} belongs to cluster {found}, and the WAL to cluster {expected}; \
         give the data directory or catalog file of the cluster that wrote the WAL"
    )]
    OtherCluster { what: String, found: SystemId, expected: SystemId },
    #[error(
        "{what} was on timeline {found} at {lsn}, and the WAL being followed is on timeline \
         {expected} there; pass --timeline {found}, or a catalog from timeline {expected}"
    )]
    OtherTimeline { what: String, lsn: Lsn, found: TimelineId, expected: TimelineId },
    #[error(
        "{what} has a checkpoint at {lsn} that this WAL does not have, as when a backup has been \
         started as a server of its own; give a backup that was never started, or the directory \
         that wrote this WAL"
    )]
    Diverged { what: String, lsn: Lsn },
    #[error("there is no {kind} {name} in the catalog or in this range of the WAL; {suggestions}")]
    NotFound { kind: &'static str, name: String, suggestions: Suggestions },
    #[error(
        "line {line} of the tables file can be read two ways: as {read_as}, or as the table \
         {other}; list each table that you mean on a line of its own, as \"schema\".\"table\", \
         with no heading or footer"
    )]
    AmbiguousLine { line: u64, read_as: String, other: String },
}

/// The known names that are nearest to a misspelt one.
#[derive(Debug)]
pub(crate) struct Suggestions(Vec<String>);

impl Suggestions {
    pub(super) fn near(wanted: &str, known: Vec<String>) -> Self {
        const MOST: usize = 3;
        let bare =
            |name: &str| name.rsplit('.').next().unwrap_or(name).trim_matches('"').to_lowercase();
        let typos_allowed = bare(wanted).chars().count().div_ceil(3);
        let mut near: Vec<_> = known
            .into_iter()
            .map(|name| (strsim::osa_distance(&bare(wanted), &bare(&name)), name))
            .filter(|(typos, _)| *typos <= typos_allowed)
            .collect();
        near.sort_unstable();
        near.dedup();
        Self(near.into_iter().take(MOST).map(|(_, name)| name).collect())
    }
}

impl fmt::Display for Suggestions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            f.write_str("check its spelling, its case and --database")
        } else {
            write!(f, "did you mean {}?", self.0.join(" or "))
        }
    }
}
