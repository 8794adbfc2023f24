//! The committed fixtures, unpacked. `fixtures/README.md` says what each one holds.

use std::fs;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tempfile::TempDir;
use walscan::Lsn;

use super::files::{cached, copy_tree, scratch_dir};

/// The repository's `fixtures` folder.
pub fn fixtures_dir() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures")
}

/// Files that a real server wrote, and its own answers about them.
pub struct Fixture {
    dir: PathBuf,
    _private_copy: Option<TempDir>,
}

impl Fixture {
    /// A fixture such as `framing/records`. Every test shares its files and must not change them.
    pub fn open(major: u8, name: &str) -> Self {
        let (set, name) = name.split_once('/').expect("a fixture is named SET/NAME");
        let packed = fixtures_dir().join(format!("{set}.tar.zst"));
        let written = fs::metadata(&packed).unwrap().modified().unwrap();
        let version = written.duration_since(std::time::UNIX_EPOCH).unwrap().as_millis();
        let cache =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("fixtures/{set}-{version}"));
        let unpacked = cached(cache, |dir| unpack(&packed, dir).unwrap());
        let dir = unpacked.join(major.to_string()).join(name);
        assert!(dir.is_dir(), "{} has no {major}/{name}", packed.display());
        Self { dir, _private_copy: None }
    }

    /// A copy that a test may damage.
    pub fn private_copy(&self) -> Self {
        let scratch = scratch_dir();
        let dir = scratch.path().join("fixture");
        copy_tree(&self.dir, &dir);
        Self { dir, _private_copy: Some(scratch) }
    }

    /// A file or folder of the fixture.
    pub fn path(&self, relative: &str) -> PathBuf {
        self.dir.join(relative)
    }

    /// The contents of a text file of the fixture.
    pub fn text(&self, relative: &str) -> String {
        let path = self.path(relative);
        fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
    }

    /// What the server said while it wrote the fixture: `facts.json`.
    pub fn facts(&self) -> Value {
        serde_json::from_str(&self.text("facts.json")).unwrap()
    }

    /// The fact called `name`, which is an LSN.
    pub fn lsn(&self, name: &str) -> Lsn {
        serde_json::from_value(self.facts()[name].take())
            .unwrap_or_else(|_| panic!("no LSN {name}"))
    }
}

/// Most segments end in a long run of zeros, which is left as a hole in the file.
fn unpack(packed: &Path, dir: &Path) -> io::Result<()> {
    const ZEROS: [u8; 8192] = [0; 8192];
    let mut tar = tar::Archive::new(zstd::Decoder::new(fs::File::open(packed)?)?);
    for entry in tar.entries()? {
        let mut entry = entry?;
        if !entry.header().entry_type().is_file() {
            entry.unpack_in(dir)?;
            continue;
        }
        let mut contents = vec![0; entry.size() as usize];
        entry.read_exact(&mut contents)?;
        let zero_pages = contents.rchunks(ZEROS.len()).take_while(|page| *page == ZEROS).count();
        let mut file = fs::File::create(dir.join(entry.path()?))?;
        file.write_all(&contents[..contents.len() - zero_pages * ZEROS.len()])?;
        file.set_len(entry.size())?;
    }
    Ok(())
}
