//! A catalog tuple kept for the next update to build on. Half of one is the padding of its name.

use crate::pg::tuple::Tuple;

/// A tuple without its longest run of zeros.
#[derive(Debug)]
pub(super) struct PackedTuple {
    bytes: Box<[u8]>,
    gap_at: u16,
    gap_len: u8,
    hoff: u8,
    infomask2: u16,
    infomask: u16,
}

impl PackedTuple {
    pub(super) fn new(Tuple { infomask2, infomask, hoff, body }: Tuple<'_>) -> Self {
        let (mut gap, mut run) = (0..0, 0);
        for (index, &byte) in body.iter().enumerate().take(u8::MAX.into()) {
            run = if byte == 0 { run + 1 } else { 0 };
            if run > gap.len() {
                gap = index + 1 - run..index + 1;
            }
        }
        let bytes = [&body[..gap.start], &body[gap.end..]].concat().into();
        Self {
            bytes,
            gap_at: gap.start as u16,
            gap_len: gap.len() as u8,
            hoff,
            infomask2,
            infomask,
        }
    }

    pub(super) fn with<T>(&self, read: impl FnOnce(Tuple<'_>) -> T) -> T {
        let (before, after) = self.bytes.split_at(self.gap_at.into());
        let body = &[before, &[0; u8::MAX as usize][..self.gap_len.into()], after].concat();
        read(Tuple { infomask2: self.infomask2, infomask: self.infomask, hoff: self.hoff, body })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tuple_comes_back_as_it_was() {
        for body in [&[][..], &[1, 2], &[0, 1, 0, 0, 0, 2, 0], &[0; 600]] {
            let tuple = Tuple { infomask2: 3, infomask: 1, hoff: 24, body };
            PackedTuple::new(tuple).with(|unpacked| assert_eq!(unpacked, tuple));
        }
    }
}
