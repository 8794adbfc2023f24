//! ReplicationOrigin records: an origin is advanced by hand, or dropped.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, Lsn, Malformed};
use crate::wal::Record;

/// ```text
/// SET    0 remote LSN   8 origin   10 force
/// DROP   0 origin
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) enum ReplOrigin {
    Set { origin: u16, remote_lsn: Lsn, force: bool },
    Drop { origin: u16 },
}

impl ReplOrigin {
    pub(crate) fn parse(record: &Record<'_>) -> Result<Self, Malformed> {
        let mut main = Fields::new(record.main_data());
        Ok(match opcode(record) {
            0x00 => Self::Set { remote_lsn: main.lsn()?, origin: main.u16()?, force: main.bool()? },
            0x10 => Self::Drop { origin: main.u16()? },
            _ => return Err(UNKNOWN_TYPE),
        })
    }
}
