//! A checked WAL record, borrowed from the page or the buffer that holds it.

use super::body::{BlockHeader, BodyParts};
use super::image::Image;
use crate::pg::{BlockNumber, FileNode, Fork, Layout, Lsn, Xid};

/// Names the resource manager that wrote a record. Open, since extensions register their own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct RmgrId(pub(crate) u8);

impl RmgrId {
    pub(crate) const XLOG: Self = Self(0);
    pub(crate) const XACT: Self = Self(1);
    pub(crate) const SMGR: Self = Self(2);
    pub(crate) const DBASE: Self = Self(4);
    pub(crate) const TABLESPACE: Self = Self(5);
    pub(crate) const MULTIXACT: Self = Self(6);
    pub(crate) const RELMAP: Self = Self(7);
    pub(crate) const STANDBY: Self = Self(8);
    pub(crate) const HEAP2: Self = Self(9);
    pub(crate) const HEAP: Self = Self(10);
    pub(crate) const ORIGIN: Self = Self(19);
    pub(crate) const MESSAGE: Self = Self(21);
    const FIRST_CUSTOM: Self = Self(128);

    /// Whether a stock server, with any extensions, can write this id.
    pub(super) fn is_valid(self) -> bool {
        self <= Self::MESSAGE || self >= Self::FIRST_CUSTOM
    }
}

/// `XLogRecord`:
///
/// ```text
/// 0 xl_tot_len   4 xl_xid   8 xl_prev   16 xl_info   17 xl_rmid   18 padding   20 xl_crc
/// ```
#[derive(Clone, Copy)]
pub(super) struct RecordHeader<'a>(pub(super) &'a [u8; RecordHeader::LEN]);

impl<'a> RecordHeader<'a> {
    #[inline(always)]
    fn field<const N: usize>(self, offset: usize) -> [u8; N] {
        *self.0[offset..].first_chunk().expect("the field is inside the header")
    }

    #[inline]
    pub(super) fn total_len(self) -> u32 {
        u32::from_le_bytes(self.field(0))
    }

    #[inline]
    pub(super) fn prev(self) -> Lsn {
        Lsn(u64::from_le_bytes(self.field(8)))
    }

    #[inline]
    pub(super) fn rmgr(self) -> RmgrId {
        RmgrId(self.0[17])
    }

    #[inline]
    pub(super) fn crc(self) -> u32 {
        u32::from_le_bytes(self.field(20))
    }

    /// The part of the header that the CRC covers.
    #[inline]
    pub(super) fn covered(self) -> &'a [u8; 20] {
        self.0.first_chunk().expect("the CRC comes last")
    }

    /// XLOG_SWITCH, after which the rest of the segment is padding.
    #[inline]
    pub(super) fn is_switch(self) -> bool {
        self.rmgr() == RmgrId::XLOG && self.0[16] & 0xF0 == 0x40
    }
}

impl RecordHeader<'_> {
    pub(super) const LEN: usize = 24;
}

/// A record whose CRC and block headers have been checked.
#[derive(Clone, Copy)]
pub(crate) struct Record<'a> {
    pub(super) lsn: Lsn,
    pub(super) end: Lsn,
    pub(super) header: RecordHeader<'a>,
    pub(super) body: &'a [u8],
    pub(super) parts: &'a BodyParts,
    pub(super) layout: &'static Layout,
}

impl<'a> Record<'a> {
    #[inline]
    pub(crate) fn lsn(&self) -> Lsn {
        self.lsn
    }

    /// `EndRecPtr`: past the record and its padding. A page header may lie between here and the
    /// next record.
    #[inline]
    pub(crate) fn end(&self) -> Lsn {
        self.end
    }

    #[inline]
    pub(crate) fn prev(&self) -> Lsn {
        self.header.prev()
    }

    /// The transaction or subtransaction that wrote the record, or [`Xid::INVALID`].
    #[inline]
    pub(crate) fn xid(&self) -> Xid {
        Xid(u32::from_le_bytes(self.header.field(4)))
    }

    #[inline]
    pub(crate) fn rmgr(&self) -> RmgrId {
        self.header.rmgr()
    }

    /// `xl_info`, unmasked.
    #[inline]
    pub(crate) fn info(&self) -> u8 {
        self.header.0[16]
    }

    #[inline]
    pub(crate) fn total_len(&self) -> u32 {
        self.header.total_len()
    }

    #[inline]
    pub(crate) fn layout(&self) -> &'static Layout {
        self.layout
    }

    /// The replication origin's id, if the record was written on behalf of one.
    #[inline]
    pub(crate) fn origin(&self) -> Option<u16> {
        (self.parts.origin != 0).then_some(self.parts.origin)
    }

    /// The top-level transaction. From 14, a subtransaction's first record names it.
    #[inline]
    pub(crate) fn top_xid(&self) -> Option<Xid> {
        self.parts.top_xid.is_valid().then_some(self.parts.top_xid)
    }

    #[inline(always)]
    pub(crate) fn main_data(&self) -> &'a [u8] {
        &self.body[self.body.len() - self.parts.main_len..]
    }

    /// The bytes that page images take up in the record.
    #[inline]
    pub(crate) fn image_len(&self) -> u32 {
        self.parts.image_len
    }

    #[inline(always)]
    pub(crate) fn blocks(&self) -> impl ExactSizeIterator<Item = BlockRef<'a>> + use<'a> {
        let Self { body, parts, layout, .. } = *self;
        let payload_start = parts.payload_start;
        parts.blocks().iter().map(move |header| BlockRef { header, body, payload_start, layout })
    }

    #[inline(always)]
    pub(crate) fn block(&self, id: u8) -> Option<BlockRef<'a>> {
        self.blocks().find(|block| block.id() == id)
    }
}

/// A page that a record changes, with the data and the image logged for it.
#[derive(Clone, Copy)]
pub(crate) struct BlockRef<'a> {
    header: &'a BlockHeader,
    body: &'a [u8],
    payload_start: usize,
    layout: &'static Layout,
}

impl<'a> BlockRef<'a> {
    #[inline]
    pub(crate) fn id(&self) -> u8 {
        self.header.id
    }

    #[inline]
    pub(crate) fn file(&self) -> FileNode {
        self.header.file
    }

    #[inline]
    pub(crate) fn fork(&self) -> Fork {
        self.header.fork()
    }

    #[inline]
    pub(crate) fn block(&self) -> BlockNumber {
        self.header.block
    }

    /// Whether replay starts from an empty page.
    #[inline]
    pub(crate) fn will_init(&self) -> bool {
        self.header.will_init()
    }

    /// The resource manager's data for this page; empty if there is none.
    #[inline]
    pub(crate) fn data(&self) -> &'a [u8] {
        &self.payload()[usize::from(self.header.image.len)..][..usize::from(self.header.data_len)]
    }

    /// The page as it was just after this record.
    #[inline]
    pub(crate) fn image(&self) -> Option<Image<'a>> {
        let header = self.header.image;
        self.header.has_image().then(|| Image {
            header,
            bytes: &self.payload()[..usize::from(header.len)],
            flags: &self.layout.image_flags,
        })
    }

    /// The body from this block's image and data on.
    #[inline]
    fn payload(&self) -> &'a [u8] {
        &self.body[self.payload_start + self.header.payload_offset..]
    }
}
