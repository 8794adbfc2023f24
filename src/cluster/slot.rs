//! Replication slots, as `pg_replslot/NAME/state` stores them.
//!
//! ```text
//! ReplicationSlotOnDisk (slot.c) around ReplicationSlotPersistentData (slot.h)
//!  0 magic                    80 database       112 confirmed_flush
//!  4 CRC-32C of bytes 8..     84 persistency    120 14+: two_phase_at, two_phase
//!  8 version                  88 xmin           then plugin, 64 bytes
//! 12 length of bytes 16..     92 catalog_xmin   then 17+: synced, failover
//! 16 name, 64 bytes           96 restart_lsn    then padding to a multiple of 8
//!                            104 invalidated_at, or from 16 the cause
//! ```

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use serde::{Serialize, Serializer};

use super::directory::DataDirectory;
use super::error::Error;
use crate::pg::{Fields, Layout, Lsn, Malformed, Oid, SlotInvalidations, Xid, crc32c};

const MAGIC: u32 = 0x0105_1CA1;
const NAME_LEN: usize = 64;

pub(super) const STATE_FILE: &str = "state";

/// A starting server deletes the folders in `pg_replslot` whose names end so.
pub(super) const UNFINISHED_SUFFIX: &str = ".tmp";

/// A slot as it was last saved. A running server may have moved it on since.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Slot {
    pub(crate) name: String,
    /// `None` for a physical slot.
    pub(crate) database: Option<Oid>,
    /// False for a temporary slot, and for one that is still being created.
    pub(crate) is_persistent: bool,
    pub(crate) xmin: Option<Xid>,
    pub(crate) catalog_xmin: Option<Xid>,
    pub(crate) restart_lsn: Option<Lsn>,
    pub(crate) invalidation: Option<InvalidationCause>,
    pub(crate) confirmed_flush: Option<Lsn>,
    /// Transactions prepared before this are sent whole when they commit.
    pub(crate) two_phase_at: Option<Lsn>,
    pub(crate) two_phase: bool,
    /// Empty for a physical slot.
    pub(crate) plugin: String,
    /// Whether a standby copied it from its primary.
    pub(crate) synced: bool,
    pub(crate) failover: bool,
}

/// Why the server gave up on a slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum InvalidationCause {
    WalRemoved,
    RowsRemoved,
    WalLevelInsufficient,
    IdleTimeout,
}

impl Slot {
    fn parse(bytes: &[u8], layout: &Layout) -> Result<Self, Malformed> {
        let format = &layout.slot_file;
        let mut fields = Fields::new(bytes);
        if fields.u32()? != MAGIC {
            return Err(Malformed("it is not a slot's state file"));
        }
        if fields.u32()? != crc32c::checksum(fields.rest()) {
            return Err(Malformed("its checksum does not match"));
        }
        if fields.u32()? != format.version || fields.u32()? as usize != fields.rest().len() {
            return Err(Malformed("its version or length is not that of this major"));
        }
        let text = |name| String::from_utf8_lossy(name).into_owned();
        Ok(Self {
            name: text(fields.name()?),
            database: Some(fields.oid()?).filter(|oid| oid.is_valid()),
            is_persistent: fields.u32()? == 0,
            xmin: Some(fields.xid()?).filter(|xid| xid.is_valid()),
            catalog_xmin: Some(fields.xid()?).filter(|xid| xid.is_valid()),
            restart_lsn: fields.lsn()?.if_valid(),
            invalidation: InvalidationCause::decode(fields.u64()?, format.invalidations)?,
            confirmed_flush: fields.lsn()?.if_valid(),
            two_phase_at: if format.has_two_phase { fields.lsn()?.if_valid() } else { None },
            two_phase: format.has_two_phase && fields.bool()?,
            plugin: text(fields.name()?),
            synced: format.has_failover && fields.bool()?,
            failover: format.has_failover && fields.bool()?,
        })
    }

