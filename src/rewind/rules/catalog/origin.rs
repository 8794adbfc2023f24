//! pgoutput names a replicated transaction's origin from `pg_replication_origin` as it was then, and
//! silently leaves the Origin message out if the row is gone.

use crate::rewind::evidence::DroppedOrigin;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

pub(super) fn check(evidence: &Evidence<'_>) -> impl Iterator<Item = Finding> {
    let dropped = evidence.summary.dropped_origins.iter();
    let dropped = dropped.filter(|dropped| evidence.selection.has_database(dropped.database));
    dropped.map(|&DroppedOrigin { origin, lsn, database, delivered_until }| {
        let message = format!(
            "replication origin {origin} was dropped at {lsn}; once its catalog row is pruned, \
             pgoutput sends that origin's earlier transactions with no Origin message"
        );
        let finding = Finding::new(Code::CatalogExposed, Severity::Doubt, message);
        Finding { database_oid: Some(database), ..finding.at(lsn) }
            .hint("rewind to a target after them; or use --force if the consumer ignores origins")
            .cleared_from(Some(delivered_until))
    })
}
