//! MultiXact records: several transactions come to hold one row.

use super::info::opcode;
use crate::pg::{Fields, Malformed, Xid};
use crate::wal::Record;

const CREATE_ID: u8 = 0x20;
/// `MultiXactStatusNoKeyUpdate`. The modes before it only lock.
const FIRST_UPDATING_MODE: u32 = 4;

/// A new multixact, one of whose members updates or deletes the row.
///
/// ```text
/// 0 id   4 offset   8 count   12 members, each an xid and a mode
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct UpdatingMultiXact {
    pub(crate) id: u32,
    pub(crate) updater: Xid,
}

impl UpdatingMultiXact {
    pub(crate) fn of(record: &Record<'_>) -> Result<Option<Self>, Malformed> {
        if opcode(record) != CREATE_ID {
            return Ok(None);
        }
        let mut main = Fields::new(record.main_data());
        let (id, _, count) = (main.u32()?, main.u32()?, main.u32()?);
        for _ in 0..count {
            if let (updater, FIRST_UPDATING_MODE..) = (main.xid()?, main.u32()?) {
                return Ok(Some(Self { id, updater }));
            }
        }
        Ok(None)
    }
}
