//! From a request to a report.
//!
//! Safe means that a slot rewound to the target delivers exactly what a slot that had always been
//! there would. The search for a restart point reads backwards from the target; one scan from there
//! to the end builds the catalog history and sums up what would be delivered; the rules do the rest.

use super::cleared::Cleared;
use super::error::Error;
use super::evidence::{self, Evidence};
use super::finding::Verdict;
use super::plan::RecoveryRanges;
use super::report::Report;
use super::request::Request;
use super::routes::Routes;
use super::rules;
use crate::pg::Lsn;

pub(crate) fn judge(request: &Request<'_>) -> Result<Report, Error> {
    let target = evidence::target_lsn(request)?;
    let evidence = Evidence::gather(request, target)?;
    let mut report = Report::new(&evidence, Routes::judge(&evidence, rules::apply(&evidence)));
    if report.verdict == Verdict::Safe {
        report.earliest_safe_lsn = Some(target);
        return Ok(report);
    }
    let ranges = RecoveryRanges::of(&evidence, &report.findings);
    report.earliest_safe_lsn = earliest_safe(evidence, &report.routes)?;
    report.recovery = ranges.commands(request, &report.tables, report.earliest_safe_lsn);
    Ok(report)
}

/// Moves the target past every finding and judges again, since a later target has another restart
/// point and may have findings of its own.
fn earliest_safe(mut evidence: Evidence<'_>, routes: &Routes) -> Result<Option<Lsn>, Error> {
    /// Each round clears all that the last one found, so more than two or three are rare.
    const MOST_ROUNDS: usize = 8;
    let request = evidence.request;
    let mut next = routes.cleared(request.route);
    for _ in 0..MOST_ROUNDS {
        let target = match next {
            Cleared::From(later) if later > evidence.target => later,
            _ => break,
        };
        evidence = match evidence.advance(target) {
            Err(error) if error.is_target_too_late() => break,
            evidence => evidence?,
        };
        let routes = Routes::judge(&evidence, rules::apply(&evidence));
        if routes.chosen(request.route).verdict == Verdict::Safe {
            return Ok(Some(target));
        }
        next = routes.cleared(request.route);
    }
    Ok(None)
}
