//! Composite values (`record_out`), which are whole heap tuples.

use super::error::Unprintable;
use super::nesting::{Escape, Inner, needs_quotes, quote_from};
use crate::pg::tuple::{Storage, Stored, Tuple};
use crate::pg::{Fields, Malformed};

/// The type modifier, the type's OID and an unused `t_ctid` come before `infomask2`.
const PREFIX_LEN: usize = 14;

/// One attribute of a composite type.
#[derive(Debug)]
pub(crate) enum Field<T> {
    Live(T),
    Dropped(Storage),
}

pub(super) fn print(
    fields: impl Iterator<Item = Field<impl Inner>>,
    contents: &[u8],
    out: &mut Vec<u8>,
) -> Result<(), Unprintable> {
    let mut columns = Tuple::from_wal(Fields::at(contents, PREFIX_LEN)?.rest())?.columns();
    let mut separator = None;
    out.push(b'(');
    for field in fields {
        let field_type = match field {
            Field::Live(field_type) => field_type,
            Field::Dropped(storage) => {
                columns.next(storage)?;
                continue;
            }
        };
        out.extend(separator.replace(b','));
        if let Stored::Bytes(stored) = columns.next(field_type.storage())? {
            let start = out.len();
            field_type.print(stored, out)?;
            if needs_quotes(&out[start..], b"(),") {
                quote_from(start, Escape::Doubling, out)?;
            }
        }
    }
    out.push(b')');
    if columns.is_exhausted() {
        Ok(())
    } else {
        Err(Malformed("a composite value does not match its type").into())
    }
}
