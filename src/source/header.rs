//! The header of a segment's first page, from any version or fork.
//!
//! ```text
//! 0 magic   2 flags   4 timeline   8 the page's LSN   24 system id   32 segment size   36 page size
//! ```

use super::contents::FileContents;
use super::error::ReadError;
use super::name::SegmentName;
use crate::pg::{Fields, Lsn, Malformed, SystemId, TimelineId};

const HEADER_LEN: usize = 40;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct SegmentHeader {
    pub(super) magic: u16,
    pub(super) timeline: TimelineId,
    pub(super) address: Lsn,
    pub(super) system_id: SystemId,
    pub(super) segment_size: u32,
    pub(super) page_size: u32,
}

impl SegmentHeader {
    fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        const LONG_HEADER: u16 = 0x02;
        let mut fields = Fields::new(bytes);
        let (magic, flags, timeline) = (fields.u16()?, fields.u16()?, TimelineId(fields.u32()?));
        let address = fields.lsn()?;
        fields.skip(8)?;
        let (system_id, segment_size) = (SystemId(fields.u64()?), fields.u32()?);
        let page_size = fields.u32()?;

        let is_size = |size: u32, logs: std::ops::RangeInclusive<u32>| {
            size.is_power_of_two() && logs.contains(&size.ilog2())
        };
        let is_plausible = flags & LONG_HEADER != 0
            && is_size(segment_size, 20..=30)
            && is_size(page_size, 10..=16)
            && address.0.is_multiple_of(segment_size.into());
        is_plausible
            .then_some(Self { magic, timeline, address, system_id, segment_size, page_size })
            .ok_or(Malformed("not the first page of a segment"))
    }

    /// `None` if the contents start with anything else, such as zeros.
    pub(super) fn peek(contents: &mut FileContents) -> Result<Option<Self>, ReadError> {
        Ok(Self::parse(&contents.peek(HEADER_LEN)?).ok())
    }

    /// False for a recycled file, which carries a later name than its contents.
    pub(super) fn belongs_in(&self, name: SegmentName) -> bool {
        name.start(self.segment_size.into()) == Some(self.address)
    }

    /// What the segments of one cluster have in common.
    pub(super) fn cluster(&self) -> (u16, SystemId, u32, u32) {
        (self.magic, self.system_id, self.segment_size, self.page_size)
    }
}

/// The timeline and the LSN at which any page says it was written.
pub(super) fn page_origin(page: &[u8]) -> Result<(TimelineId, Lsn), Malformed> {
    let mut fields = Fields::at(page, 4)?;
    Ok((TimelineId(fields.u32()?), fields.lsn()?))
}

pub(super) fn is_plain_segment(head: &[u8]) -> bool {
    SegmentHeader::parse(head).is_ok()
}
