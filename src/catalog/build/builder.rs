//! The ordered stage of the history: applies events to the store, and gathers what each transaction
//! did until it ends.

use rustc_hash::FxHashMap;

use super::base::Pending;
use super::extract::{CatalogAction, CatalogEvent, CatalogEvents, XactEnd};
use super::periods::{Period, Periods};
use super::store::{PageOrigin, Store};
use super::temporary::Temporary;
use crate::catalog::mvcc::{CatalogXact, Commit, CommitPoint, Edit, EditKind, Fate, Outcome};
use crate::catalog::rows::{Database, FileKind, Row};
use crate::heap::FileKey;
use crate::pg::{FileNode, Lsn, Oid, Xid};
use crate::xact::{Landmark, Running, Tracker};

/// What the scan has shown of which transaction ids were in use.
#[derive(Default)]
pub(super) struct XidsSeen {
    /// Ids from this one on did all their work inside the range.
    first_whole: Option<Xid>,
    pub(super) latest: Option<(Running, Vec<Xid>)>,
    pub(super) first_ended: Option<Xid>,
}

pub(crate) struct Builder<'a> {
    pub(super) store: Store,
    pub(super) pending: Pending<'a>,
    tracker: Tracker<Vec<Edit>>,
    pub(super) transactions: Vec<CatalogXact>,
    /// Theirs, in one list. Small ones would pin the memory of the pages between them.
    pub(super) edits: Vec<Edit>,
    pub(super) fates: FxHashMap<Xid, Fate>,
    /// The LSNs after which other transactions see another catalog.
    pub(super) epochs: Vec<Lsn>,
    periods: Periods,
    pub(super) xids_seen: XidsSeen,
    pub(super) temporary: Temporary,
}

impl<'a> Builder<'a> {
    pub(super) fn new(store: Store) -> Self {
        Self {
            store,
            pending: Pending::default(),
            tracker: Tracker::default(),
            transactions: Vec::new(),
            edits: Vec::new(),
            fates: FxHashMap::default(),
            epochs: Vec::new(),
            periods: Periods::default(),
            xids_seen: XidsSeen::default(),
            temporary: Temporary::default(),
        }
    }

    /// Records in one epoch see the same catalog, unless their own transaction changes it.
    pub(crate) fn epoch(&self, lsn: Lsn) -> usize {
        self.epochs.partition_point(|&end| end < lsn)
    }

    /// The same for the records of one relation, which is given by its OID or its file's number.
    pub(crate) fn period(&self, database: Oid, number: Oid, lsn: Lsn) -> Period {
        self.periods.at(database, number, lsn)
    }

    /// Whether this transaction, which has ended, changed a catalog for good.
    pub(crate) fn changed_catalog(&self, xid: Xid) -> bool {
        matches!(self.fates.get(&xid), Some(Fate::Kept { .. }))
    }

    pub(crate) fn is_catalog_file(&self, file: FileNode) -> bool {
        self.store.files.is_catalog(file)
    }

    pub(super) fn consume(&mut self, CatalogEvents { events, plain_commits }: &mut CatalogEvents) {
        self.pending.wake_used(&mut self.store);
        if let Some(&(xid, _)) = plain_commits.first() {
            self.xids_seen.first_ended.get_or_insert(xid);
        }
        let mut commits = plain_commits.as_slice();
        for event in events.drain(..) {
            let earlier;
            (earlier, commits) =
                commits.split_at(commits.partition_point(|(_, c)| c.lsn < event.lsn));
            self.finish_plain(earlier);
            self.pending.apply_up_to(event.lsn, PageOrigin::InRange, &mut self.store);
            self.apply(event);
        }
        self.finish_plain(commits);
    }

