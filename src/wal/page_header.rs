//! The header of a WAL page, checked as `XLogReaderValidatePageHeader` checks it.
//!
//! ```text
//! 0 magic   2 flags   4 timeline   8 the page's own LSN   16 bytes left of a continued record
//! on a segment's first page also:   24 system id   32 segment size   36 page size
//! ```

use std::ops::RangeInclusive;

use super::fault::Cause;
use crate::pg::{Fields, Lsn, Malformed, PAGE_SIZE, SystemId, TimelineId};
use crate::source::Identity;

const SHORT_LEN: usize = 24;
const LONG_LEN: usize = 40;
/// The most that can lie between the end of one record and the start of the next.
pub(crate) const LONGEST_PAGE_HEADER: u64 = LONG_LEN as u64;

const CONTINUATION: u16 = 0x01;
const LONG_HEADER: u16 = 0x02;
const OVERWRITE: u16 = 0x08;
const ALL_FLAGS: u16 = 0x0F;

#[derive(Clone, Copy, Debug)]
pub(super) struct PageHeader {
    pub(super) len: usize,
    pub(super) timeline: TimelineId,
    /// All that is left of a record begun on an earlier page; 0 if there is none.
    pub(super) remaining: u32,
    /// After a crash, this page was written in place of a record's lost continuation.
    pub(super) overwrites: bool,
}

impl From<Malformed> for Cause {
    fn from(malformed: Malformed) -> Self {
        Self::Malformed(malformed)
    }
}

impl PageHeader {
    /// The length of the header on the page that starts at `page`.
    pub(super) fn len_at(page: Lsn, identity: &Identity) -> usize {
        if page.0 & (identity.segment_size - 1) == 0 { LONG_LEN } else { SHORT_LEN }
    }

    pub(super) fn check(
        page: &[u8; PAGE_SIZE],
        lsn: Lsn,
        identity: &Identity,
        timelines: RangeInclusive<TimelineId>,
    ) -> Result<Self, Cause> {
        let mut fields = Fields::new(page);
        let (magic, flags, timeline) = (fields.u16()?, fields.u16()?, TimelineId(fields.u32()?));
        let (address, remaining) = (fields.lsn()?, fields.u32()?);
        let len = Self::len_at(lsn, identity);

        if magic != identity.layout.page_magic && page[..SHORT_LEN] == [0; SHORT_LEN] {
            return Err(Cause::Zeros);
        }
        if len == LONG_LEN && flags & LONG_HEADER != 0 {
            check_long_part(page, magic, address == lsn, identity)?;
        }
        if magic != identity.layout.page_magic {
            return Err(Cause::WrongMagic { found: magic, expected: identity.layout.page_magic });
        }
        if address != lsn {
            // Recycling renames a file, so its pages keep their offsets.
            let is_recycled = address.0.abs_diff(lsn.0).is_multiple_of(identity.segment_size);
            // A promotion fills the rest of the new timeline's first file with the page of the fork.
            let is_filler = timeline < *timelines.end();
            return Err(if address < lsn && (is_recycled || is_filler) {
                Cause::StalePage(address)
            } else {
                Cause::MisplacedPage(address)
            });
        }
        if flags & !ALL_FLAGS != 0 || (flags & LONG_HEADER != 0) != (len == LONG_LEN) {
            return Err(Cause::PageHeader("its flags are impossible here"));
        }
        let overwrites = flags & OVERWRITE != 0;
        if (flags & CONTINUATION != 0) != (remaining != 0) || (overwrites && remaining != 0) {
            return Err(Cause::PageHeader("its flags and its continuation length disagree"));
        }
        if !timelines.contains(&timeline) {
            return Err(Cause::WrongTimeline(timeline));
        }
        Ok(Self { len, timeline, remaining, overwrites })
    }
}

fn check_long_part(page: &[u8], magic: u16, in_place: bool, ours: &Identity) -> Result<(), Cause> {
    let mut fields = Fields::at(page, SHORT_LEN)?;
    let (system_id, segment_size) = (SystemId(fields.u64()?), fields.u32()?);
    let has_stock_pages = fields.u32()? as usize == PAGE_SIZE;
    let is_foreign = system_id.is_another_cluster_than(ours.system_id);
    if is_foreign && has_stock_pages && in_place && magic >> 12 == 0xD {
        return Err(Cause::OtherCluster { found: system_id, expected: ours.system_id });
    }
    if system_id != ours.system_id {
        return Err(Cause::PageHeader("its system identifier is not that of the other segments"));
    }
    if u64::from(segment_size) != ours.segment_size || !has_stock_pages {
        return Err(Cause::PageHeader(
            "its segment or page size is not that of the other segments",
        ));
    }
    Ok(())
}
