//! Finding out what a restore command has, though it can only be asked for one name at a time.
//!
//! Timelines are found as in `findNewestTimeLine`, by asking for each next history file until there
//! is none. A timeline's segments are found from one that it has, in steps that double until the
//! command has no more, and then by bisection. Those in between are presumed to be there.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::command::RestoreCommand;
use super::runner::{Restored, Runner};
use crate::pg::{Lsn, TimelineId};
use crate::source::bad_copies::BadCopies;
use crate::source::error::{Error, FetchFailure, ReadError};
use crate::source::fetch::MAX_UNLISTED_BLOCKS;
use crate::source::file::{FileStorage, Folder, FolderRole, SegmentFile, StoreId, StoredFile};
use crate::source::history::{self, Branch, history_name};
use crate::source::identity;
use crate::source::inventory::{BlockLister, UnlistedBlock};
use crate::source::listing::Listing;
use crate::source::name::{SegmentName, Suffixes};
use crate::threads::side_by_side;

/// Also the longest gap that is sure to be seen as one, and not taken for an end.
const RUNS_AT_ONCE: usize = 8;
const MAX_TIMELINES: usize = 4096;
/// In MiB, the default first.
const SEGMENT_SIZES: [u64; 11] = [16, 1, 2, 4, 8, 32, 64, 128, 256, 512, 1024];
/// How many segments past a timeline's start a search with no clue goes.
const MAX_GUESS: u64 = 1 << 22;

#[derive(Clone, Debug)]
pub(crate) struct Restore {
    pub(crate) command: RestoreCommand,
    pub(crate) clues: Clues,
}

/// Where to begin looking. A wrong clue does no harm.
#[derive(Clone, Debug, Default)]
pub(crate) struct Clues {
    pub(crate) segment: Option<SegmentName>,
    pub(crate) lsns: Vec<Lsn>,
    pub(crate) timelines: Vec<TimelineId>,
}

pub(in crate::source) struct Probed {
    /// The last segment of the newest timeline that has any.
    pub(in crate::source) last: Option<SegmentName>,
    /// Tells the user where the command found no more, and what it said.
    pub(in crate::source) ending: String,
    pub(in crate::source) fetch_width: usize,
}

/// Adds what the command has to `listing`, whose own files are clues too. They must be sorted.
pub(in crate::source) fn probe(restore: &Restore, listing: &mut Listing) -> Result<Probed, Error> {
    let timelines =
        listing.segments.chunk_by(|left, right| left.name.timeline == right.name.timeline);
    let neighbours =
        timelines.flat_map(|files| [files[0].name, files[files.len() - 1].name]).collect();
    let mut search = SegmentSearch {
        source: RestoreSource::new(restore.command.clone(), listing.store("".as_ref())),
        clues: restore.clues.clone(),
        neighbours,
        timelines: BTreeSet::from([TimelineId(1)]),
        branches: Vec::new(),
    };
    search.find_timelines(listing)?;

    let size = match &*listing.segments {
        [] => search.find_any_segment()?,
        files => identity::identify(files)?.segment_size,
    };
    let mut last = None;
    for &timeline in &search.timelines {
        let Some(numbers) = search.extent(timeline, size)? else { continue };
        let [first, final_one] =
            [numbers.start(), numbers.end()].map(|&at| name(timeline, at, size));
        listing
            .segments
            .extend([first, final_one].map(|name| Arc::new(search.source.segment(name))));
        let lister = Presumed { source: search.source.clone(), names: first..=final_one };
        let lister: Arc<dyn BlockLister> = Arc::new(lister);
        let blocks = first.position().0..=final_one.position().0;
        listing
            .unlisted
            .extend(blocks.map(|high| UnlistedBlock::new(timeline, high, Arc::clone(&lister))));
        last = Some((final_one, name(timeline, numbers.end() + 1, size)));
    }
    let ending = match last {
        Some((_, next)) => format!(
            "the archive's WAL ends where the restore command found no more: {}",
            search.source.answer_to(next)
        ),
        None if listing.segments.is_empty() => return Err(search.nothing_found(size)),
        None => format!("the restore command found no segment: {}", search.first_answer(size)),
    };
    Ok(Probed { last: last.map(|(last, _)| last), ending, fetch_width: RUNS_AT_ONCE })
}

/// `number` counts segments from the start of the WAL.
fn name(timeline: TimelineId, number: u64, size: u64) -> SegmentName {
    SegmentName::new(timeline, Lsn(number * size), size)
}

#[derive(Clone, Debug)]
struct RestoreSource {
    runner: Arc<Runner>,
    folder: Arc<Folder>,
}

impl RestoreSource {
    fn new(command: RestoreCommand, store: StoreId) -> Self {
        let folder = Folder { path: "".into(), role: FolderRole::Unknown, store };
        Self { runner: Runner::new(command), folder: Arc::new(folder) }
    }

