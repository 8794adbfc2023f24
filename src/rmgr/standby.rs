//! Standby records: exclusive locks, running transactions, and invalidations without an xid.

use super::info::{UNKNOWN_TYPE, opcode};
use super::invalidation::Invalidation;
use super::list::{List, ListEntry};
use crate::pg::{Fields, Malformed, Oid, Xid};
use crate::wal::Record;

/// ```text
/// LOCK            0 count   4 entries of (xid, database, relation)
/// INVALIDATIONS   0 database   4 tablespace   8 init file   12 count   16 messages
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) enum Standby<'a> {
    Lock(List<'a, ExclusiveLock>),
    RunningXacts(RunningXacts<'a>),
    Invalidations { database: Oid, messages: List<'a, Invalidation> },
}

impl<'a> Standby<'a> {
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let main = &mut Fields::new(record.main_data());
        Ok(match opcode(record) {
            0x00 => Self::Lock(List::read_counted(main)?),
            0x10 => Self::RunningXacts(RunningXacts::read(main)?),
            0x20 => {
                let database = main.oid()?;
                main.skip(8)?;
                Self::Invalidations { database, messages: List::read_counted(main)? }
            }
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}

/// An AccessExclusiveLock. Checkpoints log the held ones again, so trust this xid and not the
/// record's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExclusiveLock {
    pub(crate) xid: Xid,
    pub(crate) database: Oid,
    pub(crate) relation: Oid,
}

impl ListEntry for ExclusiveLock {
    const LEN: usize = 12;

    fn read(fields: &mut Fields<'_>) -> Result<Self, Malformed> {
        Ok(Self { xid: fields.xid()?, database: fields.oid()?, relation: fields.oid()? })
    }
}

/// ```text
/// 0 xid count   4 subxid count   8 overflowed   12 next   16 oldest running   20 latest completed
/// 24 xids, subxids
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunningXacts<'a> {
    pub(crate) next_xid: Xid,
    pub(crate) oldest_running_xid: Xid,
    pub(crate) latest_completed_xid: Xid,
    pub(crate) xids: List<'a, Xid>,
    /// Incomplete if `subxids_overflowed`.
    pub(crate) subxids: List<'a, Xid>,
    pub(crate) subxids_overflowed: bool,
}

impl<'a> RunningXacts<'a> {
    fn read(main: &mut Fields<'a>) -> Result<Self, Malformed> {
        let (xid_count, subxid_count) = (main.u32()?, main.u32()?);
        let subxids_overflowed = main.bool()?;
        main.align(4)?;
        Ok(Self {
            next_xid: main.xid()?,
            oldest_running_xid: main.xid()?,
            latest_completed_xid: main.xid()?,
            xids: List::read(main, xid_count as usize)?,
            subxids: List::read(main, subxid_count as usize)?,
            subxids_overflowed,
        })
    }
}
