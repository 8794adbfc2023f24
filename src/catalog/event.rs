//! The workers' part of the history: picking out the few records that concern catalogs.

use super::files::{self, CatalogFiles, FileKind};
use super::unfollowed::Unfollowed;
use crate::cluster::RelationMap;
use crate::pg::tuple::OwnedTuple;
use crate::pg::{BlockNumber, FileNode, Fork, Lsn, Malformed, Oid, Tid, Timestamp, Xid};
use crate::rmgr::heap::{Heap, NewRow};
use crate::rmgr::heap2::Heap2;
use crate::rmgr::relmap::RelmapUpdate;
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::{Completion, PlainCommit, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

/// What a record says of the version that it writes.
#[derive(Debug)]
pub(super) enum Logged {
    Whole(OwnedTuple),
    Delta { prefix_len: u16, suffix_len: u16, middle: OwnedTuple },
    InImage,
}

#[derive(Debug)]
pub(super) enum Action {
    /// An insert, an update or a delete.
    Write {
        file: FileNode,
        old: Option<Tid>,
        new: Option<(Tid, Logged)>,
    },
    Inplace {
        file: FileNode,
        tid: Tid,
        data: Box<[u8]>,
    },
    InitPage {
        file: FileNode,
        block: BlockNumber,
    },
    Prune {
        file: FileNode,
        block: BlockNumber,
        removed: Box<[u16]>,
        frozen: Box<[u16]>,
    },
    Image {
        file: FileNode,
        block: BlockNumber,
        page: Vec<u8>,
    },
    /// A NEW_CID record for a file that is not known as a catalog's.
    CatalogFile(FileNode),
    /// A row of this file was logged for decoding, which a system catalog's never is.
    UserTable(FileNode),
    RelationMap {
        database: Oid,
        map: RelationMap,
    },
    Subtransaction {
        top: Xid,
    },
    Truncate {
        database: Oid,
        relation: Oid,
    },
    Lock {
        database: Oid,
        relation: Oid,
    },
    Unfollowed {
        database: Oid,
        catalog: &'static Unfollowed,
        ends_a_row: bool,
    },
    Prepare(Box<Prepared>),
    End(Box<Ending>),
    Landmark {
        landmark: Landmark,
        running: Vec<Xid>,
    },
}

#[derive(Debug)]
pub(super) struct Event {
    pub(super) lsn: Lsn,
    pub(super) xid: Xid,
    pub(super) action: Action,
}

/// A commit record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Commit {
    pub(crate) lsn: Lsn,
    pub(crate) end: Lsn,
    /// The record before it: recovery that stops there leaves the transaction out.
    pub(crate) prev: Lsn,
    pub(crate) time: Timestamp,
}

impl Commit {
    #[inline]
    fn of(record: &Record<'_>, time: Timestamp) -> Self {
        Self { lsn: record.lsn(), end: record.end(), prev: record.prev(), time }
    }
}

#[derive(Debug)]
pub(super) struct Ending {
    /// `None` for an abort.
    pub(super) commit: Option<Commit>,
    pub(super) subxids: Vec<Xid>,
    pub(super) has_invalidations: bool,
    pub(super) invalidated: Vec<(Oid, Oid)>,
}

#[derive(Debug)]
pub(super) struct Events {
    pub(super) events: Vec<Event>,
    /// Commits with no invalidations and no subtransactions. They are nearly all, and almost never
    /// end a transaction that wrote to a catalog, so they are kept small and apart.
    pub(super) plain_commits: Vec<(Xid, Commit)>,
}

impl Events {
    fn push(&mut self, record: &Record<'_>, action: Action) {
        self.events.push(Event { lsn: record.lsn(), xid: record.xid(), action });
    }
}

pub(super) struct Extractor<'a> {
    pub(super) files: &'a CatalogFiles,
    pub(super) spares: Spares<(Xid, Commit)>,
}

