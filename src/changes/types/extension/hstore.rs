//! `hstore`.
//!
//! ```text
//! flags (4 bits) and count N (28), an entry for each key and each value, their texts
//! entry: is the first (1 bit), is null (1), where its text ends (30)
//! ```

use crate::changes::types::nesting::{Escape, print_quoted};
use crate::pg::{Append, Fields, Malformed};

const IS_CURRENT_FORMAT: u32 = 1 << 31;
const COUNT_MASK: u32 = (1 << 28) - 1;
const IS_NULL: u32 = 1 << 30;
const END_MASK: u32 = IS_NULL - 1;

pub(crate) fn print(mut fields: Fields<'_>, out: &mut Vec<u8>) -> Result<(), Malformed> {
    let header = fields.u32()?;
    if header != 0 && header & IS_CURRENT_FORMAT == 0 {
        return Err(Malformed("an hstore has the format of PostgreSQL 8.4"));
    }
    let entry_count = (header & COUNT_MASK) as usize * 2;
    let mut entries = Fields::new(fields.bytes(entry_count * 4)?);
    let mut start = 0;
    for index in 0..entry_count {
        let entry = entries.u32()?;
        let end = (entry & END_MASK) as usize;
        let text = fields.rest().get(start..end).ok_or(Malformed("an hstore is corrupt"))?;
        start = end;
        out.text(if index == 0 { "" } else { [", ", "=>"][index % 2] });
        if entry & IS_NULL == 0 {
            print_quoted(text, b'"', Escape::Backslash, out);
        } else {
            out.text("NULL");
        }
    }
    Ok(())
}
