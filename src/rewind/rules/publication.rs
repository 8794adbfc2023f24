//! `publication-missing`: pgoutput looks a publication up by name as of each change. Where it does
//! not exist, 17 and older fail, and 18 silently leaves the change out.

use crate::catalog::row::{Publication, RowType};
use crate::catalog::{Catalog, Version};
use crate::pg::Lsn;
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
            findings.extend(absence(evidence, name, versions.collect()));
        }
    }
    findings
}

/// The last stretch of the window in which no version bore the name.
fn absence(evidence: &Evidence<'_>, name: &str, mut versions: Vec<&Version>) -> Option<Finding> {
    versions.sort_by_key(|version| (version.born.commit, version.life().ended.commit));
    let name = crate::pg::quote::identifier(name);
    let last =
        versions.iter().rev().find(|version| version.born.commit != Lsn::MAX).or(versions.last())?;
    let (stamp, verb) = if last.life().ended.commit != Lsn::MAX {
        (last.life().ended, "was dropped or renamed")
    } else {
        // Each version that follows on from another in one commit is the same publication, altered.
        let mut born = last.born;
        for earlier in versions.iter().rev() {
            if earlier.life().ended.commit == born.commit && born.commit != Lsn::MAX {
                born = earlier.born;
            }
        }
        (born, "came to exist only")
    };
    let exists = last.life().ended.commit == Lsn::MAX;
    if exists && stamp.commit < evidence.window_start {
        return None;
    }
    let finding = |place: String| {
        let message = format!(
            "publication {name} {verb} {place}; pgoutput would fail, or silently leave rows out"
        );
        Finding::new(Code::PublicationMissing, Severity::Blocker, message)
            .hint("rewind with a publication that existed throughout, or recover the rows with walscan changes")
    };
    let Some(xact) = evidence.history.transaction_of(stamp.xid) else {
        return Some(finding("inside the window or after it".to_owned()));
    };
    let lsn = stamp.record().unwrap_or(stamp.commit);
    let cleared_from =
        xact.outcome.commit().filter(|_| exists).and_then(|commit| evidence.clear_of(commit));
    let finding = finding(when(lsn, xact.xid, xact.outcome).to_string());
    Some(finding.at(lsn).by(xact.xid, xact.outcome).cleared_from(cleared_from))
}
