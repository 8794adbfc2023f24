//! Replays what happens to catalog pages, to learn which row version each record is about.
//!
//! A catalog update logs only the bytes that changed and a delete only a place, so the old version
//! must come from an earlier record or image of that page. Where there is none, a version with
//! unknown content holds the place until a later image shows it.

use rustc_hash::FxHashMap;

use super::decode::{decode, is_builtin_code, recognise};
use super::event::Logged;
use super::files::{self, CatalogFiles, FileKey, FileKind};
use super::row::Row;
use super::snapshot::SnapshotRow;
use super::tuples::Tuples;
use super::version::{Content, Stamp, Version, VersionId};
use crate::pg::page::{Deleter, Hint, Item, Page, PageTuple};
use crate::pg::tuple::Tuple;
use crate::pg::{BlockNumber, FileNode, Layout, Lsn, Tid, Xid};
use crate::rmgr::heap::Delta;

#[derive(Debug, Default)]
enum Slot {
    /// Empty, or never seen.
    #[default]
    Vacant,
    /// Holds a version that nothing needs, written by this transaction.
    Skipped(Xid),
    Held(VersionId),
}

/// Where a page came from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Age {
    InRange,
    /// A file that was written after the WAL ends.
    Later,
}

pub(super) struct Store {
    layout: &'static Layout,
    pub(super) files: CatalogFiles,
    pub(super) versions: Vec<Version>,
    unused: Vec<VersionId>,
    pages: FxHashMap<(FileKey, BlockNumber), Vec<Slot>>,
    /// The bytes of the held versions, as far as they are known.
    tuples: Tuples,
    /// Versions that were found with a multixact as their `xmax`.
    pub(super) multixacts: FxHashMap<VersionId, u32>,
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
            pages: FxHashMap::default(),
            tuples: Tuples::default(),
            multixacts: FxHashMap::default(),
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

    /// Ends the version at `tid`, and returns it unless nothing needs it.
    pub(super) fn end(&mut self, file: FileNode, tid: Tid, stamp: Stamp) -> Option<VersionId> {
        let id = match *self.slot(file, tid) {
            Slot::Skipped(_) => return None,
            Slot::Held(id) => id,
            // Only a version that was committed, or is the writer's own, can be ended.
            Slot::Vacant => self.add(file, tid, Xid::INVALID, Hint::Committed),
        };
        self.multixacts.remove(&id);
        self.get_mut(id).life_mut().ended = stamp;
        Some(id)
    }

    /// Adds the version that a record writes, in place of the one at `old` if it is an update.
    pub(super) fn write(
        &mut self,
        file: FileNode,
        old: Option<Tid>,
        (tid, logged): &(Tid, Logged),
        stamp: Stamp,
    ) -> Option<VersionId> {
        let mut buffer = Vec::new();
        let tuple = match (logged, old.map(|old| &*self.slot(file, old))) {
            (_, Some(Slot::Skipped(_))) => {
                self.replace(file, *tid, Slot::Skipped(stamp.xid), stamp.record());
                return None;
            }
            (Logged::Whole(tuple), _) => Some(tuple.borrow()),
            (&Logged::Delta { prefix_len, suffix_len, ref middle }, Some(Slot::Held(_))) => {
                let delta = Delta { prefix_len, suffix_len, middle: middle.borrow() };
                let old = old.and_then(|old| self.tuples.get(file, old));
                old.and_then(|old| delta.apply(old.data(), &mut buffer).ok())
            }
            _ => None,
        };
        self.replace(file, *tid, Slot::Vacant, stamp.record());
        let id = self.add(file, *tid, stamp.xid, Hint::None);
        self.get_mut(id).born = stamp;
        if let Some(tuple) = tuple {
            self.fill(id, tuple);
        }
        self.drop_if_unneeded(id)
    }

    pub(super) fn overwrite(&mut self, file: FileNode, tid: Tid, data: &[u8]) {
        if let Slot::Held(id) = *self.slot(file, tid)
            && let Some(old) = self.tuples.get(file, tid)
        {
            let body = &[&old.body[..old.body.len() - old.data().len()], data].concat();
            let tuple = Tuple { body, ..old };
            self.fill(id, tuple);
        }
    }

