//! The workers' part of the history: picking out the few records that concern catalogs.

use super::store::DecodedTuple;
use crate::catalog::mvcc::Commit;
use crate::catalog::rows::{CatalogFiles, FileKind, decode};
use crate::cluster::RelationMap;
use crate::heap::{self, NewTuple, PageChange};
use crate::pg::{FileNode, Lsn, Malformed, Oid, Xid};
use crate::rmgr::dbase::Dbase;
use crate::rmgr::heap::Heap;
use crate::rmgr::heap2::Heap2;
use crate::rmgr::relmap::RelmapUpdate;
use crate::rmgr::standby::Standby;
use crate::rmgr::xact::{Completion, PlainCommit, Xact};
use crate::wal::{Record, Reducer, RmgrId, Spares};
use crate::xact::{Landmark, Prepared};

#[derive(Debug)]
pub(super) enum CatalogAction {
    /// With the row that it writes, if that can be decoded without an earlier record.
    Page(PageChange, Option<DecodedTuple>),
    /// A NEW_CID record for a file that is not known as a catalog's.
    CatalogFile(FileNode),
    /// A row of this file was logged for decoding, which a system catalog's never is.
    UserTable(FileNode),
    RelationMap {
        database: Oid,
        map: RelationMap,
    },
    /// CREATE DATABASE with the strategy WAL_LOG.
    DatabaseLogged(Oid),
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
    Prepare(Box<Prepared>),
    End(Box<XactEnd>),
    Landmark {
        landmark: Landmark,
        running: Vec<Xid>,
    },
}

#[derive(Debug)]
pub(super) struct CatalogEvent {
    pub(super) lsn: Lsn,
    pub(super) xid: Xid,
    pub(super) action: CatalogAction,
}

#[derive(Debug)]
pub(super) struct XactEnd {
    /// `None` for an abort.
    pub(super) commit: Option<Commit>,
    pub(super) subxids: Vec<Xid>,
    pub(super) has_invalidations: bool,
    pub(super) invalidated: Vec<(Oid, Oid)>,
}

#[derive(Debug)]
pub(super) struct CatalogEvents {
    pub(super) events: Vec<CatalogEvent>,
    /// Commits with no invalidations and no subtransactions. They are nearly all, and almost never
    /// end a transaction that wrote to a catalog, so they are kept small and apart.
    pub(super) plain_commits: Vec<(Xid, Commit)>,
}

impl CatalogEvents {
    fn push(&mut self, record: &Record<'_>, action: CatalogAction) {
        self.events.push(CatalogEvent { lsn: record.lsn(), xid: record.xid(), action });
    }
}

pub(super) struct Extractor<'a> {
    files: &'a CatalogFiles,
    spare_events: Spares<CatalogEvent>,
    spares: Spares<(Xid, Commit)>,
}

