//! The headers at the start of a record's body, checked as `DecodeXLogRecord` checks them.
//!
//! ```text
//! id 0..=32   fork and flags (1), data length (2), [image header], [file (12)], block (4)
//! id 252      top-level xid (4)
//! id 253      replication origin (2)
//! id 254/255  length of the main data (4 or 1); always the last header
//! then        each block's image and data, in order; then the main data
//! ```
//!
//! This runs for every record, so it reads plain slices instead of going through `Fields`.

use super::image::ImageHeader;
use crate::pg::{BlockNumber, FileNode, Fork, Layout, Malformed, Oid, Xid};

const MAX_BLOCK_ID: u8 = 32;
const ID_TOP_XID: u8 = 252;
const ID_ORIGIN: u8 = 253;
const ID_DATA_LONG: u8 = 254;
const ID_DATA_SHORT: u8 = 255;

const FORK_MASK: u8 = 0x0F;
const HAS_IMAGE: u8 = 0x10;
const HAS_DATA: u8 = 0x20;
const WILL_INIT: u8 = 0x40;
const SAME_FILE: u8 = 0x80;

#[derive(Clone, Copy, Default)]
pub(super) struct BlockHeader {
    pub(super) id: u8,
    flags: u8,
    pub(super) data_len: u16,
    pub(super) image: ImageHeader,
    pub(super) file: FileNode,
    pub(super) block: BlockNumber,
    /// Where this block's image and data start, counted from the end of the headers.
    pub(super) payload_offset: usize,
}

impl BlockHeader {
    #[inline]
    pub(super) fn fork(&self) -> Fork {
        Fork(self.flags & FORK_MASK)
    }

    #[inline]
    pub(super) fn has_image(&self) -> bool {
        self.flags & HAS_IMAGE != 0
    }

    #[inline]
    pub(super) fn will_init(&self) -> bool {
        self.flags & WILL_INIT != 0
    }
}

/// Where each part of a body lies. A reader reuses one for all its records.
pub(super) struct BodyParts {
    blocks: [BlockHeader; MAX_BLOCK_ID as usize + 1],
    block_count: usize,
    pub(super) payload_start: usize,
    pub(super) main_len: usize,
    pub(super) image_len: u32,
    pub(super) origin: u16,
    pub(super) top_xid: Xid,
}

#[inline(always)]
pub(super) fn take<const N: usize>(rest: &mut &[u8]) -> Result<[u8; N], Malformed> {
    let (bytes, tail) = rest.split_first_chunk().ok_or(Malformed::TOO_SHORT)?;
    *rest = tail;
    Ok(*bytes)
}

#[inline(always)]
fn take_u32(rest: &mut &[u8]) -> Result<u32, Malformed> {
    take(rest).map(u32::from_le_bytes)
}

#[inline(always)]
fn take_file(rest: &mut &[u8]) -> Result<FileNode, Malformed> {
    Ok(FileNode {
        tablespace: Oid(take_u32(rest)?),
        database: Oid(take_u32(rest)?),
        number: Oid(take_u32(rest)?),
    })
}

impl BodyParts {
    pub(super) fn new() -> Self {
        Self {
            blocks: [BlockHeader::default(); _],
            block_count: 0,
            payload_start: 0,
            main_len: 0,
            image_len: 0,
            origin: 0,
            top_xid: Xid::INVALID,
        }
    }

    #[inline]
    pub(super) fn blocks(&self) -> &[BlockHeader] {
        &self.blocks[..self.block_count]
    }

    /// On success every part lies inside `body`, and together they fill it exactly.
    #[inline(always)]
    pub(super) fn decode(&mut self, body: &[u8], layout: &Layout) -> Result<(), Malformed> {
        (self.block_count, self.main_len, self.image_len) = (0, 0, 0);
        (self.origin, self.top_xid) = (0, Xid::INVALID);
        if self.decode_commonest(body).is_some() {
            return Ok(());
        }
        let mut rest = body;
        let mut payload_len = 0;
        while rest.len() > payload_len {
            match take(&mut rest)? {
                [ID_DATA_SHORT] => {
                    self.main_len = usize::from(take::<1>(&mut rest)?[0]);
                    break;
                }
                [id @ 0..=MAX_BLOCK_ID] => {
                    payload_len += self.decode_block(id, payload_len, &mut rest, layout)?;
                }
                [ID_DATA_LONG] => {
                    self.main_len = take_u32(&mut rest)? as usize;
                    break;
                }
                [ID_ORIGIN] => self.origin = u16::from_le_bytes(take(&mut rest)?),
                [ID_TOP_XID] => self.top_xid = Xid(take_u32(&mut rest)?),
                _ => return Err(Malformed("a block id is out of range")),
            }
        }
        if rest.len().checked_sub(payload_len) != Some(self.main_len) {
            return Err(Malformed("the parts of the record do not add up to its length"));
        }
        self.payload_start = body.len() - rest.len();
        Ok(())
    }

    /// Most records have one block, no image and short main data, all at fixed offsets. Any other,
    /// sound or not, is left to the general loop.
    #[inline(always)]
    fn decode_commonest(&mut self, body: &[u8]) -> Option<()> {
        let (headers, payload) = body.split_first_chunk::<22>()?;
        let &[0, flags, len_low, len_high, ref place @ .., ID_DATA_SHORT, main_len] = headers
        else {
            return None;
        };
        let data_len = u16::from_le_bytes([len_low, len_high]);
        let expected_flags = if data_len == 0 { 0 } else { HAS_DATA };
        if flags & (HAS_IMAGE | HAS_DATA | SAME_FILE) != expected_flags
            || payload.len() != usize::from(data_len) + usize::from(main_len)
        {
            return None;
        }
        let mut place = place.as_slice();
        let (file, block) = (take_file(&mut place).ok()?, BlockNumber(take_u32(&mut place).ok()?));
        self.blocks[0] = BlockHeader { flags, data_len, file, block, ..BlockHeader::default() };
        (self.block_count, self.payload_start, self.main_len) = (1, headers.len(), main_len.into());
        Some(())
    }

    /// Returns the length of the block's image and data.
    #[inline(always)]
    fn decode_block(
        &mut self,
        id: u8,
        payload_offset: usize,
        rest: &mut &[u8],
        layout: &Layout,
    ) -> Result<usize, Malformed> {
        let previous = self.blocks().last();
        // Ascending ids also keep the count within the array.
        if previous.is_some_and(|previous| id <= previous.id) {
            return Err(Malformed("block ids are out of order"));
        }
        let [flags, len_low, len_high] = take(rest)?;
        let data_len = u16::from_le_bytes([len_low, len_high]);
        if (flags & HAS_DATA != 0) != (data_len != 0) {
            return Err(Malformed("a block's data flag and data length disagree"));
        }
        let image = match flags & HAS_IMAGE {
            0 => ImageHeader::default(),
            _ => ImageHeader::decode(rest, &layout.image_flags)?,
        };
        let file = match flags & SAME_FILE {
            0 => take_file(rest)?,
            _ => previous.ok_or(Malformed("the first block names no file"))?.file,
        };
        let block = BlockNumber(take_u32(rest)?);
        self.blocks[self.block_count] =
            BlockHeader { id, flags, data_len, image, file, block, payload_offset };
        self.block_count += 1;
        self.image_len += u32::from(image.len);
        Ok(usize::from(image.len) + usize::from(data_len))
    }
}