    pub(super) fn remove(&mut self, file: FileNode, tid: Tid, lsn: Lsn) {
        self.replace(file, tid, Slot::Vacant, Some(lsn));
    }

    pub(super) fn freeze(&mut self, file: FileNode, tid: Tid, lsn: Lsn) {
        if let Slot::Held(id) = *self.slot(file, tid) {
            self.get_mut(id).life_mut().frozen.get_or_insert(lsn);
        }
    }

    /// Removes the versions past the first `kept` line pointers of a page.
    pub(super) fn cut_page(&mut self, file: FileNode, block: BlockNumber, kept: u16, lsn: Lsn) {
        let known = self.pages.get(&(files::key(file), block)).map_or(0, Vec::len) as u16;
        for offset in (kept..known).map(|index| index.saturating_add(1)) {
            self.remove(file, Tid { block, offset }, lsn);
        }
    }

    /// Takes in a page as it was at `lsn`. Its items must have been checked.
    pub(super) fn image(
        &mut self,
        file: FileNode,
        block: BlockNumber,
        page: Page<'_>,
        lsn: Lsn,
        age: Age,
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

    fn observe(&mut self, file: FileNode, tid: Tid, seen: PageTuple<'_>, lsn: Lsn, age: Age) {
        let held = match *self.slot(file, tid) {
            Slot::Skipped(xmin) if xmin == seen.xmin => return,
            Slot::Held(id) => Some(id),
            _ => None,
        };
        let tuple = Tuple::new(seen.infomask2, seen.infomask, seen.hoff, seen.body);
        if let (None, Ok(tuple), Some(FileKind::Followed(catalog))) =
            (held, tuple, self.files.kind(files::key(file)))
            && is_builtin_code(catalog, tuple)
        {
            *self.slot(file, tid) = Slot::Skipped(seen.xmin);
            return;
        }
        let same = held.filter(|&id| {
            let version = self.get(id);
            // Only after the WAL ends can a place have been reused unseen.
            let may_be = || age == Age::InRange || version.life().ended.xid == seen.xmax;
            version.xmin == seen.xmin || (!version.xmin.is_valid() && may_be())
        });
        let id = same.unwrap_or_else(|| {
            self.remove(file, tid, lsn);
            self.add(file, tid, seen.xmin, Hint::None)
        });
        if let Ok(tuple) = tuple {
            self.fill(id, tuple);
        }
        let version = &mut self.versions[id.index()];
        if seen.xmin_hint() != Hint::None {
            version.xmin_hint = seen.xmin_hint();
        }
        version.xmin = seen.xmin;
        if seen.xmin_hint() == Hint::Frozen && version.born.record().is_some() {
            version.life_mut().frozen.get_or_insert(lsn);
        }
        match seen.deleter() {
            Deleter::Xid(xid, hint) => {
                let life = version.life_mut();
                if life.ended.xid != xid {
                    life.ended = Stamp::unlogged(xid);
                }
                life.ended_hint = hint;
            }
            Deleter::Multi(multi) if version.life().ended.record().is_none() => {
                self.multixacts.insert(id, multi);
            }
            _ => {}
        }
        if age == Age::Later && (same.is_none() || seen.deleter() != Deleter::None) {
            version.life_mut().is_from_later = true;
        }
        if same.is_none() {
            self.drop_if_unneeded(id);
        }
    }

    /// Takes in a row of a catalog file. It has no bytes to apply a later update to.
    pub(super) fn snapshot_row(&mut self, seen: &SnapshotRow, age: Age) {
        let held = match *self.slot(seen.file, seen.tid) {
            Slot::Skipped(xmin) if xmin == seen.xmin => return,
            Slot::Held(id) => Some(id),
            _ => None,
        };
        let same = held.filter(|&id| [seen.xmin, Xid::INVALID].contains(&self.get(id).xmin));
        let id = same.unwrap_or_else(|| self.add(seen.file, seen.tid, seen.xmin, Hint::Committed));
        let version = self.get_mut(id);
        (version.xmin, version.xmin_hint) = (seen.xmin, Hint::Committed);
        if version.is_unknown() {
            version.content = Content::Known(seen.row.clone());
        }
        if let Some(xid) = seen.xmax.filter(|_| !version.life().ended.xid.is_valid()) {
            let life = version.life_mut();
            (life.ended.xid, life.ended_hint) = (xid, Hint::Committed);
        }
        if age == Age::Later {
            version.life_mut().is_from_later = true;
        }
    }

    /// WAL is lost from `lost` to `resume`, so whatever was known of the pages may be out of date.
    pub(super) fn lose_sight(&mut self, lost: Lsn, resume: Lsn) {
        self.tuples = Tuples::default();
        for slot in std::mem::take(&mut self.pages).into_values().flatten() {
            if let Slot::Held(id) = slot {
                self.get_mut(id).life_mut().watched.end = lost;
            }
        }
        self.watched_from = Some(resume);
    }

    /// Forgets a version that no snapshot of interest can see, unless a transaction refers to it.
    pub(super) fn discard(&mut self, id: VersionId) {
        let version = self.get_mut(id);
        if version.is_pinned || !version.file.number.is_valid() {
            return;
        }
        let (file, tid, xmin) = (std::mem::take(&mut version.file), version.tid, version.xmin);
        (version.content, version.born, version.life) = (Content::Unneeded, Stamp::ANCIENT, None);
        let slot = self.slot(file, tid);
        if matches!(*slot, Slot::Held(held) if held == id) {
            *slot = Slot::Skipped(xmin);
            self.tuples.remove(file, tid);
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

    fn slot(&mut self, file: FileNode, tid: Tid) -> &mut Slot {
        // No page has more line pointers, so larger offsets, which only damage has, share a slot.
        const MAX_OFFSET: u16 = 2048;
        let slots = self.pages.entry((files::key(file), tid.block)).or_default();
        let index = usize::from(tid.offset.clamp(1, MAX_OFFSET) - 1);
        if slots.len() <= index {
            slots.resize_with(index + 1, Slot::default);
        }
        &mut slots[index]
    }

    fn replace(&mut self, file: FileNode, tid: Tid, slot: Slot, lsn: Option<Lsn>) {
        if let Slot::Held(id) = std::mem::replace(self.slot(file, tid), slot) {
            self.get_mut(id).life_mut().removed = lsn;
            self.tuples.remove(file, tid);
        }
    }

    fn add(&mut self, file: FileNode, tid: Tid, xmin: Xid, xmin_hint: Hint) -> VersionId {
        let content = Content::Unknown(match self.files.kind(files::key(file)) {
            Some(FileKind::Followed(catalog)) => Some(catalog),
            _ => None,
        });
        let mut version = Version::new(content, file, tid, xmin, xmin_hint);
        if let Some(from) = self.watched_from {
            version.life_mut().watched.start = from;
        }
        let id = self.unused.pop().unwrap_or(VersionId::at(self.versions.len()));
        match self.versions.get_mut(id.index()) {
            Some(unused) => *unused = version,
            None => self.versions.push(version),
        }
        if let Slot::Held(_) = std::mem::replace(self.slot(file, tid), Slot::Held(id)) {
            self.tuples.remove(file, tid);
        }
        id
    }

    fn fill(&mut self, id: VersionId, tuple: Tuple<'_>) {
        let Version { file, tid, .. } = *self.get(id);
        if self.files.kind(files::key(file)) == Some(FileKind::Unidentified) {
            self.files.learn(files::key(file), recognise(file.database, tuple, self.layout));
        }
        let Some(FileKind::Followed(catalog)) = self.files.kind(files::key(file)) else { return };
        let Ok(row) = decode(catalog, tuple, self.layout) else { return };
        if let Some(Row::Class(class)) = &row {
            self.files.learn_from(file.database, class);
        }
        let version = self.get_mut(id);
        version.content = row.map_or(Content::Unneeded, Content::Known);
        version.has_toast_pointers = tuple.has_toast_pointers();
        self.tuples.insert(file, tid, tuple);
    }
}
