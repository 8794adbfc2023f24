//! A data directory or base backup, as the source of the pages that the WAL does not show.

use std::ops::ControlFlow;

use super::error::Error;
use crate::cluster::{DataDirectory, DatabaseFolder, DbState, PageIntegrity, RelationFile};
use crate::pg::page::Page;
use crate::pg::{BlockNumber, FileNode, Lsn, PAGE_SIZE};
use crate::rmgr::xlog::Xlog;
use crate::source::Wal;
use crate::wal::{self, Pick, Record, RmgrId, ScanOptions, Step};
use crate::xact;

/// A directory whose files were copied or read while this very WAL was being written.
pub(crate) struct BaseFiles<'a> {
    pub(crate) directory: &'a DataDirectory,
    pub(crate) consistency: Consistency,
    folders: Vec<DatabaseFolder>,
}

/// From where on the files have nothing that the WAL before has not.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Consistency {
    /// The end of a backup, or where a server was stopped.
    At(Lsn),
    /// A backup whose end is not in the WAL given.
    NotReached,
    /// A server that runs, or crashed. Only its own `pg_wal` is sure to go far enough.
    AtEndOfWal,
}

impl<'a> BaseFiles<'a> {
    /// `None` if the directory is older than the WAL, or its history is another.
    pub(crate) fn join(
        directory: &'a DataDirectory,
        wal: &Wal,
        options: &ScanOptions,
    ) -> Result<Option<Self>, Error> {
        let control = directory.control();
        if control.system_id != wal.identity().system_id
            || control.timeline != wal.timeline_at(control.checkpoint)
            || directory.replay_start() < wal::extent(wal).start
            || xact::contradicts(wal, control)?
        {
            return Ok(None);
        }
        let consistency = consistency(directory, wal, options)?;
        // After a promotion, the checkpoint stays on the old timeline for a while.
        let is_followed = |lsn: &Lsn| wal.timeline_at(*lsn) == control.min_recovery_timeline;
        let later =
            control.min_recovery_point.filter(is_followed).map(|_| control.min_recovery_timeline);
        let timeline = later.unwrap_or_default().max(control.timeline);
        let is_on_this_history = match wal.forks().iter().find(|it| it.parent == timeline) {
            Some(fork) => matches!(consistency, Consistency::At(lsn) if lsn <= fork.lsn),
            None => true,
        };
        let folders = directory.databases()?;
        Ok(is_on_this_history.then_some(Self { directory, consistency, folders }))
    }

    /// Whether the files have nothing that was written from `lsn` on.
    pub(crate) fn is_from_before(&self, lsn: Lsn) -> bool {
        matches!(self.consistency, Consistency::At(consistent) if consistent <= lsn)
    }

    /// Looks in the database's own tablespace too, which it may have had since or before.
    pub(crate) fn open(&self, file: FileNode) -> Result<Option<RelationFile>, Error> {
        let homes = self.folders.iter().filter(|folder| folder.database == file.database);
        let named = file.tablespace.is_valid().then_some(file);
        let mut places = named.into_iter().chain(homes.map(|home| home.file(file.number)));
        Ok(places.find_map(|file| self.directory.open_relation(file).transpose()).transpose()?)
    }

    pub(crate) fn reader(&self) -> BaseReader<'_> {
        BaseReader { base: self, open: None, bytes: Box::new([0; PAGE_SIZE]) }
    }
}

fn consistency(
    directory: &DataDirectory,
    wal: &Wal,
    options: &ScanOptions,
) -> Result<Consistency, wal::Error> {
    let (control, start) = (directory.control(), directory.replay_start());
    let is_in_recovery =
        matches!(control.state, DbState::InArchiveRecovery | DbState::ShutDownInRecovery);
    if directory.is_running() {
        return Ok(Consistency::AtEndOfWal);
    } else if directory.is_cleanly_stopped() {
        return Ok(Consistency::At(start));
    } else if let Some(lsn) = control.min_recovery_point.filter(|_| is_in_recovery) {
        return Ok(Consistency::At(lsn.max(start)));
    } else if !directory.is_base_backup() {
        return Ok(Consistency::AtEndOfWal);
    }
    let backup_end = Pick(|record: &Record<'_>| {
        let is_end = record.rmgr() == RmgrId::XLOG
            && matches!(Xlog::parse(record)?, Xlog::BackupEnd { start: its } if its == start);
        Ok(is_end.then(|| record.end()))
    });
    let mut end = None;
    wal::scan(wal, start..Lsn::MAX, options, &backup_end, |step| {
        if let Step::Batch(ends) = step {
            end = ends.first().copied();
        }
        if end.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    })?;
    Ok(end.map_or(Consistency::NotReached, Consistency::At))
}

/// One thread's way to the pages. It keeps only the last file open, as there may be thousands.
pub(crate) struct BaseReader<'a> {
    pub(crate) base: &'a BaseFiles<'a>,
    open: Option<(FileNode, Option<RelationFile>)>,
    bytes: Box<[u8; PAGE_SIZE]>,
}

#[derive(Clone, Copy)]
pub(crate) struct BasePage<'a> {
    pub(crate) page: Page<'a>,
    /// If it is torn, the WAL has an image of it from [`DataDirectory::replay_start`] on.
    pub(crate) may_be_torn: bool,
}

impl BaseReader<'_> {
    /// `None` if the page is not there, or is known to be torn.
    pub(crate) fn read(
        &mut self,
        file: FileNode,
        block: BlockNumber,
    ) -> Result<Option<BasePage<'_>>, Error> {
        if self.open.as_ref().is_none_or(|(open, _)| *open != file) {
            self.open = Some((file, self.base.open(file)?));
        }
        let Some((_, Some(relation))) = &self.open else { return Ok(None) };
        let may_be_torn = match relation.read_block(block, &mut self.bytes)? {
            Some(PageIntegrity::Whole) => false,
            Some(PageIntegrity::MayBeTorn) if !self.base.directory.control().has_checksums => true,
            Some(PageIntegrity::MayBeTorn) | None => return Ok(None),
        };
        Ok(Page::parse(&self.bytes[..]).ok().map(|page| BasePage { page, may_be_torn }))
    }
}
