//! LogicalMessage records, from `pg_logical_emit_message`.

use super::info::{UNKNOWN_TYPE, opcode};
use crate::pg::{Fields, Malformed, Oid};
use crate::wal::Record;

/// ```text
/// 0 database   4 transactional   8 prefix length   16 content length   24 prefix, NUL, content
/// ```
#[derive(Clone, Copy, Debug)]
pub(crate) struct Message<'a> {
    pub(crate) database: Oid,
    pub(crate) transactional: bool,
    pub(crate) prefix: &'a [u8],
    pub(crate) content: &'a [u8],
}

impl<'a> Message<'a> {
    pub(crate) fn parse(record: &Record<'a>) -> Result<Self, Malformed> {
        if opcode(record) != 0x00 {
            return Err(UNKNOWN_TYPE);
        }
        let mut main = Fields::new(record.main_data());
        let (database, transactional) = (main.oid()?, main.bool()?);
        main.align(8)?;
        let mut length = || usize::try_from(main.u64()?).map_err(|_| Malformed::TOO_SHORT);
        let (prefix_len, content_len) = (length()?, length()?);
        let prefix = Fields::new(main.bytes(prefix_len)?).c_string()?;
        Ok(Self { database, transactional, prefix, content: main.bytes(content_len)? })
    }
}