impl Reducer for Extractor<'_> {
    type Batch = Events;

    fn begin(&self) -> Events {
        Events { events: Vec::new(), plain_commits: self.spares.take() }
    }

    #[inline(always)]
    fn visit(&self, events: &mut Events, record: &Record<'_>) -> Result<(), Malformed> {
        match record.blocks().next() {
            Some(first) if self.files.is_read(first.file()) => on_catalog_pages(events, record),
            Some(_) => Ok(()),
            None if record.rmgr() == RmgrId::XACT => match PlainCommit::of(record) {
                Some(plain) => {
                    events.plain_commits.push((record.xid(), Commit::of(record, plain.time)));
                    Ok(())
                }
                None => on_xact(events, record),
            },
            None => self.on_other(events, record),
        }
    }

    /// In a burst of DDL the ordered stage is the slower one, and batches would pile up before it.
    fn is_full(&self, events: &Events) -> bool {
        const MOST_EVENTS: usize = 512;
        events.events.len() >= MOST_EVENTS
    }
}

impl Extractor<'_> {
    #[inline(never)]
    fn on_other(&self, events: &mut Events, record: &Record<'_>) -> Result<(), Malformed> {
        let mut running = Vec::new();
        match record.rmgr() {
            RmgrId::HEAP => {
                if let Heap::Truncate(truncate) = Heap::parse(record)? {
                    for relation in truncate.relations.iter() {
                        let database = truncate.database;
                        events.push(record, Action::Truncate { database, relation });
                    }
                }
            }
            RmgrId::HEAP2 => {
                if let Heap2::NewCid(cid) = Heap2::parse(record)? {
                    match self.files.kind(files::key(cid.file)) {
                        None => events.push(record, Action::CatalogFile(cid.file)),
                        Some(FileKind::Unfollowed(catalog)) => {
                            let (database, ends_a_row) = (cid.file.database, cid.cmax.is_some());
                            events
                                .push(record, Action::Unfollowed { database, catalog, ends_a_row });
                        }
                        Some(_) => {}
                    }
                    if cid.top_xid != record.xid() {
                        events.push(record, Action::Subtransaction { top: cid.top_xid });
                    }
                }
            }
            RmgrId::RELMAP => {
                let RelmapUpdate { database, contents, .. } = RelmapUpdate::parse(record)?;
                let map = RelationMap::parse(contents, record.layout())?;
                events.push(record, Action::RelationMap { database, map });
            }
            RmgrId::STANDBY => match Standby::parse(record)? {
                // Checkpoints log the locks held once more, with no xid of their own.
                Standby::Lock(locks) if record.xid().is_valid() => {
                    for lock in locks.iter() {
                        let (database, relation) = (lock.database, lock.relation);
                        events.push(record, Action::Lock { database, relation });
                    }
                }
                Standby::RunningXacts(xacts) => {
                    running.extend(xacts.xids.iter().chain(xacts.subxids.iter()));
                }
                _ => {}
            },
            _ => {}
        }
        if let Some(landmark) = Landmark::of(record)? {
            events.push(record, Action::Landmark { landmark, running });
        }
        Ok(())
    }
}

#[inline(never)]
fn on_xact(events: &mut Events, record: &Record<'_>) -> Result<(), Malformed> {
    let mut end = |completion: &Completion<'_>, commit| {
        let ending = Ending {
            commit,
            subxids: completion.subxids.iter().collect(),
            has_invalidations: !completion.invalidations.is_empty(),
            invalidated: completion.invalidations.relations().collect(),
        };
        let action = Action::End(Box::new(ending));
        events.events.push(Event { lsn: record.lsn(), xid: completion.xid, action });
    };
    match Xact::parse(record)? {
        Xact::Commit(done) => {
            let commit = Commit::of(record, done.time);
            if done.invalidations.is_empty() && done.subxids.is_empty() && !done.was_prepared {
                events.plain_commits.push((done.xid, commit));
            } else {
                end(&done, Some(commit));
            }
        }
        Xact::Abort(done) => end(&done, None),
        Xact::Prepare(prepare) => {
            events.push(record, Action::Prepare(Box::new(Prepared::new(record.lsn(), &prepare))));
        }
        Xact::Assignment { .. } | Xact::Invalidations(_) => {}
    }
    Ok(())
}

