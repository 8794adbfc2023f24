//! Scratch folders and copies of file trees.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

/// A folder that is removed when dropped, and that a server's account can enter.
pub fn scratch_dir() -> TempDir {
    let dir = tempfile::Builder::new().prefix("walscan-").tempdir().unwrap();
    fs::set_permissions(dir.path(), fs::Permissions::from_mode(0o755)).unwrap();
    dir
}

/// Copies the folder `from` to `to`, which must not exist, keeping owners and modes.
pub fn copy_tree(from: &Path, to: &Path) {
    assert!(!to.exists(), "{} already exists", to.display());
    stdout_of(Command::new("cp").arg("-RPp").arg(from).arg(to));
}

/// The files directly inside `dir`, sorted by name.
pub fn files_in(dir: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(dir).unwrap_or_else(|error| panic!("{}: {error}", dir.display()));
    let mut files: Vec<_> =
        entries.map(|entry| entry.unwrap().path()).filter(|path| path.is_file()).collect();
    files.sort();
    files
}

/// Runs a command that must succeed.
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// Returns `path`, first letting `build` make it if it does not exist. It appears whole or not at
/// all, so other threads and processes may ask for it at the same time.
pub(super) fn cached(path: PathBuf, build: impl FnOnce(&Path)) -> PathBuf {
    if !path.exists() {
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        let lock = fs::File::create(path.with_added_extension("lock")).unwrap();
        lock.lock().unwrap();
        if !path.exists() {
            let unfinished = path.with_added_extension("unfinished");
            // An interrupted run may have left one.
            let _ = fs::remove_dir_all(&unfinished);
            fs::create_dir(&unfinished).unwrap();
            build(&unfinished);
            fs::rename(&unfinished, &path).unwrap();
        }
    }
    path
}