impl Reducer for Extractor<'_> {
    type Batch = CatalogEvents;

    fn begin(&self) -> CatalogEvents {
        CatalogEvents { events: self.spare_events.take(), plain_commits: self.spares.take() }
    }

    #[inline(always)]
    fn visit(&self, events: &mut CatalogEvents, record: &Record<'_>) -> Result<(), Malformed> {
        match record.blocks().next() {
            Some(first) if self.files.is_replayed(first.file()) => self.on_pages(events, record),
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
    fn is_full(&self, events: &CatalogEvents) -> bool {
        const MOST_EVENTS: usize = 512;
        events.events.len() >= MOST_EVENTS
    }
}

impl<'a> Extractor<'a> {
    pub(super) fn new(files: &'a CatalogFiles) -> Self {
        Self { files, spare_events: Spares::default(), spares: Spares::default() }
    }

    pub(super) fn recycle(&self, CatalogEvents { events, plain_commits }: CatalogEvents) {
        self.spare_events.give_back(events);
        self.spares.give_back(plain_commits);
    }

    #[inline(never)]
    fn on_pages(&self, events: &mut CatalogEvents, record: &Record<'_>) -> Result<(), Malformed> {
        if let Some(file) = logically_logged_file(record)? {
            events.push(record, CatalogAction::UserTable(file));
        }
        heap::for_each_change(record, |change| {
            let mut decoded = None;
            if let PageChange::Write { file, new: Some((_, NewTuple::Whole(tuple))), .. } = &change
                && let Some(catalog) = self.files.kind(*file).and_then(FileKind::rows)
            {
                decoded = decode(catalog, tuple.borrow(), record.layout()).ok();
            }
            events.push(record, CatalogAction::Page(change, decoded));
        })
    }

    #[inline(never)]
    fn on_other(&self, events: &mut CatalogEvents, record: &Record<'_>) -> Result<(), Malformed> {
        let mut running = Vec::new();
        match record.rmgr() {
            RmgrId::HEAP => {
                if let Heap::Truncate(truncate) = Heap::parse(record)?
                    && self.files.follows(truncate.database)
                {
                    for relation in truncate.relations.iter() {
                        let database = truncate.database;
                        events.push(record, CatalogAction::Truncate { database, relation });
                    }
                }
            }
            RmgrId::HEAP2 => {
                if let Heap2::NewCid(cid) = Heap2::parse(record)? {
                    if self.files.kind(cid.file).is_none() && self.files.follows(cid.file.database)
                    {
                        events.push(record, CatalogAction::CatalogFile(cid.file));
                    }
                    if cid.top_xid != record.xid() {
                        events.push(record, CatalogAction::Subtransaction { top: cid.top_xid });
                    }
                }
            }
            RmgrId::DBASE => {
                if let Dbase::Create { database, .. } = Dbase::parse(record)? {
                    events.push(record, CatalogAction::DatabaseLogged(database));
                }
            }
            RmgrId::RELMAP => {
                let RelmapUpdate { database, contents, .. } = RelmapUpdate::parse(record)?;
                let map = RelationMap::parse(contents, record.layout())?;
                events.push(record, CatalogAction::RelationMap { database, map });
            }
            RmgrId::STANDBY => match Standby::parse(record)? {
                // Checkpoints log the locks held once more, with no xid of their own.
                Standby::Lock(locks) if record.xid().is_valid() => {
                    for lock in locks.iter() {
                        let (database, relation) = (lock.database, lock.relation);
                        events.push(record, CatalogAction::Lock { database, relation });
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
            events.push(record, CatalogAction::Landmark { landmark, running });
        }
        Ok(())
    }
}

#[inline(never)]
fn on_xact(events: &mut CatalogEvents, record: &Record<'_>) -> Result<(), Malformed> {
    let mut end = |completion: &Completion<'_>, commit| {
        let ending = XactEnd {
            commit,
            subxids: completion.subxids.iter().collect(),
            has_invalidations: !completion.invalidations.is_empty(),
            invalidated: completion.invalidations.relations().collect(),
        };
        let action = CatalogAction::End(Box::new(ending));
        events.events.push(CatalogEvent { lsn: record.lsn(), xid: completion.xid, action });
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
            events.push(
                record,
                CatalogAction::Prepare(Box::new(Prepared::new(record.lsn(), &prepare))),
            );
        }
        Xact::Assignment { .. } | Xact::Invalidations(_) => {}
    }
    Ok(())
}

/// The file whose row the record logs for decoding, if it does.
fn logically_logged_file(record: &Record<'_>) -> Result<Option<FileNode>, Malformed> {
    Ok(match record.rmgr() {
        RmgrId::HEAP => match Heap::parse(record)? {
            Heap::Insert(insert) if insert.flags.contains_new_tuple() => Some(insert.file),
            Heap::Update(update) if update.flags.contains_new_tuple() => Some(update.file),
            Heap::Delete(delete) if delete.old_row.is_some() => Some(delete.file),
            _ => None,
        },
        RmgrId::HEAP2 => match Heap2::parse(record)? {
            Heap2::MultiInsert(insert) if insert.flags.contains_new_tuple() => Some(insert.file),
            _ => None,
        },
        _ => None,
    })
}
