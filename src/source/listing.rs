//! Walking the paths given. A file with a familiar name is neither opened nor stat-ed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Error, ReadError, shown};
use super::file::{Folder, Role, SegmentFile, StoreId, StoredFile};
use super::history::history_name;
use super::name::{self, FileName, SegmentName, Suffixes};
use super::place::Place;
use super::tar_file::{Interest, Tar};
use super::tar_index::MemberKind;
use crate::pg::TimelineId;

/// pgBackRest's layout, the deepest known, takes four levels.
const MAX_DEPTH: usize = 32;

#[derive(Default)]
pub(super) struct Listing {
    pub(super) segments: Vec<Arc<SegmentFile>>,
    pub(super) histories: Vec<(TimelineId, StoredFile)>,
    pub(super) backup_labels: Vec<(SegmentName, u32)>,
    pub(super) data_directory: Option<PathBuf>,
    pub(super) notes: Vec<String>,
    /// Device and inode of each folder and tar read, which also ends link loops.
    visited: HashSet<(u64, u64)>,
    stores: HashMap<PathBuf, StoreId>,
    /// The oldest segment of the pg_wal whose subfolders are being walked.
    oldest_in_pg_wal: Option<SegmentName>,
    /// The folder of the last file that was itself a path. A shell pattern names thousands in one.
    last_parent: Option<Arc<Folder>>,
    /// Tar files seen in folders. They are more often backups than WAL.
    unopened_tars: Vec<PathBuf>,
    /// Whether the path being added has led to WAL, or to a folder that an earlier path led to.
    has_found: bool,
}

impl Listing {
    pub(super) fn of(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut listing = Self::default();
        let mut empty = Vec::new();
        for path in paths {
            listing.has_found = false;
            listing.add_path(path)?;
            if !listing.has_found && !name::is_bookkeeping(file_name(path)) {
                empty.push(shown(path));
            }
        }
        if listing.segments.is_empty() {
            let paths: Vec<_> = paths.iter().map(|path| shown(path)).collect();
            return Err(Error::NoSegments { path: paths.join(", ") });
        }
        listing.notes.extend(empty.iter().map(|path| format!("there is no WAL in {path}")));
        Ok(listing)
    }

    fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        if !path.metadata().map_err(|cause| Error::io(path, cause))?.is_dir() {
            return self.add_named_file(path);
        }
        if name::is_working_folder(file_name(path)) {
            return Ok(());
        }
        self.data_directory = self.data_directory.take().or_else(|| data_directory_of(path));
        self.walk(path, 0)?;
        let tars = std::mem::take(&mut self.unopened_tars);
        if !self.has_found {
            tars.iter().try_for_each(|tar| self.add_tar(tar).map(drop))?;
        }
        Ok(())
    }

    fn is_first_visit(&mut self, path: &Path) -> Result<bool, Error> {
        let metadata = path.metadata().map_err(|cause| Error::io(path, cause))?;
        let is_first = self.visited.insert((metadata.dev(), metadata.ino()));
        Ok(is_first)
    }

    fn walk(&mut self, path: &Path, depth: usize) -> Result<(), Error> {
        if depth > MAX_DEPTH {
            return Err(Error::TooDeep { path: shown(path), limit: MAX_DEPTH });
        }
        if !self.is_first_visit(path)? {
            self.has_found |= depth == 0;
            return Ok(());
        }
        if is_data_directory(path) && path.join("pg_wal").exists() {
            return self.walk(&path.join("pg_wal"), depth + 1);
        }
        let folder = self.folder(path);
        let (mut others, known) = (Vec::new(), self.segments.len());
        for entry in fs::read_dir(path).map_err(|cause| Error::io(path, cause))? {
            let entry = entry.map_err(|cause| Error::io(path, cause))?;
            let file_name = entry.file_name();
            match FileName::parse(file_name.as_bytes()) {
                Some(name) => self.add(name, in_folder(&folder, file_name, name.suffixes())),
                None => others.extend(entry.file_type().ok().map(|kind| (file_name, kind))),
            }
        }
        others.sort_by(|(left, _), (right, _)| left.cmp(right));
        let outer = self.oldest_in_pg_wal;
        if folder.role == Role::PgWal {
            let names = self.segments[known..].iter().map(|file| file.name);
            self.oldest_in_pg_wal = names.min_by_key(|name| name.position()).or(outer);
        }
        others.iter().try_for_each(|(name, kind)| self.consider(path, name, *kind, depth))?;
        self.oldest_in_pg_wal = outer;
        Ok(())
    }

    fn consider(
        &mut self,
        parent: &Path,
        name: &OsStr,
        kind: FileType,
        depth: usize,
    ) -> Result<(), Error> {
        let path = parent.join(name);
        if kind.is_dir() || (kind.is_symlink() && path.is_dir()) {
            if !name::is_bookkeeping(name.as_bytes()) {
                self.walk(&path, depth + 1)?;
            }
        } else if name::is_tar(name.as_bytes()) {
            if name.as_bytes().starts_with(b"pg_wal.") {
                self.add_tar(&path)?;
            } else {
                self.unopened_tars.push(path);
            }
        }
        Ok(())
    }

    fn add(&mut self, name: FileName, stored: StoredFile) {
        match name {
            FileName::History(timeline, _) => self.histories.push((timeline, stored)),
            FileName::BackupLabel(segment, offset) => {
                return self.backup_labels.push((segment, offset));
            }
            FileName::Segment(_, suffixes) if suffixes.is_unfamiliar && !may_be_wal(&stored) => {
                return;
            }
            FileName::Segment(name, _) if self.is_stray(name, &stored) => return,
            FileName::Segment(name, _) => {
                self.segments.push(Arc::new(SegmentFile { name, stored }))
            }
        }
        self.has_found = true;
    }

    /// The server reads nothing from the subfolders of a pg_wal, and tools keep markers and
    /// downloads there. But some users archive there, so WAL older than pg_wal's own counts.
    fn is_stray(&self, name: SegmentName, file: &StoredFile) -> bool {
        self.oldest_in_pg_wal
            .is_some_and(|oldest| name.position() >= oldest.position() || !may_be_wal(file))
    }

    /// Adds a file that is itself one of the paths, and so may have any name.
    fn add_named_file(&mut self, path: &Path) -> Result<(), Error> {
        let parent = path.parent().unwrap_or(path);
        let known = self.last_parent.take().filter(|folder| folder.path == parent);
        let folder = known.unwrap_or_else(|| self.folder(parent));
        self.last_parent = Some(Arc::clone(&folder));
        let file_name = path.file_name().unwrap_or_default();
        if let Some(name) = FileName::parse(file_name.as_bytes()) {
            self.add(name, in_folder(&folder, file_name.into(), name.suffixes()));
            if let FileName::Segment(segment, _) = name {
                self.add_history_beside(&folder, segment.timeline);
            }
            return Ok(());
        }
        let extension = path.extension().and_then(|word| Suffixes::parse(word.as_bytes()));
        let suffixes = Suffixes { is_unfamiliar: false, ..extension.unwrap_or_default() };
        let stored = in_folder(&folder, file_name.into(), suffixes);
        match stored.header() {
            Ok(Some(header)) => {
                self.add(FileName::Segment(stored.original_name(header), suffixes), stored)
            }

            _ if self.add_tar(path)? => {}
            Ok(None) => {}
            Err(cause) => return Err(Error::File { file: stored.location(), cause }),
        }
        Ok(())
    }

    /// Segments named one by one still need the history that links their timelines.
    fn add_history_beside(&mut self, folder: &Arc<Folder>, timeline: TimelineId) {
        let file_name = history_name(timeline);
        let is_known = self.histories.iter().any(|(known, _)| *known == timeline);
        if !is_known && folder.path.join(&file_name).is_file() {
            let stored = in_folder(folder, file_name.into(), Suffixes::default());
            self.histories.push((timeline, stored));
        }
    }

    /// Returns false if the file is not a tar.
    fn add_tar(&mut self, path: &Path) -> Result<bool, Error> {
        if !self.is_first_visit(path)? {
            self.has_found = true;
            return Ok(true);
        }
        let interest = |member: &Path| match FileName::parse(file_name(member)) {
            Some(FileName::History(..)) => Interest::Likely,
            Some(FileName::Segment(..)) => Interest::Possible,
            Some(FileName::BackupLabel(..)) => Interest::NameOnly,
            None => Interest::None,
        };
        let Some(tar) = Tar::open(&Place::Disk(path.into()), interest)? else { return Ok(false) };
        if tar.is_slow_to_read() {
            self.notes.push(format!(
                "the segments in {} are out of order and do not fit in the cache, so it is unpacked \
                 several times; a tar made with --sort=name is read faster",
                shown(path)
            ));
        }
        let files = tar.members().filter(|member| member.kind() == MemberKind::File);
        let entries: Vec<_> = files
            .filter_map(|member| Some((FileName::parse(file_name(member.path()))?, member)))
            .collect();
        let store = self.store(path);
        let is_wal_tar = file_name(path).starts_with(b"pg_wal.");
        let folders = [Role::Archive, Role::ArchiveIfGzipped, Role::Unknown, Role::PgWal]
            .map(|role| Arc::new(Folder { path: path.to_owned(), role, store }));
        let role_of = |member: &Path| match member.parent() {
            _ if is_wal_tar => Role::PgWal,
            parent => parent.map_or(Role::Unknown, role_by_name),
        };
        let in_pg_wal = entries.iter().filter_map(|(name, member)| match *name {
            FileName::Segment(name, _) if role_of(member.path()) == Role::PgWal => Some(name),
            _ => None,
        });
        let (oldest, outer) = (in_pg_wal.min_by_key(|name| name.position()), self.oldest_in_pg_wal);
        for (name, member) in entries {
            let parents = || member.path().ancestors().skip(1).map(file_name);
            if parents().any(name::is_working_folder) {
                continue;
            }
            let is_below_pg_wal = parents().skip(1).any(|folder| folder == b"pg_wal");
            self.oldest_in_pg_wal = oldest.filter(|_| is_below_pg_wal).or(outer);
            let stored = StoredFile {
                folder: Arc::clone(&folders[role_of(member.path()) as usize]),
                file_name: member.path().as_os_str().into(),
                suffixes: name.suffixes(),
                member: Some(member),
            };
            self.add(name, stored);
        }
        self.oldest_in_pg_wal = outer;
        Ok(true)
    }

    fn folder(&mut self, path: &Path) -> Arc<Folder> {
        let real_path = Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.into());
        let role = if file_name(path) == b"pg_wal" || path.join("archive_status").is_dir() {
            Role::PgWal
        } else if is_pg_probackups(&real_path) {
            Role::Archive
        } else {
            role_by_name(&real_path)
        };
        let archive = real_path.parent().filter(|_| name::is_prefix_folder(file_name(&real_path)));
        let store = self.store(archive.unwrap_or(&real_path));
        Arc::new(Folder { path: path.to_owned(), role, store })
    }

    fn store(&mut self, path: &Path) -> StoreId {
        let next = StoreId(self.stores.len());
        *self.stores.entry(path.to_owned()).or_insert(next)
    }
}

