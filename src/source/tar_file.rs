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

use super::cache::{Cache, Key};
use super::contents::{FileContents, FileExtent};
use super::error::{Error, ReadError};
use super::place::Place;
use super::tar_index::{Member, MemberKind, TarReader};

const MAX_MEMBERS: usize = 1 << 20;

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

pub(crate) struct Tar {
    place: Place,
    /// Sorted by path.
    members: Vec<Member>,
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
    fn key(&self, member: &Member) -> Key {
        Key { file: Arc::clone(&self.version), range: member.stored.clone() }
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
    pub(crate) fn open(
        place: &Place,
        interest: impl Fn(&Path) -> Interest,
    ) -> Result<Option<Arc<Self>>, Error> {
        let unreadable = |cause| Error::File { file: place.location(), cause };
        let mut contents = contents_of(place).map_err(unreadable)?;
        if !TarReader::recognises(&mut contents).map_err(unreadable)? {
            return Ok(None);
        }
        let unpacker = match contents {
            FileContents::Plain(_) => None,
            FileContents::Stream(_) => Some(Unpacker {
                cache: Cache::shared(),
                version: format!("unpacked {}", place.version().map_err(unreadable)?).into(),
                reader: Mutex::default(),
            }),
        };
        let mut tar = Self { place: place.clone(), members: Vec::new(), unpacker };
        match tar.list(TarReader::new(contents), interest) {
            Ok(()) => Ok(Some(Arc::new(tar))),
            Err(cause) if cause.is_damage() => Err(Error::Tar { path: place.location(), cause }),
            Err(cause) => Err(unreadable(cause)),
        }
    }

    fn list(
        &mut self,
        mut reader: TarReader,
        interest: impl Fn(&Path) -> Interest,
    ) -> Result<(), ReadError> {
        let mut kept = 0;
        while let Some(member) = reader.next_member()? {
            let sixteenths = match interest(&member.path) {
                Interest::None => continue,
                Interest::NameOnly => 0,
                Interest::Possible => 12,
                Interest::Likely => 15,
            };
            if let Some(unpacker) = &self.unpacker
                && member.stored_len()
                    <= (unpacker.cache.limit() / 16 * sixteenths).saturating_sub(kept)
            {
                unpacker.keep(&member, &mut reader)?;
                kept += member.stored_len();
            }
            self.members.push(member);
            if self.members.len() > MAX_MEMBERS {
                return Err(ReadError::Tar("it holds more than a million files"));
            }
        }
        self.members.sort_by(|left, right| left.path.cmp(&right.path));
        Ok(())
    }

    /// In order of their paths.
    pub(crate) fn members(self: &Arc<Self>) -> impl Iterator<Item = TarMember> {
        (0..self.members.len()).map(|index| TarMember { tar: Arc::clone(self), index })
    }

    /// Whether reading its members in order takes many passes.
    pub(super) fn is_slow_to_read(&self) -> bool {
        let len: u64 = self.members.iter().map(Member::stored_len).sum();
        self.unpacker.as_ref().is_some_and(|unpacker| len > unpacker.cache.limit())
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
                total += member.stored_len();
                total <= reach
            };
            members.take_while(fits).count()
        };
        let (before, after) = self.members.split_at(index);
        index - fitting(&mut before.iter().rev())..index + fitting(&mut after.iter())
    }
}

fn contents_of(place: &Place) -> Result<FileContents, ReadError> {
    // A plain tar starts with a member's name, padded with zeros.
    let is_plain = |head: &[u8]| head.iter().all(|&byte| byte == 0 || byte.is_ascii_graphic());
    FileContents::Plain(place.open()?).unpack(place.suffixes(), is_plain)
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

    /// Whether the tar is compressed as a whole.
    pub(super) fn is_in_a_stream(&self) -> bool {
        self.tar.unpacker.is_some()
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
