//! The verdict on copying a slot that is still at or before the target.
//!
//! Such a slot has kept the old catalog rows, but only since it was made. So a finding about those
//! rows is set aside only where no slot can have been written after its cause; see
//! [`crate::cluster::SlotProtection`].

use crate::cluster::Slot;
use crate::pg::Lsn;
use crate::rewind::evidence::Evidence;
use crate::rewind::finding::{Code, Finding, Severity};

const MAY_BE_WRITTEN: &str = "the server has been stopped since, so the slot to be copied may be \
    one that was written then; if the server itself made it earlier, the copy works";

pub(super) fn findings(evidence: &Evidence<'_>, of_written_slot: &[Finding]) -> Vec<Finding> {
    let source = source_slot(evidence);
    let mut findings: Vec<_> = source.is_none().then(|| no_slot(evidence)).into_iter().collect();
    findings.extend(of_written_slot.iter().filter_map(|it| carry_over(evidence, source, it)));
    findings.extend(source.and_then(|slot| late_restart(evidence, slot)));
    findings
}

/// The slot to copy. The one furthest behind is the least likely to have passed the target since it
/// was saved.
pub(in crate::rewind) fn source_slot<'a>(evidence: &'a Evidence<'_>) -> Option<&'a Slot> {
    furthest_behind(evidence).filter(|slot| slot.confirmed_flush <= Some(evidence.target))
}

fn furthest_behind<'a>(evidence: &'a Evidence<'_>) -> Option<&'a Slot> {
    let (server, database) = (evidence.server.as_ref()?, evidence.database()?);
    let is_standby = server.directory.is_standby();
    (server.slots.iter())
        .filter(|slot| slot.database == Some(database) && slot.is_usable_for_decoding())
        .filter(|slot| slot.confirmed_flush.is_some() && !(slot.synced && is_standby))
        .min_by_key(|slot| slot.confirmed_flush)
}

fn no_slot(evidence: &Evidence<'_>) -> Finding {
    let finding = |severity, message: &str| Finding::new(Code::NoSlotToCopy, severity, message);
    let Some(server) = &evidence.server else {
        return finding(Severity::Doubt, "the server's slots were not seen")
            .hint("give the server's own data directory as a PATH");
    };
    let is_behind = |slot: &Slot| {
        slot.is_usable_for_decoding() && slot.confirmed_flush <= Some(evidence.target)
    };
    if evidence.database().is_none() && server.slots.iter().any(is_behind) {
        return finding(Severity::Doubt, "it is not known which database's slots to look at")
            .hint("name it with --database");
    }
    finding(Severity::Blocker, "the database has no valid slot at or before the target")
        .cleared_from(furthest_behind(evidence).and_then(|slot| slot.confirmed_flush))
}

/// The server's own slots may restart anywhere, but a written one only where the rules allow.
fn late_restart(evidence: &Evidence<'_>, source: &Slot) -> Option<Finding> {
    let (restart, needed) = (source.restart_lsn?, evidence.build?.restart.lsn);
    (restart > needed && may_be_written_after(evidence, restart)).then(|| {
        let message = format!(
            "slot {} restarts at {restart}, and a written slot would have to restart at {needed}",
            source.name
        );
        Finding::new(Code::NoRestartPoint, Severity::Doubt, message)
            .at(restart)
            .hint(MAY_BE_WRITTEN)
    })
}

fn carry_over(
    evidence: &Evidence<'_>,
    source: Option<&Slot>,
    finding: &Finding,
) -> Option<Finding> {
    let doubt_if_written_after = |lsn: Lsn| {
        let may_be_written = source.is_some() && may_be_written_after(evidence, lsn);
        (may_be_written && finding.severity != Severity::Warning)
            .then(|| Finding { severity: Severity::Doubt, ..finding.clone() }.hint(MAY_BE_WRITTEN))
    };
    match finding.code {
        // No slot gets round these.
        Code::WalGap
        | Code::WalCorrupt
        | Code::WalLevel
        | Code::WalIncomplete
        | Code::PublicationMissing
        | Code::PreparedDdl
        | Code::TargetPastFork
        | Code::TimelineDiverged => Some(finding.clone()),
        Code::RestrictedOperation if finding.is_about_a_whole_database() => Some(finding.clone()),
        // What these operations do to a stream, the findings about catalog rows say.
        Code::RestrictedOperation | Code::PendingOperation => None,
        // A slot that had been there would have prevented it, so this one has not.
        Code::CatalogRemoved => source.map(|_| finding.clone()),
        Code::CatalogExposed | Code::CatalogRewritten | Code::UnresolvedRelation => {
            doubt_if_written_after(finding.commit_lsn.unwrap_or(evidence.window_start))
        }
        Code::CommitLogTruncated => doubt_if_written_after(evidence.start()),
        // The slot has a restart point of its own, but the WAL from there on must have been judged.
        Code::NoRestartPoint => match source.and_then(|slot| slot.restart_lsn) {
            Some(restart) if restart >= evidence.history.start() => doubt_if_written_after(restart),
            Some(_) => Some(Finding { severity: Severity::Doubt, ..finding.clone() }),
            None => None,
        },
        Code::NoSlotToCopy
        | Code::TransactionStartMissing
        | Code::Undecodable
        | Code::UnsupportedSlot => None,
    }
}

fn may_be_written_after(evidence: &Evidence<'_>, lsn: Lsn) -> bool {
    evidence.server.as_ref().is_none_or(|server| server.protection.may_be_written_after(lsn))
}
