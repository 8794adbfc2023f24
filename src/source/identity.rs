//! Which cluster wrote the segments, learnt from the headers of a few of them.
//!
//! ```text
//! 0 magic   2 flags   4 timeline   8 the page's LSN   24 system id   32 segment size   36 page size
//! ```

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use super::error::{Error, ReadError, shown};
use super::file::{Contents, SegmentFile, StoredFile};
use super::name::SegmentName;
use crate::pg::{Fields, Layout, Lsn, Malformed, PAGE_SIZE, SystemId, TimelineId};

const HEADER_LEN: usize = 40;
/// Headers read at each end of a timeline in a folder. With two, a damaged one is outvoted.
const WITNESSES_PER_END: usize = 2;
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

/// The start of a segment's first page, from any version or fork.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Header {
    magic: u16,
    timeline: TimelineId,
    address: Lsn,
    system_id: SystemId,
    segment_size: u32,
    page_size: u32,
}

impl Header {
    fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        const LONG_HEADER: u16 = 0x02;
        let mut fields = Fields::new(bytes);
        let (magic, flags, timeline) = (fields.u16()?, fields.u16()?, TimelineId(fields.u32()?));
        let address = fields.lsn()?;
        fields.skip(8)?;
        let (system_id, segment_size) = (SystemId(fields.u64()?), fields.u32()?);
        let page_size = fields.u32()?;

        let is_size = |size: u32, logs: std::ops::RangeInclusive<u32>| {
            size.is_power_of_two() && logs.contains(&size.ilog2())
        };
        let is_plausible = flags & LONG_HEADER != 0
            && is_size(segment_size, 20..=30)
            && is_size(page_size, 10..=16)
            && address.0.is_multiple_of(segment_size.into());
        is_plausible
            .then_some(Self { magic, timeline, address, system_id, segment_size, page_size })
            .ok_or(Malformed("not the first page of a segment"))
    }

    /// `None` if the contents start with anything else, such as zeros.
    pub(super) fn peek(contents: &mut Contents) -> Result<Option<Self>, ReadError> {
        Ok(Self::parse(&contents.peek(HEADER_LEN)?).ok())
    }

    pub(super) fn read(file: &StoredFile) -> Result<Option<Self>, ReadError> {
        match file.member.as_ref().and_then(|member| member.header) {
            Some(noted) => Ok(noted),
            None => Self::peek(&mut file.open(is_plain_segment)?),
        }
    }

    /// The name that a server gave `file`, which starts with this header.
    pub(super) fn segment_name(&self, file: &StoredFile) -> SegmentName {
        // A timeline's first file starts with its parent's pages, so only the last page can tell.
        let mut timeline = self.timeline;
        let mut page = [0; PAGE_SIZE];
        let offsets = (0..u64::from(self.segment_size)).step_by(PAGE_SIZE);
        if let Ok(mut contents) = file.open(is_plain_segment) {
            for offset in offsets {
                let is_read = contents.read_exact(&mut page).is_ok();
                match page_origin(&page) {
                    Ok((found, lsn)) if is_read && lsn == self.address + offset => timeline = found,
                    _ => break,
                }
            }
        }
        SegmentName::new(timeline, self.address, self.segment_size.into())
    }

    /// False for a recycled file, which carries a later name than its contents.
    pub(super) fn belongs_in(&self, name: SegmentName) -> bool {
        name.start(self.segment_size.into()) == Some(self.address)
    }

    fn cluster(&self) -> (u16, SystemId, u32, u32) {
        (self.magic, self.system_id, self.segment_size, self.page_size)
    }

    fn identity(&self, file: &StoredFile) -> Result<Identity, Error> {
        let Self { magic, system_id, page_size, .. } = *self;
        if page_size as usize != PAGE_SIZE {
            return Err(Error::PageSize { file: file.location(), page_size });
        }
        let layout = Layout::for_magic(magic).ok_or_else(|| Error::UnknownMagic {
            file: file.location(),
            magic,
            supported: Layout::supported_majors(),
        })?;
        Ok(Identity { layout, system_id, segment_size: self.segment_size.into() })
    }
}

/// The timeline and the LSN at which any page says it was written.
pub(super) fn page_origin(page: &[u8]) -> Result<(TimelineId, Lsn), Malformed> {
    let mut fields = Fields::at(page, 4)?;
    Ok((TimelineId(fields.u32()?), fields.lsn()?))
}

pub(super) fn is_plain_segment(head: &[u8]) -> bool {
    Header::parse(head).is_ok()
}

/// The headers read so far, and the first reason why one could not be.
#[derive(Default)]
struct Survey<'a> {
    witnesses: Vec<(Header, &'a SegmentFile)>,
    failure: Option<Error>,
}

impl<'a> Survey<'a> {
    fn read_one_end(&mut self, files: impl Iterator<Item = &'a SegmentFile>) {
        let enough = self.witnesses.len() + WITNESSES_PER_END;

        for file in files {
            match Header::read(&file.stored) {
                Ok(header) => self.witnesses.extend(header.map(|header| (header, file))),
                Err(cause) => {
                    self.failure.get_or_insert(Error::File { file: file.stored.location(), cause });
                }
            }
            if self.witnesses.len() == enough {
                break;
            }
        }
    }

    fn majority(&self) -> Option<(Header, &'a SegmentFile)> {
        let mut votes = BTreeMap::new();
        for (header, _) in &self.witnesses {
            *votes.entry(header.cluster()).or_insert(0) += 1;
        }
        self.witnesses.iter().copied().max_by_key(|(header, file)| {
            let is_supported = Layout::for_magic(header.magic).is_some();
            (votes[&header.cluster()], is_supported, header.belongs_in(file.name))
        })
    }
}

/// Reads the headers at both ends of each timeline in each archive. `files` is sorted by name.
///
/// A file that cannot be read, or whose header is damaged, is left for the scan to report, unless
/// there is no other.
pub(super) fn survey(files: &[Arc<SegmentFile>]) -> Result<Identity, Error> {
    let mut runs = BTreeMap::<_, Vec<&SegmentFile>>::new();
    for file in files {
        runs.entry((file.stored.folder.shelf, file.name.timeline)).or_default().push(file);
    }
    let mut survey = Survey::default();
    for run in runs.values() {
        let mut files = run.iter().copied();
        survey.read_one_end(files.by_ref().take(TRIES_PER_END));
        survey.read_one_end(files.rev().take(TRIES_PER_END));
    }
    if survey.witnesses.is_empty() {
        survey.read_one_end(files.iter().map(|file| &**file));
    }

    let Some((header, file)) = survey.majority() else {
        return Err(survey.failure.unwrap_or_else(|| no_header(&files[0].stored)));
    };
    let is_foreign = |other: &Header| other.system_id.is_another_cluster_than(header.system_id);
    if let Some((other, other_file)) = survey.witnesses.iter().find(|(other, _)| is_foreign(other))
    {
        return Err(Error::SeveralClusters {
            files: [file.stored.location(), other_file.stored.location()],
            clusters: [header.system_id, other.system_id],
        });
    }
    header.identity(&file.stored)
}

fn no_header(file: &StoredFile) -> Error {
    let keys = ENCRYPTION_KEYS.map(|key| file.folder.path.with_file_name(key));
    match keys.iter().find(|key| key.exists()) {
        Some(key) => Error::EncryptedCluster { file: file.location(), key: shown(key) },
        None => Error::NoHeader { file: file.location() },
    }
}
