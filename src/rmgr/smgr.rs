//! Storage records: a relation's file is created or cut short.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, FileNode, Fork, Malformed};
use crate::wal::Record;

/// ```text
/// CREATE     0 file   12 fork
/// TRUNCATE   0 blocks kept   4 file   16 flags (1 main fork, 2 visibility map, 4 free space map)
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) enum Smgr {
    Create { file: FileNode, fork: Fork },
    Truncate { file: FileNode, blocks_kept: u32, cuts_main_fork: bool },
}

impl Smgr {
    pub(crate) fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        Ok(match opcode(record) {
            0x10 => Self::Create { file: main.file_node()?, fork: Fork(main.u8()?) },
            0x20 => Self::Truncate {
                blocks_kept: main.u32()?,
                file: main.file_node()?,
                cuts_main_fork: main.u32()? & 0x01 != 0,
            },
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}
