//! One position in the WAL, and the copies of the file that holds it.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use smallvec::SmallVec;

use super::bad_copies::BadCopies;
use super::contents::FileContents;
use super::copies::{Copies, ExpectedPage};
use super::error::ReadError;
use super::file::SegmentFile;
use super::header::is_plain_segment;
use super::name::SegmentName;
use super::pages::FilePages;
use super::reader::{PageInput, SHORTEST_MAPPED, SegmentReader};
use crate::pg::{Lsn, TimelineId};

#[derive(Clone, Debug)]
pub(super) struct ReadOptions {
    pub(super) may_map: bool,
    /// Whether the SHA-1 in a file's name is checked.
    pub(super) checks_names: bool,
    pub(super) bad_copies: BadCopies,
}

#[derive(Debug)]
pub(crate) struct Segment {
    range: Range<Lsn>,
    size: u64,
    oldest_timeline: TimelineId,
    /// Archived copies come first, and live ones last.
    files: SmallVec<[Arc<SegmentFile>; 1]>,
    may_map: bool,
    checks_name: bool,
    is_seekable: OnceLock<bool>,
    bad_copies: BadCopies,
}

impl Segment {
    pub(super) fn new(
        files: &[Arc<SegmentFile>],
        range: Range<Lsn>,
        size: u64,
        oldest_timeline: TimelineId,
        options: &ReadOptions,
    ) -> Self {
        let has_checksum = |file: &Arc<SegmentFile>| file.stored.suffixes.sha1.is_some();
        Self {
            range,
            size,
            oldest_timeline,
            files: files.into(),
            may_map: options.may_map,
            checks_name: options.checks_names && files.iter().any(has_checksum),
            is_seekable: OnceLock::new(),
            bad_copies: options.bad_copies.clone(),
        }
    }

    pub(crate) fn start(&self) -> Lsn {
        self.range.start
    }

    /// The end of the file, or the fork if this is a parent's file in place of its child's.
    pub(crate) fn end(&self) -> Lsn {
        self.range.end
    }

    pub(crate) fn name(&self) -> SegmentName {
        self.files[0].name
    }

    pub(crate) fn timeline(&self) -> TimelineId {
        self.name().timeline
    }

    /// The timeline that its first page belongs to, as far as the history tells. A page from an
    /// older one was left by recycling.
    pub(crate) fn oldest_timeline(&self) -> TimelineId {
        self.oldest_timeline
    }

    /// The path, and the member if it is in a tar, fit for a terminal. Of several copies, it is the
    /// first that is not known to be bad.
    pub(crate) fn location(&self) -> String {
        let present = self.files.iter().filter(|file| !file.stored.has_proved_absent());
        let mut locations = present.map(|file| file.stored.location());
        let sound = locations.find(|location| !self.bad_copies.has(location));
        sound.unwrap_or_else(|| self.files[0].stored.location())
    }

    /// Whether it is cheap to open at any offset. The first call looks into the file.
    pub(crate) fn is_seekable(&self) -> bool {
        let is_plain = |file: &SegmentFile| {
            file.stored.is_at_hand()
                && matches!(file.stored.open(is_plain_segment), Ok(FileContents::Plain(_)))
        };
        // Copies are compared from the start, since where one stops depends on what came before.
        *self.is_seekable.get_or_init(|| match &*self.files {
            [file] => !self.checks_name && is_plain(file),
            _ => false,
        })
    }

    /// Brings its remote copies into the cache. A failure shows when it is opened.
    pub(crate) fn prefetch(&self) {
        for remote in self.files.iter().filter_map(|file| file.stored.remote()) {
            let _ = remote.fetch();
        }
    }

    pub(super) fn has_proved_absent(&self) -> bool {
        self.files.iter().all(|file| file.stored.has_proved_absent())
    }

    pub(crate) fn is_partial(&self) -> bool {
        self.files.iter().all(|file| file.is_partial())
    }

    /// Whether it may still change: it is in a pg_wal, or partial.
    pub(crate) fn is_live(&self) -> bool {
        self.files.iter().any(|file| file.is_live())
    }

    /// Whether it is known to have been archived, so that the WAL cannot end inside it.
    pub(crate) fn is_archived(&self) -> bool {
        self.files[0].is_archived()
    }

    /// Whether it has a finished copy outside any pg_wal.
    pub(crate) fn has_stored_copy(&self) -> bool {
        self.files.iter().any(|file| !file.is_live())
    }

    /// Whether a server has yet to archive it, so that the archive's copy may be unfinished.
    pub(crate) fn awaits_archiving(&self) -> bool {
        self.files.iter().any(|file| file.awaits_archiving())
    }

    /// `range` is in offsets from the start of the file, at page boundaries.
    pub(crate) fn open(&self, range: Range<u64>) -> Result<SegmentReader, ReadError> {
        let pages = |file: &SegmentFile, contents| {
            FilePages::new(file, contents, range.clone(), self.size, self.checks_name)
        };
        let [file] = &*self.files else {
            let open = |file: &SegmentFile| Ok(pages(file, file.stored.open(is_plain_segment)?));
            let lsn = self.start() + range.start;
            let first_page = ExpectedPage { lsn, oldest_timeline: self.oldest_timeline };
            let copies =
                Copies::open(&self.files, first_page, self.size, self.bad_copies.clone(), open)?;
            return Ok(SegmentReader::buffered(PageInput::Several(copies)));
        };
        let is_long = range.end - range.start >= SHORTEST_MAPPED;
        let may_map = self.may_map && !self.checks_name && !file.is_live() && is_long;
        let contents = match file.stored.open(is_plain_segment)? {
            FileContents::Plain(extent) if may_map && extent.len() == self.size => {
                match SegmentReader::mapped(extent, range.clone()) {
                    Ok(reader) => return Ok(reader),
                    Err(extent) => FileContents::Plain(extent),
                }
            }
            contents => contents,
        };
        Ok(SegmentReader::buffered(PageInput::One(Box::new(pages(file, contents)))))
    }
}
