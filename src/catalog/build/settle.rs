//! After the scan: deciding from when, and until when, each version is visible.
//!
//! Commits inside the range are known. For the transactions before it there are hint bits and the
//! commit log, and a version whose outcome nothing proves is visible to nobody.

use rustc_hash::{FxHashMap, FxHashSet};

use super::base::Base;
use super::builder::{Builder, XidsSeen};
use super::copies;
use crate::catalog::error::Error;
use crate::catalog::mvcc::{CommitPoint, Content, Fate, Stamp, Version};
use crate::cluster::{CommitLog, XactStatus};
use crate::pg::Xid;
use crate::pg::page::Hint;

/// What became of an insertion or a deletion.
enum StampOutcome {
    /// It committed, or still may.
    Stands(Stamp),
    RolledBack,
    Unproven,
}

/// All that shows how transactions ended.
struct KnownOutcomes<'a> {
    fates: &'a FxHashMap<Xid, Fate>,
    xids_seen: &'a XidsSeen,
    base_next_xid: Option<Xid>,
    commit_log: Option<CommitLog<'a>>,
    /// Whether the range holds every commit that the commit log may lack.
    is_log_current: bool,
    /// Transactions that some row shows to have committed.
    committed: FxHashSet<Xid>,
}

impl KnownOutcomes<'_> {
    fn of(&mut self, stamp: Stamp, hint: Hint, is_from_later: bool) -> Result<StampOutcome, Error> {
        const BEFORE_RANGE: StampOutcome = StampOutcome::Stands(Stamp::BEFORE_RANGE);
        let xid = stamp.xid;
        if !xid.is_normal() {
            return Ok(BEFORE_RANGE);
        }
        Ok(match (self.fates.get(&xid), hint) {
            (Some(&Fate::Kept { top, commit }), _) => {
                StampOutcome::Stands(stamp.settled(top, commit))
            }
            (Some(Fate::Aborted), _) | (None, Hint::Aborted) => StampOutcome::RolledBack,
            (None, _) if stamp.record().is_some() => StampOutcome::RolledBack,
            (None, _) if self.ends_after_the_wal(xid, hint, is_from_later) => {
                StampOutcome::Stands(Stamp::unlogged(xid))
            }
            (None, Hint::Committed | Hint::Frozen) => BEFORE_RANGE,
            (None, Hint::None) if self.committed.contains(&xid) => BEFORE_RANGE,
            (None, Hint::None) => match &mut self.commit_log {
                Some(log) => match log.status(xid)? {
                    Some(XactStatus::Committed) => BEFORE_RANGE,
                    Some(XactStatus::Aborted) => StampOutcome::RolledBack,
                    Some(XactStatus::InProgress) if self.is_log_current => StampOutcome::RolledBack,
                    _ => StampOutcome::Unproven,
                },
                None => StampOutcome::Unproven,
            },
        })
    }

    fn ends_after_the_wal(&self, xid: Xid, hint: Hint, is_from_later: bool) -> bool {
        let (next, running) = match &self.xids_seen.latest {
            Some((latest, running)) => (Some(latest.next), running.as_slice()),
            None => (self.xids_seen.first_ended, &[][..]),
        };
        // A frozen row keeps its xmin, which after a wraparound may look like a future one.
        let is_wrapped = hint != Hint::None
            && self.base_next_xid.is_some_and(|base| {
                const UNCHECKPOINTED_XIDS: u32 = 1 << 26;
                Xid(base.0.wrapping_add(UNCHECKPOINTED_XIDS)).precedes(xid)
            });
        let is_newer = is_from_later && !is_wrapped && next.is_some_and(|next| !xid.precedes(next));
        is_newer || running.contains(&xid)
    }
}

/// Settles every version. Those that were rolled back, or gone before the range, become unneeded.
pub(super) fn settle(
    builder: &mut Builder<'_>,
    base: Base<'_>,
    is_current: bool,
) -> Result<(), Error> {
    let directory = match base {
        Base::Directory(directory) => Some(directory),
        Base::None | Base::File(_) => None,
    };
    for (id, multi) in std::mem::take(&mut builder.store.multixacts) {
        let extras = builder.store.get_mut(id).extras_mut();
        match directory.and_then(|directory| directory.multixact_updater(multi).ok()) {
            Some(updater) => extras.deleted = updater.map(Stamp::unlogged),
            None => extras.is_unproven = true,
        }
    }
    let versions = &mut builder.store.versions;
    let mut outcomes = KnownOutcomes {
        fates: &builder.fates,
        xids_seen: &builder.xids_seen,
        base_next_xid: base.next_xid(),
        commit_log: directory.map(|directory| directory.commit_log()),
        is_log_current: is_current,
        committed: versions.iter().filter(|v| shows_commit(v)).map(|v| v.xmin).collect(),
    };
    for version in versions.iter_mut().filter(|v| !matches!(v.content, Content::Unneeded)) {
        settle_version(version, &mut outcomes)?;
    }
    copies::merge(versions);
    Ok(())
}

/// Whether its hint bits say so, or another transaction went on to change it.
fn shows_commit(version: &Version) -> bool {
    let is_hinted = matches!(version.xmin_hint, Hint::Committed | Hint::Frozen);
    (is_hinted && version.inserted.record().is_none())
        || version.deleted().is_some_and(|by| by.record().is_some() && by.xid != version.xmin)
}

fn settle_version(version: &mut Version, outcomes: &mut KnownOutcomes<'_>) -> Result<(), Error> {
    let is_from_later = version.extras().is_from_later;
    let mut inserted = version.inserted;
    inserted.xid = version.xmin;
    match outcomes.of(inserted, version.xmin_hint, is_from_later)? {
        StampOutcome::Stands(inserted) if inserted.commit() == CommitPoint::BeforeRange => {}
        StampOutcome::Stands(inserted) => {
            version.inserted = inserted;
            // It was copied into a rewritten catalog, or first seen, already frozen.
            if let (Hint::Frozen, Some(commit)) = (version.xmin_hint, inserted.commit().lsn()) {
                version.extras_mut().frozen.get_or_insert(commit);
            }
        }
        StampOutcome::RolledBack if !version.is_pinned => version.content = Content::Unneeded,
        StampOutcome::RolledBack | StampOutcome::Unproven => {
            version.extras_mut().is_unproven = true
        }
    }
    let Some(deleted) = version.deleted() else { return Ok(()) };
    match outcomes.of(deleted, version.extras().xmax_hint, is_from_later)? {
        StampOutcome::Stands(deleted) if deleted.commit() == CommitPoint::BeforeRange => {
            version.content = Content::Unneeded;
        }
        StampOutcome::Stands(deleted) => version.extras_mut().deleted = Some(deleted),
        StampOutcome::RolledBack => version.extras_mut().deleted = None,
        StampOutcome::Unproven => {
            let extras = version.extras_mut();
            (extras.deleted, extras.is_unproven) = (None, true);
        }
    }
    Ok(())
}
