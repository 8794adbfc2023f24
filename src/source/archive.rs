//! All the WAL under the paths given: one cluster's segments, on a tree of timelines.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::backup_label::BackupHistoryFile;
use super::bad_copies::BadCopies;
use super::cache::Cache;
use super::error::{Error, shown};
use super::file::{SegmentFile, StoredFile};
use super::history::{self, Branch};
use super::identity::{self, Identity};
use super::inventory::{self, Inventory};
use super::listing::Listing;
use super::path::{Segments, Wal};
use super::restore::{self, Restore};
use super::segment::ReadOptions;
use super::timeline_choice::{self, Candidate};
use crate::pg::TimelineId;

/// How many segments are fetched from an object store at once.
const STORE_FETCH_WIDTH: usize = 16;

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
    /// Its part of the archive's listed files.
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
    inventory: Arc<Inventory>,
    histories: BTreeMap<TimelineId, Vec<Branch>>,
    timelines: Vec<Timeline>,
    backup_labels: Vec<BackupHistoryFile>,
    packed_backups: Vec<PathBuf>,
    notes: Vec<String>,
    bad_copies: BadCopies,
    /// The restore command, and the note on where it found no more.
    restore: Option<(Restore, String)>,
    fetch_width: usize,
    cache: Arc<Cache>,
}

impl Archive {
    pub(crate) fn open(paths: &[PathBuf], options: &SourceOptions) -> Result<Self, Error> {
        Self::open_with(paths, None, options)
    }

