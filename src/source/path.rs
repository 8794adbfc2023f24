//! One path through the timelines, as a list of segments.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::bad_copies::BadCopies;
use super::history::Branch;
use super::identity::Identity;
use super::inventory::Inventory;
use super::name::SegmentName;
use super::segment::{ReadOptions, Segment};
use crate::pg::{Lsn, TimelineId};

/// The WAL that leads to one timeline.
#[derive(Debug)]
pub(crate) struct Wal {
    pub(super) identity: Identity,
    pub(super) segments: Segments,
    pub(super) notes: Vec<String>,
    pub(super) fetch_width: usize,
}

impl Wal {
    pub(crate) fn identity(&self) -> Identity {
        self.identity
    }

    /// The newest timeline on the path.
    pub(crate) fn timeline(&self) -> TimelineId {
        self.segments.timeline
    }

    pub(crate) fn timeline_at(&self, lsn: Lsn) -> TimelineId {
        self.forks().iter().find(|fork| lsn < fork.lsn).map_or(self.timeline(), |fork| fork.parent)
    }

    /// Oldest first.
    pub(crate) fn forks(&self) -> &[Branch] {
        &self.segments.forks
    }

    /// Never empty. A pg_wal's recycled files are here under their future names.
    pub(crate) fn segments(&self) -> &Segments {
        &self.segments
    }

    /// The segment that holds `lsn`, if it is here.
    pub(crate) fn segment_at(&self, lsn: Lsn) -> Option<&Segment> {
        self.segments.within(lsn..lsn + 1).next()
    }

    /// The copies that reading has passed over so far.
    pub(crate) fn bad_copies(&self) -> &BadCopies {
        &self.segments.options.bad_copies
    }

    /// The file that a server on this path reads `lsn` from, whether it is here or not.
    pub(crate) fn segment_name(&self, lsn: Lsn) -> SegmentName {
        let size = self.identity.segment_size;
        SegmentName::new(self.timeline_at(lsn.round_down(size) + (size - 1)), lsn, size)
    }

    /// Whether any segment may still change.
    pub(crate) fn is_live(&self) -> bool {
        let inventory = &self.segments.inventory;
        let mut live = inventory.listed.iter().rev().filter(|file| file.is_live());
        live.any(|file| self.segment_at(inventory.start_of(file)).is_some_and(Segment::is_live))
    }

    /// How many segments may be fetched at once. It is 0 if none has to be.
    pub(crate) fn fetch_width(&self) -> usize {
        self.fetch_width
    }

    /// What the user should know about how these segments were chosen.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Also checks the SHA-1 that pgBackRest puts in a name, whenever a file is read whole.
    pub(crate) fn checking_names(self) -> Self {
        let Segments { inventory, timeline, forks, options, .. } = self.segments;
        let options = ReadOptions { checks_names: true, ..options };
        Self { segments: Segments::new(inventory, timeline, forks, options), ..self }
    }
}

/// The segments of a path, in order. Those of a long remote archive are listed as they are reached.
#[derive(Debug)]
pub(crate) struct Segments {
    inventory: Arc<Inventory>,
    timeline: TimelineId,
    forks: Vec<Branch>,
    options: ReadOptions,
    stretches: Vec<Stretch>,
}

#[derive(Debug)]
struct Stretch {
    range: Range<Lsn>,
    segments: OnceLock<Vec<Segment>>,
}

impl Segments {
    pub(super) fn new(
        inventory: Arc<Inventory>,
        timeline: TimelineId,
        forks: Vec<Branch>,
        options: ReadOptions,
    ) -> Self {
        let stretch = |range| Stretch { range, segments: OnceLock::new() };
        let stretches = inventory.stretches().into_iter().map(stretch).collect();
        Self { inventory, timeline, forks, options, stretches }
    }

    pub(crate) fn first(&self) -> Option<&Segment> {
        self.stretches.iter().find_map(|stretch| self.of(stretch).first())
    }

    pub(crate) fn last(&self) -> Option<&Segment> {
        self.stretches.iter().rev().find_map(|stretch| self.of(stretch).last())
    }

    /// All but those that a restore command has been asked for in vain. This lists a whole archive.
    pub(crate) fn iter(&self) -> impl Iterator<Item = &Segment> {
        self.within(Lsn::MIN..Lsn::MAX).filter(|segment| !segment.has_proved_absent())
    }

    /// Those that overlap `range`.
    pub(crate) fn within(&self, range: Range<Lsn>) -> impl Iterator<Item = &Segment> {
        let Range { start, end } = range;
        let passed = self.stretches.partition_point(|stretch| stretch.range.end <= start);
        let stretches = self.stretches[passed..].iter().take_while(move |it| it.range.start < end);
        let segments = stretches.flat_map(move |stretch| {
            let segments = self.of(stretch);
            &segments[segments.partition_point(|segment| segment.end() <= start)..]
        });
        segments.take_while(move |segment| segment.start() < end)
    }

    fn of<'a>(&self, stretch: &'a Stretch) -> &'a [Segment] {
        stretch.segments.get_or_init(|| self.choose(&stretch.range))
    }

    /// A timeline's first file repeats its parent's up to the fork, so at each position the newest
    /// timeline that has begun is wanted, as in `XLogFileReadAnyTLI`.
    fn choose(&self, stretch: &Range<Lsn>) -> Vec<Segment> {
        let Self { inventory, forks, options, .. } = self;
        let size = inventory.segment_size;
        let ends = forks.iter().map(|fork| (fork.parent, fork.lsn));
        let mut segments = Vec::<Segment>::new();
        let mut begin = Lsn::MIN;
        for (timeline, end) in ends.chain([(self.timeline, Lsn::MAX)]) {
            let starts = begin.round_down(size).max(stretch.start)..end.min(stretch.end);
            let files = inventory.files(timeline, starts);
            for copies in files.chunk_by(|left, right| left.name == right.name) {
                let start = inventory.start_of(&copies[0]);
                segments.pop_if(|parents| parents.start() == start);
                let last_fork = forks.iter().rfind(|fork| fork.lsn <= start);
                let oldest = last_fork.map_or(TimelineId(1), |fork| fork.child);
                segments.push(Segment::new(
                    copies,
                    start..end.min(start + size),
                    size,
                    oldest,
                    options,
                ));
            }
            begin = end;
        }
        segments
    }
}
