//! The ordered stage of the history: applies events to the store, and gathers what each transaction
//! did until it ends.

use rustc_hash::{FxHashMap, FxHashSet};

use super::base::Pending;
use super::event::{Action, Commit, Ending, Event};
use super::files::{self, FileKind};
use super::row::Row;
use super::store::{Age, Store};
use super::unfollowed::Unfollowed;
use super::version::{Content, Stamp, VersionId};
use crate::pg::page::Page;
use crate::pg::{FileNode, Lsn, Oid, Tid, Xid};
use crate::xact::{Landmark, Running, Tracker};

/// One thing that a transaction did.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edit {
    pub(super) lsn: Lsn,
    pub(super) xid: Xid,
    pub(super) database: Oid,
    pub(super) kind: EditKind,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum EditKind {
    Row { old: Option<VersionId>, new: Option<VersionId> },
    Truncate(Oid),
    Lock(Oid),
    Unfollowed { catalog: &'static Unfollowed, ends_a_row: bool },
}

impl Edit {
    pub(super) fn versions(&self) -> impl Iterator<Item = VersionId> + use<> {
        match self.kind {
            EditKind::Row { old, new } => [old, new],
            EditKind::Truncate(_) | EditKind::Lock(_) | EditKind::Unfollowed { .. } => [None, None],
        }
        .into_iter()
        .flatten()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Committed(Commit),
    Prepared,
    /// Still running where the WAL ends.
    Open,
}

impl Outcome {
    pub(crate) fn commit(self) -> Option<Commit> {
        match self {
            Self::Committed(commit) => Some(commit),
            Self::Prepared | Self::Open => None,
        }
    }

    /// The commit's LSN, or [`Lsn::MAX`] for one that is yet to come.
    pub(crate) fn lsn(self) -> Lsn {
        self.commit().map_or(Lsn::MAX, |commit| commit.lsn)
    }
}

/// A transaction that changed a catalog for good, or still may.
#[derive(Debug)]
pub(crate) struct CatalogXact {
    pub(crate) xid: Xid,
    pub(crate) outcome: Outcome,
    /// In LSN order.
    pub(super) edits: Box<[Edit]>,
    /// The relations that its commit invalidates. Kept only if the edits do not tell it all.
    pub(super) invalidated: Vec<(Oid, Oid)>,
}

impl CatalogXact {
    /// Where it first wrote or ended a catalog row.
    pub(crate) fn first_write(&self) -> Option<Lsn> {
        self.edits.iter().find(|edit| edit.versions().next().is_some()).map(|edit| edit.lsn)
    }
}

/// How a transaction or subtransaction ended.
#[derive(Clone, Copy, Debug)]
pub(super) enum Fate {
    Aborted,
    /// `commit` is [`Lsn::MAX`] for one that is still open.
    Kept {
        top: Xid,
        commit: Lsn,
    },
}

/// What the scan has shown of transactions in general.
#[derive(Default)]
pub(super) struct Horizon {
    /// Ids from this one on did all their work inside the range.
    first_whole: Option<Xid>,
    pub(super) latest: Option<(Running, Vec<Xid>)>,
    pub(super) first_ended: Option<Xid>,
}

pub(crate) struct Replay<'a> {
    pub(super) store: Store,
    pub(super) pending: Pending<'a>,
    tracker: Tracker<Vec<Edit>>,
    pub(super) transactions: Vec<CatalogXact>,
    pub(super) fates: FxHashMap<Xid, Fate>,
    /// The LSNs after which other transactions see another catalog.
    pub(super) epochs: Vec<Lsn>,
    pub(super) horizon: Horizon,
    /// Temporary relations and schemas, whose rows are forgotten so that churn costs no memory.
    temporary: FxHashSet<(Oid, Oid)>,
}

impl<'a> Replay<'a> {
    pub(super) fn new(store: Store) -> Self {
        Self {
            store,
            pending: Pending::default(),
            tracker: Tracker::default(),
            transactions: Vec::new(),
            fates: FxHashMap::default(),
            epochs: Vec::new(),
            horizon: Horizon::default(),
            temporary: FxHashSet::default(),
        }
    }

    /// Records in one epoch see the same catalog, unless their own transaction changes it.
    pub(crate) fn epoch(&self, lsn: Lsn) -> usize {
        self.epochs.partition_point(|&end| end < lsn)
    }

    /// Whether this transaction, which has ended, changed a catalog for good.
    pub(crate) fn changed_catalog(&self, xid: Xid) -> bool {
        matches!(self.fates.get(&xid), Some(Fate::Kept { .. }))
    }

    pub(crate) fn is_catalog_file(&self, file: FileNode) -> bool {
        self.store.files.is_catalog(file)
    }

    pub(super) fn consume(&mut self, events: Vec<Event>, plain_commits: &[(Xid, Commit)]) {
        if let Some(&(xid, _)) = plain_commits.first() {
            self.horizon.first_ended.get_or_insert(xid);
        }
        let mut commits = plain_commits;
        for event in events {
            let earlier;
            (earlier, commits) =
                commits.split_at(commits.partition_point(|(_, c)| c.lsn < event.lsn));
            self.finish_plain(earlier);
            self.pending.apply_up_to(event.lsn, Age::InRange, &mut self.store);
            self.apply(event);
        }
        self.finish_plain(commits);
    }

    pub(super) fn lose_sight(&mut self, lost: Lsn, resume: Lsn) {
        self.pending.apply_up_to(lost, Age::InRange, &mut self.store);
        self.store.lose_sight(lost, resume);
        self.horizon.first_whole = None;
        self.epochs.push(lost);
    }

    /// Records the transactions that are still open where the WAL ends.
    pub(super) fn close(&mut self) {
        let subtransactions: Vec<_> = self.tracker.subtransactions().collect();
        for (xid, open) in self.tracker.drain_open() {
            let is_prepared = self.tracker.prepared(xid).is_some();
            let outcome = if is_prepared { Outcome::Prepared } else { Outcome::Open };
            self.keep(xid, outcome, open.work, Vec::new());
        }
        for (subxid, top) in subtransactions {
            if let Some(&fate) = self.fates.get(&top) {
                self.fates.insert(subxid, fate);
            }
        }
    }

    fn finish_plain(&mut self, commits: &[(Xid, Commit)]) {
        if self.tracker.is_empty() {
            return;
        }
        for &(xid, commit) in commits {
            if let Some(open) = self.tracker.finish(xid, []) {
                self.keep(xid, Outcome::Committed(commit), open.work, Vec::new());
            }
        }
    }

    fn apply(&mut self, Event { lsn, xid, action }: Event) {
        let store = &mut self.store;
        let mut edit = |database, kind| {
            self.tracker.work(xid, lsn).push(Edit { lsn, xid, database, kind });
        };
        match action {
            Action::Write { file, old: old_tid, new } => {
                let stamp = Stamp { xid, record: lsn, ..Stamp::NEVER };
                let old = old_tid.and_then(|tid| store.end(file, tid, stamp));
                let new = new.and_then(|new| store.write(file, old_tid, &new, stamp));
                if old.or(new).is_some() {
                    edit(file.database, EditKind::Row { old, new });
                }
            }
            Action::Truncate { database, relation } => edit(database, EditKind::Truncate(relation)),
            Action::Lock { database, relation } => edit(database, EditKind::Lock(relation)),
            Action::Unfollowed { database, catalog, ends_a_row } => {
                edit(database, EditKind::Unfollowed { catalog, ends_a_row })
            }
            Action::Inplace { file, tid, data } => store.overwrite(file, tid, &data),
            Action::InitPage { file, block } => store.cut_page(file, block, 0, lsn),
            Action::Prune { file, block, removed, frozen } => {
                removed.iter().for_each(|&offset| store.remove(file, Tid { block, offset }, lsn));
                frozen.iter().for_each(|&offset| store.freeze(file, Tid { block, offset }, lsn));
            }
            Action::Image { file, block, page } => {
                if let Ok(page) = Page::parse(&page) {
                    store.image(file, block, page, lsn, Age::InRange);
                }
            }
            Action::CatalogFile(file) => {
                store.files.learn(files::key(file), FileKind::Unidentified)
            }
            Action::UserTable(file) => store.files.learn(files::key(file), FileKind::UserTable),
            Action::RelationMap { database, map } => {
                for (oid, number) in map.entries() {
                    store.files.learn((database, number), FileKind::of_relation(oid));
                }
            }
            Action::Subtransaction { top } => self.tracker.assign(xid, top),
            Action::Prepare(prepared) => self.tracker.prepare(*prepared),
            Action::End(ending) => self.finish(xid, *ending),
            Action::Landmark { landmark, running } => self.pass(landmark, running),
        }
    }

    fn pass(&mut self, landmark: Landmark, xids: Vec<Xid>) {
        let mut dead = Vec::new();
        if let Landmark::Running(running) = landmark {
            dead = self.tracker.abandon_before(running.oldest);
            self.horizon.first_whole.get_or_insert(running.next);
            self.horizon.latest = Some((running, xids));
        } else if landmark.ends_all_sessions() {
            dead = self.tracker.abandon_unprepared();
        }
        dead.into_iter().for_each(|(_, open)| self.undo(&open.work));
    }

    fn finish(&mut self, xid: Xid, ending: Ending) {
        self.horizon.first_ended.get_or_insert(xid);
        let subxids = ending.subxids.iter().copied();
        let edits = self.tracker.finish(xid, subxids.clone()).unwrap_or_default().work;
        // What it did before the range shows only in images, which need its outcome.
        let may_be_older = self.horizon.first_whole.is_none_or(|whole| xid.precedes(whole));
        let fate = match ending.commit {
            Some(commit) => {
                let is_kept = self.keep(xid, Outcome::Committed(commit), edits, ending.invalidated);
                if !is_kept && may_be_older && ending.has_invalidations {
                    self.epochs.push(commit.lsn);
                } else if !is_kept {
                    return;
                }
                Fate::Kept { top: xid, commit: commit.lsn }
            }
            None => {
                self.undo(&edits);
                if !may_be_older {
                    return;
                }
                Fate::Aborted
            }
        };
        self.fates.extend(subxids.chain([xid]).map(|xid| (xid, fate)));
    }

    fn undo(&mut self, edits: &[Edit]) {
        for edit in edits {
            if let EditKind::Row { new: Some(new), .. } = edit.kind
                && self.store.get(new).xmin == edit.xid
            {
                self.store.discard(new);
            }
        }
    }

    /// Records a transaction, unless all that it changed was temporary. Returns whether it did.
    fn keep(
        &mut self,
        xid: Xid,
        outcome: Outcome,
        mut edits: Vec<Edit>,
        mut invalidated: Vec<(Oid, Oid)>,
    ) -> bool {
        edits.sort_by_key(|edit| edit.lsn);
        self.forget_temporary(&mut edits, outcome.commit().is_some());
        if edits.iter().all(|edit| matches!(edit.kind, EditKind::Lock(_))) {
            return false;
        }
        let mut has_unknown_rows = false;
        let fate = Fate::Kept { top: xid, commit: outcome.lsn() };
        for edit in &edits {
            self.fates.insert(edit.xid, fate);
            for id in edit.versions() {
                has_unknown_rows |= self.store.get(id).is_unknown();
                self.store.get_mut(id).is_pinned = true;
            }
        }
        if !has_unknown_rows {
            invalidated = Vec::new();
        }
        // Locks serve only to tell one kind of rewrite from another, and a rewrite ends some row.
        if !edits.iter().any(|edit| matches!(edit.kind, EditKind::Row { old: Some(_), .. })) {
            edits.retain(|edit| !matches!(edit.kind, EditKind::Lock(_)));
        }
        // A copy of the exact size, where shrinking would leave a hole behind each transaction.
        let edits = edits.as_slice().into();
        self.fates.insert(xid, fate);
        self.epochs.extend(outcome.commit().map(|commit| commit.lsn));
        self.transactions.push(CatalogXact { xid, outcome, edits, invalidated });
        true
    }

    fn forget_temporary(&mut self, edits: &mut Vec<Edit>, is_final: bool) {
        let mut dropped = Vec::new();
        for edit in edits.iter() {
            for id in edit.versions() {
                if let Some(Row::Class(class)) = self.store.get(id).row()
                    && class.is_temporary()
                {
                    self.temporary.insert((edit.database, class.oid));
                    self.temporary.insert((edit.database, class.namespace));
                    if matches!(edit.kind, EditKind::Row { new: None, .. }) {
                        dropped.push((edit.database, class.oid));
                    }
                }
            }
        }
        let mut ended = Vec::new();
        edits.retain(|edit| {
            let is_temporary = |oid| self.temporary.contains(&(edit.database, oid));
            let is_forgotten = edit.versions().any(|id| match &self.store.get(id).content {
                Content::Known(Row::Type(row)) => is_temporary(row.namespace),
                Content::Known(Row::Function(row)) => is_temporary(row.namespace),
                Content::Known(row) => row.relation().is_some_and(is_temporary),
                Content::Unneeded => true,
                Content::Unknown(_) => false,
            });
            if let EditKind::Row { old, .. } = edit.kind
                && is_forgotten
            {
                ended.extend(old);
            }
            !is_forgotten
        });
        if is_final {
            ended.into_iter().for_each(|id| self.store.discard(id));
            for relation in dropped {
                self.temporary.remove(&relation);
            }
        }
    }
}
