//! Replays what happens to catalog pages, to learn which row version each record is about.
//!
//! A catalog update logs only the bytes that changed and a delete only a place, so the old version
//! must come from an earlier record or image of that page. Where there is none, a version with
//! unknown content holds the place until a later image shows it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::catalog::mvcc::{Content, EditKind, Stamp, Version, VersionId};
use crate::catalog::rows::{Catalog, CatalogFiles, FileKind, Row, decode, toasted_values};
use crate::catalog::snapshot::SnapshotRow;
use crate::heap::{NewTuple, PageChange, Pages};
use crate::pg::page::{Deleter, Hint, Item, Page, PageTuple};
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, FileNode, Layout, Lsn, Oid, Tid, Xid};

/// What stands at a line pointer.
#[derive(Clone, Copy, Debug)]
enum Occupant {
    /// A version that nothing needs, written by this transaction.
    Skipped(Xid),
    Held(VersionId),
}

/// Where a page came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PageOrigin {
    InRange,
    /// A file that was written after the WAL ends.
    Later,
}

/// What a tuple decodes to: `None` if it is a row that nothing reads.
pub(super) type DecodedTuple = Option<Row>;

pub(super) struct Store {
    layout: &'static Layout,
    pub(super) files: CatalogFiles,
    pub(super) versions: Vec<Version>,
    unused: Vec<VersionId>,
    pages: Pages<Occupant>,
    /// Versions that were found with a multixact as their `xmax`.
    pub(super) multixacts: FxHashMap<VersionId, u32>,
    /// Those in which a relation that is not built in has been seen.
    pub(super) used_databases: FxHashSet<Oid>,
    /// Where the current stretch of unbroken WAL began, unless it is the first.
    watched_from: Option<Lsn>,
}

impl Store {
    pub(super) fn new(layout: &'static Layout, files: CatalogFiles) -> Self {
        Self {
            layout,
            files,
            versions: Vec::new(),
            unused: Vec::new(),
            pages: Pages::default(),
            multixacts: FxHashMap::default(),
            used_databases: FxHashSet::default(),
            watched_from: None,
        }
    }

    pub(super) fn into_versions(self) -> Vec<Version> {
        self.versions
    }

    pub(super) fn get(&self, id: VersionId) -> &Version {
        &self.versions[id.index()]
    }

    pub(super) fn get_mut(&mut self, id: VersionId) -> &mut Version {
        &mut self.versions[id.index()]
    }

    /// Applies a change made by `xid` at `lsn`. Returns the edit and its database, if the change
    /// wrote or ended a version that is needed. `decoded` is its new tuple, if a worker has read that.
    pub(super) fn apply(
        &mut self,
        change: PageChange,
        decoded: Option<DecodedTuple>,
        xid: Xid,
        lsn: Lsn,
    ) -> Option<(Oid, EditKind)> {
        match change {
            PageChange::Write { file, old: old_tid, new } => {
                let stamp = Stamp::logged(xid, lsn);
                let old = old_tid.and_then(|tid| self.end(file, tid, stamp));
                let new = new.and_then(|new| self.write(file, old_tid, &new, decoded, stamp));
                return old.or(new).map(|_| (file.database, EditKind::Row { old, new }));
            }
            PageChange::Inplace { file, tid, data } => {
                if let Some(Occupant::Held(id)) = self.pages.get(file, tid) {
                    let tuple = self.pages.redo_inplace(file, tid, &data)?;
                    self.fill(id, tuple.borrow(), None);
                }
            }
            PageChange::InitPage { file, block } => self.cut_page(file, block, 0, lsn),
            PageChange::Prune { file, block, removed, frozen } => {
                removed.iter().for_each(|&offset| self.remove(file, Tid { block, offset }, lsn));
                frozen.iter().for_each(|&offset| self.freeze(file, Tid { block, offset }, lsn));
            }
            PageChange::Image { file, block, page } => {
                self.image(file, block, Page::parse(&page).ok()?, lsn, PageOrigin::InRange);
            }
        }
        None
    }

    /// Ends the version at `tid`, and returns it unless nothing needs it.
    fn end(&mut self, file: FileNode, tid: Tid, stamp: Stamp) -> Option<VersionId> {
        let id = match self.pages.get(file, tid) {
            Some(Occupant::Skipped(_)) => return None,
            Some(Occupant::Held(id)) => id,
            // Only a version that was committed, or is the writer's own, can be ended.
            None => self.add(file, tid, Xid::INVALID, Hint::Committed),
        };
        self.multixacts.remove(&id);
        self.get_mut(id).extras_mut().deleted = Some(stamp);
        Some(id)
    }

