//! `publication-missing`: pgoutput looks a publication up by name as of each change. Where it does
//! not exist, 17 and older fail, and 18 silently leaves the change out. No slot changes that, so this
//! counts against every route.

use std::cmp::Reverse;

use crate::catalog::rows::{Publication, RowType};
use crate::catalog::{Catalog, CommitPoint, Version};
use crate::pg::{Lsn, quote};
use crate::rewind::cleared::Cleared;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity, when};

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = Vec::new();
    for database in evidence.selection.holding_databases() {
        for name in &evidence.request.choice.publications {
            let publications =
                evidence.selection.publications().filter(|&(found, _)| found == database);
            let versions = publications
                .flat_map(|(_, oid)| {
                    evidence.history.versions_of(database, Catalog::Publication, oid)
                })
                .filter(|v| {
                    v.row()
                        .and_then(Publication::of)
                        .is_some_and(|row| evidence.history.reads_as(database, &row.name, name))
                });
            findings.extend(finding(evidence, name, &versions.collect::<Vec<_>>()));
        }
    }
    findings
}

/// From when to when one row version bore the name.
#[derive(Clone, Copy)]
struct Lifetime {
    inserted: CommitPoint,
    superseded: Option<Lsn>,
}

/// Why no publication bore the name for a part of the window, and which version shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Absence {
    CreatedLate(usize),
    Dropped(usize),
}

/// The last such part, if there is one.
fn absence(lifetimes: &[Lifetime], window_start: Lsn) -> Option<Absence> {
    let mut newest_first: Vec<_> = lifetimes.iter().enumerate().collect();
    newest_first
        .sort_by_key(|(_, it)| Reverse((it.inserted, it.superseded.is_none(), it.superseded)));
    let committed = newest_first.iter().find(|(_, it)| it.inserted != CommitPoint::Pending);
    let &(last, lifetime) = committed.or(newest_first.first())?;
    if lifetime.superseded.is_some() {
        return Some(Absence::Dropped(last));
    }
    // A version that replaces another in one commit continues the same publication.
    let first = newest_first.iter().fold(last, |first, &(index, earlier)| {
        let is_continued = earlier.superseded.is_some_and(|lsn| lifetimes[first].inserted == lsn);
        if is_continued { index } else { first }
    });
    (lifetimes[first].inserted >= window_start).then_some(Absence::CreatedLate(first))
}

fn finding(evidence: &Evidence<'_>, name: &str, versions: &[&Version]) -> Option<Finding> {
    let lifetime =
        |it: &&Version| Lifetime { inserted: it.inserted.commit(), superseded: it.superseded() };
    let absence =
        absence(&versions.iter().map(lifetime).collect::<Vec<_>>(), evidence.window_start)?;
    let (stamp, verb) = match absence {
        Absence::CreatedLate(index) => (versions[index].inserted, "did not exist before"),
        Absence::Dropped(index) => (versions[index].deleted()?, "was dropped or renamed by"),
    };
    let finding = |statement: String| {
        let message = format!(
            "publication {} {verb} {statement}; pgoutput would fail, or silently leave rows out",
            quote::identifier(name)
        );
        Finding::new(Code::PublicationMissing, Severity::Blocker, message).hint(
            "use a publication that existed all the time, or recover its tables' rows with walscan changes",
        )
    };
    let Some(xact) = evidence.history.transaction_of(stamp.xid) else {
        return Some(finding("a statement that is not in the WAL given".to_owned()));
    };
    let lsn = stamp.record().or(stamp.commit().lsn()).unwrap_or(evidence.history.end().lsn);
    let cleared = match (absence, xact.outcome.commit()) {
        (Absence::CreatedLate(_), Some(commit)) => evidence.clear_of(commit),
        _ => Cleared::Never,
    };
    let finding = finding(format!("a statement {}", when(lsn, xact.xid, xact.outcome)));
    Some(finding.at(lsn).by(xact.xid, xact.outcome).cleared_from(cleared))
}

#[cfg(test)]
mod tests {
    use super::Absence::{CreatedLate, Dropped};
    use super::CommitPoint::{BeforeRange, Pending};
    use super::*;

    fn at(lsn: u64) -> CommitPoint {
        CommitPoint::At(Lsn(lsn))
    }

    /// The window starts at 100.
    fn judge(lifetimes: &[(CommitPoint, Option<u64>)]) -> Option<Absence> {
        let lifetime =
            |&(inserted, end): &(_, Option<u64>)| Lifetime { inserted, superseded: end.map(Lsn) };
        absence(&lifetimes.iter().map(lifetime).collect::<Vec<_>>(), Lsn(100))
    }

    #[test]
    fn altering_a_publication_is_no_absence() {
        assert_eq!(judge(&[(at(99), None)]), None);
        assert_eq!(judge(&[(at(130), None), (BeforeRange, Some(120)), (at(120), Some(130))]), None);
        assert_eq!(judge(&[(BeforeRange, None), (Pending, None)]), None);
    }

    #[test]
    fn a_late_publication_is_dated_by_its_first_version() {
        assert_eq!(judge(&[(at(100), None)]), Some(CreatedLate(0)));
        assert_eq!(judge(&[(at(120), None), (at(110), Some(120))]), Some(CreatedLate(1)));
        assert_eq!(judge(&[(Pending, None)]), Some(CreatedLate(0)));
    }

    #[test]
    fn dropping_counts_even_if_the_name_comes_back() {
        assert_eq!(judge(&[(BeforeRange, Some(120))]), Some(Dropped(0)));
        assert_eq!(judge(&[(BeforeRange, Some(120)), (Pending, None)]), Some(Dropped(0)));
        assert_eq!(judge(&[(BeforeRange, Some(120)), (at(130), None)]), Some(CreatedLate(1)));
    }
}
