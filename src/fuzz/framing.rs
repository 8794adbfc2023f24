//! The scan, on a few pages of a segment.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;

use crate::inspect::RecordFilter;
use crate::pg::{Fields, Lsn, PAGE_SIZE, TimelineId, crc32c};
use crate::source::{Archive, SegmentName, SourceOptions};
use crate::wal::{self, ScanOptions, Step};

const RECORD_HEADER_LEN: usize = 24;
const CRC_OFFSET: usize = 20;

/// Takes a byte whose lowest bit asks for the CRCs to be repaired, then the start of a segment.
pub fn framing(input: &[u8]) {
    let Some((flags, segment)) = input.split_first() else { return };
    let Some(name) = name_of(segment) else { return };
    let mut segment = segment.to_vec();
    if flags & 1 == 1 {
        repair_checksums(&mut segment);
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(format!("{name}.partial"));
    std::fs::write(&path, segment).unwrap();
    let archive = Archive::open(&[path], &SourceOptions { mmap: false });
    let Ok(wal) = archive.and_then(|archive| archive.follow(None)) else { return };

    let options =
        ScanOptions { jobs: NonZeroUsize::MIN, batch_len: PAGE_SIZE as u64, progress: None };
    let mut records: Vec<Lsn> = Vec::new();
    let end = wal::scan(&wal, wal::extent(&wal), &options, &RecordFilter::default(), |step| {
        match step {
            Step::Batch(batch) => records.extend(batch),
            Step::Break(lost) => assert!(records.last() <= Some(&lost.start), "{lost}"),
        }
        ControlFlow::Continue(())
    });
    assert!(records.is_sorted_by(|earlier, later| earlier < later));
    assert!(end.ok().is_none_or(|end| end.last_record == records.last().copied()));
}

/// The name that the first page's header calls for.
fn name_of(segment: &[u8]) -> Option<SegmentName> {
    let mut fields = Fields::at(segment, 4).ok()?;
    let (timeline, start) = (TimelineId(fields.u32().ok()?), fields.lsn().ok()?);
    let size = Fields::at(segment, 32).ok()?.u32().ok()?;
    let is_possible = size.is_power_of_two() && size >= 1 << 20;
    is_possible.then(|| SegmentName::new(timeline, start, size.into()))
}

/// Follows the records' lengths for as long as they stay inside the input.
fn repair_checksums(segment: &mut [u8]) -> Option<()> {
    let header_len = |page| if page == 0 { 40 } else { 24 };
    let places: Vec<usize> = (0..segment.len())
        .filter(|place| place % PAGE_SIZE >= header_len(place / PAGE_SIZE))
        .collect();
    let stream: Vec<u8> = places.iter().map(|&place| segment[place]).collect();
    let mut start = Fields::at(segment, 16).ok()?.u32().ok()? as usize;
    loop {
        start = start.next_multiple_of(8);
        let len = Fields::at(&stream, start).ok()?.u32().ok()? as usize;
        let (header, body) = stream.get(start..start + len)?.split_at_checked(RECORD_HEADER_LEN)?;
        let crc = crc32c::RecordChecksum::new().of(body, header.first_chunk()?);
        segment[places[start + CRC_OFFSET]..][..4].copy_from_slice(&crc.to_le_bytes());
        start += len;
    }
}
