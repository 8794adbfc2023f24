//! The wanted values, and room for their chunks: in memory as far as it goes, then in a file.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chunk::ToastChunk;
use crate::heap::error::Error;
use crate::pg::varlena::ToastPointer;
use crate::pg::{Lsn, Oid};
use crate::spill::{Checksum, Limits, TempFile};

/// A TOAST table, by database and OID. Its values keep their ids when it is rewritten.
pub(super) type ToastTable = (Oid, Oid);

#[derive(Clone, Copy, Debug)]
pub(super) struct WantedValue {
    pub(super) id: Oid,
    stored_len: u32,
    /// The first place at which a row is known to point to it.
    pub(super) first_use: Lsn,
    /// Where its chunks start among those of all the values.
    first_slot: usize,
}

impl WantedValue {
    fn slots(&self) -> Range<usize> {
        self.first_slot..self.first_slot + (self.stored_len as usize).div_ceil(ToastChunk::LEN)
    }
}

#[derive(Default)]
pub(crate) struct WantedValues(FxHashMap<ToastTable, Vec<WantedValue>>);

impl WantedValues {
    /// Asks for the value that a row pointed to at `lsn`.
    pub(crate) fn add(&mut self, database: Oid, pointer: ToastPointer, lsn: Lsn) {
        let values = self.0.entry((database, pointer.table)).or_default();
        // A row that is updated again and again asks for the same value each time.
        if values.len() == values.capacity() {
            sort(values);
            values.reserve_exact(values.len() / 2 + 4);
        }
        let (id, stored_len) = (pointer.value, pointer.stored_len as u32);
        values.push(WantedValue { id, stored_len, first_use: lsn, first_slot: 0 });
    }

    /// By database and OID.
    pub(crate) fn tables(&self) -> impl Iterator<Item = (Oid, Oid)> {
        self.0.keys().copied()
    }

    /// There are several if a rewrite has changed the value's length.
    pub(super) fn find(&self, table: ToastTable, id: Oid) -> impl Iterator<Item = WantedValue> {
        let values = self.0.get(&table).map_or(&[][..], Vec::as_slice);
        let later = &values[values.partition_point(|value| value.id < id)..];
        later.iter().copied().take_while(move |value| value.id == id)
    }
}

fn sort(values: &mut Vec<WantedValue>) {
    values.sort_unstable_by_key(|value| (value.id, value.stored_len, value.first_use));
    values.dedup_by_key(|value| (value.id, value.stored_len));
}

pub(crate) struct ToastedValues {
    pub(super) wanted: WantedValues,
    pub(super) chunks: ChunkStore,
}

pub(super) struct ChunkStore {
    /// For each slot, the checksum of its chunk once that has been seen.
    checksums: Vec<Option<Checksum>>,
    missing: usize,
    /// The first slots of the values whose id may stand for two.
    ambiguous: FxHashSet<usize>,
    /// By first slot, the beginnings of the copies that are being seen.
    copies: FxHashMap<usize, Vec<u8>>,
    /// The slots that do not fit here are in the file.
    memory: Vec<u8>,
    file: TempFile,
}

impl ToastedValues {
    pub(super) fn new(mut wanted: WantedValues, limits: &Limits) -> Self {
        let mut slots = 0;
        for values in wanted.0.values_mut() {
            sort(values);
            values.shrink_to_fit();
            for value in values {
                value.first_slot = slots;
                slots = value.slots().end;
            }
        }
        let chunks = ChunkStore {
            checksums: vec![None; slots],
            missing: slots,
            ambiguous: FxHashSet::default(),
            copies: FxHashMap::default(),
            memory: vec![0; slots.min(limits.work_mem / ToastChunk::LEN) * ToastChunk::LEN],
            file: TempFile::new(limits),
        };
        Self { wanted, chunks }
    }

    /// A value's chunks, joined; `None` unless all were found and are proved to be its own.
    pub(crate) fn get(
        &self,
        database: Oid,
        pointer: ToastPointer,
    ) -> Result<Option<Vec<u8>>, Error> {
        let ChunkStore { checksums, ambiguous, memory, file, .. } = &self.chunks;
        let value = self.wanted.find((database, pointer.table), pointer.value).find(|value| {
            value.stored_len as usize == pointer.stored_len
                && !ambiguous.contains(&value.first_slot)
                && checksums[value.slots()].iter().all(Option::is_some)
        });
        let Some(value) = value else { return Ok(None) };
        let mut bytes = vec![0; pointer.stored_len];
        let sums = checksums[value.slots()].iter().flatten();
        for ((slot, chunk), &sum) in value.slots().zip(bytes.chunks_mut(ToastChunk::LEN)).zip(sums)
        {
            match (slot * ToastChunk::LEN).checked_sub(memory.len()) {
                None => chunk.copy_from_slice(&memory[slot * ToastChunk::LEN..][..chunk.len()]),
                Some(offset) => file.read(offset as u64, chunk, sum)?,
            }
        }
        Ok(Some(bytes))
    }
}