    /// With a restore command as one more source, `paths` may be empty.
    pub(crate) fn open_with(
        paths: &[PathBuf],
        restore: Option<&Restore>,
        options: &SourceOptions,
    ) -> Result<Self, Error> {
        let cache = Cache::shared();
        let mut listing = Listing::of(paths)?;
        inventory::sort(&mut listing.segments);
        let has_objects = listing.segments.iter().any(|file| file.stored.remote().is_some());
        let mut fetch_width = if has_objects { STORE_FETCH_WIDTH } else { 0 };
        let restore = match restore.cloned() {
            Some(mut restore) => {
                let is_alone = listing.segments.is_empty();
                let probed = restore::probe(&restore, &mut listing)?;
                inventory::sort(&mut listing.segments);
                fetch_width = probed.fetch_width;
                // Whoever opens it next, such as a command that is printed, need not search again.
                restore.clues.segment = restore.clues.segment.or(probed.last.filter(|_| is_alone));
                listing.notes.push(probed.ending.clone());
                Some((restore, probed.ending))
            }
            None => None,
        };
        let files = listing.segments;
        if files.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| shown(path)).collect();
            return Err(Error::NoSegments { path: paths.join(", ") });
        }

        let identity = identity::identify(&files)?;
        let segment_size = identity.segment_size;
        if let Some(file) = files.iter().find(|file| file.name.start(segment_size).is_none()) {
            return Err(Error::ImpossibleName { file: file.stored.location(), segment_size });
        }
        let mut archive = Self {
            identity,
            options: *options,
            data_directory: listing.data_directory,
            inventory: Arc::new(Inventory::new(files, listing.unlisted, segment_size)),
            histories: BTreeMap::new(),
            timelines: Vec::new(),
            backup_labels: BackupHistoryFile::list(listing.backup_labels, segment_size),
            packed_backups: listing.packed_backups,
            notes: listing.notes,
            bad_copies: BadCopies::default(),
            restore,
            // What is fetched ahead must still be in the cache when it is read.
            fetch_width: fetch_width.min((cache.limit() / segment_size / 2).max(1) as usize),
            cache,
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

    /// For whoever opens the archive again, and wants what has been fetched to be kept until then.
    #[cfg_attr(not(feature = "replay"), expect(dead_code))]
    pub(crate) fn cache(&self) -> Arc<Cache> {
        Arc::clone(&self.cache)
    }

    pub(crate) fn restore(&self) -> Option<&Restore> {
        self.restore.as_ref().map(|(restore, _)| restore)
    }

    /// Where the restore command found no more, and what it said. It is among the notes too.
    pub(crate) fn restore_ending(&self) -> Option<&str> {
        self.restore.as_ref().map(|(_, ending)| ending.as_str())
    }

    /// Set when a path was a data directory, or its pg_wal.
    pub(crate) fn data_directory(&self) -> Option<&Path> {
        self.data_directory.as_deref()
    }

    /// In order of their starts.
    pub(crate) fn backup_labels(&self) -> &[BackupHistoryFile] {
        &self.backup_labels
    }

    /// Whether one of its paths is a base backup's tar, or the folder of one.
    pub(crate) fn has_packed_backup_at(&self, path: &Path) -> bool {
        self.packed_backups.iter().any(|backup| backup == path)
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
        let bad_copies = self.bad_copies.clone();
        let options = ReadOptions { may_map: self.options.mmap, checks_names: false, bad_copies };
        let segments = Segments::new(Arc::clone(&self.inventory), timeline, forks, options);
        if segments.first().is_none() {
            let choices = timeline_choice::describe(&self.candidates()?);
            return Err(Error::UnknownTimeline { timeline, choices });
        }
        Ok(Wal { identity: self.identity, segments, notes, fetch_width: self.fetch_width })
    }

    fn files(&self) -> &[Arc<SegmentFile>] {
        &self.inventory.listed
    }

    fn default_timeline(&self, notes: &mut Vec<String>) -> Result<TimelineId, Error> {
        let [lowest, highest] =
            [0, self.files().len() - 1].map(|at| self.files()[at].name.timeline);
        let candidates = if lowest == highest { Vec::new() } else { self.candidates()? };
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
                Err(error) if !error.is_of_the_source() && self.files_of(timeline).is_empty() => {
                    self.notes.push(error.to_string());
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    fn files_of(&self, timeline: TimelineId) -> Range<usize> {
        let start = self.files().partition_point(|file| file.name.timeline < timeline);
        start..self.files().partition_point(|file| file.name.timeline <= timeline)
    }

    fn list_timelines(&self) -> Vec<Timeline> {
        let mut links = BTreeMap::new();
        for run in self.files().chunk_by(|left, right| left.name.timeline == right.name.timeline) {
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

    /// The timelines that have a segment with WAL in it, and not only recycled or zeroed ones.
    fn candidates(&self) -> Result<Vec<Candidate<'_>>, Error> {
        let is_in_pg_wal_folder =
            |file: &Arc<SegmentFile>| file.is_in_pg_wal() && !file.stored.is_in_a_tar();
        let mut candidates = Vec::new();
        for timeline in &self.timelines {
            let files = &self.files()[timeline.files.clone()];
            let Some(last) = last_written(files)? else { continue };
            let [start, last_start] = [&files[0], last].map(|file| self.inventory.start_of(file));
            candidates.push(Candidate {
                id: timeline.id,
                ancestry: self.ancestry(timeline.id),
                extent: start..last_start + self.identity.segment_size,
                is_in_pg_wal: files.iter().any(is_in_pg_wal_folder),
                ends_in_pg_wal: is_in_pg_wal_folder(last),
                modified: last.stored.modified(),
            });
        }
        Ok(candidates)
    }
}

fn last_written(files: &[Arc<SegmentFile>]) -> Result<Option<&Arc<SegmentFile>>, Error> {
    for file in files.iter().rev() {
        let is_written = match file.stored.header() {
            Ok(Some(header)) => header.belongs_in(file.name),
            Ok(None) => !file.is_in_pg_wal(),
            Err(cause) if cause.is_of_the_source() => {
                return Err(Error::File { file: file.stored.location(), cause });
            }
            Err(_) => true,
        };
        if is_written {
            return Ok(Some(file));
        }
    }
    Ok(None)
}
