//! A file that was found, in a folder, a tar or a remote archive, and the way to its unpacked contents.

use std::ffi::OsStr;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use super::codec::Codec;
use super::contents::{FileContents, FileExtent};
use super::error::{ReadError, shown};
use super::fetch::{Fetch, MAX_STORED_LEN};
use super::header::{SegmentHeader, is_plain_segment, page_origin};
use super::name::{self, SegmentName, Suffixes};
use super::tar_file::TarMember;
use crate::pg::PAGE_SIZE;

/// What a folder's layout says about the segments in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FolderRole {
    /// Only an archiver writes here, and only finished segments.
    Archive,
    /// `wal/<name>`, which is pg_probackup's archive if its segments are gzipped.
    ArchiveIfGzipped,
    Unknown,
    /// A server may be writing and recycling files here.
    PgWal,
}

impl FolderRole {
    pub(super) fn by_name(folder: &Path) -> Self {
        match name::last_part(folder) {
            b"pg_wal" => Self::PgWal,
            b"wal_005" => Self::Archive,
            name if name::is_prefix_folder(name) => Self::Archive,
            _ if folder.parent().map(name::last_part) == Some(b"wal") => Self::ArchiveIfGzipped,
            _ => Self::Unknown,
        }
    }
}

/// A folder, or a tar file.
#[derive(Debug)]
pub(super) struct Folder {
    pub(super) path: PathBuf,
    pub(super) role: FolderRole,
    pub(super) store: StoreId,
}

/// One folder of segments, one tar file, or all the subfolders that pgBackRest or Barman spreads
/// an archive over. One cluster should have filled it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StoreId(pub(super) usize);

#[derive(Debug)]
pub(super) struct StoredFile {
    pub(super) folder: Arc<Folder>,
    /// Its name in the folder, or its whole path in the tar.
    pub(super) file_name: Box<OsStr>,
    pub(super) suffixes: Suffixes,
    pub(super) storage: FileStorage,
}

#[derive(Debug)]
pub(super) enum FileStorage {
    Disk,
    Tar(TarMember),
    Fetched(Arc<dyn Fetch>),
}

impl StoredFile {
    fn path(&self) -> PathBuf {
        self.folder.path.join(&*self.file_name)
    }

    pub(super) fn location(&self) -> String {
        match &self.storage {
            FileStorage::Disk => shown(&self.path()),
            FileStorage::Tar(member) => {
                format!("{}:{}", shown(&self.folder.path), shown(member.path()))
            }
            FileStorage::Fetched(remote) => remote.location(),
        }
    }

    pub(super) fn is_in_a_tar(&self) -> bool {
        matches!(self.storage, FileStorage::Tar(_))
    }

    /// Whether opening it costs no more than opening a file.
    pub(super) fn is_at_hand(&self) -> bool {
        match &self.storage {
            FileStorage::Disk => true,
            FileStorage::Tar(member) => member.is_at_hand(),
            FileStorage::Fetched(_) => false,
        }
    }

    pub(super) fn remote(&self) -> Option<&dyn Fetch> {
        match &self.storage {
            FileStorage::Fetched(remote) => Some(&**remote),
            FileStorage::Disk | FileStorage::Tar(_) => None,
        }
    }

    pub(super) fn has_proved_absent(&self) -> bool {
        self.remote().is_some_and(Fetch::has_proved_absent)
    }

    /// Whether two of the paths given led to this one file.
    pub(super) fn is_same(&self, other: &Self) -> bool {
        let is_in_folder = !self.is_in_a_tar() && !other.is_in_a_tar();
        is_in_folder && self.folder.store == other.folder.store && self.file_name == other.file_name
    }

    pub(super) fn modified(&self) -> Option<SystemTime> {
        match &self.storage {
            FileStorage::Disk => self.path().metadata().and_then(|file| file.modified()).ok(),
            FileStorage::Tar(member) => member.modified(),
            FileStorage::Fetched(remote) => remote.modified(),
        }
    }

