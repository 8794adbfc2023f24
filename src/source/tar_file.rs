//! The members of a tar file, each of which any thread can open.
//!
//! A plain tar is read in place. One that is compressed as a whole can be read only from its start,
//! so the pass that lists it also puts its members into the cache. If they do not all fit, a later
//! pass fetches the one that is wanted, and on its way those whose names are near, since they are
//! likely to be wanted next.

use std::io::Read;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use super::cache::{Cache, CacheKey};
use super::contents::{FileContents, FileExtent};
use super::error::{Error, ReadError};
use super::place::Place;
use super::spool;
use super::tar_index::{Member, MemberKind, TarReader};

const MAX_MEMBERS: usize = 1 << 20;
/// How much of the cache the first pass fills with members of each [`Interest`], in percent.
const POSSIBLE_SHARE: u64 = 75;
const LIKELY_SHARE: u64 = 95;

/// What a caller makes of a member, by its path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Interest {
    None,
    /// It is listed, but not expected to be read.
    NameOnly,
    /// It may be read.
    Possible,
    /// It is small or sure to be read, so part of the cache is held back for it.
    Likely,
}

/// Why a tar is opened.
pub(crate) struct Purpose {
    pub(crate) name: &'static str,
    pub(crate) interest: fn(&Path) -> Interest,
}

pub(crate) struct Tar {
    place: Place,
    /// Sorted by path.
    members: Arc<[Member]>,
    /// `None` for a plain tar.
    unpacker: Option<Unpacker>,
}

struct Unpacker {
    cache: Arc<Cache>,
    version: Arc<str>,
    /// Where the last pass stopped.
    reader: Mutex<Option<TarReader>>,
}

impl Unpacker {
    fn key(&self, member: &Member) -> CacheKey {
        CacheKey { file: Arc::clone(&self.version), range: member.stored.clone() }
    }

    fn keep(&self, member: &Member, reader: &mut TarReader) -> Result<FileExtent, ReadError> {
        self.cache.get_or_fill(&self.key(member), || reader.data(member))
    }
}

impl std::fmt::Debug for Tar {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.place.path().fmt(f)
    }
}

impl Tar {
    /// `None` if the file is not a tar.
    pub(crate) fn open(place: &Place, purpose: &Purpose) -> Result<Option<Arc<Self>>, Error> {
        let unreadable = |cause| Error::File { file: place.location(), cause };
        let version = format!("unpacked {}", place.version().map_err(unreadable)?);
        let index_name = format!("{} in {version}", purpose.name);
        let unpacker =
            Unpacker { cache: Cache::shared(), version: version.into(), reader: Mutex::default() };
        let tar =
            |members, unpacker| Some(Arc::new(Self { place: place.clone(), members, unpacker }));
        if let Some(members) = unpacker.cache.index(&index_name) {
            return Ok(tar(members, Some(unpacker)));
        }

        let mut contents = contents_of(place).map_err(unreadable)?;
        if !TarReader::recognises(&mut contents).map_err(unreadable)? {
            return Ok(None);
        }
        let unpacker = matches!(contents, FileContents::Stream(_)).then_some(unpacker);
        let members = match list(TarReader::new(contents), purpose, unpacker.as_ref()) {
            Ok(members) => members,
            Err(cause) if cause.is_damage() => {
                return Err(Error::Tar { path: place.location(), cause });
            }
            Err(cause) => return Err(unreadable(cause)),
        };
        if let Some(unpacker) = &unpacker {
            unpacker.cache.keep_index(index_name, Arc::clone(&members));
        }
        Ok(tar(members, unpacker))
    }

    /// In order of their paths.
    pub(crate) fn members(self: &Arc<Self>) -> impl Iterator<Item = TarMember> {
        (0..self.members.len()).map(|index| TarMember { tar: Arc::clone(self), index })
    }

    /// Whether reading its members in order takes many passes.
    pub(super) fn is_slow_to_read(&self) -> bool {
        let len: u64 = self.members.iter().map(space_for).sum();
        self.unpacker
            .as_ref()
            .is_some_and(|unpacker| len > unpacker.cache.limit() / 100 * POSSIBLE_SHARE)
            && !self.members.is_sorted_by_key(|member| member.stored.start)
    }

