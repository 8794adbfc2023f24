//! Blocks of any length, which wait in memory or in a temporary file.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::file::{Checksum, Error, Limits, TempFile};

/// Blocks that lie next to each other are written together, up to this length.
const WRITE_LEN: usize = 64 << 10;

pub(crate) enum Block {
    Memory(Vec<u8>),
    File(SpilledBlock),
}

impl Block {
    pub(crate) fn into_bytes(self) -> Result<Vec<u8>, Error> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            Self::File(SpilledBlock { ref file, offset, len, checksum }) => {
                let mut bytes = vec![0; len];
                file.borrow().file.read(offset, &mut bytes, checksum).map(|()| bytes)
            }
        }
    }
}

/// Its space is used again once it is dropped.
pub(crate) struct SpilledBlock {
    file: Rc<RefCell<Shared>>,
    offset: u64,
    len: usize,
    checksum: Checksum,
}

impl Drop for SpilledBlock {
    fn drop(&mut self) {
        self.file.borrow_mut().free.give_back(self.offset, self.len as u64);
    }
}

struct Shared {
    file: TempFile,
    free: FreeSpace,
}

pub(crate) struct SpillFile {
    shared: Rc<RefCell<Shared>>,
    /// What is yet to be written, and its offset.
    pending: (u64, Vec<u8>),
}

impl SpillFile {
    pub(crate) fn new(limits: &Limits) -> Self {
        let shared = Shared { file: TempFile::new(limits), free: FreeSpace::new() };
        Self { shared: Rc::new(RefCell::new(shared)), pending: (0, Vec::new()) }
    }

    /// The block can be read only after a [`Self::flush`].
    pub(crate) fn write(&mut self, block: Vec<u8>) -> Result<Block, Error> {
        let (len, checksum) = (block.len(), Checksum::of(&block));
        let offset = self.shared.borrow_mut().free.take(len as u64);
        let (start, bytes) = &mut self.pending;
        if offset == *start + bytes.len() as u64 && bytes.len() + len <= WRITE_LEN {
            bytes.extend(block);
        } else {
            self.flush()?;
            self.pending = (offset, block);
        }
        Ok(Block::File(SpilledBlock { file: Rc::clone(&self.shared), offset, len, checksum }))
    }

    pub(crate) fn flush(&mut self) -> Result<(), Error> {
        let (offset, bytes) = std::mem::take(&mut self.pending);
        self.shared.borrow_mut().file.write(offset, &bytes)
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

    fn spilled(file: &mut SpillFile, block: &[u8]) -> Block {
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
            assert!(matches!(extents[0], Block::File(SpilledBlock { offset: 3, .. })));
        }
        assert_eq!(old.into_bytes().unwrap(), b"old");
    }
}
