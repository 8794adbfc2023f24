//! Listing what a URL names, without going through years of segments to reach the last.
//!
//! A store lists a thousand keys at a time, in order, from any key on. When a page ends among the
//! segments of a timeline, a few short listings find where those end, and the listing goes on from
//! there. The blocks in between are listed if their WAL is wanted.

use std::ops::Range;
use std::sync::Arc;

use super::bucket::{BucketEntry, ListPage, ListRequest};
use super::object::{Object, Remote};
use super::url::StoreUrl;
use crate::pg::TimelineId;
use crate::source::error::{Error, FetchFailure};
use crate::source::fetch::MAX_UNLISTED_BLOCKS;
use crate::source::name::{self, FileName};

pub(super) const FULL_PAGE: usize = 1000;
/// Enough to get past the backup labels that may come first.
const KEYS_PER_PROBE: usize = 8;

/// What a URL names.
pub(in crate::source) enum UrlTarget {
    Object(Object),
    /// The segments, history files, backup labels and tars below it.
    Folder {
        objects: Vec<Object>,
        skipped: Vec<SkippedRun>,
    },
}

impl StoreUrl {
    pub(in crate::source) fn find(&self) -> Result<UrlTarget, Error> {
        self.find_in(&Remote::connect(self)?, false)
    }

    /// The same, without looking into subfolders.
    pub(in crate::source) fn find_shallow(&self) -> Result<UrlTarget, Error> {
        self.find_in(&Remote::connect(self)?, true)
    }

    /// Credentials may allow only the right kind of request, so the name says which to make first.
    pub(super) fn find_in(
        &self,
        remote: &Arc<Remote>,
        is_shallow: bool,
    ) -> Result<UrlTarget, Error> {
        let is_named_like_a_file = is_of_interest(&self.key);
        if is_named_like_a_file && let Some(object) = remote.head(&self.key)? {
            return Ok(UrlTarget::Object(object));
        }
        let request = ListRequest { prefix: self.prefix(), is_shallow, ..ListRequest::default() };
        let mut lister = KeyLister::new(remote);
        lister.list(request, true).map_err(remote.failed(&self.key))?;
        if lister.seen == 0 && !self.key.is_empty() {
            let may_be_a_file = !is_named_like_a_file && !self.key.ends_with('/');
            let object = if may_be_a_file { remote.head(&self.key)? } else { None };
            match object {
                Some(object) => return Ok(UrlTarget::Object(object)),
                // It may have subfolders.
                None if is_shallow && !is_named_like_a_file => {}
                None => {
                    let cause = "the store has no such object, and none below it".to_owned();
                    return Err(remote.failed(&self.key)(FetchFailure {
                        cause,
                        remedy: "check the URL",
                    }));
                }
            }
        }
        Ok(UrlTarget::Folder { objects: lister.objects, skipped: lister.skipped })
    }
}

fn split(key: &str) -> (&str, &str) {
    key.split_at(key.rfind('/').map_or(0, |slash| slash + 1))
}

fn is_of_interest(key: &str) -> bool {
    let name = split(key).1.as_bytes();
    FileName::parse(name).is_some() || name::is_tar(name)
}

struct KeyLister<'a> {
    remote: &'a Arc<Remote>,
    objects: Vec<Object>,
    skipped: Vec<SkippedRun>,
    /// Keys of any kind.
    seen: usize,
}

impl<'a> KeyLister<'a> {
    fn new(remote: &'a Arc<Remote>) -> Self {
        Self { remote, objects: Vec::new(), skipped: Vec::new(), seen: 0 }
    }

    fn list(&mut self, mut request: ListRequest, may_skip: bool) -> Result<(), FetchFailure> {
        let mut tried = None;
        loop {
            let ListPage { entries, token } = page(self.remote, &request)?;
            // A store that speaks only the older protocol gives no token, however many keys are left.
            let is_last = token.is_none() && entries.len() < FULL_PAGE;
            let last = entries.last().map(|entry| entry.key.clone());
            self.add(entries);
            if is_last {
                return Ok(());
            }
            let place = last.as_deref().and_then(SegmentRun::of).filter(|place| {
                may_skip
                    && place.0.stem.starts_with(&request.prefix)
                    && Some(place) != tried.as_ref()
            });
            (request.after, request.token) = (last.or(request.after), token);
            if let Some((run, block)) = &place {
                self.skip(run, *block, &mut request)?;
                tried = place;
            }
        }
    }

    fn add(&mut self, entries: Vec<BucketEntry>) {
        self.seen += entries.len();
        let wanted = entries.into_iter().filter(|entry| is_of_interest(&entry.key));
        self.objects.extend(wanted.map(|entry| self.remote.object(entry)));
    }

