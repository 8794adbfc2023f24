//! From a request to a report.
//!
//! Safe means that a slot rewound to the target delivers exactly what a slot that had always been
//! there would. The search for a restart point reads backwards from the target; one scan from there
//! to the end builds the catalog history and sums up what would be delivered; the rules do the rest.

use std::num::NonZeroU64;
use std::path::PathBuf;

use super::evidence::Evidence;
use super::finding::{Finding, Severity, Verdict};
use super::report::Report;
use super::rules::{self, Rules};
use super::target::Target;
use crate::catalog::{self, Base, Choice};
use crate::cluster::{self, SlotName};
use crate::pg::{Lsn, Timestamp, Xid};
use crate::source::{Archive, Wal};
use crate::wal::{self, ScanOptions};

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) archive: &'a Archive,
    pub(crate) wal: &'a Wal,
    pub(crate) base: Base<'a>,
    pub(crate) choice: &'a Choice,
    pub(crate) target: Target,
    pub(crate) rules: Rules,
    pub(crate) max_segments: Option<NonZeroU64>,
    pub(crate) options: &'a ScanOptions,
    /// For the plan's commands: where the user said the WAL is, and what the new slot is to be.
    pub(crate) paths: &'a [PathBuf],
    pub(crate) slot: Option<&'a SlotName>,
    pub(crate) plugin: Option<&'a str>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error(transparent)]
    Wal(#[from] wal::Error),
    #[error(transparent)]
    Catalog(#[from] catalog::Error),
    #[error(transparent)]
    Cluster(#[from] cluster::Error),
    #[error(
        "the target {target} is past the end of the WAL given, at {end}; check the LSN and \
         --timeline, or add the newer segments as a PATH"
    )]
    PastTheEnd { target: Lsn, end: Lsn },
    #[error("the segments given hold no record that can be read; `walscan verify` says why")]
    NoRecords,
    #[error(
        "the target {time} is past the end of the WAL given: no transaction commits at or after it{}; \
         check the time and its zone, or add the newer segments as a PATH",
        .latest.map_or(String::new(), |latest| format!(", and the last time in the WAL is {latest}"))
    )]
    NoCommitSince { time: Timestamp, latest: Option<Timestamp> },
    #[error(
        "transaction {0} does not commit in the WAL given; check the xid (`walscan xacts` lists them), \
         or add the segments that hold its commit as a PATH"
    )]
    NoSuchCommit(Xid),
    #[error(
        "transaction {xid} was rolled back at {lsn}, so no slot delivers it; use --lsn {lsn} to rewind there"
    )]
    RolledBack { xid: Xid, lsn: Lsn },
}

pub(crate) fn judge(request: &Request<'_>) -> Result<Report, Error> {
    let target = request.target.resolve(request.wal, request.options)?;
    let evidence = Evidence::gather(request, target)?;
    let mut report = Report::new(&evidence, rules::apply(&evidence)?);
    report.earliest_safe_lsn = match report.verdict {
        Verdict::Safe => Some(target),
        Verdict::Unsafe | Verdict::Unknown => {
            drop(evidence);
            earliest_safe(request, target, &report.findings)?
        }
    };
    Ok(report)
}

/// Moves the target past every finding and judges it afresh, since a later target reads less WAL
/// and may know less.
fn earliest_safe(
    request: &Request<'_>,
    mut target: Lsn,
    findings: &[Finding],
) -> Result<Option<Lsn>, Error> {
    /// Each round clears all that the last one found, so more than two or three are rare.
    const MOST_ROUNDS: usize = 8;
    let mut next = clear_of_all(findings);
    for _ in 0..MOST_ROUNDS {
        let Some(later) = next.filter(|&later| later > target) else { break };
        target = later;
        let evidence = match Evidence::gather(request, target) {
            // A table that was dropped before the later target cannot be chosen there.
            Err(Error::Catalog(catalog::Error::NotFound { .. }) | Error::PastTheEnd { .. }) => {
                break;
            }
            evidence => evidence?,
        };
        let findings = rules::apply(&evidence)?;
        if Verdict::of(&findings) == Verdict::Safe {
            return Ok(Some(target));
        }
        next = clear_of_all(&findings);
    }
    Ok(None)
}

fn clear_of_all(findings: &[Finding]) -> Option<Lsn> {
    let mut obstacles = findings.iter().filter(|finding| finding.severity != Severity::Warning);
    obstacles.try_fold(Lsn::MIN, |latest, finding| Some(latest.max(finding.cleared_from?)))
}
