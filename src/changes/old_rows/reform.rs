//! Forms an old row as `ExtractReplicaIdentity` would log it.

use crate::changes::model::table::{Column, Table};
use crate::pg::Malformed;
use crate::pg::tuple::{Stored, Tuple, TupleBuilder};
use crate::pg::varlena::{ToastPointer, Varlena};

/// A copy of `tuple` with nulls outside the columns that are kept, and with each TOASTed value
/// inline if `chunks` has it.
pub(crate) fn reform<'b>(
    table: &Table,
    tuple: Tuple<'_>,
    is_kept: impl Fn(&Column) -> bool,
    mut chunks: impl FnMut(&Column, ToastPointer) -> Option<Vec<u8>>,
    buffer: &'b mut Vec<u8>,
) -> Result<Tuple<'b>, Malformed> {
    let mut builder = TupleBuilder::new(table.relation.columns.len(), buffer)?;
    let mut values = tuple.columns();
    for column in &table.relation.columns {
        let storage = column.data_type.storage;
        match column.read(&mut values)? {
            Stored::Absent => break,
            Stored::Bytes(stored) if is_kept(column) => {
                let pointer = storage.is_varlena().then(|| Varlena::parse(stored)).transpose()?;
                let inline = match pointer {
                    Some(Varlena::External(pointer)) => {
                        chunks(column, pointer).map(|chunks| pointer.inline(&chunks))
                    }
                    _ => None,
                };
                builder.value(storage, inline.as_deref().unwrap_or(stored));
            }
            Stored::Bytes(_) | Stored::Null => builder.null(),
        }
    }
    values.check_exhausted().map(|()| builder.finish())
}

/// Whether an update logs the old key: if it changes it, or a value of it is TOASTed.
pub(super) fn logs_key(table: &Table, old: Tuple<'_>, new: Tuple<'_>) -> Result<bool, Malformed> {
    let (mut olds, mut news) = (old.columns(), new.columns());
    let columns = &table.relation.columns;
    let last = columns.iter().rposition(|column| column.is_in_identity_index);
    for column in &columns[..last.map_or(0, |last| last + 1)] {
        let (old, new) = (column.read(&mut olds)?, column.read(&mut news)?);
        let is_toasted = || {
            column.data_type.storage.is_varlena()
                && matches!(old, Stored::Bytes(it) if matches!(Varlena::parse(it), Ok(Varlena::External(_))))
        };
        if column.is_in_identity_index && (old != new || is_toasted()) {
            return Ok(true);
        }
    }
    Ok(false)
}
