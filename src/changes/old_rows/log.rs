//! One shard's old row versions, by the LSN of the record that deleted or updated each.
//!
//! ```text
//! 0 LSN   8 length   10 xl_heap_header, tuple
//! ```

use crate::pg::tuple::Tuple;
use crate::pg::{Fields, Lsn};
use crate::spill::{Checksum, Error, Limits, TempFile};

/// Each of the second scan's batches reads a block again, so they are short.
const BLOCK_LEN: usize = 32 << 10;

enum BlockPlace {
    Memory(Box<[u8]>),
    File { offset: u64, len: usize, checksum: Checksum },
}

pub(super) struct OldLog {
    /// Each with the LSN of its last entry.
    blocks: Vec<(Lsn, BlockPlace)>,
    open: Vec<u8>,
    last: Lsn,
    memory_left: usize,
    file: TempFile,
    file_len: u64,
}

/// A reader's place in a log. It only moves forwards.
#[derive(Default)]
pub(super) struct LogCursor {
    block: Vec<u8>,
    offset: usize,
    last: Lsn,
}

impl OldLog {
    pub(super) fn new(limits: &Limits) -> Self {
        Self {
            blocks: Vec::new(),
            open: Vec::new(),
            last: Lsn::MIN,
            memory_left: limits.work_mem,
            file: TempFile::new(limits),
            file_len: 0,
        }
    }

    /// Entries must come in LSN order.
    #[inline]
    pub(super) fn push(&mut self, lsn: Lsn, tuple: Tuple<'_>) -> Result<(), Error> {
        let header = tuple.wal_header();
        self.open.extend_from_slice(&lsn.0.to_le_bytes());
        self.open.extend_from_slice(&((header.len() + tuple.body.len()) as u16).to_le_bytes());
        self.open.extend_from_slice(&header);
        self.open.extend_from_slice(tuple.body);
        self.last = lsn;
        if self.open.len() >= BLOCK_LEN { self.flush() } else { Ok(()) }
    }

    /// Makes the entries so far readable.
    pub(super) fn flush(&mut self) -> Result<(), Error> {
        let (offset, len) = (self.file_len, self.open.len());
        let place = if let Some(left) = self.memory_left.checked_sub(len) {
            self.memory_left = left;
            BlockPlace::Memory(self.open.as_slice().into())
        } else {
            self.file.write(offset, &self.open)?;
            self.file_len += len as u64;
            BlockPlace::File { offset, len, checksum: Checksum::of(&self.open) }
        };
        self.blocks.push((self.last, place));
        self.open.clear();
        Ok(())
    }

    #[inline]
    pub(super) fn get<'c>(
        &self,
        lsn: Lsn,
        cursor: &'c mut LogCursor,
    ) -> Result<Option<Tuple<'c>>, Error> {
        if cursor.last < lsn {
            let index = self.blocks.partition_point(|(last, _)| *last < lsn);
            let Some((last, place)) = self.blocks.get(index) else { return Ok(None) };
            cursor.block.clear();
            match *place {
                BlockPlace::Memory(ref bytes) => cursor.block.extend_from_slice(bytes),
                BlockPlace::File { offset, len, checksum } => {
                    cursor.block.resize(len, 0);
                    self.file.read(offset, &mut cursor.block, checksum)?;
                }
            }
            (cursor.offset, cursor.last) = (0, *last);
        }
        let LogCursor { block, offset, .. } = cursor;
        while let Some((found, bytes, len)) = entry(&block[*offset..]).filter(|it| it.0 <= lsn) {
            *offset += len;
            if found == lsn {
                return Ok(Tuple::from_wal(bytes).ok());
            }
        }
        Ok(None)
    }
}

/// The first entry's LSN, tuple and whole length.
#[inline]
fn entry(bytes: &[u8]) -> Option<(Lsn, &[u8], usize)> {
    let mut fields = Fields::new(bytes);
    let (lsn, len) = (fields.lsn().ok()?, fields.u16().ok()?);
    let tuple = fields.bytes(len.into()).ok()?;
    Some((lsn, tuple, bytes.len() - fields.rest().len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_version_is_found_by_its_lsn_in_memory_and_in_the_file() {
        let limits = Limits { work_mem: 3 * BLOCK_LEN, spill_directory: std::env::temp_dir() };
        let (mut log, mut cursor) = (OldLog::new(&limits), LogCursor::default());
        let body = |lsn: u64| vec![lsn as u8; 1 + lsn as usize % 500];
        let header = Tuple { infomask2: 1, infomask: 0, hoff: 24, body: &[] };
        for lsn in (3..6000).step_by(3) {
            log.push(Lsn(lsn), Tuple { body: &body(lsn), ..header }).unwrap();
        }
        log.flush().unwrap();
        assert!(log.file_len > 0);
        for lsn in (1..7000).step_by(7) {
            let found = log.get(Lsn(lsn), &mut cursor).unwrap().map(|tuple| tuple.body.to_vec());
            assert_eq!(found, (lsn % 3 == 0 && lsn < 6000).then(|| body(lsn)));
        }
    }
}