    /// Adds the version that a record writes, in place of the one at `old` if it is an update.
    fn write(
        &mut self,
        file: FileNode,
        old: Option<Tid>,
        (tid, new): &(Tid, NewTuple),
        decoded: Option<DecodedTuple>,
        stamp: Stamp,
    ) -> Option<VersionId> {
        if matches!(decoded, Some(None))
            || matches!(old.and_then(|old| self.pages.get(file, old)), Some(Occupant::Skipped(_)))
        {
            self.replace(file, *tid, Some(Occupant::Skipped(stamp.xid)), stamp.record());
            return None;
        }
        let mut buffer = Vec::new();
        let tuple = self.pages.redo_write(file, old, new, &mut buffer);
        self.replace(file, *tid, None, stamp.record());
        let id = self.add(file, *tid, stamp.xid, Hint::None);
        self.get_mut(id).inserted = stamp;
        if let Some(tuple) = tuple {
            self.fill(id, tuple, decoded);
        }
        self.drop_if_unneeded(id)
    }

    fn remove(&mut self, file: FileNode, tid: Tid, lsn: Lsn) {
        self.replace(file, tid, None, Some(lsn));
    }

    fn freeze(&mut self, file: FileNode, tid: Tid, lsn: Lsn) {
        if let Some(Occupant::Held(id)) = self.pages.get(file, tid) {
            self.get_mut(id).extras_mut().frozen.get_or_insert(lsn);
        }
    }

    /// Removes the versions past the first `kept` line pointers of a page.
    fn cut_page(&mut self, file: FileNode, block: BlockNumber, kept: u16, lsn: Lsn) {
        for tid in self.pages.places_after(file, block, kept) {
            self.remove(file, tid, lsn);
        }
    }

    /// Takes in a page as it was at `lsn`. Its items must have been checked.
    pub(super) fn image(
        &mut self,
        file: FileNode,
        block: BlockNumber,
        page: Page<'_>,
        lsn: Lsn,
        age: PageOrigin,
    ) {
        let mut last = 0;
        for (offset, item) in page.items().flatten() {
            last = offset;
            match item {
                Item::Tuple(tuple) => self.observe(file, Tid { block, offset }, tuple, lsn, age),
                _ => self.remove(file, Tid { block, offset }, lsn),
            }
        }
        self.cut_page(file, block, last, lsn);
    }

    fn observe(
        &mut self,
        file: FileNode,
        tid: Tid,
        seen: PageTuple<'_>,
        lsn: Lsn,
        age: PageOrigin,
    ) {
        let held = match self.pages.get(file, tid) {
            Some(Occupant::Skipped(xmin)) if xmin == seen.xmin => return,
            Some(Occupant::Held(id)) => Some(id),
            _ => None,
        };
        let tuple = Tuple::new(seen.infomask2, seen.infomask, seen.hoff, seen.body);
        let same = held.filter(|&id| {
            let version = self.get(id);
            // Only after the WAL ends can a place have been reused unseen.
            let may_be = || {
                age == PageOrigin::InRange
                    || version.deleted().map_or(Xid::INVALID, |stamp| stamp.xid) == seen.xmax
            };
            version.xmin == seen.xmin || (!version.xmin.is_valid() && may_be())
        });
        let id = same.unwrap_or_else(|| {
            self.remove(file, tid, lsn);
            self.add(file, tid, seen.xmin, Hint::None)
        });
        // Most of an image's tuples are known already.
        if let Ok(tuple) = tuple
            && self.pages.bytes(file, tid).is_none_or(|known| known.body != tuple.body)
        {
            self.fill(id, tuple, None);
        }
        let version = &mut self.versions[id.index()];
        if seen.xmin_hint() != Hint::None {
            version.xmin_hint = seen.xmin_hint();
        }
        version.xmin = seen.xmin;
        if seen.xmin_hint() == Hint::Frozen && version.inserted.record().is_some() {
            version.extras_mut().frozen.get_or_insert(lsn);
        }
        match seen.deleter() {
            Deleter::Xid(xid, hint) => {
                let extras = version.extras_mut();
                if extras.deleted.is_none_or(|stamp| stamp.xid != xid) {
                    extras.deleted = Some(Stamp::unlogged(xid));
                }
                extras.xmax_hint = hint;
            }
            Deleter::Multi(multi) if version.deleted().and_then(Stamp::record).is_none() => {
                self.multixacts.insert(id, multi);
            }
            _ => {}
        }
        if age == PageOrigin::Later && (same.is_none() || seen.deleter() != Deleter::None) {
            version.extras_mut().is_from_later = true;
        }
        if same.is_none() {
            self.drop_if_unneeded(id);
        }
    }

    /// Takes in a row of a catalog file. It has no bytes to apply a later update to.
    pub(super) fn snapshot_row(&mut self, seen: &SnapshotRow, age: PageOrigin) {
        let held = match self.pages.get(seen.file, seen.tid) {
            Some(Occupant::Skipped(xmin)) if xmin == seen.xmin => return,
            Some(Occupant::Held(id)) => Some(id),
            _ => None,
        };
        let same = held.filter(|&id| [seen.xmin, Xid::INVALID].contains(&self.get(id).xmin));
        let id = same.unwrap_or_else(|| self.add(seen.file, seen.tid, seen.xmin, Hint::Committed));
        self.used_databases.insert(seen.file.database);
        let version = self.get_mut(id);
        (version.xmin, version.xmin_hint) = (seen.xmin, Hint::Committed);
        match &mut version.content {
            Content::Known(row) => row.complete_from(&seen.row),
            content => *content = Content::Known(seen.row.clone()),
        }
        if let Some(xid) = seen.xmax.filter(|_| version.deleted().is_none()) {
            let extras = version.extras_mut();
            (extras.deleted, extras.xmax_hint) = (Some(Stamp::unlogged(xid)), Hint::Committed);
        }
        if age == PageOrigin::Later {
            version.extras_mut().is_from_later = true;
        }
    }

