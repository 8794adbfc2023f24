//! The temporary file for blocks that do not fit in memory.

use std::collections::{BTreeMap, BTreeSet};

use crate::changes::format::entry::BLOCK_LEN;
use crate::spill::{Checksum, Error, Limits, TempFile};

/// Where a block is in the file.
pub(super) struct SpilledBlock {
    offset: u64,
    len: usize,
    checksum: Checksum,
}

pub(super) struct SpillFile {
    file: TempFile,
    free: FreeSpace,
    /// Blocks that lie next to each other are written together, from this offset.
    pending: (u64, Vec<u8>),
}

impl SpillFile {
    pub(super) fn new(limits: &Limits) -> Self {
        Self { file: TempFile::new(limits), free: FreeSpace::new(), pending: (0, Vec::new()) }
    }

    /// The block can be read only after a [`Self::flush`].
    pub(super) fn write(&mut self, block: Vec<u8>) -> Result<SpilledBlock, Error> {
        let (len, checksum) = (block.len(), Checksum::of(&block));
        let offset = self.free.take(len as u64);
        let (start, bytes) = &mut self.pending;
        if offset == *start + bytes.len() as u64 && bytes.len() + len <= BLOCK_LEN {
            bytes.extend(block);
        } else {
            self.flush()?;
            self.pending = (offset, block);
        }
        Ok(SpilledBlock { offset, len, checksum })
    }

    pub(super) fn flush(&mut self) -> Result<(), Error> {
        let (offset, bytes) = std::mem::take(&mut self.pending);
        self.file.write(offset, &bytes)
    }

    /// Reads a block, and frees its space.
    pub(super) fn take(&mut self, extent: SpilledBlock) -> Result<Vec<u8>, Error> {
        let mut block = vec![0; extent.len];
        self.file.read(extent.offset, &mut block, extent.checksum)?;
        self.discard(extent);
        Ok(block)
    }

    pub(super) fn discard(&mut self, extent: SpilledBlock) {
        self.free.give_back(extent.offset, extent.len as u64);
    }
}

/// The unused stretches of an endless file, so that it grows only with what waits in it.
struct FreeSpace {
    len_at: BTreeMap<u64, u64>,
    by_len: BTreeSet<(u64, u64)>,
}

impl FreeSpace {
    fn new() -> Self {
        Self { len_at: [(0, u64::MAX)].into(), by_len: [(u64::MAX, 0)].into() }
    }

    /// Takes the start of the shortest stretch that is long enough.
    fn take(&mut self, len: u64) -> u64 {
        let &(_, offset) = self.by_len.range((len, 0)..).next().expect("the last has no end");
        let rest = self.remove(offset) - len;
        if rest > 0 {
            self.insert(offset + len, rest);
        }
        offset
    }

    fn give_back(&mut self, mut offset: u64, mut len: u64) {
        len += self.remove(offset + len);
        if let Some((&before, &before_len)) = self.len_at.range(..offset).next_back()
            && before + before_len == offset
        {
            (offset, len) = (before, self.remove(before) + len);
        }
        self.insert(offset, len);
    }

    fn insert(&mut self, offset: u64, len: u64) {
        self.len_at.insert(offset, len);
        self.by_len.insert((len, offset));
    }

    /// Returns the length of the stretch that starts at `offset`, or 0 if none does.
    fn remove(&mut self, offset: u64) -> u64 {
        let len = self.len_at.remove(&offset).unwrap_or(0);
        self.by_len.remove(&(len, offset));
        len
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spilled(file: &mut SpillFile, block: &[u8]) -> SpilledBlock {
        let extent = file.write(block.to_vec()).unwrap();
        file.flush().unwrap();
        extent
    }

    #[test]
    fn space_is_used_again_while_an_old_block_waits() {
        let mut file =
            SpillFile::new(&Limits { work_mem: 0, spill_directory: std::env::temp_dir() });
        let old = spilled(&mut file, b"old");
        for len in 1..100 {
            let extents = [0, 1, 2].map(|byte| spilled(&mut file, &vec![byte; len]));
            assert_eq!(extents[0].offset, 3);
            extents.into_iter().for_each(|extent| file.discard(extent));
        }
        assert_eq!(file.take(old).unwrap(), b"old");
    }
}