    fn file(&self, name: String) -> StoredFile {
        StoredFile {
            folder: Arc::clone(&self.folder),
            file_name: std::ffi::OsStr::new(&name).into(),
            suffixes: Suffixes::default(),
            storage: FileStorage::Fetched(Arc::new(Restored {
                runner: Arc::clone(&self.runner),
                name,
            })),
        }
    }

    fn segment(&self, name: SegmentName) -> SegmentFile {
        SegmentFile { name, stored: self.file(name.to_string()) }
    }

    fn has(&self, name: impl ToString) -> Result<bool, Error> {
        match self.runner.fetch(&name.to_string()) {
            Ok(_) => Ok(true),
            Err(ReadError::NotRestored(_)) => Ok(false),
            Err(cause) => Err(Error::File { file: self.file(name.to_string()).location(), cause }),
        }
    }

    /// Those of `items` whose segments it has.
    fn sift<T: Copy + Sync>(
        &self,
        items: &[T],
        name: impl Fn(T) -> SegmentName + Sync,
    ) -> Result<Vec<T>, Error> {
        let mut found = Vec::new();
        for some in items.chunks(RUNS_AT_ONCE) {
            for (&item, is_there) in
                some.iter().zip(side_by_side(some, |&item| self.has(name(item))))
            {
                found.extend(is_there?.then_some(item));
            }
        }
        Ok(found)
    }

    fn answer_to(&self, name: SegmentName) -> String {
        let ending = self.runner.why_absent(&name.to_string());
        ending.map_or_else(
            || format!("it was not asked for {name}"),
            |ending| format!("asked for {name}, it {ending}"),
        )
    }

    fn is_endless(&self, name: impl ToString) -> Error {
        let cause = "the command gives a file whatever it is asked for".to_owned();
        let remedy = "make it exit with a status of 1 to 125 when it has no such file";
        let cause = ReadError::Fetch(FetchFailure { cause, remedy });
        Error::File { file: self.file(name.to_string()).location(), cause }
    }
}

struct SegmentSearch {
    source: RestoreSource,
    clues: Clues,
    /// The first and the last segment that the other sources have of each timeline.
    neighbours: Vec<SegmentName>,
    timelines: BTreeSet<TimelineId>,
    branches: Vec<Branch>,
}

impl SegmentSearch {
    fn find_timelines(&mut self, listing: &mut Listing) -> Result<(), Error> {
        let named = self.neighbours.iter().chain(&self.clues.segment).map(|name| name.timeline);
        self.timelines.extend(named.chain(self.clues.timelines.iter().copied()));
        for (timeline, file) in &listing.histories {
            // The archive reports a bad one, unless it has another copy.
            let _ = self.learn(*timeline, file);
        }
        let mut asked = BTreeSet::from([TimelineId(1)]);
        loop {
            let next = |known: &TimelineId| [*known, TimelineId(known.0.saturating_add(1))];
            let mut wanted = self.timelines.iter().flat_map(next);
            let Some(timeline) = wanted.find(|timeline| !asked.contains(timeline)) else {
                return Ok(());
            };
            asked.insert(timeline);
            if asked.len() > MAX_TIMELINES {
                return Err(self.source.is_endless(history_name(timeline)));
            }
            if self.source.has(history_name(timeline))? {
                let file = self.source.file(history_name(timeline));
                self.learn(timeline, &file)?;
                listing.histories.push((timeline, file));
            }
        }
    }

    fn learn(&mut self, timeline: TimelineId, history: &StoredFile) -> Result<(), Error> {
        for branch in history::read([history].into_iter(), timeline, &BadCopies::default())? {
            self.timelines.extend([branch.parent, branch.child]);
            if !self.branches.contains(&branch) {
                self.branches.push(branch);
            }
        }
        Ok(())
    }

    /// The number of the segment in which a timeline begins. initdb starts the first in segment 1.
    fn beginning(&self, timeline: TimelineId, size: u64) -> u64 {
        let forks = self.branches.iter().filter(|branch| branch.child == timeline);
        forks.map(|branch| branch.lsn.0 / size).min().unwrap_or(1)
    }

    /// The numbers of the segments that a timeline is likely to have, the likeliest first.
    fn likely(&self, timeline: TimelineId, size: u64) -> Vec<u64> {
        let named = self.clues.segment.iter().chain(&self.neighbours);
        let forks = self.branches.iter().filter(|branch| branch.parent == timeline);
        let lsns = named.filter_map(|name| name.start(size)).chain(self.clues.lsns.iter().copied());
        // The segment with the LSN in it may be unfinished, and so not yet archived.
        let near = |lsn: Lsn| [lsn.0 / size, (lsn.0 / size).saturating_sub(1)];
        let (beginning, mut seen) = (self.beginning(timeline, size), BTreeSet::new());
        let numbers = lsns.chain(forks.map(|branch| branch.lsn)).flat_map(near).chain([beginning]);
        numbers.filter(|&number| number >= beginning && seen.insert(number)).collect()
    }

