//! The committed fixtures, for unit tests. `fixtures/README.md` says what each one holds.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::source::{Archive, SourceOptions, Wal};

/// Runs `test` on a private copy of a fixture such as `cluster/files`, for every major.
pub(crate) fn for_each_major(name: &str, test: impl Fn(&Fixture)) {
    for_majors(13..=18, name, test);
}

/// The same for a set that has only some majors.
pub(crate) fn for_majors(
    majors: impl IntoIterator<Item = u8>,
    name: &str,
    test: impl Fn(&Fixture),
) {
    let (set, name) = name.split_once('/').expect("a fixture is named SET/NAME");
    let packed = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/{set}.tar.zst"));
    let scratch = tempfile::tempdir().unwrap();
    let mut tar = tar::Archive::new(zstd::Decoder::new(File::open(packed).unwrap()).unwrap());
    tar.unpack(scratch.path()).unwrap();
    for major in majors {
        let folder = scratch.path().join(major.to_string()).join(name);
        let facts = serde_json::from_slice(&fs::read(folder.join("facts.json")).unwrap()).unwrap();
        test(&Fixture { major, facts, folder });
    }
}

pub(crate) fn open_wal(path: &Path) -> Wal {
    let archive = Archive::open(&[path.to_owned()], &SourceOptions { mmap: false }).unwrap();
    archive.follow(None).unwrap()
}

pub(crate) struct Fixture {
    pub(crate) major: u8,
    /// What the server said while it wrote the fixture.
    pub(crate) facts: Value,
    folder: PathBuf,
}

impl Fixture {
    pub(crate) fn path(&self, relative: &str) -> PathBuf {
        self.folder.join(relative)
    }

    /// Creates or replaces a file. Equal files are packed as links, so none is changed in place.
    pub(crate) fn put(&self, relative: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        let path = self.folder.join(relative);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let _ = fs::remove_file(&path);
        fs::write(path, contents).unwrap();
    }
}
