//! A sparse member of a tar. Only its data is stored, and the rest reads as zeros.

use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;

use super::contents::{FileExtent, Medium};

/// The shape of a sparse member.
#[derive(Debug)]
pub(super) struct Holes {
    /// Each stretch of data, in order, with where it starts among the stored bytes.
    data: Vec<(Range<u64>, u64)>,
    pub(super) len: u64,
}

impl Holes {
    /// `map` has offsets and lengths in turn. `None` if it does not describe `stored_len` bytes.
    pub(super) fn new(map: &[u64], len: u64, stored_len: u64) -> Option<Self> {
        let (mut data, mut stored, mut reached) = (Vec::new(), 0, 0);
        for &[start, run_len] in map.as_chunks().0 {
            reached = start.checked_add(run_len).filter(|&end| reached <= start && end <= len)?;
            data.push((start..reached, stored));
            stored += run_len;
        }
        (stored == stored_len).then_some(Self { data, len })
    }

    pub(super) fn fill(self: &Arc<Self>, stored: FileExtent) -> FileExtent {
        FileExtent::new(Arc::new(Sparse { holes: Arc::clone(self), stored }), self.len)
    }
}

struct Sparse {
    holes: Arc<Holes>,
    stored: FileExtent,
}

impl Medium for Sparse {
    fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
        let Holes { data, len } = &*self.holes;
        match data.get(data.partition_point(|(run, _)| run.end <= offset)) {
            Some((run, stored)) if run.start <= offset => {
                let [start, end] = [offset, run.end].map(|at| stored + (at - run.start));
                self.stored.part(start..end).read(buffer)
            }
            next => {
                let end = next.map_or(*len, |(run, _)| run.start);
                io::repeat(0).take(end.saturating_sub(offset)).read(buffer)
            }
        }
    }
}
