//! All the WAL under the paths given: one cluster's segments, on a tree of timelines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backup_label::BackupLabel;
use super::bad_copies::BadCopies;
use super::error::Error;
use super::file::{SegmentFile, StoredFile};
use super::history::{self, Branch};
use super::identity::{self, Identity};
use super::listing::Listing;
use super::segment::{Segment, Wal};
use super::timeline_choice::{self, Candidate};
use crate::pg::{Lsn, TimelineId};

#[derive(Clone, Copy, Debug)]
pub(crate) struct SourceOptions {
    /// Whether plain, finished segments may be mapped into memory.
    pub(crate) mmap: bool,
}

/// A timeline that has a segment or a history file, or that a history file names.
#[derive(Clone, Debug)]
pub(crate) struct Timeline {
    pub(crate) id: TimelineId,
    /// Where it left its parent. `None` for timeline 1, and if no history file tells.
    pub(crate) branch: Option<Branch>,
    /// The timeline whose history file lists its ancestors: itself, or a descendant.
    described_by: Option<TimelineId>,
    /// Its part of the archive's files.
    files: Range<usize>,
}

impl Timeline {
    pub(crate) fn has_segments(&self) -> bool {
        !self.files.is_empty()
    }
}

#[derive(Debug)]
pub(crate) struct Archive {
    identity: Identity,
    options: SourceOptions,
    data_directory: Option<PathBuf>,
    /// Sorted by name. Of one name's copies, archived ones come first, and live ones last.
    files: Vec<Arc<SegmentFile>>,
    histories: BTreeMap<TimelineId, Vec<Branch>>,
    timelines: Vec<Timeline>,
    backup_labels: Vec<BackupLabel>,
    notes: Vec<String>,
    bad_copies: BadCopies,
}

impl Archive {
    pub(crate) fn open(paths: &[PathBuf], options: &SourceOptions) -> Result<Self, Error> {
        let listing = Listing::of(paths)?;
        let mut files = listing.segments;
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

        let identity = identity::identify(&files)?;
        let segment_size = identity.segment_size;
        if let Some(file) = files.iter().find(|file| file.name.start(segment_size).is_none()) {
            return Err(Error::ImpossibleName { file: file.stored.location(), segment_size });
        }
        let mut archive = Self {
            identity,
            options: *options,
            data_directory: listing.data_directory,
            files,
            histories: BTreeMap::new(),
            timelines: Vec::new(),
            backup_labels: BackupLabel::list(listing.backup_labels, segment_size),
            notes: listing.notes,
            bad_copies: BadCopies::default(),
        };
        archive.read_histories(listing.histories)?;
        archive.timelines = archive.list_timelines();
        Ok(archive)
    }

    pub(crate) fn identity(&self) -> Identity {
        self.identity
    }

    #[cfg(feature = "replay")]
    pub(crate) fn options(&self) -> SourceOptions {
        self.options
    }

    /// Set when a path was a data directory, or its pg_wal.
    pub(crate) fn data_directory(&self) -> Option<&Path> {
        self.data_directory.as_deref()
    }

    /// In order of their starts.
    pub(crate) fn backup_labels(&self) -> &[BackupLabel] {
        &self.backup_labels
    }

    /// What the user should know about the files found.
    pub(crate) fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The copies that reading has passed over. The list grows as segments are read.
    pub(crate) fn bad_copies(&self) -> &BadCopies {
        &self.bad_copies
    }

    /// In order of their numbers, so a parent comes before its children.
    pub(crate) fn timelines(&self) -> &[Timeline] {
        &self.timelines
    }

    /// The WAL that leads to `timeline`, or by default to the one that the cluster went on with.
    pub(crate) fn follow(&self, timeline: Option<TimelineId>) -> Result<Wal, Error> {
        let mut notes = self.notes.clone();
        let timeline = match timeline {
            Some(timeline) => timeline,
            None => self.default_timeline(&mut notes)?,
        };
        let forks = self.ancestry(timeline).to_vec();
        let segments = self.segments_on_path(timeline, &forks);
        if segments.is_empty() {
            let choices = timeline_choice::describe(&self.candidates());
            return Err(Error::UnknownTimeline { timeline, choices });
        }
        Ok(Wal { identity: self.identity, timeline, forks, segments, notes })
    }

    fn default_timeline(&self, notes: &mut Vec<String>) -> Result<TimelineId, Error> {
        let [lowest, highest] = [0, self.files.len() - 1].map(|at| self.files[at].name.timeline);
        let candidates = if lowest == highest { Vec::new() } else { self.candidates() };
        let chosen = match &*candidates {
            [] => highest,
            candidates => timeline_choice::choose(candidates, self.identity.segment_size, notes)?,
        };
        for Timeline { id, .. } in self.timelines.iter().filter(|one| one.id > highest) {
            notes.push(format!(
                "following timeline {chosen}; timeline {id} has a history file, but no segments here"
            ));
        }
        Ok(chosen)
    }

