//! RelMap records: a new `pg_filenode.map`, written when a mapped catalog moves.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, Malformed, Oid};
use crate::wal::Record;

/// ```text
/// 0 database   4 tablespace   8 length   12 the whole file
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct RelmapUpdate<'a> {
    /// Invalid for the map of the shared catalogs.
    pub(crate) database: Oid,
    pub(crate) tablespace: Oid,
    pub(crate) contents: &'a [u8],
}

impl<'a> RelmapUpdate<'a> {
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        if opcode(record) != 0x00 {
            return Err(UNKNOWN_TYPE);
        }
        let mut main = Fields::new(record.main_data());
        let (database, tablespace, len) = (main.oid()?, main.oid()?, main.u32()?);
        Ok(Self { database, tablespace, contents: main.bytes(len as usize)? })
    }
}
