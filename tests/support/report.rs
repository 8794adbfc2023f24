//! The JSON report of `find-restart`, as a runbook would read it.

use std::fmt;

use serde::Deserialize;
use walscan::Lsn;

use super::Outcome;

/// The answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Exit status 0.
    Safe = 0,
    /// Exit status 1.
    Unsafe = 1,
    /// Exit status 3.
    Unknown = 3,
}

/// What a finding does to the verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Nothing.
    Warning,
    /// Makes it unknown.
    Doubt,
    /// Makes it unsafe.
    Blocker,
}

/// The keys of `docs/verdict.md`.
#[expect(missing_docs, reason = "the manual describes them")]
#[derive(Clone, Debug, Deserialize)]
pub struct Report {
    pub format_version: u32,
    pub verdict: Verdict,
    pub target_lsn: Lsn,
    pub nearest_running_xacts_lsn: Option<Lsn>,
    pub restart_lsn: Option<Lsn>,
    pub consistent_lsn: Option<Lsn>,
    pub catalog_xmin: Option<u32>,
    pub end_lsn: Option<Lsn>,
    pub earliest_safe_lsn: Option<Lsn>,
    pub replayed_transactions: Option<u64>,
    pub findings: Vec<Finding>,
    #[serde(default)]
    pub routes: Vec<RouteVerdict>,
}

/// The keys of `docs/verdict.md`.
#[expect(missing_docs, reason = "the manual describes them")]
#[derive(Clone, Debug, Deserialize)]
pub struct RouteVerdict {
    pub route: String,
    pub verdict: Verdict,
    pub findings: Vec<Finding>,
}

/// The keys of `docs/verdict.md`.
#[expect(missing_docs, reason = "the manual describes them")]
#[derive(Clone, Debug, Deserialize)]
pub struct Finding {
    pub code: String,
    pub severity: Severity,
    pub lsn: Option<Lsn>,
    pub xid: Option<u32>,
    pub time: Option<String>,
    pub relation: Option<String>,
    pub relation_oid: Option<u32>,
    pub operation: Option<String>,
    pub commit_lsn: Option<Lsn>,
    pub old_relfilenode: Option<u32>,
    pub new_relfilenode: Option<u32>,
    pub message: String,
    pub hint: Option<String>,
}

impl Outcome {
    /// The report, which must agree with its findings and with the exit status.
    #[track_caller]
    pub fn report(&self) -> Report {
        let report: Report =
            serde_json::from_value(self.json()).unwrap_or_else(|error| panic!("{error}\n{self}"));
        let expected = match report.findings.iter().map(|finding| finding.severity).max() {
            Some(Severity::Blocker) => Verdict::Unsafe,
            Some(Severity::Doubt) => Verdict::Unknown,
            Some(Severity::Warning) | None => Verdict::Safe,
        };
        assert!(
            (report.verdict, self.status) == (expected, expected as i32),
            "expected {expected:?}\n{self}"
        );
        report
    }
}

impl Report {
    /// The report with the verdict and findings of `copy-slot`, `replay` or `write-slot`.
    #[track_caller]
    pub fn by(&self, route: &str) -> Self {
        let route = self.routes.iter().find(|it| it.route == route).unwrap();
        Self { verdict: route.verdict, findings: route.findings.clone(), ..self.clone() }
    }

    /// The findings that keep the verdict from being safe.
    pub fn objections(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.severity != Severity::Warning)
    }

    /// Whether one of the [`Self::objections`] has this code.
    pub fn has(&self, code: &str) -> bool {
        self.objections().any(|finding| finding.code == code)
    }

    /// Asserts the verdict.
    #[track_caller]
    pub fn is(self, verdict: Verdict) -> Self {
        assert!(self.verdict == verdict, "expected {verdict:?}\n{self}");
        self
    }

    /// The first of the most severe findings with this code, which must exist.
    #[track_caller]
    pub fn finding(&self, code: &str) -> &Finding {
        let matching = self.findings.iter().rev().filter(|finding| finding.code == code);
        let found = matching.max_by_key(|finding| finding.severity);
        found.unwrap_or_else(|| panic!("expected a finding {code}\n{self}"))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { verdict, target_lsn, restart_lsn, consistent_lsn, .. } = self;
        writeln!(
            f,
            "{verdict:?} at {target_lsn}, restart {restart_lsn:?}, consistent {consistent_lsn:?}"
        )?;
        let mut findings: Vec<_> = self.findings.iter().collect();
        findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
        for Finding { severity, code, message, .. } in findings.into_iter().take(12) {
            writeln!(f, "  {severity:?} {code}: {message}")?;
        }
        Ok(())
    }
}
