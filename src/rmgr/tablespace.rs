//! Tablespace records.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, Malformed, Oid};
use crate::wal::Record;

/// ```text
/// 0 tablespace   4 [path, NUL]
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) enum Tablespace<'a> {
    Create { tablespace: Oid, path: &'a [u8] },
    Drop { tablespace: Oid },
}

impl<'a> Tablespace<'a> {
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        Ok(match opcode(record) {
            0x00 => Self::Create { tablespace: main.oid()?, path: main.c_string()? },
            0x10 => Self::Drop { tablespace: main.oid()? },
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}