    fn read_histories(&mut self, mut files: Vec<(TimelineId, StoredFile)>) -> Result<(), Error> {
        files.sort_by_key(|&(timeline, _)| timeline);
        for copies in files.chunk_by(|left, right| left.0 == right.0) {
            let timeline = copies[0].0;
            match history::read(copies.iter().map(|(_, file)| file), timeline, &self.bad_copies) {
                Ok(branches) => drop(self.histories.insert(timeline, branches)),
                Err(error) if self.files_of(timeline).is_empty() => {
                    self.notes.push(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn files_of(&self, timeline: TimelineId) -> Range<usize> {
        let start = self.files.partition_point(|file| file.name.timeline < timeline);
        start..self.files.partition_point(|file| file.name.timeline <= timeline)
    }

    fn list_timelines(&self) -> Vec<Timeline> {
        let mut links = BTreeMap::new();
        for run in self.files.chunk_by(|left, right| left.name.timeline == right.name.timeline) {
            links.insert(run[0].name.timeline, None);
        }
        // Newest first, so that a timeline's own history file overrides its descendants'.
        for (&described_by, branches) in self.histories.iter().rev() {
            for &branch in branches {
                links.entry(branch.parent).or_insert(None);
                links.insert(branch.child, Some((branch, described_by)));
            }
        }
        let timeline = |(id, link): (_, Option<_>)| {
            let (branch, described_by) = link.unzip();
            Timeline { id, branch, described_by, files: self.files_of(id) }
        };
        links.into_iter().map(timeline).collect()
    }

    /// The branches that lead to `timeline`, oldest first.
    fn ancestry(&self, timeline: TimelineId) -> &[Branch] {
        let known = self.timelines.iter().find(|known| known.id == timeline);
        let Some(described_by) = known.and_then(|known| known.described_by) else { return &[] };
        let branches = &self.histories[&described_by];
        &branches[..branches.partition_point(|branch| branch.child <= timeline)]
    }

    fn start_of(&self, file: &SegmentFile) -> Lsn {
        file.name.start(self.identity.segment_size).expect("every name was checked on opening")
    }

    /// The timelines that have a segment with WAL in it, and not only recycled or zeroed ones.
    fn candidates(&self) -> Vec<Candidate<'_>> {
        let is_written = |file: &&Arc<SegmentFile>| match file.stored.header() {
            Ok(Some(header)) => header.belongs_in(file.name),
            Ok(None) => !file.is_in_pg_wal(),
            Err(_) => true,
        };
        let is_in_pg_wal_folder =
            |file: &Arc<SegmentFile>| file.is_in_pg_wal() && file.stored.member.is_none();
        let candidate = |timeline: &Timeline| {
            let files = &self.files[timeline.files.clone()];
            let last = files.iter().rfind(is_written)?;
            Some(Candidate {
                id: timeline.id,
                ancestry: self.ancestry(timeline.id),
                extent: self.start_of(&files[0])..self.start_of(last) + self.identity.segment_size,
                is_in_pg_wal: files.iter().any(is_in_pg_wal_folder),
                ends_in_pg_wal: is_in_pg_wal_folder(last),
                modified: last.stored.modified(),
            })
        };
        self.timelines.iter().filter_map(candidate).collect()
    }

    /// A timeline's first file repeats its parent's up to the fork, so at each position the newest
    /// timeline that has begun is wanted, as in `XLogFileReadAnyTLI`.
    fn segments_on_path(&self, newest: TimelineId, forks: &[Branch]) -> Vec<Segment> {
        let size = self.identity.segment_size;
        let spans = forks.iter().map(|fork| (fork.parent, fork.lsn)).chain([(newest, Lsn::MAX)]);
        let mut segments = Vec::<Segment>::new();
        let mut begin = Lsn::MIN;
        for (timeline, end) in spans {
            let files = &self.files[self.files_of(timeline)];
            for copies in files.chunk_by(|left, right| left.name == right.name) {
                let start = self.start_of(&copies[0]);
                if (begin.round_down(size)..end).contains(&start) {
                    segments.pop_if(|parents| parents.start() == start);
                    let range = start..end.min(start + size);
                    let last_fork = forks.iter().rfind(|fork| fork.lsn <= start);
                    let oldest = last_fork.map_or(TimelineId(1), |fork| fork.child);
                    let (mmap, bad_copies) = (self.options.mmap, self.bad_copies.clone());
                    segments.push(Segment::new(copies, range, size, oldest, mmap, bad_copies));
                }
            }
            begin = end;
        }
        segments
    }
}
