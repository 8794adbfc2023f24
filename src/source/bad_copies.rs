//! The copies of a file that were passed over, because they are bad and another could be read.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::pg::{Lsn, TimelineId};

/// A copy of a segment or of a history file that is empty, cut short, half written or damaged.
#[derive(Clone, Debug)]
pub(crate) struct BadCopy {
    pub(crate) file: String,
    pub(crate) timeline: TimelineId,
    /// Where the segment starts. `None` for a history file.
    pub(crate) segment_start: Option<Lsn>,
    /// How much of its unpacked contents could be read.
    pub(crate) offset: u64,
    pub(crate) cause: String,
    /// The copy that was read in its place.
    pub(crate) replacement: String,
    pub(crate) is_in_pg_wal: bool,
}

impl fmt::Display for BadCopy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { file, cause, replacement, .. } = self;
        write!(f, "{replacement} is read in place of {file}, because {cause}")?;
        if self.is_in_pg_wal {
            f.write_str("; the server cannot read that file either, so replace it")?;
        }
        Ok(())
    }
}

/// A list that every reader of one archive adds to.
#[derive(Clone, Debug, Default)]
pub(crate) struct BadCopies(Arc<Mutex<BTreeMap<String, BadCopy>>>);

impl BadCopies {
    fn by_file(&self) -> MutexGuard<'_, BTreeMap<String, BadCopy>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, copy: BadCopy) {
        self.by_file().entry(copy.file.clone()).or_insert(copy);
    }

    pub(super) fn has(&self, file: &str) -> bool {
        self.by_file().contains_key(file)
    }

    /// Those found so far, in order of their paths.
    pub(crate) fn list(&self) -> Vec<BadCopy> {
        self.by_file().values().cloned().collect()
    }

    /// Empties the list, so that a second reading can show which are still bad.
    pub(crate) fn take(&self) -> Vec<BadCopy> {
        std::mem::take(&mut *self.by_file()).into_values().collect()
    }
}
