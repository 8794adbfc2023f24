//! XLOG records: checkpoints, settings, timeline switches and bare page images.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, Layout, Lsn, Malformed, Oid, TimelineId, Timestamp, WalLevel, Xid};
use crate::wal::Record;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Xlog<'a> {
    Checkpoint(Checkpoint),
    /// From 17, the record at an online checkpoint's redo point.
    CheckpointRedo(WalLevel),
    Noop,
    NextOid(Oid),
    Switch,
    BackupEnd {
        start: Lsn,
    },
    ParameterChange(Parameters),
    RestorePoint {
        time: Timestamp,
        name: &'a [u8],
    },
    /// `full_page_writes` changed to this.
    FullPageWrites(bool),
    EndOfRecovery(EndOfRecovery),
    /// FPI or FPI_FOR_HINT, whose blocks are all there is.
    PageImages,
    /// The record at `overwritten` lost its tail in a crash, and does not count.
    OverwriteContrecord {
        overwritten: Lsn,
        time: Timestamp,
    },
}

impl<'a> Xlog<'a> {
    #[inline]
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let (main, layout) = (&mut Fields::new(record.main_data()), record.layout());
        Ok(match opcode(record) {
            0x00 => Self::Checkpoint(Checkpoint::read(main, layout, true)?),
            0x10 => Self::Checkpoint(Checkpoint::read(main, layout, false)?),
            0x20 => Self::Noop,
            0x30 => Self::NextOid(main.oid()?),
            0x40 => Self::Switch,
            0x50 => Self::BackupEnd { start: main.lsn()? },
            0x60 => Self::ParameterChange(Parameters::read(main)?),
            0x70 => Self::RestorePoint { time: main.timestamp()?, name: main.name()? },
            0x80 => Self::FullPageWrites(main.bool()?),
            0x90 => Self::EndOfRecovery(EndOfRecovery::read(main, layout)?),
            0xA0 | 0xB0 => Self::PageImages,
            0xD0 => Self::OverwriteContrecord { overwritten: main.lsn()?, time: main.timestamp()? },
            0xE0 => Self::CheckpointRedo(WalLevel::from_code(main.u32()?)?),
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}

fn read_wal_level(fields: &mut Fields<'_>, layout: &Layout) -> Result<Option<WalLevel>, Malformed> {
    layout.checkpoint_has_wal_level.then(|| WalLevel::from_code(fields.u32()?)).transpose()
}

/// ```text
/// 0 redo   8 timeline   12 previous timeline   16 full_page_writes   20 [wal_level]
/// 24 next xid   28 its epoch   32 next OID   36 next multixact   40 its offset   44 oldest xid
/// 48 its database   52 oldest multixact   56 its database   64 time   72, 76 commit timestamp xids
/// 80 oldest active xid
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Checkpoint {
    /// Written at shutdown or at the end of crash recovery: only prepared transactions survive it.
    pub(crate) is_shutdown: bool,
    pub(crate) redo: Lsn,
    pub(crate) timeline: TimelineId,
    pub(crate) previous_timeline: TimelineId,
    pub(crate) full_page_writes: bool,
    /// Logged from 17.
    pub(crate) wal_level: Option<WalLevel>,
    pub(crate) next_xid: Xid,
    pub(crate) next_xid_epoch: u32,
    pub(crate) next_oid: Oid,
    pub(crate) oldest_xid: Xid,
    /// When the checkpoint began, in whole seconds.
    pub(crate) time: Timestamp,
    /// Invalid in a shutdown checkpoint and at `wal_level=minimal`.
    pub(crate) oldest_active_xid: Xid,
}

impl Checkpoint {
    /// Reads a `CheckPoint`, which the control file holds as well.
    pub(crate) fn read(
        fields: &mut Fields<'_>,
        layout: &Layout,
        is_shutdown: bool,
    ) -> Result<Self, Malformed> {
        let bytes = fields.bytes(88)?;
        let at = |offset| Fields::at(bytes, offset);
        Ok(Self {
            is_shutdown,
            redo: at(0)?.lsn()?,
            timeline: TimelineId(at(8)?.u32()?),
            previous_timeline: TimelineId(at(12)?.u32()?),
            full_page_writes: at(16)?.bool()?,
            wal_level: read_wal_level(&mut at(20)?, layout)?,
            next_xid: at(24)?.xid()?,
            next_xid_epoch: at(28)?.u32()?,
            next_oid: at(32)?.oid()?,
            oldest_xid: at(44)?.xid()?,
            time: Timestamp::from_unix_seconds(at(64)?.i64()?),
            oldest_active_xid: at(80)?.xid()?,
        })
    }
}

/// The settings that matter to standbys, in this order: six of 4 bytes, then two of 1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parameters {
    pub(crate) max_connections: u32,
    pub(crate) max_worker_processes: u32,
    pub(crate) max_wal_senders: u32,
    pub(crate) max_prepared_transactions: u32,
    pub(crate) max_locks_per_transaction: u32,
    pub(crate) wal_level: WalLevel,
    pub(crate) wal_log_hints: bool,
    pub(crate) track_commit_timestamp: bool,
}

impl Parameters {
    fn read(main: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self {
            max_connections: main.u32()?,
            max_worker_processes: main.u32()?,
            max_wal_senders: main.u32()?,
            max_prepared_transactions: main.u32()?,
            max_locks_per_transaction: main.u32()?,
            wal_level: WalLevel::from_code(main.u32()?)?,
            wal_log_hints: main.bool()?,
            track_commit_timestamp: main.bool()?,
        })
    }
}

/// A promotion.
///
/// ```text
/// 0 time   8 timeline   12 previous timeline   16 [wal_level]
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct EndOfRecovery {
    pub(crate) time: Timestamp,
    pub(crate) timeline: TimelineId,
    pub(crate) previous_timeline: TimelineId,
    /// Logged from 17.
    pub(crate) wal_level: Option<WalLevel>,
}

impl EndOfRecovery {
    fn read(main: &mut Fields<'_>, layout: &Layout) -> Result<Self, Malformed> {
        Ok(Self {
            time: main.timestamp()?,
            timeline: TimelineId(main.u32()?),
            previous_timeline: TimelineId(main.u32()?),
            wal_level: read_wal_level(main, layout)?,
        })
    }
}
