//! Reassembly of TOASTed values.
//!
//! A transaction inserts a value's chunks, in order, just before the one row that points to it.
//! So a pointer with no chunks waiting is to a value that the row had already.

use rustc_hash::FxHashMap;

use super::table::Table;
use crate::pg::tuple::{Align, Storage, Stored, Tuple};
use crate::pg::varlena::{ToastPointer, Varlena};
use crate::pg::{Fields, Malformed, Oid};

const INTEGER: Storage = Storage { len: 4, align: Align::Int };
const BYTEA: Storage = Storage { len: -1, align: Align::Int };

/// The chunks that one transaction has written and that no row has claimed yet.
#[derive(Debug, Default)]
pub(super) struct Chunks(FxHashMap<Oid, Run>);

/// Consecutive chunks of one value.
#[derive(Debug)]
struct Run {
    numbers: std::ops::Range<u32>,
    bytes: Vec<u8>,
}

impl Chunks {
    /// Adds a TOAST table's row: `chunk_id`, `chunk_seq`, `chunk_data`.
    pub(super) fn add(&mut self, tuple: Tuple<'_>) -> Result<(), Malformed> {
        const NOT_A_CHUNK: Malformed = Malformed("a TOAST table's row is not a chunk");
        let mut columns = tuple.columns();
        let mut next = |storage| match columns.next(storage)? {
            Stored::Bytes(bytes) => Ok(bytes),
            Stored::Null | Stored::Absent => Err(NOT_A_CHUNK),
        };
        let value = Fields::new(next(INTEGER)?).oid()?;
        let number = Fields::new(next(INTEGER)?).u32()?;
        let Varlena::Inline(bytes) = Varlena::parse(next(BYTEA)?)? else { return Err(NOT_A_CHUNK) };
        self.extend(value, number..number.saturating_add(1), bytes);
        Ok(())
    }

    /// Adds the chunks that the same transaction wrote next.
    pub(super) fn absorb(&mut self, later: Self) {
        for (value, run) in later.0 {
            self.extend(value, run.numbers, &run.bytes);
        }
    }

    fn extend(&mut self, value: Oid, numbers: std::ops::Range<u32>, bytes: &[u8]) {
        match self.0.get_mut(&value) {
            Some(run) if run.numbers.end == numbers.start => {
                run.numbers.end = numbers.end;
                run.bytes.extend_from_slice(bytes);
            }
            _ => drop(self.0.insert(value, Run { numbers, bytes: bytes.to_vec() })),
        }
    }

    /// Removes and returns whatever has arrived of a value.
    pub(super) fn claim(&mut self, pointer: ToastPointer) -> Option<Vec<u8>> {
        self.0.remove(&pointer.value).map(|run| run.bytes)
    }

    /// Whether every value that `tuple` points to is here, from its first chunk.
    pub(super) fn has_all_for(&self, table: &Table, tuple: Tuple<'_>) -> bool {
        let mut columns = tuple.columns();
        table.columns.iter().map(|column| column.data_type.storage).all(|storage| {
            match columns.next(storage) {
                Ok(Stored::Bytes(bytes)) if storage.is_varlena() => match Varlena::parse(bytes) {
                    Ok(Varlena::External(pointer)) => {
                        self.0.get(&pointer.value).is_some_and(|run| run.numbers.start == 0)
                    }
                    _ => true,
                },
                _ => true,
            }
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