    /// Finishes the block that `request` has got to, and moves it on to a much later one, if any.
    fn skip(
        &mut self,
        run: &SegmentRun,
        block: u32,
        request: &mut ListRequest,
    ) -> Result<(), FetchFailure> {
        let Some((end, first_keys)) = run.late_block(self.remote, block)? else { return Ok(()) };
        let (prefix, after) = (run.prefix_of(block), request.after.take());
        self.list(ListRequest { prefix, after, ..ListRequest::default() }, false)?;
        // Some servers can go on only from a key that exists.
        (request.after, request.token) = (first_keys.last().map(|entry| entry.key.clone()), None);
        self.add(first_keys);
        let remote = Arc::clone(self.remote);
        self.skipped.push(SkippedRun { remote, run: run.clone(), blocks: block + 1..end });
        Ok(())
    }
}

/// Refuses a page that does not move on, which would make the listing endless or wrong.
fn page(remote: &Remote, request: &ListRequest) -> Result<ListPage, FetchFailure> {
    let page = remote.bucket.list(request)?;
    let is_behind =
        |last: &BucketEntry| request.after.as_ref().is_some_and(|after| last.key < *after);
    let is_stuck = match &request.token {
        Some(token) => page.token.as_ref() == Some(token),
        None => page.entries.last().is_some_and(|last| {
            is_behind(last) || (page.entries.len() > 1 && request.after.as_ref() == Some(&last.key))
        }),
    };
    if is_stuck {
        let cause = "the store does not list from where it is asked to".to_owned();
        return Err(FetchFailure { cause, remedy: "read it with --restore-command" });
    }
    Ok(page)
}

/// The segments of one timeline in one folder, or in the subfolders that pgBackRest and Barman
/// name after their first 16 digits. Either way their keys start alike, and sort by LSN.
#[derive(Clone, Debug, PartialEq, Eq)]
struct SegmentRun {
    /// The folder and the timeline's 8 digits.
    stem: String,
    timeline: TimelineId,
}

impl SegmentRun {
    /// With the block that the key is in.
    fn of(key: &str) -> Option<(Self, u32)> {
        let (folder, file) = split(key);
        let FileName::Segment(name, suffixes) = FileName::parse(file.as_bytes())? else {
            return None;
        };
        // Whether the files in these count depends on the files around them.
        let is_special = |part: &str| part == "pg_wal" || name::is_working_folder(part.as_bytes());
        let digits = name.to_string();
        if suffixes.is_unfamiliar || !file.starts_with(&digits) || folder.split('/').any(is_special)
        {
            return None;
        }
        let (above, own) = split(folder.trim_end_matches('/'));
        let folder = if *own == digits[..16] { above } else { folder };
        let stem = format!("{folder}{}", &digits[..8]);
        Some((Self { stem, timeline: name.timeline }, name.position().0))
    }

    fn prefix_of(&self, block: u32) -> String {
        format!("{}{block:08X}", self.stem)
    }

    /// A block that has a segment, with its keys up to one. Unless the run has long gaps, it is one
    /// of the last few. `None` if that leaves nothing to skip after `current`.
    fn late_block(
        &self,
        remote: &Remote,
        current: u32,
    ) -> Result<Option<(u32, Vec<BucketEntry>)>, FetchFailure> {
        let (mut known, mut found) = (current, None);
        let (mut step, mut beyond) = (2, current.saturating_add(MAX_UNLISTED_BLOCKS));
        while beyond - known >= 4 {
            let block = known + step.min((beyond - known) / 2);
            let (prefix, max_keys) = (self.prefix_of(block), Some(KEYS_PER_PROBE));
            let mut entries =
                page(remote, &ListRequest { prefix, max_keys, ..<_>::default() })?.entries;
            let is_ours =
                |entry: &BucketEntry| Self::of(&entry.key).is_some_and(|(run, _)| run == *self);
            match entries.iter().rposition(is_ours) {
                Some(last) => {
                    entries.truncate(last + 1);
                    (known, found, step) = (block, Some((block, entries)), step.saturating_mul(4));
                }
                None => beyond = block,
            }
        }
        Ok(found)
    }
}

/// The part of a [`SegmentRun`] that a listing went past.
#[derive(Debug)]
pub(in crate::source) struct SkippedRun {
    remote: Arc<Remote>,
    run: SegmentRun,
    blocks: Range<u32>,
}

impl SkippedRun {
    /// The URL of the folder that it is in.
    pub(in crate::source) fn folder(&self) -> String {
        format!("{}{}", self.remote.root, split(&self.run.stem).0)
    }

    pub(super) fn timeline(&self) -> TimelineId {
        self.run.timeline
    }

    pub(super) fn blocks(&self) -> Range<u32> {
        self.blocks.clone()
    }

    /// What the URLs in a block start with.
    pub(super) fn url_of(&self, block: u32) -> String {
        format!("{}{}", self.remote.root, self.run.prefix_of(block))
    }

    pub(super) fn list(&self, block: u32) -> Result<Vec<Object>, FetchFailure> {
        let mut lister = KeyLister::new(&self.remote);
        lister.list(
            ListRequest { prefix: self.run.prefix_of(block), ..ListRequest::default() },
            false,
        )?;
        Ok(lister.objects)
    }
}
