//! What a record does to each page, apart from what it does to the others.

use super::wanted::{PageId, WantedPages};
use crate::heap::change::{NewTuple, PageChange, for_each_change};
use crate::pg::{BlockNumber, FileNode, Fork, Lsn, Malformed, Tid, Xid};
use crate::rmgr::dbase::Dbase;
use crate::rmgr::smgr::Smgr;
use crate::wal::{Record, RmgrId};

pub(crate) struct RedoStep {
    pub(crate) lsn: Lsn,
    pub(crate) xid: Xid,
    pub(crate) page: PageId,
    pub(super) action: PageAction,
}

pub(super) enum PageAction {
    Init,
    /// The page as it was after the record.
    Image(Vec<u8>),
    /// A delete, or the first half of an update.
    Delete(u16),
    /// An insert, or the second half of an update whose old version is at `old`.
    Add {
        offset: u16,
        old: u16,
        tuple: NewTuple,
    },
    Prune(Box<[u16]>),
    /// This page and all after it are gone. Every shard is told.
    Truncate,
    /// The file is now a copy of another database's, which no record shows. Every shard is told.
    Copy,
}

/// The steps of some WAL, for each shard.
pub(super) struct RedoSteps {
    pub(super) by_shard: Vec<Vec<RedoStep>>,
    /// About how much memory they take.
    pub(super) size: usize,
    /// One record's deletes and inserts, which go after its images.
    writes: Vec<(PageId, PageAction)>,
}

impl RedoSteps {
    pub(super) fn new(shards: usize) -> Self {
        Self { by_shard: (0..shards).map(|_| Vec::new()).collect(), size: 0, writes: Vec::new() }
    }

    #[inline]
    pub(super) fn add(
        &mut self,
        record: &Record<'_>,
        wanted: &WantedPages,
    ) -> Result<(), Malformed> {
        match record.rmgr() {
            RmgrId::HEAP | RmgrId::HEAP2 | RmgrId::XLOG => return self.add_changes(record, wanted),
            RmgrId::SMGR => match Smgr::parse(record)? {
                Smgr::Create { file, fork: Fork::MAIN } if wanted.has_file(file) => {
                    self.tell_all(record, file, 0, || PageAction::Truncate);
                }
                Smgr::Truncate { file, blocks_kept, cuts_main_fork: true }
                    if wanted.has_file(file) =>
                {
                    self.tell_all(record, file, blocks_kept, || PageAction::Truncate);
                }
                _ => {}
            },
            RmgrId::DBASE => {
                if let Some((database, tablespace)) = Dbase::parse(record)?.new_copy() {
                    for key in wanted.files().filter(|key| key.database == database) {
                        let file = FileNode { tablespace, database, number: key.number };
                        self.tell_all(record, file, 0, || PageAction::Copy);
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }

    #[inline]
    fn add_changes(&mut self, record: &Record<'_>, wanted: &WantedPages) -> Result<(), Malformed> {
        let (lsn, xid) = (record.lsn(), record.xid());
        let blocks = record.blocks().filter(|block| block.fork() == Fork::MAIN);
        let mut pages = blocks.map(|block| PageId { file: block.file(), block: block.block() });
        let Some(first) = pages.find(|&page| wanted.has(page, lsn)) else { return Ok(()) };
        let mut writes = std::mem::take(&mut self.writes);
        let mut push = |page, action| {
            if page == first || wanted.has(page, lsn) {
                self.size += size_of::<RedoStep>();
                self.size += if let PageAction::Image(image) = &action { image.len() } else { 0 };
                let shard = page.shard(self.by_shard.len());
                self.by_shard[shard].push(RedoStep { lsn, xid, page, action });
            }
        };
        for_each_change(record, |change| match change {
            PageChange::InitPage { file, block } => push(PageId { file, block }, PageAction::Init),
            PageChange::Image { file, block, page } => {
                let id = PageId { file, block };
                writes.retain(|(page, action)| {
                    *page != id || matches!(action, PageAction::Delete(_))
                });
                push(id, PageAction::Image(page));
            }
            PageChange::Prune { file, block, removed, .. } if !removed.is_empty() => {
                push(PageId { file, block }, PageAction::Prune(removed));
            }
            PageChange::Write { file, old, new } => {
                let page = |tid: Tid| PageId { file, block: tid.block };
                writes.extend(old.map(|tid| (page(tid), PageAction::Delete(tid.offset))));
                let old = old.map_or(0, |tid| tid.offset);
                let add =
                    |(tid, tuple)| (page(tid), PageAction::Add { offset: tid.offset, old, tuple });
                writes.extend(new.map(add));
            }
            PageChange::Prune { .. } | PageChange::Inplace { .. } => {}
        })?;
        writes.drain(..).for_each(|(page, action)| push(page, action));
        self.writes = writes;
        Ok(())
    }

    /// Tells every shard of something that concerns the file from `block` on.
    fn tell_all(
        &mut self,
        record: &Record<'_>,
        file: FileNode,
        block: u32,
        action: fn() -> PageAction,
    ) {
        let (lsn, xid, page) =
            (record.lsn(), record.xid(), PageId { file, block: BlockNumber(block) });
        for steps in &mut self.by_shard {
            steps.push(RedoStep { lsn, xid, page, action: action() });
        }
    }
}
