//! pgmoneta's `.lz4` files, which are not lz4 frames.
//!
//! ```text
//! until the file ends:   a length in 32 bits, then an lz4 block of that length
//! ```
//!
//! A block unpacks to at most 4 kB, and may refer back into the blocks before it. There is no
//! signature and no checksum.

use std::io::{self, BufRead, Read};

const BLOCK_LEN: usize = 4096;
/// `LZ4_COMPRESSBOUND(BLOCK_LEN)`
const MAX_PACKED_LEN: usize = BLOCK_LEN + BLOCK_LEN / 255 + 16;
/// The furthest that an lz4 match reaches back.
const WINDOW_LEN: usize = 64 << 10;

fn packed_len(bytes: [u8; 4]) -> Option<usize> {
    Some(u32::from_le_bytes(bytes) as usize).filter(|len| (1..=MAX_PACKED_LEN).contains(len))
}

pub(super) fn starts_with_a_block(head: &[u8]) -> bool {
    head.first_chunk().copied().and_then(packed_len).is_some()
}

pub(super) struct Lz4Decoder<R> {
    input: R,
    /// The latest output, of which the first `delivered` bytes have been read.
    window: Vec<u8>,
    delivered: usize,
}

impl<R: BufRead> Lz4Decoder<R> {
    pub(super) fn new(input: R) -> Self {
        Self { input, window: Vec::new(), delivered: 0 }
    }

    fn unpack_block(&mut self) -> io::Result<()> {
        let (mut len, mut packed, mut block) = ([0; 4], [0; MAX_PACKED_LEN], [0; BLOCK_LEN]);
        self.input.read_exact(&mut len)?;
        let len = packed_len(len).ok_or_else(|| io::Error::other("a block's length is impossible"));
        let packed = &mut packed[..len?];
        self.input.read_exact(packed)?;
        if self.window.len() >= 4 * WINDOW_LEN {
            self.window.drain(..self.window.len() - WINDOW_LEN);
            self.delivered = WINDOW_LEN;
        }
        let len = lz4_flex::block::decompress_into_with_dict(packed, &mut block, &self.window);
        self.window.extend_from_slice(&block[..len.map_err(io::Error::other)?]);
        Ok(())
    }
}

impl<R: BufRead> Read for Lz4Decoder<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.delivered == self.window.len() && !self.input.fill_buf()?.is_empty() {
            self.unpack_block()?;
        }
        let len = (&self.window[self.delivered..]).read(buffer)?;
        self.delivered += len;
        Ok(len)
    }
}
