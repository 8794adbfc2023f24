//! The verdict on `walscan replay`, which decodes the WAL itself and so needs no old catalog row on
//! the server.
//!
//! It is safe if the WAL is whole and logical from the first change of any delivered transaction to
//! the end, and every row can be decoded exactly.

use crate::catalog::OperationKind;
use crate::rewind::evidence::{DeadEnd, Delivered, Evidence, UndecodableTable};
use crate::rewind::finding::{Code, Finding, Severity};
use crate::wal;
use crate::xact::Blocked;

const NEEDS_CATALOG: &str = "pass --pgdata or --catalog, with the WAL that leads to it";
const PLUGINS: [&str; 2] = ["pgoutput", "test_decoding"];

pub(super) fn findings(evidence: &Evidence<'_>, of_written_slot: &[Finding]) -> Vec<Finding> {
    let mut findings: Vec<_> =
        of_written_slot.iter().filter_map(|finding| carry_over(evidence, finding)).collect();
    findings.extend(unknown_catalog(evidence));
    findings.extend(evidence.undecodable.iter().map(undecodable));
    findings.extend(unsupported_slot(evidence));
    findings
}

fn carry_over(evidence: &Evidence<'_>, finding: &Finding) -> Option<Finding> {
    match finding.code {
        Code::WalGap | Code::WalCorrupt if ends_before_the_target(evidence, finding) => None,
        Code::WalGap
        | Code::WalCorrupt
        | Code::WalLevel
        | Code::WalIncomplete
        | Code::PublicationMissing
        | Code::TargetPastFork
        | Code::TimelineDiverged => Some(finding.clone()),
        Code::RestrictedOperation if finding.is_about_a_dropped_database() => Some(finding.clone()),
        Code::NoRestartPoint => missing_start(evidence, finding),
        Code::RestrictedOperation
        | Code::PendingOperation
        | Code::UnresolvedRelation
        | Code::CatalogRewritten
        | Code::CatalogRemoved
        | Code::CatalogExposed
        | Code::CommitLogTruncated
        | Code::PreparedDdl
        | Code::NoSlotToCopy
        | Code::TransactionStartMissing
        | Code::Undecodable
        | Code::UnsupportedSlot => None,
    }
}

/// Whether it is about the break at which the search for a restart point gave up.
fn ends_before_the_target(evidence: &Evidence<'_>, finding: &Finding) -> bool {
    matches!(&evidence.dead_end, Some(DeadEnd { blocked: Blocked::Break(broken), .. })
        if finding.lsn == Some(broken.start)
            && broken.resume.is_some_and(|resume| resume <= evidence.target))
}

/// Replay builds no snapshot, so it can do with less WAL before the target than a slot.
fn missing_start(evidence: &Evidence<'_>, no_restart_point: &Finding) -> Option<Finding> {
    let unbroken_from = evidence.dead_end.as_ref().map_or(evidence.start(), |it| it.reached);
    let whole_from = evidence.transactions_whole_from(unbroken_from);
    if evidence.target < wal::extent(evidence.request.wal).start {
        return Some(no_restart_point.clone().cleared_from(whole_from));
    }
    if whole_from.is_some_and(|lsn| lsn <= evidence.target) {
        return None;
    }
    let message = format!(
        "a transaction that commits after the target may have begun before {unbroken_from}, in WAL \
         that was not read"
    );
    let finding = Finding::new(Code::TransactionStartMissing, Severity::Doubt, message);
    let hint = no_restart_point.hint.clone();
    Some(Finding { hint, ..finding.at(unbroken_from).cleared_from(whole_from) })
}

/// A catalog row that is missing might be the one that publishes a table, so replay needs them all.
fn unknown_catalog(evidence: &Evidence<'_>) -> Option<Finding> {
    let doubt = |message: &str| Finding::new(Code::Undecodable, Severity::Doubt, message);
    if !evidence.history.is_complete() {
        return Some(
            doubt("replay needs the whole catalog, and it is not known").hint(NEEDS_CATALOG),
        );
    }
    let operation = evidence.history.operations().iter().rfind(|operation| {
        operation.kind == OperationKind::Unidentified
            && evidence.selection.has_database(operation.database)
            && operation.outcome.commit().is_none_or(|commit| commit.lsn >= evidence.target)
    })?;
    let message =
        format!("the WAL does not show the catalog rows that were changed at {}", operation.lsn);
    let finding = doubt(&message).hint("pass a --pgdata or --catalog from before the target");
    let cleared = operation.outcome.commit().map(|commit| commit.end);
    Some(finding.at(operation.lsn).by(operation.xid, operation.outcome).cleared_from(cleared))
}

fn undecodable(table: &UndecodableTable) -> Finding {
    let (severity, hint) = match (table.cause.is_certain, table.delivered) {
        _ if !table.is_chosen => (
            Severity::Warning,
            "that table was not chosen, but test_decoding sends every table, so replay would refuse it",
        ),
        (false, _) => (Severity::Doubt, NEEDS_CATALOG),
        (true, Delivered::IfCommitted) => {
            (Severity::Doubt, "judge again when the open transaction that changed it has ended")
        }
        (true, Delivered::Until(_)) => {
            (Severity::Blocker, "take another route, or copy that table to the consumer again")
        }
    };
    let finding = Finding::new(Code::Undecodable, severity, &table.cause.reason);
    Finding {
        database_oid: Some(table.database),
        relation: table.cause.table.clone(),
        relation_oid: table.table.oid(),
        ..finding.at(table.first).hint(hint).cleared_from(table.delivered)
    }
}

/// The consumer's plugin is the one that was named, or that of its slot. A publication implies
/// pgoutput. Otherwise any slot of the database may be the consumer's.
fn unsupported_slot(evidence: &Evidence<'_>) -> Option<Finding> {
    let (request, database) = (evidence.request, evidence.database());
    let slots = evidence.server.iter().flat_map(|server| &server.slots);
    let slots = slots.filter(|slot| database.is_some() && slot.database == database);
    let named = slots.clone().find(|slot| request.slot.is_some_and(|it| it.as_str() == slot.name));
    if let Some(slot) = named.filter(|slot| slot.two_phase) {
        let message = format!("slot {} is a two-phase slot, which replay refuses", slot.name);
        return Some(Finding::new(Code::UnsupportedSlot, Severity::Blocker, message));
    }
    let is_other = |plugin: &&str| !PLUGINS.contains(plugin);
    let (severity, plugin) = match request.plugin.or(named.map(|slot| slot.plugin.as_str())) {
        Some(plugin) => (Severity::Blocker, Some(plugin).filter(is_other)?),
        None if !request.choice.publications.is_empty() => return None,
        None => (Severity::Doubt, slots.map(|slot| slot.plugin.as_str()).find(is_other)?),
    };
    let message = format!("walscan replays pgoutput and test_decoding, and a slot uses {plugin}");
    let finding = Finding::new(Code::UnsupportedSlot, severity, message);
    Some(finding.hint("if that is another consumer, name this one with --slot or --publication"))
}
