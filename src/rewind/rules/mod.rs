//! The rules, each a function from the evidence to findings. `docs/verdict.md` lists them.

mod catalog;
mod commit_log;
mod continuity;
#[cfg(test)]
mod demo;
mod operations;
mod prepared_ddl;
mod publication;
mod restart_point;
mod tablespace;
mod timeline;
mod wal_level;

use super::evidence::Evidence;
use super::finding::{Code, Finding, Severity};
use super::request::Rules;

/// Every finding, the gravest first.
pub(super) fn apply(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = restart_point::check(evidence);
    findings.extend(continuity::check(evidence));
    findings.extend(wal_level::check(evidence));
    findings.extend(commit_log::check(evidence));
    findings.extend(prepared_ddl::check(evidence));
    findings.extend(operations::check(evidence));
    findings.extend(tablespace::check(evidence));
    findings.extend(publication::check(evidence));
    findings.extend(timeline::check(evidence));
    let mut about_catalog = catalog::check(evidence);
    for finding in &mut about_catalog {
        if evidence.request.rules == Rules::Pangolin {
            finding.severity = Severity::Warning;
        } else if evidence.selection.is_database_unresolved() {
            finding.severity = finding.severity.max(Severity::Doubt);
        }
    }
    findings.append(&mut about_catalog);
    findings.sort_by(|a, b| {
        fn order(finding: &Finding) -> (Severity, Code, Option<crate::pg::Lsn>, &str) {
            (finding.severity, finding.code, finding.lsn, &finding.message)
        }
        order(a).cmp(&order(b))
    });
    findings
}
