//! The headers at the start of a record's body, checked as `DecodeXLogRecord` checks them.
//!
//! ```text
//! id 0..=32   fork and flags (1), data length (2), [image header], [file (12)], block (4)
//! id 252      top-level xid (4)
//! id 253      replication origin (2)
//! id 254/255  length of the main data (4 or 1); always the last header
//! then        each block's image and data, in order; then the main data
//! ```

use super::bytes::take;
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
        (self.image_len, self.origin, self.top_xid) = (0, 0, Xid::INVALID);
        if self.decode_commonest(body).is_some() {
            return Ok(());
        }
        (self.block_count, self.main_len) = (0, 0);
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

#[cfg(test)]
mod tests {
    use super::*;

    /// File 1663/5/16384.
    const FILE: [u8; 12] = [0x7F, 6, 0, 0, 5, 0, 0, 0, 0, 0x40, 0, 0];

    fn decode(pieces: &[&[u8]]) -> Result<BodyParts, Malformed> {
        let mut parts = BodyParts::new();
        parts.decode(&pieces.concat(), Layout::for_major(17).unwrap()).map(|()| parts)
    }

    #[test]
    fn the_short_cut_agrees_with_the_general_loop() {
        let block: &[u8] = &[&[0, HAS_DATA, 2, 0][..], &FILE, &[7, 0, 0, 0]].concat();
        for main_header in [&[ID_DATA_SHORT, 3][..], &[ID_DATA_LONG, 3, 0, 0, 0]] {
            let parts = decode(&[block, main_header, b"dd", b"mmm"]).unwrap();
            let [only] = parts.blocks() else { panic!("one block") };
            assert_eq!(only.file.to_string(), "1663/5/16384");
            assert_eq!((only.block, only.data_len, parts.main_len), (BlockNumber(7), 2, 3));
        }
    }

    #[test]
    fn a_later_block_may_share_the_file() {
        let parts = decode(&[
            &[0, HAS_DATA, 2, 0], // id, flags, length of the data
            &FILE,
            &[7, 0, 0, 0],
            &[3, SAME_FILE | WILL_INIT | 1, 0, 0], // in the free space map
            &[9, 0, 0, 0],
            &[ID_ORIGIN, 4, 0],
            &[ID_TOP_XID, 99, 0, 0, 0],
            b"dd",
        ]);
        let parts = parts.unwrap();
        let [first, second] = parts.blocks() else { panic!("two blocks") };
        assert_eq!((second.file, second.fork(), second.payload_offset), (first.file, Fork(1), 2));
        assert!(second.will_init() && !first.will_init());
        assert_eq!((parts.origin, parts.top_xid), (4, Xid(99)));
    }

    #[test]
    fn refuses_what_the_server_does() {
        let block = |id, flags, len| [&[id, flags, len, 0][..], &FILE, &[7, 0, 0, 0]].concat();
        let cases = [
            (vec![33], "out of range"),
            ([block(1, 0, 0), block(1, 0, 0)].concat(), "out of order"),
            (block(0, HAS_DATA, 0), "disagree"),
            (block(0, SAME_FILE, 0), "names no file"),
            (block(0, HAS_DATA, 1), "do not add up"),
            (vec![ID_DATA_SHORT, 1, 0, 0], "do not add up"),
        ];
        for (body, cause) in cases {
            assert!(decode(&[&body]).err().unwrap().0.contains(cause), "{cause}");
        }
    }
}
