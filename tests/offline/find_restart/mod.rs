//! `find-restart` on the fixtures, against what their servers said.

mod bad_input;
mod choice;
mod damage;
mod operations;
mod output;
mod restart_point;
mod routes;
mod states;

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::Deserialize;
use walscan::Lsn;

use crate::support::{Fixture, Report, Walscan, files_in, walscan};

/// The major for the tests of what does not depend on one.
const ANY_MAJOR: u8 = 17;
const SEGMENT_SIZE: u64 = 1 << 20;

/// `find-restart` with JSON output, on the folder `path` of a fixture.
fn find_restart(fixture: &Fixture, path: &str, args: &str) -> Walscan {
    walscan("find-restart --format json").words(args).arg(fixture.path(path))
}

#[track_caller]
fn judge(fixture: &Fixture, path: &str, target: Lsn, args: &str) -> Report {
    find_restart(fixture, path, &format!("--lsn {target} {args}")).run().report()
}

#[derive(Clone, Debug, Deserialize)]
struct Commit {
    lsn: Lsn,
    xid: u32,
    time: String,
}

#[derive(Clone, Copy, Debug, Deserialize)]
struct Table {
    oid: u32,
    relfilenode: Option<u32>,
}

/// A case of `fixtures/maker/sql/cases.sql`, or one of its statements.
#[derive(Clone, Debug, Deserialize)]
struct Case {
    before: Lsn,
    after: Lsn,
    tables_before: BTreeMap<String, Table>,
    tables_after: BTreeMap<String, Table>,
    #[serde(default)]
    steps: Vec<Case>,
}

impl Case {
    fn contains(&self, lsn: Lsn) -> bool {
        (self.before..self.after).contains(&lsn)
    }
}

/// The part of `facts.json` that several tests read.
#[derive(Debug, Deserialize)]
struct Facts {
    first_record: Lsn,
    last_record: Lsn,
    running_xacts: Vec<Lsn>,
    commits: Vec<Commit>,
    #[serde(default)]
    cases: BTreeMap<String, Case>,
}

impl Facts {
    fn of(fixture: &Fixture) -> Self {
        serde_json::from_str(&fixture.text("facts.json")).unwrap()
    }

    fn commits_from(&self, lsn: Lsn) -> &[Commit] {
        &self.commits[self.commits.partition_point(|commit| commit.lsn < lsn)..]
    }
}

/// The file in the fixture's folder `wal` that holds `lsn`.
fn segment_of(fixture: &Fixture, lsn: Lsn) -> PathBuf {
    let suffix = format!("{:08X}", lsn.0 / SEGMENT_SIZE);
    let is_it = |file: &PathBuf| file.to_str().unwrap().ends_with(&suffix);
    files_in(&fixture.path("wal")).into_iter().find(is_it).unwrap()
}

/// Removes the segments in the fixture's folder `wal` that end before `lsn`.
fn remove_wal_before(fixture: &Fixture, lsn: Lsn) {
    let first = segment_of(fixture, lsn);
    for older in files_in(&fixture.path("wal")).iter().filter(|&file| *file < first) {
        std::fs::remove_file(older).unwrap();
    }
}
