//! The backup history files that a server archives. Their names alone say where each backup starts.

use super::name::SegmentName;
use crate::pg::{Lsn, TimelineId};

#[derive(Clone, Debug)]
pub(crate) struct BackupHistoryFile {
    pub(crate) timeline: TimelineId,
    pub(crate) start: Lsn,
    /// As the server wrote it.
    pub(crate) name: String,
}

impl BackupHistoryFile {
    /// One for each backup, from the segment and offset in the name of each file found.
    pub(super) fn list(found: Vec<(SegmentName, u32)>, segment_size: u64) -> Vec<Self> {
        let label = |(segment, offset): (SegmentName, u32)| {
            let name = format!("{segment}.{offset:08X}.backup");
            let offset = Some(u64::from(offset)).filter(|&offset| offset < segment_size)?;
            let start = segment.start(segment_size)? + offset;
            Some(Self { timeline: segment.timeline, start, name })
        };
        let mut labels: Vec<_> = found.into_iter().filter_map(label).collect();
        labels.sort_by_key(|label| (label.start, label.timeline));
        labels.dedup_by_key(|label| (label.start, label.timeline));
        labels
    }
}
