//! Which cluster wrote the segments, learnt from the headers of a few of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::error::{Error, shown};
use super::file::{SegmentFile, StoredFile};
use super::header::SegmentHeader;
use super::store::is_url;
use crate::pg::{Layout, PAGE_SIZE, SystemId};
use crate::threads::side_by_side;

/// Headers read at each end of a timeline in a folder. With two, a damaged one is outvoted.
const HEADERS_PER_END: usize = 2;
const MOST_AT_ONCE: usize = 16;
/// How many files at each end are tried for them. A pg_wal can end in thousands of zeroed ones.
const TRIES_PER_END: usize = 16;
/// Files in a data directory that show a build with transparent data encryption.
const ENCRYPTION_KEYS: [&str; 2] = ["pg_encryption/key.bin", "pg_tde/wal_keys"];

/// What all the segments of one cluster have in common.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Identity {
    pub(crate) layout: &'static Layout,
    pub(crate) system_id: SystemId,
    pub(crate) segment_size: u64,
}

impl Identity {
    fn of(header: SegmentHeader, file: &StoredFile) -> Result<Self, Error> {
        let SegmentHeader { magic, system_id, segment_size, page_size, .. } = header;
        if page_size as usize != PAGE_SIZE {
            return Err(Error::PageSize { file: file.location(), page_size });
        }
        let layout = Layout::for_magic(magic).ok_or_else(|| Error::UnknownMagic {
            file: file.location(),
            magic,
            supported: Layout::supported_majors(),
        })?;
        Ok(Self { layout, system_id, segment_size: segment_size.into() })
    }
}

/// The headers read so far, and the first reason why one could not be.
#[derive(Default)]
struct Sample<'a> {
    headers: Vec<(SegmentHeader, &'a SegmentFile)>,
    failure: Option<Error>,
}

impl<'a> Sample<'a> {
    fn read_one_end(&mut self, files: impl Iterator<Item = &'a SegmentFile>) -> Result<(), Error> {
        let enough = self.headers.len() + HEADERS_PER_END;

        for file in files {
            match file.stored.header() {
                Ok(header) => self.headers.extend(header.map(|header| (header, file))),
                Err(cause) if cause.is_of_the_source() => {
                    return Err(Error::File { file: file.stored.location(), cause });
                }
                Err(cause) => {
                    self.failure.get_or_insert(Error::File { file: file.stored.location(), cause });
                }
            }
            if self.headers.len() == enough {
                break;
            }
        }
        Ok(())
    }

    fn majority(&self) -> Option<(SegmentHeader, &'a SegmentFile)> {
        let mut votes = BTreeMap::new();
        for (header, _) in &self.headers {
            *votes.entry(header.cluster()).or_insert(0) += 1;
        }
        self.headers.iter().copied().max_by_key(|(header, file)| {
            let is_supported = Layout::for_magic(header.magic).is_some();
            (votes[&header.cluster()], is_supported, header.belongs_in(file.name))
        })
    }
}

/// Reads the headers at both ends of each timeline in each archive. `files` is sorted by name.
///
/// A file that cannot be read, or whose header is damaged, is left for the scan to report, unless
/// there is no other.
pub(super) fn identify(files: &[Arc<SegmentFile>]) -> Result<Identity, Error> {
    let mut runs = BTreeMap::<_, Vec<&SegmentFile>>::new();
    for file in files {
        runs.entry((file.stored.folder.store, file.name.timeline)).or_default().push(file);
    }
    let ends = runs.values().flat_map(|run| {
        let (first, rest) = run.split_at(HEADERS_PER_END.min(run.len()));
        first.iter().chain(rest.iter().rev().take(HEADERS_PER_END))
    });
    let in_a_store: Vec<_> = ends.filter(|file| is_url(&file.stored.folder.path)).collect();
    // Asked for together, they are in the cache after one wait. A failure is met again below.
    for files in in_a_store.chunks(MOST_AT_ONCE) {
        side_by_side(files, |file| drop(file.stored.header()));
    }
    let mut sample = Sample::default();
    for run in runs.values() {
        let mut files = run.iter().copied();
        sample.read_one_end(files.by_ref().take(TRIES_PER_END))?;
        sample.read_one_end(files.rev().take(TRIES_PER_END))?;
    }
    if sample.headers.is_empty() {
        let at_hand = files.iter().filter(|file| file.stored.remote().is_none());
        sample.read_one_end(at_hand.map(|file| &**file))?;
    }

    let Some((header, file)) = sample.majority() else {
        return Err(sample.failure.unwrap_or_else(|| no_header(&files[0].stored)));
    };
    let is_foreign =
        |other: &SegmentHeader| other.system_id.is_another_cluster_than(header.system_id);
    if let Some((other, other_file)) = sample.headers.iter().find(|(other, _)| is_foreign(other)) {
        return Err(Error::SeveralClusters {
            files: [file.stored.location(), other_file.stored.location()],
            clusters: [header.system_id, other.system_id],
        });
    }
    Identity::of(header, &file.stored)
}

fn no_header(file: &StoredFile) -> Error {
    let keys = ENCRYPTION_KEYS.map(|key| file.folder.path.with_file_name(key));
    match keys.iter().find(|key| key.exists()) {
        Some(key) => Error::EncryptedCluster { file: file.location(), key: shown(key) },
        None => Error::NoHeader { file: file.location() },
    }
}