fn in_folder(folder: &Arc<Folder>, file_name: OsString, suffixes: Suffixes) -> StoredFile {
    StoredFile { folder: Arc::clone(folder), file_name: file_name.into(), suffixes, member: None }
}

/// False only for a file that can be read, and is something else.
fn may_be_wal(file: &StoredFile) -> bool {
    !matches!(file.header(), Ok(None) | Err(ReadError::NotAFile | ReadError::NotAsNamed(_)))
}

fn file_name(path: &Path) -> &[u8] {
    path.file_name().unwrap_or_default().as_bytes()
}

fn role_by_name(folder: &Path) -> Role {
    match file_name(folder) {
        b"pg_wal" => Role::PgWal,
        b"wal_005" => Role::Archive,
        name if name::is_prefix_folder(name) => Role::Archive,
        _ if folder.parent().map(file_name) == Some(b"wal") => Role::ArchiveIfGzipped,
        _ => Role::Unknown,
    }
}

/// pg_probackup keeps an instance's WAL in `wal/NAME`, and its settings in `backups/NAME`.
fn is_pg_probackups(folder: &Path) -> bool {
    let settings = |(wal, instance): (&Path, &OsStr)| {
        wal.with_file_name("backups").join(instance).join("pg_probackup.conf")
    };
    let wal = folder.parent().filter(|parent| file_name(parent) == b"wal");
    wal.zip(folder.file_name()).map(settings).is_some_and(|file| file.exists())
}

fn is_data_directory(path: &Path) -> bool {
    path.join("global/pg_control").exists()
}

/// The data directory that `path` is, or whose `pg_wal` it is.
fn data_directory_of(path: &Path) -> Option<PathBuf> {
    if is_data_directory(path) {
        return Some(path.to_owned());
    }
    // pg_wal is often a link to another disk, so the path as written comes first.
    [Some(Path::new(".").join(path)), path.canonicalize().ok()].into_iter().flatten().find_map(
        |pg_wal| {
            let parent = pg_wal.parent().filter(|_| file_name(&pg_wal) == b"pg_wal")?;
            let parent = parent.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(parent);
            is_data_directory(parent).then(|| parent.to_owned())
        },
    )
}
