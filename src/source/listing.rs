//! Walking the paths given. A file with a familiar name is neither opened nor stat-ed.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::{self, FileType};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::error::{Error, shown};
use super::file::{FileStorage, Folder, FolderRole, SegmentFile, StoreId, StoredFile};
use super::history::history_name;
use super::inventory::UnlistedBlock;
use super::name::{self, FileName, SegmentName, Suffixes, last_part};
use super::place::Place;
use super::store::{Object, StoreUrl, UrlTarget};
use super::tar_file::{Interest, Purpose, Tar, TarMember};
use super::tar_index::MemberKind;
use crate::pg::TimelineId;

/// pgBackRest's layout, the deepest known, takes four levels.
const MAX_DEPTH: usize = 32;
const BACKUP_LABEL: &str = "backup_label";

#[derive(Default)]
pub(super) struct Listing {
    pub(super) segments: Vec<Arc<SegmentFile>>,
    pub(super) unlisted: Vec<UnlistedBlock>,
    pub(super) histories: Vec<(TimelineId, StoredFile)>,
    pub(super) backup_labels: Vec<(SegmentName, u32)>,
    pub(super) data_directory: Option<PathBuf>,
    /// The paths that are a tar with a `backup_label`, or the folder of a `base.tar`.
    pub(super) packed_backups: Vec<PathBuf>,
    pub(super) notes: Vec<String>,
    /// Device and inode of each folder and tar read, which also ends link loops.
    visited: HashSet<(u64, u64)>,
    stores: HashMap<PathBuf, StoreId>,
    /// The oldest segment of the pg_wal whose subfolders are being walked.
    oldest_in_pg_wal: Option<SegmentName>,
    /// The folder of the last file that was itself a path. A shell pattern names thousands in one.
    last_parent: Option<Arc<Folder>>,
    /// Tar files seen in folders. They are more often backups than WAL.
    unopened_tars: Vec<Place>,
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
            if !listing.has_found && !name::is_bookkeeping(last_part(path)) {
                empty.push(shown(path));
            }
        }
        // A tar that was found in a folder is a backup only as that folder's `base.tar`.
        listing.packed_backups.retain(|backup| paths.contains(backup));
        listing.notes.extend(empty.iter().map(|path| format!("there is no WAL in {path}")));
        Ok(listing)
    }

    fn add_path(&mut self, path: &Path) -> Result<(), Error> {
        match StoreUrl::parse(path)?.map(|url| url.find()).transpose()? {
            Some(UrlTarget::Object(object)) => return self.add_named_file(&Place::Store(object)),
            Some(UrlTarget::Folder { objects, skipped }) => {
                self.add_objects(objects)?;
                for run in skipped {
                    let store = self.store(run.folder().as_ref());
                    self.unlisted.extend(run.into_blocks(store));
                }
            }
            None if !path.metadata().map_err(|cause| Error::io(path, cause))?.is_dir() => {
                return self.add_named_file(&Place::Disk(path.into()));
            }
            None if name::is_working_folder(last_part(path)) => {}
            None => {
                self.data_directory =
                    self.data_directory.take().or_else(|| data_directory_of(path));
                self.walk(path, 0)?;
            }
        }
        let tars = std::mem::take(&mut self.unopened_tars);
        let is_base =
            |tar: &Path| tar.parent() == Some(path) && tar.file_prefix() == Some("base".as_ref());
        if tars.iter().any(|tar| is_base(tar.path())) {
            self.packed_backups.push(path.into());
        }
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
        if folder.role == FolderRole::PgWal {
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
            self.consider_tar(Place::Disk(path))?;
        }
        Ok(())
    }

    fn consider_tar(&mut self, tar: Place) -> Result<(), Error> {
        if is_wal_tar(&tar) {
            self.add_tar(&tar)?;
        } else {
            self.unopened_tars.push(tar);
        }
        Ok(())
    }

    fn add(&mut self, name: FileName, stored: StoredFile) {
        match name {
            FileName::History(timeline, _) => self.histories.push((timeline, stored)),
            FileName::BackupLabel(segment, offset) => {
                return self.backup_labels.push((segment, offset));
            }
            FileName::Segment(_, suffixes) if suffixes.is_unfamiliar && !stored.may_be_wal() => {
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
            .is_some_and(|oldest| name.position() >= oldest.position() || !file.may_be_wal())
    }

    /// A file with the folder that it is in.
    fn stored(&mut self, place: &Place, suffixes: Suffixes) -> StoredFile {
        let path = place.path();
        let parent = path.parent().unwrap_or(path);
        let known = self.last_parent.take().filter(|folder| folder.path == parent);
        let (folder, storage) = match place {
            Place::Disk(_) => (known.unwrap_or_else(|| self.folder(parent)), FileStorage::Disk),
            Place::Store(object) => (
                known
                    .unwrap_or_else(|| self.folder_at(parent, parent, FolderRole::by_name(parent))),
                FileStorage::Fetched(Arc::new(object.clone())),
            ),
        };
        self.last_parent = Some(Arc::clone(&folder));
        StoredFile {
            folder,
            file_name: path.file_name().unwrap_or_default().into(),
            suffixes,
            storage,
        }
    }

    /// Adds a file that is itself one of the paths, and so may have any name.
    fn add_named_file(&mut self, place: &Place) -> Result<(), Error> {
        if let Some(name) = FileName::parse(last_part(place.path())) {
            let stored = self.stored(place, name.suffixes());
            self.add(name, stored);
            if let FileName::Segment(segment, _) = name {
                self.add_history_beside(place, segment.timeline)?;
            }
            return Ok(());
        }
        if name::is_tar(last_part(place.path())) && self.add_tar(place)? {
            return Ok(());
        }
        let suffixes = place.suffixes();
        let stored = self.stored(place, suffixes);
        match stored.header() {
            Ok(Some(header)) => {
                self.add(FileName::Segment(stored.original_name(header), suffixes), stored)
            }
            _ if !name::is_tar(last_part(place.path())) && self.add_tar(place)? => {}
            Ok(None) => {}
            Err(cause) => return Err(Error::File { file: stored.location(), cause }),
        }
        Ok(())
    }

    /// Segments named one by one still need the history that links their timelines.
    fn add_history_beside(&mut self, segment: &Place, timeline: TimelineId) -> Result<(), Error> {
        let is_known = self.histories.iter().any(|(known, _)| *known == timeline);
        if !is_known && let Some(file) = segment.sibling(&history_name(timeline))? {
            let stored = self.stored(&file, Suffixes::default());
            self.histories.push((timeline, stored));
        }
        Ok(())
    }

    fn add_objects(&mut self, objects: Vec<Object>) -> Result<(), Error> {
        let mut files = Vec::new();
        for place in objects.into_iter().map(Place::Store) {
            match FileName::parse(last_part(place.path())) {
                Some(name) => {
                    files.push((name, place.path().into(), self.stored(&place, name.suffixes())))
                }
                None => self.consider_tar(place)?,
            }
        }
        self.add_tree(files);
        Ok(())
    }

    /// Returns false if the file is not a tar.
    fn add_tar(&mut self, place: &Place) -> Result<bool, Error> {
        let path = place.path();
        if matches!(place, Place::Disk(_)) && !self.is_first_visit(path)? {
            self.has_found = true;
            return Ok(true);
        }
        let interest = |member: &Path| match FileName::parse(last_part(member)) {
            Some(FileName::History(..)) => Interest::Likely,
            Some(FileName::Segment(..)) => Interest::Possible,
            Some(FileName::BackupLabel(..)) => Interest::NameOnly,
            None if member.ends_with(BACKUP_LABEL) => Interest::NameOnly,
            None => Interest::None,
        };
        let Some(tar) = Tar::open(place, &Purpose { name: "WAL", interest })? else {
            return Ok(false);
        };
        if tar.members().any(|member| member.path().ends_with(BACKUP_LABEL)) {
            self.packed_backups.push(path.into());
        }
        if tar.is_slow_to_read() {
            self.notes.push(format!(
                "the segments in {} are out of order and do not fit in the cache, so it is unpacked \
                 several times; raise --cache-size, or make the tar with --sort=name",
                shown(path)
            ));
        }
        let store = self.store(path);
        let folders = [
            FolderRole::Archive,
            FolderRole::ArchiveIfGzipped,
            FolderRole::Unknown,
            FolderRole::PgWal,
        ]
        .map(|role| Arc::new(Folder { path: path.to_owned(), role, store }));
        let file = |member: TarMember| {
            let name = FileName::parse(last_part(member.path()))?;
            let role = match member.path().parent() {
                _ if is_wal_tar(place) => FolderRole::PgWal,
                parent => parent.map_or(FolderRole::Unknown, FolderRole::by_name),
            };
            let (path, folder) = (member.path().to_owned(), Arc::clone(&folders[role as usize]));
            let (file_name, storage) = (path.as_os_str().into(), FileStorage::Tar(member));
            Some((name, path, StoredFile { folder, file_name, suffixes: name.suffixes(), storage }))
        };
        let members = tar.members().filter(|member| member.kind() == MemberKind::File);
        self.add_tree(members.filter_map(file).collect());
        Ok(true)
    }

    /// Adds the files of a tar or a bucket, by their paths in it, as a walk would have met them.
    fn add_tree(&mut self, files: Vec<(FileName, PathBuf, StoredFile)>) {
        let in_pg_wal = files.iter().filter_map(|(name, _, stored)| match *name {
            FileName::Segment(name, _) if stored.folder.role == FolderRole::PgWal => Some(name),
            _ => None,
        });
        let (oldest, outer) = (in_pg_wal.min_by_key(|name| name.position()), self.oldest_in_pg_wal);
        for (name, path, stored) in files {
            let parents = || path.ancestors().skip(1).map(last_part);
            if !parents().any(name::is_working_folder) {
                let is_below_pg_wal = parents().skip(1).any(|folder| folder == b"pg_wal");
                self.oldest_in_pg_wal = oldest.filter(|_| is_below_pg_wal).or(outer);
                self.add(name, stored);
            }
        }
        self.oldest_in_pg_wal = outer;
    }

    fn folder(&mut self, path: &Path) -> Arc<Folder> {
        let real_path = Path::new(".").join(path).canonicalize().unwrap_or_else(|_| path.into());
        let role = if last_part(path) == b"pg_wal" || path.join("archive_status").is_dir() {
            FolderRole::PgWal
        } else if is_pg_probackups(&real_path) {
            FolderRole::Archive
        } else {
            FolderRole::by_name(&real_path)
        };
        self.folder_at(path, &real_path, role)
    }

    fn folder_at(&mut self, path: &Path, real_path: &Path, role: FolderRole) -> Arc<Folder> {
        let archive = real_path.parent().filter(|_| name::is_prefix_folder(last_part(real_path)));
        let store = self.store(archive.unwrap_or(real_path));
        Arc::new(Folder { path: path.to_owned(), role, store })
    }

    pub(super) fn store(&mut self, path: &Path) -> StoreId {
        let next = StoreId(self.stores.len());
        *self.stores.entry(path.to_owned()).or_insert(next)
    }
}

fn in_folder(folder: &Arc<Folder>, file_name: OsString, suffixes: Suffixes) -> StoredFile {
    StoredFile {
        folder: Arc::clone(folder),
        file_name: file_name.into(),
        suffixes,
        storage: FileStorage::Disk,
    }
}

fn is_wal_tar(tar: &Place) -> bool {
    last_part(tar.path()).starts_with(b"pg_wal.")
}

/// pg_probackup keeps an instance's WAL in `wal/NAME`, and its settings in `backups/NAME`.
fn is_pg_probackups(folder: &Path) -> bool {
    let settings = |(wal, instance): (&Path, &OsStr)| {
        wal.with_file_name("backups").join(instance).join("pg_probackup.conf")
    };
    let wal = folder.parent().filter(|parent| last_part(parent) == b"wal");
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
            let parent = pg_wal.parent().filter(|_| last_part(&pg_wal) == b"pg_wal")?;
            let parent = parent.strip_prefix(".").ok().filter(|rest| *rest != "").unwrap_or(parent);
            is_data_directory(parent).then(|| parent.to_owned())
        },
    )
}
