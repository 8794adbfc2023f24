//! Changes to the system catalogs themselves, which every decoded change depends on.

use super::needs::Relevance;
use super::{Risk, is_at_risk};
use crate::catalog::row::{Index, Row};
use crate::catalog::{History, OperationKind};
use crate::pg::{Lsn, Oid};
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};
use crate::rewind::rules::operations::describe;

/// Catalogs that decoding never opens, and that people do rewrite because they bloat.
const UNREAD_CATALOGS: [u32; 10] = [
    2619, // pg_statistic
    3429, // pg_statistic_ext_data
    2608, // pg_depend
    1214, // pg_shdepend
    2609, // pg_description
    2396, // pg_shdescription
    2613, // pg_largeobject
    2995, // pg_largeobject_metadata
    2224, // pg_sequence
    3394, // pg_init_privs
];

fn is_read(catalog: Oid) -> bool {
    !UNREAD_CATALOGS.contains(&catalog.0)
}

pub(super) fn rewrites(evidence: &Evidence<'_>) -> Vec<Finding> {
    let rewrites = evidence.history.operations().iter().filter(|operation| {
        operation.kind == OperationKind::CatalogRewrite
            && (operation.outcome.lsn() >= evidence.window_start
                || uprooted_until(evidence, operation.outcome.lsn()).is_some())
            && evidence.selection.has_database(operation.database)
            && operation.relation.is_none_or(is_read)
    });
    let finding = |operation| {
        let message = format!(
            "system catalog {}; decoding the changes before it can fail, or crash the backend",
            describe(evidence, operation)
        );
        let commit = operation.outcome.commit();
        let severity = if commit.is_some() { Severity::Blocker } else { Severity::Doubt };
        let uprooted_until = uprooted_until(evidence, operation.outcome.lsn()).unwrap_or(Lsn::MIN);
        let cleared_from = commit.and_then(|commit| evidence.clear_of(commit));
        let cleared_from = cleared_from.map(|lsn| lsn.max(uprooted_until));
        Finding::new(Code::CatalogRewritten, severity, message)
            .about(operation)
            .hint("rewind to a target after it, and recover the earlier rows with walscan changes")
            .cleared_from(cleared_from.filter(|&lsn| lsn != Lsn::MAX))
    };
    rewrites.map(finding).collect()
}

/// The earliest target that delivers no transaction whose own catalog rows a rewrite at `lsn` moved.
///
/// Decoding finds such rows by the place that the WAL gives. A rewrite records the new places only
/// while some logical slot exists, so the transaction no longer sees what it did itself.
fn uprooted_until(evidence: &Evidence<'_>, lsn: Lsn) -> Option<Lsn> {
    let uprooted = evidence.deliveries.iter().filter(|delivery| {
        let xact = delivery.writer.and_then(|xid| evidence.history.transaction_of(xid));
        xact.is_some_and(|xact| {
            xact.outcome.lsn() > lsn && xact.first_write().is_some_and(|first| first < lsn)
        })
    });
    uprooted.map(|delivery| delivery.usage.delivered_until).max()
}

/// The superseded rows that describe a catalog or one of its indexes, as after GRANT or REINDEX.
pub(super) fn risks<'a>(evidence: &'a Evidence<'_>) -> impl Iterator<Item = Risk<'a>> {
    let history = &evidence.history;
    history.touched().filter_map(move |version| {
        let (database, ended) = (version.file.database, version.life().ended.commit);
        let relation = version.row().filter(|row| !matches!(row, Row::Type(_)))?.relation()?;
        if !relation.is_builtin()
            || ended < evidence.window_start
            || !is_at_risk(version, Relevance::Needed)
        {
            return None;
        }
        let mut earlier =
            evidence.deliveries.iter().take_while(|delivery| delivery.usage.first < ended);
        let is_needed = earlier.any(|delivery| delivery.subject.database() == database)
            && belongs_to_a_read_catalog(history, database, relation, ended);
        let needed_until = evidence.clear_of_changes_before(ended).unwrap_or(Lsn::MAX);
        is_needed.then_some(Risk {
            version,
            relevance: Relevance::Needed,
            needed_until,
            is_certain: true,
        })
    })
}

fn belongs_to_a_read_catalog(history: &History, database: Oid, relation: Oid, lsn: Lsn) -> bool {
    let class = |oid| history.nearest::<crate::catalog::row::Class>(database, oid, lsn);
    let table = match class(relation) {
        Some(index) if index.is_index() => {
            let mut indexes = history.every_in::<Index>(database);
            indexes
                .find(|(_, index)| index.oid == relation)
                .map_or(relation, |(_, index)| index.relation)
        }
        _ => relation,
    };
    is_read(table) && class(table).is_none_or(|class| class.is_index() || class.is_table())
}
