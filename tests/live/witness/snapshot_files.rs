//! The files in `pg_logical/snapshots`, which every slot that is read adds to.

use std::fs;
use std::path::{Path, PathBuf};

use walscan::Lsn;

use crate::support::{Install, Server, files_in};

/// The files as they were at some moment.
#[derive(Default)]
pub struct SavedSnapshots(Vec<(PathBuf, Vec<u8>)>);

impl SavedSnapshots {
    pub fn of(server: &Server) -> Self {
        Self(
            files(server).into_iter().map(|file| (file.clone(), fs::read(file).unwrap())).collect(),
        )
    }

    /// Leaves the server with exactly these.
    pub fn put_back(&self, server: &Server) {
        files(server).into_iter().for_each(|file| fs::remove_file(file).unwrap());
        for (file, contents) in &self.0 {
            fs::write(file, contents).unwrap();
            Install::hand_over(file);
        }
    }

    /// Does what a checkpoint does when the earliest `restart_lsn` is `cutoff`.
    pub fn remove_before(server: &Server, cutoff: Lsn) {
        let older = files(server).into_iter().filter(|file| position(file) < cutoff);
        older.for_each(|file| fs::remove_file(file).unwrap());
    }
}

fn files(server: &Server) -> Vec<PathBuf> {
    files_in(&server.data_dir().join("pg_logical/snapshots"))
}

/// A file is named like `0-1A2B3C.snap`.
fn position(file: &Path) -> Lsn {
    file.file_stem().unwrap().to_string_lossy().replace('-', "/").parse().unwrap()
}
