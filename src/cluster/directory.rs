//! A data directory: what state it is in, and where its databases are.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::control::{ControlFile, DbState};
use super::error::Error;
use super::tar_backup::{self, TarBackup};
use super::tree::FileTree;
use super::{files, postmaster};
use crate::pg::{FileNode, Lsn, Malformed, Oid};
use crate::source;

/// A data directory or base backup, as it was when opened.
#[derive(Clone, Debug)]
pub(crate) struct DataDirectory {
    path: PathBuf,
    tree: FileTree,
    control: ControlFile,
    label: Option<BackupLabel>,
    is_running: bool,
    has_recovery_signal: bool,
}

#[derive(Clone, Copy, Debug)]
struct BackupLabel {
    start: Lsn,
    is_incremental: bool,
}

/// The folder that holds one database's files in one tablespace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct DatabaseFolder {
    pub(crate) database: Oid,
    pub(crate) tablespace: Oid,
}

impl DatabaseFolder {
    /// The folder of the catalogs that all databases share.
    pub(crate) const GLOBAL: Self =
        Self { database: Oid::INVALID, tablespace: Oid::GLOBAL_TABLESPACE };

    pub(crate) fn file(self, number: Oid) -> FileNode {
        FileNode { tablespace: self.tablespace, database: self.database, number }
    }
}

impl DataDirectory {
    /// `path` may also be a base backup's main tar, or the folder that holds its `base.tar`, on disk
    /// or in an object store.
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let control_path = path.join("global/pg_control");
        let is_unpacked = !source::is_url(path) && {
            std::fs::metadata(path).map_err(Error::reading(path))?;
            files::exists(&control_path)?
        };
        let backup = if is_unpacked { None } else { TarBackup::open(path)? };
        let tree = backup.map_or(FileTree::Disk, |backup| FileTree::Tars(Arc::new(backup)));
        let major = tree.read_text(&path.join("PG_VERSION"))?;
        let control = tree.parse_settled(&control_path, |bytes| {
            ControlFile::parse(bytes, major.as_deref().map(str::trim), &control_path)
        })?;
        let control = control.ok_or_else(|| Error::NotADataDirectory(path.to_owned()))?;

        Ok(Self {
            path: path.to_owned(),
            control,
            label: read_label(&tree, &path.join("backup_label"))?,
            is_running: matches!(tree, FileTree::Disk) && postmaster::is_running(path)?,
            has_recovery_signal: tree.exists(&path.join("standby.signal"))?
                || tree.exists(&path.join("recovery.signal"))?,
            tree,
        })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn tree(&self) -> &FileTree {
        &self.tree
    }

    /// Its `pg_wal`, or the tar that holds that.
    pub(crate) fn wal_path(&self) -> PathBuf {
        match &self.tree {
            FileTree::Tars(backup) if let Some(tar) = backup.wal_path() => tar.to_owned(),
            _ => self.path.join("pg_wal"),
        }
    }

    pub(crate) fn control(&self) -> &ControlFile {
        &self.control
    }

    /// The files show every change before this LSN, and any part of those after it.
    ///
    /// A backup copies the control file last, so its label may name an earlier checkpoint. An
    /// exclusive backup also leaves a label in a live directory, where it is just as true.
    pub(crate) fn replay_start(&self) -> Lsn {
        self.label.map_or(self.control.redo, |label| label.start.min(self.control.redo))
    }

    /// Any tar counts, since no server can run on it.
    pub(crate) fn is_base_backup(&self) -> bool {
        self.label.is_some() || self.is_in_tars()
    }

    pub(super) fn is_in_tars(&self) -> bool {
        matches!(self.tree, FileTree::Tars(_))
    }

