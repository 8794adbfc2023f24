//! After the scan: deciding from when, and until when, each version is visible.
//!
//! Commits inside the range are known. For the transactions before it there are hint bits and the
//! commit log, and a version whose outcome nothing proves is visible to nobody.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Error;
use super::base::Base;
use super::replay::{Fate, Horizon, Replay};
use super::row::{Row, RowKey};
use super::version::{Content, Stamp, Version};
use crate::cluster::{CommitLog, XactStatus};
use crate::pg::page::Hint;
use crate::pg::{Lsn, Oid, Xid};

enum Verdict {
    Stands(Stamp),
    RolledBack,
    Unproven,
}

struct Judge<'a> {
    fates: &'a FxHashMap<Xid, Fate>,
    horizon: &'a Horizon,
    base_next_xid: Option<Xid>,
    commit_log: Option<CommitLog<'a>>,
    /// Whether the range holds every commit that the commit log may lack.
    is_log_current: bool,
    /// Transactions that some row shows to have committed.
    committed: FxHashSet<Xid>,
}

impl Judge<'_> {
    fn judge(&mut self, stamp: Stamp, hint: Hint, is_from_later: bool) -> Result<Verdict, Error> {
        let xid = stamp.xid;
        if !xid.is_normal() {
            return Ok(Verdict::Stands(Stamp::ANCIENT));
        }
        Ok(match (self.fates.get(&xid), hint) {
            (Some(&Fate::Kept { top, commit }), _) => {
                Verdict::Stands(Stamp { xid: top, in_tuple: xid, commit, ..stamp })
            }
            (Some(Fate::Aborted), _) | (None, Hint::Aborted) => Verdict::RolledBack,
            (None, _) if stamp.record().is_some() => Verdict::RolledBack,
            (None, _) if self.ends_after_the_wal(xid, hint, is_from_later) => {
                Verdict::Stands(Stamp::unlogged(xid))
            }
            (None, Hint::Committed | Hint::Frozen) => Verdict::Stands(Stamp::ANCIENT),
            (None, Hint::None) if self.committed.contains(&xid) => Verdict::Stands(Stamp::ANCIENT),
            (None, Hint::None) => match &mut self.commit_log {
                Some(log) => match log.status(xid)? {
                    Some(XactStatus::Committed) => Verdict::Stands(Stamp::ANCIENT),
                    Some(XactStatus::Aborted) => Verdict::RolledBack,
                    Some(XactStatus::InProgress) if self.is_log_current => Verdict::RolledBack,
                    _ => Verdict::Unproven,
                },
                None => Verdict::Unproven,
            },
        })
    }

    fn ends_after_the_wal(&self, xid: Xid, hint: Hint, is_from_later: bool) -> bool {
        let (next, running) = match &self.horizon.latest {
            Some((latest, running)) => (Some(latest.next), running.as_slice()),
            None => (self.horizon.first_ended, &[][..]),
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
    replay: &mut Replay<'_>,
    base: Base<'_>,
    is_current: bool,
) -> Result<(), Error> {
    let directory = match base {
        Base::Directory(directory) => Some(directory),
        Base::None | Base::File(_) => None,
    };
    let mut unproven = Vec::new();
    for (id, multi) in std::mem::take(&mut replay.store.multixacts) {
        match directory.and_then(|directory| directory.multixact_updater(multi).ok()) {
            Some(updater) => {
                replay.store.get_mut(id).life_mut().ended.xid = updater.unwrap_or_default()
            }
            None => unproven.push(id),
        }
    }
    let versions = &mut replay.store.versions;
    let mut judge = Judge {
        fates: &replay.fates,
        horizon: &replay.horizon,
        base_next_xid: base.next_xid(),
        commit_log: directory.map(|directory| directory.commit_log()),
        is_log_current: is_current,
        committed: versions
            .iter()
            .filter(|version| shows_commit(version))
            .map(|v| v.xmin)
            .collect(),
    };
    for version in versions.iter_mut().filter(|v| !matches!(v.content, Content::Unneeded)) {
        settle_version(version, &mut judge)?;
    }
    for id in unproven {
        versions[id.index()].life_mut().watched.end = Lsn::MIN;
    }
    merge_copies(versions);
    Ok(())
}

/// A version that another transaction went on to change must have been committed.
fn shows_commit(version: &Version) -> bool {
    let ended = version.life().ended;
    matches!(version.xmin_hint, Hint::Committed | Hint::Frozen) && version.born.record().is_none()
        || (ended.record().is_some() && ended.xid != version.xmin)
}

fn settle_version(version: &mut Version, judge: &mut Judge<'_>) -> Result<(), Error> {
    let life = version.life().clone();
    let born = Stamp { xid: version.xmin, ..version.born };
    match judge.judge(born, version.xmin_hint, life.is_from_later)? {
        Verdict::Stands(born) if born.commit == Lsn::MIN => {}
        Verdict::Stands(born) => {
            version.born = born;
            // It was copied into a rewritten catalog, or found, already frozen.
            if version.xmin_hint == Hint::Frozen {
                version.life_mut().frozen.get_or_insert(born.commit);
            }
        }
        Verdict::RolledBack if !version.is_pinned => version.content = Content::Unneeded,
        Verdict::RolledBack | Verdict::Unproven => version.life_mut().watched.end = Lsn::MIN,
    }
    if !life.ended.xid.is_valid() {
        return Ok(());
    }
    match judge.judge(life.ended, life.ended_hint, life.is_from_later)? {
        Verdict::Stands(ended) if ended.commit == Lsn::MIN => version.content = Content::Unneeded,
        Verdict::Stands(ended) => version.life_mut().ended = ended,
        Verdict::RolledBack => version.life_mut().ended = Stamp::NEVER,
        Verdict::Unproven => {
            let life = version.life_mut();
            (life.ended, life.watched.end) = (Stamp::NEVER, Lsn::MIN);
        }
    }
    Ok(())
}

/// Makes one life of the copies of a version: those that a rewrite of its catalog made, and those
/// seen on both sides of a gap. Each copy gets the whole life, and so stands for the same row.
fn merge_copies(versions: &mut [Version]) {
    let is_split = |version: &Version| {
        let watched = &version.life().watched;
        !version.file.number.is_builtin() || watched.start != Lsn::MIN || watched.end != Lsn::MAX
    };
    if !versions.iter().any(|version| version.row().is_some() && is_split(version)) {
        return;
    }
    let identity = |version: &Version| -> Option<(Oid, RowKey, u32)> {
        // A transaction's intermediate versions share its xmin, and are no copies of each other.
        let life = version.life();
        let is_intermediate = life.ended.xid.is_valid() && life.ended.xid == version.born.xid;
        let key = version.row().map(Row::key).filter(|_| !is_intermediate)?;
        Some((version.file.database, key, version.xmin.0))
    };
    let mut order: Vec<usize> =
        (0..versions.len()).filter(|&i| identity(&versions[i]).is_some()).collect();
    order.sort_by_key(|&index| identity(&versions[index]));
    let groups: Vec<&[usize]> = order
        .chunk_by(|&a, &b| identity(&versions[a]) == identity(&versions[b]))
        .filter(|copies| copies.len() > 1)
        .collect();
    for copies in groups {
        let (mut born, mut whole) = (versions[copies[0]].born, versions[copies[0]].life().clone());
        for copy in copies[1..].iter().map(|&index| &versions[index]) {
            let life = copy.life();
            if copy.born.record().is_some() || copy.born.commit > born.commit {
                born = copy.born;
            }
            if life.ended.commit < whole.ended.commit || !whole.ended.xid.is_valid() {
                whole.ended = life.ended;
            }
            whole.watched.start = whole.watched.start.min(life.watched.start);
            whole.watched.end = whole.watched.end.max(life.watched.end);
        }
        let age =
            |&&index: &&usize| (versions[index].life().watched.start, versions[index].file.number);
        let newest = copies.iter().max_by_key(age).copied();
        for &index in copies {
            versions[index].born = born;
            let life = versions[index].life_mut();
            life.is_replaced = Some(index) != newest;
            (life.ended, life.watched) = (whole.ended, whole.watched.clone());
        }
    }
}
