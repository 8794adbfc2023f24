//! The copies of segments that the sources hold, some of which are not listed until they are wanted.

use std::borrow::Cow;
use std::fmt::Debug;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::file::SegmentFile;
use super::name::SegmentName;
use crate::pg::{Lsn, TimelineId};

/// The WAL whose segments' names share their first 16 digits.
const BLOCK_LEN: u64 = 1 << 32;

/// A source that can tell what it holds of one block.
pub(super) trait BlockLister: Debug + Send + Sync {
    /// `names` are all that the block can have. If the source cannot be asked, each gets a file that
    /// fails to open, so that the failure is never taken for a gap.
    fn list(&self, names: &[SegmentName]) -> Vec<SegmentFile>;
}

/// A block of a timeline. The timeline's first and last files in that source are always listed.
#[derive(Debug)]
pub(super) struct UnlistedBlock {
    timeline: TimelineId,
    start: Lsn,
    lister: Arc<dyn BlockLister>,
    files: OnceLock<Vec<Arc<SegmentFile>>>,
}

impl UnlistedBlock {
    /// `high` is the high half of its LSNs.
    pub(super) fn new(timeline: TimelineId, high: u32, lister: Arc<dyn BlockLister>) -> Self {
        Self { timeline, start: Lsn(u64::from(high) * BLOCK_LEN), lister, files: OnceLock::new() }
    }

    fn range(&self) -> Range<Lsn> {
        self.start..self.start + BLOCK_LEN
    }

    fn files(&self, segment_size: u64) -> &[Arc<SegmentFile>] {
        self.files.get_or_init(|| {
            let name = |offset| SegmentName::new(self.timeline, self.start + offset, segment_size);
            let names: Vec<_> = (0..BLOCK_LEN).step_by(segment_size as usize).map(name).collect();
            self.lister.list(&names).into_iter().map(Arc::new).collect()
        })
    }
}

#[derive(Debug)]
pub(super) struct Inventory {
    /// In the order of [`sort`]. Every name is possible with the segment size.
    pub(super) listed: Vec<Arc<SegmentFile>>,
    /// Sorted by start.
    unlisted: Vec<UnlistedBlock>,
    pub(super) segment_size: u64,
}

/// By name. Of one name's copies, archived ones come first, and live ones last.
pub(super) fn sort(files: &mut Vec<Arc<SegmentFile>>) {
    // Sorting on a copy of the name saves following a pointer in every comparison.
    files.sort_by_cached_key(|file| {
        (
            file.name,
            !file.is_archived(),
            file.is_live(),
            file.is_partial(),
            file.stored.folder.store,
        )
    });
    files.dedup_by(|left, right| left.name == right.name && left.stored.is_same(&right.stored));
}

impl Inventory {
    pub(super) fn new(
        listed: Vec<Arc<SegmentFile>>,
        mut unlisted: Vec<UnlistedBlock>,
        segment_size: u64,
    ) -> Self {
        unlisted.sort_by_key(|block| block.start);
        Self { listed, unlisted, segment_size }
    }

    pub(super) fn start_of(&self, file: &SegmentFile) -> Lsn {
        file.name.start(self.segment_size).expect("every name was checked when it was listed")
    }

    /// All of the WAL's positions, cut so that each unlisted block is a stretch by itself.
    pub(super) fn stretches(&self) -> Vec<Range<Lsn>> {
        let edges = self.unlisted.iter().flat_map(|block| [block.start, block.range().end]);
        let mut cuts: Vec<_> = edges.chain([Lsn::MIN, Lsn::MAX]).collect();
        cuts.sort();
        cuts.dedup();
        cuts.windows(2).map(|pair| pair[0]..pair[1]).collect()
    }

    /// The files of a timeline that start in `range`, sorted. This lists the blocks that it touches.
    pub(super) fn files(
        &self,
        timeline: TimelineId,
        range: Range<Lsn>,
    ) -> Cow<'_, [Arc<SegmentFile>]> {
        if range.is_empty() {
            return Cow::default();
        }
        let key = |file: &SegmentFile| (file.name.timeline, self.start_of(file));
        let [first, end] = [range.start, range.end]
            .map(|lsn| self.listed.partition_point(|file| key(file) < (timeline, lsn)));
        let mut files = Cow::Borrowed(&self.listed[first..end]);

        let passed = self.unlisted.partition_point(|block| block.range().end <= range.start);
        let blocks = self.unlisted[passed..].iter().take_while(|block| block.start < range.end);
        for block in blocks.filter(|block| block.timeline == timeline) {
            let more = block.files(self.segment_size).iter();
            files
                .to_mut()
                .extend(more.filter(|file| range.contains(&self.start_of(file))).cloned());
            sort(files.to_mut());
        }
        files
    }
}