/// An image shows its page after the record, so it follows the record's own events.
#[inline(never)]
fn on_catalog_pages(events: &mut Events, record: &Record<'_>) -> Result<(), Malformed> {
    let pages = || record.blocks().filter(|block| block.fork() == Fork::MAIN);
    for page in pages().filter(|page| page.will_init()) {
        events.push(record, Action::InitPage { file: page.file(), block: page.block() });
    }
    let mut push = |action| events.push(record, action);
    match record.rmgr() {
        RmgrId::HEAP => {
            let heap = Heap::parse(record)?;
            let user_table = decoded_file(&heap).map(Action::UserTable);
            user_table.into_iter().chain(heap_action(heap)).for_each(&mut push);
        }
        RmgrId::HEAP2 => heap2_actions(Heap2::parse(record)?, &mut push)?,
        _ => {}
    }
    for block in pages() {
        if let Some(image) = block.image() {
            let mut page = Vec::new();
            image.restore(&mut page)?;
            crate::pg::page::Page::parse(&page)?.items().try_for_each(|item| item.map(drop))?;
            push(Action::Image { file: block.file(), block: block.block(), page });
        }
    }
    Ok(())
}

fn decoded_file(heap: &Heap<'_>) -> Option<FileNode> {
    match heap {
        Heap::Insert(insert) if insert.flags.contains_new_tuple() => Some(insert.file),
        Heap::Update(update) if update.flags.contains_new_tuple() => Some(update.file),
        Heap::Delete(delete) if delete.old_row.is_some() => Some(delete.file),
        _ => None,
    }
}

fn heap_action(heap: Heap<'_>) -> Option<Action> {
    let whole = |tuple| Logged::Whole(OwnedTuple::new(tuple));
    Some(match heap {
        Heap::Insert(insert) => {
            let logged = insert.tuple.map_or(Logged::InImage, whole);
            Action::Write { file: insert.file, old: None, new: Some((insert.tid, logged)) }
        }
        Heap::Update(update) => {
            let logged = match update.new_row {
                NewRow::Whole(tuple) => whole(tuple),
                NewRow::InImage => Logged::InImage,
                NewRow::Delta(delta) => Logged::Delta {
                    prefix_len: delta.prefix_len,
                    suffix_len: delta.suffix_len,
                    middle: OwnedTuple::new(delta.middle),
                },
            };
            let (old, new) = (Some(update.old_tid), Some((update.new_tid, logged)));
            Action::Write { file: update.file, old, new }
        }
        Heap::Delete(delete) => {
            Action::Write { file: delete.file, old: Some(delete.tid), new: None }
        }
        Heap::Inplace(inplace) => {
            Action::Inplace { file: inplace.file, tid: inplace.tid, data: inplace.data?.into() }
        }
        Heap::Truncate(_) | Heap::Confirm(_) | Heap::Lock(_) => return None,
    })
}

fn heap2_actions(heap2: Heap2<'_>, push: &mut impl FnMut(Action)) -> Result<(), Malformed> {
    match heap2 {
        Heap2::MultiInsert(insert) => {
            if insert.flags.contains_new_tuple() {
                push(Action::UserTable(insert.file));
            }
            let mut write = |tid, logged| {
                push(Action::Write { file: insert.file, old: None, new: Some((tid, logged)) });
            };
            match insert.rows() {
                Some(rows) => {
                    for row in rows {
                        let (tid, tuple) = row?;
                        write(tid, Logged::Whole(OwnedTuple::new(tuple)));
                    }
                }
                None => insert.tids().for_each(|tid| write(tid, Logged::InImage)),
            }
        }
        Heap2::Prune(prune) => {
            if let Some(items) = prune.items {
                let roots = items.redirected.iter().map(|redirect| redirect.from);
                push(Action::Prune {
                    file: prune.file,
                    block: prune.block,
                    removed: roots.chain(items.dead.iter()).chain(items.unused.iter()).collect(),
                    frozen: items.frozen.iter().collect(),
                });
            }
        }
        _ => {}
    }
    Ok(())
}
