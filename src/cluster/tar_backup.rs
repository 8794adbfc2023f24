//! The tar files of one `pg_basebackup --format=tar`, seen as the data directory they unpack to.
//!
//! ```text
//! base.tar      the data directory; its tablespace_map has a line "OID PATH" for each tablespace
//! OID.tar       what pg_tblspc/OID leads to
//! pg_wal.tar    the WAL that was streamed during the backup
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::ops::Bound;
use std::path::{Component, Path, PathBuf};

use super::error::Error;
use crate::pg::Oid;
use crate::source::{FileOrFolder, Interest, MemberKind, Place, Purpose, Tar, TarMember};

const PURPOSE: Purpose = Purpose { name: "data directory", interest };
const MAX_MAP_LEN: u64 = 16 << 20;

#[derive(Debug)]
pub(super) struct TarBackup {
    /// By the path that each would have if the user's path were the unpacked directory.
    members: BTreeMap<PathBuf, TarMember>,
    /// The tar that holds the backup's own WAL.
    wal: Option<PathBuf>,
}

impl TarBackup {
    /// `path` is the main tar, or a folder that holds `base.tar`. `None` if it is neither.
    pub(super) fn open(path: &Path) -> Result<Option<Self>, Error> {
        let (main, siblings) = match FileOrFolder::at(path)? {
            FileOrFolder::Folder(tars) => (only_one(&tars, "base")?.cloned(), tars),
            FileOrFolder::File(file) => (Some(file.clone()), file.tars_beside()?),
        };
        let Some(main) = main else { return Ok(None) };
        let Some(tar) = Tar::open(&main, &PURPOSE)? else { return Ok(None) };

        // A tar that someone made of a data directory may have it in a folder.
        let is_control_file = |member: &TarMember| member.path().ends_with("global/pg_control");
        let control = tar.members().filter(is_control_file);
        let control = control.min_by_key(|member| member.path().components().count());
        let root = control.as_ref().and_then(|member| member.path().ancestors().nth(2));
        let Some(root) = root else { return Ok(None) };
        let members = tar.members().filter_map(|member| {
            Some((path.join(plain(member.path().strip_prefix(root).ok()?)), member))
        });
        let mut backup = Self { members: members.collect(), wal: None };

        let map =
            backup.member(&path.join("tablespace_map")).filter(|map| map.len() <= MAX_MAP_LEN);
        let map = map.map(TarMember::read).transpose().map_err(Error::in_tar(path))?;
        let links = path.join("pg_tblspc");
        let map = String::from_utf8_lossy(map.as_deref().unwrap_or_default());
        for name in tablespaces(&map, &backup.list(&links)).iter().map(Oid::to_string) {
            if let Some(tar) = only_one(&siblings, &name)? {
                backup.add(tar, &links.join(name))?;
            }
        }

        let has_wal = |file: &PathBuf| file.file_name().is_some_and(|name| name.len() == 24);
        let wal = match only_one(&siblings, "pg_wal")? {
            None => backup.list(&path.join("pg_wal")).iter().any(has_wal).then_some(&main),
            streamed => streamed,
        };
        backup.wal = wal.map(|tar| tar.path().to_owned());
        Ok(Some(backup))
    }

    /// Makes the files of a tar appear in `folder`.
    fn add(&mut self, place: &Place, folder: &Path) -> Result<(), Error> {
        if let Some(tar) = Tar::open(place, &PURPOSE)? {
            let placed = |member: TarMember| (folder.join(plain(member.path())), member);
            self.members.extend(tar.members().map(placed));
        }
        Ok(())
    }

    pub(super) fn wal_path(&self) -> Option<&Path> {
        self.wal.as_deref()
    }

    pub(super) fn member(&self, path: &Path) -> Option<&TarMember> {
        self.members.get(path)
    }

    fn below<'a>(&'a self, folder: &'a Path) -> impl Iterator<Item = &'a Path> {
        let later = self.members.range::<Path, _>((Bound::Excluded(folder), Bound::Unbounded));
        later.map_while(move |(path, _)| path.strip_prefix(folder).ok())
    }

    /// A tar need not have an entry for a folder that it has files in.
    pub(super) fn is_folder(&self, path: &Path) -> bool {
        self.below(path).next().is_some()
            || self.member(path).is_some_and(|member| member.kind() == MemberKind::Folder)
    }

    /// A folder's entries in name order.
    pub(super) fn list(&self, folder: &Path) -> Vec<PathBuf> {
        let mut names: Vec<_> = self.below(folder).filter_map(|rest| rest.iter().next()).collect();
        names.dedup();
        names.into_iter().map(|name| folder.join(name)).collect()
    }
}

/// The tablespaces that a `tablespace_map` or the entries of `pg_tblspc` name.
pub(super) fn tablespaces(map: &str, links: &[PathBuf]) -> BTreeSet<Oid> {
    let mapped = map.lines().filter_map(|line| line.split(' ').next());
    let linked = links.iter().filter_map(|link| link.file_name()?.to_str());
    mapped.chain(linked).filter_map(|number| number.parse().ok().map(Oid)).collect()
}

/// The tar called `stem`, with any compression suffix.
fn only_one<'a>(tars: &'a [Place], stem: &str) -> Result<Option<&'a Place>, Error> {
    let mut named = tars.iter().filter(|tar| tar.path().file_prefix() == Some(OsStr::new(stem)));
    match (named.next(), named.next()) {
        (Some(first), Some(second)) => {
            Err(Error::TwoTars([first, second].map(|tar| tar.path().to_owned())))
        }
        (only, _) => Ok(only),
    }
}

/// Without `./` or a leading slash.
fn plain(path: &Path) -> PathBuf {
    path.components().filter(|part| matches!(part, Component::Normal(_))).collect()
}

/// Every command reads the catalogs and the commit log, and few read a user's table.
fn interest(member: &Path) -> Interest {
    let name = member.file_prefix().unwrap_or_default().to_string_lossy();
    let folder = member.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy();
    let is_in_a_database = folder.parse::<u32>().is_ok();
    if is_in_a_database && ["_fsm", "_vm"].iter().any(|fork| name.ends_with(fork)) {
        Interest::None
    } else if folder == "pg_wal" || folder == "log" {
        Interest::NameOnly
    } else if is_in_a_database && name.parse().is_ok_and(|number| !Oid(number).is_builtin()) {
        Interest::Possible
    } else {
        Interest::Likely
    }
}