    pub(super) fn lose_sight(&mut self, lost: Lsn, resume: Lsn) {
        self.pending.wake_all(&mut self.store);
        self.pending.apply_up_to(lost, PageOrigin::InRange, &mut self.store);
        self.store.lose_sight(lost, resume);
        self.xids_seen.first_whole = None;
        self.epochs.push(lost);
        self.periods.end_all(lost);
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

    fn apply(&mut self, CatalogEvent { lsn, xid, action }: CatalogEvent) {
        let store = &mut self.store;
        let mut edit = |database, kind| {
            self.tracker.work(xid, lsn).push(Edit { lsn, xid, database, kind });
        };
        match action {
            CatalogAction::Page(change, decoded) => {
                self.pending.wake(change.file().database, store);
                if let Some((database, kind)) = store.apply(change, decoded, xid, lsn) {
                    edit(database, kind);
                }
            }
            CatalogAction::Truncate { database, relation } => {
                edit(database, EditKind::Truncate(relation))
            }
            CatalogAction::Lock { database, relation } => edit(database, EditKind::Lock(relation)),
            CatalogAction::CatalogFile(file) => store.files.learn(file, FileKind::Unidentified),
            CatalogAction::UserTable(file) => store.files.learn(file, FileKind::UserTable),
            CatalogAction::RelationMap { database, map } => {
                for (oid, number) in map.entries() {
                    store.files.learn(FileKey { database, number }, FileKind::of_relation(oid));
                }
            }
            CatalogAction::DatabaseLogged(database) => self.pending.note_logged_database(database),
            CatalogAction::Subtransaction { top } => self.tracker.assign(xid, top),
            CatalogAction::Prepare(prepared) => self.tracker.prepare(*prepared),
            CatalogAction::End(ending) => self.finish(xid, *ending),
            CatalogAction::Landmark { landmark, running } => self.pass(landmark, running),
        }
    }

    fn pass(&mut self, landmark: Landmark, xids: Vec<Xid>) {
        let dead = self.tracker.abandon_at(landmark);
        if let Landmark::Running(running) = landmark {
            self.xids_seen.first_whole.get_or_insert(running.next);
            self.xids_seen.latest = Some((running, xids));
        }
        dead.into_iter().for_each(|(_, open)| self.undo(&open.work));
    }

    fn finish(&mut self, xid: Xid, ending: XactEnd) {
        self.xids_seen.first_ended.get_or_insert(xid);
        let subxids = ending.subxids.iter().copied();
        let edits = self.tracker.finish(xid, subxids.clone()).unwrap_or_default().work;
        // What it did before the range shows only in images, which need its outcome.
        let may_be_older = self.xids_seen.first_whole.is_none_or(|whole| xid.precedes(whole));
        let fate = match ending.commit {
            Some(commit) => {
                let is_kept = self.keep(xid, Outcome::Committed(commit), edits, ending.invalidated);
                if !is_kept && may_be_older && ending.has_invalidations {
                    self.epochs.push(commit.lsn);
                    self.periods.end_all(commit.lsn);
                } else if !is_kept {
                    return;
                }
                Fate::Kept { top: xid, commit: CommitPoint::At(commit.lsn) }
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

    fn drop_databases(&mut self, edits: &[Edit]) {
        for edit in edits.iter().filter(|edit| !edit.database.is_valid()) {
            if let EditKind::Row { old: Some(old), new: None } = edit.kind
                && let Some(&Row::Database(Database { oid, .. })) = self.store.get(old).row()
            {
                self.store.drop_database(oid);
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
        let has_logged_locks = edits.iter().any(|edit| matches!(edit.kind, EditKind::Lock(_)));
        self.temporary.forget(&mut self.store, xid, outcome, &mut edits);
        if edits.iter().all(|edit| matches!(edit.kind, EditKind::Lock(_))) {
            return false;
        }
        let mut has_unknown_rows = false;
        let fate = Fate::Kept { top: xid, commit: outcome.commit_point() };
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
        match outcome.commit() {
            // With no base, most relations are unknown, and their changes may read any row.
            Some(commit) if self.pending.whole.is_empty() => self.periods.end_all(commit.lsn),
            Some(commit) => self.periods.end(&self.store, &edits, commit.lsn),
            None => {}
        }
        if outcome.commit().is_some() {
            self.drop_databases(&edits);
        }
        let first_write = edits.iter().find(|it| it.versions().next().is_some()).map(|it| it.lsn);
        let start = self.edits.len();
        self.edits.append(&mut edits);
        let (edits, invalidated) = (start..self.edits.len(), invalidated.into());
        self.fates.insert(xid, fate);
        self.epochs.extend(outcome.commit().map(|commit| commit.lsn));
        self.transactions.push(CatalogXact {
            xid,
            outcome,
            has_logged_locks,
            first_write,
            edits,
            invalidated,
        });
        true
    }
}