    /// With no other source to tell the size of a segment, one has to be found under any size's name.
    fn find_any_segment(&mut self) -> Result<u64, Error> {
        let sizes = SEGMENT_SIZES.map(|mib| mib << 20);
        let newest = *self.timelines.last().expect("timeline 1 is always among them");
        let mut names: Vec<_> = self.clues.segment.into_iter().collect();
        for size in sizes {
            for &timeline in self.timelines.iter().rev() {
                names
                    .extend(self.likely(timeline, size).iter().map(|&at| name(timeline, at, size)));
            }
        }
        let steps = std::iter::successors(Some(1), |step| Some(step + step / 8 + 1));
        let guesses = steps.take_while(|&step| step < MAX_GUESS);
        let beginning = self.beginning(newest, sizes[0]);
        names.extend(guesses.map(|step| {
            name(newest, beginning.saturating_add(step).min(u64::MAX / sizes[0]), sizes[0])
        }));
        let mut seen = BTreeSet::new();
        names.retain(|&name| seen.insert(name));

        let mut failure = None;
        for some in [&names[..1]].into_iter().chain(names[1..].chunks(RUNS_AT_ONCE)) {
            for name in self.source.sift(some, |name| name)? {
                let file = Arc::new(self.source.segment(name));
                match identity::identify(&[file]) {
                    Ok(identity) => {
                        self.neighbours.push(name);
                        return Ok(identity.segment_size);
                    }
                    Err(error) if failure.is_some() => return Err(error),
                    // One damaged file is for the scan to report.
                    Err(error) => failure = Some(error),
                }
            }
        }
        Err(failure.unwrap_or_else(|| self.nothing_found(sizes[0])))
    }

    /// The numbers of a timeline's first and last segment.
    fn extent(
        &self,
        timeline: TimelineId,
        size: u64,
    ) -> Result<Option<RangeInclusive<u64>>, Error> {
        let name = |number| name(timeline, number, size);
        let (beginning, end) = (self.beginning(timeline, size), u64::MAX / size - 1);
        let mut likely = self.likely(timeline, size);
        likely.retain(|&number| number <= end);
        let mut found = self.source.sift(&likely, name)?;
        if found.is_empty() {
            // Another source may end, or the timeline begin, just before this one does.
            let after = |number: &u64| (number + 1..=end).take(RUNS_AT_ONCE);
            let later = likely.iter().max().into_iter().chain([&beginning]).flat_map(after);
            found = self.source.sift(&Vec::from_iter(later.collect::<BTreeSet<_>>()), name)?;
        }
        let Some((&low, &high)) = found.iter().min().zip(found.iter().max()) else {
            return Ok(None);
        };
        let most = (u64::from(MAX_UNLISTED_BLOCKS) << 32) / size;
        let first =
            low - self.reach((low - beginning).min(most), |distance| name(low - distance))?;
        let last = high + self.reach((end - high).min(most), |distance| name(high + distance))?;
        if last - first >= most {
            return Err(self.source.is_endless(name(last)));
        }
        Ok(Some(first..=last))
    }

    /// The greatest distance, up to `limit`, at which the command has a segment. It has the one at 0.
    fn reach(&self, limit: u64, name: impl Fn(u64) -> SegmentName + Sync) -> Result<u64, Error> {
        let mut known = 0;
        loop {
            let (mut step, mut beyond) = (1, limit + 1);
            while beyond - known > 1 {
                let distance = known + step.min((beyond - known) / 2);
                if self.source.has(name(distance))? {
                    (known, step) = (distance, step.saturating_mul(2));
                } else {
                    beyond = distance;
                }
            }
            let past_a_gap: Vec<_> = (known + 2..=limit).take(RUNS_AT_ONCE).collect();
            match self.source.sift(&past_a_gap, &name)?.last() {
                Some(&distance) => known = distance,
                None => return Ok(known),
            }
        }
    }

    fn first_answer(&self, size: u64) -> String {
        let newest = self.timelines.last().copied().unwrap_or(TimelineId(1));
        let likeliest = self.likely(newest, size).first().map(|&number| name(newest, number, size));
        self.clues.segment.or(likeliest).map(|name| self.source.answer_to(name)).unwrap_or_default()
    }

    fn nothing_found(&self, size: u64) -> Error {
        Error::NothingRestored { answer: self.first_answer(size) }
    }
}

/// Every segment between two that the command has.
#[derive(Debug)]
struct Presumed {
    source: RestoreSource,
    names: RangeInclusive<SegmentName>,
}

impl BlockLister for Presumed {
    fn list(&self, names: &[SegmentName]) -> Vec<SegmentFile> {
        let names = names.iter().filter(|name| self.names.contains(name));
        names.map(|&name| self.source.segment(name)).collect()
    }
}