    fn unpack(&self, unpacker: &Unpacker, index: usize) -> Result<FileExtent, ReadError> {
        let wanted = &self.members[index];
        let cached = || unpacker.cache.get(&unpacker.key(wanted));
        if let Some(found) = cached() {
            return Ok(found);
        }
        let mut parked = unpacker.reader.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(found) = cached() {
            return Ok(found);
        }
        let mut reader = match parked.take() {
            Some(reader) if reader.position() <= wanted.stored.start => reader,
            _ => TarReader::new(contents_of(&self.place)?),
        };
        let near = &self.members[self.neighbours(index, unpacker.cache.limit() / 3)];
        let ahead = reader.position()..wanted.stored.start;
        let mut on_the_way: Vec<_> =
            near.iter().filter(|member| ahead.contains(&member.stored.start)).collect();
        on_the_way.sort_by_key(|member| member.stored.start);
        for member in on_the_way {
            unpacker.keep(member, &mut reader)?;
        }
        let found = unpacker.keep(wanted, &mut reader)?;
        *parked = Some(reader);
        Ok(found)
    }

    /// The members within `reach` bytes of one, in order of their paths.
    fn neighbours(&self, index: usize, reach: u64) -> Range<usize> {
        let fitting = |members: &mut dyn Iterator<Item = &Member>| {
            let mut total = 0;
            let fits = |member: &&Member| {
                total = space_for(member).saturating_add(total);
                total <= reach
            };
            members.take_while(fits).count()
        };
        let (before, after) = self.members.split_at(index);
        index - fitting(&mut before.iter().rev())..index + fitting(&mut after.iter())
    }
}

/// The first pass, which fills part of the cache.
fn list(
    mut reader: TarReader,
    purpose: &Purpose,
    unpacker: Option<&Unpacker>,
) -> Result<Arc<[Member]>, ReadError> {
    let (mut members, mut kept) = (Vec::new(), 0);
    while let Some(member) = reader.next_member()? {
        let share = match (purpose.interest)(&member.path) {
            Interest::None => continue,
            Interest::NameOnly => 0,
            Interest::Possible => POSSIBLE_SHARE,
            Interest::Likely => LIKELY_SHARE,
        };
        let room =
            |unpacker: &Unpacker| (unpacker.cache.limit() / 100 * share).saturating_sub(kept);
        if let Some(unpacker) = unpacker.filter(|unpacker| space_for(&member) <= room(unpacker)) {
            unpacker.keep(&member, &mut reader)?;
            kept += space_for(&member);
        }
        members.push(member);
        if members.len() > MAX_MEMBERS {
            return Err(ReadError::Tar("it holds more than a million files"));
        }
    }
    members.sort_by(|left, right| left.path.cmp(&right.path));
    Ok(members.into())
}

fn space_for(member: &Member) -> u64 {
    spool::space_for(member.stored_len())
}

fn contents_of(place: &Place) -> Result<FileContents, ReadError> {
    // A plain tar starts with a member's name, padded with zeros.
    let is_plain = |head: &[u8]| head.iter().all(|&byte| byte == 0 || byte.is_ascii_graphic());
    place.contents()?.unpack(place.suffixes(), is_plain)
}

#[derive(Clone, Debug)]
pub(crate) struct TarMember {
    tar: Arc<Tar>,
    index: usize,
}

impl TarMember {
    fn member(&self) -> &Member {
        &self.tar.members[self.index]
    }

    pub(crate) fn path(&self) -> &Path {
        &self.member().path
    }

    pub(crate) fn kind(&self) -> MemberKind {
        self.member().kind
    }

    pub(crate) fn len(&self) -> u64 {
        let member = self.member();
        member.holes.as_ref().map_or(member.stored_len(), |holes| holes.len)
    }

    /// Members that are opened in this order take one pass at most.
    pub(crate) fn position(&self) -> u64 {
        self.member().stored.start
    }

    /// Whether it is read in place from a file on disk.
    pub(super) fn is_at_hand(&self) -> bool {
        self.tar.unpacker.is_none() && matches!(self.tar.place, Place::Disk(_))
    }

    /// When the tar was written.
    pub(super) fn modified(&self) -> Option<SystemTime> {
        self.tar.place.modified()
    }

    pub(crate) fn open(&self) -> Result<FileExtent, ReadError> {
        let member = self.member();
        let stored = match &self.tar.unpacker {
            _ if member.kind != MemberKind::File => return Err(ReadError::NotAFile),
            Some(unpacker) => self.tar.unpack(unpacker, self.index)?,
            None => self.tar.place.open()?.part(member.stored.clone()),
        };
        Ok(match &member.holes {
            Some(holes) => holes.fill(stored),
            None => stored,
        })
    }

    pub(crate) fn read(&self) -> Result<Vec<u8>, ReadError> {
        let mut bytes = Vec::new();
        self.open()?.read_to_end(&mut bytes)?;
        Ok(bytes)
    }
}
