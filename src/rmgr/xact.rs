//! Transaction records: commits, aborts, PREPARE, and what a transaction logs on the way.

use super::info::UNKNOWN_TYPE;
use super::invalidation::Invalidation;
use super::list::List;
use crate::pg::{Fields, FileNode, Lsn, Malformed, Oid, Timestamp, Xid};
use crate::wal::{Record, RmgrId};

pub(super) const OPCODE_MASK: u8 = 0x70;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Xact<'a> {
    /// COMMIT or COMMIT PREPARED.
    Commit(Completion<'a>),
    /// The rollback of a transaction, a prepared transaction or a subtransaction.
    Abort(Completion<'a>),
    Prepare(Prepare<'a>),
    /// Ties subtransactions to their top-level transaction.
    Assignment {
        top_xid: Xid,
        subxids: List<'a, Xid>,
    },
    /// From 14, at `wal_level=logical`: the invalidations of the command that just ended.
    Invalidations(List<'a, Invalidation>),
}

impl<'a> Xact<'a> {
    #[inline]
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let main = &mut Fields::new(record.main_data());
        Ok(match record.info() & OPCODE_MASK {
            0x00 => Self::Commit(Completion::parse(record, false)?),
            0x10 => Self::Prepare(Prepare::parse(record)?),
            0x20 => Self::Abort(Completion::parse(record, false)?),
            0x30 => Self::Commit(Completion::parse(record, true)?),
            0x40 => Self::Abort(Completion::parse(record, true)?),
            0x50 => Self::Assignment { top_xid: main.xid()?, subxids: List::read_counted(main)? },
            0x60 => Self::Invalidations(List::read_counted(main)?),
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}

/// A commit at `wal_level=logical` that has nothing but its time and its database. Nearly all are so,
/// and a reader that sees every commit can tell them without [`Xact::parse`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct PlainCommit {
    pub(crate) time: Timestamp,
}

impl PlainCommit {
    #[inline(always)]
    pub(crate) fn of(record: &Record<'_>) -> Option<Self> {
        let mut main = Fields::new(record.main_data());
        if record.info() & 0xF0 != Completion::HAS_XINFO || main.rest().len() != 20 {
            return None;
        }
        let time = main.timestamp().ok()?;
        (main.u32().ok()? == Completion::HAS_DATABASE).then_some(Self { time })
    }
}

/// The time of a commit or an abort, without decoding the rest. It takes any record.
#[inline]
pub(crate) fn completion_time(record: &Record<'_>) -> Option<Timestamp> {
    let is_completion =
        record.rmgr() == RmgrId::XACT && matches!(record.info() & OPCODE_MASK, 0x00 | 0x20..=0x40);
    is_completion.then(|| Fields::new(record.main_data()).timestamp().ok())?
}

/// Where and when a replicated transaction ended on the server that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct RemoteCommit {
    pub(crate) lsn: Lsn,
    pub(crate) time: Timestamp,
}

impl RemoteCommit {
    #[inline]
    fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self { lsn: fields.lsn()?, time: fields.timestamp()? })
    }
}

/// A commit or an abort. Bits of `xinfo` say which parts are there, though not in which order:
///
/// ```text
/// time   [xinfo]   [database, tablespace]   [count, subxids]   [count, files]   [count, statistics]
/// [count, invalidations]   [prepared xid]   [gid, NUL]   [origin LSN, origin time]
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Completion<'a> {
    /// The transaction that ended. The PREPARED forms do not have it in the record's header.
    pub(crate) xid: Xid,
    pub(crate) time: Timestamp,
    pub(crate) was_prepared: bool,
    /// A plain commit has it at `wal_level=logical`, and otherwise only beside invalidations.
    pub(crate) database: Option<Oid>,
    pub(crate) subxids: List<'a, Xid>,
    pub(crate) dropped_files: List<'a, FileNode>,
    pub(crate) invalidations: List<'a, Invalidation>,
    /// Logged only at `wal_level=logical`.
    pub(crate) gid: Option<&'a [u8]>,
    /// The origin's id is [`Record::origin`].
    pub(crate) origin: Option<RemoteCommit>,
}

