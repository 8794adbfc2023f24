//! The header of a WAL page, checked as `XLogReaderValidatePageHeader` checks it.
//!
//! ```text
//! 0 magic   2 flags   4 timeline   8 the page's own LSN   16 bytes left of a continued record
//! on a segment's first page also:   24 system id   32 segment size   36 page size
//! ```

use super::fault::Cause;
use crate::pg::{Fields, Lsn, PAGE_SIZE, SystemId, TimelineId};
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

/// What is known of the timeline that a page should have.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timelines {
    /// That on which the segment starts.
    pub(super) oldest: TimelineId,
    /// That of the page read before.
    pub(super) previous: TimelineId,
    /// That in the file's name.
    pub(super) file: TimelineId,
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
        timelines: Timelines,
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
        if address != lsn || timeline < timelines.oldest {
            return Err(misplaced(address, timeline, lsn, identity, timelines));
        }
        if flags & !ALL_FLAGS != 0 || (flags & LONG_HEADER != 0) != (len == LONG_LEN) {
            return Err(Cause::PageHeader("its flags are impossible here"));
        }
        let overwrites = flags & OVERWRITE != 0;
        if (flags & CONTINUATION != 0) != (remaining != 0) || (overwrites && remaining != 0) {
            return Err(Cause::PageHeader("its flags and its continuation length disagree"));
        }
        if !(timelines.previous..=timelines.file).contains(&timeline) {
            return Err(Cause::WrongTimeline(timeline));
        }
        Ok(Self { len, timeline, remaining, overwrites })
    }
}

/// Tells a page that the server left in a file that it reuses from one that is in the wrong place.
#[cold]
fn misplaced(
    address: Lsn,
    timeline: TimelineId,
    lsn: Lsn,
    identity: &Identity,
    timelines: Timelines,
) -> Cause {
    // Recycling renames a file, so its pages keep their offsets.
    let is_recycled = address.0.abs_diff(lsn.0).is_multiple_of(identity.segment_size);
    let is_left_over = if timeline < timelines.file {
        // A promotion recycles the old timeline's segments past the fork, which may lie ahead. And
        // it fills the rest of the new timeline's first file with the page of the fork.
        is_recycled || address < lsn
    } else {
        is_recycled && address < lsn
    };
    if is_left_over {
        Cause::StalePage { address, timeline }
    } else {
        Cause::MisplacedPage(address)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pg::Layout;

    const SEGMENT: u64 = 1 << 20;
    const FIRST: Lsn = Lsn(9 * SEGMENT);
    const SECOND: Lsn = Lsn(9 * SEGMENT + PAGE_SIZE as u64);
    const SYSTEM_ID: u64 = 7_723_128_904_336_991_408;

    /// Checks the header that a server on timeline 2 writes at `lsn`, after `edits` to its bytes.
    fn check(lsn: Lsn, edits: &[(usize, &[u8])]) -> Result<PageHeader, Cause> {
        let layout = Layout::for_major(17).unwrap();
        let flags = if lsn == FIRST { LONG_HEADER } else { 0 };
        let fields: [(usize, &[u8]); 7] = [
            (0, &layout.page_magic.to_le_bytes()),
            (2, &flags.to_le_bytes()),
            (4, &[2]),
            (8, &lsn.0.to_le_bytes()),
            (24, &SYSTEM_ID.to_le_bytes()),
            (32, &(SEGMENT as u32).to_le_bytes()),
            (36, &(PAGE_SIZE as u32).to_le_bytes()),
        ];
        let mut page = [0; PAGE_SIZE];
        for (offset, bytes) in fields.iter().chain(edits) {
            page[*offset..][..bytes.len()].copy_from_slice(bytes);
        }
        let identity = Identity { layout, system_id: SystemId(SYSTEM_ID), segment_size: SEGMENT };
        let [oldest, previous, file] = [TimelineId(2); 3];
        PageHeader::check(&page, lsn, &identity, Timelines { oldest, previous, file })
    }

    #[test]
    fn only_a_segments_first_page_has_the_long_header() {
        assert_eq!([FIRST, SECOND].map(|lsn| check(lsn, &[]).unwrap().len), [40, 24]);
        assert!(matches!(check(FIRST, &[(2, &[0])]), Err(Cause::PageHeader(_))));
        assert!(matches!(check(SECOND, &[(2, &[2])]), Err(Cause::PageHeader(_))));
    }

    #[test]
    fn a_continuation_has_both_its_flag_and_its_length() {
        assert_eq!(check(SECOND, &[(2, &[0x01]), (16, &[77])]).unwrap().remaining, 77);
        assert!(check(SECOND, &[(2, &[0x08])]).unwrap().overwrites);
        for (flags, remaining) in [(0x01, 0), (0x00, 77), (0x09, 77), (0x10, 0)] {
            let checked = check(SECOND, &[(2, &[flags]), (16, &[remaining])]);
            assert!(matches!(checked, Err(Cause::PageHeader(_))), "{flags:#x}, {remaining}");
        }
    }

    #[test]
    fn each_wrong_field_has_its_cause() {
        let cause = |lsn, offset, bytes: &[u8]| check(lsn, &[(offset, bytes)]).unwrap_err();
        assert_eq!(cause(SECOND, 0, &[0; 24]), Cause::Zeros);
        assert_eq!(
            cause(SECOND, 0, &[0x13]),
            Cause::WrongMagic { found: 0xD113, expected: 0xD116 }
        );
        assert_eq!(cause(SECOND, 4, &[3]), Cause::WrongTimeline(TimelineId(3)));
        assert!(matches!(cause(FIRST, 24, &[0x5A; 8]), Cause::OtherCluster { .. }));
        assert!(matches!(cause(FIRST, 34, &[0x20]), Cause::PageHeader(_)));
        assert!(matches!(cause(FIRST, 37, &[0x80]), Cause::PageHeader(_)));
    }

    #[test]
    fn a_recycled_page_is_told_from_a_misplaced_one() {
        let is_stale = |timeline: u8, distance: i64| {
            let address = SECOND.0.wrapping_add_signed(distance).to_le_bytes();
            match check(SECOND, &[(4, &[timeline]), (8, &address)]) {
                Err(Cause::StalePage { .. }) => true,
                Err(Cause::MisplacedPage(_)) => false,
                other => panic!("{other:?}"),
            }
        };
        let (segment, page) = (SEGMENT as i64, PAGE_SIZE as i64);
        assert!(is_stale(2, -3 * segment));
        assert!(!is_stale(2, 3 * segment) && !is_stale(2, -page));
        // After a promotion.
        assert!(is_stale(1, 3 * segment) && is_stale(1, 0) && is_stale(1, -page));
        assert!(!is_stale(1, page));
    }
}
