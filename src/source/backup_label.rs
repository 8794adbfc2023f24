//! The backup history files that a server archives. Their names alone say where each backup starts.

use super::name::SegmentName;
use crate::pg::{Lsn, TimelineId};

#[derive(Clone, Debug)]
pub(crate) struct BackupLabel {
    pub(crate) timeline: TimelineId,
    pub(crate) start: Lsn,
    pub(crate) file: String,
}

impl BackupLabel {
    /// One for each backup, from the segment, offset and location of each file found.
    pub(super) fn list(found: Vec<(SegmentName, u32, String)>, segment_size: u64) -> Vec<Self> {
        let label = |(segment, offset, file): (SegmentName, u32, String)| {
            let offset = Some(u64::from(offset)).filter(|&offset| offset < segment_size)?;
            let start = segment.start(segment_size)? + offset;
            Some(Self { timeline: segment.timeline, start, file })
        };
        let mut labels: Vec<_> = found.into_iter().filter_map(label).collect();
        labels.sort_by_key(|label| (label.start, label.timeline));
        labels.dedup_by_key(|label| (label.start, label.timeline));
        labels
    }
}
