//! Holds entries until they can be written: in memory up to a limit, and past it in a file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::changes::error::Error;
use crate::changes::format::entry::{BLOCK_LEN, Entry};
use crate::pg::Lsn;
use crate::spill::{Block, Limits, SpillFile};
use crate::xact::Merge;

/// What the allocator and the set of resident blocks spend on each.
const BLOCK_OVERHEAD: usize = 32;
/// Entries of this length together start a block of their own, which saves growing the last one.
const LONG_RUN_LEN: usize = BLOCK_LEN / 8;

/// One transaction's entries. It must be given back to its [`EntryStore`].
#[derive(Debug, Default)]
pub(super) struct EntryList {
    ids: SmallVec<[BlockId; 4]>,
    /// If so, the entries of its blocks may interleave.
    is_merged: bool,
}

/// Nothing more may be appended to a queue that has been merged.
impl Merge for EntryList {
    fn merge(&mut self, other: Self) {
        self.is_merged |= other.is_merged || !(self.ids.is_empty() || other.ids.is_empty());
        self.ids.extend(other.ids);
    }
}

impl EntryList {
    /// Takes all blocks but the first, if they simply follow it.
    pub(super) fn split_off_rest(&mut self) -> Self {
        let kept = if self.is_merged { self.ids.len() } else { self.ids.len().min(1) };
        Self { ids: self.ids.drain(kept..).collect(), is_merged: false }
    }
}

type BlockId = u32;

/// Whole entries of one transaction or subtransaction, in LSN order.
struct Held {
    first: Lsn,
    place: Block,
}

pub(super) struct EntryStore {
    memory_limit: usize,
    blocks: Vec<Held>,
    vacant: Vec<BlockId>,
    resident: FxHashSet<BlockId>,
    memory_used: usize,
    file: SpillFile,
}

impl EntryStore {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            memory_limit: limits.work_mem,
            blocks: Vec::new(),
            vacant: Vec::new(),
            resident: FxHashSet::default(),
            memory_used: 0,
            file: SpillFile::new(limits),
        }
    }

    /// Appends whole entries.
    pub(super) fn append(&mut self, queue: &mut EntryList, packed: &[u8]) -> Result<(), Error> {
        let Some(Entry { lsn, .. }) = Entry::first(packed) else { return Ok(()) };
        match queue.ids.last().map(|&id| &mut self.blocks[id as usize].place) {
            Some(Block::Memory(bytes))
                if bytes.len() + packed.len() <= BLOCK_LEN && packed.len() < LONG_RUN_LEN =>
            {
                self.memory_used -= bytes.capacity();
                bytes.extend_from_slice(packed);
                self.memory_used += bytes.capacity();
            }
            _ => queue.ids.push(self.add_block(lsn, Block::Memory(packed.to_vec()))),
        }
        self.spill_if_full()
    }

    /// Appends a block of whole entries to a queue that is never merged.
    pub(super) fn adopt(&mut self, queue: &mut EntryList, block: Block) -> Result<(), Error> {
        queue.ids.push(self.add_block(Lsn::MIN, block));
        self.spill_if_full()
    }

    fn add_block(&mut self, first: Lsn, place: Block) -> BlockId {
        let id = self.vacant.pop().unwrap_or(self.blocks.len() as BlockId);
        if let Block::Memory(bytes) = &place {
            self.memory_used += bytes.capacity() + BLOCK_OVERHEAD;
            self.resident.insert(id);
        }
        match self.blocks.get_mut(id as usize) {
            Some(slot) => *slot = Held { first, place },
            None => self.blocks.push(Held { first, place }),
        }
        id
    }

    #[inline]
    fn spill_if_full(&mut self) -> Result<(), Error> {
        if self.memory_used <= self.memory_limit { Ok(()) } else { self.spill() }
    }

    /// Moves every block to the file, which keeps the cost linear however many there are.
    fn spill(&mut self) -> Result<(), Error> {
        let mut ids = Vec::from_iter(self.resident.drain());
        // That is the order in which they are likely to be read.
        ids.sort_unstable_by_key(|&id| (self.blocks[id as usize].first, id));
        let mut rest = &ids[..];
        while !rest.is_empty() {
            let lens = rest.iter().map(|&id| self.blocks[id as usize].place.len());
            let together;
            (together, rest) = rest.split_at(SpillFile::sharing(lens));
            let bytes = together.iter().map(|&id| self.blocks[id as usize].place.take_resident());
            for (&id, block) in together.iter().zip(self.file.write(bytes.collect())?) {
                self.blocks[id as usize].place = block;
            }
        }
        self.memory_used = 0;
        Ok(())
    }

    fn remove(&mut self, id: BlockId) -> Block {
        let empty = Block::Memory(Vec::new());
        let place = std::mem::replace(&mut self.blocks[id as usize].place, empty);
        if let Block::Memory(bytes) = &place
            && self.resident.remove(&id)
        {
            self.memory_used -= bytes.capacity() + BLOCK_OVERHEAD;
        }
        self.vacant.push(id);
        place
    }

    fn take(&mut self, id: BlockId) -> Result<Vec<u8>, Error> {
        Ok(self.remove(id).into_bytes()?)
    }

    /// Gives up a queue's blocks, unread.
    pub(super) fn blocks(&mut self, queue: EntryList) -> impl Iterator<Item = Block> {
        queue.ids.into_iter().map(|id| self.remove(id))
    }

    pub(super) fn discard(&mut self, queue: EntryList) {
        self.blocks(queue).for_each(drop);
    }

    /// Visits a queue's entries in LSN order, merging those of its subtransactions.
    ///
    /// A block is loaded only when its turn comes, so one is open for each level of nesting.
    pub(super) fn drain(
        &mut self,
        EntryList { mut ids, .. }: EntryList,
        mut visit: impl FnMut(Entry<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        match ids[..] {
            [] => return Ok(()),
            [only] => return Entry::all(&self.take(only)?).try_for_each(visit),
            _ => {}
        }
        // The rows of one multi-insert share an LSN, so ties go to the earlier block.
        ids.sort_by_key(|&id| self.blocks[id as usize].first);
        let mut waiting = ids.into_iter().enumerate().peekable();
        let mut open: BinaryHeap<Reverse<MergeCursor>> = BinaryHeap::new();
        loop {
            let mut next_waiting =
                || waiting.peek().map(|&(rank, id)| (self.blocks[id as usize].first, rank));
            let turns = [next_waiting(), open.peek().map(|Reverse(cursor)| cursor.turn)];
            let Some(turn) = turns.into_iter().flatten().min() else { return Ok(()) };
            if let Some((_, id)) = waiting.next_if(|_| turns[0] == Some(turn)) {
                open.push(Reverse(MergeCursor { turn, offset: 0, bytes: self.take(id)? }));
            } else if let Some(Reverse(mut cursor)) = open.pop() {
                let others = [turns[0], open.peek().map(|Reverse(cursor)| cursor.turn)];
                if cursor.visit_until(others.into_iter().flatten().min(), &mut visit)? {
                    open.push(Reverse(cursor));
                }
            }
        }
    }

    /// Visits the entries of a queue that was never merged, last first.
    pub(super) fn drain_backwards(
        &mut self,
        queue: EntryList,
        mut visit: impl FnMut(Entry<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for id in queue.ids.into_iter().rev() {
            let bytes = self.take(id)?;
            Entry::all(&bytes).collect::<Vec<_>>().into_iter().rev().try_for_each(&mut visit)?;
        }
        Ok(())
    }
}

/// An entry's LSN, then its block's rank.
type Turn = (Lsn, usize);

/// A block being merged. No two have the same turn, so that alone orders them.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MergeCursor {
    turn: Turn,
    offset: usize,
    bytes: Vec<u8>,
}