impl<'a> Completion<'a> {
    const HAS_XINFO: u8 = 0x80;
    const HAS_DATABASE: u32 = 1 << 0;
    const HAS_SUBXIDS: u32 = 1 << 1;
    const HAS_FILES: u32 = 1 << 2;
    const HAS_INVALIDATIONS: u32 = 1 << 3;
    const HAS_PREPARED_XID: u32 = 1 << 4;
    const HAS_ORIGIN: u32 = 1 << 5;
    const HAS_GID: u32 = 1 << 7;
    const HAS_STATISTICS: u32 = 1 << 8;

    #[inline]
    fn parse(record: &Record<'a>, was_prepared: bool) -> Result<Self, Malformed> {
        let main = &mut Fields::new(record.main_data());
        let time = main.timestamp()?;
        let xinfo = if record.info() & Self::HAS_XINFO != 0 { main.u32()? } else { 0 };
        let has = |part: u32| xinfo & part != 0;
        let count = |main: &mut Fields<'_>, part| {
            if has(part) { main.u32().map(|count| count as usize) } else { Ok(0) }
        };
        if was_prepared != has(Self::HAS_PREPARED_XID) {
            return Err(Malformed("a commit or abort disagrees with itself on being prepared"));
        }

        let mut database = None;
        if has(Self::HAS_DATABASE) {
            database = Some(main.oid()?);
            main.skip(4)?;
        }
        let subxids = count(main, Self::HAS_SUBXIDS).and_then(|n| List::read(main, n))?;
        let dropped_files = count(main, Self::HAS_FILES).and_then(|n| List::read(main, n))?;
        let statistics = count(main, Self::HAS_STATISTICS)?;
        main.skip(statistics.saturating_mul(record.layout().stats_item_len))?;
        let invalidations =
            count(main, Self::HAS_INVALIDATIONS).and_then(|n| List::read(main, n))?;
        Ok(Self {
            xid: if was_prepared { main.xid()? } else { record.xid() },
            gid: has(Self::HAS_GID).then(|| main.c_string()).transpose()?,
            origin: has(Self::HAS_ORIGIN).then(|| RemoteCommit::read(main)).transpose()?,
            time,
            was_prepared,
            database,
            subxids,
            dropped_files,
            invalidations,
        })
    }
}

/// The two-phase state file. The header and each part after it are padded to 8 bytes.
///
/// ```text
/// 0 magic   4 length   8 xid   12 database   16 time   24 owner
/// 28 counts: subxids, commit files, abort files, [commit statistics, abort statistics], messages
/// init file (1)   gid length (2)   origin LSN   origin time
/// gid   subxids   commit files   abort files   [statistics, twice]   messages   opaque state
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Prepare<'a> {
    pub(crate) xid: Xid,
    pub(crate) time: Timestamp,
    pub(crate) database: Oid,
    pub(crate) gid: &'a [u8],
    pub(crate) subxids: List<'a, Xid>,
    pub(crate) dropped_on_commit: List<'a, FileNode>,
    pub(crate) dropped_on_abort: List<'a, FileNode>,
    pub(crate) invalidations: List<'a, Invalidation>,
    pub(crate) origin: Option<RemoteCommit>,
}

impl<'a> Prepare<'a> {
    fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let main = &mut Fields::at(record.main_data(), 8)?;
        let (xid, database, time) = (main.xid()?, main.oid()?, main.timestamp()?);
        main.skip(4)?;
        let (subxids, commit_files, abort_files) = (main.u32()?, main.u32()?, main.u32()?);
        let stats_item_len = record.layout().stats_item_len;
        let statistics = if stats_item_len == 0 { [0, 0] } else { [main.u32()?, main.u32()?] };
        let invalidations = main.u32()?;
        main.skip(2)?;
        let gid_len = main.u16()?;
        let origin = RemoteCommit::read(main)?;

        let mut part = |count: u32, entry_len: usize| {
            main.align(8)?;
            main.bytes((count as usize).saturating_mul(entry_len)).map(Fields::new)
        };
        let gid = part(gid_len.into(), 1)?.c_string()?;
        let subxids = List::read_rest(&mut part(subxids, 4)?)?;
        let dropped_on_commit = List::read_rest(&mut part(commit_files, 12)?)?;
        let dropped_on_abort = List::read_rest(&mut part(abort_files, 12)?)?;
        for count in statistics {
            part(count, stats_item_len)?;
        }
        Ok(Self {
            xid,
            time,
            database,
            gid,
            subxids,
            dropped_on_commit,
            dropped_on_abort,
            invalidations: List::read_rest(&mut part(invalidations, 16)?)?,
            origin: record.origin().map(|_| origin),
        })
    }
}
