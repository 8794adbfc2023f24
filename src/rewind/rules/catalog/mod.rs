//! `catalog-removed`, `catalog-exposed`, `catalog-rewritten` and most of `unresolved-relation`.
//!
//! Decoding reads the catalog as it was at each change. Once no slot holds the old row versions, any
//! query may prune one that a change needs, and a vacuum may freeze a later one, which the change then
//! sees too. So every version that was superseded or frozen in the window counts, unless it is shown
//! that no delivered change reads it:
//!
//! 1. [`walk`] follows each delivered change to the versions that it certainly reads.
//! 2. [`suspects`] takes every other version, and asks which changes may read it.
//! 3. [`survival`] says whether a version is still there, and whether anything keeps it.
//!
//! Every relation of the database counts, chosen or not: decoding stops at the first that it cannot
//! read.

mod candidates;
mod origin;
mod readers;
mod reads;
mod rewrites;
mod risk;
mod roles;
mod statement;
mod survival;
mod suspects;
mod walk;
mod wording;

use std::collections::BTreeMap;

use self::candidates::Candidates;
use self::readers::ReaderIndex;
use self::risk::{Certainty, Risk};
use self::roles::ConsumerRoles;
use self::statement::CatalogObject;
use self::survival::Survival;
use crate::catalog::CommitPoint;
use crate::pg::Oid;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::Finding;

/// The commit and xid of the transaction at fault, and the database and object if they are certain.
type FindingKey = (Option<(CommitPoint, u32)>, Option<(Oid, CatalogObject)>);

pub(super) fn check(evidence: &Evidence<'_>) -> Vec<Finding> {
    let mut findings = rewrites::check(evidence);
    findings.extend(origin::check(evidence));
    let (history, since) = (&evidence.history, evidence.window_start);
    if !history.touched().any(|version| version.changed_since(since))
        && !history.temporary_rows().any(|(_, rows)| rows.last_commit.lsn >= since)
    {
        return findings;
    }
    let (risks, readers) = risks(evidence);
    findings.extend(
        worst_of_each_object(evidence, risks)
            .map(|(survival, risk)| wording::finding(evidence, &risk, survival)),
    );
    findings.extend(history.temporary_rows().filter_map(|(database, rows)| {
        let (reader, cleared) = suspects::of_temporary_rows(&readers, database, rows)?;
        Some(wording::temporary_finding(history, database, rows, reader).cleared_from(cleared))
    }));
    findings
}

/// Each version that some delivered changes read, or may read, and that may fail them.
fn risks<'a>(evidence: &'a Evidence<'_>) -> (Vec<Risk<'a>>, ReaderIndex) {
    let mut certain = BTreeMap::new();
    let mut readers = ReaderIndex::default();
    let (candidates, roles) =
        (Candidates::new(&evidence.history), ConsumerRoles::of(&evidence.history));
    for delivery in &evidence.deliveries {
        let reads = walk::reads_of(evidence, delivery, &candidates, &roles);
        readers.add(delivery, reads.readers);
        for risk in reads.risks {
            let key = (
                risk.version.file,
                risk.version.tid,
                risk.version.inserted.commit(),
                risk.version.inserted.record(),
                risk.danger,
            );
            certain
                .entry(key)
                .and_modify(|known: &mut Risk<'_>| known.absorb(&risk))
                .or_insert(risk);
        }
    }
    let mut risks: Vec<_> = certain.into_values().collect();
    risks.extend(suspects::risks(evidence, &readers, &roles));
    (risks, readers)
}

/// For each object that a transaction changed, the worst of its rows. A mere suspicion is left out
/// if the transaction has a finding that is at least as grave.
fn worst_of_each_object<'a>(
    evidence: &Evidence<'_>,
    risks: Vec<Risk<'a>>,
) -> impl Iterator<Item = (Survival, Risk<'a>)> + use<'a> {
    let rank =
        |survival: Survival, risk: &Risk<'_>| (survival.severity(risk), risk.certainty, survival);
    let mut worst: BTreeMap<FindingKey, (Survival, Risk<'_>)> = BTreeMap::new();
    for risk in risks {
        let Some(survival) = Survival::of(&risk, evidence.server.as_ref()) else { continue };
        let transaction = risk.cause().map(|stamp| (stamp.commit(), stamp.xid.0));
        let object =
            (risk.version.file.database, CatalogObject::of(&evidence.history, risk.version));
        let key = match risk.certainty {
            Certainty::Possible(_) => {
                let mut others =
                    worst.range((transaction, None)..).take_while(|(key, _)| key.0 == transaction);
                let as_grave = others
                    .find(|(_, (known, its))| known.severity(its) <= survival.severity(&risk));
                as_grave.map_or((transaction, None), |(key, _)| *key)
            }
            Certainty::Certain | Certainty::IfCommitted => (transaction, Some(object)),
        };
        let known = worst.entry(key).or_insert((survival, risk));
        let cleared = known.1.cleared.max(risk.cleared);
        if rank(survival, &risk) < rank(known.0, &known.1) {
            *known = (survival, risk);
        }
        known.1.cleared = cleared;
    }
    worst.into_values()
}
