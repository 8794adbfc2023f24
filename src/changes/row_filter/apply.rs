//! What a filter makes of one change (`pgoutput_row_filter`).

use super::error::Failure;
use super::expr::Expr;
use super::row::{Datum, FilterRow};
use crate::changes::model::change::Change;
use crate::changes::model::operation::{ChangeKind, ChangeKinds};
use crate::changes::model::table::{Column, Table};
use crate::pg::Malformed;
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::{ToastPointer, Varlena};

/// Finds the chunks that a transaction has written for a value.
type ToastSource<'a, 'f> = &'f dyn Fn(ToastPointer) -> Option<&'a [u8]>;

/// What the output takes of the changes that pass a filter.
#[derive(Clone, Copy)]
pub(crate) struct WantedChanges {
    pub(crate) operations: ChangeKinds,
    /// Whether an update that enters or leaves the filter becomes an insert or a delete.
    pub(crate) converts_updates: bool,
}

impl WantedChanges {
    pub(crate) const AS_PGOUTPUT: Self =
        Self { operations: ChangeKinds::all(), converts_updates: true };

    /// Whether a change that is not wanted as it is may become one that is.
    pub(crate) fn may_become(self, table: &Table, operation: ChangeKind) -> bool {
        operation == ChangeKind::Update
            && self.converts_updates
            && self.operations.intersects(ChangeKinds::INSERT | ChangeKinds::DELETE)
            && condition(table, operation).is_some()
    }

    /// The operation that the change is output as, if any, or else why that cannot be told.
    pub(crate) fn apply<'a>(
        self,
        table: &'a Table,
        change: Change<'a>,
        chunks: ToastSource<'a, '_>,
    ) -> Result<Option<ChangeKind>, String> {
        let published = match condition(table, change.operation) {
            Some(condition) => decide(condition.as_ref()?, &table.relation.columns, change, chunks)
                .map_err(|failure| format!("the row filter {failure}"))?,
            None => Some(change.operation),
        };
        let operation =
            if self.converts_updates { published } else { published.and(Some(change.operation)) };
        Ok(operation.filter(|&operation| self.operations.has(operation)))
    }
}

fn condition(table: &Table, operation: ChangeKind) -> Option<&Result<Expr, String>> {
    table.row_filter.as_ref()?.condition(operation)
}

fn decide<'a>(
    condition: &Expr,
    columns: &'a [Column],
    change: Change<'a>,
    chunks: ToastSource<'a, '_>,
) -> Result<Option<ChangeKind>, Failure> {
    let old = change.old.map(|old| read(old.tuple(), columns, chunks)).transpose()?;
    let new = change.new.map(|new| read(new, columns, chunks)).transpose()?;
    Ok(match (old, new) {
        (Some(old), Some(mut new)) => {
            new.complete_from(&old);
            match (condition.is_true(&old)?, condition.is_true(&new)?) {
                (true, true) => Some(ChangeKind::Update),
                (false, true) => Some(ChangeKind::Insert),
                (true, false) => Some(ChangeKind::Delete),
                (false, false) => None,
            }
        }
        // An update logs no old row if it keeps the replica identity, which is all that a filter
        // of updates may read.
        (Some(only), None) | (None, Some(only)) => {
            condition.is_true(&only)?.then_some(change.operation)
        }
        (None, None) => None,
    })
}

fn read<'a>(
    tuple: Tuple<'a>,
    columns: &'a [Column],
    chunks: ToastSource<'a, '_>,
) -> Result<FilterRow<'a>, Failure> {
    let (mut values, has_pointers) = (tuple.columns(), tuple.has_toast_pointers());
    let mut row = FilterRow::default();
    for column in columns {
        row.0.push(match column.read(&mut values)? {
            Stored::Bytes(stored) if has_pointers && column.data_type.storage.is_varlena() => {
                match Varlena::parse(stored)? {
                    Varlena::External(pointer) => chunks(pointer)
                        .map_or(Datum::Unchanged, |chunks| Datum::Toasted(pointer, chunks)),
                    _ => Datum::Inline(stored),
                }
            }
            Stored::Bytes(stored) => Datum::Inline(stored),
            Stored::Null => Datum::Null,
            Stored::Absent => Datum::Unknown,
        });
    }
    values
        .is_exhausted()
        .then_some(row)
        .ok_or(Malformed("the row has more data than columns").into())
}
