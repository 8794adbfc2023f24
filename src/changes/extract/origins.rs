//! Where each file's pages start from, and so which WAL must be redone.

use std::ops::{ControlFlow, Range};

use rustc_hash::FxHashSet;

use super::error::Error;
use super::point::search_back;
use super::tables::MemberTable;
use crate::catalog::rows::{Class, Database};
use crate::catalog::{History, Moment};
use crate::heap::{BaseFiles, Consistency, FileKey};
use crate::pg::{BlockNumber, Fork, Lsn, Malformed, Oid};
use crate::rmgr::smgr::Smgr;
use crate::source::Wal;
use crate::wal::{Record, RmgrId, ScanOptions};
use crate::xact::{lookback, redo_before};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum FileOrigin {
    /// The base has the file, with so many pages.
    Base(BlockNumber),
    /// The WAL has the record that made it.
    Created,
    Missing,
}

pub(super) struct Origins {
    /// For each store.
    pub(super) of_stores: Vec<FileOrigin>,
    pub(super) redo: Range<Lsn>,
}

pub(super) struct OriginSearch<'a> {
    pub(super) wal: &'a Wal,
    pub(super) options: &'a ScanOptions,
    pub(super) history: &'a History,
    pub(super) base: Option<&'a BaseFiles<'a>>,
    pub(super) at: Lsn,
}

impl OriginSearch<'_> {
    pub(super) fn run(&self, stores: &[MemberTable]) -> Result<Origins, Error> {
        let &Self { wal, options, at, .. } = self;
        let lengths = stores.iter().map(|store| self.length_in_base(store));
        let lengths = lengths.collect::<Result<Vec<_>, _>>()?;
        let mut redo = self.base.map_or(at, |base| base.directory.replay_start().min(at))..at;
        if let Some(end) =
            self.base_end().filter(|&end| at < end && lengths.iter().any(Option::is_some))
        {
            // Every page that a transaction open at the point had changed must be redone whole.
            let open_since = lookback(wal, at, options)?.start;
            redo = redo.start.min(redo_before(wal, open_since, options)?)..end;
        }

        let absent = stores.iter().zip(&lengths).filter(|(_, length)| length.is_none());
        let mut unfound: FxHashSet<FileKey> = absent.map(|(store, _)| store.file.into()).collect();
        if !unfound.is_empty() {
            search_back(wal, at, options, creation, |(lsn, file)| {
                if unfound.remove(&file) {
                    redo.start = redo.start.min(lsn);
                }
                if unfound.is_empty() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })?;
        }
        let origin = |(store, length): (&MemberTable, Option<_>)| match length {
            Some(length) => FileOrigin::Base(length),
            None if unfound.contains(&store.file.into()) => FileOrigin::Missing,
            None => FileOrigin::Created,
        };
        Ok(Origins { of_stores: stores.iter().zip(lengths).map(origin).collect(), redo })
    }

    /// How far the WAL must be read to know all that has happened to the base's files. `None` if
    /// the WAL given does not go so far.
    fn base_end(&self) -> Option<Lsn> {
        let base = self.base?;
        let (end, least) = match base.consistency {
            Consistency::At(lsn) => (lsn, lsn),
            Consistency::AtEndOfWal => (Lsn::MAX, base.directory.replay_start()),
            Consistency::NotReached => return None,
        };
        self.history.end().reaches(least).then_some(end)
    }

    fn length_in_base(&self, store: &MemberTable) -> Result<Option<BlockNumber>, Error> {
        let Some((base, end)) = self.base.zip(self.base_end()) else { return Ok(None) };
        // A dropped file stays on disk for a while, with no pages.
        let moment = Moment::at(end.clamp(self.at, self.history.end().lsn.max(self.at)));
        let (database, oid) = (store.file.database, store.table.relation.oid);
        let class = self.history.view(database, moment).get::<Class>(oid);
        let is_kept = class.is_some_and(|class| class.file == store.file.number)
            && self.history.view(Oid::INVALID, moment).get::<Database>(database).is_some();
        let file = if is_kept { base.open(store.file)? } else { None };
        Ok(file.map(|file| BlockNumber(file.blocks())))
    }
}

fn creation(record: &Record<'_>) -> Result<Option<(Lsn, FileKey)>, Malformed> {
    Ok(match (record.rmgr() == RmgrId::SMGR).then(|| Smgr::parse(record)).transpose()? {
        Some(Smgr::Create { file, fork: Fork::MAIN }) => Some((record.lsn(), file.into())),
        _ => None,
    })
}
