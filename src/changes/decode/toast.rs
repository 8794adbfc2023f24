//! Reassembly of TOASTed values.
//!
//! A transaction inserts a value's chunks, in order, just before the one row that points to it.
//! So a pointer with no chunks waiting is to a value that the row had already.

use rustc_hash::FxHashMap;

use crate::changes::model::table::Table;
use crate::heap::toast::ToastChunk;
use crate::pg::tuple::{Stored, Tuple};
use crate::pg::varlena::{ToastPointer, Varlena};
use crate::pg::{Malformed, Oid};

/// The chunks that one transaction has written and that no row has claimed yet.
#[derive(Debug, Default)]
pub(crate) struct UnclaimedChunks(FxHashMap<Oid, ChunkRun>);

/// Consecutive chunks of one value.
#[derive(Debug)]
struct ChunkRun {
    numbers: std::ops::Range<u32>,
    bytes: Vec<u8>,
}

impl UnclaimedChunks {
    /// Adds a TOAST table's row.
    pub(crate) fn add(&mut self, tuple: Tuple<'_>) -> Result<(), Malformed> {
        let ToastChunk { value, number, bytes } = ToastChunk::parse(tuple)?;
        self.extend(value, number..number.saturating_add(1), bytes);
        Ok(())
    }

    /// Adds the chunks that the same transaction wrote next.
    pub(crate) fn absorb(&mut self, later: Self) {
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
            _ => drop(self.0.insert(value, ChunkRun { numbers, bytes: bytes.to_vec() })),
        }
    }

    /// Removes and returns whatever has arrived of a value.
    pub(crate) fn claim(&mut self, pointer: ToastPointer) -> Option<Vec<u8>> {
        self.0.remove(&pointer.value).map(|run| run.bytes)
    }

    /// Whether every value that `tuple` points to is here, from its first chunk.
    pub(crate) fn has_all_for(&self, table: &Table, tuple: Tuple<'_>) -> bool {
        pointers(table, tuple)
            .all(|pointer| self.0.get(&pointer.value).is_some_and(|run| run.numbers.start == 0))
    }

    /// Whatever has arrived of a value.
    pub(crate) fn get(&self, pointer: ToastPointer) -> Option<&[u8]> {
        self.0.get(&pointer.value).map(|run| &run.bytes[..])
    }

    /// Removes the values of a row that is not output.
    pub(crate) fn discard_for(&mut self, table: &Table, tuple: Tuple<'_>) {
        if tuple.has_toast_pointers() {
            pointers(table, tuple).for_each(|pointer| drop(self.claim(pointer)));
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

pub(crate) fn pointers(table: &Table, tuple: Tuple<'_>) -> impl Iterator<Item = ToastPointer> {
    let mut columns = tuple.columns();
    let storages = table.relation.columns.iter().map(|column| column.data_type.storage);
    storages.filter_map(move |storage| match columns.next(storage) {
        Ok(Stored::Bytes(bytes)) if storage.is_varlena() => match Varlena::parse(bytes) {
            Ok(Varlena::External(pointer)) => Some(pointer),
            _ => None,
        },
        _ => None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chunks(runs: &[(u32, &str)]) -> UnclaimedChunks {
        let mut chunks = UnclaimedChunks::default();
        for &(number, bytes) in runs {
            chunks.extend(Oid(7), number..number + 1, bytes.as_bytes());
        }
        chunks
    }

    #[test]
    fn a_value_is_joined_across_batches() {
        let mut earlier = chunks(&[(0, "ab"), (1, "cd")]);
        earlier.absorb(chunks(&[(2, "e")]));
        assert_eq!(earlier.0[&Oid(7)].bytes, b"abcde");
    }

    #[test]
    fn a_value_that_starts_again_replaces_the_unclaimed_one() {
        assert_eq!(chunks(&[(0, "old"), (0, "new")]).0[&Oid(7)].bytes, b"new");
    }
}