    /// The state file of a valid, persistent slot, which is the only kind that walscan writes.
    pub(super) fn to_bytes(&self, layout: &Layout) -> Vec<u8> {
        let format = &layout.slot_file;
        let lsn = |lsn: Option<Lsn>| lsn.unwrap_or_default().0.to_le_bytes();
        let xid = |xid: Option<Xid>| xid.unwrap_or_default().0.to_le_bytes();
        let (persistent, not_invalidated) = ([0; 4], [0; 8]);
        let mut data = Vec::from(name_field(&self.name));
        data.extend(self.database.unwrap_or_default().0.to_le_bytes());
        data.extend([persistent, xid(self.xmin), xid(self.catalog_xmin)].concat());
        data.extend([lsn(self.restart_lsn), not_invalidated, lsn(self.confirmed_flush)].concat());
        if format.has_two_phase {
            data.extend(lsn(self.two_phase_at));
            data.push(self.two_phase.into());
        }
        data.extend(name_field(&self.plugin));
        if format.has_failover {
            data.extend([self.synced, self.failover].map(u8::from));
        }
        data.resize(data.len().next_multiple_of(8), 0);

        let checked = [&format.version.to_le_bytes(), &(data.len() as u32).to_le_bytes(), &*data];
        let checked = checked.concat();
        [&MAGIC.to_le_bytes(), &crc32c::checksum(&checked).to_le_bytes(), &*checked].concat()
    }

    /// Whether the slot still holds back WAL and catalog rows.
    pub(crate) fn is_valid(&self) -> bool {
        self.invalidation.is_none() && self.restart_lsn.is_some()
    }

    /// Whether it is a valid logical slot that outlasts its session.
    pub(crate) fn is_usable_for_decoding(&self) -> bool {
        self.database.is_some() && self.is_valid() && self.is_persistent
    }
}

/// A `NameData`, whose last byte is always NUL.
fn name_field(name: &str) -> [u8; NAME_LEN] {
    let mut field = [0; NAME_LEN];
    field[..NAME_LEN - 1].iter_mut().zip(name.bytes()).for_each(|(to, from)| *to = from);
    field
}

impl InvalidationCause {
    fn decode(field: u64, format: SlotInvalidations) -> Result<Option<Self>, Malformed> {
        use SlotInvalidations::{Bits, Numbered, Position};
        // A cause takes four bytes, and padding follows.
        Ok(Some(match (format, field as u32) {
            (Position, _) => return Ok((field != 0).then_some(Self::WalRemoved)),
            (_, 0) => return Ok(None),
            (_, 1) => Self::WalRemoved,
            (_, 2) => Self::RowsRemoved,
            (Numbered, 3) | (Bits, 4) => Self::WalLevelInsufficient,
            (Bits, 8) => Self::IdleTimeout,
            _ => return Err(Malformed("the slot was invalidated for an unknown cause")),
        }))
    }
}

/// Prints the words of `pg_replication_slots.invalidation_reason`.
impl fmt::Display for InvalidationCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::WalRemoved => "wal_removed",
            Self::RowsRemoved => "rows_removed",
            Self::WalLevelInsufficient => "wal_level_insufficient",
            Self::IdleTimeout => "idle_timeout",
        })
    }
}

impl Serialize for InvalidationCause {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A name that the server accepts for a slot, and so also a harmless file name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct SlotName(String);

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a slot's name is 1 to 63 lower-case letters, digits and underscores")]
pub(crate) struct InvalidSlotName;

impl FromStr for SlotName {
    type Err = InvalidSlotName;

    fn from_str(name: &str) -> Result<Self, InvalidSlotName> {
        let is_valid = (1..NAME_LEN).contains(&name.len())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        is_valid.then(|| Self(name.to_owned())).ok_or(InvalidSlotName)
    }
}

impl SlotName {
    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for SlotName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl DataDirectory {
    /// Every slot, in name order.
    pub(crate) fn slots(&self) -> Result<Vec<Slot>, Error> {
        self.each_slot()?.into_iter().collect()
    }

    /// Every slot, where one that cannot be read does not hide the others.
    pub(crate) fn each_slot(&self) -> Result<Vec<Result<Slot, Error>>, Error> {
        let is_slot = |folder: &&PathBuf| {
            self.tree().is_folder(folder) && !folder.to_string_lossy().ends_with(UNFINISHED_SUFFIX)
        };
        let folders = self.tree().list(&self.slots_path())?;
        let slots = folders.iter().filter(is_slot).map(|folder| self.read_slot(folder));
        Ok(slots.filter_map(Result::transpose).collect())
    }

    /// `None` if a running server has just dropped it.
    fn read_slot(&self, folder: &Path) -> Result<Option<Slot>, Error> {
        let path = folder.join(STATE_FILE);
        let slot = match self.tree().read(&path)? {
            Some(bytes) => Slot::parse(&bytes, self.control().layout),
            None if self.tree().exists(folder)? => Err(Malformed("it is missing")),
            None => return Ok(None),
        };
        slot.map(Some).map_err(Error::damaged(&path))
    }

    pub(super) fn slots_path(&self) -> PathBuf {
        self.path().join("pg_replslot")
    }
}
