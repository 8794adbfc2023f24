//! Blocks of any length, which wait in memory or in a temporary file.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;

use super::file::{Checksum, Error, Limits, TempFile};

/// Short blocks share a piece of the file of up to this length, and are read and freed together.
const SHARED_LEN: usize = 16 << 10;

pub(crate) enum Block {
    Memory(Vec<u8>),
    File(Rc<Piece>, Range<usize>),
}

impl Block {
    /// The bytes of a block that is in memory, which is left empty.
    pub(crate) fn take_resident(&mut self) -> Vec<u8> {
        match self {
            Self::Memory(bytes) => std::mem::take(bytes),
            Self::File(..) => Vec::new(),
        }
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Memory(bytes) => bytes.len(),
            Self::File(_, range) => range.len(),
        }
    }

    pub(crate) fn into_bytes(self) -> Result<Vec<u8>, Error> {
        match self {
            Self::Memory(bytes) => Ok(bytes),
            Self::File(piece, range) if range.len() == piece.len => piece.read(),
            Self::File(piece, range) => piece.read_part(range),
        }
    }
}

/// Its space is used again once all its blocks are dropped.
pub(crate) struct Piece {
    file: SpillFile,
    offset: u64,
    len: usize,
    checksum: Checksum,
}

impl Piece {
    fn read(&self) -> Result<Vec<u8>, Error> {
        let mut bytes = vec![0; self.len];
        self.file.0.borrow().file.read(self.offset, &mut bytes, self.checksum).map(|()| bytes)
    }

    fn read_part(&self, range: Range<usize>) -> Result<Vec<u8>, Error> {
        let known = self.file.0.borrow_mut().last_read.take_if(|last| last.0 == self.offset);
        let bytes = known.map_or_else(|| self.read(), |(_, bytes)| Ok(bytes))?;
        let part = bytes[range].to_vec();
        self.file.0.borrow_mut().last_read = Some((self.offset, bytes));
        Ok(part)
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        let mut state = self.file.0.borrow_mut();
        state.free.give_back(self.offset, self.len as u64);
        state.last_read.take_if(|last| last.0 == self.offset);
    }
}

struct SpillState {
    file: TempFile,
    free: FreeSpace,
    /// The offset and the bytes of the shared piece that was read last.
    last_read: Option<(u64, Vec<u8>)>,
}

#[derive(Clone)]
pub(crate) struct SpillFile(Rc<RefCell<SpillState>>);

impl SpillFile {
    pub(crate) fn new(limits: &Limits) -> Self {
        let (file, free) = (TempFile::new(limits), FreeSpace::new());
        Self(Rc::new(RefCell::new(SpillState { file, free, last_read: None })))
    }

    /// How many of the blocks with these lengths to write together: at least the first.
    pub(crate) fn sharing(lens: impl Iterator<Item = usize>) -> usize {
        let mut sum = 0;
        let fits = |len: &usize| {
            sum += len;
            sum <= SHARED_LEN
        };
        lens.take_while(fits).count().max(1)
    }

    pub(crate) fn write(&self, blocks: Vec<Vec<u8>>) -> Result<impl Iterator<Item = Block>, Error> {
        let bytes = match &blocks[..] {
            [only] => Cow::Borrowed(only),
            several => Cow::Owned(several.concat()),
        };
        let (len, checksum) = (bytes.len(), Checksum::of(&bytes));
        let offset = self.0.borrow_mut().free.take(len as u64);
        let piece = Rc::new(Piece { file: self.clone(), offset, len, checksum });
        self.0.borrow_mut().file.write(offset, &bytes)?;
        let mut end = 0;
        Ok(blocks.into_iter().map(move |block| {
            end += block.len();
            Block::File(Rc::clone(&piece), end - block.len()..end)
        }))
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

    fn spilled(file: &SpillFile, blocks: &[&[u8]]) -> Vec<Block> {
        file.write(blocks.iter().map(|block| block.to_vec()).collect()).unwrap().collect()
    }

    #[test]
    fn space_is_used_again_while_an_old_block_waits() {
        let file = SpillFile::new(&Limits { work_mem: 0, spill_directory: std::env::temp_dir() });
        let old = spilled(&file, &[b"old"]).remove(0);
        for byte in 0..100 {
            let mut blocks = spilled(&file, &[&[byte; 2], &[byte; 3], b"unread"]);
            assert!(matches!(&blocks[0], Block::File(piece, _) if piece.offset == 3));
            assert_eq!(blocks.remove(1).into_bytes().unwrap(), [byte; 3]);
            assert_eq!(blocks.remove(0).into_bytes().unwrap(), [byte; 2]);
        }
        assert_eq!(old.into_bytes().unwrap(), b"old");
    }
}
