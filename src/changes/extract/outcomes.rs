//! Which rows were visible at the point.
//!
//! A transaction that the scan sees at work had committed only if the scan sees that before the
//! point. Any other had ended before the scan began, so hint bits and the commit log can be believed,
//! even if they were written after the point.

use rustc_hash::{FxHashMap, FxHashSet};

use super::error::Error;
use crate::cluster::{CommitLog, DataDirectory, XactStatus};
use crate::heap::FileKey;
use crate::heap::redo::WantedPages;
use crate::pg::bit_set::BitSet;
use crate::pg::page::{Deleter, Hint, PageTuple};
use crate::pg::{Fork, Lsn, Malformed, Oid, Xid};
use crate::rmgr::dbase::Dbase;
use crate::rmgr::multixact::UpdatingMultiXact;
use crate::rmgr::smgr::Smgr;
use crate::rmgr::xact::Xact;
use crate::wal::{Record, Reducer, RmgrId};
use crate::xact::Landmark;

pub(super) enum OutcomeEvent {
    Writes(Xid),
    Commits {
        xid: Xid,
        lsn: Lsn,
        level: CommitLevel,
    },
    MultiXact(UpdatingMultiXact),
    Creates(Xid, FileKey),
    Drops(FileKey),
    CopiesDatabase(Oid, Lsn),
    Landmark(Landmark),
    /// A record that is not written at `wal_level = minimal`.
    AboveMinimal,
}

/// What a commit tells of `wal_level`, if its transaction made a file.
#[derive(Clone, Copy)]
pub(super) enum CommitLevel {
    /// Only there does a plain commit of DDL lack its invalidations.
    Minimal,
    Higher,
    Unknown,
}

pub(super) struct Observer<'a>(pub(super) &'a WantedPages);

