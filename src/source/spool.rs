//! One temporary file with no name, shared out in slots, so that no way of ending leaves it behind.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::codec;
use super::contents::Medium;
use super::error::ReadError;
use crate::pg::PAGE_SIZE;

const SLOT_LEN: usize = 8 * PAGE_SIZE;

/// What `len` bytes take of the file.
pub(super) fn space_for(len: u64) -> u64 {
    len.checked_next_multiple_of(SLOT_LEN as u64).unwrap_or(u64::MAX)
}

pub(super) struct Spool {
    file: File,
    slots: Mutex<Slots>,
}

#[derive(Default)]
struct Slots {
    free: Vec<u64>,
    count: u64,
}

impl Spool {
    pub(super) fn create() -> Result<Arc<Self>, ReadError> {
        let file = tempfile::tempfile().map_err(ReadError::temporary)?;
        Ok(Arc::new(Self { file, slots: Mutex::default() }))
    }

    fn slots(&self) -> MutexGuard<'_, Slots> {
        self.slots.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn take_slot(&self) -> u64 {
        let mut slots = self.slots();
        slots.free.pop().unwrap_or_else(|| {
            slots.count += 1;
            (slots.count - 1) * SLOT_LEN as u64
        })
    }

    /// Keeps all of `input`, until the result is dropped.
    pub(super) fn store(self: &Arc<Self>, mut input: impl Read) -> Result<Spooled, ReadError> {
        let mut stored =
            Spooled { spool: Arc::clone(self), slots: Vec::new(), checksums: Vec::new(), len: 0 };
        let mut buffer = vec![0; SLOT_LEN];
        loop {
            let (len, outcome) = codec::fill(&mut input, &mut buffer);
            outcome?;
            if len > 0 {
                let slot = self.take_slot();
                stored.slots.push(slot);
                self.file.write_all_at(&buffer[..len], slot).map_err(ReadError::temporary)?;
                stored.checksums.extend(buffer[..len].chunks(PAGE_SIZE).map(crc32fast::hash));
                stored.len += len as u64;
            }
            if len < SLOT_LEN {
                return Ok(stored);
            }
        }
    }
}

/// Bytes in a [`Spool`].
pub(super) struct Spooled {
    spool: Arc<Spool>,
    /// Where each of its slots starts in the file.
    slots: Vec<u64>,
    /// One for each page, so that a bad disk cannot become a wrong row.
    checksums: Vec<u32>,
    len: u64,
}

impl Spooled {
    pub(super) fn len(&self) -> u64 {
        self.len
    }

    /// `offset` is at a page boundary, and `buffer` holds whole pages.
    fn read_pages(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let (slot, in_slot) = (offset / SLOT_LEN as u64, offset % SLOT_LEN as u64);
        let len = (buffer.len() as u64).min(SLOT_LEN as u64 - in_slot).min(self.len - offset);
        let pages = &mut buffer[..len as usize];
        let read = self.spool.file.read_exact_at(pages, self.slots[slot as usize] + in_slot);
        read.map_err(ReadError::temporary)?;
        let mut checksums =
            pages.chunks(PAGE_SIZE).zip(&self.checksums[offset as usize / PAGE_SIZE..]);
        if checksums.any(|(page, &expected)| crc32fast::hash(page) != expected) {
            let cause = io::Error::other("it does not hold what was written to it");
            return Err(ReadError::temporary(cause).into());
        }
        Ok(pages.len())
    }
}

impl Medium for Spooled {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let in_page = offset as usize % PAGE_SIZE;
        if offset >= self.len {
            Ok(0)
        } else if in_page == 0 && buffer.len() >= PAGE_SIZE {
            self.read_pages(buffer.as_chunks_mut::<PAGE_SIZE>().0.as_flattened_mut(), offset)
        } else {
            let mut page = [0; PAGE_SIZE];
            let len = self.read_pages(&mut page, offset - in_page as u64)?;
            (&page[in_page..len]).read(buffer)
        }
    }
}

impl Drop for Spooled {
    fn drop(&mut self) {
        self.spool.slots().free.extend(self.slots.iter().rev());
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::contents::FileExtent;

    fn read_from(stored: &Arc<Spooled>, offset: usize) -> io::Result<Vec<u8>> {
        let whole = FileExtent::new(Arc::<Spooled>::clone(stored), stored.len());
        let mut bytes = Vec::new();
        whole.part(offset as u64..stored.len()).read_to_end(&mut bytes).map(|_| bytes)
    }

    #[test]
    fn slots_are_reused_and_read_back_from_any_offset() {
        let spool = Spool::create().unwrap();
        let bytes: Vec<u8> = std::iter::repeat_with(|| fastrand::u8(..)).take(200_000).collect();
        let [first, _second] = [SLOT_LEN, 1].map(|len| spool.store(&bytes[..len]).unwrap());
        drop(first);
        let stored = Arc::new(spool.store(&*bytes).unwrap());
        assert_eq!(spool.slots().count, 5);
        for offset in [0, 1, PAGE_SIZE, SLOT_LEN - 1, SLOT_LEN, 199_999, 200_000] {
            assert!(read_from(&stored, offset).unwrap() == bytes[offset..], "{offset}");
        }
    }

    #[test]
    fn a_changed_byte_is_noticed() {
        let spool = Spool::create().unwrap();
        let stored = Arc::new(spool.store(&[7; 3 * PAGE_SIZE][..]).unwrap());
        spool.file.write_all_at(&[8], 2 * PAGE_SIZE as u64).unwrap();
        assert!(read_from(&stored, 0).unwrap_err().to_string().contains("temporary file"));
    }
}