impl ChunkStore {
    pub(super) fn is_complete(&self) -> bool {
        self.missing == 0
    }

    /// Takes a chunk that a later rewrite inserts. Those come in order.
    pub(super) fn offer_copy(
        &mut self,
        value: WantedValue,
        chunk: ToastChunk<'_>,
    ) -> Result<(), Error> {
        let earlier = self.copies.remove(&value.first_slot).filter(|_| chunk.number > 0);
        let mut copy = earlier.unwrap_or_default();
        if copy.len() != chunk.number as usize * ToastChunk::LEN {
            return Ok(());
        }
        copy.extend_from_slice(chunk.bytes);
        if copy.len() == value.stored_len as usize {
            let mut chunks = (0..).zip(copy.chunks(ToastChunk::LEN));
            return chunks.try_for_each(|(number, bytes)| {
                self.offer(value, ToastChunk { number, bytes, ..chunk }, None)
            });
        } else if chunk.bytes.len() == ToastChunk::LEN {
            self.copies.insert(value.first_slot, copy);
        }
        Ok(())
    }

    /// Takes a sighting of a chunk. `inserted_at` is set if this very record made the value.
    pub(super) fn offer(
        &mut self,
        value: WantedValue,
        ToastChunk { number, bytes, .. }: ToastChunk<'_>,
        inserted_at: Option<Lsn>,
    ) -> Result<(), Error> {
        let (slot, sum) = (value.first_slot + number as usize, Checksum::of(bytes));
        let rest = (value.stored_len as usize).saturating_sub(number as usize * ToastChunk::LEN);
        let is_its_own = !bytes.is_empty()
            && bytes.len() == rest.min(ToastChunk::LEN)
            && inserted_at.is_none_or(|lsn| lsn < value.first_use)
            && self.checksums[slot].is_none_or(|known| known == sum);
        if !is_its_own {
            self.ambiguous.insert(value.first_slot);
        } else if self.checksums[slot].replace(sum).is_none() {
            self.missing -= 1;
            match (slot * ToastChunk::LEN).checked_sub(self.memory.len()) {
                None => self.memory[slot * ToastChunk::LEN..][..bytes.len()].copy_from_slice(bytes),
                Some(offset) => self.file.write(offset as u64, bytes)?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: ToastTable = (Oid(5), Oid(16400));
    const USE: Lsn = Lsn(100);
    const POINTER: ToastPointer =
        ToastPointer { raw_len: 2000, stored_len: 2000, value: Oid(7), table: TABLE.1 };

    /// Each sighting is a chunk's number, its every byte, its length, and where it is inserted.
    fn found(work_mem: usize, sightings: &[(u32, u8, usize, Option<Lsn>)]) -> Option<Vec<u8>> {
        let mut wanted = WantedValues::default();
        (0..50).for_each(|later| wanted.add(TABLE.0, POINTER, USE + later));
        let limits = Limits { work_mem, spill_directory: std::env::temp_dir() };
        let mut values = ToastedValues::new(wanted, &limits);
        let value = values.wanted.find(TABLE, POINTER.value).next().unwrap();
        for &(number, byte, len, inserted_at) in sightings {
            let chunk = ToastChunk { value: POINTER.value, number, bytes: &vec![byte; len] };
            values.chunks.offer(value, chunk, inserted_at).unwrap();
        }
        values.get(TABLE.0, POINTER).unwrap()
    }

    const FIRST: (u32, u8, usize, Option<Lsn>) = (0, b'a', ToastChunk::LEN, Some(Lsn(50)));
    const LAST: (u32, u8, usize, Option<Lsn>) = (1, b'b', 4, None);

    #[test]
    fn chunks_are_joined_from_memory_and_from_the_file() {
        let whole = [&[b'a'; ToastChunk::LEN][..], b"bbbb"].concat();
        for work_mem in [0, ToastChunk::LEN, 1 << 20] {
            assert_eq!(found(work_mem, &[LAST, FIRST, LAST]).unwrap(), whole);
            assert_eq!(found(work_mem, &[LAST]), None);
        }
    }

    #[test]
    fn an_id_that_may_stand_for_two_values_gives_none() {
        let others = [
            (1, b'c', 4, None),
            (1, b'b', 5, None),
            (2, b'b', 4, None),
            (1, b'b', 4, Some(USE + 1)),
        ];
        for other in others {
            assert_eq!(found(0, &[FIRST, LAST, other]), None, "{other:?}");
            assert_eq!(found(0, &[other, FIRST, LAST]), None, "{other:?}");
        }
    }
}
