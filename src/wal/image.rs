//! Full-page images: a page without its free space (the hole), perhaps compressed.

use super::bytes::take;
use crate::pg::{ImageFlags, Malformed, PAGE_SIZE, pglz};

const HAS_HOLE: u8 = 0x01;

/// `XLogRecordBlockImageHeader`: stored length (2), hole offset (2), flags (1), and the hole's
/// length (2) if the image both has a hole and is compressed.
#[derive(Clone, Copy, Default)]
pub(super) struct ImageHeader {
    pub(super) len: u16,
    hole_offset: u16,
    hole_len: u16,
    info: u8,
}

impl ImageHeader {
    pub(super) fn decode(rest: &mut &[u8], flags: &ImageFlags) -> Result<Self, Malformed> {
        const PAGE: u16 = PAGE_SIZE as u16;
        let len = u16::from_le_bytes(take(rest)?);
        let hole_offset = u16::from_le_bytes(take(rest)?);
        let [info] = take(rest)?;
        let has_hole = info & HAS_HOLE != 0;
        let compressed = info & (flags.pglz | flags.lz4 | flags.zstd) != 0;
        let hole_len = match (compressed, has_hole) {
            (true, true) => u16::from_le_bytes(take(rest)?),
            (true, false) => 0,
            (false, _) => PAGE.saturating_sub(len),
        };
        let hole_is_sound = if has_hole {
            hole_offset != 0 && hole_len != 0 && hole_offset.saturating_add(hole_len) <= PAGE
        } else {
            hole_offset == 0 && hole_len == 0
        };
        if !hole_is_sound || len > PAGE || (compressed && len == PAGE) {
            return Err(Malformed("a page image's length and hole do not make a page"));
        }
        Ok(Self { len, hole_offset, hole_len, info })
    }
}

/// How an image is compressed (`wal_compression`).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ImageCompression {
    Pglz,
    Lz4,
    Zstd,
}

/// A page image inside a record.
#[derive(Clone, Copy)]
pub(crate) struct Image<'a> {
    pub(super) header: ImageHeader,
    pub(super) bytes: &'a [u8],
    pub(super) flags: &'static ImageFlags,
}

impl Image<'_> {
    /// The bytes it takes up in the record.
    pub(crate) fn stored_len(&self) -> usize {
        self.bytes.len()
    }

    /// The hole's offset and length.
    pub(crate) fn hole(&self) -> (u16, u16) {
        (self.header.hole_offset, self.header.hole_len)
    }

    /// False for an image that is there only for `wal_consistency_checking`.
    pub(crate) fn is_applied(&self) -> bool {
        self.header.info & self.flags.apply != 0
    }

    pub(crate) fn compression(&self) -> Option<ImageCompression> {
        [
            (self.flags.pglz, ImageCompression::Pglz),
            (self.flags.lz4, ImageCompression::Lz4),
            (self.flags.zstd, ImageCompression::Zstd),
        ]
        .into_iter()
        .find_map(|(bit, method)| (self.header.info & bit != 0).then_some(method))
    }

    /// Replaces the contents of `page` with the whole page.
    pub(crate) fn restore(&self, page: &mut Vec<u8>) -> Result<(), Malformed> {
        let hole_start = usize::from(self.header.hole_offset);
        let hole_end = hole_start + usize::from(self.header.hole_len);
        let raw_len = PAGE_SIZE - usize::from(self.header.hole_len);
        page.clear();
        page.reserve_exact(PAGE_SIZE);
        let restored_len = match self.compression() {
            None => {
                page.extend_from_slice(self.bytes);
                Some(page.len())
            }
            Some(ImageCompression::Pglz) => {
                pglz::decompress(self.bytes, raw_len, page).ok().map(|()| page.len())
            }
            Some(ImageCompression::Lz4) => {
                page.resize(raw_len, 0);
                lz4_flex::block::decompress_into(self.bytes, page).ok()
            }
            Some(ImageCompression::Zstd) => {
                page.resize(raw_len, 0);
                zstd::bulk::decompress_to_buffer(self.bytes, page).ok()
            }
        };
        if restored_len != Some(raw_len) {
            return Err(Malformed("a page image does not decompress to a page"));
        }
        page.resize(PAGE_SIZE, 0);
        page.copy_within(hole_start..raw_len, hole_end);
        page[hole_start..hole_end].fill(0);
        Ok(())
    }
}