    /// `is_plain` recognises the start of a file of this kind that is not compressed.
    pub(super) fn open(&self, is_plain: fn(&[u8]) -> bool) -> Result<FileContents, ReadError> {
        let stored = match &self.storage {
            FileStorage::Disk => self.open_in_folder()?,
            FileStorage::Tar(member) if member.len() > MAX_STORED_LEN => {
                return Err(ReadError::TooLong(MAX_STORED_LEN));
            }
            FileStorage::Tar(member) => member.open()?,
            FileStorage::Fetched(remote) => remote.fetch()?,
        };
        FileContents::Plain(stored).unpack(self.suffixes, is_plain)
    }

    /// `None` if the contents do not start like a segment.
    pub(super) fn header(&self) -> Result<Option<SegmentHeader>, ReadError> {
        SegmentHeader::peek(&mut match self.remote() {
            Some(remote) => FileContents::Plain(remote.fetch_lazily()?)
                .unpack(self.suffixes, is_plain_segment)?,
            None => self.open(is_plain_segment)?,
        })
    }

    /// False only for a file that can be read, and is something else.
    pub(super) fn may_be_wal(&self) -> bool {
        !matches!(self.header(), Ok(None) | Err(ReadError::NotAFile | ReadError::NotAsNamed(_)))
    }

    /// The name that a server gave this segment, which starts with `header`.
    pub(super) fn original_name(&self, header: SegmentHeader) -> SegmentName {
        // A timeline's first file starts with its parent's pages, so only the last page can tell.
        let SegmentHeader { mut timeline, address, segment_size, .. } = header;
        let mut page = [0; PAGE_SIZE];
        if let Ok(mut contents) = self.open(is_plain_segment) {
            for offset in (0..u64::from(segment_size)).step_by(PAGE_SIZE) {
                let is_read = contents.read_exact(&mut page).is_ok();
                match page_origin(&page) {
                    Ok((found, lsn)) if is_read && lsn == address + offset => timeline = found,
                    _ => break,
                }
            }
        }
        SegmentName::new(timeline, address, segment_size.into())
    }

    fn open_in_folder(&self) -> Result<FileExtent, ReadError> {
        let path = self.path();
        match FileExtent::open(&path) {
            // pg_receivewal drops the suffix when it finishes a segment.
            Err(ReadError::Vanished) if path.extension() == Some("partial".as_ref()) => {
                FileExtent::open(&path.with_extension(""))
            }
            opened => opened,
        }
    }
}

/// One copy of a segment.
#[derive(Debug)]
pub(super) struct SegmentFile {
    pub(super) name: SegmentName,
    pub(super) stored: StoredFile,
}

impl SegmentFile {
    pub(super) fn is_partial(&self) -> bool {
        self.stored.suffixes.is_partial
    }

    pub(super) fn is_in_pg_wal(&self) -> bool {
        self.stored.folder.role == FolderRole::PgWal
    }

    /// Whether it may still change.
    pub(super) fn is_live(&self) -> bool {
        self.is_partial() || self.is_in_pg_wal()
    }

    /// Whether an archiver stored it, which happens only once a segment is finished.
    pub(super) fn is_archived(&self) -> bool {
        let StoredFile { folder, suffixes, .. } = &self.stored;
        let is_in_an_archive = folder.role == FolderRole::Archive
            || (folder.role == FolderRole::ArchiveIfGzipped && suffixes.codec == Some(Codec::Gzip));
        (is_in_an_archive || suffixes.sha1.is_some()) && !self.is_live()
    }

    /// Whether it is in a pg_wal whose server has yet to archive it.
    pub(super) fn awaits_archiving(&self) -> bool {
        let marker = format!("archive_status/{}.ready", self.name);
        self.is_in_pg_wal() && self.stored.folder.path.join(marker).exists()
    }
}