impl MergeCursor {
    /// Returns whether entries remain.
    fn visit_until(
        &mut self,
        limit: Option<Turn>,
        visit: &mut impl FnMut(Entry<'_>) -> Result<(), Error>,
    ) -> Result<bool, Error> {
        while let Some(entry) = Entry::first(&self.bytes[self.offset..]) {
            self.turn.0 = entry.lsn;
            if limit.is_some_and(|limit| limit < self.turn) {
                return Ok(true);
            }
            visit(entry)?;
            self.offset += entry.packed_len();
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::changes::format::entry::{Entries, EntryKind};

    fn packed(lsn: usize, text: &[u8]) -> Vec<u8> {
        let mut packed = Vec::new();
        Entries { lsn: Lsn(lsn as u64), packed: &mut packed }
            .push(EntryKind::Warning, |out| out.extend(text));
        packed
    }

    proptest! {
        /// Each record belongs to one of five subtransactions, the last of which aborts.
        #[test]
        fn entries_return_in_order_at_any_memory_limit(
            records in prop::collection::vec((0..5usize, 1..4u8, 0..40_000usize), 0..30),
            memory_limit in 0..300_000usize,
        ) {
            let mut store = EntryStore::new(&Limits { work_mem: memory_limit, spill_directory: std::env::temp_dir() });
            let mut queues: [EntryList; 5] = Default::default();
            let mut expected = Vec::new();
            for (lsn, &(owner, rows, len)) in records.iter().enumerate() {
                for row in 0..rows {
                    let entry = packed(lsn, &vec![row; len]);
                    store.append(&mut queues[owner], &entry).unwrap();
                    prop_assert!(store.memory_used <= memory_limit);
                    expected.extend((owner < 4).then_some((Lsn(lsn as u64), vec![row; len])));
                }
            }
            let [mut top, committed @ .., aborted] = queues;
            store.discard(aborted);
            committed.into_iter().for_each(|queue| top.merge(queue));
            let mut drained = Vec::new();
            store.drain(top, |entry| {
                drained.push((entry.lsn, entry.bytes.to_vec()));
                Ok(())
            }).unwrap();
            prop_assert!(drained == expected);
            prop_assert_eq!(store.memory_used, 0);
        }
    }

    #[test]
    fn a_failed_spill_names_the_directory() {
        let mut store =
            EntryStore::new(&Limits { work_mem: 0, spill_directory: "/no/such/directory".into() });
        let error = store.append(&mut EntryList::default(), &packed(1, b"row")).unwrap_err();
        assert!(error.to_string().contains("/no/such/directory"), "{error}");
    }
}