    /// Refuses where a file that is absent or short would pass for a relation with fewer rows.
    pub(super) fn check_holds_all_of(&self, tablespace: Oid) -> Result<(), Error> {
        if self.label.is_some_and(|label| label.is_incremental) {
            return Err(Error::IncrementalBackup(self.path.clone()));
        }
        // A running server may be in the middle of dropping it.
        let is_expected =
            !self.is_running && tablespaces(&self.tree, &self.path)?.contains(&tablespace);
        if is_expected && !self.tree.exists(&self.tablespace_path(tablespace))? {
            return Err(Error::MissingTablespace { path: self.path.clone(), tablespace });
        }
        Ok(())
    }

    /// Whether the server replays WAL from elsewhere, or will when it is next started.
    pub(crate) fn is_standby(&self) -> bool {
        self.has_recovery_signal
            || matches!(
                self.control.state,
                DbState::ShutDownInRecovery | DbState::InArchiveRecovery
            )
    }

    /// Whether the files show all of the WAL, and nothing is changing them.
    ///
    /// A stopped standby does not count: it flushes its pages only at a primary's checkpoint.
    pub(crate) fn is_cleanly_stopped(&self) -> bool {
        self.control.state == DbState::ShutDown && !self.is_running && !self.is_base_backup()
    }

    /// Whether the process that `postmaster.pid` names exists. A server in another container
    /// cannot be seen, so only [`Self::is_cleanly_stopped`] proves that the files are at rest.
    pub(crate) fn is_running(&self) -> bool {
        self.is_running
    }

    /// Each database's own folder, the one with its catalogs, in OID order.
    pub(crate) fn databases(&self) -> Result<Vec<DatabaseFolder>, Error> {
        let mut tablespaces = numbered_entries(&self.tree, &self.path.join("pg_tblspc"))?;
        tablespaces.push(Oid::DEFAULT_TABLESPACE);
        let mut folders = Vec::new();
        for tablespace in tablespaces {
            for database in numbered_entries(&self.tree, &self.tablespace_path(tablespace))? {
                let folder = DatabaseFolder { database, tablespace };
                if self.tree.exists(&self.relation_map_path(folder))? {
                    folders.push(folder);
                }
            }
        }
        folders.sort();
        Ok(folders)
    }

    pub(super) fn folder_path(&self, folder: DatabaseFolder) -> PathBuf {
        match folder.tablespace {
            Oid::GLOBAL_TABLESPACE => self.path.join("global"),
            other => self.tablespace_path(other).join(folder.database.to_string()),
        }
    }

    fn tablespace_path(&self, tablespace: Oid) -> PathBuf {
        let ControlFile { layout, catalog_version, .. } = self.control;
        self.path.join(match tablespace {
            Oid::DEFAULT_TABLESPACE => "base".to_owned(),
            other => format!("pg_tblspc/{other}/PG_{}_{catalog_version}", layout.major),
        })
    }
}

fn numbered_entries(tree: &FileTree, folder: &Path) -> Result<Vec<Oid>, Error> {
    let number = |path: &PathBuf| path.file_name()?.to_str()?.parse().ok().map(Oid);
    Ok(tree.list(folder)?.iter().filter_map(number).collect())
}

/// Those that it is known to have had, whether their files are here or not.
fn tablespaces(tree: &FileTree, root: &Path) -> Result<BTreeSet<Oid>, Error> {
    let map = tree.read_text(&root.join("tablespace_map"))?.unwrap_or_default();
    Ok(tar_backup::tablespaces(&map, &tree.list(&root.join("pg_tblspc"))?))
}

/// A label opens with `START WAL LOCATION: 0/2000028 (file 000000010000000000000002)`.
fn read_label(tree: &FileTree, path: &Path) -> Result<Option<BackupLabel>, Error> {
    let Some(label) = tree.read_text(path)? else { return Ok(None) };
    let start = label
        .strip_prefix("START WAL LOCATION: ")
        .and_then(|rest| rest.split_once(' ')?.0.parse().ok())
        .ok_or(Malformed("it does not open with START WAL LOCATION"));
    let is_incremental = label.contains("\nINCREMENTAL FROM LSN: ");
    Ok(Some(BackupLabel { start: start.map_err(Error::damaged(path))?, is_incremental }))
}