    /// WAL is lost from `lost` to `resume`, so whatever was known of the pages may be out of date.
    pub(super) fn lose_sight(&mut self, lost: Lsn, resume: Lsn) {
        for occupant in std::mem::take(&mut self.pages).into_items() {
            if let Occupant::Held(id) = occupant {
                self.get_mut(id).extras_mut().watched.end = lost;
            }
        }
        self.watched_from = Some(resume);
    }

    /// Lets go of a dropped database's pages, and of its rows too if it never had a table to decode.
    pub(super) fn drop_database(&mut self, database: Oid) {
        let occupants = self.pages.remove_database(database);
        if !self.used_databases.contains(&database) {
            for occupant in occupants {
                if let Occupant::Held(id) = occupant {
                    self.discard(id);
                }
            }
        }
    }

    /// Forgets a version that no snapshot of interest can see, unless a transaction refers to it.
    pub(super) fn discard(&mut self, id: VersionId) {
        let version = self.get_mut(id);
        if version.is_pinned || !version.file.number.is_valid() {
            return;
        }
        let (file, tid, xmin) = (std::mem::take(&mut version.file), version.tid, version.xmin);
        (version.content, version.inserted, version.extras) =
            (Content::Unneeded, Stamp::BEFORE_RANGE, None);
        if matches!(self.pages.get(file, tid), Some(Occupant::Held(held)) if held == id) {
            self.pages.replace(file, tid, Some(Occupant::Skipped(xmin)));
        }
        self.multixacts.remove(&id);
        self.unused.push(id);
    }

    fn drop_if_unneeded(&mut self, id: VersionId) -> Option<VersionId> {
        if matches!(self.get(id).content, Content::Unneeded) {
            self.discard(id);
            return None;
        }
        Some(id)
    }

    fn replace(&mut self, file: FileNode, tid: Tid, occupant: Option<Occupant>, lsn: Option<Lsn>) {
        if let Some(Occupant::Held(id)) = self.pages.replace(file, tid, occupant) {
            self.get_mut(id).extras_mut().pruned = lsn;
        }
    }

    fn add(&mut self, file: FileNode, tid: Tid, xmin: Xid, xmin_hint: Hint) -> VersionId {
        let kind = self.files.kind(file);
        let content = match kind.and_then(FileKind::rows) {
            None if kind.and_then(FileKind::system_catalog).is_some() => Content::Opaque,
            catalog => Content::Unknown(catalog),
        };
        let mut version = Version::new(content, file, tid, xmin, xmin_hint);
        if let Some(from) = self.watched_from {
            version.extras_mut().watched.start = from;
        }
        let id = self.unused.pop().unwrap_or(VersionId::at(self.versions.len()));
        match self.versions.get_mut(id.index()) {
            Some(unused) => *unused = version,
            None => self.versions.push(version),
        }
        self.pages.replace(file, tid, Some(Occupant::Held(id)));
        id
    }

    fn fill(&mut self, id: VersionId, tuple: Tuple<'_>, decoded: Option<DecodedTuple>) {
        let Version { file, tid, .. } = *self.get(id);
        if self.files.kind(file) == Some(FileKind::Unidentified) {
            self.files.learn(file, FileKind::recognise(file.database, tuple, self.layout));
        }
        let kind = self.files.kind(file);
        let Some(catalog) = kind.and_then(FileKind::rows) else { return };
        let decoded = decoded.or_else(|| decode(catalog, tuple, self.layout).ok());
        let Some(mut row) = decoded else { return };
        let version = &mut self.versions[id.index()];
        match &mut row {
            Some(Row::Class(class)) => {
                self.files.learn_from(file.database, class);
                self.used_databases.extend((!class.oid.is_builtin()).then_some(file.database));
            }
            Some(Row::Chunk(chunk)) if !kind.is_some_and(FileKind::holds_row_filters) => {
                chunk.bytes = None
            }
            Some(row) => version.row().into_iter().for_each(|known| row.complete_from(known)),
            None => {}
        }
        version.content = row.map_or(Content::Unneeded, Content::Known);
        if tuple.has_toast_pointers() {
            version.extras_mut().toasted_values = toasted_values(catalog, tuple, self.layout);
        }
        // No chunk is ever updated.
        if catalog != Catalog::Chunk && version.row().is_some() {
            self.pages.keep_bytes(file, tid, tuple);
        }
    }
}
