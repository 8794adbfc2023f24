//! `global/pg_control`: the cluster's identity, state and latest checkpoint.
//!
//! ```text
//! ControlFileData (pg_control.h); only the CRC's offset differs between majors
//!   0 system_identifier     40 checkpoint: redo         136 minRecoveryPoint   144 its timeline
//!   8 pg_control_version    48   ThisTimeLineID         172 wal_level
//!  12 catalog_version_no    64   nextXid, with epoch    204 maxAlign
//!  16 state                 76   nextMulti              216 blcksz      220 relseg_size
//!  24 time                  80   nextMultiOffset        224 xlog_blcksz 228 xlog_seg_size
//!  32 checkPoint            84   oldestXid              252 data_checksum_version
//! ```

use std::fmt;
use std::path::Path;

use super::error::Error;
use crate::pg::{
    Fields, Layout, Lsn, Malformed, PAGE_SIZE, SystemId, TimelineId, WalLevel, Xid, crc32c,
};

/// The fields of the control file that walscan uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ControlFile {
    pub(crate) system_id: SystemId,
    pub(crate) layout: &'static Layout,
    pub(crate) catalog_version: u32,
    pub(crate) state: DbState,
    /// Where the latest checkpoint's record starts.
    pub(crate) checkpoint: Lsn,
    pub(crate) redo: Lsn,
    pub(crate) timeline: TimelineId,
    pub(crate) next_xid: Xid,
    pub(crate) next_multi: u32,
    pub(crate) next_multi_offset: u32,
    /// Every id before this one is frozen, and the commit log may have forgotten it.
    pub(crate) oldest_xid: Xid,
    /// How far a server in recovery is known to have replayed.
    pub(crate) min_recovery_point: Option<Lsn>,
    pub(crate) min_recovery_timeline: TimelineId,
    /// The level that the server, or a standby's primary, last ran at.
    pub(crate) wal_level: WalLevel,
    pub(crate) blocks_per_file: u32,
    pub(crate) segment_size: u64,
    pub(crate) has_checksums: bool,
}

/// What the server was last doing (`DBState`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DbState {
    StartingUp,
    ShutDown,
    ShutDownInRecovery,
    ShuttingDown,
    InCrashRecovery,
    InArchiveRecovery,
    InProduction,
}

impl ControlFile {
    /// `major` is what `PG_VERSION` says, if the directory has one.
    pub(super) fn parse(bytes: &[u8], major: Option<&str>, path: &Path) -> Result<Self, Error> {
        let unsupported = |product| Error::Unsupported { path: path.to_owned(), product };
        let number = |offset| u32_at(bytes, offset).map_err(Error::damaged(path));
        let (version, catalog_version) = (number(8)?, number(12)?);
        let layout = match major {
            Some(major) => (major.parse().ok().and_then(Layout::for_major))
                .ok_or_else(|| unsupported(format!("PostgreSQL {major:.20}")))?,
            None => Layout::for_catalog_version(catalog_version)
                .ok_or_else(|| unsupported(format!("catalog version {catalog_version}")))?,
        };
        let expected = &layout.control_file;
        if version != expected.version {
            return Err(unsupported(format!("a build with control file version {version}")));
        }
        if number(expected.crc_offset)? != crc32c::checksum(&bytes[..expected.crc_offset]) {
            return Err(Error::damaged(path)(Malformed("its checksum does not match")));
        }
        for page_size in [number(216)?, number(224)?] {
            if page_size as usize != PAGE_SIZE {
                return Err(unsupported(format!("a build with {page_size}-byte pages")));
            }
        }
        Self::parse_checked(bytes, layout).map_err(Error::damaged(path))
    }

    fn parse_checked(bytes: &[u8], layout: &'static Layout) -> Result<Self, Malformed> {
        let at = |offset| Fields::at(bytes, offset);
        let control = Self {
            system_id: SystemId(at(0)?.u64()?),
            layout,
            catalog_version: at(12)?.u32()?,
            state: DbState::from_code(at(16)?.u32()?)?,
            checkpoint: at(32)?.lsn()?,
            redo: at(40)?.lsn()?,
            timeline: TimelineId(at(48)?.u32()?),
            next_xid: at(64)?.xid()?,
            next_multi: at(76)?.u32()?,
            next_multi_offset: at(80)?.u32()?,
            oldest_xid: at(84)?.xid()?,
            min_recovery_point: at(136)?.lsn()?.if_valid(),
            min_recovery_timeline: TimelineId(at(144)?.u32()?),
            wal_level: WalLevel::from_code(at(172)?.u32()?)?,
            blocks_per_file: at(220)?.u32()?,
            segment_size: at(228)?.u32()?.into(),
            has_checksums: at(252)?.u32()? != 0,
        };
        if control.blocks_per_file == 0 || !control.segment_size.is_power_of_two() {
            return Err(Malformed("it gives an impossible file size"));
        }
        Ok(control)
    }
}

fn u32_at(bytes: &[u8], offset: usize) -> Result<u32, Malformed> {
    Fields::at(bytes, offset)?.u32()
}

impl DbState {
    fn from_code(code: u32) -> Result<Self, Malformed> {
        Ok(match code {
            0 => Self::StartingUp,
            1 => Self::ShutDown,
            2 => Self::ShutDownInRecovery,
            3 => Self::ShuttingDown,
            4 => Self::InCrashRecovery,
            5 => Self::InArchiveRecovery,
            6 => Self::InProduction,
            _ => return Err(Malformed("the cluster's state is unknown")),
        })
    }
}

/// Prints the words that `pg_controldata` uses.
impl fmt::Display for DbState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::StartingUp => "starting up",
            Self::ShutDown => "shut down",
            Self::ShutDownInRecovery => "shut down in recovery",
            Self::ShuttingDown => "shutting down",
            Self::InCrashRecovery => "in crash recovery",
            Self::InArchiveRecovery => "in archive recovery",
            Self::InProduction => "in production",
        })
    }
}