impl Reducer for Observer<'_> {
    type Batch = Vec<OutcomeEvent>;

    fn begin(&self) -> Vec<OutcomeEvent> {
        Vec::new()
    }

    #[inline]
    fn visit(&self, events: &mut Vec<OutcomeEvent>, record: &Record<'_>) -> Result<(), Malformed> {
        let (xid, lsn) = (record.xid(), record.lsn());
        match record.rmgr() {
            RmgrId::HEAP | RmgrId::HEAP2 => {
                if !matches!(events.last(), Some(&OutcomeEvent::Writes(last)) if last == xid) {
                    events.push(OutcomeEvent::Writes(xid));
                }
            }
            RmgrId::XACT => {
                let Xact::Commit(commit) = Xact::parse(record)? else { return Ok(()) };
                let level = match commit.database {
                    _ if commit.was_prepared => CommitLevel::Unknown,
                    Some(_) => CommitLevel::Higher,
                    None => CommitLevel::Minimal,
                };
                let xids = commit.subxids.iter().chain([commit.xid]);
                events.extend(xids.map(|xid| OutcomeEvent::Commits { xid, lsn, level }));
                let dropped = commit.dropped_files.iter().filter(|&file| self.0.has_file(file));
                events.extend(dropped.map(|file| OutcomeEvent::Drops(file.into())));
            }
            RmgrId::MULTIXACT => {
                events.extend(UpdatingMultiXact::of(record)?.map(OutcomeEvent::MultiXact))
            }
            RmgrId::DBASE => {
                let copy = Dbase::parse(record)?.new_copy();
                events
                    .extend(copy.map(|(database, _)| OutcomeEvent::CopiesDatabase(database, lsn)));
            }
            RmgrId::SMGR => {
                if let Smgr::Create { file, fork: Fork::MAIN } = Smgr::parse(record)?
                    && self.0.has_file(file)
                {
                    events.push(OutcomeEvent::Creates(xid, file.into()));
                }
            }
            rmgr => {
                events.extend((rmgr == RmgrId::STANDBY).then_some(OutcomeEvent::AboveMinimal));
                events.extend(Landmark::of(record)?.map(OutcomeEvent::Landmark));
            }
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct XactOutcomes {
    start: Lsn,
    at: Lsn,
    seen: BitSet,
    committed: BitSet,
    updaters: FxHashMap<u32, Xid>,
    /// Ids from this one on did all their work within the scan.
    first_whole: Option<Xid>,
    /// By transaction, the files that it has made, and whether it was at work above `minimal`.
    creators: FxHashMap<Xid, (Vec<FileKey>, bool)>,
    /// Whether a transaction that was open at the point may have begun before the scan.
    pub(super) lacks_a_start: bool,
    /// The files whose first rows were not logged.
    pub(super) made_at_minimal: FxHashSet<FileKey>,
    pub(super) dropped: FxHashSet<FileKey>,
    /// Where each database was last made as a copy of files.
    pub(super) copied: FxHashMap<Oid, Lsn>,
}

impl XactOutcomes {
    /// For a scan that begins at `start`, and the point `at`.
    pub(super) fn new(start: Lsn, at: Lsn) -> Self {
        Self { start, at, ..Self::default() }
    }

    pub(super) fn take(&mut self, event: OutcomeEvent) {
        match event {
            OutcomeEvent::Writes(xid) => self.seen.insert(xid.0),
            OutcomeEvent::Commits { xid, lsn, level } => {
                self.seen.insert(xid.0);
                if lsn < self.at {
                    self.committed.insert(xid.0);
                } else {
                    self.note_open(xid);
                }
                if let Some((files, is_above)) = self.creators.remove(&xid)
                    && matches!(
                        (level, is_above),
                        (CommitLevel::Minimal, _) | (CommitLevel::Unknown, false)
                    )
                {
                    self.made_at_minimal.extend(files);
                }
            }
            OutcomeEvent::MultiXact(multi) => _ = self.updaters.insert(multi.id, multi.updater),
            OutcomeEvent::Creates(xid, file) => self.creators.entry(xid).or_default().0.push(file),
            OutcomeEvent::CopiesDatabase(database, lsn) => _ = self.copied.insert(database, lsn),
            OutcomeEvent::Drops(file) => _ = self.dropped.insert(file),
            OutcomeEvent::AboveMinimal => {
                self.creators.remove(&Xid::INVALID);
                self.creators.values_mut().for_each(|(_, is_above)| *is_above = true);
            }
            OutcomeEvent::Landmark(Landmark::Running(running)) => {
                self.first_whole.get_or_insert(running.next);
                if self.at <= running.lsn {
                    self.note_open(running.oldest);
                }
            }
            OutcomeEvent::Landmark(Landmark::Checkpoint { redo, next, .. })
                if self.start <= redo =>
            {
                self.first_whole.get_or_insert(next);
            }
            OutcomeEvent::Landmark(Landmark::Parameters { .. }) => self.end_run(),
            OutcomeEvent::Landmark(_) => {}
        }
    }

    /// The server restarts, or the scan ends. A file may be made before its transaction has an id,
    /// but then its lock follows, unless the level is `minimal`.
    pub(super) fn end_run(&mut self) {
        if let Some((files, _)) = self.creators.remove(&Xid::INVALID) {
            self.made_at_minimal.extend(files);
        }
    }

    fn note_open(&mut self, xid: Xid) {
        self.lacks_a_start |= self.first_whole.is_none_or(|first| xid.precedes(first));
    }

    /// `directory` must show every commit from before the scan.
    pub(super) fn snapshot<'a>(&'a self, directory: Option<&'a DataDirectory>) -> OutcomeView<'a> {
        let commit_log = directory.map(DataDirectory::commit_log);
        OutcomeView { outcomes: self, directory, commit_log, last_multi: None }
    }
}

/// One thread's view of the outcomes.
pub(super) struct OutcomeView<'a> {
    outcomes: &'a XactOutcomes,
    directory: Option<&'a DataDirectory>,
    commit_log: Option<CommitLog<'a>>,
    /// The last multixact that was looked up in the directory, and its updater.
    last_multi: Option<(u32, Option<Xid>)>,
}

impl OutcomeView<'_> {
    /// `None` if nothing tells how a transaction that wrote the tuple ended.
    #[inline]
    pub(super) fn sees(&mut self, tuple: &PageTuple<'_>) -> Result<Option<bool>, Error> {
        let is_inserted = self.had_committed(tuple.xmin, tuple.xmin_hint())?;
        let is_deleted = match tuple.deleter() {
            _ if is_inserted == Some(false) => return Ok(Some(false)),
            Deleter::None => Some(false),
            Deleter::Xid(xid, hint) => self.had_committed(xid, hint)?,
            Deleter::Multi(multi) => match self.updater(multi) {
                Some(Some(xid)) => self.had_committed(xid, Hint::None)?,
                Some(None) => Some(false),
                None => None,
            },
        };
        Ok(if is_deleted == Some(true) { Some(false) } else { is_deleted.and(is_inserted) })
    }

    #[inline]
    fn had_committed(&mut self, xid: Xid, hint: Hint) -> Result<Option<bool>, Error> {
        let XactOutcomes { seen, committed, .. } = self.outcomes;
        Ok(match (hint, &mut self.commit_log) {
            (Hint::Frozen, _) => Some(true),
            (Hint::Aborted, _) => Some(false),
            _ if seen.contains(xid.0) => Some(committed.contains(xid.0)),
            (Hint::Committed, _) => Some(true),
            (Hint::None, Some(log)) => log.status(xid)?.map(|it| it == XactStatus::Committed),
            (Hint::None, None) => None,
        })
    }

    fn updater(&mut self, multi: u32) -> Option<Option<Xid>> {
        if let Some(&updater) = self.outcomes.updaters.get(&multi) {
            return Some(Some(updater));
        }
        if self.last_multi.is_none_or(|(last, _)| last != multi) {
            self.last_multi = Some((multi, self.directory?.multixact_updater(multi).ok()?));
        }
        self.last_multi.map(|(_, updater)| updater)
    }
}
